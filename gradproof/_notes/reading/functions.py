"""The standard functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import mul

from gradproof._expression.nodes import Expr, number
from gradproof._expression.operations import arrays, functions
from gradproof._expression.operations.record import Operation
from gradproof._indexed.labelled import Label, Labelled
from gradproof._notes.reading import tensors
from gradproof._notes.reading.context import Caveat, Frame
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.sizes import Axis
from gradproof._notes.reading.tensors import Tensor
from gradproof._notes.scope import prose
from gradproof._notes.scope.history import Scope
from gradproof._notes.scope.shapes import COLUMN, MATRIX, ROW
from gradproof._notes.scope.standard import (
    ALONG,
    CONVENTIONAL,
    ELEMENTARY,
    OF_MATRICES,
    OF_SEVERAL,
    standard_word,
)
from gradproof._notes.syntax.tree import Name


def standard_value(name: Name, operands: Sequence[Tensor], frame: Frame) -> Tensor:
    word = standard_word(name)
    if word in OF_SEVERAL and len(operands) > 1:
        return reduce(lambda a, b: alike(OF_SEVERAL[word], [a, b], frame), operands)
    if word == "clip" and len(operands) == 3:
        return alike(functions.clip, operands, frame)
    if word is None or len(operands) != 1 or word in (*OF_SEVERAL, "clip"):
        raise UnclearError(f"{name.text} with these arguments is not understood")
    (x,) = operands
    if word in ALONG:
        return _along(ALONG[word], x, name, frame)
    if word in ("Gamma", "psi"):
        return _special(name, x, frame)
    if word == "log" and len(name.lower) == 1:
        base = tensors.entrywise(functions.log, frame.value(name.lower[0]))
        return tensors.entrywise(lambda a, b: functions.log(a) / b, x, base)
    if name.lower or name.upper:
        raise UnclearError(f"{name.text} with this subscript is not understood")
    if word == "log" and frame.scope.survey.log_bases:
        return _logarithm(x, frame)
    if word == "diag":
        return _diagonal(x, frame)
    if word in OF_MATRICES:
        return of_matrix(OF_MATRICES[word], x, frame)
    if word == "sigma":
        return _sigma(x, name, frame)
    if x.form == MATRIX:
        frame.context.rule_out("matrices", f"{word} is taken of a matrix")
    if word == "exp" and x.form == MATRIX:
        frame.assumed.doubts.append(Caveat("exp of a matrix may be the matrix exponential."))
    return tensors.entrywise((ELEMENTARY | CONVENTIONAL)[word], x)


def _logarithm(x: Tensor, frame: Frame) -> Tensor:
    others = [(base, 1) for base in sorted(frame.scope.survey.log_bases)]
    base = frame.choices.choose("base of log", [(0, 0), *others])
    if not base:
        return tensors.entrywise(functions.log, x)
    frame.assumed.liberties.append(Caveat(f"log has the base {base}"))
    return tensors.entrywise(lambda a: functions.log(a) / functions.log(number(base)), x)


def alike(function: Callable[..., Expr], operands: Sequence[Tensor], frame: Frame) -> Tensor:
    """An entrywise function of arrays of one shape, among which a scalar stands for any entry."""
    shaped = [each for each in operands if each.form]
    for other in shaped[1:]:
        if other.form != shaped[0].form:
            cause = f"{shaped[0]} and {other} cannot be combined entry by entry"
            frame.context.take_liberty(cause, "arrays are broadcast as in NumPy")
    return tensors.entrywise(function, *operands)


def of_matrix(
    function: Operation[...], x: Tensor, frame: Frame, keeps_axes: bool = False
) -> Tensor:
    """The trace, determinant or inverse. A scalar is a matrix with one entry."""
    if not x.form:
        frame.context.unusual(function.name, 0 if function is arrays.trace else 2)
        return tensors.entrywise(functions.log, x) if function is arrays.logdet else x
    if x.form != MATRIX or not x.axes[ROW].match(x.axes[COLUMN]):
        words = frame.scope.survey.words(frame.scope.position, reach=2)
        may_be_square = x.form == MATRIX and prose.SQUARE.search(words)
        raise MisfitError(f"{function.name} needs a square matrix, not {x}", not may_be_square)
    if x.indices and function is arrays.trace:
        return tensors.total(frame.sizes, tensors.relabelled(x, {COLUMN: ROW}))
    labels = [*x.indices, *MATRIX]
    return tensors.whole(frame.sizes, x, labels, function, labels if keeps_axes else x.indices)


def _diagonal(x: Tensor, frame: Frame) -> Tensor:
    if x.form == MATRIX and frame.choices.either("diag keeps a matrix", 1):
        return tensors.entrywise(mul, x, tensors.identity(frame.sizes, x.axes[ROW]))
    if x.form == MATRIX:
        return tensors.relabelled(x, {COLUMN: ROW})
    if not x.form:
        if len(x.indices) != 1 or x.indices[0] in frame.indices.values():
            raise MisfitError("diag needs a vector or a matrix", certain=False)
        x = tensors.relabelled(x, {x.indices[0]: ROW})  # diag(p_i)
    x = tensors.relabelled(x, {COLUMN: ROW})
    axes: dict[Label, Axis] = dict.fromkeys(MATRIX, x.axes[ROW])
    if x.indices:
        return tensors.entrywise(mul, x, tensors.identity(frame.sizes, x.axes[ROW]))
    return Tensor(axes, lambda: Labelled(arrays.diag(x.build().array), MATRIX))


def _along(op: str, x: Tensor, name: Name, frame: Frame) -> Tensor:
    over: Sequence[Label] = x.form
    lines = {"rows": (COLUMN,), "columns": (ROW,)}
    named = {**lines, "all": MATRIX}
    stated = [named.get(each.text) if isinstance(each, Name) else None for each in name.lower]
    if x.form == MATRIX and stated and stated[0]:
        over = stated[0]
    elif name.lower or name.upper:
        raise UnclearError(f"{name.text} with this subscript is not understood")
    elif x.form == MATRIX and op == "softmax":
        over = frame.choices.choose(("softmax", name), [(each, 0) for each in lines.values()])
    elif not x.form:
        if not x.indices or op != "softmax":
            raise MisfitError(f"{name.text} needs a vector", certain=False)
        over = x.indices[-1:]  # softmax(z_k) is entry k of softmax(z)
    labels = list(x.axes)
    axes = tuple(map(labels.index, over))
    kept = labels if op == "softmax" else [each for each in labels if each not in over]
    value = tensors.whole(frame.sizes, x, labels, lambda a: arrays.along(op, a, axes), kept)
    return tensors.transposed(value) if x.form == MATRIX and value.form == (COLUMN,) else value


def speaks_of_softmax(scope: Scope) -> bool:
    return scope.remembered(
        "softmax", lambda: "softmax" in scope.survey.words(scope.position).lower()
    )


def _sigma(x: Tensor, name: Name, frame: Frame) -> Tensor:
    if len(x.form) == 1 and frame.choices.either("sigma of a vector") != speaks_of_softmax(
        frame.scope
    ):
        frame.assumed.premises.append(Caveat("sigma is the softmax"))
        return _along("softmax", x, name, frame)
    hint = r"let $\sigma(z) = 1/(1 + e^{-z})$"
    frame.assumed.premises.append(Caveat("sigma is the logistic sigmoid", hint))
    if not frame.scope.survey.sigma_is_sigmoid:
        frame.assumed.doubts.append(Caveat("sigma is not defined.", hint))
        words = frame.scope.survey.words(frame.scope.position)
        if prose.NO_SIGMOID.search(words) and not prose.SIGMOID.search(words):
            frame.assumed.liberties.append(Caveat("sigma is the logistic sigmoid", hint))
    return tensors.entrywise(functions.sigmoid, x)


def _special(name: Name, x: Tensor, frame: Frame) -> Tensor:
    meaning = "gamma" if name.text == "Gamma" else "digamma"
    frame.assumed.premises.append(Caveat(f"{name.text} is the {meaning} function"))
    if name.text == "Gamma":
        return tensors.entrywise(lambda a: functions.exp(functions.gammaln(a)), x)
    if "Gamma" not in frame.scope.survey.called:
        frame.assumed.doubts.append(Caveat("psi is not defined."))
    order, *_ = frame.alphabet.use(name).entry or (0,)
    if not isinstance(order, int) or name.lower:
        raise UnclearError("psi with this subscript is not understood")
    return tensors.entrywise(partial(functions.polygamma, order), x)
