"""Data that is checked once, for a loop that calls the functions of a module many times."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

Values = dict[str, Any]
Kinds = tuple[Any, ...]


class BoundData:
    """Each call gives what it would with the data passed along, but converts and scans it once.

    Lists and integers take their floating type from the other arguments, so there is a conversion
    for each type that those come in.
    """

    def __init__(self, module: Mapping[str, Any], data: Values) -> None:
        self._checked: Callable[..., Values] = module["_checked"]
        self._positional: list[str] = module["_POSITIONAL"]
        self._constrained: Mapping[str, Any] = module["_DOMAINS"]
        self._given = data
        self._first = self._checked(data)
        self._by_kind = {_kinds(self._first): self._first}
        self._converted: dict[Kinds, Values] = {}  # by the kinds of the other arguments
        self._ready: set[Kinds] = set()  # the kinds that need neither conversion nor scan

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        leading = dict(zip(self._positional, args, strict=False))
        free = leading | kwargs
        key = _kinds(free)
        values = self._converted.get(key, self._given) | free
        if key not in self._ready:
            values = self._checked(values, self._given.keys() - free)
            self._remember(key, free, values)
        return function(*map(values.pop, leading), *args[len(leading) :], **values)

    def _remember(self, key: Kinds, free: Values, values: Values) -> None:
        data = {name: values[name] for name in self._given}
        is_traced = any(type(data[name]) is not type(self._first[name]) for name in data)
        if is_traced or not free.keys().isdisjoint(data):
            return
        self._converted[key] = self._by_kind.setdefault(_kinds(data), data)
        unchanged = (values[name] is free[name] for name in free)
        if all(unchanged) and free.keys().isdisjoint(self._constrained):
            self._ready.add(key)


def _kinds(values: Values) -> Kinds:
    """All that the checks of shape and type can see."""
    return tuple(
        (name, type(x), getattr(x, "shape", 0), getattr(x, "dtype", 0), getattr(x, "device", 0))
        for name, x in values.items()
    )
