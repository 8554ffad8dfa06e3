"""Turns each operation into the library call or the helper that computes it accurately.

What is left is leaves, operators and `code` nodes, whose data is a template for the emitter.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

from gradproof._compile.targets.target import Target
from gradproof._expression.arrays import inv
from gradproof._expression.functions import COMPARISONS, FUNCTIONS, OPERATORS, absolute, not_equal
from gradproof._expression.nodes import Expr, node, size, walk, with_args
from gradproof._expression.shapes import Shape

_SPELLINGS = {
    "cast": "{0:atom}.astype({1:atom}.dtype)",
    "permute": "{0:atom}.transpose({order})",
    "polygamma": "$special.polygamma({order}, {0})",
    "row_scores": "{0}",
    "tensordot": "$xp.tensordot({0}, {1}, axes={axes})",
}
_PLAIN = {
    "diag": "$xp.diag({0})",
    "inv": "$xp.linalg.inv({0})",
    "det": "$xp.linalg.det({0})",
    "solve": "$xp.linalg.solve({0}, {1})",
    "logdet": "$_logdet({0})",
    "gram": "$_gram({0}, {1})",
}
_SOFTMAX_METHODS = {"softmax": "p", "log_softmax": "log_p", "logsumexp": "logsumexp"}
_LEAVES = ("symbol", "number", "size", "rows")


def code(template: str, shape: Shape, *args: Expr, stem: str = "part") -> Expr:
    """A call or an index. `stem` names its variable, if it needs one."""
    return node("code", args, shape, (template, stem))


def recipe_name(op: str) -> str:
    return f"_{op}"


class Idioms:
    """`like` is an argument whose type and device new arrays take.

    `inverses` are computed in any case, so a product with one is cheaper than a solve.
    """

    def __init__(self, target: Target, like: Expr, inverses: Collection[Expr] = ()) -> None:
        self._inverses = inverses
        self._target = target
        self._like = like
        self._done: dict[Expr, Expr] = {}
        self._numbers: set[Expr] = set()  # results that are Python numbers, not arrays

    def __call__(self, expr: Expr) -> Expr:
        for part in walk(expr, into=lambda part: () if part in self._done else part.args):
            if part not in self._done:
                self._done[part] = self._accurate(part) or self._translated(part)
        return self._done[expr]

    def _accurate(self, part: Expr) -> Expr | None:
        """A helper for a composition that loses digits, or overflows, when taken in steps."""
        inner = part.args[-1] if part.args else part
        if part.op == "sub" and part.args[0].value == 1 and inner.op == "softmax":
            return self._method(inner, "complement")
        if part.op == "div" and part.args[0].value == 1 and inner.op in ("expm1", "sinh"):
            return self._helper(f"$_over_{inner.op}({{0}})", inner.args[0])
        if part.op != "log":
            return None
        last = inner.args[-1] if inner.args else inner
        if inner.op == "cosh":
            return self._helper("$_log_cosh({0})", last)
        if inner.op == "neg" and last.op == "expm1":
            return self._helper("$_log1mexp({0})", last.args[0])
        if inner.op == "sub" and inner.args[0].value == 1 and last.op == "softmax":
            return self._method(last, "log_complement")
        if inner.op == "abs" and last.op == "det":
            return code("$xp.linalg.slogdet({0})[1]", (), self(last.args[0]), stem="logdet")
        return None

    def _helper(self, template: str, x: Expr) -> Expr:
        return code(template, x.shape, self.array(x))

    def _translated(self, part: Expr) -> Expr:
        if part.op in _LEAVES or part.op == "pi":
            result = code("$math.pi", ()) if part.op == "pi" else part
            if part.op != "symbol":
                self._numbers.add(result)
            return result
        if part.op in FUNCTIONS:
            return self._elementwise(part)
        if part.op in _SOFTMAX_METHODS:
            return self._method(part, _SOFTMAX_METHODS[part.op])
        if part.op == "solve" and inv(part.args[0]) in self._inverses:
            return self(inv(part.args[0]) @ part.args[1])
        if part.op in _PLAIN:
            return code(_PLAIN[part.op], part.shape, *map(self.array, part.args), stem=part.op)
        if part.op in ("matmul", "loop", "summed"):
            return with_args(part, map(self, part.args))
        return self._structural(part) if part.args else self._filled(part)

    def _structural(self, part: Expr) -> Expr:
        x, *others = part.args
        match part.op:
            case "centred":
                return self._method(others[0], "centred", self(x))
            case "sum" if all(x.shape[axis] == 1 for axis in part.data.axes):
                entries = ("0" if axis in part.data.axes else ":" for axis in range(x.ndim))
                template = f"{{0:atom}}[{', '.join(entries)}]"
            case "sum":
                over = part.data.axes
                options = [f"axis={_tuple(over)}"] * (len(over) < x.ndim)
                template = f"{{0:atom}}.sum({''.join(options)})"
            case "transpose" if part.ndim == 2:
                template = "{0:atom}.T"
            case "transpose":
                template = self._spelling("permute", order=_tuple(part.data))
            case "expand":
                entries = ["None" if axis in part.data else ":" for axis in range(part.ndim)]
                entries = entries[: max(part.data) + 1]
                if x.op == "slice" and x.data == 0 and entries[0] == ":":
                    index = ", ".join(["{1}", *entries[1:]])
                    return code(f"{{0:atom}}[{index}]", part.shape, *self(x).args)
                template = f"{{0:atom}}[{', '.join(entries)}]"
            case "slice":
                return code(f"{{0:atom}}[{':, ' * part.data}{{1}}]", part.shape, self(x), *others)
            case "grams":
                template = f"$_grams({{0}}, {{1}}{', symmetric=True' * part.data})"
            case "einsum" if axes := _tensordot_axes(*part.data):
                template = self._spelling("tensordot", axes=axes)
            case "einsum":
                subscripts = f"{','.join(part.data[0])}->{part.data[1]}"
                template = f'$xp.einsum("{subscripts}", {_slots(part.args)})'
        stem = "total" if part.op == "sum" else "part"
        return code(template, part.shape, *map(self.array, part.args), stem=stem)

    def _filled(self, part: Expr) -> Expr:
        """One of eye, ones, zeros and basis."""
        extents = [size(extent) for extent in part.shape[: 1 if part.op == "eye" else None]]
        like = self._target.like.replace("{0", f"{{{len(extents)}")
        slots = _slots(extents) if len(extents) == 1 else f"({_slots(extents)})"
        template = f"$xp.{part.op}({slots}, {like})"
        if part.op == "basis":
            template = f"$xp.eye({part.data + 1}, {slots}, {like})[{part.data}]"
        stem = "identity" if part.op == "eye" else part.op
        return code(template, part.shape, *extents, self._like, stem=stem)

    def _elementwise(self, part: Expr) -> Expr:
        function = FUNCTIONS[part.op]
        if part.op in COMPARISONS:
            return self._cast(self._condition(part))
        if part.op in OPERATORS:
            return self._operator(part)
        if part.op in ("log", "sqrt") and _is_plainly_positive(part.args[0]):
            result = code(f"$math.{part.op}({{0}})", (), self(part.args[0]), stem=part.op)
            self._numbers.add(result)
            return result
        if function.stable or not function.library:  # the module defines it from its recipe
            call = f"${recipe_name(part.op)}({_slots(part.args)})"
            return code(call, part.shape, *map(self.array, part.args), stem=part.op)
        return self._library_call(part, function.library)

    def _operator(self, part: Expr) -> Expr:
        args = [self(arg) for arg in part.args]
        if all(arg in self._numbers for arg in args):
            risky = {"div": part.args[-1], "pow": part.args[0]}.get(part.op)
            if risky and not _is_plainly_positive(risky):  # Python would raise, or go complex
                return with_args(part, [self.array(part.args[0]), args[1]])
            self._numbers.add(with_args(part, args))
            return with_args(part, args)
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

    def _library_call(self, part: Expr, library: str) -> Expr:
        given = list(part.args)
        if part.op == "polygamma":
            template = self._spelling("polygamma", order=str(given[0].value))
            return code(template, part.shape, self.array(given[1]), stem=part.op)
        condition = [self._condition(given.pop(0))] if part.op == "where" else []
        args = [self(arg) for arg in given]
        if all(arg in self._numbers for arg in args) or not (
            self._target.takes_numbers or condition
        ):
            args = [self.array(arg) for arg in given]
        name = library if library.startswith("special.") else f"xp.{library}"
        template = self._target.spellings.get(library, f"${name}({_slots(part.args)})")
        stem = "magnitude" if part.op == absolute.name else part.op
        return code(template, part.shape, *condition, *args, stem=stem)

    def _condition(self, part: Expr) -> Expr:
        """The truth value of `part != 0`."""
        if part.op in ("expand", "slice", "transpose") and _is_comparison(part):
            view, whole = self(part), part.args[0]
            is_fused = part.op == "expand" and len(view.args) > 1  # with the slice under it
            return with_args(
                view, [self._condition(whole.args[0] if is_fused else whole), *view.args[1:]]
            )
        test = part if part.op in COMPARISONS else not_equal(part, 0)
        left, right = map(self, test.args)
        both_numbers = left in self._numbers and right in self._numbers
        return with_args(test, [self.array(test.args[0]) if both_numbers else left, right])

    def _cast(self, truth: Expr) -> Expr:
        return code(self._spelling("cast"), truth.shape, truth, self._like, stem="indicator")

    def array(self, expr: Expr) -> Expr:
        """The code for `expr`, as an array even if it is a constant."""
        result = self(expr)
        if result not in self._numbers:
            return result
        like = self._target.like.replace("{0", "{1")
        return code(f"$xp.asarray({{0}}, {like})", (), result, self._like, stem="constant")

    def _method(self, softmax: Expr, method: str, *args: Expr) -> Expr:
        scores = softmax.args[0]
        axes, keepdims = softmax.data
        by_rows = axes == (1,) and scores.ndim == 2 and scores.shape[0] != scores.shape[1]
        laid_out = self._spelling("row_scores") if by_rows else "{0}"
        state = code(
            f"$_Softmax({laid_out}, axis={_tuple(axes)})", (), self(scores), stem="softmax"
        )
        template = f"{{0:atom}}.{method}({_slots(args, 1)})"
        template += "" if keepdims else f".squeeze({_tuple(axes)})"
        return code(template, softmax.shape, state, *args, stem=method)

    def _spelling(self, operation: str, **options: str) -> str:
        template = self._target.spellings.get(operation, _SPELLINGS[operation])
        for name, option in options.items():
            template = template.replace(f"{{{name}}}", option)
        return template


def _is_comparison(part: Expr) -> bool:
    while part.op in ("expand", "slice", "transpose"):
        part = part.args[0]
    return part.op in COMPARISONS


def _is_plainly_positive(constant: Expr) -> bool:
    parts = walk(constant)
    plain = ("number", "size", "pi", "add", "mul", "div", "pow", "sqrt")
    return all(part.op in plain and (part.value is None or part.value > 0) for part in parts)


def _slots(args: Sequence[Expr], start: int = 0) -> str:
    return ", ".join(f"{{{at}}}" for at in range(start, start + len(args)))


def _tuple(items: tuple[int, ...]) -> str:
    return str(items[0] if len(items) == 1 else items)


def _tensordot_axes(inputs: tuple[str, ...], output: str) -> str | None:
    """The axes that make this einsum a tensordot, which BLAS runs."""
    if len(inputs) != 2 or any(len(set(letters)) < len(letters) for letters in inputs):
        return None
    inner = [letter for letter in inputs[0] if letter in inputs[1]]
    if "".join(letter for letter in "".join(inputs) if letter not in inner) != output:
        return None
    return str(tuple([letters.index(letter) for letter in inner] for letters in inputs))
