"""Finding and running topic scripts: ours, which the installed package holds, and the user's."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from linecache import getline
from pathlib import Path
from runpy import run_path
from types import SimpleNamespace
from typing import Literal

from gradproof._errors import InputError, InternalError, Place

Folder = Literal["derivations", "numeric"]

_PACKAGE = Path(__file__).parents[2]

_running: list[Path] = []


def script_paths(folder: Folder) -> dict[str, Path]:
    installed = _PACKAGE / "_scripts"
    root = installed if installed.is_dir() else _PACKAGE.parent
    return {path.stem: path for path in sorted((root / folder).glob("[!_.]*.py"))}


def load_script(folder: Folder, name: str) -> SimpleNamespace:
    paths = script_paths(folder)
    if name not in paths:
        cause = f"{folder} has no script {name!r}; it has {', '.join(paths)}"
        raise InputError(f"{cause}. The path of a script of your own ends in .py")
    return _run(paths[name])


def load_derivation(name: str | os.PathLike[str]) -> SimpleNamespace:
    """The names that a derivation defines, as in `load_derivation("logistic").J`.

    `name` is that of a built-in topic, or the path of your own script, which is run. A relative
    path starts in the current folder, or else in that of the file that makes this call. Loading
    states the topic and checks nothing, so it is quick.
    """
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"a derivation is given by its name or path, not {type(name).__name__}")
    if not is_script(name) and isinstance(name, str):
        return load_script("derivations", name)
    caller = sys._getframe(1).f_globals.get("__file__")
    beside = Path(caller).parent / name if caller else Path(name)
    return run_script(beside if not os.path.exists(name) and beside.exists() else Path(name))


def is_script(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(".py")


def run_script(path: Path) -> SimpleNamespace:
    """The names that a user's script defines. Its error is raised as bad input, with the line."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such script")
    if path.resolve() in _running:
        raise InputError(f"{path} is loaded while it is still running")
    _running.append(path.resolve())
    try:
        with blaming(path):
            return _run(path)
    finally:
        _running.pop()


def _run(path: Path) -> SimpleNamespace:
    home = str(path.parent.absolute())
    sys.path.append(home)  # as when it runs alone, a script may import helpers from its folder
    try:
        return SimpleNamespace(**run_path(str(path)))
    finally:
        sys.path.remove(home)


def experiment_path(script: Path) -> Path | None:
    """The script of the same name in `numeric/`, which is beside it or beside `derivations/`."""
    home = script.parent
    if home.absolute().name == "derivations":
        home = Path(os.path.normpath(home / os.pardir))
    found = home / "numeric" / script.name
    return found if found.is_file() else None


@contextmanager
def blaming(script: Path) -> Iterator[None]:
    """Turns an error into bad input, at the innermost line of the user's own files."""
    try:
        yield
    except (InternalError, BrokenPipeError):
        raise
    except (Exception, SystemExit) as error:
        is_signal = isinstance(error, SystemExit) and error.code in (129, 143)
        if is_signal or (isinstance(error, InputError) and error.place):
            raise
        place, cause = _place(error, script), _cause(error)
        raise InputError(cause if place else f"{script}: {cause}", place) from error


def _cause(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return 'the script exits here; put this line under if __name__ == "__main__":'
    if isinstance(error, InputError):
        return error.cause
    said = error.msg if isinstance(error, SyntaxError) else str(error).strip()
    return f"{type(error).__name__}: {said}" if said else type(error).__name__


def _place(error: BaseException, script: Path) -> Place | None:
    lines = [(each.filename, each.lineno) for each in traceback.extract_tb(error.__traceback__)]
    lines += [(error.filename or "", error.lineno)] if isinstance(error, SyntaxError) else []
    home = script.resolve().parent
    own = [(file, line) for file, line in lines if line and Path(file).resolve().parent == home]
    return next((place_of(*each) for each in reversed(own) if os.path.isfile(each[0])), None)


def place_of(file: str, line: int) -> Place:
    """A whole line of a Python file."""
    text = getline(file, line).rstrip()
    indent = len(text) - len(text.lstrip())
    return Place(file, line, indent, len(text) - indent, text)
