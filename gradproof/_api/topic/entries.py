"""What a script states in SymPy, and the blocks that each statement becomes once it is checked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from gradproof._api.claims import check
from gradproof._api.derivation import derivation, gradients
from gradproof._api.derivatives import read_problem
from gradproof._api.topic import blocks, exposition
from gradproof._api.topic.exposition import Known
from gradproof._checking.counting import is_counting
from gradproof._compile.objective import export_module
from gradproof._errors import InputError
from gradproof._expression.claims import Assumption, IllShaped, assumed, varied
from gradproof._expression.interchange import obstacle
from gradproof._expression.nodes import Expr
from gradproof._expression.operations.arrays import grad
from gradproof._expression.operations.moments import has_moments
from gradproof._expression.operations.unknowns import unknowns
from gradproof._printing.sympy_names import Named, NamedMatrix, Sympy, Vocabulary
from gradproof._read.sympy_claims import are_narrowed, read_claim, sides
from gradproof._read.sympy_reader import Reader


@dataclass(frozen=True)
class Given:
    names: tuple[Sympy, ...]


@dataclass(frozen=True)
class Objective:
    f: Sympy
    x: Sympy
    assume: tuple[Sympy, ...] = ()


@dataclass(frozen=True)
class Optimisation:
    f: Sympy
    variables: tuple[Sympy, ...]
    assume: tuple[Sympy, ...] = ()


@dataclass(frozen=True)
class Assertion:
    title: blocks.Prose
    left: Sympy
    right: Sympy | None
    role: blocks.Role
    assume: tuple[Sympy, ...] = ()

    def __post_init__(self) -> None:
        if self.left is True or self.left is sp.true:
            cause = "was already True, so nothing is left to check; build it with evaluate=False"
            raise InputError(f'the claim "{self.title}" {cause}')


Entry = Given | Objective | Optimisation | Assertion | blocks.Block


def checked(entries: Iterable[Entry]) -> Iterator[blocks.Block]:
    """Each symbol and definition is shown once, just before it is first needed."""
    known: Known = set()
    stated: set[str] = set()
    for entry in entries:
        match entry:
            case Given(names):
                reader = Reader(*names)
                yield from _introductions(list(map(reader.array, names)), reader.vocabulary, known)
            case Objective():
                # A derivative that comes out just as it was claimed needs only its steps.
                yield from (b for b in _derived(entry, known) if _proved_formula(b) not in stated)
            case Optimisation():
                yield from _optimised(entry, known)
            case Assertion():
                shown = list(_asserted(entry, known))
                stated.update(filter(None, map(_proved_formula, shown)))
                yield from shown
            case _:
                yield entry


def _proved_formula(block: blocks.Block) -> str | None:
    if isinstance(block, blocks.Statement) and block.standing is blocks.Standing.PROVED:
        return block.formula and block.formula.latex
    return None


def _setting(
    f: Expr, variables: Sequence[Expr], given: Sequence[Assumption], reader: Reader, known: Known
) -> Iterator[blocks.Block]:
    exprs = [f, *variables, *(x for each in given for x in each.exprs)]
    yield from _introductions(exprs, reader.vocabulary, known)
    if given:
        yield blocks.Paragraph("For this derivation, assume:")
        yield exposition.assumptions(given, _names(known))


def _derived(entry: Objective, known: Known) -> Iterator[blocks.Block]:
    f, [x], given, reader = read_problem(entry.f, [entry.x], entry.assume)
    yield from _setting(f, [x], given, reader, known)
    names, twice = reader.vocabulary.names, not obstacle([grad(grad(f, x), x)], given)
    found = derivation(f, x, hessian=twice, names=names, taken=_names(known), assumptions=given)
    for name in ("gradient", "hessian")[: 1 + twice]:
        yield from exposition.derived(name, getattr(found, name), exposition.ShownSteps())
    if not has_moments(f) and not unknowns(f):
        yield exposition.generated_code(export_module(f, x))


def _optimised(entry: Optimisation, known: Known) -> Iterator[blocks.Block]:
    f, variables, given, reader = read_problem(entry.f, entry.variables, entry.assume)
    yield from _setting(f, variables, given, reader, known)
    names, is_narrowed = reader.vocabulary.names, are_narrowed(variables, reader)
    found = gradients(f, variables, names, _names(known), given, is_narrowed=is_narrowed)
    for name, form in found.forms.items():
        yield from exposition.derived(name, form, exposition.ShownSteps())


def _asserted(entry: Assertion, known: Known) -> Iterator[blocks.Block]:
    left, right, relation = sides(entry.left, entry.right, "==")
    for_all, claim = None, None
    if right is not None and relation == "==" and not entry.assume and is_counting(left, right):
        formula = blocks.Formula(f"{sp.latex(left)} = {sp.latex(right)}", f"{left} == {right}")
    else:
        claim, layout = read_claim(entry.left, entry.right, assume=entry.assume)
        exprs = () if isinstance(claim, IllShaped) else claim.exprs
        if not isinstance(claim, IllShaped):  # a primed variable needs no introduction
            known.update(x for x in varied(claim) if x not in layout.vocabulary.objects)
        for_all = exposition.only_symbols(exprs, known)
        yield from _introductions(exprs, layout.vocabulary, known)
        formula = exposition.claim_formula(claim, _names(known), _styles(left, right))
    result = check(entry.left, entry.right, assume=entry.assume)
    given = assumed(claim) if claim else ()
    shown = exposition.statement(entry.title, formula, result, claim, entry.role, given)
    yield replace(shown, for_all=for_all)


def _introductions(
    exprs: Sequence[Expr], vocabulary: Vocabulary, known: Known
) -> Iterator[blocks.Block]:
    by_entry = [name for name in vocabulary.names if _is_by_entry(vocabulary.objects[name].body)]
    return exposition.introductions(exprs, known, by_entry)


def _names(known: Known) -> list[str]:
    return sorted(part.name for part in known)


def _styles(left: Sympy, right: Sympy | None) -> exposition.Styles:
    has_matrix = any(getattr(side, "is_Matrix", False) for side in (left, right))
    return exposition.Styles(_is_by_entry(left), _is_by_entry(right), not has_matrix)


def _is_by_entry(*exprs: Sympy | None) -> bool:
    """Whether the author wrote no matrix arithmetic, leaving definitions folded."""
    return all(
        not isinstance(expr, sp.MatMul | sp.MatAdd | sp.DiagMatrix) and _is_by_entry(*expr.args)
        for expr in exprs
        if expr is not None and not isinstance(expr, Named | NamedMatrix)
    )
