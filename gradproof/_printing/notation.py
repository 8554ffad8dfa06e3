"""How a symbol is printed: as its sheet says, or as its name suggests."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from gradproof._printing.names import letter_latex, name_latex, word_latex
from gradproof._printing.terms import Binding

Spellings = Mapping[str, str]  # the LaTeX that a sheet has set, by name

# Nodes are shared between sheets, so they cannot hold this.
_CURRENT: ContextVar[Spellings | None] = ContextVar("spellings", default=None)

_ACCENTS = ("hat", "bar", "tilde")
_LABEL = re.compile(
    r"\d+|ref|old|new|prev|next|init|true|pred|obs|target|train|test|val|pos|neg|in|out|min|max"
    r"|chosen|rejected|prior|post|joint|data|model|student|teacher"
)
_FUNCTIONS = ("log", "exp", "sqrt", "abs", "sum", "min", "max", "inv", "det")  # log_a is no base
_LOGARITHM = re.compile(r"log(?:_|(?=(?:p|q|pi)(?:_|\d|$)))(.+)")
_OPERATOR = re.compile(r"\\(log|ln|exp|nabla|partial|sum|prod|max|min|det|operatorname)(?![a-z])")
_DECORATION = re.compile(
    r"[_^]|'|\\(math[a-z]+|boldsymbol|text[a-z]*|(wide)?(hat|tilde)|bar|vec)\b"
)


@contextmanager
def spelled(spellings: Spellings) -> Iterator[None]:
    """All LaTeX that is made meanwhile uses these."""
    token = _CURRENT.set(spellings)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def current_spellings() -> Spellings:
    return _CURRENT.get() or {}


def symbol_latex(name: str) -> str:
    """Beyond `name_latex`: the sheet's own LaTeX, `t_prime`, `w_hat_old` and `logp_ref`."""
    own = current_spellings()
    if name in own:
        return own[name]
    if name.endswith("'"):
        return _primed(symbol_latex(name[:-1]))
    if name.startswith("d") and (varied := own.get(name[1:])):
        return rf"\mathrm{{d}}{varied}"
    if found := _suggested(name):
        return found
    varied = _suggested(name[1:], words=False) if name.startswith("d") else None
    return rf"\mathrm{{d}}{varied}" if varied else name_latex(name)


def is_usual(name: str) -> bool:
    """Whether the checker of notes would know the name by its LaTeX."""
    return symbol_latex(name) == name_latex(name)


def _primed(latex: str) -> str:
    return f"{{{latex}}}'" if "^" in latex or re.search(r"'_", latex) else f"{latex}'"


def _suggested(name: str, words: bool = True) -> str | None:
    """None where `name_latex` has as good a form."""
    if logarithm := _LOGARITHM.fullmatch(name):
        inner = _decorated(logarithm[1], words=False)
        return inner and rf"\log {inner}"
    marks = {*_ACCENTS, "star", "prime"} & {*name.split("_")}
    is_letter = letter_latex(name.split("_")[0].rstrip("0123456789"))
    return _decorated(name, words) if marks or not is_letter else None


def _decorated(name: str, words: bool) -> str | None:
    """A letter with marks and subscripts, or if `words`, also a word with usual subscripts."""
    stem, *rest = re.sub(r"^([^\W\d_]+)(\d+)(?=_|$)", r"\1_\2", name).split("_")
    labels = [each for each in rest if each not in (*_ACCENTS, "star", "prime")]
    if "" in (stem, *rest):
        return None
    if not (written := letter_latex(stem)):
        is_labelled = all(_LABEL.fullmatch(each) or letter_latex(each) for each in labels)
        if not (words and "_" in name and stem.isalpha() and is_labelled) or stem in _FUNCTIONS:
            return None
        if stem.startswith("d") and letter_latex(stem[1:]):
            return None
        written = word_latex(stem)
    for accent in (each for each in rest if each in _ACCENTS):
        written = rf"\{accent}{{{written}}}"
    written += "'" * rest.count("prime") + ("^{*}" if "star" in rest else "")
    below = ",".join(each if each.isdecimal() else word_latex(each) for each in labels)
    return f"{written}_{{{below}}}" if below else written


def symbol_binding(name: str) -> Binding:
    """How tightly the symbol's LaTeX holds together: `\\log p` needs brackets under a power."""
    latex = symbol_latex(name)
    tight = Binding.RAISED if re.search(r"[\^']|\\[dt]?frac", latex) else Binding.ATOM
    if is_usual(name):
        return tight
    outline = _outline(latex.removeprefix(r"\mathrm{d}"))
    if re.fullmatch(r"(\\[A-Za-z]+|.)?(\([^()]*\))?", outline):
        return tight
    return Binding.OPEN if _OPERATOR.search(latex) else Binding.PRODUCT


def _outline(latex: str) -> str:
    """Without scripts, accents and fonts: `\\hat{W}^{(1)}` is `W`."""
    depth, kept, hidden_from = 0, "", None
    for token in re.findall(r"[_^]\{|\\(?:mathrm|text)\{\w+\}|\\[A-Za-z]+|\\.|.", latex):
        if token in ("{", "_{", "^{"):
            hidden_from = depth if token != "{" and hidden_from is None else hidden_from
            depth += 1
        elif token == "}":
            depth -= 1
            hidden_from = None if depth == hidden_from else hidden_from
        elif hidden_from is None:
            kept += "x" if token.endswith("}") else "" if _DECORATION.match(token) else token
    return kept.strip()


def lookalikes(name: str) -> list[str]:
    """Names that would be mistaken for this one in print, as `p` would beside `logp`."""
    if is_usual(name):
        return []
    words = re.findall(r"[A-Za-z]+|\d+", _DECORATION.sub(" ", symbol_latex(name)))
    letters = [word for word in words if letter_latex(word)]
    return [*letters, "".join(words), "_".join(words)]
