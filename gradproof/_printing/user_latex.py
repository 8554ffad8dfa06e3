"""Maths that a user wrote, admitted only if it is nothing but maths.

It is parsed against a list of commands that pdfLaTeX with amsmath and amssymb, GitHub and our
MathML converter all know. So it cannot read a file, define a macro, or leave its formula.
"""

from __future__ import annotations

import re

from gradproof._errors import InputError
from gradproof._printing.names import GREEK


def _commands(words: str) -> tuple[str, ...]:
    return tuple(f"\\{word}" for word in words.split())


SIGNS = _commands(
    "pm mp times div cdot circ ast star bullet odot otimes oplus ominus oslash cap cup setminus "
    "wedge vee land lor le leq ge geq ne neq ll gg approx sim simeq cong equiv propto in notin ni "
    "subset subseteq supset supseteq prec preceq succ succeq perp parallel mid colon triangleq "
    "to gets mapsto leftarrow rightarrow leftrightarrow Leftarrow Rightarrow Leftrightarrow "
    "longrightarrow Longrightarrow Longleftrightarrow implies iff"
)
OPERATORS = _commands(
    "sum prod int iint oint bigcup bigcap bigoplus bigotimes lim liminf limsup max min sup inf det "
    "Pr log ln exp sin cos tan sinh cosh tanh arcsin arccos arctan arg dim ker deg"
)
DELIMITERS = (
    *"()[]|/",
    *_commands("{ } | langle rangle lfloor rfloor lceil rceil vert Vert lvert rvert lVert rVert"),
    *_commands("lbrace rbrace"),
)
SYMBOLS = (
    *_commands(" ".join(GREEK.values())),
    *_commands(
        "varepsilon vartheta varpi varrho varsigma varphi ell imath jmath hbar aleph nabla partial "
        "infty top bot dagger prime forall exists neg emptyset varnothing dots ldots cdots vdots "
        "ddots uparrow downarrow square triangle quad qquad , : ; ! _ % #"
    ),
    "\\ ",
)
WITH_ONE = _commands(
    "mathrm mathbf mathit mathsf mathtt mathcal mathbb mathfrak boldsymbol hat widehat tilde "
    "widetilde bar overline underline vec dot ddot check breve sqrt"
)
WITH_TWO = _commands("frac dfrac tfrac binom overset underset")
WITH_TEXT = _commands("text textbf textit texttt operatorname")
SIZES = _commands("big Big bigg Bigg bigl Bigl biggl Biggl bigr Bigr biggr Biggr")
COLUMNS = {"matrix": 10, "pmatrix": 10, "bmatrix": 10, "vmatrix": 10, "cases": 2}

_SYNONYMS = {
    **{letter: f"\\{word}" for letter, word in GREEK.items()},
    "~": "\\ ",
    r"\bm": r"\boldsymbol",
    r"\mathscr": r"\mathcal",
    r"\textrm": r"\text",
    r"\mbox": r"\text",
    r"\stackrel": r"\overset",
    r"\intercal": r"\top",
    r"\lt": "<",
    r"\gt": ">",
}
_TOKEN = re.compile(r"\\(?:begin|end)\{[^{}]*\}|\\[A-Za-z]+|\\.|.")
_TEXT = re.compile(r"[^\W_]|[ ,.;:!?()\[\]+='/-]")
_ALIGNMENT = re.compile(r"\\(begin|end)\{(align(ed)?|gather(ed)?|split|equation)\*?\}")
_IGNORED = re.compile(
    r"\\(displaystyle|textstyle|(no)?limits|nonumber)(?![A-Za-z])"
    r"|(?<=\\operatorname)\*|(?<=\\\\)\[[\d. -]+[a-z]{2}\]"
)
_LONGEST, _DEEPEST = 2_000, 30


def maths(written: str) -> str:
    """With braces around every argument and script. Anything but maths raises `InputError`."""
    return "".join(_Parser(written).items()).strip(" ") if written.strip() else ""


def rows(written: str) -> list[str]:
    """The lines of a displayed formula, without their alignment."""
    items = _Parser(_ALIGNMENT.sub(" ", written)).items(separators=("&", "\\\\"))
    found = [""]
    for item in items:
        if item == "\\\\ ":
            found.append("")
        else:
            found[-1] += " " if item == "& " else item  # or \in&put would be a new command
    return [" ".join(row.split()) for row in found if row.strip()]


def symbol(written: str) -> str:
    """The same for a name. One that has a sign, as `1 - p` does, gets brackets."""
    items = [item for item in _Parser(written).items() if item != " "]
    if not items or not re.search(r"[^\W_]", written) or items[0][0] in "_^'":
        raise InputError("it shows no letter")
    depth, is_loose = 0, False
    for item in items:
        depth += item.startswith(("(", "[")) - item.startswith((")", "]"))
        is_loose |= depth == 0 and _TOKEN.findall(item)[0] in (*SIGNS, *"+-=<>/,*:;")
    if depth:
        raise InputError("its brackets do not match")
    return f"({maths(written)})" if is_loose else maths(written)


class _Parser:
    def __init__(self, written: str) -> None:
        if len(written) > _LONGEST:
            raise InputError(f"it is longer than {_LONGEST:,} characters")
        written = re.sub(r"\\arg(?=min|max)", r"\\arg\\", _IGNORED.sub(" ", written))
        self._left = _TOKEN.findall(" ".join(written.split()))[::-1]
        self._depth = 0

    def items(self, end: str = "", separators: tuple[str, ...] = ()) -> list[str]:
        """Each with its scripts, up to the token `end`, which is taken too."""
        found = []
        while (token := self._next()) != end:
            if not token:
                raise InputError(f"{end} is missing")
            if token in separators:
                found.append(f"{token} ")
            elif token in ("_", "^", "'"):
                self._left.append(token)
                found.append("{}" + self._scripts())
            else:
                found.append(token if token == " " else self._atom(token) + self._scripts())
        return found

    def _next(self) -> str:
        return self._left.pop() if self._left else ""

    def _peek(self) -> str:
        """The next token but for spaces."""
        return next((token for token in reversed(self._left) if token != " "), "")

    def _take(self) -> str:
        while (token := self._next()) == " ":
            pass
        return token

    def _scripts(self) -> str:
        written, marks = "", ""
        while self._peek() in ("_", "^", "'"):
            marks += (mark := self._take())
            written += mark if mark == "'" else mark + self._argument(mark)
        if not re.fullmatch(r"_?'*\^?|'*\^?_", marks):
            raise InputError("a letter has two subscripts or two superscripts")
        return written

    def _argument(self, command: str) -> str:
        if (token := self._take()) in ("", "}", "_", "^", "'"):
            raise InputError(f"{command} lacks its argument")
        return self._atom(token) if token == "{" else f"{{{self._atom(token)}}}"

    def _atom(self, token: str) -> str:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise InputError("it is nested too deeply")
        written = self._with_arguments(_SYNONYMS.get(token, token))
        self._depth -= 1
        if written == "\\ ":  # a space that survives stripping
            return r"\;"
        is_word = re.search(r"\\[A-Za-z]+$", written) and self._left and self._left[-1].isalpha()
        return f"{written} " if is_word else written

    def _with_arguments(self, token: str) -> str:
        if token == "{":
            return f"{{{''.join(self.items('}'))}}}"
        if token == r"\left":
            opening = self._delimiter(token)
            inside = "".join(self.items(r"\right"))
            return rf"\left{opening} {inside}\right{self._delimiter(token)}"
        if token in SIZES:
            return token + self._delimiter(token)
        if token == r"\sqrt" and self._peek() == "[":
            self._take()
            return rf"\sqrt[{{{''.join(self.items(']'))}}}]{self._argument(token)}"
        if token in WITH_ONE:
            return token + self._argument(token)
        if token in WITH_TWO:
            return token + self._argument(token) + self._argument(token)
        if token in WITH_TEXT:
            return f"{token}{{{self._text(token)}}}"
        if token.startswith(r"\begin{") and token[7:-1] in COLUMNS:
            return self._matrix(token[7:-1])
        if token in (*SYMBOLS, *SIGNS, *OPERATORS, *DELIMITERS):
            return token
        if re.fullmatch(r"[A-Za-z0-9+=<>,.;:!?*-]", token):
            return token
        if len(token) == 1 and not token.isascii() and token.isprintable():
            return rf"\text{{{token}}}"
        if token in ("}", r"\right") or token.startswith(r"\end{"):
            raise InputError(f"{token} closes nothing")
        raise InputError(f"{token[:40]} is not allowed in maths here")

    def _delimiter(self, command: str) -> str:
        if (token := self._take()) not in (*DELIMITERS, "."):
            raise InputError(f"{command} needs a bracket")
        return token

    def _text(self, command: str) -> str:
        if self._take() != "{":
            raise InputError(f"{command} needs braces")
        written = ""
        while (token := self._next()) != "}":
            if not _TEXT.fullmatch(token):
                raise InputError(f"{command} holds only words" if token else "} is missing")
            written += token
        return written

    def _matrix(self, name: str) -> str:
        items, columns = self.items(rf"\end{{{name}}}", ("&", "\\\\")), 1
        for item in items:
            columns = 1 if item == "\\\\ " else columns + (item == "& ")
            if columns > COLUMNS[name]:
                raise InputError(f"{name} has at most {COLUMNS[name]} columns")
        return rf"\begin{{{name}}} {''.join(items)}\end{{{name}}}"
