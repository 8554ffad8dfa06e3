"""Names and expressions in hints, which are written as in a sheet."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from fractions import Fraction

from gradproof._notes.syntax import parse_formula
from gradproof._notes.syntax.tree import Name, Node, Number
from gradproof._printing.names import name_latex
from gradproof._read.source import Source

_NOT_NAMES = ("np", "numpy", "scipy", "math", "pi")


@dataclass(frozen=True, eq=False)
class SheetText(Node):
    """An expression in a hint."""

    text: str


def hinted_name(text: str) -> Name | None:
    r"""The name that `Sigma`, `y_hat`, `W1` or `\hat{y}` spells."""
    if re.fullmatch(r"\w+", text):
        word, *rest = text.rstrip("_").split("_")
        accents = tuple(each for each in rest if each in ("hat", "bar", "tilde", "star"))
        labels = "_".join(each for each in rest if each not in accents)
        plain = _parsed(name_latex(word))
        if plain is None or plain.text == "d":
            plain = Name(word)
        lower = tuple(_label(each) for each in labels.split("_") if each)
        return Name(plain.text, "", plain.accents + accents, plain.lower + lower)
    return _parsed(text)


def _parsed(latex: str) -> Name | None:
    statements = parse_formula(latex)
    if len(statements) != 1 or statements[0].links:
        return None
    node = statements[0].sides[0].tree
    return node if isinstance(node, Name) else getattr(node, "function", None)


def _label(word: str) -> Name | Number:
    return (
        Number(Fraction(int(word))) if word.isdecimal() else _parsed(name_latex(word)) or Name(word)
    )


def sheet_names(text: str) -> dict[str, Name]:
    """The names in a sheet's expression that are not its functions."""
    parts = [
        part
        for statement in Source(as_python(text), "<hint>").statements()
        for part in ast.walk(statement)
    ]
    called = {id(part.func) for part in parts if isinstance(part, ast.Call)}
    words = (p.id for p in parts if isinstance(p, ast.Name) and id(p) not in called)
    found = {word: hinted_name(word) for word in words if word not in _NOT_NAMES}
    return {word: name for word, name in found.items() if name}


def as_python(text: str) -> str:
    return re.sub(r"\blambda\b", "lam", text)
