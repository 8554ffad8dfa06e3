"""NumPy, with SciPy's special functions."""

from gradproof._compile.targets.target import Target

_HELPERS = '''
def _arrays(values):
    """Arrays of one floating type. Lists, numbers and integers adopt it."""
    arrays, types = {}, {}
    for name, value in values.items():
        try:
            array = arrays[name] = $xp.asarray(value)
        except ValueError:
            raise ValueError(f"{name} has rows of unequal lengths") from None
        if array.dtype.kind not in "biuf":
            raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
        if array.dtype.kind == "f" and not isinstance(value, (float, list, tuple)):
            types.setdefault(array.ndim > 0, []).append(array.dtype)
    dtype = $xp.result_type(*types.get(True, types.get(False, [float])))
    return {name: array.astype(dtype, copy=False) for name, array in arrays.items()}


def _is_definite(A):
    try:
        return $xp.isfinite($xp.linalg.cholesky(A)).all()
    except $xp.linalg.LinAlgError:
        return False


def _gram(A, weights):
    """A.T @ diag(weights) @ A, over blocks of rows that fit in the cache."""
    # BLAS does half the work on a product of the form Z.T @ Z.
    halved = (weights >= 0).all()
    scale = ($xp.sqrt(weights) if halved else weights)[:, None]
    total = 0
    for rows in $_blocks(*A.shape):
        Z = scale[rows] * A[rows]
        total += Z.T @ (Z if halved else A[rows])
    return total
'''

TARGET = Target(
    title="NumPy",
    xp="np",
    imports={"xp": "import numpy as np", "special": "from scipy import special"},
    like="dtype={0:atom}.dtype",
    helpers=_HELPERS,
    # SciPy's polygamma is always in double precision.
    spellings={"polygamma": "$special.polygamma({order}, {0}).astype({0:atom}.dtype)"},
    quiet='@$xp.errstate(all="ignore")',
)
