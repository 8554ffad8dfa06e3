"""Fits and integrations take fused code unasked, when a job is large enough to repay it."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gradproof import Sheet
from gradproof._compile import switching
from gradproof._compile.switching import Switch, gain_of, shared_function
from gradproof._expression.nodes import symbols
from gradproof._expression.operations.arrays import grad
from gradproof.integrations import BoostingLoss, ScipyProblem
from gradproof.models import LogisticRegression, SheetModel
from tests.compile.support import objective

LOGISTIC = "X: Real[m, n]; y: Binary[m]; w: Real[n]; J = mean(softplus(X @ w) - y*(X @ w))"
RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4))
Y = (X[:, 0] + RNG.normal(size=300) > 0).astype(float)


def calls_before_the_switch(m, most=10_000):
    f, w = objective(LOGISTIC, "w")
    args, shapes = tuple(symbols(f)), {"X": (m, 100), "y": (m,), "w": (100,)}
    results = shared_function(args, (f, grad(f, w))).results
    gain, switch = gain_of(results, args, tuple(shapes[x.name] for x in args)), Switch(50)
    return [switch.target(f, gain) for _ in range(most)].count("numpy")


def test_the_larger_the_job_the_sooner_it_switches():
    assert calls_before_the_switch(100) == 10_000
    assert 50 < calls_before_the_switch(200_000) < 500
    assert calls_before_the_switch(2_000_000) == 0


def test_without_numba_nothing_switches(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    monkeypatch.setattr(switching, "_has_numba", switching._has_numba.__wrapped__)
    assert Switch(50).target("f", 9.0) == "numpy"


def by_scipy():
    problem = ScipyProblem(Sheet(LOGISTIC.replace("; ", "\n")), X=X, y=Y)
    return [*problem.fun_and_jac(X[0]), problem.hess(X[0]), problem.hessp(X[0], X[1])]


def by_boosting():
    loss = BoostingLoss(Sheet("t: Real[m]\ny: Binary[m]\nJ = sum(softplus(t) - y*t)"), wrt="t")
    return [*loss(Y, X[:, 0]), loss.lightgbm_metric(Y, X[:, 0])[1]]


def by_model():
    return [LogisticRegression().fit(X, Y).coef_]


def by_sheet_model():
    return [SheetModel(LOGISTIC.replace("; ", "\n")).fit(X, Y).values_["w"]]


@pytest.mark.parametrize("target", ["numba"])
@pytest.mark.parametrize("job", [by_scipy, by_boosting, by_model, by_sheet_model])
def test_results_agree_to_rounding(job, target, monkeypatch):
    chosen, choose = [], Switch.target
    monkeypatch.setattr(Switch, "target", lambda *a: chosen.append(choose(*a)) or chosen[-1])
    plain = job()
    assert set(chosen) == {"numpy"}
    monkeypatch.setattr(switching, "_COSTLY", 1.0)
    gain_of.cache_clear()
    try:
        fused = job()
    finally:
        gain_of.cache_clear()
    assert target in chosen
    for found, wanted in zip(fused, plain, strict=True):
        assert_allclose(found, wanted, rtol=1e-9, atol=1e-12)
