"""`code` nodes: calls and indexings, as templates.

In a template `{0}` is the first argument, `{0:atom}` the same in brackets if it needs them,
and `$name` a global of the module.
"""

from __future__ import annotations

from collections.abc import Sequence

from gradproof._expression.nodes import Expr, node
from gradproof._expression.shapes import Shape

_VIEW = "view"


def code(template: str, shape: Shape, *args: Expr, stem: str = "part") -> Expr:
    """`stem` names its variable, if it needs one."""
    return node("code", args, shape, (template, stem))


def view(template: str, shape: Shape, *args: Expr) -> Expr:
    """Code that shares the memory of its first argument, and costs nothing to repeat."""
    return code(template, shape, *args, stem=_VIEW)


def verbatim(template: str, shape: Shape, *args: Expr, stem: str = _VIEW) -> Expr:
    """Code whose arguments stay Python numbers where they are, and do not become arrays."""
    return node("verbatim", args, shape, (template, stem))


def is_view(part: Expr) -> bool:
    return bool(part.op == "code" and part.data[1] == _VIEW)


def slots(args: Sequence[Expr], start: int = 0) -> str:
    return ", ".join(f"{{{at}}}" for at in range(start, start + len(args)))


def axes_text(axes: tuple[int, ...]) -> str:
    return str(axes[0] if len(axes) == 1 else axes)
