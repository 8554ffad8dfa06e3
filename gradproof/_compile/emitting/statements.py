"""The body of a function: one statement for each named, shared or long subexpression."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from gradproof._compile.emitting.code import is_view
from gradproof._compile.emitting.names import Namespace
from gradproof._errors import InputError
from gradproof._expression.nodes import Expr, node, walk
from gradproof._expression.operations.functions import COMPARISONS, OPERATORS

WIDTH = 88
_ROOM = 66  # for an expression, after its indentation and its name
_COMPARE, _SUM, _PRODUCT, _UNARY, _POWER, _ATOM = range(6)
_SIMPLE = re.compile(r"-?[\w.]+(e-\d+)?")  # a formatter puts no spaces round ** between these
_STEMS = {
    "matmul": "product",
    "add": "total",
    "sub": "difference",
    "mul": "factor",
    "div": "ratio",
    "pow": "power",
    "neg": "negated",
    **dict.fromkeys(COMPARISONS, "mask"),
}


class _Text(NamedTuple):
    text: str
    binding: int = _ATOM

    def at_least(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    def __format__(self, spec: str) -> str:
        return self.at_least(_ATOM) if spec == "atom" else self.text


class Body:
    """`given` has the variable of each symbol and size, and `names` the wishes for other nodes.

    `resolve` fills in the `$` names of a template.
    """

    def __init__(
        self,
        given: Mapping[Expr, str],
        names: Mapping[Expr, str],
        space: Namespace,
        resolve: Callable[[str], str],
    ) -> None:
        self._lines: list[str] = []
        self._texts = {part: _Text(name) for part, name in given.items()}
        self._names = names
        self._space = space
        self._resolve = resolve
        self._indent = ""
        self._rows = ""
        self._uses: Counter[Expr] = Counter()
        self._looping: set[Expr] = set()  # the nodes that change with each block of rows
        self._totals: dict[tuple[Expr, int], str] = {}

    def returning(
        self, results: Sequence[Expr], as_list: bool = False, keys: Sequence[str] = ()
    ) -> list[str]:
        nodes = walk(*results)
        for part in nodes:
            if part.op == "rows" or (part.op != "loop" and self._looping & set(part.args)):
                self._looping.add(part)
        self._uses.update(results)
        for part in reversed(nodes):
            repeats = self._uses[part] if _is_free(part) else 1
            for arg in part.args:  # what does not change in a loop is computed before it
                self._uses[arg] += repeats + (part in self._looping and arg not in self._looping)
        self._write(results, results)
        if self._length(", ".join(self._texts[each].text for each in results)) > _ROOM + 8:
            for each in results:
                self._assign(each)
        texts = [self._texts[each].text for each in results]
        if keys:
            pairs = zip(keys, texts[-len(keys) :], strict=True)
            opening = f"return {''.join(f'{text}, ' for text in texts[: -len(keys)])}{{"
            items = [f'"{key}": {text}' for key, text in pairs]
            return [*self._lines, bracketed(opening, items, "}", WIDTH - 4)]
        if as_list:
            return [*self._lines, bracketed("return [", texts, "]", WIDTH - 4)]
        return [*self._lines, f"return {', '.join(texts)}"]

    def _write(self, roots: Sequence[Expr], results: Sequence[Expr] = ()) -> None:
        for part in walk(*roots, into=lambda part: () if part in self._texts else part.args):
            if part in self._texts or (part in self._looping and not self._indent):
                continue
            if part.op == "loop":
                self._loop(part)
                continue
            self._texts[part] = self._fitted(part)
            shared = self._uses[part] > 1 and not _is_free(part)
            if shared or (part in self._names and part.args and part not in results):
                self._assign(part)

    def _assign(self, part: Expr) -> None:
        text = self._texts[part].text
        if not text.isidentifier():
            name = self._space.local(self._names.get(part) or _stem(part))
            self._statement(f"{name} =", text)
            self._texts[part] = _Text(name)

    def _statement(self, left: str, right: str) -> None:
        line = f"{self._indent}{left} {right}"
        if self._length(line) <= WIDTH - 4:
            self._lines.append(line)
        else:
            self._lines += [f"{self._indent}{each}" for each in (f"{left} (", f"    {right}", ")")]

    def _length(self, text: str) -> int:
        return len(self._resolve(text))

    def _loop(self, loop: Expr) -> None:
        count, width, *summands = loop.args
        ends = (node("summed", (loop,), each.shape, at) for at, each in enumerate(summands))
        totals = [self._space.local(self._names.get(each, "total")) for each in ends]
        self._rows = self._rows or self._space.local("rows")
        self._lines += [f"{name} = 0" for name in totals]
        blocks = f"$_blocks({self._texts[count]}, {self._texts[width]})"
        self._lines.append(f"for {self._rows} in {blocks}:")
        self._indent = "    "
        for at, (name, summand) in enumerate(zip(totals, summands, strict=True)):
            self._write([summand], [summand])
            self._statement(f"{name} +=", self._texts[summand].text)
            self._totals[loop, at] = name
        self._indent = ""
        self._texts = {p: text for p, text in self._texts.items() if p not in self._looping}
        self._texts[loop] = _Text("")

    def _fitted(self, part: Expr) -> _Text:
        """The text of `part`, after giving variables to its longest arguments until it fits."""
        for arg in sorted(part.args, key=lambda arg: -len(self._texts[arg].text)):
            if self._length(self._text(part).text) <= _ROOM:
                break
            if len(self._texts[arg].text) > 12:
                self._assign(arg)
        return self._text(part)

    def _text(self, part: Expr) -> _Text:
        args = [self._texts[arg] for arg in part.args]
        match part.op:
            case "number":
                return _number(part.data)
            case "rows":
                return _Text(self._rows)
            case "summed":
                return _Text(self._totals[part.args[0], part.data])
            case "code":
                return _Text(part.data[0].format(*args))
            case "neg":
                return self._negated(part.args[0])
            case "pow":
                base, exponent = args[0].at_least(_ATOM), args[1].at_least(_UNARY)
                tight = all(map(_SIMPLE.fullmatch, (base, exponent)))
                return _Text(f"{base}**{exponent}" if tight else f"{base} ** {exponent}", _POWER)
        sign = {**OPERATORS, **COMPARISONS, "matmul": "@"}[part.op]
        binding = _COMPARE if part.op in COMPARISONS else _SUM if sign in "+-" else _PRODUCT
        # Python would chain two comparisons, and `a * b @ c` misleads.
        apart = binding == _COMPARE or (sign == "@" and part.args[0].op in ("mul", "div"))
        left = args[0].at_least(binding + apart)
        return _Text(f"{left} {sign} {args[1].at_least(binding + 1)}", binding)

    def _negated(self, part: Expr) -> _Text:
        text, first = self._texts[part], part
        while self._texts[first].binding == _PRODUCT and first.op in ("mul", "div", "matmul"):
            if first.op == "matmul":  # -X.T @ r would copy all of X
                return _Text(f"-({text})", _UNARY)
            first = first.args[0]
        inner, leading = text.at_least(_PRODUCT), self._texts[first]
        if inner.startswith("-"):
            inner = f"({inner})"
        elif leading.binding == _POWER and inner.startswith(leading.text):  # as formatters have it
            inner = f"({leading.text}){inner.removeprefix(leading.text)}"
        return _Text(f"-{inner}", _PRODUCT if text.binding == _PRODUCT else _UNARY)


def bracketed(opening: str, items: Sequence[str], closing: str, width: int = WIDTH) -> str:
    line = f"{opening}{', '.join(items)}{closing}"
    if len(line) <= width:
        return line
    return "\n".join([opening, *(f"    {item}," for item in items), closing])


def indented(lines: Sequence[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")


def _stem(part: Expr) -> str:
    if part.op == "sub" and part.args[0].value == 1 and part.args[1].op == "mul":
        two, labels = part.args[1].args
        if two.value == 2 and walk(labels)[0].domain.is_discrete:
            return "signs"
    if part.op == "matmul" and is_view(part.args[0]) and part.args[0].args[-1].op == "rows":
        return "scores"
    if is_view(part):
        return _stem(part.args[0])
    return str(part.data[1]) if part.op == "code" else _STEMS.get(part.op, "constant")


def _is_free(part: Expr) -> bool:
    """Whether it costs less to repeat than to name."""
    return is_view(part) or part.value is not None or (part.op == "code" and not part.args)


def _number(value: Fraction) -> _Text:
    binding = _UNARY if value < 0 else _ATOM
    if value.denominator == 1 and abs(value) < 2**31:
        return _Text(str(value), binding)
    try:
        rounded = repr(float(value)).replace("e+", "e")
    except OverflowError:
        raise InputError("a constant is too large for floating point") from None
    if len(rounded) > 12 and max(abs(value.numerator), value.denominator) < 10**5:
        return _Text(f"{value.numerator} / {value.denominator}", _PRODUCT)
    return _Text(rounded, binding)
