"""A formula as it is written, in JAX or PyTorch, for that library to differentiate."""

import math
import operator
from functools import partial

import jax
import jax.numpy as jnp

from gradproof._expression.nodes import walk

_OPERATORS = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "pow", "matmul")},
    "div": operator.truediv,
    "less_equal": operator.le,
    "named": lambda body: body,
}


def _functions(library):
    """The library's module, and the functions that it does not have under NumPy's names."""
    if library == "jax":
        return jnp, {
            **{name: getattr(jax.nn, name) for name in ("sigmoid", "softplus", "relu")},
            **{name: getattr(jax.nn, name) for name in ("softmax", "log_softmax", "logsumexp")},
            **{name: getattr(jax.scipy.special, name) for name in ("erf", "erfc", "gammaln")},
            "eye": jnp.eye,
        }
    import torch

    return torch, {
        "softplus": torch.nn.functional.softplus,
        "gammaln": torch.lgamma,
        "maximum": lambda a, b: b.clamp(min=a) if isinstance(a, float) else a.clamp(min=b),
        "eye": partial(torch.eye, dtype=torch.float64),
    }


def naive_function(f, arguments, sizes, library):
    """`f` as a function of the arrays for `arguments`, by position."""
    nodes = [*arguments, *(part for part in walk(f) if part not in arguments)]
    steps = [
        (_step(part, sizes, *_functions(library)), [nodes.index(arg) for arg in part.args])
        for part in nodes[len(arguments) :]
    ]
    last_reader = {at: step for step, (_, places) in enumerate(steps) for at in places}
    spent = [
        [at for at in set(places) if last_reader[at] == k] for k, (_, places) in enumerate(steps)
    ]

    def function(*arrays):
        done = list(arrays)
        for (call, places), freed in zip(steps, spent, strict=True):
            done.append(call(*[done[at] for at in places]))
            for at in freed:  # as Python frees a temporary
                done[at] = None
        return done[-1]

    return function


def _step(part, sizes, xp, special):
    match part.op:
        case "number" | "size":
            number = part.data if part.op == "number" else sizes[part.name]
            is_exponent = part.op == "number" and number == 2  # JAX multiplies for an integer
            return lambda: int(number) if is_exponent else float(number)
        case "eye":
            return partial(special["eye"], sizes[part.shape[0]])
        case "sqrt" if part.args[0].op in ("number", "size"):
            return math.sqrt
        case "transpose":
            return lambda a: a.T
        case "expand":
            return operator.itemgetter(
                tuple(None if axis in part.data else slice(None) for axis in range(part.ndim))
            )
        case "inv" | "solve":
            return getattr(xp.linalg, part.op)
        case "logdet":
            return lambda a: xp.linalg.slogdet(a)[1]
        case "norm" | "norm1":
            order = 2 if part.op == "norm" else 1
            return partial(xp.linalg.vector_norm, ord=order, axis=part.data.axes)
        case "sum" | "mean":
            return partial(getattr(xp, part.op), axis=part.data.axes, keepdims=part.data.keepdims)
    call = _OPERATORS.get(part.op) or special.get(part.op) or getattr(xp, part.op)
    if part.op in ("softmax", "log_softmax", "logsumexp"):
        return lambda a: call(a, *part.data.axes)
    return call
