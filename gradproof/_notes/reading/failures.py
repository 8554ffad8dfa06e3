"""The two ways in which a reading of a formula can fail."""

from __future__ import annotations


class UnclearError(Exception):
    """The formula uses something that is not understood. That is never the author's fault."""

    def __init__(self, reason: str, hint: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.hint = hint


class MisfitError(Exception):
    """Shapes that do not fit. Only a `certain` misfit can refute."""

    def __init__(self, cause: str, certain: bool = True) -> None:
        super().__init__(cause)
        self.cause = cause
        self.certain = certain
