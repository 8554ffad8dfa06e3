"""The tokens of one statement as sides, and the links between them."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

from gradproof._notes.syntax.choices import UNCLOSED, UNOPENED, Choices, all_readings
from gradproof._notes.syntax.expressions import parse
from gradproof._notes.syntax.operators import big
from gradproof._notes.syntax.scripts import subscript
from gradproof._notes.syntax.statements import Link, Reading, Side
from gradproof._notes.syntax.tokens import (
    NAMES,
    SCRIPTS,
    Token,
    Tokens,
    at,
    holds,
    split,
    without,
)
from gradproof._notes.syntax.tree import Blank, Node

_DEFINING = re.compile(r"def\w*\.?|Delta|定义|记为?", re.IGNORECASE)
# \cancelto{0}{x} and \underbrace{x}_{=0} assume what the next step relies on.
_NOTED_VALUE = re.compile(
    r"\\cancelto|(?:under|over)brace.{1,400}?\}\s*[_^]\s*\{\s*(?:=|\\approx)\s*(?:\\\w+\s*\{?)?[01I]\b",
    re.DOTALL,
)


def chain(tokens: Tokens, latex: str) -> tuple[tuple[Side, ...], tuple[Link, ...]]:
    pieces, cuts = split(tokens, lambda token: token.kind == "relation")
    for piece in pieces[1:-1]:
        if stops := [token for token in piece if token.kind == "stop"]:
            piece.append(replace(stops[0], kind="bad", text="a full stop may end a statement here"))
    for piece, cut in zip(pieces[1:], cuts, strict=True):
        if cut.text == "in" and at(piece, 0).text in ("R", "IR"):
            piece[0] = replace(piece[0], text="R", font="blackboard")
    edges = [tokens[0].start, *(cut.end for cut in cuts)]
    sides = [_side(piece, edge, latex) for piece, edge in zip(pieces, edges, strict=True)]
    if at(cuts, 0).text == "sim" and holds(pieces[0], "bar"):  # x | z \sim N(z, 1)
        readings, _ = all_readings(lambda c: subscript(pieces[0], partial(parse, choices=c)))
        sides[0] = replace(sides[0], readings=readings)
    return tuple(sides), tuple(_link(cut, latex) for cut in cuts)


def usual_tree(tokens: Tokens) -> Node:
    return all_readings(partial(parse, tokens))[0][0].tree


def is_equation_number(token: Token) -> bool:
    return token.is_a("bracket", "()") and [each.kind for each in token.inner] == ["number"]


def _side(tokens: Tokens, edge: int, latex: str) -> Side:
    if not tokens:
        return Side((Reading(Blank()),), edge, edge)
    readings, exhaustive = all_readings(partial(_parse_side, tokens))
    start, end = tokens[0].start, max(token.end for token in tokens)
    doubt = ""
    if {UNCLOSED, UNOPENED} & {*readings[0].choices}:
        doubt = "A bracket in it has no partner."
        exhaustive &= UNOPENED not in readings[0].choices  # a - b + c) may be a - (b + c)
    if _NOTED_VALUE.search(latex, start, end):
        doubt, exhaustive = "A note in it gives the value of one of its parts.", False
    return Side(readings, start, end, exhaustive, doubt)


def _parse_side(tokens: Tokens, choices: Choices) -> Node:
    first, before = tokens[0], at(tokens, len(tokens) - 2)
    if first.is_a("big", "min", "max") and not without(tokens[1:], *SCRIPTS):
        return big(first.text, tokens[1:], partial(parse, choices=choices)).apply(Blank())
    if is_equation_number(tokens[-1]) and before.kind not in ("nothing", "sign", "operator"):
        numbered = (False, True) if before.kind in (*NAMES, "_", "prime") else (True, False)
        if choices.pick("whether the number in brackets is a label", numbered):
            tokens = tokens[:-1]
    return parse(tokens, choices)


def _link(token: Token, latex: str) -> Link:
    if not token.parts or not token.inner:
        return Link(token.text)
    note = token.inner
    if token.text == "=" and _DEFINING.fullmatch("".join(each.text for each in note)):
        return Link(":=")
    given = (usual_tree(note),) if holds(note, "relation") else ()
    return Link(token.text, latex[note[0].start : note[-1].end], given)
