"""What `derive` gives, for a sheet and for SymPy alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from gradproof import _calculus
from gradproof._api.forms import Context, Form, Steps
from gradproof._expression.arrays import grad
from gradproof._expression.claims import Comparison, Minimiser
from gradproof._expression.nodes import Expr, definitions
from gradproof._printing import notebook


class Derivation:
    """The `gradient`, the `hessian` if it was asked for, and the `minimiser` if there is one."""

    def __init__(self, derived: _calculus.Derivation, context: Context) -> None:
        self._derived, self._context = derived, context
        first = grad(derived.f, derived.x)
        claim = Comparison(first, "==", derived.gradient.expr)
        self.gradient = Form(claim, derived.gradient.proof, context, lambda: derived.gradient_steps)
        self.hessian: Form | None = None
        if derived.hessian:
            claim = Comparison(grad(first, derived.x), "==", derived.hessian.expr)
            self.hessian = Form(
                claim, derived.hessian.proof, context, lambda: derived.hessian_steps
            )

    @cached_property
    def minimiser(self) -> Form | None:
        """The closed form, when the objective is a convex quadratic."""
        derived = self._derived
        if derived.minimiser is None:
            return None
        claim = Minimiser(derived.f, derived.x, derived.minimiser.expr)
        return Form(claim, derived.minimiser.proof, self._context)

    @property
    def forms(self) -> dict[str, Form]:
        """Those of the three that there are, by name."""
        found = {"gradient": self.gradient, "hessian": self.hessian, "minimiser": self.minimiser}
        return {name: form for name, form in found.items() if form}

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


def derivation(
    f: Expr,
    x: Expr,
    *,
    hessian: bool = False,
    names: Iterable[Expr] = (),
    taken: Iterable[str] = (),
    to_sympy: Callable[[Expr], Any] | None = None,
) -> Derivation:
    """`names` are the user's definitions, and `taken` further names that are not free."""
    known = tuple(dict.fromkeys([*names, *definitions(f, x)]))
    context = Context(known, tuple(taken), to_sympy or _to_sympy)
    derived = _calculus.derive(f, x, order=1 + hessian, names=known, taken=context.taken)
    return Derivation(derived, context)


def _to_sympy(expr: Expr) -> Any:
    from gradproof._printing.sympy_form import to_sympy  # SymPy is slow to import

    return to_sympy(expr)
