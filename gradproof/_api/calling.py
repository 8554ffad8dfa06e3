"""Compiled functions that take their arguments by position or by name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gradproof._compile.function import CompiledFunction


def in_order(names: Sequence[Any], values: Sequence[Any], by_name: Mapping[str, Any]) -> list[Any]:
    """A value for each of the names. One that is a list of names takes its value by position."""
    later = names[len(values) :]
    if len(values) > len(names) or sorted(map(str, later)) != sorted(by_name):
        raise TypeError(f"expected the arguments {', '.join(map(str, names))}")
    return [*values, *(by_name[name] for name in later)]


@dataclass(frozen=True)
class SheetFunction:
    """Called with the values of a sheet's symbols, by position or by name. `source` is its code."""

    _names: Sequence[str]
    _function: CompiledFunction

    @property
    def source(self) -> str:
        return self._function.source

    def __call__(self, /, *values: Any, **by_name: Any) -> Any:
        return self._function(*in_order(self._names, values, by_name))

    def __repr__(self) -> str:
        return f"<lambdified function of {', '.join(self._names)}>"
