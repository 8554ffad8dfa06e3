"""Declarations, derivations and verdicts as blocks, for scripts and for sheets alike."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from gradproof._api.derivation import derivation
from gradproof._api.forms import Form, Step
from gradproof._api.topic import blocks
from gradproof._api.topic.blocks import Formula, Note, Standing
from gradproof._checking.result import Result
from gradproof._compile import export_module
from gradproof._expression.claims import Claim, Curvature, IllShaped
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr, size, walk
from gradproof._printing.latex import claim_latex, latex
from gradproof._printing.text import claim_text, declaration, text

_APART = r", \qquad "
_SETS = {
    Domain.POSITIVE: r"(0, \infty)",
    Domain.NON_NEGATIVE: r"[0, \infty)",
    Domain.UNIT: "(0, 1)",
    Domain.BINARY: r"\{0, 1\}",
    Domain.SIGN: r"\{-1, +1\}",
    Domain.ONE_HOT: r"\{0, 1\}",
    Domain.SIMPLEX: "[0, 1]",
}
_QUALITIES = {
    Domain.ONE_HOT: "one-hot",
    Domain.SIMPLEX: "summing to one",
    Domain.SYMMETRIC: "symmetric",
    Domain.POS_DEF: "positive definite",
}


def introductions(exprs: Iterable[Expr], known: set[Expr]) -> Iterator[blocks.Block]:
    """The symbols and definitions in `exprs` that the reader has not met; they join `known`."""
    new = [part for part in walk(*exprs) if part.op in ("symbol", "named") and part not in known]
    known.update(new)
    symbols = [part for part in new if part.op == "symbol"]
    lines = [_declarations(symbols)] if symbols else []
    lines += [_definition(part) for part in new if part.op == "named"]
    if lines:
        yield blocks.Formulas(tuple(lines))


def _declarations(symbols: Sequence[Expr]) -> Formula:
    return Formula(_APART.join(map(_membership, symbols)), "; ".join(map(declaration, symbols)))


def _membership(symbol: Expr) -> str:
    sizes = r" \times ".join(latex(size(extent)) for extent in symbol.shape)
    members = _SETS.get(symbol.domain, r"\mathbb{R}") + f"^{{{sizes}}}" * bool(sizes)
    quality = _QUALITIES.get(symbol.domain)
    return rf"{latex(symbol)} \in {members}" + rf"\text{{, {quality}}}" * bool(quality)


def _definition(name: Expr) -> Formula:
    (body,) = name.args
    return Formula(f"{latex(name)} = {latex(body)}", f"{name.name} = {text(body)}")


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


def claim_formula(claim: Claim, taken: Collection[str] = ()) -> Formula:
    match claim:
        case Curvature(f, kind, variables):
            said = f"{kind}({', '.join(map(text, (f, *variables)))})"
        case IllShaped(cause):
            said = cause
        case _:
            said = claim_text(claim, taken)
    return Formula(claim_latex(claim, taken), said)


def derivatives(
    f: Expr, x: Expr, names: Iterable[Expr], taken: Collection[str]
) -> Iterator[blocks.Block]:
    """The gradient, the Hessian and any closed minimiser, each with its steps; then the code."""
    derived = derivation(f, x, hessian=True, names=names, taken=taken)
    for name, form in derived.forms.items():
        title = name.replace("hessian", "Hessian")
        yield _derived(f"The derived {title}.", form, by_entry=name == "gradient" and bool(x.shape))
        if form.steps:
            yield blocks.Steps(f"Steps to the {title}", tuple(map(_step, form.steps)))
    yield blocks.Code("Generated NumPy code", export_module(f, x))


def _derived(title: str, form: Form, by_entry: bool) -> blocks.Statement:
    result, *where = form.equations
    bodies = "; ".join(f"{name} = {body}" for name, body in form.where.items())
    notes = [Note("Where:", formula=Formula(_APART.join(where), bodies))] if where else []
    if by_entry:
        notes.append(Note("Entry by entry:", formula=Formula(form.index_equation, "")))
    if form.conditions:
        notes.append(Note("Using:", "; ".join(form.conditions)))
    return blocks.Statement(Standing(form.verdict), title, Formula(result, form.claim), tuple(notes))


def _step(step: Step) -> Note:
    formula = Formula(_APART.join(step.equations), f"{step.before} = {step.after}")
    return Note(step.rule, f"({step.verdict})", formula)
