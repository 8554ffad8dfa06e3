"""The lengths of axes, which a reading infers by matching them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import count

from gradproof._expression.sizes import Size, names, plus
from gradproof._notes.reading.failures import MisfitError


class Axis:
    """A length. Axes that must be equally long share one `root`."""

    def __init__(self, length: Size | None, declared: bool) -> None:
        self.length = length
        self.declared = declared  # and not just taken from the bounds of a sum
        self.parts: Sequence[Axis] = ()  # if it is made of blocks, whose lengths add up to its own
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
        pair = self.root, other.root
        known, loose = sorted(pair, key=lambda axis: (axis.length is None, not axis.parts))
        if known is loose or loose.length is not None or known.holds(loose):
            return known is loose
        if not loose.parts or _are_alike(known, loose):
            loose._parent = known
        return self.root is other.root

    def holds(self, other: Axis) -> bool:
        return any(part.root is other or part.root.holds(other) for part in self.parts)


def _are_alike(first: Axis, second: Axis) -> bool:
    """Whether the second, which is made of blocks, can be as long as the first."""
    if first.parts:
        pairs = zip(first.parts, second.parts, strict=False)
        return len(first.parts) == len(second.parts) and all(a.match(b) for a, b in pairs)
    lengths = [part.root.length for part in second.parts]
    return None not in lengths and plus(*filter(None, lengths)) == first.length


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

    def joined(self, parts: Sequence[Axis | None]) -> Axis:
        """None stands for one entry."""
        if not any(parts):
            return self.axis(len(parts), declared=False)
        if len(parts) == 1 and parts[0]:
            return parts[0]
        whole = Axis(None, False)
        whole.parts = [part or self.axis(1, declared=False) for part in parts]
        return whole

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
        if axis.root.parts:
            return plus(*map(self.extent, axis.root.parts))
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
