"""Stand-ins for the functions that NumPy's protocols do not reach, such as `np.eye` and `float`.

They are in place only during a trace, and pass every call without a traced argument on unchanged.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import RLock
from typing import Any

import numpy as np

from gradproof.testing._surroundings import Surroundings
from gradproof.testing._tracing.array import Traced, as_array, call, length, traced_in
from gradproof.testing._tracing.routines import ROUTINES

_CREATING = ("array", "eye", "identity", "full", "zeros", "ones", "empty")

_one_at_a_time = RLock()


class _FloatType(type):
    def __call__(cls, *args: Any) -> Any:
        return args[0].item() if args and type(args[0]) is Traced else float(*args)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, float)


class _Float(metaclass=_FloatType):
    dtype = np.dtype(float)  # so that `dtype=float` keeps its meaning


def _stand_in(original: Callable[..., Any], traced: Callable[..., Any]) -> Callable[..., Any]:
    def either(*args: Any, **keywords: Any) -> Any:
        is_traced = next(traced_in([*args, *keywords.values()]), None) is not None
        return (traced if is_traced else original)(*args, **keywords)

    return either


def _length(value: Any) -> Any:
    return length(value) if type(value) is Traced else len(value)


def _meanings() -> Iterator[tuple[Any, str, Callable[..., Any]]]:
    """Each function's module and name, and what to call in its place."""
    yield from ((np, name, partial(call, name)) for name in _CREATING)
    yield from ((np, name, as_array) for name in ("asarray", "asanyarray"))
    for routine in ROUTINES:
        prefix, _, name = routine.rpartition(".")
        if prefix.startswith(("scipy", "math")) and prefix in sys.modules:
            yield sys.modules[prefix], name, partial(call, routine)


@contextmanager
def standing_in(surroundings: Surroundings) -> Iterator[None]:
    """Also under the names by which the user's code has imported them."""
    with _one_at_a_time, ExitStack() as undo:
        replacements: dict[int, Any] = {}
        for module, name, traced in _meanings():
            original = getattr(module, name)
            replacements[id(original)] = _stand_in(original, traced)
            undo.callback(setattr, module, name, original)
            setattr(module, name, replacements[id(original)])
        for slot in surroundings.slots():
            if id(slot.value) in replacements:
                undo.callback(slot.put, slot.value)
                slot.put(replacements[id(slot.value)])
        for code, namespace in surroundings.namespaces.items():
            for name, builtin in (("float", _Float), ("len", _length)):
                if name in code.co_names and name not in namespace:
                    undo.callback(namespace.pop, name)
                    namespace[name] = builtin
        yield
