"""How a step was read, and its correction in the author's symbols."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from gradproof._checking.check import check_claim
from gradproof._checking.result import Result
from gradproof._errors import InputError, ShapeError
from gradproof._expression import nodes
from gradproof._expression.claims import Claim, Comparison, Optimiser
from gradproof._expression.nodes import Expr, rewrite, size_names, symbols, walk
from gradproof._expression.operations.arrays import basis
from gradproof._expression.operations.functions import FUNCTIONS
from gradproof._expression.operations.indexing import Cut
from gradproof._expression.sizes import minus
from gradproof._notes.reading.claims import Read
from gradproof._notes.reading.context import Caveat
from gradproof._notes.reading.derivatives import JACOBIAN
from gradproof._notes.reading.tensors import Index
from gradproof._notes.scope.history import Definition
from gradproof._notes.scope.names import Use, spelling
from gradproof._notes.scope.shapes import ROW_VECTOR
from gradproof._notes.syntax.tree import Name
from gradproof._printing.indices import index_sides
from gradproof._printing.latex import latex
from gradproof._printing.names import name_latex
from gradproof._printing.text import claim_text, declaration, text
from gradproof._read.sheet import ParsedSheet

_STAND_IN = re.compile(r"\\mathrm\{QQ([a-z]+)\}(?:_\{([^{}]*)\})?")
_CONDITIONAL = re.compile(r"\b([A-Za-z]+)_(\w+)_given\b")
_SUBSCRIPT = re.compile(
    r"(?<=\\sum_\{)[a-z](?==)|(?<=\\delta_\{)[a-z]+(?=[,}])|(?<=[)\]]_\{)[a-z]+(?=\})"
)


def sentence(clause: str) -> str:
    """With a capital, unless it begins with a name."""
    first, second, *_ = (*clause.split(), "", "")
    clause = _CONDITIONAL.sub(r"\1(\2 | ...)", clause)
    is_name = "_" in first or (second in ("is", "with", "has") and first not in ("it", "this"))
    return f"{clause if is_name else clause[0].upper() + clause[1:]}."


def reading(read: Read) -> str:
    """The claim as a sheet would state it."""
    claim = read.claim
    assert claim is not None
    stated = claim_text(claim)
    defined = [
        f"{part.name} = {text(part.args[0])}" for part in walk(*claim.exprs) if part.op == "named"
    ]
    return "; ".join([*map(declaration, symbols(*claim.exprs)), *defined, f"assert {stated}"])


def shapes(read: Read) -> Caveat:
    assert read.claim is not None
    hint = "; ".join(map(declaration, symbols(*read.claim.exprs)))
    return Caveat(f"its shapes are unusual ones: {hint}", hint)


def layouts(read: Read) -> list[str]:
    unusual = [kind for kind, is_unusual in read.context.layouts.items() if is_unusual]
    return [f"the {'denominator' if kind == JACOBIAN else 'numerator'} layout" for kind in unusual]


def squares(read: Read) -> list[str]:
    """Matrices that are square only because the step needs them to be."""
    context = read.context
    guessed = [each for each in context.arrays.values() if each.use.family in context.guessed]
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
        for each in context.arrays.values()
        if each.use.family in context.guessed and each.use.capital and not each.depends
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
    if result.correct is None or read is None:
        return result
    known = {part.name: part for part in walk(*exprs) if part.op in ("symbol", "named")}
    scope = {name: nodes.size(name) for name in size_names(*exprs)} | known
    try:
        correct = ParsedSheet("<correction>", scope).formula(result.correct)
    except InputError:
        return result
    uses = {array.name: array.use for array in read.context.arrays.values()}
    uses |= {name: each.use for name, each in read.context.defined.items()}
    return replace(result, correct_latex=_spelled(correct, uses, read))


def _spelled(expr: Expr, uses: Mapping[str, Use], read: Read) -> str:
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
        if read.labels == ROW_VECTOR:
            written = rf"\left({written}\right)^{{\top}}"
    stacked: dict[str, str] = {}

    def renamed(subscript: str) -> list[str]:
        return [letters.get(each, each) for each in re.findall(r"[a-z]'*|\d+", subscript)]

    def put_in(match: re.Match[str]) -> str:
        name = names[[_letters(n) for n in range(len(names))].index(match[1])]
        use, indices = uses[name], renamed(match[2] or "")
        if not indices and use.slots and name[0].isupper() and not use.capital:
            stacked[name_latex(name)] = _with_indices(use, ["i"])
            return name_latex(name)
        return _with_indices(use, indices) + _arguments(read.context.defined.get(name), read)

    written = _SUBSCRIPT.sub(lambda match: "".join(renamed(match[0])), written)
    written = _STAND_IN.sub(put_in, written)
    legend = [
        rf",\quad \text{{row }} i \text{{ of }} {whole} \text{{ is }} {row}"
        for whole, row in stacked.items()
    ]
    return written + "".join(legend)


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
