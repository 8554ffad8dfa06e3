"""JAX. Every function works under `jax.jit`, where only shapes can be checked."""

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
        if function.__name__ == "value_and_gradient":
            return value.__wrapped__(**values), gradient.__wrapped__(**values)
        arrays = {name: values.pop(name) for name in $_SHAPES if name in values}
        rule = $jax.custom_jvp(lambda arrays: function(**arrays, **values))
        rule.defjvp($functools.partial($_jvp, call, values), symbolic_zeros=True)
        return rule(arrays)

    return call


def _jvp(call, sizes, arrays, changes):
    given, zero = arrays[0] | sizes, $jax.custom_derivatives.SymbolicZero
    moved = {name: d for name, d in changes[0].items() if not isinstance(d, zero)}
    v, change = moved.pop($_VARIABLE, None), 0
    if v is not None and call.__name__ == "value":
        change = (gradient.__wrapped__(**given) * v).sum()
    elif v is not None:
        change = hvp.__wrapped__(v, **given)
    if moved or v is None:  # by any other symbol, JAX differentiates the code
        at = {name: given[name] for name in moved}
        change += $jax.jvp(lambda a: call.__wrapped__(**given | a), [at], [moved])[1]
    return call(**given), change


def _is_false(condition):
    try:
        return not condition
    except $jax.errors.ConcretizationTypeError:  # under jit the values are not known
        return False


def _scatter(rows, labels, classes):
    """The sum of the rows of each class."""
    totals = $xp.zeros((classes, *rows.shape[labels.ndim :]), rows.dtype)
    return totals.at[labels.astype(int)].add(rows)


def _windows(x, width, axis):
    places = $xp.arange(x.shape[axis] - width + 1)[:, None] + $xp.arange(width)
    return $xp.moveaxis($xp.take(x, places, axis), axis + 1, -1)


def _softplus(x):
    """log(1 + exp(x)), in a form that JAX can differentiate at 0."""
    return $xp.logaddexp(x, 0)


def _erfcx(x):
    """exp(x**2) * erfc(x), for x >= 0. Past 4 it is a continued fraction."""
    near, far, tail = $xp.clip(x, None, 5), $xp.clip(x, 3, None), 0
    for k in range(24, 0, -1):
        tail = k / 2 / (far + tail)
    product = $xp.exp(near**2) * $special.erfc(near)
    return $xp.where(x < 4, product, 1 / ($math.sqrt($math.pi) * (far + tail)))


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
    helpers=_HELPERS,
    layer=_LAYER,
    layer_call="loss",
    copies_transposes=True,
    spellings={
        "large_integer": "$float({0})",
        "sliding_window_view": "$_windows({0}, {1}, {axis})",
        "stop_gradient": "$jax.lax.stop_gradient({0})",
    },
)
