"""The two ways in which a reading of a formula can fail."""

from __future__ import annotations

import re


class UnclearError(Exception):
    """The formula uses something that is not understood. That is never the author's fault."""

    def __init__(self, reason: str, hint: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.hint = hint


class MisfitError(Exception):
    """Shapes that do not fit. Only a `certain` misfit can refute."""

    def __init__(self, cause: str, certain: bool = True, is_customary: bool = False) -> None:
        super().__init__(cause)
        self.cause = cause
        self.certain = certain
        self.is_customary = is_customary  # as broadcasting is: the step may be true with it
        self.since: int | None = None  # how many choices were made before the part that has it


_CONDITIONAL = re.compile(r"\b([A-Za-z]+)_(\w+)_given\b")


def sentence(clause: str) -> str:
    """With a capital, unless it begins with a name."""
    first, second, *_ = (*clause.split(), "", "")
    clause = _CONDITIONAL.sub(r"\1(\2 | ...)", clause)
    is_name = "_" in first or (second in ("is", "with", "has") and first not in ("it", "this"))
    return f"{clause if is_name else clause[0].upper() + clause[1:]}."
