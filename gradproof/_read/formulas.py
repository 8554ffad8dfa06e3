"""From the syntax tree of one formula to its expression."""

from __future__ import annotations

import ast
import inspect
import operator
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from itertools import pairwise

from gradproof import _limits
from gradproof._errors import InputError
from gradproof._expression import nodes, sizes
from gradproof._expression.conditions import own_needs
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import Expr
from gradproof._expression.operations import arrays, functions
from gradproof._expression.operations.unknowns import Unknown
from gradproof._expression.sizes import Size
from gradproof._read.array_calls import ARRAY_CALLS, FILTERS, filtered
from gradproof._read.calls import CALLS
from gradproof._read.source import Source, identifier
from gradproof._read.subscripts import subscript
from gradproof._read.suggestions import meant, meant_function
from gradproof._read.typography import CROSS, DOTS, POWER
from gradproof._read.values import Listed, Value, array, arrays_in, check_unclipped, length, offset

CLAIM_WORDS = ("convex", "concave", "psd", "argmin", "infimum", "supremum", "independent")
# An unknown function, or a `def`, which takes the positional and the keyword arguments.
OwnFunction = Unknown | Callable[[Sequence[Value], Mapping[str, Value]], Value]

_TORCH = ("torch", "F", "nn", "functional")
_SUBMODULES = ("linalg", "special", "stats", "lax", "lib", "stride_tricks")
_MODULES = ("np", "numpy", "jnp", "jax", "scipy", "math", *_TORCH, *_SUBMODULES)
OTHER_IN_TORCH = ("pad", "split", "var", "std", "flatten", "max", "min")
_KEYWORDS = {"dim": "axis", "keepdim": "keepdims"}
_HINTS = {
    "ln": "write log",
    "astype": "a comparison is already 0 or 1",
    "slogdet": "write logdet",
    "deriv": "give the derivative its argument, as in deriv(g)(t)",
    "assume": "it stands on a line of its own",
    "cdf": "for the normal distribution write ndtr(x)",
    "logcdf": "for the normal distribution write log(ndtr(x))",
    "log_ndtr": "write log(ndtr(x))",
    "sf": "for the normal distribution write ndtr(-x)",
    "logsf": "for the normal distribution write log(ndtr(-x))",
    "pdf": "for the normal distribution write exp(-x**2/2)/sqrt(2*pi)",
    "logpdf": "for the normal distribution write -x**2/2 - log(2*pi)/2",
}
_LOGICAL = ("named", "expand", "transpose", "mul", "outer")  # 0 or 1, when their arguments are
# Their first argument is not the array, or PyTorch's method means something else.
_NOT_METHODS = ("where", "polygamma", "einsum", "split", "repeat")
_COMPARISONS = {
    ast.Lt: functions.less,
    ast.LtE: functions.less_equal,
    ast.Gt: functions.greater,
    ast.GtE: functions.greater_equal,
    ast.Eq: functions.equal,
    ast.NotEq: functions.not_equal,
}
_BINARY: dict[type, Callable[[Expr, Expr], Expr]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.BitAnd: lambda a, b: _indicator(a) * _indicator(b),
    ast.BitOr: lambda a, b: 1 - (1 - _indicator(a)) * (1 - _indicator(b)),
}


class FormulaReader:
    """Reads formulas whose names are looked up in `scope`."""

    def __init__(self, source: Source, scope: Mapping[str, Value]) -> None:
        self.source = source
        self.scope = scope
        self.functions: dict[str, OwnFunction] = {}
        self.needs: dict[Size, None] = {}  # what the arrays so far need to be at least 1

    def within(self, names: dict[str, Value]) -> FormulaReader:
        """A reader in which these names hide others."""
        inner = copy(self)
        inner.scope = ChainMap(names, self.scope)  # type: ignore[arg-type]
        return inner

    def is_own(self, name: str) -> bool:
        """Whether the sheet gives it a meaning, which hides a built-in one."""
        return name in self.scope or name in self.functions

    def read(self, root: ast.expr) -> Expr:
        value = self.value(root)
        try:
            return array(value)
        except InputError as error:
            raise self.source.error(root, error.cause) from None

    def value(self, root: ast.expr) -> Value:
        # A loop, since a sum of many terms is a tree deeper than Python's stack.
        order, pending = [], [root]
        while pending:
            order.append(pending.pop())
            pending.extend(self._children(order[-1]))
        values: dict[ast.expr, Value] = {}
        # Names first: in a claim a shape error is a verdict, and must not hide a misspelling.
        order.reverse()
        for part in sorted(order, key=lambda part: not isinstance(part, ast.Name)):
            try:
                given = [values[each] for each in self._children(part)]
                values[part] = self._value(part, given)
                self.require(values[part])
                check_unclipped(self._measured(part, given), values[part])
            except InputError as error:
                error.place = error.place or self.source.place(part)
                raise
        return values[root]

    def require(self, value: Value) -> None:
        """Refuse an array that exists at no size."""
        for each in value if isinstance(value, tuple) else (value,):
            for need in own_needs(each) if isinstance(each, Expr) else ():
                if sizes.is_negative(sizes.minus(need, 1)):
                    cause = "every axis has an entry, and a slice is never clipped"
                    raise InputError(f"this fits at no size: {cause}")
                self.needs[need] = None

    def _measured(self, part: ast.expr, given: list[Value]) -> list[Expr]:
        """The operands of which this part may keep only a size."""
        operands = arrays_in(tuple(given))
        match part:
            case ast.Call(callee) if (
                self._unknown(callee) or self._callee(callee) in self.functions
            ):
                return []
            case ast.Call(callee) if self._callee(callee).endswith("_like"):
                return operands
            case ast.Call() | ast.Subscript() | ast.BinOp(_, ast.FloorDiv()):
                return [each for each in operands if nodes.as_size(each) is not None]
        return []

    def _children(self, part: ast.expr) -> list[ast.expr]:
        match part:
            case ast.BinOp(left, _, right) | ast.Subscript(left, right):
                return [left, right]
            case ast.UnaryOp(_, operand):
                return [operand]
            case ast.Compare(left, _, others):
                return [left, *others]
            case ast.Tuple(items) | ast.List(items):
                return items
            case ast.Slice(lower, upper, step):
                return [end for end in (lower, upper, step) if end]
            case ast.Attribute(owner) if not self._is_module(owner):
                return [owner]
            case ast.Call(callee, args) if self._unknown(callee):
                return args
            case ast.Call(callee, args, keywords):
                self._callee(callee)  # an unknown function is reported before its arguments
                is_method = isinstance(callee, ast.Attribute) and not self._is_normal_cdf(callee)
                method = self._children(callee) if is_method else []
                return [*method, *args, *(keyword.value for keyword in keywords)]
        return []

    def _is_module(self, part: ast.expr) -> bool:
        return bool(self._modules(part))

    def _modules(self, part: ast.expr) -> list[str]:
        """The names in a prefix such as `torch.linalg`. None, if it is not one."""
        names: list[str] = []
        while isinstance(part, ast.Attribute) and part.attr in _MODULES:
            names, part = [*names, part.attr], part.value
        is_module = isinstance(part, ast.Name) and part.id in _MODULES and part.id not in self.scope
        return [*names, part.id] if is_module and isinstance(part, ast.Name) else []

    def _is_normal_cdf(self, callee: ast.expr) -> bool:
        match callee:
            case ast.Attribute(ast.Name("norm"), "cdf"):
                return "norm" not in self.scope
            case ast.Attribute(ast.Attribute(owner, "norm"), "cdf"):
                return self._is_module(owner)
        return False

    def _value(self, part: ast.expr, values: list[Value]) -> Value:
        match part:
            case ast.Constant(bool() | str() | None as literal):
                return literal
            case ast.Constant(int(whole)):
                return nodes.number(whole)
            case ast.Constant(float()):
                return nodes.number(_exact(self.source.segment(part, part)))
            case ast.Constant(literal) if literal is Ellipsis:
                return "..."
            case ast.Name(name) if name not in self.scope and name.endswith("T"):
                typed = self.source.segment(part, part)
                return (
                    array(self._lookup(identifier(typed[:-1]))).T
                    if typed[-1] == "ᵀ"
                    else self._lookup(name)
                )
            case ast.Name(name):
                return self._lookup(name)
            case ast.Tuple():
                return tuple(values)
            case ast.List():
                return Listed(values)
            case ast.BinOp(_, ast.BitXor()):
                raise InputError("^ is not a power here; write **")
            case ast.BinOp(_, ast.Mod()) if (sign := self.source.operator(part)) in DOTS + CROSS:
                return _product(sign, *map(array, values))
            case ast.BinOp(_, ast.FloorDiv()):
                return floor_quotient(*map(offset, values))
            case ast.BinOp(_, op) if type(op) in _BINARY:
                return _BINARY[type(op)](*map(array, values))
            case ast.UnaryOp(ast.USub()):
                return -array(values[0])
            case ast.UnaryOp(ast.UAdd()):
                return array(values[0])
            case ast.UnaryOp(ast.Invert()):
                return 1 - _indicator(array(values[0]))
            case ast.Compare(_, ops) if all(type(op) in _COMPARISONS for op in ops):
                pairs = zip(ops, pairwise(map(array, values)), strict=True)
                return reduce(operator.mul, (_COMPARISONS[type(op)](*pair) for op, pair in pairs))
            case ast.Attribute(_, name):
                return _attribute(array(values[0]), name) if values else _constant(name)
            case ast.Slice(lower, upper, step):
                given = iter(values)
                return slice(*(end and next(given) for end in (lower, upper, step)))
            case ast.Subscript() if isinstance(values[1], Listed):
                raise InputError("a list as an index picks several entries, which is not supported")
            case ast.Subscript():
                return subscript(*values)
            case ast.Call(callee, _, keywords) if function := self._unknown(callee):
                if keywords or len(values) != 1:
                    raise InputError(f"{function.name} takes one argument")
                return function(array(values[0]))
            case ast.Call():
                return self._call(part, values)
            case ast.IfExp():
                raise InputError("write where(condition, a, b) for a choice")
        raise InputError("this is not part of the sheet language")

    def _lookup(self, name: str) -> Value:
        if name in self.scope:
            return self.scope[name]
        if name == "pi":
            return nodes.PI
        if name in CALLS or name in self.functions:
            raise InputError(f"{name} is a function; call it, as in {name}(x)")
        hint = f"declare it first, as in {name}: Real[n]"
        if name == "e":
            hint = f"for Euler's number to a power write exp(x), or else {hint}"
        elif close := meant(name, self.scope):
            hint = f"did you mean {close}?"
        raise InputError(f"undeclared name {name}; {hint}")

    def _unknown(self, callee: ast.expr) -> Unknown | None:
        """The declared function that it names, as in `g` or `deriv(g)`."""
        match callee:
            case ast.Name(name) if name not in self.scope:
                return found if isinstance(found := self.functions.get(name), Unknown) else None
            case ast.Call(ast.Name("deriv"), args, keywords) if not self.is_own("deriv"):
                if keywords or len(args) != 1 or not (inner := self._unknown(args[0])):
                    cause = "deriv takes a declared Function; for a formula write grad(f, x)"
                    raise self.source.error(callee, cause)
                if inner.order >= _limits.DERIVATIVE_ORDER:
                    cause = f"derivatives nest past the limit of {_limits.DERIVATIVE_ORDER}"
                    raise self.source.error(callee, cause)
                return inner.derivative()
        return None

    def _callee(self, callee: ast.expr) -> str:
        if not isinstance(callee, ast.Name | ast.Attribute):
            raise self.source.error(callee, "only a function can be called; is a * missing?")
        if self._is_normal_cdf(callee):
            return "ndtr"
        name = callee.id if isinstance(callee, ast.Name) else callee.attr
        if isinstance(callee, ast.Name) and name in self.scope:
            cause = f"{name} is a name of this sheet, not a function; is a * missing?"
        elif isinstance(callee, ast.Name) and name in self.functions:
            return name
        elif name in CLAIM_WORDS:
            place = "in assume(...)" if name == "independent" else "directly after assert"
            cause = f"{name} makes a claim, so it stands {place}"
        elif name not in CALLS:
            close = meant_function(name, CALLS)
            hint = _HINTS.get(name) or (close and f"did you mean {close}?")
            cause = f"unknown function {name}" + (f"; {hint}" if hint else "")
        elif name in _NOT_METHODS and isinstance(callee, ast.Attribute) and self._children(callee):
            cause = f"{name} is a function, not a method; write {name}(...)"
        else:
            return name
        raise self.source.error(callee, cause)

    def _call(self, call: ast.Call, values: list[Value]) -> Value:
        name = self._callee(call.func)
        split = len(values) - len(call.keywords)
        own = self.functions.get(name) if isinstance(call.func, ast.Name) else None
        if own and not isinstance(own, Unknown):
            given = zip(call.keywords, values[split:], strict=True)
            return own(values[:split], {k.arg or "**": value for k, value in given})
        names = [_KEYWORDS.get(each.arg or "", each.arg or "**") for each in call.keywords]
        keywords = dict(zip(names, values[split:], strict=True))
        prefix = self._modules(call.func.value) if isinstance(call.func, ast.Attribute) else []
        if name in ("max", "min") and isinstance(call.func, ast.Attribute) and split == 2:
            split, names = 1, ["axis", *names]  # as a method or after np., this is no hinge
            keywords = dict(zip(names, values[split:], strict=True))
        if name in ("var", "std") and any(each.arg in _KEYWORDS for each in call.keywords):
            prefix = ["torch"]
        _check_dialect(name, prefix, values[:split], keywords)
        try:
            inspect.signature(CALLS[name]).bind(*values[:split], **keywords)
        except TypeError as error:
            raise InputError(f"{name}: {error}") from None
        if len(keywords) < len(names):
            raise InputError(f"{name}: a keyword is given twice")
        if name in FILTERS:
            return filtered(FILTERS[name], list(self.needs), *values[:split], **keywords)
        return CALLS[name](*values[:split], **keywords)


def _check_dialect(
    name: str, prefix: list[str], args: list[Value], keywords: Mapping[str, Value]
) -> None:
    """Refuse a call that means something else in PyTorch or in `jax.nn` than it does here."""
    is_foreign = not set(prefix).isdisjoint(_TORCH)
    axes = [each.value if isinstance(each, Expr) else None for each in args[1:]]
    # As a method it may be NumPy's, but there (0, 1) would change nothing.
    if name == "transpose" and (is_foreign or axes in ([0, 1], [-2, -1])):
        raise InputError("PyTorch's transpose swaps two axes, and NumPy's orders all; write .T")
    if is_foreign and name in arrays.NORMALISATIONS and not axes and "axis" not in keywords:
        raise InputError(f"give {name} its axis, since each library has its own default")
    if is_foreign and name in OTHER_IN_TORCH:
        raise InputError(f"PyTorch's {name} has other arguments or defaults; write NumPy's")
    if "lax" in prefix and name != "stop_gradient":
        raise InputError(f"jax.lax.{name} may differ from NumPy's; write jnp.{name}")
    if name == "gelu" and "jax" in prefix and "approximate" not in keywords:
        raise InputError("give gelu approximate=True or False, since JAX's default is True")
    if name == "cholesky" and "scipy" in prefix:
        raise InputError("SciPy's cholesky gives the upper factor; write np.linalg.cholesky(A).T")
    if name == "solve" and prefix == ["torch"]:
        raise InputError("torch.solve takes the matrix last; write torch.linalg.solve(A, b)")


def _product(sign: str, a: Expr, b: Expr) -> Expr:
    """A dot is NumPy's `dot`. A cross is entry by entry, unless that leaves a doubt."""
    if not a.shape or not b.shape or (sign == CROSS and a.ndim == b.ndim == 1):
        return a * b
    if sign == CROSS:
        raise InputError(f"{CROSS} of arrays has two meanings; write @, or * for entry by entry")
    return array(CALLS["dot"](a, b))


def floor_quotient(above: Size, below: Size) -> Expr:
    if isinstance(below, int) and below:
        return nodes.size(sizes.floor(sizes.times(above, below // abs(below)), abs(below)))
    found = sizes.quotient(above, below) if below != 0 else None
    if found is None:
        raise InputError(f"the remainder of {above} is not known; declare it as a multiple")
    return nodes.size(found)


def _exact(literal: str) -> Fraction:
    exponent = literal.lower().partition("e")[2]
    if len(exponent) > _limits.EXPONENT or abs(int(exponent or 0)) > _limits.EXPONENT:
        raise InputError(f"this exponent is past the limit of {_limits.EXPONENT:,}")
    if len(literal) > _limits.NUMBER_BITS:
        raise InputError(f"this number needs more than the limit of {_limits.NUMBER_BITS:,} bits")
    return Fraction(Decimal(literal))


def _indicator(expr: Expr) -> Expr:
    """`a > 0 & b > 0` is `a > (0 & b) > 0` to Python, so a number is never taken for a truth."""
    if expr.op in functions.COMPARISONS:
        return expr

    def joined(part: Expr) -> tuple[Expr, ...]:
        is_complement = part.op == "sub" and part.args[0].value == 1
        return part.args[is_complement:] if is_complement or part.op in _LOGICAL else ()

    for part in nodes.walk(expr, into=joined):
        is_label = part.domain in (Domain.BINARY, Domain.ONE_HOT) or part.op in ("eye", "basis")
        if not (joined(part) or is_label or part.op in functions.COMPARISONS):
            raise InputError("&, | and ~ combine comparisons, each in brackets: (a > 0) & (b > 0)")
    return functions.not_equal(expr, 0)


def _constant(name: str) -> Value:
    known: dict[str, Value] = {"pi": nodes.PI, "e": functions.exp(1), "newaxis": None}
    if name not in known:
        raise InputError(f"unknown constant {name}")
    return known[name]


def _attribute(owner: Expr, name: str) -> Value:
    if (digits := name.removeprefix(POWER)) != name and digits.isdigit():
        if owner.ndim == 2 and owner.shape[0] == owner.shape[1]:
            raise InputError("a power of a square matrix has two meanings; write A @ A, or A**2")
        return owner ** _exact(digits)
    match name:
        case "T":
            return owner.T
        case "mT":
            return ARRAY_CALLS["swapaxes"](owner, nodes.number(-1), nodes.number(-2))
        case "shape":
            return tuple(length(owner, axis) for axis in range(owner.ndim))
        case "size":
            return reduce(
                operator.mul, [length(owner, k) for k in range(owner.ndim)] or [nodes.number(1)]
            )
    raise InputError(f"unknown attribute {name}" + f"; call it, as in .{name}()" * (name in CALLS))
