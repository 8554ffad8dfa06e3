"""The parts of a report, which its author may ask for or leave out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto

from gradproof._errors import InputError


class Part(StrEnum):
    PROSE = auto()
    CLAIMS = auto()
    STEPS = auto()
    CERTIFICATES = auto()
    GRADIENT = auto()
    OPTIMUM = auto()
    HESSIAN = auto()
    CONVEXITY = auto()
    CODE = auto()
    PLOTS = auto()
    SOURCE = auto()
    LEGEND = auto()


OPTIONAL_IN_TOPICS = {Part.STEPS, Part.CERTIFICATES, Part.CODE, Part.PLOTS, Part.LEGEND}


@dataclass(frozen=True)
class Choice:
    """What the author has said about the report. The rest is left to each chapter."""

    of: str | None = None
    wrt: str | None = None
    added: frozenset[Part] = frozenset()
    omitted: frozenset[Part] = frozenset()
    title: str | None = None

    def parts(self, usual: Iterable[Part]) -> set[Part]:
        return {*usual, *self.added} - self.omitted


def parts_named(given: Iterable[str]) -> frozenset[Part]:
    """From texts such as "code,plots". A name is singular or plural, and `all` is every part."""
    known = {part.removesuffix("s"): [part] for part in Part} | {"all": list(Part)}
    names = [name for each in given for name in each.replace(",", " ").split()]
    for name in names:
        if name.lower().removesuffix("s") not in known:
            raise InputError(f"a report has no part {name}; the parts are {', '.join(Part)}")
    return frozenset(part for name in names for part in known[name.lower().removesuffix("s")])
