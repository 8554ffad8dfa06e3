"""Data sets, and oracles that share nothing with the models."""

import warnings
from fractions import Fraction

import cvxpy as cp
import flint
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris

no_warnings = pytest.mark.filterwarnings("error")

IRIS = load_iris()
PETALS, SPECIES = IRIS.data[:, 2:], IRIS.target


def random_problems(examples):
    """Runs a test on this many seeds."""
    chosen = settings(max_examples=examples, derandomize=True, deadline=None, database=None)
    return lambda test: chosen(given(seed=st.integers(0, 10**6))(test))


def line():
    random = np.random.RandomState(42)
    x = 2 * random.rand(100, 1)
    return x, 2 + 4 * x[:, 0] + random.randn(100)


class Problem:
    """Correlated columns `Z`, which `X` holds in other units and with offsets if `is_wild`."""

    def __init__(self, seed, is_wild=False, rows=None, columns=None):
        self.random = random = np.random.default_rng(seed)
        m, n = rows or random.integers(30, 80), columns or random.integers(1, 7)
        # On a grid, so that scaling and shifting are exact.
        self.Z = np.round(64 * (random.normal(size=(m, n)) + random.normal(size=(m, 1)))) / 64
        self.scale = 2.0 ** (random.integers(-20, 20, n) * is_wild)
        self.offset = 2.0 ** random.integers(0, 20, n) * is_wild
        self.X = (self.Z + self.offset) * self.scale
        self.scores = self.Z @ random.normal(size=n) / np.sqrt(n) + random.normal() / 2
        self.y = self.scores + random.normal(size=m)
        self.labels = (self.y > np.median(self.y)).astype(int)

    def least(self, objective):
        """The minimum of `objective(scores, w)`, a cvxpy expression."""
        u, b = cp.Variable(self.Z.shape[1]), cp.Variable()
        problem = cp.Problem(cp.Minimize(objective(self.Z @ u + b, cp.multiply(u, 1 / self.scale))))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return problem.solve(solver="CLARABEL")

    def reached(self, objective, model):
        w = np.ravel(model.coef_)
        return objective(cp.Constant(self.X @ w + model.intercept_), cp.Constant(w)).value


def exact_ridge(X, y, alpha, weights=None):
    """The intercept and the weights in rational arithmetic. A tiny alpha gives the least norm."""

    def rational(array):
        entries = [flint.fmpq(*float(each).as_integer_ratio()) for each in array.flat]
        return flint.fmpq_mat(*array.shape, entries)

    A = rational(np.insert(X, 0, 1, axis=1))
    left = A.transpose() * rational(np.diag(np.ones(len(y)) if weights is None else weights))
    penalty = rational(np.diag([0, *[alpha] * X.shape[1]]))
    theta = (left * A + penalty).solve(left * rational(y[:, None]))
    return np.array([float(Fraction(int(each.p), int(each.q))) for each in theta.entries()])


def theta_of(model):
    return np.r_[model.intercept_, np.ravel(model.coef_)]
