"""LaTeX for expressions that are already in matrix or index notation."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from gradproof._expression.nodes import Expr, size, walk
from gradproof._expression.operations import OPERATIONS, POSITIONAL
from gradproof._expression.operations.functions import COMPARISONS, FUNCTIONS
from gradproof._expression.operations.signatures import Along
from gradproof._expression.operations.unknowns import Unknown, unknown_of
from gradproof._expression.sizes import Floor, Polynomial, Size, as_floor, minus
from gradproof._indexed.formulas import atom_of
from gradproof._indexed.index import Index
from gradproof._printing.indexing import options, subscripts
from gradproof._printing.letters import choose_letters
from gradproof._printing.notation import symbol_binding, symbol_latex
from gradproof._printing.terms import Binding, Piece, Term, bracket, fraction, is_tall, juxtapose
from gradproof._printing.text import shown_args, text

RELATIONS = {"<": "<", "<=": r"\le", ">": ">", ">=": r"\ge", "==": "=", "!=": r"\ne"}

_ONES = Piece(r"\mathbf{1}")


def typeset(roots: Sequence[Expr], names: Iterable[str] = ()) -> list[str]:
    """The roots, with one choice of letters that avoids `names`."""
    setter = _Typesetter(choose_letters(roots, names))
    for part in walk(*roots, into=shown_args):
        setter.add(part)
    return [setter.piece(root).text for root in roots]


class _Typesetter:
    def __init__(self, letters: Mapping[Index, str]) -> None:
        self._letters = letters
        self._terms: dict[Expr, Term] = {}

    def piece(self, part: Expr) -> Piece:
        return self._terms[part].piece()

    def add(self, part: Expr) -> None:
        """Typeset a node whose arguments have been added."""
        made = self._product(part) or self._single(part)
        if isinstance(made, Piece):
            made = Term(array=made) if part.shape else Term(above=(made,))
        self._terms[part] = made

    def _product(self, part: Expr) -> Term | None:
        terms = [self._terms[arg] for arg in shown_args(part)]
        match part.op, [term.array for term in terms]:
            case "number", _:
                return _number(part)
            case "neg", _:
                return -terms[0]
            case "mul", [Piece() as left, Piece() as right]:
                return terms[0].times(terms[1], _entrywise(left, r"\odot", right))
            case "mul", _:
                return terms[0].times(terms[1])
            case "div", [_, None]:
                return terms[0].times(terms[1].reciprocal())
            case "matmul" | "outer", [Piece() as left, Piece() as right]:
                left = left if part.shape else left.raised(r"\top")
                product = juxtapose([left, right.raised(r"\top") if part.op == "outer" else right])
                term = terms[0].times(terms[1], product)
                return (
                    term if part.shape else replace(term, above=(*term.above, product), array=None)
                )
            case "transpose" | "expand", [Piece() as array]:
                flipped = part.op == "transpose" or part.data == (0,)
                return replace(terms[0], array=array.raised(r"\top") if flipped else array)
        return None

    def _single(self, part: Expr) -> Piece:
        args = [self.piece(arg) for arg in shown_args(part) if part.op not in ("add", "sub")]
        match part.op:
            case "add" | "sub":
                return self._sum(part)
            case "div" if part.ndim > 1:
                return _entrywise(args[0], r"\oslash", args[1])
            case "div":
                return fraction(args[0].text, args[1].text)
            case "pow":
                exponent = args[1].at_least(Binding.OPEN) if part.args[0].shape else args[1].text
                return args[0].raised(r"\odot " * bool(part.args[0].shape) + exponent)
            case "inv":
                return args[0].raised("-1")
            case "pinv":
                return args[0].raised("+")
            case "expand":
                return args[0]
            case "where":
                return self._cases(part)
            case "grad" | "partial":
                return self._derivative(part)
            case "function":
                return Piece(function_latex(part.data))
            case "unknown" | "applied" if function := unknown_of(part):
                return Piece(function_latex(function) + bracket(args[-1].text))
            case "expectation" | "variance" | "covariance":
                return _moment(part, args)
            case "entry" | "over" | "tabulated":
                return self._indexed(part, args)
            case "norm" | "norm1":
                order = "1" if part.op == "norm1" else "F" if part.args[0].ndim > 1 else "2"
                order = "1,1" if order == "1" and part.args[0].ndim > 1 else order
                return Piece(rf"\left\|{args[0].text}\right\|_{{{order}}}")
        if part.op in POSITIONAL or part.op in ("lookup", "one_hot"):
            return _indexing(part, args)
        return _call(part, args) if args else _leaf(part)

    def _sum(self, part: Expr) -> Piece:
        left, right = (self._terms[arg] for arg in part.args)
        minus = right.negative != (part.op == "sub")
        added = right.magnitude().at_least(Binding.ENTRYWISE)
        return Piece(f"{left.piece().text} {'-' if minus else '+'} {added}", Binding.SUM)

    def _cases(self, part: Expr) -> Piece:
        test, taken, otherwise = part.args
        if test.op in COMPARISONS:
            relation = f" {RELATIONS[COMPARISONS[test.op]]} "
            condition = relation.join(self.piece(arg).text for arg in test.args)
        else:
            condition = rf"{self.piece(test).text} \ne 0"
        return Piece(
            rf"\begin{{cases}} {self.piece(taken).text} & \text{{if }} {condition} \\ "
            rf"{self.piece(otherwise).text} & \text{{otherwise}} \end{{cases}}",
            Binding.OPEN,
        )

    def _derivative(self, part: Expr) -> Piece:
        f, variables = part, list[Expr]()
        while f.op == part.op:
            f, variables = f.args[0], [f.args[1], *variables]
        order = f"^{{{len(variables)}}}" * (len(variables) > 1)
        operand, names = self.piece(f), [self.piece(variable).text for variable in variables]
        alike = all(variable is variables[0] for variable in variables)
        if alike and variables[0].shape and not f.shape:
            operator = rf"\nabla_{{{names[0]}}}{order}"
        else:
            below = r"\, ".join(rf"\partial {name}" for name in names)
            if alike and order:
                below = rf"\partial {self.piece(variables[0]).at_least(Binding.ATOM)}{order}"
            if f.op in ("symbol", "named", "entry"):
                return fraction(rf"\partial{order} {operand.text}", below)
            operator = fraction(rf"\partial{order}", below).text
        return Piece(f"{operator} {operand.at_least(Binding.ATOM)}", Binding.OPEN)

    def _indexed(self, part: Expr, args: Sequence[Piece]) -> Piece:
        letters = [self._letters.get(each) or str(each + 1) for each in part.data]
        subscript = ("," if any(each.isdigit() for each in letters) else "").join(letters)
        match part.op:
            case "entry" if atom_of(part, "eye"):
                return Piece(rf"\delta_{{{subscript}}}")
            case "tabulated":
                return Piece(rf"\left[{args[0].text}\right]_{{{subscript}}}")
            case "over":
                bounds = rf"\sum_{{{subscript}=1}}^{{{_size(part.data[0].size)}}}"
                return Piece(f"{bounds} {args[0].at_least(Binding.OPEN)}", Binding.OPEN)
        bare = part.args[0].op in ("symbol", "named") and not re.search(r"_\{|\)$", args[0].text)
        if bare:
            return Piece(f"{args[0].text}_{{{subscript}}}", args[0].binding)
        return Piece(f"{bracket(args[0].text)}_{{{subscript}}}")


def function_latex(function: Unknown) -> str:
    """A derivative has primes, or is a gradient, a Hessian, or D for one that gives an array."""
    name, order = symbol_latex(function.name), function.order
    if not order:
        return name
    if not function.takes and not function.gives:
        name = f"({name})" if re.search(r"\^|'_", name) else name
        return name + ("'" * order if order < 4 else f"^{{({order})}}")
    operator = r"\mathrm{D}" if function.gives else r"\nabla"
    return f"{operator}^{{{order}}} {name}" if order > 1 else f"{operator} {name}"


def _moment(part: Expr, args: Sequence[Piece]) -> Piece:
    is_single = len(set(shown_args(part))) == 1 and (part.shape or part.op != "covariance")
    inside = args[0].text if is_single else ", ".join(arg.text for arg in args)
    if part.op == "expectation":
        return Piece(
            r"\mathbb{E}" + (rf"\left[{inside}\right]" if is_tall(inside) else f"[{inside}]")
        )
    return Piece(rf"\operatorname{{{'Var' if part.op == 'variance' else 'Cov'}}}{bracket(inside)}")


def _entrywise(left: Piece, operator: str, right: Piece) -> Piece:
    def operand(piece: Piece) -> str:
        chained = piece.binding == Binding.ENTRYWISE and r"\oslash" not in piece.text + operator
        return piece.text if chained else piece.at_least(Binding.RAISED)

    return Piece(f"{operand(left)} {operator} {operand(right)}", Binding.ENTRYWISE)


def _number(part: Expr) -> Term:
    written = text(part).removeprefix("-")
    above, _, below = written.partition("/")
    digits, _, exponent = above.partition("e")
    pieces = [Piece(digits, plain=True)]
    pieces += [Piece("10", plain=True).raised(exponent)] * bool(exponent)
    above_pieces = () if written == "1" else tuple(pieces)
    return Term(part.data < 0, above_pieces, (Piece(below, plain=True),) * bool(below))


def _size(extent: Size) -> str:
    if whole := as_floor(extent):
        return _floor(*whole)
    if isinstance(extent, Polynomial):
        return typeset([size(extent)])[0]
    return symbol_latex(extent) if isinstance(extent, str) else str(extent)


def _leaf(part: Expr) -> Piece:
    match part.op:
        case "pi":
            return Piece(r"\pi", plain=True)
        case "eye":
            return Piece(f"I_{{{_size(part.shape[0])}}}")
        case "arange":
            return Piece(rf"(0, \dots, {_size(minus(part.shape[0], 1))})")
        case "basis":
            return Piece(rf"\mathbf{{e}}_{{{part.data + 1}}}")
        case "ones":
            return juxtapose([_ONES, _ONES.raised(r"\top")]) if part.ndim == 2 else _ONES
        case "zeros":
            return Piece(r"\mathbf{0}")
        case "size" if isinstance(part.data, Floor):
            return Piece(_floor(part.data.above, part.data.below))
    return Piece(symbol_latex(part.name), symbol_binding(part.name), plain=not part.shape)


def _floor(above: Size, below: int) -> str:
    return rf"\left\lfloor {fraction(_size(above), str(below)).text} \right\rfloor"


def _indexing(part: Expr, args: Sequence[Piece]) -> Piece:
    """Square brackets hold NumPy's subscripts, which count from 0."""
    texts, first = [arg.text for arg in args], args[0].at_least(Binding.ATOM)
    match part.op:
        case "slice":
            inside = subscripts(part.data, part.args[0].shape, _size).replace(":", "{:}")
            return Piece(f"{first}[{inside}]")
        case "lookup":
            return Piece(f"{first}[{texts[1]}]")
        case "one_hot":
            return Piece(rf"\operatorname{{onehot}}{bracket(texts[0])}")
        case "kron":
            return _entrywise(args[0], r"\otimes", args[1])
        case "concatenate" | "stack" if part.ndim <= 2:
            is_rows = part.op == "stack" and part.ndim == 2 and part.data == 0
            cells = [arg.raised(r"\top").text for arg in args] if is_rows else texts
            inside = (" & " if part.data else r" \\ ").join(f"{{{cell}}}" for cell in cells)
            return Piece(rf"\begin{{bmatrix}} {inside} \end{{bmatrix}}")
    worded = (re.sub(r'^axis|^"(\w+)"$', _in_words, each) for each in options(part, _size))
    operator = OPERATIONS[part.op].latex or rf"\operatorname{{{part.op}}}"
    return Piece(operator + bracket(", ".join([*texts, *worded])))


def _in_words(found: re.Match[str]) -> str:
    return rf"\mathrm{{{found[1] or found[0]}}}"


def _along(axes: tuple[int, ...], x: Expr) -> str:
    lines = {(): "entries", (0,): "columns", (1,): "rows"}.get(axes) if x.ndim <= 2 else None
    return rf"_{{\mathrm{{{lines or 'axis=' + ','.join(map(str, axes))}}}}}"


def _call(part: Expr, args: Sequence[Piece]) -> Piece:
    texts = [arg.text for arg in args]
    function = FUNCTIONS.get(part.op)
    if function and function.latex:
        template = function.latex
        if not any(map(is_tall, texts)) and "|" not in template:
            template = template.replace(r"\left", "").replace(r"\right", "")
        return Piece(template.format(*texts), Binding.RAISED if part.op == "sqrt" else Binding.ATOM)
    operation = OPERATIONS.get(part.op)
    operator = (operation and operation.latex) or rf"\operatorname{{{part.op}}}"
    if isinstance(part.data, Along) and len(part.data.axes) < part.args[0].ndim:
        operator += _along(part.data.axes, part.args[0])
    elif part.op == "argmax" and part.shape:
        operator += _along((part.data,), part.args[0])
    elif (
        isinstance(part.data, Along) and part.ndim > 1
    ):  # a bare softmax of a matrix would be read by rows
        operator += r"_{\mathrm{all}}"
    return Piece(operator + bracket(", ".join(texts)))
