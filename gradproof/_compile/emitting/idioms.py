"""Turns each operation into the library call that computes it.

What is left is leaves, operators, loops and `code` nodes.
"""

from __future__ import annotations

from collections.abc import Sequence

from gradproof._compile.emitting import indexing
from gradproof._compile.emitting.code import axes_text, code, slots, view
from gradproof._compile.emitting.compositions import (
    by_softmax_kernel,
    composed,
    log_p_diagonal,
    plain_softmaxes,
    without_transpose,
)
from gradproof._compile.internal import LOWEST
from gradproof._compile.targets.target import Target
from gradproof._compile.tensors.entries import REDUCTIONS, SOFTMAXES
from gradproof._expression.nodes import Expr, node, size, walk, with_args
from gradproof._expression.operations.arrays import inv
from gradproof._expression.operations.functions import COMPARISONS, FUNCTIONS, OPERATORS, not_equal
from gradproof._expression.operations.matrices import eigenvectors
from gradproof._expression.sizes import Floor
from gradproof._indexed.labelled import permuted

_SPELLINGS = {
    "permute": "{0:atom}.transpose({order})",
    "polygamma": "$special.polygamma({order}, {0})",
    "tensordot": "$xp.tensordot({0}, {1}, axes={axes})",
    "diag": "$xp.diag({0})",
    "inv": "$xp.linalg.inv({0})",
    "det": "$xp.linalg.det({0})",
    "solve": "$xp.linalg.solve({0}, {1})",
    "logdet": "$_logdet({0})",
    "cholesky": "$xp.linalg.cholesky($_symmetric({0}))",
    "eigvalsh": "$xp.linalg.eigvalsh($_symmetric({0}))",
    "eigh": "$xp.linalg.eigh($_symmetric({0}))",
    "pinv": "$_pinv({0})",
    "spacing": "$_spacing({0})",
    "gram": "$_gram({0}, {1})",
}
_STEMS = {
    "abs": "magnitude",
    "cholesky": "factor",
    "eigvalsh": "eigenvalues",
    "inv": "inverse",
    "solve": "solution",
    "sqrt": "root",
    "where": "chosen",
}
_LIMITS = {"lowest": "min", "epsilon": "eps", "tiny": "tiny"}
_VIEWS = ("expand", "block", "transpose")


class Idioms:
    """For one function, whose results are `roots`. New arrays take the type and place of `like`."""

    def __init__(self, target: Target, like: Expr, roots: Sequence[Expr]) -> None:
        self._target = target
        self._like = like
        self._done: dict[Expr, Expr] = {}
        self._numbers: set[Expr] = set()  # results that are Python numbers, not arrays
        self._nodes = set(walk(*roots))
        self._plain = plain_softmaxes(self._nodes) if target.has_softmax else set()
        scores = (p.args[0].shape for p in self._nodes if p.op in SOFTMAXES and p.data.axes == (1,))
        self._by_columns = {shape for shape in scores if len(set(shape)) == len(shape) == 2}

    def __call__(self, expr: Expr) -> Expr:
        for part in walk(expr, into=lambda part: () if part in self._done else part.args):
            if part not in self._done:
                helper = by_softmax_kernel(part, self._plain) or log_p_diagonal(part)
                helper = helper or composed(part) or indexing.respelled(part)
                self._done[part] = self(helper) if helper else self._laid_out(part)
        return self._done[expr]

    def array(self, expr: Expr) -> Expr:
        """The code for `expr`, as an array even if it is a constant."""
        result = self(expr)
        if result not in self._numbers:
            return result
        like = self._target.like.replace("{0", "{1")
        return code(f"$xp.asarray({{0}}, {like})", (), result, self._like, stem="constant")

    def _laid_out(self, part: Expr) -> Expr:
        """Products, and arrays shaped like the scores of a softmax, in the fast layout."""
        if self._target.copies_transposes and (swapped := without_transpose(part)):
            return self(swapped)
        template = self._target.spellings.get("by_columns")
        if template and part.op == "matmul" and part.ndim == 2 and self._is_turned(part):
            left, right = (self(permuted(arg, (1, 0))) for arg in part.args)
            return view("{0:atom}.T", part.shape, right @ left)
        if template and part.op == "block" and part.shape in self._by_columns:
            return code(template, part.shape, self._translated(part), stem="block")
        return self._translated(part)

    def _is_turned(self, product: Expr) -> bool:
        """Whether it gives such an array, or sums one over its rows.

        BLAS shares a product between threads best when the classes are its last axis.
        """
        left, right = (arg.shape for arg in product.args)
        sums_rows = left[::-1] in self._by_columns and right not in self._by_columns
        return sums_rows or product.shape in self._by_columns

    def _translated(self, part: Expr) -> Expr:
        match part.op:
            case "symbol" | "rows":
                return part
            case "size" if isinstance(quotient := part.data, Floor):
                template = f"({{0:atom}} // {quotient.below})"
                return self._number(code(template, (), self(size(quotient.above)), stem="count"))
            case "number" | "size":
                return self._number(part)
            case "pi" | "nan" | "inf":
                return self._number(code(f"$math.{part.op}", ()))
            case "lowest" | "epsilon" | "tiny":
                template = f"$xp.finfo({{0:atom}}.dtype).{_LIMITS[part.op]}"
                return self._number(code(template, (), self._like, stem=part.op))
            case "absent":
                return self(LOWEST / 1024)
            case "eye" | "ones" | "zeros" | "basis" | "arange":
                return self._filled(part)
            case "code":
                return with_args(part, map(self.array, part.args))
            case "verbatim":
                return node("code", tuple(map(self, part.args)), part.shape, part.data)
            case "matmul" | "loop" | "summed" | "closure" | "call" | "item" | "store" | "filled":
                return with_args(part, map(self, part.args))
            case "solve" if inverse := self._inverse(part.args[0]):
                return self(inverse @ part.args[1])
            case "eigvalsh" | "eigenvectors" if eigenvectors(*part.args) in self._nodes:
                both = code(self._spelling("eigh"), (), self.array(*part.args), stem="spectrum")
                template = f"{{0:atom}}[{int(part.op == 'eigenvectors')}]"
                return code(template, part.shape, both, stem=_STEMS.get(part.op, part.op))
        if part.op in FUNCTIONS:
            return self._elementwise(part)
        if part.op in indexing.CALLED:
            return indexing.called(part, list(map(self.array, part.args)), self._target, self)
        if part.op in _VIEWS or (part.op == "sum" and _drops_units(part)):
            return self._view(part, self.array(part.args[0]))
        stem = _STEMS.get(part.op, "total" if part.op == "sum" else part.op)
        return code(self._template(part), part.shape, *map(self.array, part.args), stem=stem)

    def _inverse(self, matrix: Expr) -> Expr | None:
        """Its inverse, if the function computes that in any case."""
        if inv(matrix) in self._nodes:
            return inv(matrix)
        turned = inv(permuted(matrix, (1, 0)))
        return turned.T if turned in self._nodes else None

    def _number(self, result: Expr) -> Expr:
        self._numbers.add(result)
        return result

    def _template(self, part: Expr) -> str:
        if part.op == "sum":
            return (
                f"{{0:atom}}.sum(axis={axes_text(part.data.axes)})"
                if part.shape
                else "{0:atom}.sum()"
            )
        if part.op in REDUCTIONS:
            name = "xp.amax" if part.op == "peak" else "_norm"
            return f"${name}({{0}}, axis={axes_text(part.data.axes)})"
        if part.op == "grams":
            return f"$_grams({{0}}, {{1}}{', symmetric=True' * part.data})"
        if part.op != "einsum":
            return self._spelling(part.op)
        if axes := _tensordot_axes(*part.data):
            return self._spelling("tensordot", axes=axes)
        return f'$xp.einsum("{",".join(part.data[0])}->{part.data[1]}", {slots(part.args)})'

    def _view(self, part: Expr, array: Expr) -> Expr:
        if part.op == "transpose":
            order = self._spelling("permute", order=axes_text(part.data))
            return view("{0:atom}.T" if part.ndim == 2 else order, part.shape, array)
        if part.op == "block":
            return view(f"{{0:atom}}[{':, ' * part.data}{{1}}]", part.shape, array, part.args[1])
        axes, entry = (part.data, "None") if part.op == "expand" else (part.data.axes, "0")
        entries = (entry if axis in axes else ":" for axis in range(max(axes) + 1))
        return view(f"{{0:atom}}[{', '.join(entries)}]", part.shape, array)

    def _filled(self, part: Expr) -> Expr:
        extents = [self(size(n)) for n in part.shape[: 1 if part.op == "eye" else None]]
        like = self._target.like.replace("{0", f"{{{len(extents)}")
        shape = (
            slots(extents) if part.op != "ones" and part.op != "zeros" else _shape_slots(extents)
        )
        template = f"$xp.{part.op}({shape}, {like})"
        if part.op == "basis":
            template = f"$xp.eye({part.data + 1}, {shape}, {like})[{part.data}]"
        if part.op == "arange":
            template = f"$_exact({template})"
        stem = "identity" if part.op == "eye" else part.op
        return code(template, part.shape, *extents, self._like, stem=stem)

    def _elementwise(self, part: Expr) -> Expr:
        function, stem = FUNCTIONS[part.op], _STEMS.get(part.op, part.op)
        if part.op in COMPARISONS:
            truth = self._condition(part)
            cast = f"{{0:atom}}.{self._target.astype}({{1:atom}}.dtype)"
            return code(cast, part.shape, truth, self._like, stem="indicator")
        if part.op in OPERATORS:
            return self._operator(part)
        if part.op in ("log", "sqrt") and _is_plainly_positive(part.args[0]):
            return self._number(code(f"$math.{part.op}({{0}})", (), self(part.args[0]), stem=stem))
        if function.stable or not function.library:  # the module defines it from its recipe
            call = f"$_{part.op}({slots(part.args)})"
            return code(call, part.shape, *map(self.array, part.args), stem=stem)
        if part.op == "polygamma":
            template = self._spelling("polygamma", order=str(part.args[0].value))
            return code(template, part.shape, self.array(part.args[1]), stem=stem)
        library = function.library
        name = library if library.startswith("special.") else f"xp.{library}"
        template = self._target.spellings.get(library, f"${name}({slots(part.args)})")
        return code(template, part.shape, *self._arguments(part), stem=stem)

    def _arguments(self, call: Expr) -> list[Expr]:
        condition = [self._condition(call.args[0])] if call.op == "where" else []
        given = call.args[len(condition) :]
        typed = any(self(arg) not in self._numbers for arg in given)
        as_they_are = typed and (self._target.takes_numbers or condition)
        return [*condition, *map(self if as_they_are else self.array, given)]

    def _operator(self, part: Expr) -> Expr:
        args = [self(arg) for arg in part.args]
        if all(arg in self._numbers for arg in args):
            risky = {"div": part.args[-1], "pow": part.args[0]}.get(part.op)
            if risky and not _is_plainly_positive(risky):  # Python would raise, or go complex
                return with_args(part, [self.array(part.args[0]), args[1]])
            return self._number(with_args(part, args))
        if part.op == "mul":
            for truth, other in (part.args, part.args[::-1]):
                if _is_comparison(truth) and self(other) not in self._numbers:  # it needs no cast
                    return with_args(part, [self(other), self._condition(truth)])
        return with_args(part, map(self._beside_array, args))

    def _beside_array(self, arg: Expr) -> Expr:
        """A product of sizes may be too large for the library's integers."""
        template = self._target.spellings.get("large_integer")
        is_product = arg in self._numbers and arg.op in ("mul", "pow")
        return code(template, (), arg, stem="count") if template and is_product else arg

    def _condition(self, part: Expr) -> Expr:
        """The truth value of `part != 0`."""
        if part.op in _VIEWS and _is_comparison(part):
            return self._view(part, self._condition(part.args[0]))
        template = self._target.spellings.get("truth")
        if template and part.shape and part.op not in COMPARISONS:
            return code(template, part.shape, self(part), stem="mask")
        test = part if part.op in COMPARISONS else not_equal(part, 0)
        left, right = test.args
        return with_args(
            test, [(self.array if self(right) in self._numbers else self)(left), self(right)]
        )

    def _spelling(self, operation: str, **options: str) -> str:
        template = self._target.spellings.get(operation, _SPELLINGS[operation])
        for name, option in options.items():
            template = template.replace(f"{{{name}}}", option)
        return template


def _shape_slots(extents: Sequence[Expr]) -> str:
    return slots(extents) if len(extents) == 1 else f"({slots(extents)})"


def _drops_units(total: Expr) -> bool:
    return all(total.args[0].shape[axis] == 1 for axis in total.data.axes)


def _is_comparison(part: Expr) -> bool:
    while part.op in _VIEWS:
        part = part.args[0]
    return part.op in COMPARISONS


def _is_plainly_positive(constant: Expr) -> bool:
    plain = ("number", "size", "pi", "epsilon", "whole", "add", "mul", "div", "pow", "sqrt")
    return all(p.op in plain and (p.value is None or p.value > 0) for p in walk(constant))


def _tensordot_axes(inputs: tuple[str, ...], output: str) -> str | None:
    """The axes that make this einsum a tensordot, which BLAS runs."""
    if len(inputs) != 2 or any(len(set(letters)) < len(letters) for letters in inputs):
        return None
    inner = [letter for letter in inputs[0] if letter in inputs[1]]
    if "".join(letter for letter in "".join(inputs) if letter not in inner) != output:
        return None
    return str(tuple([letters.index(letter) for letter in inner] for letters in inputs))
