"""The functions that generated code calls. A module gets only those that it uses.

Autograd must get through each, so none clips or takes `abs` at a point where that branch is used.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from gradproof._compile.targets.target import Target
from gradproof._expression.domains import Domain

# What a value must be, and the test of an array `a`.
DOMAIN_TESTS = {
    Domain.POSITIVE: ("positive", "(a > 0).all()"),
    Domain.NON_NEGATIVE: ("non-negative", "(a >= 0).all()"),
    Domain.UNIT: ("strictly between 0 and 1", "((a > 0) & (a < 1)).all()"),
    Domain.BINARY: ("0 or 1", "((a == 0) | (a == 1)).all()"),
    Domain.SIGN: ("-1 or +1", "(abs(a) == 1).all()"),
    Domain.ONE_HOT: ("one-hot along its last axis", "$_is_one_hot(a)"),
    Domain.SIMPLEX: ("probabilities along its last axis", "$_is_simplex(a)"),
    Domain.SYMMETRIC: ("symmetric", "$_is_symmetric(a)"),
    Domain.POS_DEF: ("symmetric positive definite", "$_is_symmetric(a) & $_is_definite(a)"),
}

_SHARED = '''
def _validated(function):
    unchecked = $functools.wraps(function)(lambda *a, **k: $call(function, a, k))

    @$functools.wraps(unchecked)
    def checked(*args, **kwargs):
        leading = dict(zip($_POSITIONAL, args, strict=False))
        given = $_checked(leading | kwargs)
        return unchecked(*map(given.pop, leading), *args[len(leading) :], **given)

    return checked


def _computed(function, args, kwargs):
    """Half precision is computed in single precision, and rounded once."""
    short = (a for a in (*args, *kwargs.values()) if getattr(a, "itemsize", 0) == 2)
    half = next((a.dtype for a in short if "float" in str(a.dtype)), None)
    if half is None:
        return function(*args, **kwargs)
    single = $xp.float32
    args, kwargs = $_cast((args, kwargs), half, single)
    return $_cast(function(*args, **kwargs), single, half)


def _cast(a, old, new):
    if isinstance(a, dict):
        return {name: $_cast(each, old, new) for name, each in a.items()}
    if isinstance(a, (list, tuple)):
        return type(a)($_cast(each, old, new) for each in a)
    return a.$astype(new) if getattr(a, "dtype", None) == old else a


def _finite(cause, or_infinite=False):
    """For code that is known to fail at some points where its formula does not."""

    def decorator(function):
        @$functools.wraps(function)
        def call(*args, **kwargs):
            result = function(*args, **kwargs)
            for each in $_leaves(result):
                is_fit = ~$xp.isnan(each) if or_infinite else $xp.isfinite(each)
                if $_is_false(is_fit.all()):
                    message = f"no reliable result here; it is known that {cause}"
                    raise FloatingPointError(f"{function.__name__} has {message}")
            return result

        return call

    return decorator


def _leaves(a):
    if not isinstance(a, (dict, list, tuple)):
        return [a]
    parts = a.values() if isinstance(a, dict) else a
    return [leaf for part in parts for leaf in $_leaves(part)]


def _by_name(inputs):
    if len(inputs) != len(_INPUTS):
        raise TypeError(f"the loss takes {', '.join(_INPUTS)}, in that order")
    return dict(zip(_INPUTS, inputs, strict=True))


def _by_variable(found):
    return dict(zip(_WRT, $_leaves(found), strict=True))


def _checked(values, trusted=()):
    """The values as arrays, or a ValueError that names the one at fault."""
    given = {name: values[name] for name in $_SHAPES if name in values}
    for name, value in given.items():
        if type(value).__name__ == "MaskedArray" and value.mask.any():
            raise ValueError(f"{name} has masked entries; fill them or drop them")
    arrays = $_arrays(given)
    sizes = {}
    for name, array in arrays.items():
        $_check_shape(name, tuple(array.shape), sizes)
        is_new = name in $_DOMAINS and name not in trusted
        if is_new and $_is_false($_DOMAINS[name][1](array)):
            raise ValueError(f"{name} must be {$_DOMAINS[name][0]}")
    return values | arrays


def _check_shape(name, found, sizes):
    """`sizes` gathers each size, with the argument that first had it."""
    shape, clash = $_SHAPES[name], ""
    fits = len(found) == len(shape) and 0 not in found
    for size, extent in zip(shape, found, strict=True) if fits else ():
        if isinstance(size, int):
            fits &= size == extent
        elif sizes.setdefault(size, (extent, name))[0] != extent:
            clash = f"; {sizes[size][1]} has {size} = {sizes[size][0]}"
    if clash or not fits:
        wanted = str(shape).replace("'", "")
        raise ValueError(f"{name} must have shape {wanted}, not {found}{clash}")


def _is_false(condition):
    return not condition


def _require(condition, message):
    if $_is_false(condition):
        raise ValueError(message)


def _are_labels(a, classes):
    $_require(classes * $xp.finfo(a.dtype).eps <= 2, f"too many classes for {a.dtype}")
    return ((a >= 0) & (a < classes) & (a % 1 == 0)).all()


def _exact(a):
    """Positions, if their type can hold each of them."""
    fits = len(a) * $xp.finfo(a.dtype).eps <= 2
    $_require(fits, f"an axis is too long for {a.dtype}")
    return a


def _scatter_each(rows, labels, classes, depth):
    """`_scatter` for each index of the first `depth` axes."""
    batch, rest = labels.shape[:depth], rows.shape[labels.ndim :]
    count, lines = $math.prod(batch), batch + (1,) * (labels.ndim - depth)
    places = labels.$astype(int) + classes * $_places(count, labels).reshape(lines)
    return $_scatter(rows, places, count * classes).reshape((*batch, classes, *rest))


def _places(count, like):
    return $xp.arange(count)


def _is_one_hot(a):
    return ((a == 0) | (a == 1)).all() & (a.sum(axis=-1) == 1).all()


def _is_simplex(a):
    tolerance = $xp.finfo(a.dtype).eps ** 0.4
    return (a >= 0).all() & (abs(a.sum(axis=-1) - 1) <= tolerance).all()


def _is_symmetric(A):
    error = $xp.amax(abs(A - A.swapaxes(-2, -1)), axis=(-2, -1))
    scale = $xp.amax(abs(A), axis=(-2, -1))
    return (error <= $xp.finfo(A.dtype).eps ** 0.5 * scale).all()


def _symmetric(A):
    """A decomposition reads one triangle, so the other must agree with it."""
    if $_is_false($_is_symmetric(A) | ~$xp.isfinite(A).all()):
        raise ValueError("a matrix that is decomposed must be symmetric")
    return A / 2 + A.swapaxes(-2, -1) / 2


def _pinv(A):
    """Each library has its own idea of a singular value that counts as 0."""
    return $xp.linalg.pinv(A, max(A.shape[-2:]) * $xp.finfo(A.dtype).eps)


def _spacing(values):
    """The differences of eigenvalues, with 1 on the diagonal."""
    gaps = values[..., None, :] - values[..., None]
    least = $xp.finfo(values.dtype).eps ** 0.5 * $xp.amax(abs(values), axis=-1)
    is_close = abs(gaps) <= least[..., None, None]
    is_clear = is_close.sum(axis=-1, keepdims=True) == 1
    if $_is_false(is_clear.all()):
        raise FloatingPointError("eigenvectors have no derivative at repeated eigenvalues")
    return $xp.where(is_clear, $xp.where(is_close, 1, gaps), $math.nan)


def _blocks(count, width):
    """Slices of the rows, so that a Hessian's memory does not grow with them."""
    step = max(2**23 // width, 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def _gram(A, weights):
    """A.T @ diag(weights) @ A."""
    return A.T @ (weights[:, None] * A)


def _grams(A, weights, symmetric=False):
    """A.T @ diag(weights[:, k, ...]) @ A for each k, ..."""
    pairs = A[:, :, None] * A[:, None, :]
    return $xp.tensordot($xp.moveaxis(weights, 0, -1), pairs, 1)


def _logdet(A):
    """log(det(A)), also where the determinant overflows. NaN where it is negative."""
    sign, magnitude = $xp.linalg.slogdet(A)
    return magnitude + $xp.log(sign)


def _is_above(x, low):
    """Whether all of x is known to be above it, and finite."""
    return x.size > 0 and low < x.min() and x.max() < $math.inf


def _either(x, low, quick, general):
    """general(), which quick() equals if all of x is above low, and finite."""
    return quick() if $_is_above(x, low) else general()


def _rounded(z):
    return z


def _largest(a, axis):
    return $xp.amax(a, axis=axis, keepdims=True)


def _total(a, axis):
    return a.sum(axis=axis, keepdims=True)


def _at_top(terms, u, axis):
    """The mean of u where the terms, of which none is larger, are 1."""
    is_top = $xp.floor(terms)
    return $_total(is_top * u, axis) / $_total(is_top, axis)


def _fraction(x):
    return x - $xp.floor(x)


def _less_product(a, b, c):
    """a - b * c, for which a may be overwritten."""
    a -= b * c
    return a


def _expit_slope(x):
    """expit(x) * expit(-x), from one exponential."""
    small = $xp.exp(-abs(x))
    return small / (1 + small) ** 2


def _exp_in_place(x):
    return $xp.exp(x, out=x)


def _squares(x, axis):
    with $xp.errstate(over="ignore", under="ignore"):
        return (x * x).sum(axis=axis)


def _norm(x, axis):
    """The root of the sum of the squares, scaled if one may overflow or underflow."""

    def scaled():
        peak = $xp.amax(abs(x), axis=axis, keepdims=True)
        unit = $xp.where((peak > 0) & (peak < $math.inf), peak, 1)
        return unit.squeeze(axis) * $xp.sqrt($_squares(x / unit, axis))

    squares, least = $_squares(x, axis), $xp.finfo(x.dtype).tiny ** 0.25
    margin = $xp.minimum(squares, 1 / (least + squares))  # from 0 and infinity
    return $_either(margin, least, lambda: $xp.sqrt(squares), scaled)


def _range_checked(x, witness=None):
    """x, unless it left the range. It is truly 0 only where `witness` is."""
    tiny = $xp.finfo(x.dtype).tiny
    if $_is_above(x, tiny):
        return x
    size, is_nonzero = abs(x), (x if witness is None else witness) != 0
    is_lost = (size == $math.inf) | (is_nonzero & (size < tiny))
    return $_refused(x, is_lost, "a power or a sum of squares")


def _overflow_checked(A):
    return $_refused(A, abs(A) == $math.inf, "a matrix that is inverted")


def _refused(x, is_lost, what):
    """x, but an error where it is lost, or NaN if its values are not known."""
    if $_is_known(is_lost.any()):
        raise FloatingPointError(f"{what} is out of the range of {x.dtype}")
    return $xp.where(is_lost, $math.nan, x)


def _is_known(condition):
    return $_is_false(~condition)


def _times_exp(factor, exponent):
    """factor * exp(exponent), also where the exponential alone is out of range."""
    limit = 1.99 * $math.log($xp.finfo(exponent.dtype).max)
    root = $xp.exp($xp.clip(exponent, None, limit) / 2)
    return factor * root * root


def _log_cosh(x):
    """log(cosh(x)), accurate near 0. Past 19 it is a line of slope 1, to rounding."""
    near = $xp.clip(x, -20, 20)
    curve = $xp.log1p(2 * $xp.sinh(near / 2) ** 2)
    return $xp.where(abs(x) < 19, curve, abs(x) - $math.log(2))


def _log1mexp(x):
    """log(1 - exp(x)) for x < 0. Each form is accurate on its side of -1."""
    near = $xp.log(-$xp.expm1(x))
    far = $xp.log1p(-$xp.exp($xp.clip(x, None, -0.5)))
    return $xp.where(x > -1, near, far)


def _over_expm1(x):
    """1 / expm1(x), without overflow."""
    return $xp.exp(-$xp.clip(x, 0, None)) / (-$xp.sign(x) * $xp.expm1(-abs(x)))


def _over_sinh(x):
    """1 / sinh(x), without overflow."""
    return -2 * $xp.sign(x) * $xp.exp(-abs(x)) / $xp.expm1(-2 * abs(x))


def _reciprocal_gap(x):
    """1/x - 1/expm1(x) for x >= 0, by its series where the two cancel."""
    near, far = $xp.clip(x, None, 1), $xp.clip(x, 0.05, None)
    series = 1 - near**2 / 60 + near**4 / 2520 - near**6 / 100800
    return $xp.where(x < 0.1, 0.5 - near / 12 * series, 1 / far - $_over_expm1(far))


def _log_softplus(x):
    """log(log(1 + exp(x))). Below -40 it is a line of slope 1, to rounding."""
    return $xp.where(x < -40, x, $xp.log($_softplus($xp.clip(x, -41, None))))


def _log_softplus_slope(x):
    near = $xp.clip(x, -40, None)
    return $special.expit(near) / $_softplus(near)


def _log_softplus_bend(x):
    gap = $_reciprocal_gap($_softplus(x))
    return -$_log_softplus_slope(x) * $special.expit(x) * gap


def _log_gumbel(x):
    """log(1 - exp(-exp(x))). To rounding, it is x below -40 and 0 above 7."""
    return $xp.where(x < -40, x, $_log1mexp(-$xp.exp($xp.clip(x, -41, 7))))


def _log_gumbel_slope(x):
    rate = $xp.exp($xp.clip(x, -40, 7))
    return rate * $_over_expm1(rate)


def _log_gumbel_bend(x):
    rate = $xp.exp($xp.clip(x, None, 7))
    return $_log_gumbel_slope(x) * rate * ($_reciprocal_gap(rate) - 1)


def _erfcx(x):
    """exp(x**2) * erfc(x), for x >= 0."""
    return $special.erfcx(x)


def _log_ndtr(x):
    """The logarithm of the standard normal distribution function."""
    z = $xp.where(x < 0, -x, x) / $math.sqrt(2)  # abs would have no slope at 0
    below = $xp.log($_erfcx(z) / 2) - x**2 / 2
    return $xp.where(x < 0, below, $xp.log1p(-$special.erfc(z) / 2))


def _log_ndtr_slope(x):
    z = $xp.where(x < 0, -x, x) / $math.sqrt(2)
    above = $xp.exp(-(x**2) / 2) / (2 - $special.erfc(z))
    return $math.sqrt(2 / $math.pi) * $xp.where(x < 0, 1 / $_erfcx(z), above)


def _log_ndtr_bend(x):
    """Below -5, x + slope cancels, and is taken from its continued fraction."""
    slope, far, gap = $_log_ndtr_slope(x), $xp.clip(-x, 4, None), 0
    for k in range(30, 0, -1):
        gap = k / (far + gap)
    return -slope * $xp.where(x < -5, gap, x + slope)


class _Softmax:
    """The softmax `p` of z along an axis, and what else shares its exponentials."""

    def __init__(self, z, axis):
        self.axis, self._p, self._rest = axis, None, None
        self.z, self.peak = $_rounded(z), $_largest(z, axis)
        self.terms = $_exp_in_place(self.z - self.peak)
        self.total = self._sum(self.terms)

    def _sum(self, a):
        return $_total(a, self.axis)

    def rest(self):
        """total - 1. The top term, 1, is left out where it would swamp the rest."""
        if self._rest is None:
            self._rest = self.total - 1
            if not $_is_above(self.total, 1.5):
                others = self._sum($_fraction(self.terms))
                is_small = (self.total < 1.5) & (others < 0.5)
                self._rest = $xp.where(is_small, others, self._rest)
        return self._rest

    def p(self):
        if self._p is None:
            self._p = self.terms * (1 / self.total)
        return self._p

    def log_p(self):
        result = self.z - self.peak
        result -= self.excess()
        return result

    def log_p_diagonal(self):
        shifted = self.z.diagonal() - self.peak.squeeze(self.axis)
        return shifted - self.excess().squeeze(self.axis)

    def logsumexp(self):
        return self.top() + self.excess()

    def top(self):
        """The largest score. The least number of the type stands for a masked one."""
        lowest = $xp.finfo(self.peak.dtype).min
        return $xp.where(self.peak == lowest, -$math.inf, self.peak)

    def excess(self):
        return $xp.log1p(self.rest())

    def complement(self):
        """1 - p, as the sum of the other entries."""
        return (1 - self.terms + self.rest()) / self.total

    def residual(self, labels):
        """p - labels, which at a label of 1 is minus the sum of the other entries."""
        result = $_less_product(self.terms - labels, labels, self.rest())
        result *= 1 / self.total
        return result

    def log_complement(self):
        """log(1 - p), also where 1 - p underflows."""
        is_alone = (self.terms == 1) & (self.total < 2)
        lowest = $xp.finfo(self.z.dtype).min
        others = $xp.where(is_alone, lowest, self.z - self.peak)
        peak = $xp.amax(others, axis=self.axis, keepdims=True)
        log_rest = peak + $xp.log(self._sum($xp.exp(others - peak)))
        small = $xp.log1p(-$xp.where(is_alone, 0, self.terms) / self.total)
        return $xp.where(is_alone, log_rest - self.excess(), small)

    def balanced(self, a):
        """a - p * sum(a). The entry at the largest p cancels first, and exactly."""
        top = $xp.floor(self.terms) * a
        result = $_less_product(a - self.terms * self._sum(top), a, -self.rest())
        result = $_less_product(result, self.terms, self._sum(a - top))
        result *= 1 / self.total
        return result

    def centred(self, u):
        """u - sum(p * u), measured from u at the largest p so that nothing cancels."""
        u = u - $_at_top(self.terms, u, self.axis)
        return u - self._sum(self.p() * u)
'''

# Helpers for a library whose erfcx is much slower than its erfc.
QUICK_PROBIT = '''

def _log_ndtr(x):
    """Only the far left needs erfcx."""

    def quick():
        z = x * $math.sqrt(0.5)
        below, above = $special.erfc(-z) / 2, $special.erfc(z) / 2
        return $xp.log(below) + ((1 - below) - above)  # less its rounding near 1

    return $_either(x, -6, quick, lambda: $_general_log_ndtr(x))


def _log_ndtr_slope(x):
    def quick():
        density = $math.sqrt(2 / $math.pi) * $xp.exp(x * x * -0.5)
        return density / $special.erfc(x * -$math.sqrt(0.5))

    return $_either(x, -6, quick, lambda: $_general_log_ndtr_slope(x))
'''

ANY_SHAPE = {"_check_shape": 'def _check_shape(name, found, sizes):\n    """All broadcast."""'}

_DEFINITION = re.compile(r"(?:def|class) (\w+)")
_METHOD = re.compile(r"\n\n    def ([a-z]\w*)\(self.*?(?=\n\n    def |\Z)", re.DOTALL)


def helpers_of(target: Target) -> dict[str, str]:
    """The source of each helper, by name. A target's `_f` can call ours as `_general_f`."""
    text = _SHARED.replace("$astype", target.astype).replace("$call", f"${target.call}")
    shared = by_name(text)
    general = {
        f"_general{name}": source.replace(f"def {name}(", f"def _general{name}(")
        for name, source in shared.items()
        if f"$_general{name}(" in target.helpers
    }
    return shared | general | by_name(target.helpers)


def by_name(source: str) -> dict[str, str]:
    return {_DEFINITION.findall(piece)[0]: piece for piece in source.strip().split("\n\n\n")}


def used_helpers(code: str, helpers: Mapping[str, str]) -> dict[str, str]:
    """The helpers that `code` calls, directly or not, less the methods that it does not call."""
    needed: dict[str, str] = {}

    def visit(text: str) -> None:
        for name in re.findall(r"\$(\w+)", text):
            if name in helpers and name not in needed:
                needed[name] = _with_called_methods(helpers[name], code)
                visit(needed[name])

    visit(code)
    return needed


def _with_called_methods(helper: str, code: str) -> str:
    methods = {found[1]: found[0] for found in _METHOD.finditer(helper)}
    calls = code
    for _ in methods:  # a method may call others
        calls = code + "".join(text for name, text in methods.items() if f".{name}(" in calls)
    return _METHOD.sub(lambda found: found[0] * (f".{found[1]}(" in calls), helper)
