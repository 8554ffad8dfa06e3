"""Whether `a(b)` is a call or a product."""

from __future__ import annotations

from dataclasses import replace

from gradproof._notes.scope.history import Scope, Standing
from gradproof._notes.scope.standard import standard_word
from gradproof._notes.syntax import settle_calls
from gradproof._notes.syntax.tree import Add, Call, Name, Negative, Node, Power, Transpose, walk

_USUAL_LETTERS = ("f", "g", "h", "phi", "psi", "ell", "F", "Gamma")


def settled(node: Node, scope: Scope) -> Node:
    """The tree, with each `a(b)` made a call or a product."""
    return settle_calls(node, lambda call: _is_function(call, node, scope))


def _is_function(call: Call, side: Node, scope: Scope) -> bool:
    survey, function, argument = scope.survey, call.function, call.arguments[0]
    use = survey.alphabet.use(replace(function, primes=0))
    is_sum = isinstance(argument, Add | Negative)
    if is_sum and function in walk(argument) and not _is_called(function, argument):
        return False  # p(1 - p)
    definitions = [each for each in scope.functions(use) if each.standing is not Standing.CASE]
    if definitions and definitions[0].parameters is not None:
        return call.script is None or isinstance(call.script, Power)
    if function.primes and not (use.capital and not definitions and is_sum):
        return not use.capital or use.family in survey.called or bool(definitions)
    if call.script or any(each.form is not None for each in scope.declarations(use.family)):
        return use.family in _USUAL_LETTERS and isinstance(call.script, Power)
    if isinstance(argument, Name):
        if argument.upper and use.family in survey.bare and _is_raised(call, side):
            return False  # the brackets of d (a^{[1]})^T only keep two superscripts apart
        return use.family not in survey.transposed or bool(definitions)
    if definitions or use.family in survey.variables:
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
