"""Tokens, which nest: a fraction holds its two parts, and a bracket what is inside it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from gradproof import _limits

# Widths, of which 18 make a quad.
SPACE = 5  # may set two things apart, as in [a \; b]
WIDE = 12  # sets two statements apart
TOO_DEEP = f"it is nested more than {_limits.FORMULA_DEPTH} deep"

NAMES = ("letter", "word", "accent")
SCRIPTS = ("^", "_", "prime")
INFIXES = ("sign", "operator", "relation")
BREAKS = ("row", "tab")


class Malformed(Exception):
    """Text that has no reading. The message is the reason."""


@dataclass(frozen=True)
class Token:
    """A "bad" token has its reason as its `text`.

    `space` is the width before it, and 1 for a blank in the source. `facing` is "left" or "right"
    for a bar that is known to open or to close, and for a bad bracket that has no partner.
    """

    kind: str
    text: str
    start: int
    end: int
    parts: tuple[Tokens, ...] = ()
    font: str = ""
    space: int = 0
    facing: str = ""
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        depth = max((token.depth + 1 for part in self.parts for token in part), default=0)
        if depth > _limits.FORMULA_DEPTH:
            raise Malformed(TOO_DEEP)
        object.__setattr__(self, "depth", depth)

    @property
    def inner(self) -> Tokens:
        return self.parts[0]

    def is_a(self, kind: str, *texts: str) -> bool:
        return self.kind == kind and self.text in texts


Tokens = Sequence[Token]
NOTHING = Token("nothing", "", 0, 0)


def at(tokens: Tokens, position: int) -> Token:
    """The token at a position, which may be past either end."""
    return tokens[position] if 0 <= position < len(tokens) else NOTHING


def holds(tokens: Tokens, *kinds: str) -> bool:
    return any(token.kind in kinds for token in tokens)


def without(tokens: Tokens, *kinds: str) -> list[Token]:
    return [token for token in tokens if token.kind not in kinds]


def split(tokens: Tokens, is_cut: Callable[[Token], bool]) -> tuple[list[list[Token]], list[Token]]:
    """The pieces between the cuts, and the cuts."""
    pieces: list[list[Token]] = [[]]
    cuts = []
    for token in tokens:
        if is_cut(token):
            pieces.append([])
            cuts.append(token)
        else:
            pieces[-1].append(token)
    return pieces, cuts


def split_at(tokens: Tokens, *kinds: str) -> list[list[Token]]:
    return split(tokens, lambda token: token.kind in kinds)[0]


def trimmed(tokens: Tokens) -> Tokens:
    """Without punctuation and alignment at either end."""
    kept = [k for k, token in enumerate(tokens) if token.kind not in ("separator", "stop", *BREAKS)]
    return tokens[kept[0] : kept[-1] + 1] if kept else []
