"""What can stand on the left of a definition."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from gradproof._notes.scope import prose, terms
from gradproof._notes.scope.history import Definition, Scope
from gradproof._notes.scope.names import Use
from gradproof._notes.scope.standard import is_definable, standard_word
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Call, Derivative, Entry, Name, Node, literal

_LIKELIHOODS = ("ell", "l", "p", "q")


class Head(NamedTuple):
    """What stands on the left of a definition."""

    use: Use
    parameters: tuple[Node, ...] | None = None
    is_squared: bool = False  # sigma^2 = ... defines sigma
    log_sign: int = 0  # 1 in log L = ..., and -1 in -log L = ...

    def solved(self, body: Node) -> Node:
        """The value of the name, given the right side."""
        if self.log_sign:
            power = body if self.log_sign > 0 else tree.Negative(body)
            return Call(Name("exp"), (power,), certain=True)
        return tree.Power(body, tree.Number(Fraction(1, 2))) if self.is_squared else body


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
    points = [alphabet.use(each) for each in arguments if isinstance(each, Name) and each.accents]
    if scope.functions(use) and any(_is_a_point(each, use, scope) for each in points):
        return None
    if all(map(is_parameter, arguments)) and len(set(arguments)) == len(arguments):
        return Head(scope.renamed(use.family) or use, arguments)
    is_new = not scope.functions(use) and standard_word(node.function) is None
    return Head(use, arguments) if is_new and len(arguments) == 1 else None


def _is_a_point(argument: Use, function: Use, scope: Scope) -> bool:
    """Whether `f(x^*) = ...` is about a value of f."""
    own = [each for known in scope.functions(function) for each in known.parameters or ()]
    alike = [each for each in own if isinstance(each, Name) and each.text == argument.name.text]
    return {each.accents for each in alike} == {()} and bool(scope.definitions(argument.family))


def logarithm_head(node: Node, scope: Scope) -> Head | None:
    r"""`\log L = ...` and `-\log p(y | x) = ...` define what has no other definition."""
    is_negated = isinstance(node, tree.Negative)
    match node.operand if isinstance(node, tree.Negative) else node:
        case Call(Name("log" | "ln", lower=()), (inside,)) if head := head_of(inside, scope):
            is_density = head.parameters or head.use.capital or head.use.name.text in _LIKELIHOODS
            is_free = all(each.is_by_logarithm for each in scope.functions(head.use))
            if is_density and is_free and not head.is_squared:
                return head._replace(log_sign=-1 if is_negated else 1)
    return None


def objective_head(left: Node, right: Node, scope: Scope) -> Head | None:
    r"""`\min_w J(w) = ...` defines J, when w stands free on the right."""
    match left:
        case tree.Big("min" | "max", variables, body) if head := head_of(body, scope):
            mentioned = scope.reached(scope.survey.alphabet.families(right))
            own = [*map(scope.survey.alphabet.families, (*variables, *(head.parameters or ())))]
            is_least = isinstance(right, tree.Big) and right.operator not in ("sum", "prod", "int")
            is_general = not own or any(family in mentioned for each in own for family in each)
            if is_general and not is_least and not scope.functions(head.use):
                return head
    return None


def optimised(made: Definition, scope: Scope) -> tree.Big | None:
    """The optimum that `w^*` or `J^*` stands for, after words that say what is sought of J(w)."""
    name, survey = made.use.name, scope.survey
    if name.accents not in (("star",), ("hat",)) or made.parameters is not None:
        return None
    if isinstance(made.forms[0].tree, tree.Big) and made.forms[0].tree.operator.startswith("arg"):
        return None
    sense = prose.sense(survey.words(made.position))
    plain = terms.plain(replace(name, accents=()))
    for family in reversed(scope.history.functions.values()):
        for known in filter(scope.is_beside, scope.definitions(family)[:1] if sense else ()):
            own = known.parameters or ()
            call = Call(known.use.name, own, (",",) * (len(own) - 1), certain=True)
            if [*map(terms.plain, own)] == [plain]:
                return tree.Big(f"arg{sense}", own, call)
            if own and name.accents == ("star",) and terms.plain(known.use.name) == plain:
                return tree.Big(str(sense), own, call)
    return None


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
