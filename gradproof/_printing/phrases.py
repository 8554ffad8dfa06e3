"""Sentences that are plain text to everyone, and keep their formulas for a report to typeset."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from gradproof._expression.claims import Assumption, WellShaped
from gradproof._expression.conditions import Condition
from gradproof._expression.nodes import Expr, size
from gradproof._expression.operations.unknowns import Unknown
from gradproof._expression.shapes import Shape, describe
from gradproof._printing.latex import claim_latex, condition_latex, declaration_latex, latex
from gradproof._printing.notation import current_spellings, spelled, symbol_latex
from gradproof._printing.text import claim_text, condition_text, declaration, function_name, text
from gradproof._printing.typeset import function_latex


class Piece(NamedTuple):
    text: str
    latex: Callable[[], str] | None = None  # only a report pays for it


class Phrase(str):
    """Any operation of `str` forgets the formulas, so build on it with `phrase` and `joined`."""

    pieces: tuple[Piece, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def pieces(words: str) -> tuple[Piece, ...]:
    return words.pieces if isinstance(words, Phrase) else (Piece(words),)


def _made_of(parts: Iterable[Piece]) -> Phrase:
    kept = tuple(part for part in parts if part.text)
    made = Phrase("".join(part.text for part in kept))
    made.pieces = kept
    return made


def maths(written: str, typeset: Callable[[], str]) -> Phrase:
    """It keeps the LaTeX that a sheet has set, for whenever it is typeset."""
    own = current_spellings()
    return _made_of([Piece(written, spelled(own)(typeset) if own else typeset)])


def quoted(expr: Expr, names: Collection[str] = ()) -> Phrase:
    return maths(text(expr, names), lambda: latex(expr, names))


def quoted_name(written: str) -> Phrase:
    return maths(written, lambda: symbol_latex(written))


def quoted_function(function: Unknown) -> Phrase:
    return maths(function_name(function), lambda: function_latex(function))


def quoted_shape(shape: Shape) -> str:
    """A vector is typeset as a column."""
    extents = [size(extent) for extent in (shape if len(shape) > 1 else (*shape, 1))]
    written = describe(shape)
    return maths(written, lambda: r" \times ".join(map(latex, extents))) if shape else written


def stated(claim: WellShaped | Assumption, names: Collection[str] = ()) -> Phrase:
    return maths(claim_text(claim, names), lambda: claim_latex(claim, names))


def declared(symbol: Expr | Unknown) -> Phrase:
    return maths(declaration(symbol), lambda: declaration_latex(symbol))


def required(condition: Condition) -> Phrase:
    return maths(condition_text(condition), lambda: condition_latex(condition))


def phrase(template: str, *parts: str) -> Phrase:
    """Each {} of the template stands for one of `parts`."""
    between = zip(template.split("{}"), [*parts, ""], strict=True)
    return _made_of(piece for words, part in between for piece in (Piece(words), *pieces(part)))


def capitalised(words: str) -> Phrase:
    """They start with a word, and not with a formula."""
    first, *rest = pieces(words)
    return _made_of([Piece(first.text[0].upper() + first.text[1:]), *rest])


def joined(separator: str, parts: Iterable[str]) -> Phrase:
    """Empty parts are left out."""
    kept = [part for part in parts if part]
    return phrase(separator.join(["{}"] * len(kept)), *kept)
