"""Whether `a(b)` is a call or a product."""

from __future__ import annotations

from dataclasses import replace

from gradproof._notes.scope import probability, terms
from gradproof._notes.scope.history import Scope, Standing
from gradproof._notes.scope.standard import standard_word
from gradproof._notes.syntax import Side, settle_calls
from gradproof._notes.syntax.tree import (
    Add,
    Big,
    Call,
    Expectation,
    Name,
    Negative,
    Node,
    Power,
    Transpose,
    walk,
)

_USUAL_LETTERS = ("f", "g", "h", "phi", "psi", "ell", "F", "Gamma")


def settled(node: Node, scope: Scope) -> Node:
    """The tree, with each `a(b)` made a call or a product, and abbreviations written out."""
    key = ("settled", id(node))
    return scope.remembered(key, lambda: (node, _settled(node, scope)))[1]


def _settled(node: Node, scope: Scope) -> Node:
    means = [Name("E", "blackboard", ("hat",))] + [Name("E")] * scope.survey.has_plain_expectations

    def averaged(part: Node) -> Node:
        if isinstance(part, Call) and part.function in means and not part.script:
            given = part.arguments[1:] if part.separators[:1] == ("|",) else ()
            is_whole = len(part.arguments) == 1 + len(given)
            under = tuple(map(Name, part.function.accents))
            return Expectation(part.arguments[0], under, given) if is_whole else part
        return part

    whole = terms.rewritten(node, averaged)
    return probability.written_out(
        settle_calls(whole, lambda call: _is_function(call, node, scope))
    )


def bracketings(side: Side, scope: Scope) -> tuple[list[Node], list[int]]:
    """The ways to read a side, and their costs."""
    return scope.remembered(id(side), lambda: (side, _bracketings(side, scope)))[1]


def _bracketings(side: Side, scope: Scope) -> tuple[list[Node], list[int]]:
    trees = [settled(reading.tree, scope) for reading in side.readings]
    strays = [_strays(each, scope) for each in trees] if trees[1:] else [0]
    return trees, [int(n != strays.index(min(strays))) for n in range(len(trees))]


def likeliest(side: Side, scope: Scope) -> Node:
    trees, costs = bracketings(side, scope)
    return trees[costs.index(0)]


def _strays(node: Node, scope: Scope) -> int:
    """How many terms are left outside the sum whose index they use."""
    index = scope.survey.alphabet.index
    sums = [part for part in walk(node) if isinstance(part, Big)]
    bound = {
        each for part in sums for each in part.variables if index(each) or part.operator == "sum"
    }

    def uses(part: Node) -> int:
        return sum(isinstance(each, Name) and each in bound for each in walk(part))

    inner = {id(each) for part in sums for each in walk(part.body)}
    return uses(node) - sum(uses(part) for part in sums if id(part) not in inner)


def _is_function(call: Call, side: Node, scope: Scope) -> bool:
    survey, function, argument = scope.survey, call.function, call.arguments[0]
    use = survey.alphabet.use(replace(function, primes=0))
    is_sum = isinstance(argument, Add | Negative)
    if is_sum and function in walk(argument) and not _is_called(function, argument):
        return False  # p(1 - p)
    definitions = [each for each in scope.functions(use) if each.standing is not Standing.CASE]
    if definitions and definitions[0].parameters is not None:
        is_value = use.bold and use.family in survey.bare and not isinstance(argument, Name)
        if is_value and definitions[0].parameters[1:]:
            return False  # x(a + b) beside x(u, v)
        return call.script is None or isinstance(call.script, Power)
    if function.primes and not (use.capital and not definitions and is_sum):
        return not use.capital or use.family in survey.called or bool(definitions)
    if call.script or any(each.form is not None for each in scope.declarations(use.family)):
        return use.family in _USUAL_LETTERS and isinstance(call.script, Power)
    if isinstance(argument, Name):
        is_marked = argument.upper or argument.accents or argument == function
        if is_marked and use.family in survey.bare and _is_raised(call, side):
            return False  # the brackets of d (a^{[1]})^T only keep two superscripts apart
        return use.family not in survey.transposed or bool(definitions)
    is_standard = standard_word(function) is not None and use.family in survey.called
    if definitions or (use.family in survey.variables and not is_standard):
        return False
    is_usual = function.text in _USUAL_LETTERS or use.family in survey.called
    return (is_usual or standard_word(function) is not None) and not _is_bare(function, side)


def _is_raised(call: Call, node: Node) -> bool:
    return any(isinstance(part, Transpose | Power) and part.base == call for part in walk(node))


def _is_called(function: Name, node: Node) -> bool:
    return any(isinstance(part, Call) and part.function == function for part in walk(node))


def _is_bare(function: Name, node: Node) -> bool:
    """Whether the name also stands without brackets after it."""
    calls = [part for part in walk(node) if isinstance(part, Call) and part.function == function]
    in_calls = len(calls) + sum(call.script is not None for call in calls)
    return sum(part == function for part in walk(node)) > in_calls
