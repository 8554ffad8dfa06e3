"""JAX. Every function works under `jax.jit`, where only shapes can be checked."""

from gradproof._compile.targets.target import Target

_HELPERS = '''
def _arrays(values):
    """Arrays of one floating type. Lists, numbers and integers adopt it."""
    arrays, types = {}, {}
    for name, value in values.items():
        try:
            array = arrays[name] = $xp.asarray(value)
        except (TypeError, ValueError):
            raise ValueError(f"{name} must be an array of real numbers") from None
        if $xp.iscomplexobj(array):
            raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
        typed = not array.weak_type and not isinstance(value, (list, tuple))
        if typed and $xp.issubdtype(array.dtype, $xp.floating):
            types.setdefault(array.ndim > 0, []).append(array.dtype)
    dtype = $xp.result_type(*types.get(True, types.get(False, [float])))
    return {name: array.astype(dtype) for name, array in arrays.items()}


def _is_false(condition):
    try:
        return not condition
    except $jax.errors.ConcretizationTypeError:  # under jit the values are not known
        return False


def _softplus(x):
    """log(1 + exp(x)), in a form that JAX can differentiate at 0."""
    return $xp.logaddexp(x, 0)


def _is_definite(A):
    return $xp.isfinite($xp.linalg.cholesky(A)).all()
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
    spellings={"large_integer": "$float({0})"},
)
