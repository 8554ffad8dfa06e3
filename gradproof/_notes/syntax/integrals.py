r"""An integral and the differentials that belong to it, as in `\int_a^b f(x) \, dx`."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

from gradproof._notes.syntax.operands import Item, Prefix
from gradproof._notes.syntax.operators import below_and_above, uses
from gradproof._notes.syntax.scripts import Parse
from gradproof._notes.syntax.tokens import SCRIPTS, Malformed, Token, Tokens, at, holds, split_at
from gradproof._notes.syntax.tree import Big, Listing, Name, Negative, Node, Number, Relation

INTEGRALS = {"int": 1, "iint": 2, "iiint": 3}
"""How many differentials each sign takes."""

_EVERYWHERE = Negative(Name("infty")), Name("infty")


def integral(scripts: Tokens, ahead: Tokens, parse: Parse) -> tuple[Item, list[Token]]:
    """The integral whose sign stands before `ahead`, and the tokens that are left.

    It is a `Prefix` when no differential closes its body.
    """
    below, above = below_and_above(scripts)
    tokens = _exposed(ahead)
    start, inner = _closing_run(tokens)
    written, end = _run(tokens, start)
    variables = [parse(_variable(each)) for each in written]
    # The subscript tells which differential is whose in \int_x \int_y f \, dx \, dy.
    named = parse(below) if below and not above else None
    order = sorted(range(len(written)), key=lambda k: variables[k] == named)
    body = [*tokens[:start], *(token for k in order[:inner] for token in written[k])]
    own = tuple(variables[k] for k in order[inner:])
    shell = _limited(own, below, above, tokens, parse)
    if own and body:
        return _merged(shell, parse(body)), tokens[end:]
    rest = tokens[end:] if own else tokens
    if own and at(rest, 0).kind in ("nothing", "sign"):
        return _merged(shell, Number(Fraction(1))), rest
    return Prefix("int", lambda inside: _merged(shell, inside), shell.variables), rest


def _exposed(ahead: Tokens) -> list[Token]:
    r"""With the differentials of `{f \, dx}`, `\text{dx}` and `\frac{dx}{x}` brought to the top."""
    tokens: list[Token] = []
    for token in ahead:
        if token.kind == "group" and _closing_run(token.inner)[0] < len(token.inner):
            tokens += token.inner
        elif token.kind == "word" and len(token.text) == 2 and token.text[0] == "d":
            tokens += [replace(token, kind="letter", text=letter) for letter in token.text]
        elif token.kind == "fraction" and at(token.parts[1], 0).text != "d":
            above, start = token.inner, _closing_run(token.inner)[0]
            if start < len(above) == _run(above, start)[1]:
                one = Token("number", "1", token.start, token.start)
                tokens += [replace(token, parts=(above[:start] or [one], token.parts[1]))]
                tokens += above[start:]
            else:
                tokens.append(token)
        else:
            tokens.append(token)
    return tokens


def _closing_run(tokens: Tokens) -> tuple[int, int]:
    """Where the differentials begin that close it, and how many of them inner integrals take."""
    position = inner = 0
    signed = False
    while position < len(tokens):
        written, end = _run(tokens, position)
        if len(written) > inner:
            return position, inner
        inner -= len(written)
        if (token := tokens[position]).is_a("big", *INTEGRALS):
            if signed:
                break
            inner += INTEGRALS[token.text]
        signed = signed or token.kind == "sign"
        position = max(end, position + 1)
    return len(tokens), 0


def _run(tokens: Tokens, start: int) -> tuple[list[Tokens], int]:
    """The differentials that stand side by side from `start`, and where they end."""
    found: list[Tokens] = []
    while at(tokens, start).is_a("letter", "d") and tokens[start].font != "bold":
        name = start + 1 + (at(tokens, start + 1).kind == "^")
        if at(tokens, name).kind not in ("letter", "accent"):
            break
        end = name + 1
        while at(tokens, end).kind in SCRIPTS:
            end += 1
        if at(tokens, end).is_a("operator", "/") or at(tokens, start - 1).is_a("operator", "/"):
            break
        if at(tokens, end).is_a("bracket", "()") and not at(tokens, end).space:
            raise Malformed("the measure of this integral is not understood")
        found.append(tokens[start:end])
        start = end
        if at(tokens, end).kind == "dots":  # as in dx_1 \dots dx_n
            found.append(tokens[end : end + 1])
            start += 1
    return found, start


def _variable(differential: Tokens) -> Tokens:
    return differential[1 + (at(differential, 1).kind == "^") :] or differential


def _limited(
    own: tuple[Node, ...], below: Tokens, above: Tokens, body: Tokens, parse: Parse
) -> Big:
    """The integral without its body."""
    variables, start, stop = list(own), None, parse(above) if above else None
    conditions: list[Node] = []
    for piece in split_at(below, "separator") if below else ():
        match limit := parse(piece):
            case Relation((Name() as variable, first), ("=",)) if stop:
                variables.append(variable)
                start = first
            case _ if stop:
                start = limit
            case Relation((Name() as variable, _), _):
                variables += [variable] * (not own)
                conditions.append(limit)
            case Name() if not own and not holds(piece, "word") and uses(body, piece[0].text):
                variables.append(limit)
            case Listing(_, items) if set(items) <= set(own):
                pass
            case _ if limit not in own:
                conditions.append(limit)
    if (start, stop) == _EVERYWHERE:
        start = stop = None
    return Big("int", tuple(dict.fromkeys(variables)), Node(), start, stop, tuple(conditions))


def _merged(outer: Big, body: Node) -> Big:
    r"""`\int \int` is one integral, when neither has bounds."""
    match body:
        case Big("int", variables, inside, None, None, conditions) if not outer.stop:
            both = tuple(dict.fromkeys((*variables, *outer.variables)))
            return Big("int", both, inside, conditions=(*outer.conditions, *conditions))
    return replace(outer, body=body)
