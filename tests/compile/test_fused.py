"""The numba target, really compiled. Other tests run its loops as Python."""

import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from unittest.mock import Mock

import mpmath
import numba
import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from gradproof import InputError, Sheet
from gradproof._compile.emitting import statements
from gradproof._compile.emitting.fusing import scalars
from gradproof._compile.emitting.helpers import helpers_of
from gradproof._compile.loading import load
from gradproof._compile.targets import target_named

pytestmark = pytest.mark.filterwarnings("error")

LOGISTIC = "X: Real[m, n]\ny: Binary[m]\nw: Real[n]\nJ = mean(log(1 + exp(X @ w)) - y*(X @ w))"
SOFTMAX = "X: Real[m, n]\ny: Label[m, K]\nw: Real[n, K]\nZ = X @ w\n"
SOFTMAX += "J = mean(logsumexp(Z, axis=1) - Z[arange(m), y])"


@cache
def compiled(sheet, modules):
    return Sheet(sheet).objective("J", "w", modules)


def data(sheet, m, n=7):
    rng = np.random.default_rng(m)
    shape, classes = ((n,), 2) if sheet is LOGISTIC else ((n, 3), 3)
    X, y, w = rng.normal(size=(m, n)), rng.integers(classes, size=m), rng.normal(size=shape)
    return {"X": X, "y": y.astype(float), "w": w}


def assert_as_numpy(sheet, values, tolerance=1e-13):
    found, wanted = (compiled(sheet, to).value_and_gradient(**values) for to in ("numba", "numpy"))
    for ours, theirs in zip(found, wanted, strict=True):
        assert (type(ours), ours.dtype, ours.shape) == (type(theirs), theirs.dtype, theirs.shape)
        assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


@cache
def helpers():
    """The functions of one number, beside those for arrays."""
    arrays = helpers_of(target_named("numba"))
    kept = [text for name, text in arrays.items() if f"{name}_of" in scalars.NAMES]
    imports = "import math, numpy as xp\nfrom numba import extending\nfrom scipy import special"
    softplus = "def _softplus(x): return xp.logaddexp(0, x)"
    texts = [imports, softplus, *kept, *scalars.scalar_helpers(arrays).values()]
    return load("\n".join(texts).replace("$", ""))


def in_a_loop(name, x):
    function = helpers()[f"_{name}_of"]

    @numba.njit(error_model="numpy")
    def each(x, out):
        for i in range(len(x)):
            out[i] = function(x[i])

    each(x, out := np.empty_like(x))
    return out


EDGES = [0, 5e-324, 3e-310, 2.3e-308, 1e-17, 1, 26.5, 40, 708.5, 709.78, 709.79, 710.4, 710.5]
EDGES += [720, 745.1, 745.2, 746, 1e5, 1e308, np.inf, np.nan]
SPREAD = np.random.default_rng(0).uniform(-12, 6.6, 300)
POINTS = np.concatenate([EDGES, np.exp(SPREAD), 1 + np.exp(SPREAD[:30])])
POINTS = np.concatenate([POINTS, -POINTS])
FUNCTIONS = {
    "exp": (np.exp, mpmath.exp),
    "expm1": (np.expm1, mpmath.expm1),
    "log": (np.log, mpmath.log),
    "log1p": (np.log1p, mpmath.log1p),
    "sinh": (np.sinh, mpmath.sinh),
    "tanh": (np.tanh, mpmath.tanh),
    "erfc": (special.erfc, mpmath.erfc),
    "expit": (special.expit, lambda x: 1 / (1 + mpmath.exp(-x))),
    "softplus": (lambda x: np.logaddexp(0, x), lambda x: mpmath.log1p(mpmath.exp(x))),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_of_one_number_over_the_whole_range(name):
    library, exact = FUNCTIONS[name]
    with np.errstate(all="ignore"):
        wanted = library(POINTS)
    with mpmath.workdps(40):
        for at in np.flatnonzero(np.isfinite(wanted) & (abs(POINTS) < 1e3)):
            wanted[at] = exact(mpmath.mpf(POINTS[at]))
    assert_allclose(in_a_loop(name, POINTS), wanted, rtol=1e-15, atol=1e-323)


def test_a_quotient_by_one_divisor_is_rounded_as_a_division_is():
    function = Sheet("x: Real[n]\nd: Real").lambdify("x, d", "maximum(x / d, x / d - 1)", "numba")
    assert "_divided(" in function.source
    for divisor in (*EDGES, -3, 1e-305, 1.7e308):
        with np.errstate(all="ignore"):
            assert_allclose(function(POINTS, divisor), POINTS / divisor, rtol=3e-16, atol=5e-324)
    assert_array_equal(function(49 * np.arange(99), 49), np.arange(99))


@pytest.mark.parametrize("name", ["log_cosh", "log_softplus_bend", "log_gumbel", "log_ndtr_bend"])
def test_helpers_for_arrays_serve_for_one_number(name):
    with np.errstate(all="ignore"):
        wanted = helpers()[f"_{name}"](POINTS)
    assert_allclose(in_a_loop(name, POINTS), wanted, rtol=3e-13, atol=1e-300)


@pytest.mark.parametrize("sheet", [LOGISTIC, SOFTMAX], ids=["logistic", "softmax"])
def test_any_number_of_rows(sheet):
    for m, n in (1, 1), (2, 7), (5, 1), (67, 3), (3, 2_001), (1_031, 9), (40_003, 7):
        assert_as_numpy(sheet, data(sheet, m, n), 1e-11 if n > 100 else 1e-13)


def test_any_layout_in_memory():
    values = data(LOGISTIC, 30_001)
    X, y = values["X"], np.repeat(values["y"], 2)[::2]
    for matrix in np.asfortranarray(X), np.hstack([X, X])[:, :7], np.repeat(X, 2, 1)[::-1, ::2]:
        assert_as_numpy(LOGISTIC, values | {"X": matrix, "y": y})


def test_an_unchecked_call_may_mix_types():
    values, function = data(LOGISTIC, 9), compiled(LOGISTIC, "numba").value_and_gradient
    values["X"] = np.rint(values["X"])
    whole = {name: values[name].astype(int) for name in "Xy"}
    assert_array_equal(function.__wrapped__(**values | whole)[1], function(**values)[1])


def test_single_precision_stays_single():
    values = {name: np.float32(array) for name, array in data(SOFTMAX, 30_001).items()}
    assert_as_numpy(SOFTMAX, values, 1e-5)
    with pytest.raises(ValueError, match="Numba has no long double"):
        compiled(SOFTMAX, "numba").value(**values | {"w": np.longdouble(values["w"])})


@pytest.mark.parametrize("sheet", [LOGISTIC, SOFTMAX], ids=["logistic", "softmax"])
@pytest.mark.parametrize("entry", [np.nan, np.inf, -np.inf, 1e5])
def test_an_extreme_entry_shows_as_it_does_in_numpy(sheet, entry):
    values = data(sheet, 200)
    values["X"][77, 2] = entry
    with np.errstate(all="ignore"):
        assert_as_numpy(sheet, values)


def blas_threads():
    return [each["num_threads"] for each in threadpoolctl.threadpool_info() if "blas" in str(each)]


@pytest.mark.parametrize("sheet", [LOGISTIC, SOFTMAX], ids=["logistic", "softmax"])
def test_threads_change_no_bit_and_no_setting(sheet):
    values = data(sheet, 100_003)

    def gradient(_):
        return compiled(sheet, "numba").value_and_gradient(**values)[1]

    with threadpoolctl.threadpool_limits(1, "blas"):
        alone = gradient(0)
    with threadpoolctl.threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as callers:
        before = blas_threads()
        for found in callers.map(gradient, range(9)):
            assert_array_equal(found, alone)
        assert blas_threads() == before


def test_an_error_in_any_thread_reaches_the_caller():
    def block(rows):
        return [np.float64(1) / np.float64(rows.start != 500)]

    over_rows = compiled(LOGISTIC, "numba")._module["_over_rows"]
    with threadpoolctl.threadpool_limits(2, "blas"), np.errstate(divide="raise"):
        before = blas_threads()
        for _ in range(5):
            with pytest.raises(FloatingPointError):
                over_rows(block, 1_000, np.dtype(float), work=2**22)
        assert blas_threads() == before


@pytest.mark.skipif(numba.config.NUMBA_NUM_THREADS < 2, reason="it needs two cores")
def test_a_library_without_threads_does_not_hold_the_others_back(monkeypatch):
    module, meeting = compiled(LOGISTIC, "numba")._module, threading.Barrier(2, timeout=10)
    lock, pool, _ = module["_threads"](os.getpid())
    libraries = [Mock(**{"get_num_threads.return_value": count}) for count in (1, 2)]
    monkeypatch.setitem(module, "_threads", lambda _: (lock, pool, libraries))
    places = []
    module["_in_threads"](lambda: places.append(meeting.wait()), 2)
    assert sorted(places) == [0, 1]


@pytest.mark.parametrize("sheet", [LOGISTIC, SOFTMAX], ids=["logistic", "softmax"])
def test_memory_does_not_grow_with_the_rows(sheet):
    def peak(m):
        function, values = compiled(sheet, "numba").value_and_gradient.__wrapped__, data(sheet, m)
        function(**values)
        tracemalloc.start()
        function(**values)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(1_000_000) < 1.5 * peak(100_000) + 100_000


def test_a_square_that_leaves_the_range_is_refused():
    function = Sheet("x: Real[n]\ny: Real[n]").lambdify("x, y", "x / (x**2 + y**4)", "numba")
    assert_allclose(function([1, 2], [1, 0]), [0.5, 0.5])
    for x, y in (1e-200, 0), (1, 1e100):
        with pytest.raises(FloatingPointError, match="out of the range of float64"):
            function([1, x], [1, y])


@pytest.mark.parametrize(
    ("x", "y"), [(2, 3), ([1, 2], 3), ([[1], [2]], [1, 2, 3]), ([], 1), (1, [])]
)
def test_arrays_broadcast_for_scalars(x, y):
    for found, wanted in zip(broadcasting("numba")(x, y), broadcasting("numpy")(x, y), strict=True):
        assert np.shape(found) == np.shape(wanted)
        assert_allclose(found, wanted, rtol=1e-15)


@cache
def broadcasting(modules):
    return Sheet("x: Real\ny: Real").lambdify(
        "x, y", ["x*tanh(y)", "exp(x)", "y / (x**2 + y**4)", "2"], modules
    )


def test_constants_in_a_choice_act_as_they_do_in_numpy():
    formulas = ["tanh(x) * where(x > 0, 100000, -1)**4", "where(x == 0.1, tanh(x), 5)"]
    x, sheet = np.float32([0.1, 2, -1]), Sheet("x: Real[n]")
    assert_allclose(*(sheet.lambdify("x", formulas, to)(x) for to in ("numba", "numpy")), 1e-6)


@pytest.mark.parametrize("shape", ["m", "m, n", "m, n, K"])
def test_single_precision_meets_its_maximum_again(shape, target):
    function = Sheet(f"Z: Real[{shape}]").lambdify("Z", "1 - softmax(Z / 3, axis=0)", target)
    Z = np.float32([0, 100]).reshape(2, *[1] * shape.count(","))
    assert_allclose(function(Z).ravel(), [1, np.exp(-100 / 3)], rtol=1e-5)


def test_a_line_that_is_split_still_stores_its_result(target, monkeypatch):
    monkeypatch.setattr(statements, "_ROOM", 0)
    name = "the_bias_of_the_first_hidden_layer"
    sheet = Sheet(f"X: Real[m, K]\n{name}: Real[K]\nJ = sum(tanh(X + {name}))")
    X, gradient = np.array([[0.25, 0.5], [0.75, 1]]), sheet.objective("J", name, target).gradient
    assert_allclose(gradient(X=X, **{name: [0, 0]}), (1 - np.tanh(X) ** 2).sum(axis=0))


def test_an_exported_module_compiles_once(tmp_path):
    (tmp_path / "loss.py").write_text(Sheet("w: Real[n]\nJ = sum(exp(w))").export(to="numba"))
    program = (
        "import loss, sys; assert loss.value(w=[0, 0]) == 2 and 'gradproof' not in sys.modules;"
        "print(sum(loss._value_kernel.stats.cache_hits.values()))"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", program]
    assert [int(subprocess.check_output(command, env=environment)) for _ in range(2)] == [0, 1]
    command[-1] = program.replace("import loss,", f"import {tmp_path.name}.loss as loss,")
    environment["PYTHONPATH"] = str(tmp_path.parent)
    assert int(subprocess.check_output(command, env=environment)) == 0


def test_without_numba_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    with pytest.raises(InputError, match="needs numba, which is not installed: pip install numba"):
        Sheet(LOGISTIC).objective("J", "w", "numba")
