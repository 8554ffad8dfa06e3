"""Sizes in the thousands: right across block edges, and lean in memory."""

import tracemalloc

import numpy as np
import pytest
from scipy import special

from gradproof._compile.function import compile_function
from gradproof._compile.objective import compile_objective
from gradproof._expression.nodes import symbols
from tests.compile.support import computed, objective, with_blocks_of
from tests.oracles import random_values

LOGISTIC = "X: Real[m, n]; y: Binary[m]; w: Real[n]; t = X @ w; J = mean(log(1 + exp(t)) - y*t)"
SOFTMAX = (
    "X: Real[m, n]; Y: OneHot[m, K]; w: Real[K, n]; E = exp(X @ w.T); "
    "J = -sum(Y * log(E / sum(E, axis=1, keepdims=True))) / m"
)
REGRESSION = "X: Real[m, n]; y: Real[m]; s: Positive[m]; w: Real[n]; e = X @ w - y"
LOSSES = {
    "logistic": LOGISTIC,
    "softmax": SOFTMAX,
    "weighted": f"{REGRESSION}; J = e @ diag(s) @ e",
    "not convex": f"{REGRESSION}; J = sum(log(1 + e**2))",
    "variance": f"{REGRESSION}; J = mean((e - mean(e))**4)",
    "soft maximum": f"{REGRESSION}; J = log(sum(exp(e)))",
    "centring matrix": f"{REGRESSION}; J = e @ (eye(m) - ones((m, m)) / m) @ e",
    "focal": (
        "X: Real[m, n]; Y: OneHot[m, K]; w: Real[n, K]; P = softmax(X @ w, axis=1); "
        "J = -sum(Y * (1 - P)**2 * log(P))"
    ),
    "network": (
        "X: Real[m, n]; Y: OneHot[m, K]; w: Real[n, h]; V: Real[h, K]; "
        "J = -sum(Y * log_softmax(tanh(X @ w) @ V, axis=1))"
    ),
}


def values_for(f, **sizes):
    return random_values([f], {"n": 6, "K": 4, "h": 3} | sizes, np.random.default_rng(0))


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", LOSSES)
def test_the_height_of_the_blocks_changes_nothing(name):
    compiled = compile_objective(*objective(LOSSES[name], "w"))
    values = values_for(objective(LOSSES[name], "w")[0], m=21)
    whole = computed(compiled, values, values["w"])
    for step in (1, 7, 20):
        with_blocks_of(step, compiled.value)
        for key, found in computed(compiled, values, values["w"]).items():
            np.testing.assert_allclose(found, whole[key], rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("m", [5_241, 5_242, 5_243, 10_485])
def test_logistic_across_block_edges(m):
    f, w = objective(LOGISTIC, "w")
    values = values_for(f, m=m, n=100)
    X, y, t = values["X"], values["y"], values["X"] @ values["w"]
    p = special.expit(t)
    found = computed(compile_objective(f, w), values, values["w"])
    np.testing.assert_allclose(found["value"], np.mean(np.logaddexp(0, t) - y * t))
    np.testing.assert_allclose(found["gradient"], X.T @ (p - y) / m, atol=1e-14)
    np.testing.assert_allclose(found["hessian"], (X.T * p * (1 - p)) @ X / m, atol=1e-14)
    np.testing.assert_allclose(found["hvp"], found["hessian"] @ values["w"], atol=1e-13)


@pytest.mark.parametrize(("n", "K"), [(1, 5), (6, 1), (6, 2), (7, 12), (8, 12)])
def test_softmax_hessian_at_thousands_of_rows(n, K):
    f, w = objective(SOFTMAX, "w")
    values = values_for(f, m=4_001, n=n, K=K)
    X, P = values["X"], special.softmax(values["X"] @ values["w"].T, axis=1)
    weights = P[:, :, None] * (np.eye(K) - P[:, None])
    wanted = np.einsum("ikl,iab->kalb", weights, X[:, :, None] * X[:, None], optimize=True) / len(X)
    np.testing.assert_allclose(compile_objective(f, w).hessian(**values), wanted, atol=1e-14)


@pytest.mark.parametrize(
    "term",
    [
        "logdet(A)",
        "log(det(A))",
        "log(abs(det(A)))",
        "-2 * log(1 / sqrt((2*pi)**m * det(A))) - m*log(2*pi)",
    ],
)
@pytest.mark.parametrize("scale", [1e-3, 1e3])
@pytest.mark.filterwarnings("error")
def test_a_determinant_that_overflows_keeps_its_logarithm(term, scale):
    f, v = objective(f"d: Positive[m]; v: Positive; A = diag(d) + v*eye(m); J = {term}", "v")
    found = computed(compile_objective(f, v), {"d": np.full(300, scale), "v": scale}, 1.0)
    wanted = [300 * np.log(2 * scale), 300 / (2 * scale), -300 / (2 * scale) ** 2]
    np.testing.assert_allclose([found[key] for key in ("value", "gradient", "hessian")], wanted)


def test_gaussian_process_at_a_thousand_rows():
    sheet = "B: PosDef[m, m]; y: Real[m]; v: Positive; A = B + v*eye(m)"
    f, v = objective(f"{sheet}; J = y @ inv(A) @ y / 2 + log(det(A)) / 2", "v")
    d, y = np.linspace(5, 50, 1_000), np.ones(1_000)
    value, gradient = compile_objective(f, v).value_and_gradient(B=np.diag(d), y=y, v=1)
    np.testing.assert_allclose(value, np.sum(1 / (d + 1) + np.log(d + 1)) / 2)
    np.testing.assert_allclose(gradient, np.sum(1 / (d + 1) - 1 / (d + 1) ** 2) / 2)


@pytest.mark.parametrize("name", LOSSES)
def test_a_hessian_needs_only_a_few_vectors_for_more_rows(name):
    f, w = objective(LOSSES[name], "w")
    compiled, n = compile_objective(f, w), 40
    peaks = []
    for m in (15_000, 30_000):
        values = values_for(f, m=m, n=n)
        bound = compiled.bind(**values)
        peaks.append(peak_bytes(bound.hessian))
    assert (peaks[1] - peaks[0]) / 15_000 < 8 * n / 3


@pytest.mark.parametrize("name", LOSSES)
def test_hvp_never_forms_the_hessian(name):
    f, w = objective(LOSSES[name], "w")
    values = values_for(f, m=10, n=2_000)
    compiled = compile_objective(f, w)
    assert peak_bytes(lambda: compiled.hvp(values["w"], **values)) < 2_000**2


@pytest.mark.parametrize(
    "formula",
    [
        "X.T @ diag(s) @ X",
        "X @ X.T @ y",
        "trace(X @ inv(X.T @ X) @ X.T)",
        "diag(X @ inv(X.T @ X) @ X.T)**2",
        "(eye(m) - X @ solve(X.T @ X, X.T)) @ y",
        "(outer(y, s) + diag(s)) @ y",
        "sum(diag(s) * outer(y, y))",
        "X.T @ hess(sum(exp(y)), y) @ X",
        "hess(logsumexp(y), y) @ s",
        "grad(tanh(y), y) @ s",
        "hess(logdet(X.T @ diag(exp(X @ w)) @ X), w)",
        "hess(sum(softmax(X @ w)**2), w)",
        "sum((X @ X.T)**2)",
    ],
)
def test_no_square_array_over_the_samples(formula):
    f, _ = objective(f"{REGRESSION}; J = {formula}", "w")
    values = values_for(f, m=3_000)
    function = compile_function(symbols(f), f)
    assert peak_bytes(lambda: function(*(values[x.name] for x in symbols(f)))) < 3_000**2


def test_the_hvp_of_a_function_of_a_softmax_needs_no_square_over_the_classes():
    f, w = objective(LOSSES["focal"], "w")
    values, compiled = values_for(f, m=20, K=1_000), compile_objective(f, w)
    assert peak_bytes(lambda: compiled.hvp(values["w"], **values)) < 4 * 1_000**2


def test_a_deep_network_compiles_to_code_that_grows_with_its_depth():
    def lines(depth):
        layers = "; ".join(f"h{k + 1} = tanh(A @ h{k} + b)" for k in range(depth))
        f, _ = objective(
            f"A: Real[n, n]; b: Real[n]; h0: Real[n]; {layers}; J = grad(sum(h{depth}), b)", "b"
        )
        return compile_function(symbols(f), f).source.partition("def function")[2].count("\n")

    assert lines(24) < 4 * lines(8)
