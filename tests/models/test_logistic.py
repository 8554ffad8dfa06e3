import math

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning

from gradproof.models import LogisticRegression, RankWarning, SeparationWarning, SoftmaxRegression
from tests.models.problems import PETALS, SPECIES, Problem, no_warnings, random_problems, theta_of

pytestmark = no_warnings


def tight(C):
    return linear_model.LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12)


def test_the_iris_optima():
    by_width = LogisticRegression().fit(PETALS[:, 1:], SPECIES == 2)
    by_both = LogisticRegression(1e10).fit(PETALS, SPECIES == 2)
    three = SoftmaxRegression(10).fit(PETALS, SPECIES)
    rows = [
        (18.87514927, -4.58614584, -2.24129419),
        (6.38443609, 0.16068226, -2.15860150),
        (-25.25958536, 4.42546358, 4.39989569),
    ]
    assert_allclose(theta_of(by_width), [-7.19470124, 4.33307927], atol=1e-8, rtol=0)
    assert_allclose(theta_of(by_both), [-45.27234373, 5.75453231, 10.44669988], atol=1e-8, rtol=0)
    assert_allclose(np.c_[three.intercept_, three.coef_], rows, atol=1e-8, rtol=0)


@random_problems(15)
def test_agrees_with_cvxpy_on_wild_columns(seed):
    problem = Problem(seed, is_wild=True)
    C = problem.random.choice([0.01, 1, 1e4])

    def objective(scores, w):
        losses = cp.logistic(scores) - cp.multiply(problem.labels, scores)
        return cp.sum(losses) + cp.sum_squares(w) / (2 * C)

    model = LogisticRegression(C).fit(problem.X, problem.labels)
    assert problem.reached(objective, model) <= problem.least(objective) * (1 + 1e-8)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_agrees_with_scikit_learn_on_unscaled_data(load):
    X, y = load(return_X_y=True)
    weights = 1 + np.arange(len(y)) % 3
    ours, theirs = (each.fit(X, y, weights) for each in (LogisticRegression(0.5), tight(0.5)))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)


@random_problems(10)
def test_softmax_agrees_with_scikit_learn(seed):
    problem = Problem(seed)
    C, classes = problem.random.choice([0.01, 1, 100]), problem.random.integers(3, 6)
    labels = np.argsort(np.argsort(problem.y)) * classes // len(problem.y)
    ours, theirs = (each.fit(problem.X, labels) for each in (SoftmaxRegression(C), tight(C)))
    assert_allclose(theta_of(ours), theta_of(theirs), atol=1e-7)


def test_a_loose_tolerance_hides_no_separation():
    with pytest.warns(SeparationWarning):
        LogisticRegression(math.inf, tol=0.1).fit([[0], [0], [1], [1]], [0, 1, 1, 1])


@random_problems(10)
def test_two_class_softmax_is_logistic(seed):
    """Each class takes half of the weights, which halves the penalty."""
    problem = Problem(seed)
    two, one = (
        each.fit(problem.X, problem.labels)
        for each in (SoftmaxRegression(1), LogisticRegression(2))
    )
    assert_allclose(two.coef_[1] - two.coef_[0], one.coef_[0], atol=1e-10)
    assert_allclose(two.predict_proba(problem.X), one.predict_proba(problem.X), atol=1e-10)


@pytest.mark.parametrize(
    ("rows", "columns", "classes"),
    [(30_000, 30, 2), (25_000, 10, 4), (40, 600, 3), (300, 230, 10)],
    ids=["sampled", "sampled softmax", "wide", "conjugate gradients"],
)
def test_large_problems_are_stationary(rows, columns, classes):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    y = (X[:, :classes] + random.gumbel(size=(rows, classes))).argmax(axis=1)
    X[:, -1] = np.arange(rows) % (rows // 3) == 1  # so rare that a sample misses it
    model = LogisticRegression().fit(X, y)
    errors = (model.predict_proba(X) - np.eye(classes)[y])[:, classes == 2 :]
    assert abs(errors.T @ X + model.coef_).max() < 1e-6 * rows
    assert abs(errors.sum(axis=0)).max() < 1e-6 * rows


@pytest.mark.parametrize("offset", [0, 1e6, 1e12])
def test_an_offset_changes_no_weight(offset):
    model = LogisticRegression(math.inf).fit(offset + np.arange(6)[:, None], [0, 0, 1, 0, 1, 1])
    assert model.coef_[0, 0] == pytest.approx(1.21402759, abs=5e-9)


def test_an_ill_conditioned_basis_reaches_the_same_optimum():
    random = np.random.default_rng(0)
    x = random.random(400)
    y = random.random(400) < special.expit(np.sin(9 * x))
    bases = (x[:, None] + 1) ** np.arange(1, 9), np.polynomial.legendre.legvander(2 * x - 1, 8)
    assert_allclose(
        *(LogisticRegression(math.inf).fit(X, y).predict_proba(X) for X in bases), atol=1e-6
    )


def with_a_rare_feature(labels):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(500, 3)), random.integers(0, 2, 500)
    X[:, 0], y[: len(labels)] = np.arange(500) < len(labels), labels
    return X @ random.normal(size=(3, 3)) + 1000, y


@pytest.mark.parametrize("model", [LogisticRegression, SoftmaxRegression])
@pytest.mark.parametrize(
    "data",
    [
        ([[0], [0], [1], [1]], [0, 1, 1, 1]),
        (PETALS, SPECIES == 0),
        (PETALS, SPECIES),
        with_a_rare_feature([1, 1, 1]),
    ],
    ids=["in part", "wholly", "one class of three", "by a rare feature"],
)
def test_separation_is_reported(model, data):
    with pytest.warns(SeparationWarning, match="separated.*no finite optimum"):
        evidence = model(math.inf).fit(*data).evidence_
    assert (evidence.optimum, evidence.converged) == ("none", False)
    assert model(1e6).fit(*data).evidence_.converged


@pytest.mark.parametrize(
    "data",
    [
        (PETALS, SPECIES == 2),
        with_a_rare_feature([1, 1, 0]),
        ([[-9], [-1], [1e-4], [0], [1], [9]], [0, 0, 0, 1, 1, 1]),
        ([[0], [1], [2], [3], [1e4]], [0, 1, 0, 1, 1]),
    ],
    ids=["iris", "rare feature", "narrow overlap", "outlier"],
)
def test_near_separation_is_no_alarm(data):
    assert LogisticRegression(math.inf).fit(*data).evidence_.converged


def test_dependent_columns_get_the_shortest_weights():
    problem = Problem(0, columns=1)
    alone = LogisticRegression(math.inf).fit(problem.X, problem.labels)
    with pytest.warns(RankWarning, match="rank 1"):
        both = LogisticRegression(math.inf).fit(problem.X * [1, 2], problem.labels)
    assert both.rank_ == 1
    assert_allclose(both.coef_, alone.coef_ * [1 / 5, 2 / 5])


def test_small_probabilities_keep_their_digits():
    model = LogisticRegression().fit([[-1], [1]], [0, 1])
    assert model.predict_log_proba([[1e5]])[0, 0] == pytest.approx(-1e5 * model.coef_[0, 0])


def test_stopping_early_is_not_silent():
    with pytest.warns(ConvergenceWarning, match="gradient norm.*max_iter"):
        assert not SoftmaxRegression(max_iter=2).fit(PETALS, SPECIES).evidence_.converged
