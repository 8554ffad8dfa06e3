"""A chapter from a sheet: its own words and claims in their order, and then what is asked for."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import PurePath

from gradproof._api import targets
from gradproof._api.derivation import Derivation, Gradients, derivation, gradients, value
from gradproof._api.forms import Form
from gradproof._api.optima import OPTIMA
from gradproof._api.topic import blocks, exposition
from gradproof._api.verdicts import check_assertion
from gradproof._checking.check import check_claim
from gradproof._compile.closed_forms import computable
from gradproof._compile.objective import compile_objective
from gradproof._errors import InputError
from gradproof._expression.claims import (
    Assumption,
    Claim,
    Comparison,
    Conjunction,
    Curvature,
    IllShaped,
    Optimiser,
    Optimum,
    Semidefinite,
    assumed,
    bare,
    parts_of,
)
from gradproof._expression.interchange import obstacle
from gradproof._expression.nodes import Expr, symbols
from gradproof._expression.operations.arrays import grad
from gradproof._expression.operations.moments import has_moments
from gradproof._expression.operations.unknowns import Unknown
from gradproof._expression.stopping import with_alias
from gradproof._printing.latex import claim_latex, latex
from gradproof._printing.notation import spelled
from gradproof._read.outline import Formal, Text, outline
from gradproof._read.sheet import Assertion, ParsedSheet
from gradproof._report import prose
from gradproof._report.parts import Choice, Part

_ALWAYS = (Part.PROSE, Part.CLAIMS, Part.STEPS, Part.CERTIFICATES)
_DERIVED = {Part.GRADIENT, Part.OPTIMUM, Part.HESSIAN, Part.CONVEXITY, Part.CODE, Part.PLOTS}

Blocks = Iterator[blocks.Block]


def sheet_chapter(
    sheet: ParsedSheet, choice: Choice, progress: Callable[[str], None]
) -> blocks.Chapter:
    progress(sheet.file)
    with spelled(sheet.spellings):
        return _Writer(sheet, choice, progress).chapter()


class _Writer:
    def __init__(self, sheet: ParsedSheet, choice: Choice, progress: Callable[[str], None]) -> None:
        self._sheet, self._choice, self._progress = sheet, choice, progress
        derives = choice.of or choice.wrt or not sheet.assertions
        self._parts = choice.parts([*_ALWAYS, *((Part.GRADIENT, Part.OPTIMUM) if derives else ())])
        self._taken = (*sheet.taken, *sheet.functions)
        self._defined: list[Expr] = []  # so far, since a step must not use a later name
        self._steps = exposition.ShownSteps()

    def chapter(self) -> blocks.Chapter:
        name = PurePath(self._sheet.file).name
        title = blocks.escaped(os.path.splitext(name)[0] if name != "<stdin>" else "Sheet")
        found: list[blocks.Block] = []
        for is_setting, run in groupby(outline(self._sheet), _is_setting):
            passages = list(run)
            if is_setting:
                found.append(self._setting([each for each in passages if isinstance(each, Formal)]))
                continue
            for passage in passages:
                if isinstance(passage, Formal):
                    found += self._formal(passage)
                elif passage.kind == "title":
                    title = self._sentence(passage.text, passage.line)
                elif Part.PROSE in self._parts or passage.kind == "heading":
                    found += self._text(passage)
        if self._parts & _DERIVED:
            found += self._derivatives()
        return exposition.chapter(title, found)

    def _warning(self, line: int) -> prose.Warn:
        return lambda cause: self._progress(f"{self._sheet.file}:{line}: warning: {cause}")

    def _sentence(self, typed: str, line: int) -> blocks.Prose:
        return prose.sentence(typed, self._warning(line))

    def _comment(self, passage: Formal) -> blocks.Prose:
        return self._sentence(passage.comment, passage.line) if Part.PROSE in self._parts else ""

    def _text(self, passage: Text) -> Blocks:
        if passage.kind == "heading":
            yield blocks.Heading(self._sentence(passage.text, passage.line))
        elif passage.kind == "code":
            yield blocks.Code("A function, whose calls are written out below", passage.text)
        else:
            yield from prose.paragraphs(passage.text, self._warning(passage.line))

    def _setting(self, passages: Sequence[Formal]) -> blocks.Formulas:
        """Declarations share a line, unless one has a comment."""
        lines: list[blocks.Formula] = []
        waiting: list[Expr | Unknown] = []
        for passage in passages:
            made = [each for each in passage.made if isinstance(each, Expr | Unknown)]
            defined = [each for each in made if isinstance(each, Expr) and each.op == "named"]
            self._defined += defined
            if (comment := self._comment(passage)) or defined:
                own = exposition.introduced(made, self._taken)
                own[-1] = own[-1]._replace(gloss=comment)
                lines += [*exposition.introduced(waiting), *own]
                waiting = []
            else:
                waiting += made
        return blocks.Formulas((*lines, *exposition.introduced(waiting)))

    def _formal(self, passage: Formal) -> Blocks:
        if named := tuple(each for each in passage.made if isinstance(each, Expr | Unknown)):
            yield self._setting([Formal(named, passage.line)])
        if given := [each for each in passage.made if isinstance(each, Assumption)]:
            stated = " and ".join(f"${claim_latex(each, self._taken)}$" for each in given)
            why = f" ({comment})" if (comment := self._comment(passage)) else ""
            yield blocks.Paragraph(f"From here on, assume {stated}{why}.")
        for each in passage.made if Part.CLAIMS in self._parts else ():
            if isinstance(each, Assertion):
                yield self._claim(each, passage)
                for part in parts_of(each.claim) if Part.STEPS in self._parts else ():
                    yield from self._steps_to(part)

    def _claim(self, assertion: Assertion, passage: Formal) -> blocks.Statement:
        claim, result = assertion.claim, check_assertion(self._sheet, assertion)
        title = self._sentence(passage.message, passage.line) or _title(claim)
        formula = exposition.claim_formula(claim, self._taken)
        statement = exposition.statement(title, formula, result, claim)
        lacks_formula = any(isinstance(part, IllShaped) for part in parts_of(claim))
        is_quoted = lacks_formula or Part.SOURCE in self._parts
        written = [blocks.Note("Written", assertion.source)] if is_quoted else []
        return replace(
            statement,
            notes=(*written, *statement.notes),
            comment=self._comment(passage) if assertion is passage.made[-1] else "",
            place=f"{PurePath(self._sheet.file).name}:{assertion.line}",
        )

    def _steps_to(self, claim: Claim) -> Blocks:
        """How the derivative or the optimum that a claim is about is found."""
        if isinstance(claim, IllShaped):
            return
        with suppress(InputError):  # the claim has its verdict, whether or not there are steps
            for title, forms in self._solutions(claim):
                if steps := self._steps.new(step for form in forms for step in form.steps):
                    yield blocks.Steps(f"Steps to {title}", steps)

    def _solutions(self, claim: Claim) -> Iterator[tuple[blocks.Prose, list[Form]]]:
        assert not isinstance(claim, IllShaped)
        inner, given = bare(claim), assumed(claim)
        if (slope := _derivative_in(claim)) is not None:
            f, x = slope.args
            is_second = f.op == "grad" and f.args[1] is x
            found = self._derivation(f.args[0] if is_second else f, x, is_second, given)
            yield f"${latex(slope)}$", list(filter(None, [found.gradient, found.hessian]))
        elif isinstance(inner, Optimiser | Optimum) and not inner.problem.constraints:
            best = self._gradients(inner.problem.f, inner.problem.variables, given)
            point, optimum = OPTIMA[:2] if inner.problem.sense > 0 else OPTIMA[2:]
            names = [point] if isinstance(inner, Optimiser) else [point, optimum]
            yield f"the {names[-1]}", list(filter(None, (getattr(best, name) for name in names)))

    def _derivation(
        self, f: Expr, x: Expr, hessian: bool, given: Iterable[Assumption]
    ) -> Derivation:
        self._progress(f"  derivatives by {x.name}")
        names, taken = self._defined, self._taken
        return derivation(f, x, hessian=hessian, names=names, taken=taken, assumptions=given)

    def _gradients(self, f: Expr, xs: Sequence[Expr], given: Iterable[Assumption]) -> Gradients:
        return gradients(f, xs, self._defined, self._taken, given)

    def _derivatives(self) -> Blocks:
        sheet, of, wrt = self._sheet, self._choice.of, self._choice.wrt
        f = targets.formula(sheet, of) if of else targets.studied_objective(sheet)
        if f is None:
            yield blocks.Paragraph("The sheet defines no scalar, so it has no objective to derive.")
            return
        if wrt:
            variables = [targets.variable(sheet, f, name) for name in targets.names(wrt)]
        else:
            variables = targets.studied_variables(sheet, f)
            if variables[1:] and not any(targets.studied(sheet)):
                self._progress("  by every symbol, since no claim varies one; choose with --wrt")
        if Part.GRADIENT in self._parts and has_moments(f):
            for name, form in value(f, self._defined, self._taken, sheet.assumptions).forms.items():
                yield from self._derived(name, form)
        if not variables:
            yield blocks.Paragraph(f"Nothing in ${latex(f)}$ can vary, so it has no derivatives.")
        for x in dict.fromkeys(variables):
            if found := list(self._by(f, x, is_alone=len(variables) == 1)):
                subject = f" of ${latex(f)}$" if f.op == "named" else ""
                yield blocks.Heading(f"Derivatives{subject} by ${latex(x)}$")
                yield from found
        if Part.OPTIMUM in self._parts and not f.shape:
            for together in [variables] if wrt else _joint_variables(sheet, f):
                yield from self._optimum(f, together)

    def _derived(self, name: str, form: Form) -> Blocks:
        steps = self._steps if Part.STEPS in self._parts else None
        return exposition.derived(name, form, steps, blocks.Role.RESULT)

    def _optimum(self, f: Expr, variables: Sequence[Expr]) -> Blocks:
        """Over several variables at once, as for the dual of a Lagrangian."""
        if len(variables) < 2 or any(x.op != "symbol" for x in variables):
            return
        with suppress(InputError):  # each variable's section has said what has no derivative
            forms = self._gradients(f, variables, self._sheet.assumptions).forms
            if found := [name for name in forms if name in OPTIMA]:
                yield blocks.Heading(f"The optimum over ${', '.join(map(latex, variables))}$")
            for name in found:
                yield from self._derived(name, forms[name])

    def _by(self, f: Expr, x: Expr, is_alone: bool) -> Blocks:
        (aliased, by), given, parts = with_alias(f, x), self._sheet.assumptions, self._parts
        if cause := obstacle([grad(aliased, by)], given):
            yield _left_out("derivative", cause)
            return
        if parts & {Part.GRADIENT, Part.HESSIAN, Part.OPTIMUM}:
            second = Part.HESSIAN in parts and obstacle([grad(grad(aliased, by), by)], given)
            found = self._derivation(aliased, by, Part.HESSIAN in parts and not second, given)
            names = ["gradient"] if Part.GRADIENT in parts else []
            # The best of one variable among several is seldom what the sheet is about.
            seeks_optimum = Part.OPTIMUM in parts and (
                is_alone or Part.OPTIMUM in self._choice.added
            )
            for name in [*names, "hessian", *(OPTIMA if seeks_optimum else ())]:
                if form := getattr(found, name):
                    yield from self._derived(name, form)
            if second:
                yield _left_out("Hessian", second)
        if Part.CONVEXITY in parts and x.op == "symbol" and not f.shape:
            yield from self._convexity(Curvature(f, "convex", (x,)))
        if parts & {Part.CODE, Part.PLOTS}:
            yield from self._compiled(aliased, by, is_slope=by is x)

    def _convexity(self, claim: Curvature) -> Blocks:
        """Only a proof is shown: the author has not claimed it, so it cannot fail."""
        if any(assertion.claim == claim for assertion in self._sheet.assertions):
            return
        if result := check_claim(claim, self._defined, self._taken):
            (x,) = claim.variables
            title = f"With all else fixed, a local minimum over ${latex(x)}$ is a global one."
            formula = exposition.claim_formula(claim, self._taken)
            yield exposition.statement(title, formula, result, claim)

    def _compiled(self, f: Expr, x: Expr, is_slope: bool) -> Blocks:
        """With `stop_gradient`, the gradient is not the slope of the values, and has no plot."""
        from gradproof._report.differences import difference_plot  # Matplotlib is slow to import

        try:
            closed, free = computable([f], [x])
            compiled = compile_objective(closed, free)
        except InputError as error:
            yield _left_out("code" if Part.CODE in self._parts else "plot", error.cause)
            return
        if Part.CODE in self._parts:
            yield exposition.generated_code(compiled.source)
        if Part.PLOTS in self._parts and is_slope and x in symbols(closed):
            yield difference_plot(compiled, closed, x)


def _is_setting(passage: Text | Formal) -> bool:
    return isinstance(passage, Formal) and all(isinstance(x, Expr | Unknown) for x in passage.made)


def _left_out(what: str, cause: str) -> blocks.Paragraph:
    return blocks.Paragraph(f"There is no {what} here: {blocks.escaped(cause)}.")


def _joint_variables(sheet: ParsedSheet, f: Expr) -> list[Sequence[Expr]]:
    """Those over which a claim optimises `f` at once."""
    claims = (part for each in sheet.assertions for part in parts_of(each.claim))
    inner = (bare(each) for each in claims if not isinstance(each, IllShaped))
    problems = (each.problem for each in inner if isinstance(each, Optimiser | Optimum))
    return list(dict.fromkeys(each.variables for each in problems if each.f is f))


def _derivative_in(claim: Claim) -> Expr | None:
    """The derivative for which the claim gives a formula."""
    if isinstance(claim, IllShaped) or not isinstance(inner := bare(claim), Comparison):
        return None
    slopes = [side for side in inner.exprs if side.op == "grad" and inner.relation == "=="]
    return slopes[0] if slopes else None


def _title(claim: Claim | Conjunction) -> blocks.Prose:
    """For a claim that has no message."""
    slopes = [each for each in map(_derivative_in, parts_of(claim)) if each is not None]
    if slopes and len(slopes) == len(parts_of(claim)):
        f, x = slopes[0].args
        kind = (
            "derivative" if f.op == "grad" or not x.shape else "Jacobian" if f.shape else "gradient"
        )
        kind = "Hessian" if f.op == "grad" and f.args[1] is x and x.shape else kind
        by = ", ".join(latex(each.args[1]) for each in slopes)
        return f"The {kind}{'s' if slopes[1:] else ''} by ${by}$"
    if isinstance(claim, Conjunction | IllShaped):
        return "Identities" if isinstance(claim, Conjunction) else "A claim"
    match bare(claim):
        case Curvature(_, kind):
            return "Convexity" if kind == "convex" else "Concavity"
        case Optimiser(problem):
            return "The minimiser" if problem.sense > 0 else "The maximiser"
        case Optimum(problem):
            return "The infimum" if problem.sense > 0 else "The supremum"
        case Semidefinite():
            return "A semidefinite matrix"
        case Comparison(_, "=="):
            return "An identity"
    return "An inequality"
