"""Properties of the counts, and of the models that numeric/ trains, on random problems."""

from functools import cache
from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from gradproof._api.topic.scripts import load_script
from tests.properties.problems import SCRIPTS, examples, seeds

problems = given(seed=seeds, m=st.integers(8, 25), n=st.integers(1, 3))
TIGHT = {"solver": "CLARABEL", "tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}


@cache
def script(name):
    return load_script("numeric", name)


def sample(seed, m, n, classes):
    """Features, labels that use every class, and a strength of penalty."""
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(m) % classes)
    return random.normal(size=(m, n)) + labels[:, None], labels, 10 ** random.uniform(-1, 2)


def reference(X, labels, C):
    fit = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-13, max_iter=500).fit(X, labels)
    return np.column_stack([fit.intercept_, fit.coef_])


@examples(40)
@given(n=st.integers(1, 5), d=st.integers(0, 5))
def test_the_feature_counts_equal_enumeration(n, d):
    counting = SCRIPTS["polynomial_features"]
    degrees = [sum(powers) for powers in product(range(d + 1), repeat=n)]
    assert counting.features.subs({counting.n: n, counting.d: d}) == sum(k <= d for k in degrees)
    assert counting.monomials(n, d).doit() == degrees.count(d)


@examples(10)
@problems
def test_least_squares_is_stationary_and_agrees_with_lapack(seed, m, n):
    fit = script("least_squares")
    X, y = np.hsplit(np.random.default_rng(seed).normal(size=(m, n + 1)), [n])
    theta = fit.normal_equation(X, y)
    assert abs(fit.gradient(theta, X, y)).max() < 1e-12 < abs(fit.gradient(-theta, X, y)).max()
    assert theta == pytest.approx(np.linalg.lstsq(X, y)[0], abs=1e-10)
    rate = 1 / np.linalg.eigvalsh(fit.hessian(theta, X, y))[-1]
    assert fit.descend(X, y, rate, steps=1000)[-1] == pytest.approx(theta, abs=1e-8)


@examples(10)
@problems
def test_logistic_is_stationary_and_agrees_with_scikit_learn(seed, m, n):
    X, labels, C = sample(seed, m, n, classes=2)
    theta, largest_gradient = script("logistic").train(X, labels, C)
    assert largest_gradient < 1e-12
    assert theta == pytest.approx(reference(X, labels, C)[0], abs=1e-7)
    assert theta != pytest.approx(reference(X, labels, 2 * C)[0], abs=1e-7)


@examples(10)
@problems
def test_softmax_is_stationary_and_agrees_with_scikit_learn(seed, m, n):
    X, labels, C = sample(seed, m, n, classes=3)
    W, largest_gradient = script("softmax").train(X, np.eye(3)[labels], C)
    assert largest_gradient < 1e-12
    assert pytest.approx(reference(X, labels, C), abs=1e-6) == W
    assert pytest.approx(reference(X, labels, 2 * C), abs=1e-6) != W


@examples(10)
@problems
def test_the_trained_margin_is_the_least_distance_and_agrees_with_cvxpy(seed, m, n):
    X, labels, _ = sample(seed, m, n, classes=2)
    y = 2.0 * labels - 1
    X[:, 0] = y * (0.2 + abs(X[:, 0]))
    fit = script("svm").train(X, y)
    w, b = cp.Variable(n), cp.Variable()
    cp.Problem(cp.Minimize(cp.sum_squares(w)), [cp.multiply(y, X @ w + b) >= 1]).solve(**TIGHT)
    distances = y * (X @ fit.w + fit.b) / np.linalg.norm(fit.w)
    assert script("svm").margin(fit.w[:, None]) == pytest.approx(distances.min(), rel=1e-9)
    assert [*fit.w, fit.b] == pytest.approx([*w.value, float(b.value)], abs=1e-6)


@examples(10)
@problems
def test_the_soft_margin_closes_its_gap_and_agrees_with_cvxpy(seed, m, n):
    X, labels, C = sample(seed, m, n, classes=2)
    y = 2.0 * labels - 1
    fit = script("svm").train(X, y, C)
    w, b = cp.Variable(n), cp.Variable()
    hinges = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))
    cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * hinges)).solve(**TIGHT)
    assert abs(fit.gap) < 1e-8
    assert fit.w == pytest.approx(w.value, abs=1e-5)
