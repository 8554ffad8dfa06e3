"""The usual slips in a formula. Each guess here is an equation for the kernel to prove."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import chain, islice
from string import ascii_lowercase
from typing import Literal, NamedTuple

from gradproof._calculus import build
from gradproof._checking.diagnosis.factors import Values, agree, factors, scalars
from gradproof._expression import arrays
from gradproof._expression.nodes import Expr, substitute, walk, with_args
from gradproof._printing.text import text
from gradproof._refute.guesses import Samples

_SITES = 24  # in one formula
_QUOTED = 120  # characters of a part that a sentence names


class Slip(NamedTuple):
    """`reason` is true if `left == right`. When `right` is the true side, `left` is the repair."""

    reason: str
    left: Expr
    right: Expr


class _Site(NamedTuple):
    """One operand of a sum or a product inside `root`."""

    root: Expr
    parent: Expr
    position: int

    @property
    def part(self) -> Expr:
        return self.parent.args[self.position]

    @property
    def kind(self) -> Literal["term", "factor"]:
        return "term" if self.parent.op in build.SUMS else "factor"

    def replaced(self, new: Expr) -> Expr:
        args = (new if at == self.position else arg for at, arg in enumerate(self.parent.args))
        return substitute(self.root, {self.parent: with_args(self.parent, args)})

    def dropped(self) -> Expr:
        other = self.parent.args[1 - self.position]
        if self.position == 0 and self.parent.op in ("sub", "div"):
            other = -other if self.parent.op == "sub" else 1 / other
        return substitute(self.root, {self.parent: build.spread(other, self.parent.shape)})

    def flipped(self) -> Expr:
        if self.position == 0:
            return self.replaced(_negated(self.part))
        first, second = self.parent.args
        flipped = first - second if self.parent.op == "add" else first + second
        return substitute(self.root, {self.parent: flipped})


class Suspect:
    """A `given` formula beside the `truth`, and the `model` that spells the truth out."""

    def __init__(self, given: Expr, truth: Expr, model: Expr, taken: Collection[str]) -> None:
        self._given, self._truth, self._model, self._taken = given, truth, model, taken
        self._samples = Samples(given, model)
        pool = scalars(given, model)
        self._views = list(_views(model, given))
        views = (view for _, view in self._views)
        self._values = self._samples.values([given, model, *pool, *views])
        self._pool = {part: self._values[part] for part in pool}

    def overall_slips(self) -> Iterator[Slip]:
        """The whole is transposed or only a diagonal, or off by a sign or a factor."""
        given = self._given
        for reason, view in self._views:
            right = view if reason else self._truth
            for factor in factors(self._values[view], self._values[given], self._pool):
                if reasons := " ".join(filter(None, [reason, *self._scaling(factor, "")])):
                    yield Slip(reasons, _scaled(given, factor), right)
        if not self._values[given]:  # too large to evaluate
            yield Slip("The sign is flipped.", _negated(given), self._truth)

    def local_slips(self) -> Iterator[Slip]:
        """One part is wrong, extra or missing."""
        if not self._values[self._given] or not _comparable(self._given, self._model):
            return
        shared = set(walk(self._truth))
        own = _parts(self._given, shared)
        sites = _sites(self._given, own)
        wanted = _sites(self._model, _parts(self._model, set(walk(self._given))))
        slips = [*self._edits(sites, own), *self._omissions(sites, wanted)]
        sides = [self._model if side is self._truth else side for s in slips for side in s[1:]]
        first = self._samples.values(list(dict.fromkeys([self._model, *sides])), points=1)
        first[self._truth] = first[self._model]
        likely = [s for s in slips if first[s.left] and agree(first[s.left], first[s.right])]
        yield from (slip for slip in likely if " should be " not in slip.reason)
        yield from self._term_factors([site for site in sites if site.kind == "term"])
        yield from (slip for slip in likely if " should be " in slip.reason)

    def _edits(self, sites: list[_Site], parts: list[Expr]) -> Iterator[Slip]:
        given, truth = self._given, self._truth
        for site in sites:
            if site.kind == "term":
                yield Slip(f"{self._subject(site)} has the wrong sign.", site.flipped(), truth)
            yield Slip(f"{self._subject(site)} is extra.", site.dropped(), truth)
        for part in parts:
            if part.ndim == 2 and part.shape[0] == part.shape[1]:
                repair = substitute(
                    given, {part: part.args[0] if part.op == "transpose" else part.T}
                )
                yield Slip(f"The matrix {self._quoted(part)} is transposed.", repair, truth)

    def _omissions(self, sites: list[_Site], wanted: list[_Site]) -> Iterator[Slip]:
        for needed in wanted:
            rest = needed.dropped()
            yield Slip(f"{self._subject(needed)} is missing.", self._given, rest)
            for site in sites:
                if _same_role(site, needed):
                    reason = f"{self._subject(site)} should be {self._quoted(needed.part)}."
                    yield Slip(reason, site.replaced(needed.part), self._truth)

    def _term_factors(self, sites: list[_Site]) -> Iterator[Slip]:
        rests = [site.dropped() for site in sites]
        values = self._samples.values(rests) if rests else {}

        def beyond(whole: Expr, rest: Expr) -> Values:
            return [a - b for a, b in zip(self._values[whole], values[rest], strict=False)]

        for site, rest in zip(sites, rests, strict=True):
            for factor in factors(beyond(self._model, rest), beyond(self._given, rest), self._pool):
                reason = " ".join(self._scaling(factor, self._subject(site)))
                yield Slip(reason, site.replaced(_scaled(site.part, factor)), self._truth)

    def _scaling(self, factor: Expr, subject: str) -> Iterator[str]:
        """Sentences that say that `subject`, or else the whole, must be multiplied by `factor`."""
        coefficient, powers = build.factors(factor)
        if coefficient < 0:
            yield f"{subject} has the wrong sign." if subject else "The sign is flipped."
        magnitude = build.product(abs(coefficient), powers)
        if magnitude is build.ONE:
            return
        is_extra = all(exponent < 0 for exponent in powers.values()) and (
            abs(coefficient.numerator) == 1 or (not powers and abs(coefficient) < 1)
        )
        verb, shown = ("divide", build.div(1, magnitude)) if is_extra else ("multiply", magnitude)
        yield f"{subject or 'It'} is off by a factor: {verb} it by {self._quoted(shown)}."

    def _subject(self, site: _Site) -> str:
        is_divisor = site.parent.op == "div" and site.position == 1
        return f"The {'divisor' if is_divisor else site.kind} {self._quoted(site.part)}"

    def _quoted(self, part: Expr) -> str:
        written = text(part, self._taken)
        return written if len(written) <= _QUOTED else f"{written[:_QUOTED]}..."


def _views(model: Expr, given: Expr) -> Iterator[tuple[str, Expr]]:
    """What may have been written in place of `model`."""
    shape, half = model.shape, model.ndim // 2
    views = [("", model)]
    if model.ndim > 1:
        views.append(("It is transposed.", model.T))
    if half and shape[:half] == shape[half:]:
        letters = ascii_lowercase[: model.ndim]
        diagonal = arrays.einsum(f"{letters[:half] * 2}->{letters[:half]}", model)
        views.append(("It is only the diagonal.", diagonal))
        for axes in dict.fromkeys([tuple(range(half)), *((axis,) for axis in range(half))]):
            inputs = [letters, *(letters[axis] + letters[half + axis] for axis in axes)]
            eyes = (arrays.eye(shape[axis]) for axis in axes)
            kept = "diagonal" if len(axes) == half else "diagonal blocks"
            masked = arrays.einsum(f"{','.join(inputs)}->{letters}", model, *eyes)
            views.append((f"It has only the {kept}: the other entries are missing.", masked))
    return ((reason, view) for reason, view in views if _comparable(view, given))


def _comparable(first: Expr, second: Expr) -> bool:
    return first.shape == second.shape or () in (first.shape, second.shape)


def _parts(root: Expr, shared: Collection[Expr]) -> list[Expr]:
    """Outermost first, without the insides of a derivative or of a definition that is shared."""

    def inside(part: Expr) -> tuple[Expr, ...]:
        is_closed = part.op == "grad" or (part.op == "named" and part in shared)
        return () if is_closed else part.args

    return walk(root, into=inside)[::-1]


def _sites(root: Expr, parts: list[Expr]) -> list[_Site]:
    sums = (part for part in parts if part.op in build.SUMS)
    products = (part for part in parts if part.op in ("mul", "div"))
    found = (_Site(root, part, at) for part in chain(sums, products) for at in (1, 0))
    return list(islice(found, _SITES))


def _same_role(site: _Site, needed: _Site) -> bool:
    """Whether both stand beside the same thing, in the same way."""
    if site.parent.op != needed.parent.op or site.part.shape != needed.part.shape:
        return False
    is_ordered = site.parent.op in ("sub", "div")
    return site.part is not needed.part and (site.position == needed.position or not is_ordered)


def _negated(expr: Expr) -> Expr:
    return expr.args[0] if expr.op == "neg" else -expr


def _scaled(expr: Expr, factor: Expr) -> Expr:
    return build.spread(build.mul(factor, expr), expr.shape)
