r"""Macros in a configuration of MathJax or KaTeX, such as `macros: {norm: ["\\|#1\\|", 1]}`."""

from __future__ import annotations

import re
from collections.abc import Iterator

_SECTION = re.compile(r"""\b(?:[mM]acros|math)["']?\s*[:=]""")
_STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_ENTRY = re.compile(
    r"""(?<![\w\\])["']?\\{0,2}(?P<name>[A-Za-z]++)["']?\s*+[:=]\s*+"""
    rf"(?:\[\s*+)?(?P<body>{_STRING})(?:\s*+,\s*+\d\s*+,\s*+(?P<default>{_STRING}))?"
)


def configured(config: str) -> Iterator[str]:
    """Each macro as its definition in LaTeX. The text is JavaScript, YAML or TOML."""
    if not (section := _SECTION.search(config)):
        return
    for entry in _ENTRY.finditer(config, section.end()):
        body = _unquoted(entry["body"])
        if "\\" not in entry[0] and "#1" not in body:
            continue  # another setting
        count = max(re.findall(r"#([1-9])", body), default="0")
        default = f"[{_unquoted(entry['default'])}]" if entry["default"] else ""
        yield rf"\newcommand{{\{entry['name']}}}[{count}]{default}{{{body}}}"


def _unquoted(string: str) -> str:
    """JavaScript doubles a backslash within any quotes, and YAML only within double ones."""
    is_doubled = string[0] == '"' or not re.search(r"(?<!\\)\\[A-Za-z]", string)
    return string[1:-1].replace("\\\\", "\\") if is_doubled else string[1:-1]
