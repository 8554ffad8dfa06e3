"""Sums, products and powers, as a textbook means them: nothing broadcasts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from operator import add, mul, neg, sub, truediv

from gradproof._expression.nodes import Expr
from gradproof._expression.operations import arrays, functions
from gradproof._notes.reading import tensors
from gradproof._notes.reading.context import Caveat, Frame
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.functions import alike, of_matrix
from gradproof._notes.reading.symbols import is_matrix_letter
from gradproof._notes.reading.tensors import Tensor
from gradproof._notes.scope.shapes import COLUMN, MATRIX, ROW, ROW_VECTOR, VECTOR
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Binary, Name, Negative, Node, Number, Power, literal

_EULER = Name("e")


def summed(terms: Sequence[Node], frame: Frame) -> Tensor:
    result = _term(terms[0], frame)
    for term in terms[1:]:
        is_subtracted = isinstance(term, Negative)
        value = _term(term.operand if isinstance(term, Negative) else term, frame)
        result = tensors.entrywise(sub if is_subtracted else add, *_addends(result, value, frame))
    return result


def _term(node: Node, frame: Frame) -> Tensor:
    return tensors.constant(node.value) if isinstance(node, Number) else frame.value(node)


def _addends(a: Tensor, b: Tensor, frame: Frame) -> tuple[Tensor, Tensor]:
    """A literal may be added to every entry. Anything else must have the other's shape."""
    if a.form == b.form:
        return a, b
    if len(a.form) > len(b.form):
        return _addends(b, a, frame)[::-1]
    context = frame.context
    if not a.literal:
        cause = f"{a} and {b} cannot be added"
        if len(a.form) == len(b.form):
            if not frame.scope.survey.has_rows:
                raise MisfitError(cause)
            context.take_liberty(cause, "rows and columns are not told apart")
            return tensors.transposed(a), b
        take = context.take_liberty if b.form == MATRIX and not a.form else context.take_custom
        take(cause, f"{a} is added to every entry, as in NumPy")
    if a.form and frame.choices.either("broadcast along rows"):
        return tensors.transposed(a), b
    if a.literal and b.form == MATRIX and frame.choices.either("identity", 1):
        context.assumed.liberties.append(Caveat("a scalar stands for a multiple of the identity"))
        return tensors.entrywise(mul, a, tensors.identity(frame.sizes, b.axes[ROW])), b
    return a, b


def multiplied(factors: Sequence[Node], frame: Frame) -> Tensor:
    if Number(Fraction(0), "bold") in factors:  # it has whatever shape fits
        return tensors.constant(0)
    values = [frame.value(factor) for factor in factors]
    for (before, left), (node, right) in pairwise(zip(factors, values, strict=True)):
        is_capital = isinstance(before, Name) and before.text[0].isupper()
        if (
            left.form
            and (left.form == MATRIX or is_capital)
            and not right.form
            and isinstance(node, Name)
        ):
            frame.context.unusual("scalar after a matrix", 1 if left.form == MATRIX else 2)
        is_eigenvalue = isinstance(node, Name) and node.text == "lambda" and values[-1].form
        if not is_eigenvalue:  # as in u^T lambda u
            _expect_a_vector(before, node, left, right, frame)
    for value, node in zip(values, factors, strict=True):
        if isinstance(node, Name) and not value.form and any(each.form for each in values):
            use = frame.alphabet.use(node)
            if use.family in frame.symbols.guessed and is_matrix_letter(use):
                frame.context.unusual("capital as a scale", 2)
    _doubt_the_order(factors, values, frame)
    return chained(values, frame)


def _expect_a_vector(before: Node, node: Node, left: Tensor, right: Tensor, frame: Frame) -> None:
    """In `w^T x` and `w^T (x - m)`, the second factor is hardly a scalar."""
    if not (isinstance(before, tree.Transpose) and left.form and not right.form):
        return
    names, guessed = tree.terms(node), frame.symbols.guessed
    if not all(isinstance(x, Name) and frame.alphabet.use(x).family in guessed for x in names):
        return
    if isinstance(node, Name):
        frame.context.unusual("scalar after a transpose", 2)
    else:
        frame.context.strain("what follows a transpose is a scalar")


def _doubt_the_order(factors: Sequence[Node], values: Sequence[Tensor], frame: Frame) -> None:
    """A lone gradient, as in `X^T dL/dY`, is a factor like any other."""
    derivatives = [each for each in factors if isinstance(each, tree.Derivative)]
    is_lone = len(derivatives) == 1 and derivatives[0] not in frame.symbols.jacobians
    is_chain = len(factors) > 1 and any(
        isinstance(node, tree.Derivative) and not node.nabla and value.form
        for node, value in zip(factors, values, strict=True)
    )
    if is_chain and not is_lone:
        frame.assumed.doubts.append(Caveat("The order of a chain of Jacobians is a convention."))


def chained(values: Sequence[Tensor], frame: Frame) -> Tensor:
    """A product from left to right. In `A x^T y` the scalar at the end is multiplied out first."""
    scalars = [each for each in values if not each.form]
    if scalars and len(values) > len(scalars) + 1:
        return chained([*scalars, chained([each for each in values if each.form], frame)], frame)
    pending: list[Tensor] = []
    for value in values:
        if pending and not (value.form == ROW_VECTOR and COLUMN in pending[-1].form):
            value = _times(pending.pop(), value, frame)
        while pending and not value.form:
            value = _times(pending.pop(), value, frame)
        pending.append(value)
    return reduce(lambda left, right: _times(left, right, frame), pending)


def _times(left: Tensor, right: Tensor, frame: Frame) -> Tensor:
    if not left.form or not right.form or (left.form, right.form) == (VECTOR, ROW_VECTOR):
        return tensors.entrywise(mul, left, right)
    cause = f"{left} cannot be multiplied by {right}"
    if COLUMN in left.form and ROW in right.form:
        first, second = left.axes[COLUMN], right.axes[ROW]
        if left.form == right.form and frame.choices.either("entrywise matrices", 3):
            frame.assumed.liberties.append(Caveat("matrices are multiplied entry by entry"))
            return tensors.entrywise(mul, left, right)
        if not first.match(second):
            raise MisfitError(cause, first.surely_differs(second))
        return tensors.multiplied(frame.sizes, left, right)
    if left.form != right.form:
        raise MisfitError(cause)
    is_usual = frame.outline.is_entrywise or frame.outline.squares_a_vector
    if is_usual and not frame.choices.either("no custom"):
        frame.context.take_custom(cause, "vectors are multiplied entry by entry")
        return tensors.entrywise(mul, left, right)
    if frame.choices.either("dot without a dot"):
        frame.context.take_liberty(cause, "two vectors side by side are a dot product")
        return dot(left, right, frame)
    frame.context.take_liberty(cause, "vectors are multiplied entry by entry")
    return tensors.entrywise(mul, left, right)


def dot(left: Tensor, right: Tensor, frame: Frame) -> Tensor:
    if len(left.form) == len(right.form) == 1:
        left, right = (tensors.relabelled(each, {COLUMN: ROW}) for each in (left, right))
    if left.form != right.form:
        raise MisfitError(f"{left} and {right} have no inner product")
    axes = tensors.shared_axes([left, right])
    return tensors.contracted(frame.sizes, [left, right], {each: axes[each] for each in left.form})


def operated(node: Binary, frame: Frame) -> Tensor:
    if node.operator == "otimes":
        raise UnclearError("Kronecker products are not checked")
    left, right = frame.value(node.left), frame.value(node.right)
    if node.operator == "binom":
        return alike(
            lambda n, k: factorial(n) / (factorial(k) * factorial(n - k)), [left, right], frame
        )
    if node.operator in ("/", "oslash"):
        return _divided(left, right, node, frame)
    if node.operator in ("odot", "circ"):
        if not left.form and not right.form:
            frame.context.unusual("entrywise scalars", 2)
        return alike(mul, [left, right], frame)
    if left.form and left.form == right.form:
        ways = {"cdot": (0, 1), "*": (1, 0), "times": (2, 2)}[node.operator]
        if node.operator == "times" and left.form != MATRIX:
            frame.assumed.doubts.append(Caveat("The sign × between vectors has several meanings."))
        usual = 0 if left.form == MATRIX and node.operator != "*" else ways[0]
        if frame.choices.choose(("entrywise", node), [(False, usual), (True, ways[1])]):
            frame.assumed.departures.append(Caveat("the product is taken entry by entry"))
            return tensors.entrywise(mul, left, right)
        if left.form != MATRIX:
            return dot(left, right, frame)
    _expect_a_vector(node.left, node.right, left, right, frame)
    if node.operator == "cdot" and (left.form, right.form) == (VECTOR, MATRIX):
        return _times(tensors.transposed(left), right, frame)
    _doubt_the_order((node.left, node.right), (left, right), frame)
    return chained([left, right], frame)


def _divided(left: Tensor, right: Tensor, node: Binary, frame: Frame) -> Tensor:
    if right.form == MATRIX and node.operator == "/":
        frame.context.rule_out("matrices", "a matrix is no divisor")
        frame.context.unusual("division by a matrix", 1)
        frame.assumed.doubts.append(Caveat("A division by a matrix has several meanings."))
    return alike(truediv, [left, right], frame)


def raised(node: Power, frame: Frame) -> Tensor:
    if node.base == _EULER and _is_euler(node, frame):
        return tensors.entrywise(functions.exp, frame.value(node.exponent))
    if label := _as_label(node, frame):
        return frame.value(label)
    base = frame.value(node.base)
    if (
        base.form
        and node.exponent in (Name("t"), Name("T"))
        and not frame.scope.survey.has_iterates
    ):
        return tensors.transposed(base)
    if (
        base.form
        and not node.entrywise
        and literal(node.exponent) is None
        and isinstance(node.base, Name)
    ):
        frame.context.unusual("power of an array", 1)
        raise UnclearError("a superscript on an array is not understood")
    exponent, power = frame.value(node.exponent), literal(node.exponent)
    if power == Fraction(1, 2) and base.form == MATRIX:
        frame.assumed.doubts.append(Caveat("The root of a matrix has several meanings."))
    if not base.form or node.entrywise or power == Fraction(1, 2):
        return alike(_power, [base, exponent], frame)
    if base.form == MATRIX and not (power == 2 and frame.choices.either(("entrywise", node), 1)):
        return _matrix_power(base, power, frame)
    if power == -1:
        raise MisfitError(f"{base} has no inverse", certain=False)
    if frame.outline.squares_a_vector:
        frame.assumed.doubts.append(Caveat("A power of a vector has several meanings."))
    else:
        frame.context.unusual("power of a vector", 1)
    if power == 2 and base.form != MATRIX and frame.choices.either(("length", node)):
        return dot(base, base, frame)
    return alike(_power, [base, exponent], frame)


def _as_label(node: Power, frame: Frame) -> Name | None:
    """Nobody raises to the power 0 or 1, so near a `u^1` the 2 of `u^2` may be a label too."""
    base, exponent, context = node.base, node.exponent, frame.context
    if not (isinstance(base, Name) and isinstance(exponent, Number) and not base.upper):
        return None
    if not frame.scope.survey.is_numbered(base, frame.scope.position):
        return None
    context.assumed.doubts.append(
        Caveat(f"A superscript of {base.text} may be a label or a power.")
    )
    is_label = context.rival("labels", f"the superscripts of {base.text} are powers")
    return replace(base, upper=(exponent,)) if is_label else None


def _power(base: Expr, exponent: Expr) -> Expr:
    return functions.sqrt(base) if exponent.value == Fraction(1, 2) else base**exponent


def _is_euler(node: Power, frame: Frame) -> bool:
    if node.exponent != Number(Fraction(2)):
        return True
    scope = frame.scope
    is_named = scope.declarations("e") or scope.definitions("e") or "e" in frame.arguments
    return not is_named and frame.outline.has_euler


def _matrix_power(base: Tensor, power: Fraction | None, frame: Frame) -> Tensor:
    if power is None or power.denominator != 1 or not 0 < abs(power) <= 8:
        frame.context.unusual("power of an array", 1)
        raise UnclearError("this power of a matrix is not understood")
    factor = of_matrix(arrays.inv, base, frame, keeps_axes=True) if power < 0 else base
    return chained([factor] * abs(int(power)), frame)


def factorial(x: Expr) -> Expr:
    return functions.exp(functions.gammaln(x + 1))


def negated(x: Tensor) -> Tensor:
    return tensors.entrywise(neg, x)
