"""Runs source that this package wrote. Outside comments, all it has of a user's is identifiers."""

from __future__ import annotations

from typing import Any

from gradproof._errors import InputError


def load(source: str) -> dict[str, Any]:
    """The globals of the module."""
    module: dict[str, Any] = {}  # with no __name__, which torch.compile would try to import
    try:
        exec(compile(source, "<compiled by gradproof>", "exec"), module)
    except ModuleNotFoundError as error:
        advice = f"pip install {error.name}"
        raise InputError(
            f"this target needs {error.name}, which is not installed: {advice}"
        ) from None
    return module
