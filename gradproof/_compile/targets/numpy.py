"""NumPy, with SciPy's special functions."""

from gradproof._compile.targets.target import Target

_HELPERS = '''
def _arrays(values):
    """Arrays of one floating type. Lists, numbers and integers adopt it."""
    arrays, types = {}, {}
    for name, value in values.items():
        try:
            array = arrays[name] = $xp.asarray(value)
            if array.dtype == object:  # mixed columns of a data frame, or huge integers
                items = [a + 0.0 if type(a) is int else a for a in array.flat]
                array = arrays[name] = $xp.array(items).reshape(array.shape)
        except ValueError:
            raise ValueError(f"{name} has rows of unequal lengths") from None
        if array.dtype.kind not in "biuf":
            raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
        if array.dtype.kind == "f" and not isinstance(value, (float, list, tuple)):
            types.setdefault(array.ndim > 0, []).append(array.dtype)
    dtype = $xp.result_type(*types.get(True, types.get(False, [float])))
    wide = $xp.promote_types(dtype, $xp.float32)  # 1e5 does not fit a float16
    return {key: a if a.dtype == dtype else a.astype(wide) for key, a in arrays.items()}


def _is_definite(A):
    wide = A.astype($xp.promote_types(A.dtype, $xp.float32), copy=False)
    try:
        return $xp.isfinite($xp.linalg.cholesky(wide)).all()
    except $xp.linalg.LinAlgError:
        return False


def _are_labels(a, classes):
    $_require(classes * $xp.finfo(a.dtype).eps <= 2, f"too many classes for {a.dtype}")
    flat = a.reshape(-1)
    parts = (flat[rows] for rows in $_blocks(a.size, 16))
    are_whole = all((x == $xp.rint(x)).all() for x in parts)
    return are_whole and a.min() >= 0 and a.max() < classes


def _refused(x, is_lost, what):
    if is_lost.any():
        raise FloatingPointError(f"{what} is out of the range of {x.dtype}")
    return x


def _scatter(rows, labels, classes):
    """The sum of the rows of each class."""
    shape = rows.shape[labels.ndim :]
    width = $math.prod(shape)
    totals = $xp.zeros(classes * width, rows.dtype)
    places = labels.astype(int).reshape(-1, 1) * width + $xp.arange(width)
    $xp.add.at(totals, places.ravel(), rows.ravel())  # it is fast only on one axis
    return totals.reshape((classes, *shape))


def _blocks(count, width):
    """Slices of the rows, each small enough to stay in the cache."""
    step = max(2**19 // width, min(2**24 // width, 1024), 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def _gram(A, weights):
    """A.T @ diag(weights) @ A."""
    if not (weights >= 0).all():
        return A.T @ (weights[:, None] * A)
    Z = $xp.sqrt(weights)[:, None] * A
    return Z.T @ Z  # BLAS does half the work on this form


def _grams(A, weights, symmetric=False):
    """A.T @ diag(weights[:, k, ...]) @ A for each k, ..., using every symmetry."""
    rows, n = A.shape
    place = $xp.arange(weights[0].size).reshape(weights.shape[1:])
    place = $xp.minimum(place, place.T) if symmetric else place
    kept = $xp.unique(place)
    weights = $xp.moveaxis(weights, 0, -1).reshape(-1, rows)[kept]
    if len(kept) < 8:
        result = $xp.stack([$_gram(A, each) for each in weights])
    else:  # one product of two columns serves all the weights
        result = $xp.empty((len(kept), n, n), A.dtype)
        columns, a = $xp.tile($xp.ascontiguousarray(A.T), (2, 1)), $xp.arange(n)
        for shift in range(n // 2 + 1):
            band = (columns[:n] * columns[shift : shift + n]) @ weights.T
            result[:, a, (a + shift) % n] = result[:, (a + shift) % n, a] = band.T
    return result[$xp.searchsorted(kept, place)]
'''

TARGET = Target(
    title="NumPy",
    xp="np",
    imports={"xp": "import numpy as np", "special": "from scipy import special"},
    like="dtype={0:atom}.dtype",
    helpers=_HELPERS,
    # SciPy's polygamma is always in double precision.
    spellings={
        "polygamma": "$special.polygamma({order}, {0}).astype({0:atom}.dtype)",
        # NumPy is slow along a short axis, unless that is the outer one in memory.
        "by_columns": "$xp.asfortranarray({0})",
    },
    blocks_for_cache=True,
    quiet='@$xp.errstate(all="ignore")',
)
