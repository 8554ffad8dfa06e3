"""The functions of one number that kernels call.

Numba's own `exp` and `log` call the C library, which keeps a loop from being vectorised. These
use only arithmetic and choices. Their relative error is about 1e-15 at most, and they treat
subnormal numbers, infinities and NaN as NumPy does.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from gradproof._compile.emitting.helpers import by_name

_OWN = '''
def _inlined(function, fastmath=False):
    options = {"forceinline": True, "error_model": "numpy", "fastmath": fastmath}
    return $extending.register_jitable(**options)(function)


def _fused(function):
    """A product and a sum may be rounded as one."""
    return $_inlined(function, {"contract"})


def _unordered(function):
    """Its sums may be taken in any order, which the compiler chooses once."""
    return $_inlined(function, {"contract", "reassoc"})


@$_unordered
def _plus(total, term):
    return total + term


@$_inlined
def _rank(x):
    """An integer that is ordered like x, with NaN last. Their maximum is vectorised."""
    bits = $xp.float64(abs(x) if $math.isnan(x) else x).view($xp.int64)
    return bits ^ (bits >> 63 & 2**63 - 1)


@$_inlined
def _of_rank(rank):
    return $xp.int64(rank ^ (rank >> 63 & 2**63 - 1)).view($xp.float64)


@$_inlined
def _where_of(condition, a, b):
    return a if condition else b


@$_inlined
def _maximum_of(a, b):
    return a if (a > b) | $math.isnan(a) else b


@$_inlined
def _minimum_of(a, b):
    return a if (a < b) | $math.isnan(a) else b


@$_inlined
def _clip_of(x, low, high):
    above = x if low is None else $_maximum_of(x, low)
    return above if high is None else $_minimum_of(above, high)


@$_inlined
def _sign_of(x):
    return 1.0 if x > 0 else -1.0 if x < 0 else abs(x)


@$_fused
def _divided(x, divisor):
    """By one divisor for a whole loop: a product and a correction cost less."""
    size = abs(divisor)
    scale = 2.0**600 if size < 2.0**-1000 else 2.0**-600 if size > 2.0**1000 else 1.0
    x, divisor = x * scale, divisor * scale
    guess = x * (1 / divisor)
    better = guess + (x - guess * divisor) * (1 / divisor)
    return better if 0 < abs(better) < $math.inf else guess


@$_inlined
def _sqrt_of(x):
    return $xp.sqrt(x)


@$_inlined
def _hypot_of(a, b):
    large, small = $_maximum_of(abs(a), abs(b)), $_minimum_of(abs(a), abs(b))
    length = large * $xp.sqrt(1 + (small / large) ** 2) if large != 0 else 0.0
    return $math.inf if (abs(a) == $math.inf) | (abs(b) == $math.inf) else length


@$_fused
def _exp_parts(x, bias):
    """k and e with exp(x) = 2**k * (1 + e). The last bits of k hold it plus `bias`."""
    x = $xp.float64(x)
    rounded = x * 1.4426950408889634 + (2.0**52 + bias)
    k = rounded - (2.0**52 + bias)
    r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10  # log(2), in two parts
    square = r * r  # a Chebyshev fit of expm1(r), in two chains that run side by side
    odd = 2.7557268476553695e-06 + square * 2.5100377619606372e-08
    odd = 0.008333333333330063 + square * (0.00019841269863042963 + square * odd)
    odd = 0.16666666666666669 + square * odd
    even = 2.4801521317484083e-05 + square * 2.7620078203806394e-07
    even = 0.04166666666662416 + square * (0.0013888888917199863 + square * even)
    even = 0.5000000000000001 + square * even
    return $xp.float64(rounded).view($xp.int64), r + square * (even + r * odd)


@$_inlined
def _power_of_2(exponent):
    """From an exponent as a float stores it, with 1023 added."""
    return $xp.int64(exponent << 52).view($xp.float64)


@$_fused
def _decay_of(x):
    """exp(x) for x <= 0."""
    k, e = $_exp_parts(0.0 if x < -746 else x, 1023 + 200)
    power = $_power_of_2(k)
    return 0.0 if x < -746 else (power + power * e) * 2.0**-200


@$_fused
def _exp_of(x):
    k, e = $_exp_parts(0.0 if x < -746 else 710.0 if x > 710 else x, 2 * 1023)
    a, b = $_power_of_2(k >> 1), $_power_of_2(k - (k >> 1))  # a * b may be out of range
    return 0.0 if x < -746 else (a + a * e) * b


@$_fused
def _expm1_of(x):
    k, e = $_exp_parts(-40.0 if x < -40 else 710.0 if x > 710 else x, 1023 - 1)
    half = $_power_of_2(k)
    return 2 * (half * e + (half - 0.5)) if abs(x) > 0.25 else e


@$_fused
def _log_of(x):
    x = $xp.float64(x)
    is_small = x < 2.0**-1000
    bits = $xp.float64(x * 2.0**100 if is_small else x).view($xp.int64)
    power = (bits - 0x3FE6A09E667F3BCD) >> 52  # so that 1 + f is at least sqrt(1/2)
    f = $xp.int64(bits - (power << 52)).view($xp.float64) - 1
    k = $xp.int32(power) - (100.0 if is_small else 0.0)
    s = f / (2 + f)  # log(1 + f) is 2 * arctanh(s)
    z, zz = s * s, s * s * (s * s)
    odd = 2 / 3 + zz * (2 / 7 + zz * (2 / 11 + zz * (2 / 15 + zz * (2 / 19))))
    even = 2 / 5 + zz * (2 / 9 + zz * (2 / 13 + zz * (2 / 17 + zz * (2 / 21))))
    result = k * 0.6931471805599453 + (f - s * (f - z * odd - zz * even))
    edge = -$math.inf if x == 0 else x if x > 0 else $math.nan
    return result if (x > 0) & (x < $math.inf) else edge


@$_inlined
def _log1p_of(x):
    y = 1 + $xp.float64(x)
    lost = (x - (y - 1)) / y if (y > 0) & (y < 2.0**53) else 0.0  # in rounding y
    return $_log_of(y) + lost


@$_inlined
def _softplus_of(x):
    return (x if x > 0 else 0.0) + $_log1p_of($_decay_of(-abs(x)))


@$_inlined
def _expit_of(x):
    """It shares its exponential with that of -x, and with the softplus of either."""
    small = $_decay_of(-abs(x))
    return (1.0 if x > 0 else small) * (1 / (1 + small))


@$_inlined
def _expit_slope_of(x):
    small = $_decay_of(-abs(x))
    return small * (1 / (1 + small)) ** 2


@$_inlined
def _tanh_of(x):
    e = $_expm1_of(-2 * abs(x))
    return $math.copysign(e / (2 + e), x)


@$_inlined
def _sinh_of(x):
    e = $_expm1_of(abs(x) / 2)
    size = (e + e / (1 + e)) / 2 * (1 + e + 1 / (1 + e))
    return $math.copysign(size, x) if e < $math.inf else x * e


@$_inlined
def _times_exp_of(factor, exponent):
    """factor * exp(exponent), also where the exponential alone is out of range."""
    root = $_exp_of((1412.0 if exponent > 1412 else exponent) / 2)
    return factor * root * root


@$_fused
def _erfcx_of(x):
    """exp(x**2) * erfc(x) for x >= 0, by a Chebyshev fit of (x + 4) times it."""
    scale = 1 / (abs(x) + 4)
    t = 1 - 8 * scale
    square = t * t
    p = -7.944018485510838e-11 * t + 1.2056126062974666e-09
    p = p * square + (7.222424596989434e-10 * t - 1.5265540766876378e-08)
    p = p * square + (-3.182121907694927e-10 * t + 1.2250562055092748e-07)
    p = p * square + (-7.434152285505024e-08 * t - 8.436204025935691e-07)
    p = p * square + (1.423490191441101e-06 * t + 4.692357838082307e-06)
    p = p * square + (-1.8860623869611058e-05 * t - 3.634189815734297e-06)
    p = p * square + (0.0001768127558246703 * t - 0.00045505297648525974)
    p = p * square + (-0.0002809588561761663 * t + 0.006112055709425008)
    p = p * square + (-0.02637005334114636 * t + 0.0763815149035804)
    p = p * square + (-0.1740109372398951 * t + 0.33085158787832425)
    p = p * square + (-0.5408538313132359 * t + 0.7732087022652305)
    p = p * square + (-0.976548729080882 * t + 1.095995661000491)
    return p * scale


@$_inlined
def _erfc_of(x):
    size = 30.0 if abs(x) > 30 else abs(x)
    head = $xp.rint(size * 2**20) / 2**20  # whose square is exact
    rest = (head - size) * (head + size)
    growth = 1 + rest * (1 + rest / 2 * (1 + rest / 3))
    tail = $_erfcx_of(x) * growth * $_decay_of(-head * head)
    return 2 - tail if x < 0 else tail


@$_inlined
def _ndtr_of(x):
    return $_erfc_of(-x / $math.sqrt(2)) / 2
'''

# Helpers whose text for arrays also serves for one number.
_BORROWED = (
    *("_log_cosh", "_log1mexp", "_over_expm1", "_over_sinh", "_reciprocal_gap"),
    *("_log_softplus", "_log_softplus_slope", "_log_softplus_bend"),
    *("_log_gumbel", "_log_gumbel_slope", "_log_gumbel_bend"),
    *("_log_ndtr", "_log_ndtr_slope", "_log_ndtr_bend"),
)
_CALL = re.compile(r"(def |\$)(?:xp\.|special\.|_)(\w+)\(")
_CHEAP = ("where", "maximum", "minimum", "clip", "sign")
NAMES = {*by_name(_OWN), *(f"{name}_of" for name in _BORROWED)}


def scalar_helpers(helpers: Mapping[str, str]) -> dict[str, str]:
    """The source of each, by name. `helpers` are those for arrays."""
    borrowed = (_CALL.sub(r"\1_\2_of(", helpers[name]) for name in _BORROWED)
    return by_name("\n\n\n".join([_OWN.strip(), *(f"@$_inlined\n{text}" for text in borrowed)]))


def is_costly(helper: str) -> bool:
    return helper not in (f"_{name}_of" for name in _CHEAP)
