"""A chapter about a user's sheet."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from gradproof._api.derivation import derivation
from gradproof._api.targets import objective
from gradproof._api.topic import blocks, exposition
from gradproof._api.verdicts import check_assertion
from gradproof._compile import compile_objective
from gradproof._expression.claims import Curvature, IllShaped, Minimiser
from gradproof._expression.nodes import Expr, symbols, walk
from gradproof._printing.latex import latex
from gradproof._read.sheet import ParsedSheet
from gradproof._report.differences import difference_plot
from gradproof._report.document import Document


def sheets_document(sheets: Sequence[ParsedSheet], progress: Callable[[str], None]) -> Document:
    chapters = []
    for sheet in sheets:
        progress(sheet.file)
        parts = (*_setting(sheet), *_derivatives(sheet, progress), *_claims(sheet))
        chapters.append(blocks.Chapter(sheet.file, parts))
    return Document("Derivatives and claims", tuple(chapters))


def _setting(sheet: ParsedSheet) -> Iterator[blocks.Block]:
    yield blocks.Heading("Declarations and definitions")
    yield from exposition.introductions([*sheet.symbols, *sheet.definitions], set())


def _derivatives(sheet: ParsedSheet, progress: Callable[[str], None]) -> Iterator[blocks.Block]:
    if all(definition.shape for definition in sheet.definitions):
        return
    f = objective(sheet)
    for x in _variables(sheet, f):
        progress(f"  derivatives by {x.name}")
        yield blocks.Heading(f"Derivatives of ${latex(f)}$ by ${latex(x)}$")
        found = derivation(f, x, hessian=True, names=sheet.definitions, taken=sheet.scope)
        for name, form in found.forms.items():
            yield from exposition.derived(name, form)
        compiled = compile_objective(f, x)
        yield exposition.generated_code(compiled.source)
        yield difference_plot(compiled, f, x)


def _variables(sheet: ParsedSheet, f: Expr) -> list[Expr]:
    """Those that the claims vary. Failing that, every symbol of `f` that can vary."""
    varied: set[Expr] = set()
    for claim in (assertion.claim for assertion in sheet.assertions):
        if isinstance(claim, Curvature | Minimiser):
            varied.update(claim.exprs[1:])
        if not isinstance(claim, IllShaped):
            varied.update(part.args[1] for part in walk(*claim.exprs) if part.op == "grad")
    used = symbols(f)
    possible = [x for x in sheet.symbols if x in used and not x.domain.is_discrete]
    return [x for x in possible if x in varied] or possible


def _claims(sheet: ParsedSheet) -> Iterator[blocks.Block]:
    if sheet.assertions:
        yield blocks.Heading("Claims")
    for assertion in sheet.assertions:
        formula = exposition.claim_formula(assertion.claim, tuple(sheet.scope))
        result = check_assertion(sheet, assertion)
        statement = exposition.statement(f"Line {assertion.line}", formula, result)
        yield replace(statement, notes=(blocks.Note("Written", assertion.source), *statement.notes))
