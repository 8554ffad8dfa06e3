"""What can stand on the left of a definition."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from gradproof._notes.meaning.arithmetic import literal
from gradproof._notes.meaning.functions import is_definable, standard_word
from gradproof._notes.meaning.names import Use
from gradproof._notes.meaning.scope import Scope
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Call, Derivative, Entry, Name, Node


class Head(NamedTuple):
    """What stands on the left of a definition."""

    use: Use
    parameters: tuple[Node, ...] | None = None
    is_squared: bool = False  # sigma^2 = ... defines sigma


def head_of(node: Node, scope: Scope) -> Head | None:
    alphabet = scope.survey.alphabet
    if isinstance(node, Entry) and isinstance(node.base, Call) and not node.base.function.lower:
        node = replace(node.base, function=replace(node.base.function, lower=node.lower))
    if isinstance(node, tree.Power) and isinstance(node.base, Name) and _is_variance(node):
        return Head(alphabet.use(node.base), is_squared=True)
    if isinstance(node, Name):
        use = alphabet.use(node)
        plain = alphabet.use(replace(node, primes=0)).family
        is_derivative = node.primes and any(each.parameters for each in scope.definitions(plain))
        return None if is_derivative else Head(scope.renamed(use.family) or use)
    if not isinstance(node, Call) or node.script or node.function.primes:
        return None
    use, arguments = alphabet.called(node)
    if not is_definable(node.function) or node.function.font == "blackboard":
        return None
    if all(map(is_parameter, arguments)) and len(set(arguments)) == len(arguments):
        return Head(scope.renamed(use.family) or use, arguments)
    is_new = not scope.functions(use) and standard_word(node.function) is None
    return Head(use, arguments) if is_new and len(arguments) == 1 else None


def is_parameter(node: Node) -> bool:
    return isinstance(node, Name) or _is_variance(node)


def _is_variance(node: Node) -> bool:
    match node:
        case tree.Power(Name("sigma" | "s"), exponent):
            return literal(exponent) == 2
    return False


def is_update(head: Head, body: Node, scope: Scope) -> bool:
    """Whether the name, or an earlier iterate of it, stands on the right too."""
    use, parts = head.use, list(tree.walk(body))
    is_differentiated = any(isinstance(p, Derivative) and p.operand == use.name for p in parts)
    if head.parameters is not None or isinstance(body, Name) or is_differentiated:
        return False
    uses = [scope.survey.alphabet.use(part) for part in parts if isinstance(part, Name)]
    if isinstance(body, tree.Add) and isinstance(body.terms[0], Name):
        name, first = use.name, uses[0]
        is_next = name.upper or name.primes or use.family.endswith(("_1", "new"))
        if is_next and (first.name.text, first.name.accents, first.depth) == (
            name.text,
            name.accents,
            use.depth,
        ):
            return True
    return any((x.family, x.slots, x.bold) == (use.family, use.slots, use.bold) for x in uses)
