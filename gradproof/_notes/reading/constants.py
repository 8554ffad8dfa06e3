"""Letters with a usual meaning, which they keep unless the document gives them another."""

from __future__ import annotations

from operator import truediv

from gradproof._expression.nodes import PI, number, size
from gradproof._expression.operations import functions
from gradproof._expression.sizes import names
from gradproof._indexed.labelled import Labelled
from gradproof._notes.reading import tensors
from gradproof._notes.reading.context import Caveat, Frame, Whole
from gradproof._notes.reading.indexing import delta, indexed
from gradproof._notes.reading.tensors import Index, Tensor
from gradproof._notes.scope.names import Use
from gradproof._notes.scope.shapes import COLUMN, ROW, read_size
from gradproof._notes.syntax.tree import Name


def constant(use: Use, frame: Frame) -> Tensor | None:
    """The identity, a unit vector, Kronecker's delta, e, pi, or a mean."""
    is_declared = bool(frame.scope.declarations(use.family))
    if use.family in frame.scope.survey.variables or (is_declared and use.stem != "I"):
        return None
    if use.stem in ("I", "I_bla", "Id"):
        return None if _is_plain(use, frame, 1) else _identity(use, frame)
    if use.family == "delta" and use.depth == 2 and not _is_plain(use, frame):
        first, second = use.slots
        if isinstance(first, str) and isinstance(second, str):
            return delta(frame.index(first), frame.index(second), frame)
        return indexed(Whole(_eye(frame), (ROW, COLUMN), use.slots), frame)
    if use.stem == "e" and use.bold and len(slots := use.entry or use.slots) == 1:
        return (
            None if _is_plain(use, frame) else indexed(Whole(_eye(frame), (COLUMN,), slots), frame)
        )
    if use.name == Name("e") and (frame.outline.has_euler or _is_plain(use, frame)):
        if not frame.outline.has_euler:
            frame.assumed.doubts.append(Caveat("e is not defined.", "e = ..."))
        return tensors.scalar(functions.exp(number(1)))
    if use.name.accents == ("bar",) and not use.slots and (mean := _mean(use, frame)):
        return mean
    if use.name == Name("pi") and not _is_plain(use, frame):
        return tensors.scalar(PI)
    return None


def _mean(use: Use, frame: Frame) -> Tensor | None:
    """A bar is the mean over the samples."""
    samples = sorted(frame.scope.survey.sampled.get(use.name.text, ()))
    if not samples or use.family != use.stem or _is_plain(use, frame):
        return None
    letter, is_upper = samples[0]
    index, scripts = Index(letter, frame.sizes.axis()), (Name(letter),)
    sample = Name(use.name.text, use.name.font, (), scripts * (not is_upper), scripts * is_upper)
    total = tensors.contracted(
        frame.sizes, [frame.binding(index).value(sample)], {index: index.axis}
    )
    count = Tensor({}, lambda: Labelled(size(frame.sizes.extent(index.axis))))
    frame.assumed.premises.append(Caveat(f"{use.family} is the mean of {use.name.text}"))
    return tensors.entrywise(truediv, total, count)


def _is_plain(use: Use, frame: Frame, cost: int = 0) -> bool:
    return frame.choices.either(("usual meaning", use.family), cost)


def _eye(frame: Frame) -> Tensor:
    return tensors.identity(frame.sizes, frame.sizes.axis())


def _identity(use: Use, frame: Frame) -> Tensor:
    eye = _eye(frame)
    if use.depth == 2:
        return indexed(Whole(eye, (ROW, COLUMN), use.slots), frame)
    length = read_size(use.name.lower[0]) if len(use.name.lower) == 1 else None
    if length is not None and all(map(frame.sizes.has, names(length))):
        eye.axes[ROW].match(frame.sizes.axis(length, declared=False))
    return eye
