"""The body of a function: one statement for each named, shared or long subexpression.

These nodes are statements of fused code, or stand for what those leave behind.

| `op`    | `args`           | Meaning                                                        |
|---------|------------------|----------------------------------------------------------------|
| closure | effects, results | a function of `rows` that returns its last `data` arguments    |
| call    | its arguments    | a call that is made once; see `call`                           |
| item    | call             | its result number `data`                                       |
| store   | value, parts     | the place `data`, a template of the parts, once it is written  |
| filled  | call, array      | the array, once the call has written to it                     |
"""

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
from gradproof._expression.shapes import Shape

WIDTH = 88
_ROOM = 66  # for an expression, after its indentation and its name
_CHOICE, _COMPARE, _SUM, _PRODUCT, _UNARY, _POWER, _ATOM = range(7)
_SIMPLE = re.compile(r"-?[\w.]+(e-\d+)?")  # a formatter puts no spaces round ** between these
_LOOPS = ("loop", "closure")
_PLACES = ("store", "filled", "item")
_STEMS = {
    "matmul": "product",
    "add": "total",
    "sub": "difference",
    "mul": "factor",
    "div": "ratio",
    "pow": "power",
    "neg": "negated",
    "where": "chosen",
    "sum": "total",
    **dict.fromkeys(COMPARISONS, "mask"),
}


class _Text(NamedTuple):
    text: str
    binding: int = _ATOM

    def at_least(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    def __format__(self, spec: str) -> str:
        return self.at_least(_ATOM) if spec == "atom" else self.text


def call(
    function: str, args: Sequence[Expr], stems: Sequence[str], options: Mapping[str, Expr] = {}
) -> Expr:
    """`stems` name its results, and `options` are its keyword arguments."""
    return node("call", (*args, *options.values()), (), (function, tuple(stems), tuple(options)))


def item(called: Expr, at: int, shape: Shape) -> Expr:
    return node("item", (called,), shape, at)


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
        self._totals: dict[tuple[Expr, int], str] = {}  # the results of each loop and call
        self._statements = {
            "loop": self._loop,
            "closure": self._closure,
            "call": self._call,
            "store": self._store,
        }

    def returning(
        self, results: Sequence[Expr], as_list: bool = False, keys: Sequence[str] = ()
    ) -> list[str]:
        self._count_uses(results)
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

    def running(self, stores: Sequence[Expr], indent: str) -> list[str]:
        self._indent = indent
        self._count_uses(stores)
        self._write(stores)
        return self._lines

    def _count_uses(self, results: Sequence[Expr]) -> None:
        nodes = walk(*results)
        for part in nodes:
            if part.op == "rows" or (part.op not in _LOOPS and self._looping & set(part.args)):
                self._looping.add(part)
        self._uses.update(results)
        for part in reversed(nodes):
            repeats = self._uses[part] if _is_free(part) and part.op not in _PLACES else 1
            for arg in part.args:  # what does not change in a loop is computed before it
                self._uses[arg] += repeats + (part in self._looping and arg not in self._looping)

    def _write(self, roots: Sequence[Expr], results: Sequence[Expr] = ()) -> None:
        for part in walk(*roots, into=lambda part: () if part in self._texts else part.args):
            if part in self._texts or (part in self._looping and not self._indent):
                continue
            if statement := self._statements.get(part.op):
                statement(part)
                continue
            self._texts[part] = self._fitted(part)
            shared = self._uses[part] > 1 and not _is_free(part)
            if shared or (part in self._names and part.args and part not in results):
                self._assign(part)

    def _assign(self, part: Expr) -> None:
        text = self._texts[part].text
        if not text.isidentifier():
            name = self._space.local(self._names.get(part) or stem(part))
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

    def _closure(self, closure: Expr) -> None:
        name = self._space.local("block")
        self._rows = self._rows or self._space.local("rows")
        self._lines += ["", f"def {name}({self._rows}):"]
        self._indent = "    "
        results = closure.args[len(closure.args) - closure.data :]
        outer = self._space, dict(self._texts)
        self._space = Namespace(self._space.taken)
        self._write(closure.args, results)
        texts = [self._texts[each].text for each in results]
        self._lines += [textwrap.indent(bracketed("return [", texts, "]", WIDTH - 8), "    "), ""]
        self._indent = ""
        self._space, self._texts = outer
        self._texts[closure] = _Text(name)

    def _call(self, called: Expr) -> None:
        function, stems, keywords = called.data
        names = [self._space.local(each) for each in stems]
        self._totals |= {(called, at): name for at, name in enumerate(names)}
        prefixes = [""] * (len(called.args) - len(keywords)) + [f"{key}=" for key in keywords]
        args = [f"{key}{self._texts[x]}" for key, x in zip(prefixes, called.args, strict=True)]
        opening = f"{', '.join(names)} = {function}(" if names else f"{function}("
        joined, room = ", ".join(args), WIDTH - 4 - len(self._indent)
        if self._length(f"{opening}{joined})") <= room:
            text = f"{opening}{joined})"
        elif self._length(joined) + 4 <= room:
            text = f"{opening}\n    {joined}\n)"
        else:
            text = bracketed(opening, args, ")", 0)
        self._lines.append(textwrap.indent(text, self._indent))
        self._texts[called] = _Text("")

    def _store(self, store: Expr) -> None:
        value, *parts = store.args
        place = _Text(store.data.format(*map(self._texts.__getitem__, parts)))
        if self._length(f"{self._indent}{place} = {self._texts[value]}") > WIDTH - 4:
            self._assign(value)
        self._statement(f"{place} =", self._texts[value].text)
        self._texts[store] = place

    def _fitted(self, part: Expr) -> _Text:
        """The text of `part`, after giving variables to its longest arguments until it fits."""
        for arg in sorted(part.args, key=lambda arg: -len(self._texts[arg].text)):
            if self._length(self._text(part).text) <= _ROOM - max(len(self._indent) - 4, 0):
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
            case "filled":
                return args[1]
            case "summed" | "item":
                return _Text(self._totals[part.args[0], part.data])
            case "code":
                return _Text(part.data[0].format(*args))
            case "where":  # of single numbers
                test, taken, otherwise = (arg.at_least(_COMPARE) for arg in args)
                return _Text(f"{taken} if {test} else {otherwise}", _CHOICE)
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


def stem(part: Expr) -> str:
    if part.op == "sub" and part.args[0].value == 1 and part.args[1].op == "mul":
        two, labels = part.args[1].args
        if two.value == 2 and walk(labels)[0].domain.is_discrete:
            return "signs"
    if part.op == "matmul" and is_view(part.args[0]) and part.args[0].args[-1].op == "rows":
        return "scores"
    if is_view(part):
        return stem(part.args[0])
    return str(part.data[1]) if part.op in ("code", "verbatim") else _STEMS.get(part.op, "constant")


def _is_free(part: Expr) -> bool:
    """Whether it costs less to repeat than to name."""
    is_leaf = part.value is not None or (part.op == "code" and not part.args)
    return is_leaf or is_view(part) or part.op in _PLACES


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
