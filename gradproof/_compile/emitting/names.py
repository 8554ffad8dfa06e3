"""Identifiers for generated code, so that no name of a user's is anything but a variable."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Iterable
from itertools import count

AMBIGUOUS = ("l", "O", "I")  # linters refuse these


def identifier(name: str) -> str:
    """The name itself when Python allows it, and otherwise a likeness of it."""
    name = unicodedata.normalize("NFKC", name)
    if not name.isidentifier():
        kept = "".join(char if f"_{char}".isidentifier() else " " for char in name)
        name = "_".join(kept.split())
        name = name if name.isidentifier() else f"x{name}"
    return f"{name}_" if keyword.iskeyword(name) or name == "__debug__" else name


class Namespace:
    """Hands out identifiers that differ from each other."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)

    def exact(self, name: str) -> str:
        """`name` if it is a free identifier, as a parameter needs."""
        stem = identifier(name)
        joint = "_" if re.search(r"\d$", stem) else ""
        numbered = (f"{stem}{joint}{number}" if number > 1 else stem for number in count(1))
        chosen = next(each for each in numbered if each not in self.taken)
        self.taken.add(chosen)
        return chosen

    def local(self, name: str) -> str:
        return self.exact(f"{name}_" if name in AMBIGUOUS else name)
