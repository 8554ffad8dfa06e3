"""From the paths on a command line to sheets."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from gradproof._errors import InputError
from gradproof._files import read_stream, read_text

NOTES = (".md", ".markdown", ".tex", ".ipynb", ".rst")


def read_source(path: str) -> tuple[str, str]:
    """A sheet's text, and its name in messages."""
    if path == "-":
        if sys.stdin is None:
            raise InputError("standard input is closed")
        return read_stream(sys.stdin.buffer, "<stdin>"), "<stdin>"
    if Path(path).suffix.lower() in NOTES and os.path.isfile(path):
        raise InputError(f"{path}: this version reads sheets, not notes; write the claims in one")
    return read_text(path), path


def sheets_in(folder: str) -> list[str]:
    """The `*.sheet` files at any depth, in a fixed order. Hidden ones are left out."""
    found = []
    for parent, folders, files in os.walk(folder, onerror=_unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        sheets = (name for name in files if name.endswith(".sheet") and not name.startswith("."))
        found += [os.path.join(parent, name) for name in sorted(sheets)]
    if not found:
        raise InputError(f"{folder}: this folder holds no .sheet file")
    return found


def _unreadable(error: OSError) -> None:
    raise InputError(f"{error.filename}: cannot read it: {error.strerror}")
