"""Sheets whose claims are marked `# true` or `# false`."""

from pathlib import Path

import pytest

from gradproof._read.sheet import read_sheet


def marked_claims(folder, pattern="*.sheet"):
    """pytest parameters (sheet, claim, is_true). The reader never sees the marks."""
    for path in sorted(Path(folder).glob(pattern)):
        lines = path.read_text().splitlines()
        sheet = read_sheet("\n".join(line.partition("#")[0] for line in lines), path.name)
        for assertion in sheet.assertions:
            is_true = {"true": True, "false": False}[lines[assertion.line - 1].split("# ")[-1]]
            yield pytest.param(sheet, assertion.claim, is_true, id=f"{path.stem}:{assertion.line}")
