"""An objective as the functions of one flat vector that `scipy.optimize.minimize` calls."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from itertools import combinations_with_replacement
from operator import add
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gradproof._api import targets
from gradproof._api.sheet import Sheet, parsed
from gradproof._calculus.rules.raw import resolved
from gradproof._compile.closed_forms import computable
from gradproof._errors import InputError
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, size_names, substitute, symbol
from gradproof._expression.operations.arrays import grad, total
from gradproof._expression.shapes import describe
from gradproof._read.sheet import ParsedSheet
from gradproof.integrations import _binding, _lbfgsb
from gradproof.integrations._binding import Array, Formulas, Values, floats, listed
from gradproof.integrations._callers import is_called_by
from gradproof.integrations._coordinates import Coordinates

Operator = Callable[[Expr], list[Expr]]  # linear: from an objective to some of its derivatives
Evaluator = Callable[[Values], list[Array]]

_CALLS = 50  # about how many a minimisation takes
_NO_GRADIENT = (
    "the gradient is not finite at a point that was tried, as that of a norm or a root is at 0. "
    "If this is x0, start from another point"
)


class ScipyProblem:
    """`fun`, `jac`, `hess` and `hessp` of the formula `of`, for `scipy.optimize.minimize`.

    `data` gives values to symbols, and to any size that no array carries. The symbols left over
    are the variables; `wrt` names them when there are several, in their order in the vector. Go
    between their values and that vector with `pack` and `unpack`.
    """

    def __init__(
        self,
        sheet: Sheet | str | os.PathLike[str],
        /,
        of: str | None = None,
        wrt: str | Sequence[str] | None = None,
        **data: Any,
    ) -> None:
        contents = parsed(sheet)
        self._f = resolved(*computable([targets.objective(contents, of)]))
        if self._f.shape:
            raise InputError(f"an objective is a scalar, not {describe(self._f.shape)}")
        variables = _variables(contents, self._f, wrt, data)
        sizes = _binding.sizes_of(contents, data)
        if unknown := [name for name in size_names(self._f, *variables) if name not in sizes]:
            raise InputError(f"no array carries the size {unknown[0]}; give it as {unknown[0]}=...")
        self._parts = [Coordinates(variable, sizes) for variable in variables]
        self._symbols = [part.symbol for part in self._parts]
        self._directions = [symbol(f"{z.name} (direction)", z.shape) for z in self._symbols]
        self._ends = np.cumsum([part.free.sum() for part in self._parts])
        self._values: dict[str, Any] = dict(sizes)
        self._last_defined: Array | None = None
        self._bind({each: data[each.name] for each in contents.symbols if each.name in data})

    @property
    def x0(self) -> Array:
        """Zeros: a `Positive` variable is then 1, a `Unit` one 1/2, a `PosDef` one the identity."""
        return np.zeros(self._ends[-1])

    @property
    def bounds(self) -> list[tuple[float | None, None]] | None:
        """For `minimize`, when a variable is `NonNegative`. Otherwise None."""
        lows = [
            0.0 if part.variable.domain is Domain.NON_NEGATIVE else None
            for part in self._parts
            for _ in range(part.free.sum())
        ]
        return [(low, None) for low in lows] if 0.0 in lows else None

    def pack(self, /, **values: ArrayLike) -> Array:
        """The vector for these values of the variables. One that is left out is as in `x0`."""
        variables = [part.variable for part in self._parts]
        if others := [name for name in values if all(name != x.name for x in variables)]:
            raise InputError(f"{others[0]} is not among the variables: {listed(variables)}")
        runs = zip(self._parts, self._runs(self.x0), strict=True)
        return np.concatenate(
            [
                part.packed(values[part.variable.name]) if part.variable.name in values else run
                for part, run in runs
            ]
        )

    def unpack(self, x: ArrayLike) -> dict[str, Any]:
        """The value of each variable, by name."""
        arrays = self._at(self._unpacked, x)
        return {z.name: array[()] for z, array in zip(self._symbols, arrays, strict=True)}

    def fun(self, x: ArrayLike) -> float:
        """The value. Where it is undefined: infinity, with a warning."""
        value = float(self._at(self._value, x)[0])
        return value if self._is_defined(x, value) else self._outside(x, value, self.x0)[0]

    def jac(self, x: ArrayLike) -> Array:
        """The gradient."""
        return self.fun_and_jac(x)[1]

    def fun_and_jac(self, x: ArrayLike) -> tuple[float, Array]:
        """Both, sharing their work: for `minimize(..., jac=True)`."""
        value, gradient = self._evaluated_at(x)
        if not self._is_defined(x, value):
            return self._outside(x, value, gradient)
        if not np.isfinite(gradient).all():
            if _lbfgsb.is_running():
                raise InputError(f"L-BFGS-B cannot go on: {_NO_GRADIENT}")
            warnings.warn(_NO_GRADIENT, RuntimeWarning, stacklevel=2)
        return value, gradient

    def hess(self, x: ArrayLike) -> Array:
        """The Hessian."""
        places = np.split(np.arange(self._ends[-1]), self._ends[:-1])
        hessian = np.empty((self._ends[-1],) * 2)
        pairs = combinations_with_replacement(zip(self._parts, places, strict=True), 2)
        blocks = self._at(self._hessian_blocks, x)
        for ((one, rows), (other, columns)), block in zip(pairs, blocks, strict=True):
            free = block[one.free][:, other.free]
            hessian[np.ix_(rows, columns)], hessian[np.ix_(columns, rows)] = free, free.T
        return hessian

    def hessp(self, x: ArrayLike, p: ArrayLike) -> Array:
        """The Hessian times `p`, without forming the Hessian."""
        point = self._named(self._symbols, x) | self._named(self._directions, p)
        return self._flat(self._products(self._values | point))

    def _evaluated_at(self, x: ArrayLike) -> tuple[float, Array]:
        value, *gradients = self._at(self._value_and_gradients, x)
        return float(value), self._flat(gradients)

    def _is_defined(self, x: ArrayLike, value: float) -> bool:
        if math.isfinite(value):
            self._last_defined = np.array(x, dtype=float)
        return math.isfinite(value)

    def _outside(self, x: ArrayLike, value: float, gradient: Array) -> tuple[float, Array]:
        """A line search steps back from infinity, but takes NaN for progress or for an error."""
        holed = [name for name, given in self._values.items() if np.isnan(given).any()]
        found = f"the objective is {value} at a point that was tried"
        found += f". The data {', '.join(holed)} holds NaN" if holed else ""
        if not _lbfgsb.is_running():
            risk = "A method can stop at the edge of the defined region, and yet report success"
            warnings.warn(f"{found}. {risk}", RuntimeWarning, stacklevel=3)
            return math.inf, gradient
        if holed:
            raise InputError(found)
        if not is_called_by(
            "scipy"
        ):  # code in between could not tell a made-up value from a true one
            raise InputError(
                f"{found}; L-BFGS-B can step back only if it is given fun and jac themselves"
            )
        return _lbfgsb.wall(floats("x", x), self._last_defined, self._evaluated_at)

    def _bind(self, data: dict[Expr, Any]) -> None:
        for each, value in data.items():
            self._values[each.name] = floats(each.name, value)
            _binding.check_domain(each, self._values[each.name])

    def _evaluator(self, operator: Operator) -> Evaluator:
        return self._compiled(operator, self._f, _CALLS)

    def _compiled(self, operator: Operator, f: Expr, calls: int = 0) -> Formulas:
        charted = substitute(f, {part.variable: part.value for part in self._parts})
        return Formulas(operator(charted), calls)

    def _gradients(self, f: Expr) -> list[Expr]:
        return [grad(f, z) for z in self._symbols]

    @cached_property
    def _value(self) -> Evaluator:
        return self._evaluator(lambda f: [f])

    @cached_property
    def _value_and_gradients(self) -> Evaluator:
        return self._evaluator(lambda f: [f, *self._gradients(f)])

    @cached_property
    def _hessian_blocks(self) -> Evaluator:
        pairs = list(combinations_with_replacement(self._symbols, 2))
        return self._evaluator(lambda f: [grad(grad(f, one), other) for one, other in pairs])

    @cached_property
    def _products(self) -> Evaluator:
        def slope(f: Expr) -> Expr:
            pairs = zip(self._gradients(f), self._directions, strict=True)
            return reduce(add, (total(gradient * direction) for gradient, direction in pairs))

        return self._evaluator(lambda f: self._gradients(slope(f)))

    @cached_property
    def _unpacked(self) -> Formulas:
        return Formulas([part.value for part in self._parts])

    def _at(self, evaluator: Evaluator, x: ArrayLike) -> list[Array]:
        return evaluator(self._values | self._named(self._symbols, x))

    def _runs(self, x: ArrayLike) -> list[Array]:
        vector = floats("x", x)
        if vector.shape != (self._ends[-1],):
            cause = f"expected a vector of {self._ends[-1]} entries, not shape {vector.shape}"
            raise InputError(f"{cause}; pack makes one from the values of the variables")
        return np.split(vector, self._ends[:-1])

    def _named(self, symbols: Sequence[Expr], x: ArrayLike) -> dict[str, Array]:
        triples = zip(symbols, self._parts, self._runs(x), strict=True)
        return {each.name: part.spread(run) for each, part, run in triples}

    def _flat(self, arrays: Sequence[Array]) -> Array:
        pairs = zip(self._parts, arrays, strict=True)
        return np.concatenate([array[part.free] for part, array in pairs])


def _variables(
    sheet: ParsedSheet, f: Expr, wrt: str | Sequence[str] | None, data: Values
) -> list[Expr]:
    left = _binding.open_symbols(sheet, f, data)
    if not left:
        raise InputError(f"{sheet.file}: every symbol has a value, so nothing is left to vary")
    if wrt is None and len(left) == 1:
        return left
    if wrt is None:  # or data that was forgotten would be fitted
        cause = f"{listed(left)} have no value; give values, or name the variables in wrt"
        raise InputError(f"{sheet.file}: {cause}")
    chosen = list(dict.fromkeys(targets.variable(sheet, f, name) for name in targets.names(wrt)))
    if set(chosen) != set(left):
        cause = f"wrt names {listed(chosen)}, but the symbols without a value are {listed(left)}"
        raise InputError(f"{sheet.file}: {cause}")
    return chosen
