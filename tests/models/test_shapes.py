"""Many columns or many classes get other solvers, and the same optimum."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gradproof import models
from gradproof.models._sheet import search
from gradproof.models._solvers import quadratic
from tests.models.problems import Problem, no_warnings, theta_of

pytestmark = no_warnings

WIDE = Problem(0, rows=40, columns=120)


def sheet(loss, target="Real"):
    text = f"X: Real[m, n]; y: {target}[m]; w: Real[n]; t = X @ w; e = y - t; J = {loss}"
    return models.SheetModel(text, fit_intercept=True)


@pytest.mark.parametrize("formed", [600, 0], ids=["by a Hessian", "by products"])
@pytest.mark.parametrize(
    ("penalty", "expected"),
    [
        ("norm(w, 1)/10", models.Lasso(0.1)),
        ("sum(abs(w/20) + w**2/40)", models.ElasticNet(0.1)),
    ],
)
def test_an_l1_penalty_is_not_rounded(penalty, expected, formed, monkeypatch):
    monkeypatch.setattr(quadratic, "_FORMED", formed)
    model = sheet(f"mean(e**2)/2 + {penalty}").fit(WIDE.X, WIDE.y)
    assert model.evidence_.solver == "proximal Newton steps"
    assert_allclose(theta_of(model), theta_of(expected.fit(WIDE.X, WIDE.y)), atol=1e-10)
    assert ((model.coef_ == 0) == (expected.coef_ == 0)).all()


def test_l1_logistic_with_a_free_weight_agrees_with_cvxpy():
    def objective(scores, w):
        return cp.sum(cp.logistic(scores) - cp.multiply(WIDE.labels, scores)) + cp.norm1(w[1:])

    model = sheet("sum(softplus(t) - y*t) + norm(w[1:], 1)", "Binary").fit(WIDE.X, WIDE.labels)
    assert model.evidence_.solver == "proximal Newton steps"
    assert WIDE.reached(objective, model) <= WIDE.least(objective) * (1 + 1e-9)


def test_an_l1_penalty_hides_no_separation_by_a_free_weight():
    X = np.c_[WIDE.labels * (np.arange(40) < 10), WIDE.X]
    with pytest.warns(models.SeparationWarning):
        sheet("sum(softplus(t) - y*t) + norm(w[1:], 1)", "Binary").fit(X, WIDE.labels)


@pytest.mark.parametrize(("rows", "columns", "classes"), [(600, 12, 60), (310, 480, 3)])
def test_many_weights_on_correlated_columns_of_any_scale(rows, columns, classes):
    problem = Problem(1, rows=rows, columns=columns)
    X = problem.X * np.geomspace(0.01, 10, columns)
    y = np.argsort(np.argsort(problem.y)) * classes // rows
    model = models.SoftmaxRegression().fit(X, y)
    errors = model.predict_proba(X) - np.eye(classes)[y]
    assert abs(errors.T @ X + model.coef_).max() < 1e-7
    assert abs(errors.sum(axis=0)).max() < 1e-7


def test_an_l1_penalty_on_a_loss_with_little_curvature_wastes_few_steps(monkeypatch):
    runs, solve = [], search.minimise_with_l1
    monkeypatch.setattr(search, "minimise_with_l1", lambda *x: runs.append(solve(*x)) or runs[-1])
    model = sheet("sum(sqrt(1 + e**2)) + norm(w, 1)").fit(WIDE.X, 30 * (WIDE.y + 100))
    assert model.evidence_.converged
    assert runs[0].iterations < 100


def test_ridge_on_wide_data_with_a_timestamp_converges():
    X = np.c_[WIDE.X, WIDE.X, 1.7e9 + 3e7 * np.cos(np.arange(40))]
    assert models.Ridge().fit(X, WIDE.y).evidence_.converged
