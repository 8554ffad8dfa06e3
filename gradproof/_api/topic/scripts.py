"""Finding and loading the scripts, which sit beside the package or, once installed, inside it."""

from __future__ import annotations

import sys
from pathlib import Path
from runpy import run_path
from types import SimpleNamespace
from typing import Literal

from gradproof._errors import InputError

Folder = Literal["derivations", "numeric"]

_PACKAGE = Path(__file__).parents[2]


def script_paths(folder: Folder) -> dict[str, Path]:
    installed = _PACKAGE / "_scripts"
    root = installed if installed.is_dir() else _PACKAGE.parent
    return {path.stem: path for path in sorted((root / folder).glob("[!_.]*.py"))}


def load_script(folder: Folder, name: str) -> SimpleNamespace:
    paths = script_paths(folder)
    if name not in paths:
        raise InputError(f"{folder} has no script {name!r}; it has {', '.join(paths)}")
    home = str(paths[name].parent)
    sys.path.append(home)  # as when it runs alone, a script may import helpers from its folder
    try:
        return SimpleNamespace(**run_path(str(paths[name])))
    finally:
        sys.path.remove(home)


def load_derivation(name: str) -> SimpleNamespace:
    """The names that a built-in derivation defines, as in `load_derivation("logistic").J`.

    Loading states the topic and checks nothing, so it is quick.
    """
    return load_script("derivations", name)
