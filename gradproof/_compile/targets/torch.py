"""PyTorch. Results keep the device and the type of the arguments."""

from gradproof._compile.targets.target import Target

_HELPERS = '''
def _arrays(values):
    """Tensors of one floating type. Lists, numbers and integers adopt it."""
    arrays, types = {}, {}
    devices = [value.device for value in values.values() if $xp.is_tensor(value)]
    device = next((each for each in devices if each.type != "cpu"), None)
    for name, value in values.items():
        given = $xp.float64 if isinstance(value, (float, list, tuple)) else None
        try:
            array = arrays[name] = $xp.as_tensor(value, dtype=given, device=device)
        except (RuntimeError, TypeError, ValueError):
            raise ValueError(f"{name} must be an array of real numbers") from None
        if array.is_complex():
            raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
        if array.is_floating_point() and given is None:
            types.setdefault(array.ndim > 0, []).append(array.dtype)
    voting = types.get(True, types.get(False, [$xp.float64]))
    dtype = $functools.reduce($xp.promote_types, voting)
    return {name: array.to(dtype) for name, array in arrays.items()}


def _is_false(condition):
    return not getattr(condition, "is_meta", False) and not condition


def _softplus(x):
    """log(1 + exp(x)), in a form that autograd can differentiate at 0."""
    return $xp.logaddexp(x, $xp.zeros_like(x))


def _is_definite(A):
    return $xp.linalg.cholesky_ex(A).info == 0
'''

TARGET = Target(
    title="PyTorch",
    xp="torch",
    imports={"xp": "import torch", "special": "from torch import special"},
    like="dtype={0:atom}.dtype, device={0:atom}.device",
    helpers=_HELPERS,
    spellings={
        "cast": "{0:atom}.to({1:atom}.dtype)",
        "permute": "{0:atom}.permute({order})",
        "tensordot": "$xp.tensordot({0}, {1}, dims={axes})",
    },
    takes_numbers=False,
)
