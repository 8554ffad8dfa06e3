"""The body of a function: one statement for each named, shared or long subexpression."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from gradproof._compile.names import Namespace
from gradproof._errors import InputError
from gradproof._expression.functions import COMPARISONS, OPERATORS
from gradproof._expression.nodes import Expr, walk

WIDTH = 88
_EXPRESSION_WIDTH = 60  # leaves room for the indentation and the name before it
_COMPARE, _SUM, _PRODUCT, _UNARY, _POWER, _ATOM = range(6)
_STEMS = {
    "matmul": "product",
    "add": "total",
    "sub": "difference",
    "mul": "factor",
    "div": "ratio",
    "pow": "power",
    "neg": "negated",
    "blocks": "summed",
    **dict.fromkeys(COMPARISONS, "mask"),
}


class _Text(NamedTuple):
    text: str
    binding: int = _ATOM

    def at_least(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    def __format__(self, spec: str) -> str:
        return self.at_least(_ATOM) if spec == "atom" else self.text


def statements(
    results: Sequence[Expr], given: Mapping[Expr, str], names: Mapping[Expr, str], space: Namespace
) -> tuple[list[str], list[str]]:
    """The lines that prepare `results`, and the text of each result.

    `given` holds the variable of each symbol and size, and `names` the wishes for other nodes.
    """
    body = _Body(results, given, names, space)
    body.write(results)
    if len(results) > 1 and sum(len(body.texts[each].text) for each in results) > _EXPRESSION_WIDTH:
        for each in results:
            body.assign(each)
    return body.lines, [body.texts[each].text for each in results]


class _Body:
    def __init__(
        self,
        results: Sequence[Expr],
        given: Mapping[Expr, str],
        names: Mapping[Expr, str],
        space: Namespace,
    ) -> None:
        self.lines: list[str] = []
        self.texts = {part: _Text(name) for part, name in given.items()}
        self._names = names
        self._space = space
        self._results = results
        self._indent = ""
        self._rows = ""
        self._uses = Counter([*results, *(arg for part in walk(*results) for arg in part.args)])
        self._looping: set[Expr] = set()  # the nodes that change with each block of rows
        for part in walk(*results):
            if part.op == "rows" or (part.op != "blocks" and self._looping & set(part.args)):
                self._looping.add(part)

    def write(self, roots: Sequence[Expr]) -> None:
        for part in walk(*roots, into=lambda part: () if part in self.texts else part.args):
            if part in self.texts or (part in self._looping and not self._indent):
                continue
            if part.op == "blocks":
                self._loop(part)
                continue
            self.texts[part] = self._fitted(part)
            shared = self._uses[part] > 1 and not _is_free(part)
            if shared or (part in self._names and part.args and part not in self._results):
                self.assign(part)

    def assign(self, part: Expr) -> None:
        if not self.texts[part].text.isidentifier():
            name = self._variable(part)
            self.lines.append(f"{self._indent}{name} = {self.texts[part].text}")
            self.texts[part] = _Text(name)

    def _variable(self, part: Expr) -> str:
        stem = part.data[1] if part.op == "code" else _STEMS.get(part.op, "constant")
        return self._space.local(self._names.get(part, stem))

    def _loop(self, part: Expr) -> None:
        summand, count, width = part.args
        total = self._variable(part)
        self._rows = self._rows or self._space.local("rows")
        blocks = f"$_blocks({self.texts[count]}, {self.texts[width]})"
        self.lines += [f"{total} = 0", f"for {self._rows} in {blocks}:"]
        self._indent = "    "
        self.write([summand])
        self.lines.append(f"    {total} += {self.texts[summand]}")
        self._indent = ""
        self.texts = {each: text for each, text in self.texts.items() if each not in self._looping}
        self.texts[part] = _Text(total)

    def _fitted(self, part: Expr) -> _Text:
        """The text of `part`, after giving variables to its longest arguments until it fits."""
        for arg in sorted(part.args, key=lambda arg: -len(self.texts[arg].text)):
            if len(self._text(part).text) <= _EXPRESSION_WIDTH:
                break
            if len(self.texts[arg].text) > 8 and (arg in self._looping or not self._indent):
                self.assign(arg)
        return self._text(part)

    def _text(self, part: Expr) -> _Text:
        args = [self.texts[arg] for arg in part.args]
        match part.op:
            case "number":
                return _number(part.data)
            case "rows":
                return _Text(self._rows)
            case "code":
                return _Text(part.data[0].format(*args))
            case "neg":
                inner = args[0].at_least(_PRODUCT)
                inner = f"({inner})" if inner.startswith("-") else inner
                return _Text(f"-{inner}", _PRODUCT if args[0].binding == _PRODUCT else _UNARY)
            case "pow":
                base, exponent = args[0].at_least(_ATOM), args[1].at_least(_UNARY)
                tight = all(each.replace(".", "").isalnum() for each in (base, exponent))
                return _Text(f"{base}**{exponent}" if tight else f"{base} ** {exponent}", _POWER)
        sign = {**OPERATORS, **COMPARISONS, "matmul": "@"}[part.op]
        binding = _COMPARE if part.op in COMPARISONS else _SUM if sign in "+-" else _PRODUCT
        # Python would chain two comparisons, and `a * b @ c` misleads.
        apart = binding == _COMPARE or (sign == "@") != (part.args[0].op == "matmul")
        left = args[0].at_least(binding + (apart and binding != _SUM))
        return _Text(f"{left} {sign} {args[1].at_least(binding + 1)}", binding)


def _is_free(part: Expr) -> bool:
    """Whether it is a number or a view, which costs less to repeat than to name."""
    if part.op == "code":
        template = part.data[0]
        return not part.args or template == "{0:atom}.T" or template.startswith("{0:atom}[")
    return part.value is not None


def _number(value: Fraction) -> _Text:
    binding = _UNARY if value < 0 else _ATOM
    if value.denominator == 1 and abs(value) < 2**31:
        return _Text(str(value), binding)
    try:
        rounded = repr(float(value))
    except OverflowError:
        raise InputError("a constant is too large for floating point") from None
    if len(rounded) > 12 and max(abs(value.numerator), value.denominator) < 10**5:
        return _Text(f"{value.numerator} / {value.denominator}", _PRODUCT)
    return _Text(rounded, binding)
