"""Functions of a softmax keep their small entries, whichever class has nearly all the weight."""

from itertools import product

import numpy as np
import pytest

from gradproof._compile.objective import compile_objective
from gradproof._expression.nodes import symbols
from tests.compile.support import TINY, computed, exact_derivatives, objective
from tests.oracles import random_values

pytestmark = pytest.mark.filterwarnings("error")

SHEET = (
    "Z: Real[m, K]; Y: OneHot[m, K]; M: Binary[m, K]; R: NonNegative[m, K]; c: Real; "
    "E = exp(Z); S = sum(E, axis=1, keepdims=True); P = E / S; L = logsumexp(Z, axis=1); "
    "F = M*E / sum(M*E, axis=1, keepdims=True); q = sum(Y*P, axis=1); "
    "u = mean(Z, axis=1, keepdims=True); D = Z - sum(Y*Z, axis=1, keepdims=True)"
)
ROWS = [[0.5, 0, -1.25], [40, 0, -37], [-40, -43, -80], [-800, 800, 0]]
ROWS += [[1e5, 1e5 - 1, 1e5 - 40], [-1e5 - 2, -1e5, -1e5 - 40]]
DATA = {
    "Y": ([[1, 0, 0]], [[0, 1, 0]]),
    "M": ([[0, 1, 1]], [[1, 1, 0]]),
    "R": ([[0, 0.5, 3]], [[2, 1, 0]]),
    "c": (3.0,),
}
DIRECTION = [[1.0, -2.0, 0.25]]


def assert_accurate(formula, rows, target):
    f, Z = objective(f"{SHEET}; J = {formula}", "Z")
    compiled = compile_objective(f, Z, target)
    names = [each.name for each in symbols(f) if each is not Z]
    for row, *data in product(rows, *map(DATA.get, names)):
        point = dict(zip(names, data, strict=True), Z=[row])
        found = computed(compiled, point, DIRECTION)
        for name, wanted in exact_derivatives(f, Z, point, DIRECTION).items():
            message = f"{name} at {point}"
            np.testing.assert_allclose(found[name], wanted, rtol=1e-13, atol=TINY, err_msg=message)


@pytest.mark.parametrize(
    "formula",
    [
        "sum(log(1 - P))",
        "-sum(Y*log(P) + (1 - Y)*log(1 - P))",
        "-sum(log(1 - q))",
        "-sum(P * log(P))",
        "sum(L) - sum(P * Z)",
        "sum((P - Y)**2)",
        "-sum(Y * (1 - P)**2 * log(P))",
        "-sum((1 - q)**2 * log(q))",
        "-sum(Y * log(P + 1e-12))",
        "sum(R * P)",
        "sum(c + log(sum(exp(Z - c), axis=1)))",
        "sum(u + log(sum(exp(Z - u), axis=1, keepdims=True))) - sum(Y*Z)",
        "sum(log(sum(exp(D), axis=1)))",
        "sum(log(1 + sum((1 - Y) * exp(D), axis=1)))",
        "sum(log(1 + S))",
        "sum(log(1 + S)) - sum(Y*Z)",
        "sum(log(sum(M * E, axis=1)))",
        "sum(log(sum(where(M > 0, E, 0), axis=1)))",
        "sum(log(sum(M * E, axis=1))) - sum(Y*Z)",
        "-sum(log(sum(M * P, axis=1)))",
        "sum((F - Y)**2)",
        "sum(log(sum(E + exp(2*Z), axis=1)))",
    ],
)
def test_every_entry_has_relative_accuracy(formula, target):
    assert_accurate(formula, ROWS, target)


@pytest.mark.parametrize(
    "formula",
    [
        "sum(log(sum(R * E, axis=1)))",
        "sum(log(R @ exp(sum(Z, axis=0))))",
        "sum(log(sum(2**(Z/2), axis=1)))",
        "sum(log(sum(E, axis=1) + sum(exp(-Z), axis=1)))",
    ],
)
def test_scores_that_are_rounded_first(formula, target):
    assert_accurate(formula, [*ROWS[:3], [3000, 0, -1]], target)


@pytest.mark.parametrize("target", ["jax", "torch"])
def test_other_targets_are_as_accurate(target):
    pytest.importorskip(target)
    assert_accurate("sum(log(1 - P))", ROWS[1:4], target)


def test_a_mask_hides_scores_of_any_size(target):
    f, Z = objective(f"{SHEET}; J = sum(log(sum(M * E, axis=1)))", "Z")
    value = compile_objective(f, Z, target).value
    assert value(Z=[[5, -1e40]], M=[[0, 1]]) == -1e40
    assert value(Z=[[5, 6]], M=[[0, 0]]) == -np.inf
    assert value(Z=np.float16([[5, 6]]), M=[[1, 0]]) == 5


@pytest.mark.parametrize(
    "formula", ["sum(log(1 + sum(M * E, axis=1))) - sum(Y*Z)", "sum(log(2 - sum(M * P, axis=1)))"]
)
def test_a_mask_may_hide_all_or_none_of_a_row(formula, target):
    assert_right_under(formula, [[0, 0, 0], [1, 1, 1]], target)


@pytest.mark.parametrize(
    "formula", ["sum(log(F + exp(c)))", "sum(log(sum(M * P, axis=1) + exp(c)))", "sum(F / (1 + F))"]
)
def test_a_probability_may_be_exactly_one(formula, target):
    assert_right_under(formula, [[0, 1, 0], [1, 1, 1]], target)


def assert_right_under(formula, masks, target):
    f, Z = objective(f"{SHEET}; J = {formula}", "Z")
    given = {"Z": [ROWS[0]] * 2, "M": masks, "Y": [[0, 1, 0]] * 2, "c": 0.5}
    point = {each.name: given[each.name] for each in symbols(f)}
    found = computed(compile_objective(f, Z, target), point, DIRECTION * 2)
    for name, wanted in exact_derivatives(f, Z, point, DIRECTION * 2).items():
        np.testing.assert_allclose(found[name], wanted, atol=1e-14)


def test_the_complement_of_a_diagonal_probability(target):
    f, A = objective("A: Real[m, m]; J = sum(log(1 - diag(softmax(A, axis=1))))", "A")
    assert compile_objective(f, A, target).value(A=[[800, 0], [0, 40]]) == pytest.approx(
        -840, rel=1e-14
    )


def test_a_weight_of_zero_has_a_derivative(target):
    f, R = objective(f"{SHEET}; J = sum(log(sum(R * E, axis=1)))", "R")
    gradient = compile_objective(f, R, target).gradient(Z=[[1, 0]], R=[[0, 2]])
    np.testing.assert_allclose(gradient, [[np.e / 2, 0.5]])


@pytest.mark.parametrize(
    "formula",
    [
        "sum(log(diag(E) / sum(E, axis=1))) + sum(log(diag(E) / sum(E, axis=0)))",
        "sum(log(diag(E) / (sum(E, axis=1) + sum((1 - eye(m)) * exp(A @ A.T), axis=1))))",
        "sum(log(1 - diag(softmax(A @ B.T, axis=1))))",
        "sum(softmax(A, axis=0) * softmax(A, axis=1).T**2)",
    ],
)
def test_square_scores_whose_rows_and_classes_can_be_confused(formula, target):
    f, A = objective(f"A: Real[m, m]; B: Real[m, m]; E = exp(A @ B.T); J = {formula}", "A")
    values = random_values([f], {"m": 3}, np.random.default_rng(0))
    found = computed(compile_objective(f, A, target), values, values["A"])
    for name, wanted in exact_derivatives(f, A, values, values["A"]).items():
        np.testing.assert_allclose(found[name], wanted, rtol=1e-9, atol=1e-12, err_msg=name)
