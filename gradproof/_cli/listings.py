"""The output of `gradproof check`, for a terminal, a program or GitHub Actions."""

from __future__ import annotations

import json
import os
from collections import Counter
from dataclasses import asdict
from pathlib import PurePath

from gradproof._api.placed import NoteClaim, NoteRemark, Notice
from gradproof._api.verdicts import CheckedClaim, summary
from gradproof._checking.result import Verdict
from gradproof._cli import skips, terminal
from gradproof._cli.skips import counted
from gradproof._cli.terminal import printable, say, warn
from gradproof._errors import Place

_FIRST_KEYS = ("file", "line", "end_line", "source", "verdict")
_SCREEN = 20  # lines, after which a refutation may have scrolled away

Entry = CheckedClaim | NoteRemark | Notice


class Listing:
    """Keeps what is found. A subclass shows it, as it comes or at the end."""

    def __init__(self, strict: bool, quiet: bool, verbose: bool) -> None:
        self.claims: list[CheckedClaim] = []
        self.remarks: list[NoteRemark] = []
        self.notices: list[Notice] = []
        self.errors: list[str] = []
        self.has_notes = False
        self.strict = strict
        self._quiet = quiet
        self._verbose = verbose

    def fails(self, claim: CheckedClaim) -> bool:
        if _is_on_purpose(claim):
            return False
        return not claim if self.strict else claim.verdict is Verdict.REFUTED

    def add(self, entry: Entry) -> None:
        self.show(entry)
        self.keep(entry)

    def show(self, entry: Entry) -> None:
        """Called as soon as it is known."""

    def keep(self, *entries: Entry) -> None:
        self.claims += [each for each in entries if isinstance(each, CheckedClaim)]
        self.remarks += [each for each in entries if isinstance(each, NoteRemark)]
        self.notices += [each for each in entries if isinstance(each, Notice)]

    def error(self, message: str, place: Place | None) -> None:
        self.errors.append(message)
        warn(message)

    def finish(self) -> None:
        if self.errors and not self.claims:
            return
        counts = summary(self.claims)
        if self.has_notes and self.claims and "skipped" not in counts:
            counts += ", 0 skipped"
        if on_purpose := sum(map(_is_on_purpose, self.claims)):
            counts = counts.replace(" refuted", f" refuted ({on_purpose} on purpose)")
        others = [(len(self.notices) * self.has_notes, "notice"), (len(self.errors), "error")]
        listed = [counted(count, kind) for count, kind in others if count]
        say("; ".join([counts.rstrip("."), *listed]) if listed else counts)


class Text(Listing):
    """Every claim of a sheet is listed. Of notes, by default only what needs attention."""

    _lines = 0  # how many have been printed

    def show(self, entry: Entry) -> None:
        if self._is_wanted(entry):
            self._lines += str(entry).count("\n") + 1
            _show(entry)

    def _is_wanted(self, entry: Entry) -> bool:
        if isinstance(entry, Notice):
            return True
        if isinstance(entry, NoteRemark):
            return self._verbose
        if self._verbose:  # a refuted step comes last, or hundreds of others would bury it
            return not (isinstance(entry, NoteClaim) and self._is_mistake(entry))
        if self.fails(entry):
            return True
        is_notable = not isinstance(entry, NoteClaim) or entry.verdict is Verdict.TESTED
        return is_notable and not self._quiet

    def _is_mistake(self, claim: CheckedClaim) -> bool:
        return claim.verdict is Verdict.REFUTED and self.fails(claim)

    def finish(self) -> None:
        if self._verbose:
            self._finish_verbose()
        elif self.has_notes:
            self._finish_brief()
        super().finish()

    def _finish_verbose(self) -> None:
        for claim in filter(self._is_mistake, self.claims):
            if isinstance(claim, NoteClaim):
                _show(claim)
        if roles := Counter(remark.role for remark in self.remarks).most_common():
            say(f"Not checked: {', '.join(counted(count, role) for role, count in roles)}")

    def _finish_brief(self) -> None:
        if not (self._quiet or self.strict):  # a strict run has listed each skip, as a failure
            steps = (claim for claim in self.claims if isinstance(claim, NoteClaim))
            for line in skips.account([each for each in steps if each.verdict is Verdict.SKIPPED]):
                self._say(line)
        mistakes = list(filter(self._is_mistake, self.claims))
        if mistakes and self._lines > _SCREEN:
            say(f"Refuted above: {skips.places(mistakes, is_whole=True)}")

    def _say(self, line: str) -> None:
        self._lines += 1
        say(line)


class Json(Listing):
    def finish(self) -> None:
        claims = [dict.fromkeys(_FIRST_KEYS) | asdict(claim) for claim in self.claims]
        notices = [
            {key: value for key, value in asdict(notice).items() if value is not None}
            for notice in self.notices
        ]
        listed = {"claims": claims, "notices": notices, "errors": self.errors}
        remarks = {"remarks": list(map(asdict, self.remarks))} if self.has_notes else {}
        print(json.dumps({**listed, **remarks}))


class GitHub(Listing):
    """GitHub shows few annotations of a run, so what is merely not proved gets none."""

    def show(self, entry: Entry) -> None:
        if isinstance(entry, Notice):
            message = str(entry).partition(f":{entry.line}: notice  ")[2]
            _annotate("warning", "notice", message, (entry.file, entry.line, entry.line))
        elif isinstance(entry, CheckedClaim) and self.fails(entry):
            message = str(entry).partition(f":{entry.line}: {entry.verdict}  ")[2]
            message = message.replace("\n  ", "\n")
            _annotate("error", entry.verdict, message, (entry.file, entry.line, entry.end_line))

    def error(self, message: str, place: Place | None) -> None:
        """Only as an annotation: the runner would obey an excerpt that starts with two colons."""
        self.errors.append(message)
        lines = (place.file, place.line, place.line) if place else None
        _annotate("error", "error", message, lines)


LISTINGS: dict[str, type[Listing]] = {"text": Text, "json": Json, "github": GitHub}


def _is_on_purpose(claim: CheckedClaim) -> bool:
    return isinstance(claim, NoteClaim) and claim.on_purpose


def _show(entry: Entry) -> None:
    text = printable(str(entry))
    if isinstance(entry, CheckedClaim):
        place, verdict = f":{entry.line}: ", entry.verdict
        text = text.replace(place + verdict, place + terminal.coloured(verdict), 1)
    terminal.write(text)


def _annotate(level: str, title: str, message: str, place: tuple[str, int, int] | None) -> None:
    properties = [f"title=gradproof%3A {title}"]
    if place:
        file, first, last = place
        root = os.environ.get("GITHUB_WORKSPACE") or os.curdir
        path = _escaped(PurePath(os.path.relpath(file, root)).as_posix(), "%\r\n:,")
        properties[:0] = f"file={path}", f"line={first}", f"endLine={last}"
    data = _escaped(message, "%\r\n")
    say(f"::{level} {','.join(properties)}::{data}")


def _escaped(text: str, special: str) -> str:
    return text.translate({ord(char): f"%{ord(char):02X}" for char in special})
