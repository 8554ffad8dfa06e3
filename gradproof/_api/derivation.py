"""What `derive` gives, for a sheet and for SymPy alike."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from gradproof import _calculus, _progress
from gradproof._api.forms import Context, Form, Steps
from gradproof._api.optima import OPTIMA, Best, best
from gradproof._expression.claims import Assumption, Comparison
from gradproof._expression.nodes import Expr, definitions, walk
from gradproof._expression.operations.arrays import grad
from gradproof._expression.operations.moments import has_moments
from gradproof._printing import notebook
from gradproof._printing.notation import current_spellings
from gradproof._printing.text import claim_text


class Forms(ABC):
    """Derived formulas, which are shown one after another."""

    _context: Context

    @property
    @abstractmethod
    def forms(self) -> dict[str, Form]:
        """By what each is."""

    @property
    def finite_when(self) -> tuple[str, ...]:
        return ()

    @property
    def steps(self) -> Steps:
        return Steps(step for form in self.forms.values() for step in form.steps)

    def text(self, steps: bool = False) -> str:
        """As the terminal shows it."""
        paragraphs = []
        for form in self.forms.values():
            if steps and form.steps:
                paragraphs.append(str(form.steps))
            paragraphs.append(repr(form))
        return "\n\n".join(paragraphs)

    def __repr__(self) -> str:
        return self.text()

    def _repr_latex_(self) -> str:
        lines = (line for form in self.forms.values() for line in form.equations)
        return notebook.displayed(dict.fromkeys(lines))

    def _repr_markdown_(self) -> str:
        return notebook.paragraphs(*(form._repr_markdown_() for form in self.forms.values()))


class Value(Forms):
    """`value` is the formula with its moments worked out, or None if it has none that can be."""

    def __init__(self, f: Expr, context: Context) -> None:
        self._f, self._context = f, context

    @cached_property
    def _exact(self) -> Context:
        """A derivative needs no assumptions unless it has moments, and is stronger without."""
        return self._context if has_moments(self._f) else replace(self._context, assumptions=())

    def _derivatives(self) -> dict[str, Form]:
        return {}

    def _taken(self, *forms: Form | None) -> list[str]:
        return [
            name for form in (*self._derivatives().values(), *forms) if form for name in form.where
        ]

    @cached_property
    def value(self) -> Form | None:
        context, taken = self._context, (*self._context.taken, *self._taken())
        found = _calculus.closed_value(self._f, context.definitions, taken, context.assumptions)
        return Form(Comparison(self._f, "==", found.expr), found.proof, context) if found else None

    @property
    def forms(self) -> dict[str, Form]:
        return {"value": self.value} if self.value else {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Value, (self._f, self._context)


class Objective(Value):
    """A function with its derivatives. Each part of its optimum is None unless it is proved."""

    def __init__(self, f: Expr, variables: Sequence[Expr], context: Context) -> None:
        super().__init__(f, context)
        self._variables = tuple(variables)

    @cached_property
    def _best(self) -> Best | None:
        return best(self._f, self._variables, self._context, self._taken(self.value))

    def _optimum(self, sense: int) -> Best | None:
        return self._best if self._best and self._best.sense == sense else None

    @property
    def minimiser(self) -> Form | None:
        return found.point if (found := self._optimum(1)) else None

    @property
    def maximiser(self) -> Form | None:
        return found.point if (found := self._optimum(-1)) else None

    @property
    def infimum(self) -> Form | None:
        return found.value if (found := self._optimum(1)) else None

    @property
    def supremum(self) -> Form | None:
        return found.value if (found := self._optimum(-1)) else None

    @property
    def finite_when(self) -> tuple[str, ...]:
        """The constraints that keep the optimum finite, as a sheet would assume them."""
        return tuple(map(claim_text, self._best.finite_when)) if self._best else ()

    @property
    def sympy_finite_when(self) -> tuple[Any, ...]:
        """The same as SymPy relations, for `assume=` or `subject_to=`."""
        from sympy import Rel  # SymPy is slow to import

        found = self._best.finite_when if self._best else ()
        sides = (map(self._context.to_sympy, each.exprs) for each in found)
        pairs = zip(sides, found, strict=True)
        return tuple(Rel(*pair, each.relation, evaluate=False) for pair, each in pairs)

    @property
    def forms(self) -> dict[str, Form]:
        optima = {name: form for name in OPTIMA if (form := getattr(self, name))}
        return super().forms | self._derivatives() | optima


class Derivation(Objective):
    """The `gradient`, the `hessian` if it was asked for, and the optimum if one is found."""

    def __init__(self, f: Expr, x: Expr, hessian: bool, context: Context) -> None:
        super().__init__(f, [x], context)
        context, order = self._exact, 2 if hessian else 1
        names, taken, given = context.definitions, context.taken, context.assumptions
        derived = _calculus.derive(f, x, order=order, names=names, taken=taken, given=given)
        claim = Comparison(grad(f, x), "==", derived.gradient.expr)
        steps = partial(getattr, derived, "gradient_steps")
        self.gradient = Form(claim, derived.gradient.proof, context, steps)
        self.hessian: Form | None = None
        if derived.hessian:
            claim = Comparison(grad(grad(f, x), x), "==", derived.hessian.expr)
            steps = partial(getattr, derived, "hessian_steps")
            self.hessian = Form(claim, derived.hessian.proof, context, steps)

    def _derivatives(self) -> dict[str, Form]:
        return {"gradient": self.gradient} | ({"hessian": self.hessian} if self.hessian else {})

    def __reduce__(self) -> tuple[Any, ...]:
        """It is derived anew, which gives the same forms. Parts go first, so that none nests."""
        f, [x], context = self._f, self._variables, self._context
        parts = walk(f, x, *context.definitions)
        return _restored, (parts, f, x, self.hessian is not None, context)


class Gradients(Objective):
    """`gradients` has a form for each variable, which may use the new names of those before it."""

    def __init__(self, f: Expr, variables: Sequence[Expr], context: Context) -> None:
        super().__init__(f, variables, context)
        context = self._exact
        self.gradients: dict[str, Form] = {}
        names, taken, given = context.definitions, context.taken, context.assumptions
        for each in _calculus.derive_together(f, variables, names, taken, given):
            _progress.report(f"testing the gradient by {each.x.name}")
            claim = Comparison(grad(f, each.x), "==", each.gradient.expr)
            steps = partial(getattr, each, "gradient_steps")
            earlier = {name for form in self.gradients.values() for name in form.where}
            self.gradients[each.x.name] = Form(claim, each.gradient.proof, context, steps, earlier)

    def _derivatives(self) -> dict[str, Form]:
        return {f"gradient by {name}": form for name, form in self.gradients.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        f, context = self._f, self._context
        return _together, (walk(f, *context.definitions), f, self._variables, context)


def value(
    f: Expr,
    names: Iterable[Expr],
    taken: Iterable[str],
    assumptions: Iterable[Assumption] = (),
    to_sympy: Callable[[Expr], Any] | None = None,
) -> Value:
    f, _, context = _in_context(f, (), names, taken, assumptions, to_sympy)
    return Value(f, context)


def gradients(
    f: Expr,
    variables: Sequence[Expr],
    names: Iterable[Expr],
    taken: Iterable[str],
    assumptions: Iterable[Assumption] = (),
    to_sympy: Callable[[Expr], Any] | None = None,
    is_narrowed: bool = False,
) -> Gradients:
    f, variables, context = _in_context(f, variables, names, taken, assumptions, to_sympy)
    return Gradients(f, variables, replace(context, is_narrowed=is_narrowed))


def _in_context(
    f: Expr,
    variables: Sequence[Expr],
    names: Iterable[Expr],
    taken: Iterable[str],
    assumptions: Iterable[Assumption],
    to_sympy: Callable[[Expr], Any] | None,
) -> tuple[Expr, Sequence[Expr], Context]:
    """The names that a deep `f` gains are not the user's, so each form lists those that it uses."""
    known, taken = dict.fromkeys([*names, *definitions(f, *variables)]), tuple(taken)
    f, *others = _calculus.with_forward_names(f, [*variables, *known], taken)
    written = to_sympy or _to_sympy
    own = tuple(others[len(variables) :])
    spellings = tuple(current_spellings().items())
    context = Context(own, taken, written, tuple(assumptions), spellings=spellings)
    return f, others[: len(variables)], context


def _together(_parts: object, f: Expr, variables: Sequence[Expr], context: Context) -> Gradients:
    return Gradients(f, variables, context)


def derivation(
    f: Expr,
    x: Expr,
    *,
    hessian: bool = False,
    names: Iterable[Expr] = (),
    taken: Iterable[str] = (),
    assumptions: Iterable[Assumption] = (),
    to_sympy: Callable[[Expr], Any] | None = None,
    is_narrowed: bool = False,
) -> Derivation:
    """`names` are the user's definitions, and `taken` further names that are not free."""
    f, [x], context = _in_context(f, [x], names, taken, assumptions, to_sympy)
    return Derivation(f, x, hessian, replace(context, is_narrowed=is_narrowed))


def _restored(_parts: object, f: Expr, x: Expr, hessian: bool, context: Context) -> Derivation:
    return Derivation(f, x, hessian, context)


def _to_sympy(expr: Expr) -> Any:
    from gradproof._printing.sympy_form import to_sympy  # SymPy is slow to import

    return to_sympy(expr)
