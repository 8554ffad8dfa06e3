"""Expectations, variances and divergences, however they are spelled."""

from __future__ import annotations

from itertools import takewhile

from gradproof._notes.syntax.operators import below_and_above
from gradproof._notes.syntax.scripts import Parse, subscript
from gradproof._notes.syntax.tokens import BREAKS, Malformed, Token, Tokens, at, holds, split_at
from gradproof._notes.syntax.tree import Call, Expectation, Listing, Name, Node, Relation

_MOMENTS = {"var": "Var", "cov": "Cov"}


def is_expectation(letter: Token, ahead: Tokens) -> bool:
    """A plain `E(w)` is more often an error or an energy."""
    if letter.text != "E":
        return False
    scripts = list(takewhile(lambda token: token.kind in ("^", "_"), ahead))
    after = at(ahead, len(scripts))
    if after.kind in ("nothing", "operator"):
        return False
    if letter.font in ("blackboard", "operator"):
        return True
    below = [token for script in scripts if script.kind == "_" for token in script.inner]
    density = at(below, 0).text in ("p", "q", "P", "Q") and below[-1].is_a("bracket", "()")
    if density or any(token.is_a("relation", "sim") for token in below):
        return True
    return after.is_a("bracket", "[]", "{}") and letter.font != "calligraphic"


def under(scripts: Tokens, parse: Parse) -> tuple[Node, ...]:
    pieces = split_at(below_and_above(scripts)[0], "separator", *BREAKS)
    return tuple(subscript(piece, parse) for piece in pieces if piece)


def expectation(inside: Tokens, under: tuple[Node, ...], parse: Parse) -> Expectation:
    body, *rest = split_at(inside, "bar")
    if len(rest) > 1:
        raise Malformed("an expectation has two bars")
    given = [piece for tokens in rest for piece in split_at(tokens, "separator")]
    return Expectation(parse(body), under, tuple(map(parse, given)))


def drawn(under: tuple[Node, ...]) -> tuple[Node, ...]:
    r"""The random variables that a subscript such as `z \sim q` or `q(z|x)` names."""
    variables: list[Node] = []
    for item in under:
        match item:
            case Relation((Listing(_, items), *_)):
                variables += items
            case Relation((first, *_)) | Call(_, (first, *_)):
                variables.append(first)
            case _:
                variables.append(item)
    return tuple(variables)


def standard_name(name: Name, bracket: Token) -> Name | None:
    """`Var`, `Cov` or `KL`, if the name before this bracket is a spelling of one."""
    text = "var" if (name.font, name.text) == ("blackboard", "V") else name.text.lower()
    if text in _MOMENTS:
        return Name(_MOMENTS[text], "", name.accents, name.lower, name.upper, name.primes)
    labels = "".join(each.text if isinstance(each, Name) else "?" for each in name.lower)
    spelled = text + labels.lower()
    is_bare = name.text == "D" and not labels and any(x.is_a("bar", "||") for x in bracket.inner)
    if is_bare or (spelled in ("kl", "dkl") and holds(bracket.inner, "separator", "bar")):
        return Name("KL", accents=name.accents, upper=name.upper)
    return None
