"""Differentials, as in `d(XY) = dX Y + X dY`. Each `dX` is any change of X.

In notes on backpropagation, `dX` is instead the gradient of the loss by X.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

from gradproof._indexed.labelled import Label
from gradproof._notes.reading import tensors
from gradproof._notes.reading.context import Array, Caveat, Frame
from gradproof._notes.reading.derivatives import gradient
from gradproof._notes.reading.failures import UnclearError
from gradproof._notes.reading.tensors import Tensor
from gradproof._notes.scope import terms
from gradproof._notes.scope.history import Scope
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.calls import product
from gradproof._notes.syntax.tree import Call, Derivative, Name, Node, Product

_D = Name("d")
_LOSS = Name("ell", accents=("check",))  # no document has it


@dataclass(frozen=True, eq=False)
class Differential(Derivative):
    """Its `variables` are all the names of the step that change by themselves."""


def with_differentials(trees: Sequence[Node], scope: Scope) -> list[Node]:
    """If a bare d stands before something on both sides, it is no number."""
    if scope.declarations("d") or scope.definitions("d"):
        return list(trees)
    marked = [terms.rewritten(each, _marked) for each in trees]
    found = [[x for x in terms.values(each) if isinstance(x, Differential)] for each in marked]
    if not (found[0] and found[1]):
        return list(trees)
    family = scope.survey.alphabet.families
    names = {
        terms.plain(x.operand): x.operand
        for each in found
        for x in each
        if isinstance(x.operand, Name)
    }
    parts = (x for each in marked for x in terms.values(each) if type(x) is Derivative)
    above = {terms.plain(x.operand) for x in parts}
    own = {family(each)[0] for each in names}
    variables = tuple(
        name
        for key, name in names.items()
        if key not in above and own.isdisjoint(scope.reached(family(name))[1:])
    )

    def filled(node: Node) -> Node:
        return replace(node, variables=variables) if isinstance(node, Differential) else node

    return [terms.rewritten(each, filled) for each in marked]


def names_gradients(trees: Sequence[Node], scope: Scope) -> bool:
    """Whether it may be like `dW = dZ X^T`, where Z is defined by W."""
    is_number = scope.declarations("d") or scope.definitions("d")
    if is_number or not scope.survey.has_backward_pass or _D not in terms.values(trees[0]):
        return False
    left, right = (terms.rewritten(each, _marked) for each in trees)
    if not (isinstance(left, Differential) and isinstance(left.operand, Name)):
        return False
    families = scope.survey.alphabet.families
    later = [x.operand for x in terms.values(right) if isinstance(x, Differential)]
    return bool(later) and all(
        isinstance(x, Name) and families(left.operand)[0] in scope.reached(families(x))[1:]
        for x in later
    )


def with_gradients(trees: Sequence[Node]) -> list[Node]:
    def named(node: Node) -> Node:
        return Derivative(_LOSS, (node.operand,)) if isinstance(node, Differential) else node

    return [terms.rewritten(terms.rewritten(each, _marked), named) for each in trees]


def _marked(node: Node) -> Node:
    if isinstance(node, Call) and node.function == _D and len(node.arguments) == 1:
        return Differential(node.arguments[0], ())
    if not isinstance(node, Product) or _D not in node.factors[:-1]:
        return node
    at = node.factors.index(_D)
    after = node.factors[at + 1]
    taken: Node = Differential(after, ())
    if isinstance(after, tree.Transpose):
        taken = tree.Transpose(Differential(after.base, ()))
    return _marked(product((*node.factors[:at], taken, *node.factors[at + 2 :])))


def differential(node: Differential, frame: Frame) -> Tensor:
    if not node.variables:
        raise UnclearError("nothing says what changes in its differentials")
    frame.assumed.doubts.append(Caveat("Other names may change as well."))
    names = [frame.alphabet.use(each).family for each in node.variables if isinstance(each, Name)]
    fixed = {x.text for x in terms.values(node.operand) if isinstance(x, Name)} - {*names}
    caveats = (
        frame.assumed.liberties
        if fixed & {"x", "y"} and {*names} & {"x", "y"}
        else frame.assumed.premises
    )
    caveats.append(Caveat(f"only {' and '.join(names)} {'change' if names[1:] else 'changes'}"))
    value = replace(frame, order=frame.order + 1).value(node.operand)
    reached = frame.scope.reached(frame.alphabet.families(node.operand))
    causes = {*reached, *(x for each in reached for x in frame.outline.causes(each))}
    parts = [
        _part(value, x, name, frame)
        for x, name in zip(node.variables, names, strict=True)
        if name in causes
    ]
    if not parts:
        raise UnclearError("a differential is taken of something that is not shown to change")
    return reduce(lambda a, b: tensors.entrywise(add, a, b), parts)


def _part(value: Tensor, variable: Node, name: str, frame: Frame) -> Tensor:
    x = frame.value(variable)
    if x.indices:
        raise UnclearError("the differential of an entry is not understood")
    own: dict[Label, Label] = {label: object() for label in x.form}
    axes = {own[label]: x.axes[label] for label in x.form}
    assert isinstance(variable, Name)
    use = replace(frame.alphabet.use(variable), family=f"d{name}")
    step = frame.shared(Array(use, (*axes.values(),), None), axes, name)
    slope = gradient(value, tensors.relabelled(x, own), frame, is_term=False)
    return tensors.contracted(frame.sizes, [slope, step], axes)
