r"""Operators that stand before their operand: sums and their kin, and derivatives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import takewhile

from gradproof import _limits
from gradproof._notes.syntax.choices import Choices
from gradproof._notes.syntax.operands import Prefix
from gradproof._notes.syntax.scripts import Parse
from gradproof._notes.syntax.tokens import (
    NAMES,
    SCRIPTS,
    Malformed,
    Token,
    Tokens,
    at,
    holds,
    split,
    without,
)
from gradproof._notes.syntax.tree import (
    Big,
    Derivative,
    Dots,
    Listing,
    Name,
    Node,
    Number,
    Power,
    Product,
    Relation,
    Transpose,
    walk,
)

_CAPITALS = {"Sigma": "sum", "Pi": "prod"}


def big(operator: str, scripts: Tokens, parse: Parse) -> Prefix:
    below, above = below_and_above(scripts)
    variables: list[Node] = []
    conditions: list[Node] = []
    start, stop = None, parse(above) if above else None
    pieces = _limits_below(below)
    for position, piece in enumerate(pieces):
        match limit := parse(piece):
            case Relation((index, first), ("=",)) if start in (None, first) and (
                _is_index(index) or (stop and not variables and isinstance(index, Name))
            ):
                start = first
                variables.append(index)
                if _counts_on(rest := pieces[position + 1 :]):
                    stop = parse(rest[-1])
                    break
            case Relation((first, index, last), ("<=", "<=")) if not (start or stop):
                start, stop = first, last
                variables.append(index)
            case Relation((index, group), ("in",)) if not (start or stop) and (
                ends := _ends(group, piece[-1])
            ):
                start, stop = ends
                variables.append(index)
            case Relation((Listing(_, items), _), ("in",)) if not variables:
                variables += items
                conditions.append(limit)
            case Relation((Number(), *middle, _), _) if middle and not variables:  # 1 <= i < j <= n
                variables += filter(_is_index, middle)
                conditions.append(limit)
            case Relation((index, *_), _):
                binds = _is_index(index) if variables else isinstance(index, Name)
                variables += [index] * (binds and not conditions and not start)
                conditions.append(limit)
            case Number() if not (variables or start):
                start = limit
            case Dots() if variables and not (start or conditions):
                variables.append(limit)
            case Number() | Dots():
                raise Malformed("the range of an index is not understood")
            case Listing(_, items) | Product(items):
                variables += items
            case _:
                variables.append(limit)
    named = {part for each in conditions for part in walk(each) if isinstance(part, Name)}
    if not variables and len(named) == 1 and operator not in ("sum", "prod"):
        variables += named  # as in \max_{\|w\| = 1}
    bound = tuple(dict.fromkeys(variables))
    return Prefix(
        operator, lambda body: Big(operator, bound, body, start, stop, tuple(conditions)), bound
    )


def _ends(group: Node, written: Token) -> tuple[Node, Node] | None:
    r"""The bounds of `[n]` or `\{1, \dots, n\}`."""
    match group:
        case Name() if written.is_a("bracket", "[]"):
            return Number(Fraction(1)), group
        case Listing("{}", (Number() as first, Dots(), last)):
            return first, last
        case Listing("{}", (Number(value) as first, Number(second), Dots(), last)):
            return (first, last) if second == value + 1 else None
    return None


def _is_index(node: Node) -> bool:
    return isinstance(node, Name) and not node.lower and not node.upper


def stands_for_big(letter: Token, ahead: Tokens, choices: Choices) -> str | None:
    r"""What a capital Sigma or Pi is in `\Sigma_{i=1}^m x_i`, but not in `\Sigma_k^{-1} x_k`."""
    operator = _CAPITALS.get(letter.text)
    scripts = list(takewhile(lambda token: token.kind in ("^", "_"), ahead[:2]))
    if not operator or letter.font or not holds(scripts, "_"):
        return None
    below, above = below_and_above(scripts)
    if holds(below, "relation"):
        return operator
    body = ahead[len(scripts) :]
    if len(below) != 1 or holds(above, "sign", "mark", "fraction", "bracket"):
        return None
    if holds(body[:1], "sign", "operator") or not uses(body, below[0].text):
        return None
    return choices.pick(rf"whether \{letter.text} is a name", (operator, None))


def uses(tokens: Tokens, letter: str) -> bool:
    return any(t.text == letter or any(uses(part, letter) for part in t.parts) for t in tokens)


def _limits_below(below: Tokens) -> list[list[Token]]:
    pieces = split(below, lambda t: t.kind in ("separator", "row") or t.is_a("relation", ":"))[0]
    return [piece for piece in pieces if piece]


def _counts_on(rest: Sequence[Tokens]) -> bool:
    r"""Whether these pieces follow `i = 1` as in `i = 1, 2, \dots, n`."""
    written = [piece[0].text for piece in rest[:-1]]
    return written in (["..."], ["2", "..."])


def below_and_above(scripts: Tokens) -> tuple[Tokens, Tokens]:
    below = [script.inner for script in scripts if script.kind == "_"]
    above = [script.inner for script in scripts if script.kind == "^"]
    if len(below) > 1 or len(above) > 1 or holds(scripts, "prime"):
        raise Malformed("an operator has too many scripts")
    return below[0] if below else [], above[0] if above else []


def nabla(kind: str, scripts: Tokens, parse: Parse) -> Prefix:
    r"""`\nabla`, `\nabla_w^2` or `\partial_w`."""
    below, above = below_and_above(scripts)
    if [each.text for each in above] == ["T"]:
        gradient = nabla(kind, without(scripts, "^"), parse)
        return replace(gradient, apply=lambda f: Transpose(gradient.apply(f)))
    order = _order(above)
    variables: tuple[Node, ...] = ()
    match parse(below) if below else None:
        case Product(factors):
            variables = factors
        case Listing(_, items) if len(items) == order or kind == "partial":
            variables = items
        case Node() as variable:
            variables = (variable,) * order
    order = max(order, len(variables))
    return Prefix(
        "nabla", lambda f: Derivative(f, variables, order, nabla=kind == "nabla"), variables
    )


def derivative(above: Tokens, below: Tokens, parse: Parse) -> Node | Prefix | None:
    """The derivative that a fraction stands for, if it stands for one."""
    above, below = _unwrapped(above), _unwrapped(below)
    mark = at(above, 0)
    bare = without(below, *SCRIPTS)
    if mark.kind == "partial" and len(bare) == 1 and bare[0].kind in NAMES:
        below = [mark, *below]  # its second \partial is left out
    if not _is_differential(mark) or at(above, 1).kind == "_" or len(below) < 2:
        return None
    pieces, _ = split(below, lambda token: token.text == mark.text)
    plain = mark.kind != "partial"
    if len(below) == 2 and not any(pieces) and mark.font == below[0].font != below[1].font:
        pieces = [[], [below[1]]]  # an upright d before a variable d
    if pieces[0] or not all(pieces[1:]):
        if plain:
            return None
        raise Malformed(r"a derivative needs \partial before its variable")
    if plain and (holds(below, "sign", "operator") or at(below, 1).kind == "_"):
        return None
    raised = at(above, 1).kind == "^"
    order, operand = _order(above[1].inner) if raised else 1, above[1 + raised :]
    variables = _variables(pieces[1:], order, parse)
    if operand:
        f = parse(operand)
        if _is_square(f) and not raised and (variables[1:] or _is_square(variables[0])):
            raise Malformed("the square in this derivative may be its order")
        return Derivative(f, variables, len(variables))
    return Prefix("derivative", lambda f: Derivative(f, variables, len(variables)), variables)


def slashed(tokens: Tokens, start: int) -> tuple[Token, int] | None:
    r"""`\partial J / \partial w` or `dy/dx` at `start` as a fraction, and where it ends."""
    mark = tokens[start]
    if not _is_differential(mark) or at(tokens, start + 1).kind == "_":
        return None
    slash = start + 1
    while at(tokens, slash).kind in (*NAMES, *SCRIPTS, "bracket", "bars") and slash < start + 9:
        slash += 1
    end = slash + 1
    if not at(tokens, slash).is_a("operator", "/"):
        return None
    while at(tokens, end).text == mark.text and at(tokens, end + 1).kind in NAMES:
        end += 2
        while at(tokens, end).kind in SCRIPTS:
            end += 1
    parts = tokens[start:slash], tokens[slash + 1 : end]
    return (Token("fraction", "", mark.start, mark.end, parts), end) if parts[1] else None


def _is_square(node: Node) -> bool:
    return isinstance(node, Power) and node.exponent == Number(Fraction(2))


def _is_differential(token: Token) -> bool:
    return token.kind == "partial" or (token.is_a("letter", "d", "delta") and token.font != "bold")


def _unwrapped(tokens: Tokens) -> Tokens:
    """Without redundant braces, and with a name such as `dW` taken apart."""
    while len(tokens) == 1 and tokens[0].kind == "group":
        tokens = tokens[0].inner
    first = at(tokens, 0)
    if first.kind == "word" and len(first.text) == 2 and first.text[0] == "d":
        return [
            *(Token("letter", each, first.start, first.end) for each in first.text),
            *tokens[1:],
        ]
    return tokens


def _variables(pieces: Sequence[Tokens], order: int, parse: Parse) -> tuple[Node, ...]:
    variables: list[Node] = []
    for piece in pieces:
        if piece[0].kind == "^":
            variables += [parse(piece[1:])] * _order(piece[0].inner)
            continue
        match variable := parse(piece):
            case Power(base, Number(times)) if times in range(2, order - len(pieces) + 2):
                variables += [base] * int(times)
            case _:
                variables.append(variable)
    if order > len(variables):
        raise Malformed("the order of a derivative is more than the number of its variables")
    return tuple(variables)


def _order(tokens: Tokens) -> int:
    written = "".join(token.text or "?" for token in tokens) or "1"
    if written not in map(str, range(1, _limits.DERIVATIVE_ORDER + 1)):
        raise Malformed("the order of a derivative is not a small whole number")
    return int(written)
