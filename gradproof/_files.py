"""Reading users' text files, and writing ours without ever leaving half of one."""

from __future__ import annotations

import codecs
import os
import secrets
from pathlib import Path
from typing import BinaryIO

from gradproof import _limits
from gradproof._errors import InputError

# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


NOTES_FORMATS = {
    **dict.fromkeys((".md", ".markdown", ".mdx", ".qmd", ".rmd"), "markdown"),
    **dict.fromkeys((".tex", ".ltx"), "latex"),
    ".ipynb": "notebook",
    ".rst": "rst",
}


def notes_format(path: str) -> str | None:
    return NOTES_FORMATS.get(Path(path).suffix.lower())


def read_text(path: str | os.PathLike[str]) -> str:
    return decode(read_bytes(path, _limits.FILE_BYTES), str(path))


def read_bytes(path: str | os.PathLike[str], limit: int) -> bytes:
    try:
        with open(path, "rb") as stream:
            return _limited(stream, str(path), limit)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None


def read_stream(stream: BinaryIO, name: str) -> str:
    return decode(_limited(stream, name, _limits.FILE_BYTES), name)


def _limited(stream: BinaryIO, name: str, limit: int) -> bytes:
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"{name}: larger than the limit of {limit:,} bytes")
    return data


def decode(data: bytes, name: str) -> str:
    encoding = _encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name}:{line}: byte 0x{error.object[error.start]:02x} is not valid "
            f"{encoding.removesuffix('-sig').upper()}; save the file as UTF-8"
        ) from None


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if len(data) > 1 and (data[0] == 0) != (data[1] == 0):
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8-sig"


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace the file in one step, creating its folder if needed."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{target.name}.{secrets.token_hex(4)}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None
