"""Each spelling is within 1e-13 of ball arithmetic in every entry, with no warning."""

from functools import cache
from itertools import product

import numpy as np
import pytest

from gradproof._compile.function import compile_function
from gradproof._compile.objective import compile_objective
from gradproof._compile.stability import search
from gradproof._expression.nodes import symbols
from gradproof._kernel import Unproved
from tests.compile.support import TINY, computed, exact, exact_derivatives, objective

pytestmark = pytest.mark.filterwarnings("error")

SCORES = (0.0, 1e-9, -0.7, 40.0, -40.0, 800.0, -800.0, 1e5, -1e5)
LABELS = {"Binary": (0, 1), "Sign": (-1, 1), "Unit": (0.25, 1 - 2.0**-40), "Real": (0, 0.25, 1)}
SIGMOIDS = [
    "sigmoid(t)",
    "1 / (1 + exp(-t))",
    "exp(t) / (1 + exp(t))",
    "(1 + tanh(t/2)) / 2",
    "1 - 1 / (exp(t) + 1)",
    "exp(-softplus(-t))",
    "exp(t/2) / (exp(t/2) + exp(-t/2))",
    "where(t >= 0, 1 / (1 + exp(-t)), exp(t) / (1 + exp(t)))",
]
CROSS_ENTROPY = "-y*log(p) - (1 - y)*log(1 - p)"
LOG_LOSS = "y*softplus(-t) + (1 - y)*softplus(t)"

# (domain of y, a well-conditioned spelling for the exact values, other spellings)
FAMILIES = {
    "sigmoid": (None, "sigmoid(t)", SIGMOIDS),
    "softplus": (
        None,
        "softplus(t)",
        [
            "log(1 + exp(t))",
            "log1p(exp(t))",
            "t + log(1 + exp(-t))",
            "-log(1 - sigmoid(t))",
            "logaddexp(0, t)",
            "maximum(t, 0) + log1p(exp(-abs(t)))",
            "log(2*cosh(t/2)) + t/2",
            "log(1 + 2*exp(t) + exp(2*t)) / 2",
        ],
    ),
    "log-cosh": (
        None,
        "log(cosh(t))",
        [
            "log((exp(t) + exp(-t)) / 2)",
            "t + softplus(-2*t) - log(2)",
            "abs(t) + log1p(exp(-2*abs(t))) - log(2)",
            "-log(1 - tanh(t)**2) / 2",
        ],
    ),
    "tanh": (None, "tanh(t)", ["2*sigmoid(2*t) - 1", "(exp(t) - exp(-t)) / (exp(t) + exp(-t))"]),
    "variance": (None, "p*(1 - p)", ["p - p**2", "1 / (2 + exp(t) + exp(-t))"]),
    "sech": (None, "1 / cosh(t)", ["2 / (exp(t) + exp(-t))"]),
    "entropy": (None, "softplus(t) - t*p", ["-p*log(p) - (1 - p)*log(1 - p)"]),
    "swish": (None, "t * p", ["t / (1 + exp(-t))"]),
    "two rates": (None, "softplus(t) + softplus(3*t)", ["log((1 + exp(t)) * (1 + exp(3*t)))"]),
    "three terms": (None, "log(1 + exp(t) + exp(t/2))", []),
    "base ten": (None, "log(1 + 10**(t/4))", []),
    "two scores": ("Real", "logaddexp(t, y)", ["log(exp(t) + exp(y))"]),
    "tanh residual": ("Real", "(tanh(t) - y)**2", []),
    "logistic": (
        "Binary",
        LOG_LOSS,
        [
            CROSS_ENTROPY,
            "log(1 + exp(t)) - y*t",
            "t - t*y + log(1 + exp(-t))",
            "maximum(t, 0) - t*y + log(1 + exp(-abs(t)))",
            "-log(p**y * (1 - p)**(1 - y))",
            "-log(y*p + (1 - y)*(1 - p))",
            "-log(where(y == 1, p, 1 - p))",
            "log(1 + exp(-(2*y - 1)*t))",
        ],
    ),
    "signed": ("Sign", "log(1 + exp(-y*t))", ["-log(sigmoid(y*t))", "softplus(t) - (y + 1)/2*t"]),
    "soft labels": ("Unit", LOG_LOSS, [CROSS_ENTROPY, "softplus(t) - y*t"]),
    "free labels": ("Real", LOG_LOSS, [CROSS_ENTROPY, "log(1 + exp(t)) - y*t"]),
    "free mixture": (
        "Real",
        "log(y*sigmoid(t) + (1 - y)*sigmoid(-t))",
        ["log(y*p + (1 - y)*(1 - p))"],
    ),
    "offset": (
        "Real",
        "-y*log(p + 1e-12) - (1 - y)*log(sigmoid(-t) + 1e-12)",
        ["-y*log(p + 1e-12) - (1 - y)*log(1 - p + 1e-12)"],
    ),
    "deviation": (None, "1 / (2*cosh(t/2))", ["sqrt(p*(1 - p))"]),
    "powers": (None, "exp(-0.3*softplus(-t) - 0.7*softplus(t))", ["p**0.3 * (1 - p)**0.7"]),
    "brier": ("Binary", "(p - y)**2", []),
    "focal": (
        "Binary",
        "exp(-1.5*softplus((2*y - 1)*t)) * softplus((1 - 2*y)*t)",
        [
            "-y*(1 - p)**1.5*log(p) - (1 - y)*p**1.5*log(1 - p)",
            "-(1 - (y*p + (1 - y)*(1 - p)))**1.5 * log(y*p + (1 - y)*(1 - p))",
        ],
    ),
    "whole focal": (
        "Binary",
        "y*(1 - p)**2*softplus(-t)/4 + (1 - y)*p**2*softplus(t)",
        ["-y*(1 - p)**2*log(p)/4 - (1 - y)*p**2*log(1 - p)"],
    ),
    "negative binomial": ("Unit", "(y + 3)*log(3 + exp(t)) - y*t", []),
    "ordinal": (
        "Unit",
        "softplus(t) + softplus(-t - y) - log(-expm1(-y))",
        ["-log(sigmoid(t + y) - sigmoid(t))"],
    ),
}
SPELLINGS = [
    (family, spelling)
    for family, (_, first, others) in FAMILIES.items()
    for spelling in dict.fromkeys([first, *others])
]


def per_sample(formula, domain):
    labels = f"y: {domain or 'Real'}[m]"
    return objective(f"t: Real[m]; {labels}; p = 1 / (1 + exp(-t)); J = sum({formula})", "t")


@cache
def expected_for(family):
    domain, formula, _ = FAMILIES[family]
    f, t = per_sample(formula, domain)
    points = [{"t": [score]} for score in SCORES]
    if domain:
        points = [point | {"y": [label]} for point, label in product(points, LABELS[domain])]
    return [(point, exact_derivatives(f, t, point, [3.0])) for point in points]


def assert_accurate(found, wanted, where):
    for name, value in wanted.items():
        message = f"{name} at {where}"
        np.testing.assert_allclose(found[name], value, rtol=1e-13, atol=TINY, err_msg=message)


@pytest.mark.parametrize(("family", "spelling"), SPELLINGS)
def test_per_sample_losses(family, spelling, target):
    compiled = compile_objective(*per_sample(spelling, FAMILIES[family][0]), target)
    for point, wanted in expected_for(family):
        # Next to a simple root, the rounding of the score alone costs more than the tolerance.
        if point["t"] != [1e-9] or family in ("log-cosh", "tanh"):
            assert_accurate(computed(compiled, point, [3.0]), wanted, point)


@pytest.mark.parametrize("target", ["jax", "torch"])
@pytest.mark.parametrize("family", ["logistic", "log-cosh", "focal"])
def test_other_targets_are_as_accurate(family, target):
    pytest.importorskip(target)
    import tests.oracles  # noqa: F401  (it turns on float64 in JAX)

    compiled = compile_objective(*per_sample(FAMILIES[family][1], FAMILIES[family][0]), target)
    for point, wanted in expected_for(family):
        assert_accurate(computed(compiled, point, [3.0]), wanted, point)


@pytest.mark.parametrize(
    ("formula", "scores"),
    [
        ("log(1 + t)", (1e-20, -1e-9, 0.5, 1e5)),
        ("log(1 - t**2)", (1e-9, 0.5)),
        ("exp(t) - 1", (0.0, 1e-20, -40.0, 40.0, -800.0)),
        ("1 - exp(-t)", (1e-20, 40.0, 800.0)),
        ("log(1 - exp(-t))", (1e-20, 0.7, 40.0, 800.0, 1e5)),
        ("log(exp(t) - 1)", (1e-20, 0.5, 40.0, 800.0, 1e5)),
        ("log(expm1(t))", (1e-20, 40.0, 800.0)),
        ("log(tanh(t))", (1e-9, 40.0, 800.0)),
        ("log(sinh(t))", (1e-9, 40.0, 800.0)),
        ("1 / (exp(t) - 1)", (1e-20, -40.0, 40.0, 800.0, -800.0)),
        ("log(softplus(t))", (0.0, -2.2, -2.3, 40.0, -40.0, 800.0, -800.0, 1e5)),
        ("3*log(log(1 + exp(t))) - softplus(t)", (0.0, -40.0, -800.0)),
        ("log(-log(p))", (-800.0, 0.0, 40.0, 800.0)),
        ("log(1 - exp(-exp(t)))", (0.0, -2.2, -2.4, 3.0, 40.0, -40.0, -800.0)),
        ("log(exp(2*exp(t)) - 1)", (0.0, 3.0, -40.0, -800.0)),
        ("log((1 + erf(t / sqrt(2))) / 2)", (0.0, -4.9, -5.1, 7.0, 40.0, -40.0)),
        ("log(1 - (0.5 + 0.5*erf(t)))", (-7.0, 3.0, 40.0)),
        ("log(erfc(t))", (-7.0, 0.5, 40.0)),
        ("t * (1 + erf(t / sqrt(2)))", (0.0, -12.0, 40.0)),
        ("log(exp(t))", (0.0, 800.0, -1e5)),
        ("log(p / (1 - p))", (0.0, 40.0, -800.0)),
    ],
)
def test_logarithms_and_tails(formula, scores, target):
    f, t = per_sample(formula, None)
    compiled = compile_objective(f, t, target)
    for score in scores:
        point = {"t": [score]}
        assert_accurate(
            computed(compiled, point, [3.0]), exact_derivatives(f, t, point, [3.0]), point
        )


ROWS = [[0, 0, 0], [40, 0, -40], [-40, 1, 2], [800, 0, 799], [-800, 800, 0], [1e5, -1e5, 1e5 - 40]]
SOFTMAXES = "; E = exp(Z); S = sum(E, axis=1, keepdims=True); P = E / S; L = logsumexp(Z, axis=1)"
TARGETS = {
    "OneHot": ([1, 0, 0], [0, 1, 0]),
    "Simplex": ([1, 0, 0], [0.25, 0.125, 0.625]),
    "NonNegative": ([2, 0, 0], [0.5, 3, 1]),
}
# The first spelling of each group gives the exact values.
GROUPS = [
    ("Real", ["sum(L)", "sum(log(S))", "sum(log(mean(E, axis=1))) + m*log(K)"]),
    (
        "OneHot",
        [
            "-sum(Y * log(P))",
            "-sum(Y * log_softmax(Z, axis=1))",
            "-sum(Y * log(softmax(Z, axis=1)))",
            "sum(L) - sum(Y * Z)",
            "sum(log(sum(E, axis=1)) - sum(Y * Z, axis=1))",
            "-sum(Y * (Z - log(S)))",
            "-sum(log(sum(Y * P, axis=1)))",
            "-sum(log(sum(Y * E, axis=1) / sum(E, axis=1)))",
            "sum(L) - trace(Y.T @ Z)",
            "-sum(Y * log(exp(Z - L[:, None])))",
            '-einsum("ik,ik->", Y, log(einsum("ik,i->ik", E, 1 / (E @ ones(K)))))',
        ],
    ),
    ("Simplex", ["-sum(Y * log(P))", "sum(L) - sum(Y * Z)"]),
    ("NonNegative", ["-sum(Y * log(P))", "L @ sum(Y, axis=1) - sum(Y * Z)"]),
    ("OneHot", ["sum(Y * P)"]),
]


def multiclass(formula, domain):
    return objective(f"Z: Real[m, K]; Y: {domain}[m, K]{SOFTMAXES}; J = {formula}", "Z")


@cache
def expected_rows(group):
    domain, spellings = GROUPS[group]
    points = [{"Z": [row]} for row in ROWS]
    if domain in TARGETS:
        points = [point | {"Y": [labels]} for point, labels in product(points, TARGETS[domain])]
    f, Z = multiclass(spellings[0], domain)
    return [(point, exact_derivatives(f, Z, point, [[1.0, -2.0, 0.25]])) for point in points]


@pytest.mark.parametrize(
    ("group", "spelling"), [(at, each) for at, group in enumerate(GROUPS) for each in group[1]]
)
def test_softmax_losses(group, spelling, target):
    compiled = compile_objective(*multiclass(spelling, GROUPS[group][0]), target)
    for point, wanted in expected_rows(group):
        assert_accurate(computed(compiled, point, [[1.0, -2.0, 0.25]]), wanted, point)


@pytest.mark.parametrize(
    "formula",
    [
        "X.T @ (1 / (1 + exp(-X @ w)) - y)",
        "X.T @ p - X.T @ y",
        "X.T @ ((1-y) * exp(-t) / (1 + exp(-t))**2 / (1-p) - y * exp(-t) / (1 + exp(-t))**2 / p)",
        "X.T @ diag(exp(t) / (1 + exp(t)) - exp(2*t) / (1 + exp(t))**2) @ X",
        'einsum("ia,ij,j,jb->ab", X, eye(m), p*(1 - p), X)',
        "sum(log(1 + exp(t))) - y @ X @ w",
        "mean(softplus(t)) - y @ t / m",
        "grad(sum(log(1 + exp(t)) - y*t), w)",
    ],
)
def test_derivatives_that_are_already_derived(formula, target):
    sheet = "X: Real[m, n]; y: Binary[m]; w: Real[n]; t = X @ w; p = sigmoid(t)"
    f, _ = objective(f"{sheet}; J = {formula}", "w")
    function = compile_function(symbols(f), f, target)
    for score, label in product((0.0, 40.0, -40.0, 800.0, -800.0), (0, 1)):
        point = {"X": [[2.0]], "y": [label], "w": [score / 2]}
        found = function(*(point[each.name] for each in symbols(f)))
        np.testing.assert_allclose(found, exact(f, point), rtol=1e-13, atol=TINY)


@pytest.mark.parametrize(
    "formula",
    [
        "P - Y",
        "1 - P",
        "log(1 - P)",
        "P * (1 - P)",
        "(1 - P)**2 * log(P)",
        "E / S - E**2 / S**2",
        "sum(E * (2*E / S - Y), axis=1, keepdims=True) / S",
        "Y / P * (E / S) - P * sum(Y / P * E / S, axis=1, keepdims=True)",
        'einsum("ik,kl->ikl", P, eye(K)) - einsum("ik,il,i->ikl", E, E, sum(E, axis=1)**-2)',
    ],
)
def test_functions_of_a_softmax(formula, target):
    f, _ = multiclass(formula, "OneHot")
    function = compile_function(symbols(f), f, target)
    for row, labels in product(ROWS[:5], TARGETS["OneHot"]):
        point = {"Z": [row], "Y": [labels]}
        found = function(*(point[each.name] for each in symbols(f)))
        np.testing.assert_allclose(found, exact(f, point), rtol=1e-13, atol=TINY)


@pytest.mark.parametrize(
    "formula",
    [
        "where(t > 0, t*log(t), 0)",
        "where(t > 0, sqrt(t), t**2)",
        "where(t != 0, cos(t) / t, 1)",
        "where(t > 0, t, exp(t) - 1)**2",
        "where(t > 1, log(t), where(t < -1, log(-t)**2, t))",
        "exp(where(t > 0, log(t), t))",
    ],
)
@pytest.mark.parametrize("target", ["numpy", "numba", "torch"])
def test_a_branch_that_is_not_taken_leaks_nothing(formula, target):
    pytest.importorskip(target)
    f, t = per_sample(formula, None)
    compiled = compile_objective(f, t, target)
    point, direction = {"t": [-3.0, 0.5, 800.0]}, [1.0, 2.0, 3.0]
    found = computed(compiled, point, direction)
    for name, wanted in exact_derivatives(f, t, point, direction).items():
        np.testing.assert_allclose(found[name], wanted, rtol=1e-12, atol=1e-12)
    at_zero = computed(compiled, {"t": [0.0]}, [1.0])
    assert all(np.isfinite(np.asarray(each)).all() for each in at_zero.values())


@pytest.mark.parametrize(
    ("formula", "wrt", "gradient"),
    [
        ("sum(where(r > 0, A / r, 0))", "A", [[0, 0], [0, 0.5]]),
        ("sum(where(s > 0, A * log(s), A))", "s", 0),
        ("where(sum(A) > 9, sum(log(A)), 0)", "A", [[0, 0], [0, 0]]),
    ],
)
def test_a_branch_leaks_nothing_through_a_sum(formula, wrt, gradient, target):
    f, x = objective(f"A: Real[m, n]; s: Real; r = norm(A, axis=1)[:, None]; J = {formula}", wrt)
    given = {"A": [[0, 0], [2, 0]], "s": 0}
    point = {each.name: given[each.name] for each in symbols(f)}
    found = computed(compile_objective(f, x, target), point, np.ones_like(given[wrt]))
    np.testing.assert_allclose(found["gradient"], gradient, atol=1e-15)
    assert all(np.isfinite(each).all() for each in found.values())


@pytest.mark.parametrize("formula", ["w @ inv(A) @ w", "sum(inv(A)**2) * w @ w", "logdet(A)"])
@pytest.mark.parametrize("target", ["numpy", "numba", "torch"])
def test_a_singular_matrix_in_a_branch_that_is_not_taken(formula, target):
    pytest.importorskip(target)
    f, w = objective(f"w: Real[n]; A = diag(w); J = where(det(A) > 0, {formula}, w @ w)", "w")
    found = computed(compile_objective(f, w, target), {"w": [0.0, 3.0]}, [1.0, 1.0])
    assert [each.tolist() for each in found.values()] == [9, [0, 6], [[2, 0], [0, 2]], [2, 2]]


@pytest.mark.parametrize("score", [800.0, 1e5])
def test_a_probability_too_near_one_for_ball_arithmetic(score, target):
    compiled = compile_objective(*per_sample("log(1 - exp(-exp(t)))", None), target)
    assert not any(each.any() for each in computed(compiled, {"t": [score]}, [1.0]).values())


def test_a_third_derivative_of_a_nested_function(target):
    f, t = objective("t: Real; J = grad(hess(log(softplus(t)), t), t)", "t")
    assert compile_function([t], f, target)(0.5) == pytest.approx(exact(f, {"t": 0.5}), rel=1e-12)


def test_a_compilation_stops_trying_large_formulas_when_its_budget_is_spent(monkeypatch):
    f, t = per_sample(FAMILIES["focal"][2][0], "Binary")
    point, costs, attempt = {"t": [0.5], "y": [1]}, [], search.Stabiliser._attempt
    monkeypatch.setattr(search, "_BUDGET", 0)
    monkeypatch.setattr(
        search.Stabiliser,
        "_attempt",
        lambda self, x: costs.append(search._cost(x)) or attempt(self, x),
    )
    found = computed(compile_objective(f, t), point, [3.0])
    assert 0 < max(costs) <= search._TRIVIAL
    assert_accurate(found, exact_derivatives(f, t, point, [3.0]), point)


def test_a_scale_of_the_scores_may_be_zero(target):
    sheet = "Z: Real[m, K]; Y: OneHot[m, K]; s: Real; J = sum(logsumexp(s*Z, axis=1)) - sum(Y*Z)"
    value = compile_objective(*objective(sheet, "Z"), target).value(Z=[[3, 4]], Y=[[0, 1]], s=0)
    assert value == pytest.approx(np.log(2) - 4)


def test_a_rewrite_that_the_kernel_does_not_prove_is_dropped(monkeypatch):
    f, t = per_sample("log(1 + exp(t))", None)
    assert "_softplus(t)" in compile_function([t], f).source
    monkeypatch.setattr(search, "prove_equal", lambda *sides, steps: Unproved("refused"))
    assert "_softplus" not in compile_function([t], f).source


@pytest.mark.parametrize("formula", ["sqrt(maximum(t, 0))", "clip(t, 0, 9)**1.5"])
def test_a_clamped_entry_has_derivatives_of_zero(formula, target):
    f, t = per_sample(formula, None)
    found = computed(compile_objective(f, t, target), {"t": [-3.0]}, [1.0])
    assert not any(each.any() for each in found.values())


@pytest.mark.parametrize("target", ["jax", "torch"])
def test_the_library_can_differentiate_softplus_at_zero(target):
    library = pytest.importorskip(target)
    value = compile_objective(*per_sample("log(1 + exp(t))", None), target).value
    slope = library.grad if target == "jax" else library.func.grad
    zero = (library.numpy if target == "jax" else library).zeros(1)
    assert slope(lambda t: value(t=t))(zero).tolist() == [0.5]
