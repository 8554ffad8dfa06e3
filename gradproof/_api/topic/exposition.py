"""Declarations, derivations and verdicts as blocks, for scripts and for sheets alike."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from gradproof._api.forms import Form, Step
from gradproof._api.topic import blocks, evidence
from gradproof._api.topic.blocks import Formula, Role, Standing
from gradproof._checking.result import Result
from gradproof._expression.claims import (
    Assumption,
    Claim,
    Comparison,
    Conjunction,
    Curvature,
    IllShaped,
    Optimiser,
    Problem,
    WellShaped,
    bare,
)
from gradproof._expression.nodes import Expr, walk
from gradproof._expression.operations.moments import law_of
from gradproof._expression.operations.unknowns import Unknown, unknowns
from gradproof._printing.indices import index_sides
from gradproof._printing.latex import claim_latex, declaration_latex, latex
from gradproof._printing.notation import is_usual, symbol_latex
from gradproof._printing.phrases import stated
from gradproof._printing.text import claim_text, declaration, text
from gradproof._printing.typeset import RELATIONS

Known = set[Expr | Unknown]

# Notes would take a name `dW` for a differential and e_1 for a free symbol, and stop no gradient.
_MISREAD = re.compile(r"\\mathrm\{d\}|\\mathbf\{e\}|stop_gradient")


class Styles(NamedTuple):
    """Whether each side of a claim was written by entry, and whether indices make it an array."""

    left: bool
    right: bool
    has_free_indices: bool


def chapter(title: blocks.Prose, found: Iterable[blocks.Block]) -> blocks.Chapter:
    whole = blocks.Chapter(title, tuple(found))
    lines = [x for each in whole.blocks if isinstance(each, blocks.Formulas) for x in each.lines]
    lines += [each.for_all for each in whole.statements if each.for_all]
    names = {name for line in lines for name in re.findall(r"\w+", line.text)}
    lines += [each.formula for each in whole.statements if each.formula]
    is_misread = any(_MISREAD.search(f"{line.latex} {line.text}") for line in lines)
    return replace(whole, is_read_back=all(map(is_usual, names)) and not is_misread)


def introduced(made: Iterable[Expr | Unknown], taken: Collection[str] = ()) -> list[Formula]:
    """Declarations and definitions in their order. Neighbouring plain symbols share a line."""

    def kind(part: Expr | Unknown) -> str:
        return "other" if isinstance(part, Unknown) or law_of(part) else part.op

    lines: list[Formula] = []
    for op, group in groupby(made, kind):
        if op == "named":
            lines += [_definition(each, False, taken) for each in group if isinstance(each, Expr)]
        else:
            lines.append(declarations(list(group)))
    return lines


def introductions(
    exprs: Iterable[Expr], known: Known, by_entry: Collection[Expr] = ()
) -> Iterator[blocks.Block]:
    """The symbols and definitions in `exprs` that the reader has not met; they join `known`."""
    new = new_names(exprs, known)
    known.update(new)
    parts = [part for part in new if isinstance(part, Expr)]
    plain = [x for x in parts if x.op == "symbol" and not law_of(x)]
    others = [each for each in new if isinstance(each, Unknown) or law_of(each)]
    lines = [declarations(each) for each in (plain, others) if each]
    lines += [_definition(part, part in by_entry) for part in parts if part.op == "named"]
    if lines:
        yield blocks.Formulas(tuple(lines))


def only_symbols(exprs: Iterable[Expr], known: Known) -> Formula | None:
    """If all that is new in `exprs` is plain symbols, their declarations; they join `known`."""
    new = new_names(exprs, known)
    if not new or any(isinstance(x, Unknown) or x.op == "named" or law_of(x) for x in new):
        return None
    known.update(new)
    return declarations(new, r",\ ")


def new_names(exprs: Iterable[Expr], known: Known) -> list[Expr | Unknown]:
    """A random symbol comes after the parameters of its law."""
    parts = walk(*exprs, into=lambda x: law.parameters if (law := law_of(x)) else x.args)
    found: list[Expr | Unknown] = [*unknowns(*parts)]
    found += [part for part in parts if part.op in ("symbol", "named")]
    return [each for each in found if each not in known]


def _is_plain(*parts: Expr | Unknown) -> bool:
    exprs = [part for part in parts if isinstance(part, Expr)]
    return len(exprs) == len(parts) and not unknowns(*exprs) and not any(map(law_of, walk(*exprs)))


def _is_plain_claim(claim: WellShaped) -> bool:
    if isinstance(claim, Optimiser):
        is_simple = claim.problem == Problem(claim.problem.f, claim.problem.variables[:1])
    else:
        is_simple = isinstance(claim, Comparison | Curvature)
    return is_simple and _is_plain(*claim.exprs)


def assumptions(given: Iterable[Assumption], taken: Collection[str]) -> blocks.Formulas:
    lines = (Formula(claim_latex(each, taken), claim_text(each, taken), False) for each in given)
    return blocks.Formulas(tuple(lines))


def declarations(symbols: Sequence[Expr | Unknown], apart: str = r", \qquad ") -> Formula:
    typeset = apart.join(map(declaration_latex, symbols))
    return Formula(typeset, "; ".join(map(declaration, symbols)), _is_plain(*symbols))


def _definition(name: Expr, by_entry: bool, taken: Collection[str] = ()) -> Formula:
    (body,) = name.args
    sides = index_sides(name, body) if by_entry else (latex(name), latex(body, taken))
    return Formula(" = ".join(sides), f"{name.name} = {text(body)}", _is_plain(body))


def statement(
    title: blocks.Prose,
    formula: Formula,
    result: Result,
    claim: Claim | Conjunction | None,
    role: Role = Role.CLAIM,
    given: Sequence[Assumption] = (),
) -> blocks.Statement:
    """What is `given` is listed apart from whatever else the proof used."""
    correct = None
    if result.correct and result.correct_latex:
        correct = Formula(result.correct_latex, result.correct)
    notes = tuple(evidence.notes(result, claim, list(map(stated, given))))
    return blocks.Statement(Standing(result.verdict), title, formula, notes, role, correct=correct)


def claim_formula(
    claim: Claim | Conjunction, taken: Collection[str], styles: Styles | None = None
) -> Formula:
    typeset = claim_latex(claim, taken)
    match claim:
        case Conjunction(parts):
            each = [claim_formula(part, taken) for _, part in parts]
            return Formula(typeset, "; ".join(x.text for x in each), all(x.is_plain for x in each))
        case IllShaped(cause):
            return Formula(typeset, cause)
    match bare(claim):
        case Comparison(left, relation, right) if styles and right.shape in (left.shape, ()):
            typeset = f" {RELATIONS[relation]} ".join(_sides(left, right, taken, styles))
    return Formula(typeset, claim_text(claim, taken), _is_plain_claim(claim))


def _sides(left: Expr, right: Expr, taken: Collection[str], styles: Styles) -> Sequence[str]:
    """As the author wrote them. The sides of an array must share one notation, for its indices."""
    by_entry = (styles.left, styles.right)
    if left.shape:
        by_entry = (styles.has_free_indices,) * 2
    pairs = zip(by_entry, index_sides(left, right, taken), (left, right), strict=True)
    return [entry if wanted else latex(side, taken) for wanted, entry, side in pairs]


class ShownSteps:
    """The steps that the reader has seen. The gradients of one network share most of theirs."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, str]] = set()
        self._meanings: dict[str, str] = {}  # the latest of each name that a step has coined

    def unseen(self, steps: Iterable[Step]) -> list[Step]:
        """Once a name has changed its meaning, the steps that look the same may not be."""
        found = []
        for step in steps:
            if any(self._meanings.get(name, body) != body for name, body in step.where.items()):
                self._seen.clear()
            is_new = not step.where.items() <= self._meanings.items()
            self._meanings.update(step.where)
            if is_new or (step.before, step.after) not in self._seen:
                self._seen.add((step.before, step.after))
                found.append(step)
        return found

    def new(self, steps: Iterable[Step]) -> tuple[blocks.Step, ...]:
        return tuple(map(_step, self.unseen(steps)))


def derived(
    name: str, form: Form, shown: ShownSteps | None, role: Role = Role.CLAIM
) -> Iterator[blocks.Block]:
    """A gradient, a Hessian, a value or an optimum. With `shown`, its steps that are new."""
    name, _, variable = name.replace("hessian", "Hessian").partition(" by ")
    by = f" by ${symbol_latex(variable)}$" if variable else ""
    limits = list(map(stated, form._finite_when))
    result, *where = form.equations[:-1] if limits else form.equations
    needs = (each for each in form.conditions if each not in limits)
    yield blocks.Statement(
        Standing(form.verdict),
        f"The {name}{by}, derived from the objective alone.",
        Formula(result, form.claim, _is_plain_claim(form._whole)),
        (*evidence.note("Finite when", "; ", limits), *evidence.assumptions(needs)),
        role,
        where=_glosses(where, form.where),
    )
    if shown and (steps := list(shown.new(form.steps))):
        if form.index_equation != result:
            steps.append(blocks.Step("Entry by entry", Formula(form.index_equation, form.claim)))
        yield blocks.Steps(f"Steps to the {name}", tuple(steps))


def _step(step: Step) -> blocks.Step:
    typeset, *where = step.equations
    formula = Formula(typeset, f"{step.before} == {step.after}")
    glosses = _glosses(where, step.where)
    return blocks.Step(evidence.typeset(step.rule), formula, Standing(step.verdict), glosses)


def _glosses(equations: Sequence[str], bodies: Mapping[str, str]) -> Formula | None:
    """All new names as one formula, since a name may be glossed in one notation only."""
    written = "; ".join(f"{name} = {body}" for name, body in bodies.items())
    return Formula(r", \qquad ".join(equations), written) if equations else None


def generated_code(source: str) -> blocks.Code:
    """Three functions of an exported module with all that they need, but not the input checks."""
    top = {name: part for part in ast.parse(source).body for name in _bound_by(part)}
    shown = [top[name] for name in ("value", "gradient", "hessian")]
    for statement in shown:  # grows as helpers are found
        lines = statement.body if isinstance(statement, ast.FunctionDef) else [statement]
        names = (part.id for line in lines for part in ast.walk(line) if isinstance(part, ast.Name))
        needed = dict.fromkeys(top[name] for name in names if name in top)
        shown += [part for part in needed if part not in shown]
    functions = [part for part in shown if isinstance(part, ast.FunctionDef)]
    head = sorted((part for part in shown if part not in functions), key=attrgetter("lineno"))
    segments = [ast.get_source_segment(source, part) or "" for part in functions]
    sections = filter(None, ["\n".join(map(ast.unparse, head)), *segments])
    return blocks.Code("Generated NumPy code", "\n\n\n".join(sections))


def _bound_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.Assign([ast.Name(name)]):
            return [name]
        case ast.Import(names) | ast.ImportFrom(_, names):
            return [each.asname or each.name.partition(".")[0] for each in names]
    return []
