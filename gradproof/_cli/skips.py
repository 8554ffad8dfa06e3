"""A short account of the skipped steps of notes, however many there are."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from gradproof._api.placed import NoteClaim
from gradproof._api.verdicts import CheckedClaim

_HINTS = 8  # the most that are shown
_REASONS = 5
_PLACES = 6
_FILES = 2


def account(skips: Sequence[NoteClaim]) -> Iterator[str]:
    """By the hint that would settle them, and the others by reason. The commonest come first."""
    if hinted := [skip for skip in skips if skip.hint]:
        yield f"{counted(len(hinted), 'skipped step')} that a hint would settle:"
        groups = _grouped(hinted, lambda skip: skip.hint_comment)
        for group in groups[:_HINTS]:
            reasons = Counter(skip.reason for skip in group)
            lead = "Such as: " if len(reasons) > 1 else ""
            yield _heading(group, group[0].hint_comment)
            yield f"      {lead}{reasons.most_common(1)[0][0]}"
            yield f"      {places(group)}"
        yield from _rest(groups[_HINTS:], "other hint")
    if others := [skip for skip in skips if not skip.hint]:
        yield f"{counted(len(others), 'skipped step')} with no hint to suggest:"
        groups = _grouped(others, _kind)
        for group in groups[:_REASONS]:
            is_one = len({skip.reason for skip in group}) == 1
            yield _heading(group, group[0].reason if is_one else _kind(group[0]))
            yield f"      {places(group)}"
        yield from _rest(groups[_REASONS:], "other reason")


def places(claims: Sequence[CheckedClaim], is_whole: bool = False) -> str:
    """As in `a.md:3, 7; b.md:2, and 5 more lines`."""
    lines = list(dict.fromkeys((claim.file, claim.line) for claim in claims))
    files = groupby(lines if is_whole else lines[:_PLACES], key=lambda place: place[0])
    shown = [(file, [str(line) for _, line in each]) for file, each in files]
    shown = shown if is_whole else shown[:_FILES]
    listed = "; ".join(f"{file}:{', '.join(numbers)}" for file, numbers in shown)
    more = len(lines) - sum(len(numbers) for _, numbers in shown)
    return f"{listed}, and {counted(more, 'more line')}" if more else listed


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def _kind(skip: NoteClaim) -> str:
    """A reason, without the details that follow its colon."""
    return skip.reason.partition(": ")[0].removesuffix(".") + "."


def _grouped(skips: Sequence[NoteClaim], key: Callable[[NoteClaim], str]) -> list[list[NoteClaim]]:
    groups = defaultdict(list)
    for skip in skips:
        groups[key(skip)].append(skip)
    return sorted(groups.values(), key=len, reverse=True)


def _heading(group: Sequence[NoteClaim], title: str) -> str:
    return f"{len(group):4}  {title}"


def _rest(groups: Sequence[Sequence[NoteClaim]], kind: str) -> Iterator[str]:
    if groups:
        total = sum(map(len, groups))
        yield f"{total:4}  with {counted(len(groups), kind)}; --verbose lists every step"
