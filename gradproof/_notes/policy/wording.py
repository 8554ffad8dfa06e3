"""How a step was read, and its correction in the author's symbols."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from gradproof import _limits
from gradproof._checking.check import check_claim
from gradproof._checking.result import Result, Verdict
from gradproof._errors import InputError, ShapeError
from gradproof._expression import nodes
from gradproof._expression.claims import Claim, Comparison, Optimiser, WellShaped, assumed, bare
from gradproof._expression.nodes import Expr, rewrite, size_names, symbols, walk
from gradproof._expression.operations.arrays import basis
from gradproof._expression.operations.functions import FUNCTIONS
from gradproof._expression.operations.indexing import Cut
from gradproof._expression.sizes import minus
from gradproof._notes.reading.claims import Read
from gradproof._notes.reading.context import Array, Caveat
from gradproof._notes.reading.derivatives import JACOBIAN
from gradproof._notes.reading.optima import Change
from gradproof._notes.reading.tensors import Index
from gradproof._notes.scope.history import Definition
from gradproof._notes.scope.names import Use, spelling
from gradproof._notes.scope.shapes import ROW_VECTOR
from gradproof._notes.syntax.tree import Name
from gradproof._printing.indices import index_sides
from gradproof._printing.latex import latex
from gradproof._printing.names import name_latex
from gradproof._printing.phrases import pieces
from gradproof._printing.text import claim_text, declaration, text
from gradproof._read.sheet import ParsedSheet
from gradproof._refute import Counterexample, refute

_LAYOUT = re.compile(r"\\(?:nonumber|notag)\b|\\(?:label|tag)\{[^{}]*\}")
_STAND_IN = re.compile(r"\\mathrm\{QQ([a-z]+)\}(?:_\{([^{}]*)\})?")
_SUBSCRIPT = re.compile(
    r"(?<=\\sum_\{)[a-z](?==)|(?<=\\delta_\{)[a-z]+(?=[,}])|(?<=[)\]]_\{)[a-z]+(?=\})"
)


def reading(read: Read) -> str:
    """The claim as a sheet would state it."""
    claim = read.claim
    assert claim is not None
    stated = claim_text(bare(claim))
    given = [f"assume({claim_text(each)})" for each in assumed(claim)]
    defined = [
        f"{part.name} = {text(part.args[0])}" for part in walk(*claim.exprs) if part.op == "named"
    ]
    return "; ".join(
        [*map(declaration, symbols(*claim.exprs)), *defined, *given, f"assert {stated}"]
    )


def shapes(read: Read) -> Caveat:
    assert read.claim is not None
    hint = "; ".join(map(declaration, symbols(*read.claim.exprs)))
    return Caveat(f"its shapes are unusual ones: {hint}", hint)


def conditions(read: Read, result: Result) -> tuple[str, ...]:
    """What a reading takes from the document or assumes, and what its proof needs."""
    assert read.claim is not None
    own = [*map(claim_text, assumed(read.claim))] if read.route.solves else []  # the step itself
    needed = [each for each in result.conditions if each not in own]
    return tuple(dict.fromkeys([*_premises(read), *needed]))


def _premises(read: Read) -> list[str]:
    assumed, passages = read.context.assumed, read.scope.survey.passages
    lines = dict.fromkeys(passages[each.position].line for each in read.route.facts)
    solved = ", which it solves" if read.route.solves else ""
    unusual = [kind for kind, is_unusual in assumed.layouts.items() if is_unusual]
    return [
        *(f"line {line}{solved}" for line in lines),
        *assumed.conditions,
        *squares(read),
        *scalars(read),
        *dict.fromkeys(each.words for each in assumed.premises),
        *(f"the {'denominator' if x == JACOBIAN else 'numerator'} layout" for x in unusual),
    ]


def is_plain(read: Read) -> bool:
    """Whether the sides of its claim are those that the author wrote."""
    trees = read.context.outline.trees
    return not (read.route.assumptions or read.route.is_narrowed or isinstance(trees[0], Change))


def failure(read: Read) -> list[str]:
    """What fails, if that is not simply that the sides differ."""
    first, passages = read.context.outline.trees[0], read.scope.survey.passages
    lines = " and ".join(
        dict.fromkeys(f"line {passages[x.position].line}" for x in read.route.facts)
    )
    if isinstance(first, Change):
        uses = (read.context.outline.use(x) for x in first.variables if isinstance(x, Name))
        return [
            f"The sides do not change alike with {' and '.join(f'${spelling(x)}$' for x in uses)}."
        ]
    if read.route.assumptions:
        return [f"It does not {'solve' if read.route.solves else 'follow from'} {lines}."]
    return [f"It is false given {lines}."] if lines else []


def tidy(latex: str) -> str:
    """On one line, without the marks that lay it out."""
    return " ".join(_LAYOUT.sub(" ", latex).split())


def counterexample(claim: WellShaped) -> Result:
    found = refute(claim, steps=_limits.REFUTER_STEPS // 10)
    if not isinstance(found, Counterexample):
        return Result(Verdict.SKIPPED)
    return Result(Verdict.REFUTED, counterexample=found.as_json(), example=found.sentence())


def squares(read: Read) -> list[str]:
    """Matrices that are square only because the step needs them to be."""
    context = read.context
    guessed = [
        each
        for each in context.symbols.arrays.values()
        if each.use.family in context.symbols.guessed
    ]
    return [
        f"{each.name} is square"
        for each in guessed
        if each.name and len(each.axes) == 2 and each.axes[0].root is each.axes[1].root
    ]


def scalars(read: Read) -> list[str]:
    """Capitals that commute only because they were taken for scalars."""
    context = read.context
    found = [
        each.name
        for each in context.symbols.arrays.values()
        if each.use.family in context.symbols.guessed and each.use.capital and not each.depends
        if each.name and len(each.axes) == each.use.depth == 1
    ]
    return [f"each entry of {name} is a scalar" for name in found] if found[1:] else []


def subject(read: Read) -> str:
    """What the correction is."""
    if isinstance(read.claim, Optimiser):
        return "optimum"
    sides = read.claim.exprs if isinstance(read.claim, Comparison) else ()
    side = next((each for each in sides if each.op == "grad"), None)
    if side is None:
        return "right formula"
    if any(isinstance(label, Index) for label in read.labels) or not side.shape:
        return "derivative"
    f = side.args[0]
    return "Hessian" if f.op == "grad" else "Jacobian" if f.shape else "gradient"


def checked(claim: Claim, read: Read | None) -> Result:
    """The engine's verdict, with its correction in the symbols of the reading."""
    exprs = read.claim.exprs if read and read.claim else ()
    names = nodes.definitions(*exprs)
    result = check_claim(claim, names, [each.name for each in (*symbols(*exprs), *names)])
    if read is None or result.verdict is not Verdict.REFUTED:
        return result
    if not is_plain(read):
        return replace(result, reason=" ".join(failure(read)), correct=None, correct_latex=None)
    known = {part.name: part for part in walk(*exprs) if part.op in ("symbol", "named")}
    sheet = ParsedSheet(
        "<diagnosis>", {name: nodes.size(name) for name in size_names(*exprs)} | known
    )
    uses = {array.name: array.use for array in read.context.symbols.arrays.values()}
    uses |= {name: each.use for name, each in read.context.symbols.defined.items()}
    stand_ins = {
        x.name for x in read.arrays if (x.term or x.is_moving or x.slope) and not _is_slope(x)
    }

    def spelled(written: str, is_whole: bool = False) -> str | None:
        """None if it has a stand-in, which the author never wrote."""
        try:
            expr = sheet.formula(written)
        except InputError:
            return None
        shown = walk(expr, into=lambda part: () if part.op == "named" else part.args)
        is_written = stand_ins.isdisjoint(part.name for part in shown if part.op == "symbol")
        return _spelled(expr, uses, read, is_whole) if is_written else None

    parts = [(each.latex and spelled(each.text), each.text) for each in pieces(result.reason)]
    reason = "".join(f"${own}$" if own else written for own, written in parts)
    correct = result.correct and spelled(result.correct, is_whole=True)
    if stand_ins and not all(
        own for (own, _), each in zip(parts, pieces(result.reason), strict=True) if each.latex
    ):
        reason = "The two sides differ."
    reason = " ".join([*failure(read), reason])
    return replace(result, reason=reason, correct=correct and result.correct, correct_latex=correct)


def _is_slope(array: Array) -> bool:
    return array.slope is not None and array.slope[0].term is None


def _spelled(expr: Expr, uses: Mapping[str, Use], read: Read, is_whole: bool) -> str:
    """Typesets the expression with stand-ins for its names, and then puts those in."""
    names = [name for name in uses if name]
    expr = _unpadded(expr)
    disguised = _disguised(expr, {name: f"QQ{_letters(n)}" for n, name in enumerate(names)})
    free = [label.letter for label in read.labels if isinstance(label, Index)]
    taken = [*names, *size_names(expr)]
    letters: dict[str, str] = {}
    if free and len(free) == expr.ndim:
        probe, written = index_sides(nodes.symbol("QQ", expr.shape), disguised, taken)
        letters = _swapped(re.findall("[a-z]'*", probe.partition("_")[2]), free)
    else:
        written = latex(disguised, taken)
        if read.labels == ROW_VECTOR and is_whole:
            written = rf"\left({written}\right)^{{\top}}"
    stacked: dict[str, str] = {}
    slopes = {each.name: each.slope for each in read.arrays}

    def renamed(subscript: str) -> list[str]:
        return [letters.get(each, each) for each in re.findall(r"[a-z]'*|\d+", subscript)]

    def put_in(match: re.Match[str]) -> str:
        name = names[[_letters(n) for n in range(len(names))].index(match[1])]
        use, indices = uses[name], renamed(match[2] or "")
        if slope := slopes.get(name):
            below = _with_indices(slope[1], indices)
            return rf"\frac{{\partial {spelling(slope[0].use)}}}{{\partial {below}}}"
        if not indices and use.slots and name[0].isupper() and not use.capital:
            stacked[name_latex(name)] = _with_indices(use, ["i"])
            return name_latex(name)
        return _with_indices(use, indices) + _arguments(
            read.context.symbols.defined.get(name), read
        )

    written = _SUBSCRIPT.sub(lambda match: "".join(renamed(match[0])), written)
    written = _STAND_IN.sub(put_in, written)
    legend = [
        rf",\quad \text{{row }} i \text{{ of }} {whole} \text{{ is }} {row}"
        for whole, row in stacked.items()
    ]
    return written + "".join(legend if is_whole else [])


def _unpadded(expr: Expr) -> Expr:
    """With `pad(w[1:], (1, 0))` as authors write it: w, times a mask that is 0 in entry 0."""

    def within(ops: Container[str]) -> Callable[[Expr], tuple[Expr, ...]]:
        return lambda part: part.args if part.op in ops else ()

    def whole(x: Expr) -> Expr:
        if (body := nodes.unnamed(x)).op in FUNCTIONS and x.shape:
            return nodes.elementwise(body.op, *map(whole, body.args))
        is_tail = body.op == "slice" and body.data == (Cut(1, minus(body.args[0].shape[0], 1)),)
        return body.args[0] if is_tail else x

    def rule(masks: Container[Expr], _: Expr, part: Expr) -> Expr:
        with suppress(ShapeError):  # not all of it is a tail
            if (part.op, part.data) == ("pad", ((1, 0),)):
                mask, inner = (masked := (1 - basis(part.shape[0], 0)) * whole(part.args[0])).args
                return inner if mask in masks else masked
        return part

    product = expr.args[0] if expr.op == "div" else expr
    factors = walk(product, into=within(("mul", "neg")))  # a mask among these need not be repeated
    bare = rewrite(expr, partial(rule, factors), into=within(FUNCTIONS))
    return rewrite(bare, partial(rule, ()), into=within((*FUNCTIONS, "matmul")))


def _arguments(definition: Definition | None, read: Read) -> str:
    names = [
        each for each in (definition and definition.parameters) or () if isinstance(each, Name)
    ]
    uses = [read.context.scope.survey.alphabet.use(name) for name in names]
    written = [
        _with_indices(use, [each for each in use.slots if isinstance(each, str)]) for use in uses
    ]
    if definition and definition.use.family.endswith("_given") and len(written) > 1:
        written[:2] = [rf"{written[0]} \mid {written[1]}"]
    return f"({', '.join(written)})" if written else ""


def _with_indices(use: Use, indices: list[str]) -> str:
    written = spelling(use)
    if not indices:
        return written
    written = f"{{{written}}}" if "_" in written else written
    if use.upper:
        lower = f"_{{{''.join(indices[1:])}}}" * (len(indices) > 1)
        return f"{{{written}{lower}^{{({indices[0]})}}}}"
    return f"{written}_{{{''.join(indices)}}}"


def _swapped(printed: list[str], wanted: list[str]) -> dict[str, str]:
    """A permutation of letters that turns the printed ones into the author's."""
    letters = dict(zip(printed, wanted, strict=False))
    spare = [letter for letter in printed if letter not in wanted]
    return letters | dict(
        zip((each for each in wanted if each not in printed), spare, strict=False)
    )


def _letters(number: int) -> str:
    return "".join(chr(ord("a") + int(digit)) for digit in str(number))


def _disguised(expr: Expr, names: Mapping[str, str]) -> Expr:
    def renamed(_: Expr, part: Expr) -> Expr:
        if part.op == "symbol":
            return nodes.symbol(names.get(part.name, part.name), part.shape, part.domain)
        return (
            nodes.named(names.get(part.name, part.name), *part.args) if part.op == "named" else part
        )

    return rewrite(expr, renamed)
