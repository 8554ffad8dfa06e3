"""Declarations, derivations and verdicts as blocks, for scripts and for sheets alike."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator, Sequence

from gradproof._api.forms import Form, Step
from gradproof._api.topic import blocks
from gradproof._api.topic.blocks import Formula, Note, Standing
from gradproof._checking.result import Result
from gradproof._expression.claims import Claim, Comparison, Curvature, IllShaped
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, size, walk
from gradproof._printing.indices import index_sides
from gradproof._printing.latex import claim_latex, latex
from gradproof._printing.text import claim_text, declaration, text
from gradproof._printing.typeset import RELATIONS

_APART = r", \qquad "
_SETS = {
    Domain.POSITIVE: r"(0, \infty)",
    Domain.NON_NEGATIVE: r"[0, \infty)",
    Domain.UNIT: "(0, 1)",
    Domain.BINARY: r"\{0, 1\}",
    Domain.SIGN: r"\{{-1}, {+1}\}",
    Domain.ONE_HOT: r"\{0, 1\}",
    Domain.SIMPLEX: "[0, 1]",
}
_QUALITIES = {
    Domain.ONE_HOT: "one-hot",
    Domain.SIMPLEX: "summing to one",
    Domain.SYMMETRIC: "symmetric",
    Domain.POS_DEF: "positive definite",
}


def introductions(
    exprs: Iterable[Expr], known: set[Expr], by_entry: Collection[Expr] = ()
) -> Iterator[blocks.Block]:
    """The symbols and definitions in `exprs` that the reader has not met; they join `known`."""
    new = [part for part in walk(*exprs) if part.op in ("symbol", "named") and part not in known]
    known.update(new)
    symbols = [part for part in new if part.op == "symbol"]
    lines = [_declarations(symbols)] if symbols else []
    lines += [_definition(part, part in by_entry) for part in new if part.op == "named"]
    if lines:
        yield blocks.Formulas(tuple(lines))


def _declarations(symbols: Sequence[Expr]) -> Formula:
    return Formula(_APART.join(map(_membership, symbols)), "; ".join(map(declaration, symbols)))


def _membership(symbol: Expr) -> str:
    sizes = r" \times ".join(latex(size(extent)) for extent in symbol.shape)
    members = _SETS.get(symbol.domain, r"\mathbb{R}") + f"^{{{sizes}}}" * bool(sizes)
    quality = _QUALITIES.get(symbol.domain)
    return rf"{latex(symbol)} \in {members}" + rf"\text{{, {quality}}}" * bool(quality)


def _definition(name: Expr, by_entry: bool) -> Formula:
    (body,) = name.args
    sides = index_sides(name, body) if by_entry else (latex(name), latex(body))
    return Formula(" = ".join(sides), f"{name.name} = {text(body)}")


def statement(
    title: blocks.Prose, formula: Formula, result: Result, is_mistake: bool = False
) -> blocks.Statement:
    evidence = {
        "Finding:": result.reason,
        "Using:": "; ".join(result.conditions),
        "Because:": " ".join(result.certificate),
        "Counterexample:": result.example,
    }
    notes = [Note(label, said) for label, said in evidence.items() if said]
    if result.correct and result.correct_latex:
        notes.append(Note("The right form:", formula=Formula(result.correct_latex, result.correct)))
    return blocks.Statement(Standing(result.verdict), title, formula, tuple(notes), is_mistake)


def claim_formula(claim: Claim, taken: Collection[str], by_entry: bool = False) -> Formula:
    typeset = claim_latex(claim, taken)
    match claim:
        case IllShaped(cause):
            return Formula(typeset, cause)
        case Curvature(f, kind, variables):
            return Formula(typeset, f"{kind}({', '.join(map(text, (f, *variables)))})")
        case Comparison(left, relation, right) if by_entry and right.shape in (left.shape, ()):
            typeset = f" {RELATIONS[relation]} ".join(index_sides(left, right, taken))
    return Formula(typeset, claim_text(claim, taken))


def derived(name: str, form: Form) -> Iterator[blocks.Block]:
    """A gradient, a Hessian or a minimiser, with its steps."""
    name = name.replace("hessian", "Hessian")
    result, *where = form.equations
    bodies = "; ".join(f"{each} = {body}" for each, body in form.where.items())
    notes = [Note("Where:", formula=Formula(_APART.join(where), bodies))] if where else []
    if form.conditions:
        notes.append(Note("Using:", "; ".join(form.conditions)))
    formula = Formula(result, form.claim)
    yield blocks.Statement(Standing(form.verdict), f"The derived {name}.", formula, tuple(notes))
    if steps := [_step(step) for step in form.steps]:
        if form.index_equation != result:
            steps.append(Note("Entry by entry", formula=Formula(form.index_equation, form.claim)))
        yield blocks.Steps(f"Steps to the {name}", tuple(steps))


def generated_code(source: str) -> blocks.Code:
    """Three functions of an exported module and their helpers, without the input checks."""
    functions = {
        part.name: part for part in ast.parse(source).body if isinstance(part, ast.FunctionDef)
    }
    shown = ["value", "gradient", "hessian"]
    for name in shown:  # grows as helpers are found
        parts = (part for line in functions[name].body for part in ast.walk(line))
        called = dict.fromkeys(part.id for part in parts if isinstance(part, ast.Name))
        shown += [helper for helper in called if helper in functions and helper not in shown]
    segments = (ast.get_source_segment(source, functions[name]) or "" for name in shown)
    return blocks.Code("Generated NumPy code", "\n\n\n".join(segments))


def _step(step: Step) -> Note:
    formula = Formula(_APART.join(step.equations), f"{step.before} = {step.after}")
    return Note(step.rule, f"({step.verdict})", formula)
