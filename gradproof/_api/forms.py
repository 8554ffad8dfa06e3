"""A derived formula, or one step towards it, in each notation."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from itertools import chain
from typing import Any, TypeVar

from gradproof import _limits, _progress
from gradproof._calculus import form as calculus
from gradproof._checking.result import Result, Verdict
from gradproof._checking.verdicts import examine, verdict
from gradproof._errors import InputError, InternalError
from gradproof._expression.claims import (
    Assumption,
    Comparison,
    Optimiser,
    Optimum,
    WellShaped,
    given,
)
from gradproof._expression.conditions import conditions
from gradproof._expression.nodes import Expr, definitions, walk
from gradproof._kernel.proof import Proof, Unproved
from gradproof._printing import notebook
from gradproof._printing.indices import index_latex, index_sides
from gradproof._printing.kronecker import Reading, kronecker_reading, unfold_tensors
from gradproof._printing.latex import claim_latex, latex, legend_latex, reading_latex
from gradproof._printing.matrices import shows_einsum
from gradproof._printing.notation import spelled
from gradproof._printing.phrases import joined, phrase, required
from gradproof._printing.terms import bracket
from gradproof._printing.text import claim_text, shown_args, text
from gradproof._refute import Counterexample, NotRefuted, refute

_STEP_SEARCH = _limits.CROSS_CHECK_STEPS // 4  # a derivation has many steps

_T = TypeVar("_T")
_Shown = TypeVar("_Shown", bound="Step | Form")


@dataclass(frozen=True)
class Context:
    """The user's vocabulary, in which results are printed."""

    definitions: tuple[Expr, ...]
    taken: tuple[str, ...]
    to_sympy: Callable[[Expr], Any]
    assumptions: tuple[Assumption, ...] = ()  # that a proof may use
    is_narrowed: bool = False  # a variable keeps to part of its domain, so no optimum is sought
    spellings: tuple[tuple[str, str], ...] = ()  # the LaTeX that the sheet has set

    def new_names(self, *exprs: Expr) -> list[Expr]:
        """The definitions that are not the user's, each after those that it uses."""
        known = set(self.definitions)
        parts = walk(*exprs, into=lambda part: () if part in known else part.args)
        return [part for part in parts if part.op == "named" and part not in known]

    def bodies(self, definitions: Iterable[Expr]) -> dict[str, str]:
        return {each.name: text(each.args[0], self.taken) for each in definitions}

    def equations(self, definitions: Iterable[Expr]) -> list[str]:
        return [f"{latex(each)} = {latex(each.args[0], self.taken)}" for each in definitions]


def _spelled(method: Callable[[_Shown], _T]) -> Callable[[_Shown], _T]:
    """The method prints symbols as the sheet has set them."""

    @wraps(method)
    def in_context(self: _Shown) -> _T:
        with spelled(dict(self._context.spellings)):
            return method(self)

    return in_context


class Step:
    """`before` equals `after` by `rule`. Both are sheet text, with the new names of `where`."""

    def __init__(self, step: calculus.Step, context: Context) -> None:
        self.rule = step.rule
        self.before = text(step.before, context.taken)
        self.after = text(step.after, context.taken)
        self.where = context.bodies(step.where)
        self._glossed = [name for name in step.where if not _is_differential(name)]
        self._step, self._context = step, context
        _progress.report(f"checking a step: {step.rule}")
        claim = given(context.assumptions, Comparison(step.before, "==", step.after))
        found = examine(claim, step.proof, _STEP_SEARCH).found
        if isinstance(found, Counterexample) and found.on_kink:
            # The rules hold away from kinks. The last step takes the limit at an apparent one.
            self.rule = phrase("{}, away from kinks", step.rule)
            found = refute(claim, "quick")
        self.verdict = _derived(claim, step.proof, found).verdict

    @property
    @_spelled
    def latex(self) -> str:
        sides = (self._step.before, self._step.after)
        return " = ".join(latex(side, self._context.taken) for side in sides)

    @property
    @_spelled
    def equations(self) -> tuple[str, ...]:
        """In LaTeX: the step, then each name of `where` but differentials, which need no gloss."""
        after, context = self._step.after, self._context
        if shows_einsum(after) and (reading := kronecker_reading(after, context.taken)):
            shown = set(walk(*reading.exprs()))  # the Kronecker form has no use for a tensor's name
            names = [name for name in self._glossed if name in shown]
            return self.latex, *legend_latex(reading), *context.equations(names)
        return self.latex, *context.equations(self._glossed)

    def __repr__(self) -> str:
        lines = [f"{self.rule} ({self.verdict})", f"{self.before} = {self.after}"]
        return "\n  ".join(lines + _where_lines(self._context.bodies(self._glossed)))

    def _repr_latex_(self) -> str:
        return notebook.displayed(self.equations)

    @_spelled
    def _repr_markdown_(self) -> str:
        heading = f"{notebook.prose(self.rule)} (**{self.verdict}**)"
        return notebook.paragraphs(heading, self._repr_latex_())


class Steps(tuple[Step, ...]):
    """In order, and numbered when they are shown."""

    __slots__ = ()

    def __str__(self) -> str:
        listed = (f"{number}. {step}" for number, step in enumerate(self, 1))
        return "\n".join(each.replace("\n", "\n ") for each in listed)

    def _repr_markdown_(self) -> str:
        listed = (f"**{number}.** {step._repr_markdown_()}" for number, step in enumerate(self, 1))
        return notebook.paragraphs(*listed)


class Form:
    """A derivative, an expectation, an optimum or where it is attained.

    `numpy` is a sheet expression in the user's names and in those of `where`, which maps each new
    name to its own expression, in order. The point of several variables is a tuple, and `points`
    has its parts by name.
    """

    def __init__(
        self,
        claim: Comparison | Optimiser | Optimum,
        proof: Proof | Unproved,
        context: Context,
        steps: Callable[[], Iterable[calculus.Step]] = tuple,
        earlier: Collection[str] = (),
        finite_when: Sequence[Comparison] = (),
    ) -> None:
        """`earlier` are new names that the forms before this one have defined."""
        self._earlier, self._finite_when = earlier, finite_when
        self._claim, self._context, self._steps = claim, context, steps
        self._whole = given(context.assumptions, claim)
        self._result = _derived(self._whole, *examine(self._whole, proof))
        self._exprs = claim.points if isinstance(claim, Optimiser) else claim.exprs[-1:]
        written = [text(each, context.taken) for each in self._exprs]
        self.numpy = f"({', '.join(written)})" if written[1:] else written[0]
        variables = claim.problem.variables if isinstance(claim, Optimiser) else ()
        self.points = {x.name: each for x, each in zip(variables, written, strict=False)}
        needs = proof.conditions if isinstance(proof, Proof) else conditions(*claim.exprs)
        self._needs = [each.expr for each in needs]
        self.where = context.bodies(self._new_names(*self._exprs, *self._needs))

    def _used(self, steps: bool) -> list[Expr]:
        """All that its LaTeX shows, with its conditions and perhaps its steps."""
        claim = self._claim
        shown = (claim.exprs[0], *self._reading.exprs()) if self._reading else claim.exprs
        given = (each for each in self._context.assumptions if claim_text(each) in self.conditions)
        sides = [
            (x._step.before, x._step.after, *x._step.where) for x in (self.steps if steps else ())
        ]
        return [*shown, *self._needs, *(x for each in given for x in each.exprs), *chain(*sides)]

    def _new_names(self, *exprs: Expr) -> list[Expr]:
        return [each for each in self._context.new_names(*exprs) if each.name not in self._earlier]

    @property
    def verdict(self) -> Verdict:
        """`proved`, or `tested` when the kernel found no proof."""
        return self._result.verdict

    @property
    def conditions(self) -> tuple[str, ...]:
        """What the proof assumes or, without one, where the formula is defined."""
        if self._result:
            return self._result.conditions
        return tuple(map(required, conditions(*self._claim.exprs)))

    @property
    def status(self) -> str:
        """The verdict and the conditions, in words."""
        return self.verdict + f", given {'; '.join(self.conditions)}" * bool(self.conditions)

    @cached_property
    def steps(self) -> Steps:
        """Each name that a deep objective has gained is defined in the first step that uses it."""
        context, steps = self._context, []
        own = definitions(self._claim.exprs[0])
        waiting = {each.name: each for each in own if each not in context.definitions}
        for step in self._steps():
            bodies = (each.args[0] for each in step.where)
            shown = walk(step.before, step.after, *bodies, into=shown_args)
            used = (waiting[p.name] for p in shown if p.op == "named" and p.name in waiting)
            gained = [waiting.pop(p.name) for p in context.new_names(*used) if p.name in waiting]
            steps.append(Step(replace(step, where=(*gained, *step.where)), context))
        return Steps(steps)

    @cached_property
    def sympy(self) -> Any:
        found = tuple(map(self._context.to_sympy, self._exprs))
        return found if found[1:] else found[0]

    @property
    def claim(self) -> str:
        """As a sheet would assert it."""
        return claim_text(self._claim, self._context.taken)

    @property
    @_spelled
    def latex(self) -> str:
        if self._reading:
            return reading_latex(self._reading)
        return _grouped([latex(each, self._context.taken) for each in self._exprs])

    @property
    def index_latex(self) -> str:
        """The general entry. `index_equation` shows which indices are whose."""
        return self._index_sides[1]

    @property
    def index_equation(self) -> str:
        return " = ".join(self._index_sides)

    @property
    @_spelled
    def equations(self) -> tuple[str, ...]:
        """In LaTeX: the result with its left side, then what its new names stand for."""
        if not self._reading:
            stated = claim_latex(self._claim, self._context.taken)
            limits = r", \quad ".join(map(claim_latex, self._finite_when))
            lines = [rf"\text{{finite when }} {limits}"] if limits else []
            return stated, *self._context.equations(self._new_names(*self._exprs)), *lines
        names = self._new_names(*self._reading.exprs())
        result = f"{latex(self._claim.exprs[0])} = {self.latex}"
        return result, *legend_latex(self._reading), *self._context.equations(names)

    @cached_property
    def _reading(self) -> Reading | None:
        is_derivative = isinstance(self._claim, Comparison)
        return kronecker_reading(self._exprs[0], self._context.taken) if is_derivative else None

    @cached_property
    @_spelled
    def _index_sides(self) -> tuple[str, str]:
        claim, taken = self._claim, self._context.taken
        if isinstance(claim, Optimum):
            left = claim_latex(claim, taken).removesuffix(f" = {self.latex}")
            return left, index_latex(claim.value, taken)
        lefts = claim.problem.variables if isinstance(claim, Optimiser) else (claim.left,)
        pairs = zip(lefts, map(unfold_tensors, self._exprs), strict=True)
        sides = [index_sides(left, right, taken) for left, right in pairs]
        return _grouped([left for left, _ in sides]), _grouped([right for _, right in sides])

    def __repr__(self) -> str:
        left = self.claim.removesuffix(f" == {self.numpy}").removesuffix(f" == ({self.numpy})")
        lines = [f"{left} = {self.numpy}", *_where_lines(self.where)]
        if self._finite_when:
            lines.append(f"finite when {'; '.join(map(claim_text, self._finite_when))}")
        if self._reading:
            lines.append(f"that is, {self._reading.words()}")
            lines += self._reading.legend()
        return "\n  ".join(filter(None, [*lines, self.status, self._result.reason]))

    def _repr_latex_(self) -> str:
        return notebook.displayed(self.equations)

    @_spelled
    def _repr_markdown_(self) -> str:
        needs = phrase(", given {}", joined("; ", self.conditions)) if self.conditions else ""
        status = f"**{self.verdict}**{notebook.prose(needs)}"
        return notebook.paragraphs(status, self._repr_latex_(), notebook.prose(self._result.reason))


def _derived(
    claim: WellShaped, proof: Proof | Unproved, found: Counterexample | NotRefuted
) -> Result:
    """The verdict on a formula of ours. One that is known to be wrong is never handed out."""
    if not isinstance(found, Counterexample):
        return verdict(proof, found)
    if found.on_kink:
        cause = "the function is smooth at a kink of its parts, and no formula was found that is"
        raise InputError(f"{cause} right there too; write it without that kink. {found.sentence()}")
    raise InternalError(f"a derived formula is wrong: {claim_text(claim)}")


def _grouped(parts: Sequence[str]) -> str:
    return bracket(", ".join(parts)) if parts[1:] else parts[0]


def _is_differential(definition: Expr) -> bool:
    return any(part.op == "grad" for part in walk(definition.args[0], into=shown_args))


def _where_lines(where: dict[str, str]) -> list[str]:
    lines = (f"{name} = {body}" for name, body in where.items())
    return [f"{'' if position else 'where':5} {line}" for position, line in enumerate(lines)]
