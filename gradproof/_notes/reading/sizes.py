"""The lengths of axes, which a reading infers by matching them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import count

from gradproof._expression.sizes import Size, names, plus
from gradproof._notes.reading.failures import MisfitError


class Axis:
    """A length. Axes that must be equally long share one `root`."""

    def __init__(self, length: Size | None, declared: bool) -> None:
        self.length = length
        self.declared = declared  # and not just taken from the bounds of a sum
        self._parent: Axis | None = None

    @property
    def root(self) -> Axis:
        axis = self
        while axis._parent:
            axis = axis._parent
        return axis

    def __str__(self) -> str:
        return str(self.root.length or "?")

    def surely_differs(self, other: Axis) -> bool:
        """The bounds of two sums may name one length in two ways."""
        first, second = self.root, other.root
        is_one_name = names(first.length or 0) == names(second.length or 0) != []
        return is_one_name or (first.declared and second.declared)

    def match(self, other: Axis) -> bool:
        """Makes the two equally long, unless they are known to differ."""
        known, loose = sorted((self.root, other.root), key=lambda axis: axis.length is None)
        if known is not loose and loose.length is None:
            loose._parent = known
        return self.root is other.root


class Sizes:
    """The axes of one reading."""

    def __init__(self) -> None:
        self._known: dict[Size, Axis] = {}
        self._loose: list[Axis] = []

    def axis(self, length: Size | None = None, declared: bool = True) -> Axis:
        if length is None:
            self._loose.append(Axis(None, False))
            return self._loose[-1]
        axis = self._known.setdefault(length, Axis(length, declared))
        axis.declared |= declared
        return axis

    def loose(self) -> list[Axis]:
        """The lengths that nothing has fixed."""
        return [axis for axis in self._loose if axis.root is axis and axis.length is None]

    def has(self, name: str) -> bool:
        return name in names(*self._known)

    def name_all(self, taken: Collection[str]) -> None:
        """Gives each loose length a name of its own."""
        unused = (name for name in _letters() if name not in taken and not self.has(name))
        for axis in self.loose():
            axis.match(self.axis(next(unused), declared=False))

    def extent(self, axis: Axis) -> Size:
        assert axis.root.length is not None
        return axis.root.length


def run_along(index: Axis, axis: Axis) -> None:
    """An index runs over all of an axis, or over all but its first entry, such as an intercept."""
    short, long = index.root.length, axis.root.length
    if not index.match(axis) and not (short and names(short) and plus(short, 1) == long):
        raise MisfitError(f"an index that runs to {index} is used on {axis} entries", False)


def _letters() -> Iterator[str]:
    yield from "nmdkr"
    yield from (f"n{number}" for number in count(1))
