"""What the user's functions do and touch besides their arguments.

A trace sees one run. It stands for every run only if nothing outside the arguments steers the code.
"""

from __future__ import annotations

import dis
import gc
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from types import CellType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from gradproof._refute.points import Point
from gradproof.testing._calling import Failure, UserFunction, is_users

Path = list[tuple[CodeType, int]]  # the instructions of the user's code, in the order run

_SLOTS = 2_000
_SOURCES_OF_CHANCE = ("default_rng", "RandomState", "Random", "SystemRandom", "urandom")
_SOURCES_OF_TIME = ("time", "time_ns", "perf_counter", "monotonic", "now")


class Slot(NamedTuple):
    """A place that holds a value: a global, a variable of a closure, an attribute or an item."""

    holder: Any
    key: Any
    value: Any

    def put(self, value: Any) -> None:
        if isinstance(self.holder, CellType):
            self.holder.cell_contents = value
        elif not isinstance(self.holder, tuple):
            self.holder[self.key] = value


@contextmanager
def watching(namespaces: dict[CodeType, dict[str, Any]]) -> Iterator[Path]:
    """Records the path of the user's code, and adds the globals of each part to `namespaces`."""
    path: Path = []

    def step(frame: FrameType, event: str, argument: Any) -> Any:
        if event == "opcode":
            path.append((frame.f_code, frame.f_lasti))
        return step

    def enter(frame: FrameType, event: str, argument: Any) -> Any:
        if not is_users(frame):
            return None
        namespaces[frame.f_code] = frame.f_globals
        frame.f_trace = step  # first, or Python 3.13 ignores the next line
        frame.f_trace_opcodes = True
        return step

    previous, was_collecting = sys.gettrace(), gc.isenabled()
    sys._getframe().f_trace_opcodes = True  # Python 3.12 reports none until some frame has asked
    gc.disable()  # a finaliser would show up in the path
    sys.settrace(enter)
    try:
        yield path
    finally:
        sys.settrace(previous)
        if was_collecting:
            gc.enable()


class Surroundings:
    """Observed while the functions run at `point`, where they have run before."""

    def __init__(self, functions: tuple[UserFunction, ...], point: Point) -> None:
        self._roots = tuple(each.function for each in functions)
        self.namespaces: dict[CodeType, dict[str, Any]] = {}
        self.paths = [self._path(function, point) for function in functions]
        chance, state = self._chance(), self._state()
        for function in functions:
            with suppress(Failure):
                function(point)
        self._is_random, self._has_state = chance != self._chance(), state != self._state()

    def _path(self, function: UserFunction, point: Point) -> Path:
        with watching(self.namespaces) as path, suppress(Failure):
            function(point)
        return path

    def obstacle(self) -> str:
        """Why another call might take a path that no trace shows, if it might."""
        names = [name for code in self.namespaces for name in code.co_names]
        steps = [each.opname for code in self.namespaces for each in dis.get_instructions(code)]
        has_branch = any("JUMP" in step and "_IF_" in step for step in steps)
        if {code for path in self.paths for code, _ in path} != self.namespaces.keys():
            return "this Python does not report which instructions the code runs"
        if self._is_random or any(name in names for name in _SOURCES_OF_CHANCE):
            return "the code draws random numbers"
        if has_branch and (self._has_state or any(name in names for name in _SOURCES_OF_TIME)):
            return "the code may branch on a state that changes from call to call"
        if steps.count("PUSH_EXC_INFO") > steps.count("WITH_EXCEPT_START") or "suppress" in names:
            return "the code catches exceptions, which is a branch on values"
        return ""

    def numbers(self) -> list[float]:
        """The magnitudes of the constants in and around the code. Any may be a threshold."""
        constants = (value for code in self.namespaces for value in code.co_consts)
        written = [n for each in constants for n in (each if type(each) is tuple else [each])]
        values = [*written, *(slot.value for slot in self.slots())]
        numbers = (abs(each) for each in values if issubclass(type(each), int | float))
        return list(dict.fromkeys(float(each) for each in numbers if 0 < each < 1e300))

    def slots(self) -> list[Slot]:
        """What the code can reach, nearest first."""
        found = [Slot(self._roots, key, root) for key, root in enumerate(self._roots)]
        for code, namespace in self.namespaces.items():
            found += [
                Slot(namespace, key, namespace[key]) for key in code.co_names if key in namespace
            ]
        seen: set[int] = set()
        for slot in found:
            if id(slot.value) not in seen:
                seen.add(id(slot.value))
                found += islice(_inside(slot.value), max(_SLOTS - len(found), 0))
        return found

    def _state(self) -> list[Any]:
        plain = (int, float, str, np.generic)
        return [
            repr(slot.value) if issubclass(type(slot.value), plain) else None
            for slot in self.slots()
        ]

    def _chance(self) -> list[str]:
        """The state of each generator of random numbers."""
        states: list[Any] = [random.getstate(), np.random.get_state(legacy=False)]
        for _, _, value in self.slots():
            if isinstance(value, np.random.Generator):
                states.append(value.bit_generator.state)
            elif isinstance(value, np.random.RandomState):
                states.append(value.get_state())
            elif type(value) is random.Random:
                states.append(value.getstate())
        return list(map(repr, states))

    @contextmanager
    def kept_free_of(self, is_unwanted: Callable[[Any], bool]) -> Iterator[None]:
        """Afterwards, takes back the unwanted values that the code has stored."""
        before = {(id(slot.holder), slot.key): slot for slot in self.slots()}
        try:
            yield
        finally:
            for slot in reversed(self.slots()):
                if not is_unwanted(slot.value):
                    continue
                if earlier := before.get((id(slot.holder), slot.key)):
                    slot.put(earlier.value)
                else:
                    with suppress(TypeError, LookupError):
                        del slot.holder[slot.key]


def _inside(value: Any) -> Iterator[Slot]:
    kind = type(value)
    if kind in (list, tuple):
        yield from (Slot(value, key, each) for key, each in enumerate(value))
    elif issubclass(kind, dict):
        yield from (Slot(value, key, each) for key, each in dict.items(value))
    elif kind is MethodType:
        yield from _inside((value.__self__, value.__func__))
    elif kind is partial:
        yield from _inside((value.func, value.args, value.keywords))
    elif kind is FunctionType:
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                yield Slot(cell, None, cell.cell_contents)
        yield from _inside((value.__defaults__, value.__kwdefaults__, vars(value)))
    elif not issubclass(kind, ModuleType | type) and kind.__module__.split(".")[0] != "gradproof":
        with suppress(TypeError):
            yield from _inside(vars(value))
