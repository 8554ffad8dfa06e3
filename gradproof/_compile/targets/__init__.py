"""The array libraries that code can be written for. Each is one file that defines `TARGET`."""

from __future__ import annotations

from importlib import import_module
from pkgutil import iter_modules

from gradproof._compile.targets.target import Target
from gradproof._errors import InputError


def target_names() -> list[str]:
    return sorted(module.name for module in iter_modules(__path__) if module.name != "target")


def target_named(name: str) -> Target:
    if name not in target_names():
        raise InputError(f"unknown target {name!r}; use one of {', '.join(target_names())}")
    target: Target = import_module(f"{__name__}.{name}").TARGET
    return target
