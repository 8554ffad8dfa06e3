"""An objective and its derivatives, as a standalone module and as loaded functions."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

from gradproof._calculus import with_forward_names
from gradproof._compile.binding import BoundData
from gradproof._compile.closed_forms import computable
from gradproof._compile.emitting.module import Layer, ModuleWriter, Routine
from gradproof._compile.emitting.names import Namespace, identifier
from gradproof._compile.loading import load
from gradproof._compile.pipeline import for_expressions, for_objective
from gradproof._compile.targets import target_named
from gradproof._compile.targets.target import Target
from gradproof._errors import InputError
from gradproof._expression import sizes
from gradproof._expression.conditions import needed_sizes
from gradproof._expression.nodes import (
    Expr,
    definitions,
    loose_sizes,
    size,
    size_names,
    symbol,
    symbols,
    walk,
)
from gradproof._expression.operations.arrays import grad
from gradproof._expression.shapes import Shape, describe
from gradproof._printing.text import text
from gradproof._signatures import signed

_LINEAR = ("add", "sub", "neg", "mul", "matmul", "einsum", "sum", "transpose", "expand")
_PLAIN = (*_LINEAR, "softplus")
FUNCTION_NAMES = ("value", "gradient", "value_and_gradient", "hessian", "hvp")


def export_module(
    f: Expr, x: Expr, target: str = "numpy", gap: str | None = None, order: Sequence[str] = ()
) -> str:
    """The source of a module with the five functions of the scalar `f` by `x`.

    With a `gap`, a NaN is refused, and that is the cause. `order` lists the names as they were
    declared, which is how the target's layer takes them.
    """
    f, x = _prepared(f, [x])
    library, arguments = target_named(target), _arguments(f, [x])
    taken = Namespace(identifier(each.name) for each in (*arguments, *definitions(f)))
    taken.taken.update(size_names(*arguments))
    direction = symbol(taken.exact("v"), x.shape)
    (value, gradient, hessian, product), names, doubts = for_objective(f, x, direction)

    of, by = _title(f), identifier(x.name)
    shape, square = _shape_text(x.shape), _shape_text(x.shape * 2)
    routine = partial(Routine, keywords=arguments, gap=gap, needs=needed_sizes(f, x))
    ruled = partial(
        routine, variable=x if x.op == "symbol" and not _suits_autograd(value) else None
    )
    both = [("loss", value), ("grad", gradient)]
    routines = [
        ruled("value", f"The value of {of}, a scalar.", both[:1]),
        ruled("gradient", f"The gradient of {of} by {by}, {shape}.", both[1:]),
        ruled("value_and_gradient", "The value and the gradient, sharing their work.", both),
        routine("hessian", f"The Hessian of {of} by {by}, {square}.", [("hess", hessian)]),
        routine(
            "hvp",
            f"The Hessian times {direction.name}, {shape}, without forming the Hessian.",
            [("hess_v", product)],
            [direction],
        ),
    ]
    return _module(f, [x], order, [each.doubted(doubts) for each in routines], names, library)


def export_gradients(
    f: Expr, variables: Sequence[Expr], target: str = "numpy", order: Sequence[str] = ()
) -> str:
    """The source of a module with the value of `f` and a dictionary of its gradients."""
    f, *variables = _prepared(f, variables)
    library, arguments = target_named(target), _arguments(f, variables)
    (value, *slopes), names, doubts = for_expressions([f, *(grad(f, x) for x in variables)])
    keys = [identifier(x.name) for x in variables]
    loss = [("loss", value)]
    gradients = [(f"d_{key}", each) for key, each in zip(keys, slopes, strict=True)]
    routine = partial(Routine, keywords=arguments, needs=needed_sizes(f, *variables))
    routines = [
        routine("value", f"The value of {_title(f)}, a scalar.", loss),
        routine("gradient", f"The gradients of {_title(f)}, by name.", gradients, keys=keys),
        routine("value_and_gradient", "Both, sharing their work.", loss + gradients, keys=keys),
    ]
    return _module(f, variables, order, [each.doubted(doubts) for each in routines], names, library)


def _prepared(f: Expr, variables: Sequence[Expr]) -> list[Expr]:
    f, *variables = computable([f], variables)
    return with_forward_names(f, variables)


def _arguments(f: Expr, variables: Sequence[Expr]) -> list[Expr]:
    if f.shape:
        raise InputError(f"an objective is a scalar, not {describe(f.shape)}")
    arrays = sorted(symbols(f, *variables), key=lambda each: (each in variables, -each.ndim))
    return arrays + [size(name) for name in loose_sizes(arrays, f)]


def _title(f: Expr) -> str:
    return identifier(f.name) if f.op == "named" else "the objective"


def _module(
    f: Expr,
    variables: Sequence[Expr],
    order: Sequence[str],
    routines: Sequence[Routine],
    names: Mapping[Expr, str],
    library: Target,
) -> str:
    by = ", ".join(identifier(x.name) for x in variables)
    places = {name: at for at, name in enumerate(order)}
    inputs = sorted(routines[0].keywords, key=lambda x: (x.op == "size", places.get(x.name, 0)))
    formulas = [f"{part.name} = {text(part.args[0])}" for part in definitions(f)]
    formulas += [] if f.op == "named" else [text(f)]
    title = f"The value and the derivatives of {_title(f)} by {by}, for {library.title}"
    layer = Layer(inputs, variables) if all(x.op == "symbol" for x in variables) else None
    writer = ModuleWriter(routines, names, library)
    return signed(writer.source(f"{title}, from gradproof.", formulas, layer=layer), "# ")


class Objective:
    """The functions of an exported module, and its `source`."""

    value: Callable[..., Any]
    gradient: Callable[..., Any]
    value_and_gradient: Callable[..., Any]
    hessian: Callable[..., Any]
    hvp: Callable[..., Any]
    Loss: Any  # for PyTorch
    loss: Callable[..., Any]  # for JAX

    def __init__(self, source: str) -> None:
        self.source = source
        self._module = load(source)
        self._names = [name for name in FUNCTION_NAMES if name in self._module]
        for name in [*self._names, *self._module.keys() & {"Loss", "loss"}]:
            setattr(self, name, self._module[name])

    def bind(self, /, **data: Any) -> SimpleNamespace:
        """The functions with `data` fixed. Its values are converted and checked once, here."""
        known = inspect.signature(self.value).parameters
        for name in data:
            if name not in known:
                raise InputError(f"the objective takes {', '.join(known)}, but not {name}")
        bound = BoundData(self._module, data)
        return SimpleNamespace(
            **{name: partial(bound.call, self._module[name].__wrapped__) for name in self._names}
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Objective, (self.source,)


def compile_objective(f: Expr, x: Expr, target: str = "numpy", gap: str | None = None) -> Objective:
    return Objective(export_module(f, x, target, gap))


def _suits_autograd(value: Expr) -> bool:
    """Whether it is a polynomial in softplus, which autograd gets right, and quickly."""
    return all(
        part.op in _PLAIN
        or not symbols(*part.args)
        or (part.op == "div" and not symbols(part.args[1]))
        or (part.op == "where" and part.args[2].value == 0 and _is_given(part.args[0]))
        or (part.op == "pow" and part.args[1].value == 2)
        for part in walk(value)
    )


def _is_given(mask: Expr) -> bool:
    return all(each.domain.is_discrete for each in symbols(mask))


def _shape_text(shape: Shape) -> str:
    extents = tuple(
        sizes.substituted(each, {n: identifier(n) for n in sizes.names(each)}) for each in shape
    )
    return f"of shape {tuple(map(str, extents))}".replace("'", "") if shape else "a scalar"
