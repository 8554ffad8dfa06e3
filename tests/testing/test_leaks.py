"""A check leaves the process as it found it."""

import gc
import sys
import warnings
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import numpy as np
import pytest
from numpy import eye

from gradproof.testing import check_gradient

X = "x: Real[n]"


def squares(x):
    return float(np.asarray(x) @ x)


def doubled(x):
    return 2 * eye(x.size) @ x


@pytest.fixture(autouse=True)
def unchanged():
    def state():
        functions = eye, np, __import__
        shadows = [name for name in ("float", "len", "range") if name in globals()]
        return functions, shadows, [*warnings.filters], np.geterr(), gc.isenabled(), sys.gettrace()

    before = state()
    yield
    assert state() == before


def test_no_symbolic_array_stays_where_the_code_put_it():
    history, recent, records = [0.0] * 10_000, deque(maxlen=1_000), []

    class Meter:
        total = 0.0

    def loss(x):
        value = squares(x)
        history.append(value)
        recent.append(value)
        records.append({"loss": value})
        Meter.total += value
        return value

    assert check_gradient(loss, doubled, X, "x").verdict == "proved"
    kept = [*history, *recent, *(each["loss"] for each in records), Meter.total]
    assert {type(value) for value in kept} == {float}


def test_one_that_is_out_of_reach_raises_an_ordinary_error():
    queue = SimpleQueue()
    check_gradient(lambda x: queue.put(x) or squares(x), doubled, X, "x")
    with pytest.raises(TypeError, match="kept after its trace"):
        for _ in range(queue.qsize()):
            np.sort(queue.get())


def test_other_code_finds_numpy_unchanged_during_a_trace():
    seen = set()

    def gradient(x):
        import sys

        seen.add(sys.modules["numpy"].empty)
        return doubled(x)

    assert check_gradient(squares, gradient, X, "x").verdict == "proved"
    assert seen == {np.empty}


def test_an_interrupt_during_a_trace():
    def gradient(x):
        if type(x) is not np.ndarray:
            raise KeyboardInterrupt
        return doubled(x)

    with pytest.raises(KeyboardInterrupt):
        check_gradient(squares, gradient, X, "x")


def test_checks_on_several_threads():
    def verdict(factor):
        return check_gradient(squares, lambda x: factor * doubled(x), X, "x").verdict

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(verdict, (1, 2, 1, 2))) == ["proved", "refuted"] * 2


def test_a_coverage_tool_keeps_its_hook_and_sees_a_return_for_each_call():
    events = Counter()

    def hook(frame, event, argument):
        frame.f_trace_lines = False
        events[event] += 1
        return hook

    previous = sys.gettrace()
    sys.settrace(hook)
    try:
        result, kept = check_gradient(squares, doubled, X, "x"), sys.gettrace()
    finally:
        sys.settrace(previous)
    assert result.verdict == "proved"
    assert kept is hook
    assert events["call"] == events["return"]
