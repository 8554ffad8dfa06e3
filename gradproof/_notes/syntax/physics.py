r"""The derivatives of the physics package, such as `\pdv[2]{L}{w}`, as the fractions they print."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gradproof._notes.syntax.tokens import Token, Tokens


def fraction_parts(
    mark: Token, order: Tokens, arguments: Sequence[Tokens]
) -> tuple[list[Token], list[Token]]:
    """A lone argument is the variable. Of several, the first is what is differentiated."""
    operand, *variables = arguments if arguments[1:] else ([], *arguments)
    raised = [replace(mark, kind="^", text="", parts=(order,))] if order else []
    below = [token for variable in variables for token in (mark, *raised, *variable)]
    return [mark, *raised, *operand], below
