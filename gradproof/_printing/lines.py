"""Where a formula in LaTeX may break across lines."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

Parts = str | list["Parts"]  # a line breaks between the outer parts before the inner ones
_Spans = slice | list["_Spans"]

_TOKEN = re.compile(
    r"\\(?:left|right|middle|not|[bB]igg?[lrm]?)(?![A-Za-z])\s*(?:\\[A-Za-z]+|\\?.)"
    r"|\\(?:begin|end)\{[^{}]*\}|\\[A-Za-z]+|\\.|.",
    re.DOTALL,
)
_STRETCHED = re.compile(r"\\(left|right)(?![A-Za-z])")
_RELATIONS = ("=", "<", ">", r"\le", r"\ge", r"\leq", r"\geq", r"\succeq", r"\approx")
_GAP, _RELATION, _TERM, _FACTOR, _TOUCHING = range(5)  # the kinds of break, the best first
_BEFORE = {
    **dict.fromkeys(_RELATIONS, _RELATION),
    **dict.fromkeys("+-", _TERM),
    **dict.fromkeys((r"\odot", r"\oslash", r"\otimes", r"\cdot", ":", "/"), _FACTOR),
}
_AFTER = {r"\qquad": _GAP, r"\quad": _GAP, ",": _FACTOR}
_WIDTHS = {
    **dict.fromkeys((*_BEFORE, r"\in", r"\times", r"\quad"), 2.5),
    **dict.fromkeys((r"\log", r"\exp", r"\max", r"\min", r"\arg", r"\tanh", r"\qquad"), 3.5),
    **dict.fromkeys((r"\mathrm", r"\mathbf", r"\mathbb", r"\operatorname", r"\text", r"\hat"), 0),
    **dict.fromkeys((" ", r"\,", r"\sum"), 0.1),
}
_WIDEST_STACK = 55  # letters of a fraction or a root, which a phone can still shrink to fit
_ROOT = r"\operatorname{sqrt}"


def width(latex: str) -> float:
    """An estimate, in letters of half an em."""
    return _width(iter(_TOKEN.findall(latex)))


def _width(tokens: Iterator[str]) -> float:
    """Up to the end of the group."""
    rows = [0.0]
    for token in tokens:
        if token == "}" or token.startswith(r"\end{"):
            break
        if token == "{" or token.startswith(r"\begin{"):
            rows[-1] += _width(tokens)
        elif token in ("_", "^"):
            rows[-1] += 0.7 * _argument(tokens)
        elif token == r"\frac":
            rows[-1] += 0.5 + max(_argument(tokens), _argument(tokens))
        elif token == "\\\\":
            rows.append(0)
        else:
            rows[-1] += _WIDTHS.get(token, 1.6 if token.isupper() else 1)
    return max(rows)


def _argument(tokens: Iterator[str]) -> float:
    return _width(tokens) if next(tokens, "") == "{" else 1


def parts(latex: str, most: float | None = None, apart: bool = False) -> Parts:
    """Cut at each outer relation and sign, and then within any part that is wider than `most`.

    With `apart`, each piece is ready to be typeset by itself.
    """
    tokens = _TOKEN.findall(latex)
    if most is not None:
        tokens = _unstacked(tokens, max(most, _WIDEST_STACK))
    ranks, pairs = _breaks(tokens)
    cuts: list[int] = []

    def cut(start: int, end: int) -> _Spans:
        inside = {at: ranks[at] for at in range(start + 1, end) if at in ranks}
        best = min(inside.values(), default=None)
        is_wide = most is not None and _width(iter(tokens[start:end])) > most
        if best is None or not (best <= (0, _TERM) or is_wide):
            return slice(start, end)
        chosen = [at for at, rank in inside.items() if rank == best]
        cuts.extend(chosen)
        return [cut(*ends) for ends in pairwise([start, *chosen, end])]

    def written(found: _Spans) -> Parts:
        if isinstance(found, list):
            return list(map(written, found))
        piece = "".join(tokens[found])
        return _continued(piece) if apart and found.start else piece

    tree = cut(0, len(tokens))
    for left, right in pairs:  # a pair that stretches cannot span a break
        if any(left < at <= right for at in cuts):
            size = "bigg" if r"\sum" in tokens[left:right] else "Big"
            tokens[left] = rf"\{size}l" + tokens[left].removeprefix(r"\left")
            tokens[right] = rf"\{size}r" + tokens[right].removeprefix(r"\right")
    return written(tree)


def _breaks(tokens: Sequence[str]) -> tuple[dict[int, tuple[int, int]], list[tuple[int, int]]]:
    """The depth in brackets and the kind of each break, and where each \\left has its \\right."""
    ranks, pairs, lefts, opened = {}, [], [], list[int]()
    braces, previous = 0, "("
    for at, token in enumerate(tokens):
        if token.isspace():
            continue
        if not braces and (kind := _kind(previous, token, tokens[at - 1])) is not None:
            # With no sign at the break, the next line could be taken for a new formula.
            ranks[at] = len(opened) + (3 if kind == _TOUCHING else 0), kind
        braces += token == "{" or token.startswith(r"\begin{")
        braces -= token == "}" or token.startswith(r"\end{")
        previous = token
        if braces:
            continue
        if _opens(token):
            opened.append(at)
        elif _closes(token) and opened and _is_short(tokens[(start := opened.pop()) : at]):
            for inner in range(start + 1, at + 1):
                ranks.pop(inner, None)
        if (stretched := _STRETCHED.match(token)) and stretched[1] == "left":
            lefts.append(at)
        elif stretched and lefts:
            pairs.append((lefts.pop(), at))
    return ranks, pairs


def _is_short(tokens: Sequence[str]) -> bool:
    """Such brackets as (1 - y) stay whole."""
    return len(tokens) < 100 and _width(iter(tokens)) < 16


def _opens(token: str) -> bool:
    return token in ("(", "[", r"\{") or bool(re.match(r"\\(left|[bB]igg?l)(?![A-Za-z])", token))


def _closes(token: str) -> bool:
    return token in (")", "]", r"\}") or bool(re.match(r"\\(right|[bB]igg?r)(?![A-Za-z])", token))


def _kind(previous: str, token: str, adjacent: str) -> int | None:
    if previous in _BEFORE or previous in ("_", "^") or _opens(previous) or token in _AFTER:
        return None
    if previous in _AFTER:
        return _AFTER[previous]
    if token in _BEFORE:
        return _BEFORE[token]
    ends_factor = _closes(previous) or previous == "}" or previous.isalnum()
    starts_factor = token not in "{}_^'" and not _closes(token)
    return _TOUCHING if adjacent.isspace() and ends_factor and starts_factor else None


def _unstacked(tokens: Sequence[str], most: float) -> list[str]:
    """A fraction or a root cannot break, so one that is too wide is written in the line."""
    found: list[str] = []
    at = 0
    while at < len(tokens):
        end, count = _group_end(tokens, at), {r"\frac": 2, r"\sqrt": 1}.get(tokens[at], 0)
        arguments: list[Sequence[str]] = []
        while len(arguments) < count and list(tokens[end : end + 1]) == ["{"]:
            start, end = end, _group_end(tokens, end)
            arguments.append(tokens[start + 1 : end - 1])
        if len(arguments) < count or all(_width(iter(each)) <= most for each in arguments):
            found += tokens[at:end]
        else:
            first, *below = (_bracketed(_unstacked(each, most)) for each in arguments)
            flat = [*first, " ", "/", " ", *below[0]] if below else [*_TOKEN.findall(_ROOT), *first]
            sides = (reversed(tokens[:at]), tokens[end:])
            beside = {next((x for x in side if not x.isspace()), "=") for side in sides}
            found += flat if beside <= {*_RELATIONS, "+", "-"} else _bracketed(flat)
        at = end
    return found


def _bracketed(tokens: list[str]) -> list[str]:
    return [r"\left(", *tokens, r"\right)"] if tokens[1:] else tokens


def _group_end(tokens: Sequence[str], start: int) -> int:
    depth = 0
    for at in range(start, len(tokens)):
        depth += (tokens[at] == "{") - (tokens[at] == "}")
        if depth <= 0:
            return at + 1
    return len(tokens)


def pieces(found: Parts) -> list[str]:
    return [found] if isinstance(found, str) else [x for each in found for x in pieces(each)]


def _continued(piece: str) -> str:
    """After a break, an empty group keeps a sign spaced as a binary one."""
    first = _TOKEN.match(piece)
    return "{}" + piece if first and first[0] in _BEFORE else piece


def wrapped(latex: str, most: float) -> str:
    """As it is if it fits a line of `most` letters, and otherwise as the lines of an `aligned`."""
    if width(latex) <= most:
        return latex
    lines = [""]

    def place(found: Parts) -> None:
        whole = "".join(pieces(found))
        if width(lines[-1] + whole) <= most:
            lines[-1] += whole
        elif isinstance(found, list) and (width(whole) > most or width(lines[-1]) < most / 5):
            for each in found:
                place(each)
        else:
            lines.append(whole)

    place(parts(latex, most - 2))
    first, *others = filter(None, map(str.strip, lines))
    rows = "".join(rf" \\ & \quad {_continued(line)}" for line in others)
    return rf"\begin{{aligned}} & {first}{rows} \end{{aligned}}" if others else first
