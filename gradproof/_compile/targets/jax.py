"""JAX. Every function works under `jax.jit`, where only shapes can be checked."""

from gradproof._compile.emitting.helpers import QUICK_PROBIT
from gradproof._compile.targets.target import Target

_HELPERS = '''
def _arrays(values):
    """Arrays of one floating type. Lists, numbers and integers adopt it."""
    arrays, types = {}, {}
    for name, value in values.items():
        typed = getattr(getattr(value, "dtype", None), "kind", "i") not in "biu"
        try:  # straight to floats, since JAX may cut an integer to 32 bits
            array = arrays[name] = $xp.asarray(value, None if typed else float)
        except (TypeError, ValueError):
            raise ValueError(f"{name} must be an array of real numbers") from None
        if $xp.iscomplexobj(array):
            raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
        if typed and not array.weak_type:
            types.setdefault(array.ndim > 0, []).append(array.dtype)
    dtype = $xp.result_type(*types.get(True, types.get(False, [float])))
    wide = $xp.promote_types(dtype, $xp.float32)  # 1e5 does not fit a float16
    return {k: a.astype(dtype if a.dtype == dtype else wide) for k, a in arrays.items()}


def _differentiable(function):
    """Gives JAX this module's derivatives by the variable, which are more accurate."""

    @$functools.wraps(function)
    def call(**values):
        if not isinstance(values.get($_VARIABLE), $jax.core.Tracer):
            return function(**values)
        arrays = {name: values.pop(name) for name in $_SHAPES if name in values}
        rule = $jax.custom_jvp(lambda arrays: function(**arrays, **values))
        rule.defjvp($functools.partial($_jvp, call, values), symbolic_zeros=True)
        return rule(arrays)

    return call


def _jvp(call, sizes, arrays, changes):
    given, zero = arrays[0] | sizes, $jax.custom_derivatives.SymbolicZero
    moved = {name: d for name, d in changes[0].items() if not isinstance(d, zero)}
    v, parts = moved.pop($_VARIABLE, None), []
    if v is not None and call.__name__ == "value":
        result, slope = value_and_gradient.__wrapped__(**given)
        parts.append((slope * v).sum())
    else:
        result = call(**given)
        if v is not None:
            bend = hvp.__wrapped__(v, **given)
            is_pair = isinstance(result, tuple)
            parts.append(((result[1] * v).sum(), bend) if is_pair else bend)
    if moved or v is None:  # by any other symbol, JAX differentiates the code
        at = {name: given[name] for name in moved}
        pair = $jax.jvp(lambda a: call.__wrapped__(**given | a), [at], [moved])
        parts.append(pair[1])
    return result, $jax.tree.map(lambda *each: sum(each[1:], each[0]), *parts)


def _is_false(condition):
    try:
        return not condition
    except $jax.errors.ConcretizationTypeError:  # under jit the values are not known
        return False


def _is_above(x, low):
    """XLA fuses a check with the work around it, so there is nothing to skip."""
    return False


def _either(x, low, quick, general):
    """general(), which quick() equals if all of x is above low, and finite."""
    if $jax.default_backend() != "cpu":  # a branch would wait for the device
        return general()
    is_easy = ((low < x) & (x < $math.inf)).all()
    try:
        return quick() if is_easy else general()
    except $jax.errors.ConcretizationTypeError:  # under jit the values are not known
        return $jax.lax.cond(is_easy, quick, general)


def _rounded(z):
    """Else XLA fuses a product in z with z - peak, which is then not 0 at the peak."""
    return $xp.minimum(z, $xp.finfo(z.dtype).max)


def _largest(a, axis):
    if lines := $_lines(a, axis):
        return $functools.reduce($xp.maximum, lines)
    return a.max(axis=axis, keepdims=True)


def _total(a, axis):
    if lines := $_lines(a, axis):
        return $functools.reduce($xp.add, lines)
    return a.sum(axis=axis, keepdims=True)


def _at_top(terms, u, axis):
    """The mean of u where the terms are 1. XLA would store a shared floor."""
    ties = -$_total($xp.ceil(-terms), axis)
    return $_total($xp.floor(terms) * u, axis) / $xp.maximum(ties, 1)


def _lines(a, axis):
    """The slices of a short axis, which XLA adds faster on a CPU than it reduces."""
    is_compiled = isinstance(a, $jax.core.Tracer) and $jax.default_backend() == "cpu"
    if is_compiled and isinstance(axis, int) and a.shape[axis] < 14 < a.size // 256:
        return $xp.split(a, a.shape[axis], axis)
    return []


def _expit_slope(x):
    return $special.expit(x) * $special.expit(-x)


def _exp_in_place(x):
    return $xp.exp(x)


def _squares(x, axis):
    return (x * x).sum(axis=axis)


def _scatter(rows, labels, classes):
    """The sum of the rows of each class."""
    totals = $xp.zeros((classes, *rows.shape[labels.ndim :]), rows.dtype)
    return totals.at[labels.astype(int)].add(rows)


def _windows(x, width, axis):
    places = $xp.arange(x.shape[axis] - width + 1)[:, None] + $xp.arange(width)
    return $xp.moveaxis($xp.take(x, places, axis), axis + 1, -1)


def _softplus(x):
    """log(1 + exp(x)). XLA vectorises this form, which needs a rule for 0."""
    rule = $jax.custom_jvp(lambda x: $xp.maximum(x, 0) + $xp.log1p($xp.exp(-abs(x))))
    rule.defjvps(lambda change, _, x: change * $special.expit(x))
    return rule(x)


def _erfcx(x):
    """exp(x**2) * erfc(x), for x >= 0. Past 4 it is a continued fraction."""
    near, inverse = $xp.clip(x, None, 5), 1 / $xp.clip(x, 3, None)
    above, below = 0, 1
    for k in range(24, 0, -1):  # as one quotient, since division is slow
        above, below = k / 2 * inverse**2 * below, above + below
    far = inverse * below / ($math.sqrt($math.pi) * (above + below))
    return $xp.where(x < 4, $xp.exp(near**2) * $special.erfc(x), far)


def _is_definite(A):
    wide = A.astype($xp.promote_types(A.dtype, $xp.float32))
    return $xp.isfinite($xp.linalg.cholesky(wide)).all()
'''

_LAYER = '''
_ARRAYS = sum(name in _SHAPES for name in _INPUTS)  # any sizes come after them


@$functools.partial($jax.custom_vjp, nondiff_argnums=range(_ARRAYS, len(_INPUTS)))
def loss(*inputs):
    """`value` by position, in the order of `_INPUTS`. Its backward is `gradient`."""
    return value(**$_by_name(inputs))


def _forward(*inputs):
    arrays = $jax.custom_derivatives.custom_vjp_primal_tree_values(inputs[:_ARRAYS])
    given, types = $_by_name(arrays + inputs[_ARRAYS:]), {}
    for name, each in zip(_INPUTS, inputs[:_ARRAYS], strict=False):
        if any(leaf.perturbed for leaf in $jax.tree.leaves(each)):
            types[name] = $xp.asarray(given[name]).dtype
    wanted = [name for name in types if $xp.issubdtype(types[name], $xp.floating)]
    given = $_checked(given)
    result, found = value_and_gradient.__wrapped__(**given)
    found = $_by_variable(found)
    if rest := {name: given[name] for name in wanted if name not in _WRT}:
        found |= $jax.grad(lambda a: value.__wrapped__(**given | a))(rest)
    return result, {name: found[name].astype(types[name]) for name in wanted}


def _backward(*sizes_and_rest):
    found, upstream = sizes_and_rest[-2:]
    if isinstance(upstream, $jax.custom_derivatives.SymbolicZero):
        return (None,) * _ARRAYS
    scaled = {name: (upstream * a).astype(a.dtype) for name, a in found.items()}
    return tuple(map(scaled.get, _INPUTS[:_ARRAYS]))


loss.defvjp(_forward, _backward, symbolic_zeros=True)
'''

TARGET = Target(
    title="JAX",
    xp="jnp",
    imports={
        "jax": "import jax",
        "xp": "import jax.numpy as jnp",
        "special": "from jax.scipy import special",
    },
    like="dtype={0:atom}.dtype",
    helpers=_HELPERS + QUICK_PROBIT,
    layer=_LAYER,
    layer_call="loss",
    copies_transposes=True,
    spellings={
        "large_integer": "$float({0})",
        "sliding_window_view": "$_windows({0}, {1}, {axis})",
        "stop_gradient": "$jax.lax.stop_gradient({0})",
    },
)
