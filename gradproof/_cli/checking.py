"""The work of `gradproof check`."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from gradproof._api.verdicts import CheckedClaim, check_assertion, summary
from gradproof._checking.result import Verdict
from gradproof._cli import inputs, terminal
from gradproof._cli.terminal import Status, printable, say
from gradproof._read.sheet import read_sheet

_FIRST_KEYS = ("file", "line", "end_line", "source", "verdict")


def check_paths(paths: Sequence[str], *, strict: bool, as_json: bool) -> Status:
    run = _Run(quiet=as_json)
    for path in dict.fromkeys(paths):
        with run.surviving(path):
            for file in inputs.sheets_in(path) if path != "-" and os.path.isdir(path) else [path]:
                with run.surviving(file):
                    run.check(file)
    if as_json:
        claims = [_claim_json(claim) for claim in run.claims]
        print(json.dumps({"claims": claims, "notices": run.notices, "errors": run.errors}))
    elif run.claims or not run.errors:
        errors = len(run.errors)
        say(summary(run.claims) + f"; {errors} error{'s' * (errors != 1)}" * bool(errors))
    failing = set(Verdict) - {Verdict.PROVED} if strict else {Verdict.REFUTED}
    failed = any(claim.verdict in failing for claim in run.claims)
    return max(run.status, Status.REFUTED if failed else Status.OK)


class _Run:
    """What has been found so far. Unless it is quiet, each finding is shown when it is made."""

    def __init__(self, quiet: bool) -> None:
        self.claims: list[CheckedClaim] = []
        self.notices: list[dict[str, Any]] = []
        self.errors: list[str] = []
        self.status = Status.OK
        self._quiet = quiet

    def check(self, path: str) -> None:
        sheet = read_sheet(*inputs.read_source(path))
        if not sheet.assertions:
            self._notice(sheet.file, 1, "this sheet makes no claims; a claim starts with assert")
        for assertion in sheet.assertions:
            with self.surviving(f"{sheet.file}:{assertion.line}"):
                self.claims.append(check_assertion(sheet, assertion))
                if not self._quiet:
                    _show(self.claims[-1])

    @contextmanager
    def surviving(self, place: str) -> Iterator[None]:
        """An error in one file or claim must not hide the verdicts of the others."""
        try:
            yield
        except OSError:
            raise  # the output is gone; a file that cannot be read raises InputError
        except Exception as error:
            message, status = terminal.failure(error, place)
            say(message, sys.stderr)
            self.errors.append(message)
            self.status = max(self.status, status)

    def _notice(self, file: str, line: int, message: str) -> None:
        self.notices.append({"file": file, "line": line, "message": message})
        if not self._quiet:
            say(f"{file}:{line}: notice  {message}")


def _show(claim: CheckedClaim) -> None:
    before, verdict, after = printable(str(claim)).partition(f":{claim.line}: {claim.verdict}")
    shown = verdict.replace(claim.verdict, terminal.coloured(claim.verdict))
    print(before + shown + after, flush=True)


def _claim_json(claim: CheckedClaim) -> dict[str, Any]:
    return dict.fromkeys(_FIRST_KEYS) | asdict(claim)
