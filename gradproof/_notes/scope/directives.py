"""Applying hints."""

from __future__ import annotations

import ast
from dataclasses import replace
from itertools import pairwise

from gradproof._errors import InputError
from gradproof._notes import hints
from gradproof._notes.hints import Hint
from gradproof._notes.scope.declarations import from_hint
from gradproof._notes.scope.hinted import SheetText, as_python, hinted_name, sheet_names
from gradproof._notes.scope.history import Definition, History, Renaming, Stacking
from gradproof._notes.scope.names import Use
from gradproof._notes.scope.questions import Question, Stance, side_of
from gradproof._notes.syntax import Statement
from gradproof._notes.syntax.tree import Big, Name, Node
from gradproof._read.source import Source

_RELATIONS = {ast.Eq: "=", ast.LtE: "<=", ast.GtE: ">="}


def apply_hint(hint: Hint, position: int, history: History) -> list[Question]:
    """Records a standing hint. Its `assert` gives questions."""
    alphabet = history.survey.alphabet

    def use(text: str) -> Use:
        return alphabet.use(_name(text, hint))

    match directive := hint.directive:
        case hints.Declare(name):
            history.redeclared[use(name).family].append(position - 1)
            history.add(from_hint(position, use(name), directive))
        case hints.Define(name, source):
            mentions = tuple(alphabet.use(each).family for each in sheet_names(source).values())
            if use(name).family in mentions:
                raise hint.error(f"{name} is defined in terms of itself")
            forms = (side_of(SheetText(source)),)
            history.add(Definition(position, use(name), forms, hinted=True, mentions=mentions))
        case hints.Alias(name, target):
            history.add(Renaming(position, use(name), use(target)))
        case hints.Stack(whole, part):
            stack = replace(directive, whole=use(whole).family, part=use(part).family)
            history.add(Stacking(position, use(part), stack))
        case hints.Forget(names):
            for family in [use(name).family for name in names] or [""]:
                history.forgotten[family].append(position)
        case hints.Layout(numerator):
            history.layouts.append((position, numerator))
        case hints.Assert(source):
            links = _links(source, hint)
            return [
                Question(position, side_of(a), rel, side_of(b), Stance.STATED, 0)
                for a, rel, b in links
            ]
    return []


def _name(text: str, hint: Hint) -> Name:
    name = hinted_name(text)
    if name is None:
        raise hint.error(f"{text} is not a name")
    return name


def _links(text: str, hint: Hint) -> list[tuple[Node, str, Node]]:
    source = Source(as_python(text), "<hint>")

    def side(part: ast.expr) -> Node:
        match part:
            case ast.Call(ast.Name("argmin"), [f, ast.Name(x)]):
                return Big("argmin", (_name(x, hint),), side(f))
        return SheetText(source.segment(part, part))

    try:
        statements = source.statements()
    except InputError as error:
        raise hint.error(error.cause) from None
    match statements:
        case [ast.Expr(ast.Compare(first, ops, rest))] if all(type(op) in _RELATIONS for op in ops):
            pairs = zip(ops, pairwise([first, *rest]), strict=True)
            return [(side(a), _RELATIONS[type(op)], side(b)) for op, (a, b) in pairs]
        case [ast.Expr(ast.Call(ast.Name("convex" | "concave" as kind), [f, ast.Name(x)]))]:
            return [(side(f), kind, _name(x, hint))]
    raise hint.error("a claim is a == b, a <= b, a >= b, convex(f, x) or argmin(f, x) == e")


def marked_question(mark: Hint, position: int, statement: Statement) -> Question | None:
    """The claim that a mark makes of a statement, in place of what it seems to say."""
    first, last = statement.sides[0], statement.sides[-1]
    match mark.directive:
        case hints.Equals(source):
            left: Node = SheetText(source)
        case hints.Optimises(objective, variable, maximum) if statement.links:
            if variable:
                unknown = _name(variable, mark)
            elif isinstance(first.tree, Name):
                unknown = replace(first.tree, accents=())
            else:
                raise mark.error("name the variable, as in: minimises J over w")
            left = Big("argmax" if maximum else "argmin", (unknown,), _name(objective, mark))
        case _:
            return None
    return Question(position, side_of(left, first), "=", last, Stance.STATED, first.start)
