"""Points where plain floating point fails, by kind. Every entry is within 1e-12 of mpmath."""

import tomllib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tests.oracles  # noqa: F401  (it turns on float64 in JAX)
from gradproof import Sheet
from gradproof._compile.function import compile_function
from gradproof._compile.objective import compile_objective
from gradproof._compile.targets import target_names
from gradproof._expression.nodes import symbols, walk
from gradproof._expression.operations.arrays import grad
from tests.compile.precise import derivatives
from tests.compile.support import TINY, computed, objective

ROWS = tomllib.loads((Path(__file__).parent / "compiled.toml").read_text())["case"]


@pytest.mark.parametrize("target", target_names())
@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["J"])
def test_recorded_points(row, target):
    pytest.importorskip(target)
    sheet = Sheet(f"{row['symbols'].replace('; ', chr(10))}\nJ = {row['J']}")
    [name], at, x = row.keys() & {"value", "gradient", "hessian"}, row["at"], row["wrt"]
    formula = {"value": "J", "gradient": f"grad(J, {x})", "hessian": f"hess(J, {x})"}[name]
    for function in (
        getattr(sheet.objective("J", x, target), name),
        sheet.lambdify(list(at), formula, target),
    ):
        assert_allclose(np.ravel(function(**at)), row[name], rtol=1e-12, atol=0)


x, positive, xy, t = "x: Real", "x: Positive", "x: Real; y: Real", "t: Real[n]"
weighted = "t: Real[n]; r: Real[n]"
points = "X: Real[m, n]; D = X[:, None, :] - X[None, :, :]"
masked = "Z: Real[m, K]; M: Binary[m, K]; Y: OneHot[m, K]"
a_masked_row = [[0.5, 3, -1.25]], [[1, 0, 1]], [[0, 0, 1]]

# The first symbol is the variable. A point gives the symbols in the order of their declarations.
BRANCHES = [
    (x, "(where(x > 0, sqrt(x), x) - 3)**2", -2, 4),
    (x, "where(x < 5, exp(x), x)**2", 800, 1),
    (x, "clip(exp(x), 0.1, 10)**2 + x", 800, -800),
    (x, "x*where(x > 0, x**1.5, -(-x)**0.5)", -2, 2),
    (xy, "(where(y > 0, y**x, x*y) - 1)**2", (0.5, -2), (0.5, 0)),
    (t, "where(sum(t) > 9, sum(sqrt(t)), sum(t))**2", [-2, 4]),
    (t, "sum(where(t > 5, solve(diag(t), t), t)**2)", [0, 3]),
    (t, "exp(where(sum(t) > 9, trace(inv(outer(t, t))), t @ t))", [0, 1]),
    (
        "w: Real[n]; A: Real[m, n]; M: Binary[m]",
        "sum(where(M > 0, sqrt(A) @ w, 0))**2",
        ([1, 2], [[-1, 1], [4, 9]], [0, 1]),
    ),
]
ZERO_TIMES_INFINITY = [
    (points, "sum(exp(-norm(D, axis=2)))", [[0, 1], [1, 3]]),
    (t, "sum(abs(t[:, None] - t)**1.5)", [0, 2]),
    (t, "norm(t)**3", [0, 0], [3, 4]),
    (t, "log(cosh(norm(t)))", [0, 0], [3, 4]),
    (t, "(1 + norm(t))*exp(-norm(t))", [0, 0], [3, 4]),
    ("w: Real[n]; A: Real[m, n]", "sum(norm(A*w, axis=1))", ([1, 2], [[0, 0], [3, 4]])),
    ("Z: Real[K]; Q: Simplex[K]", "-log(sum(sqrt(softmax(Z)*Q)))", ([0, 0], [1, 0])),
    ("a: Positive; y: NonNegative[n]", "sum((y/a)**a)", (1.5, [0, 3])),
]
WEIGHTS_OF_ZERO = [
    (weighted, "log(sum(r*exp(t)))", ([1e5, 0, 1], [0, 2, -0.5]), ([40, 0], [1, 2])),
    (weighted, "sum(r*(exp(t) - t))", ([800, 1], [0, 2])),
    (weighted, "sum(r*t*exp(t))/sum(r*exp(t))", ([800, 0, 1], [0, 1, 2])),
    ("r: NonNegative[n]; t: Real[n]", "log(sum(r*exp(t)))", ([0, 2], [300, 0])),
    ("t: Real[n]; R: Real[m, n]", "sum(log(R @ exp(t)))", ([800, 0, 1], [[0, 1, 2], [1, 1, 1]])),
    (xy, "log(y*exp(x) + 1)", (800, 0), (800, 2)),
    (xy, "-log((y == 0)/4 + 3/4*exp(y*x - exp(x)))", (7, 3), (-800, 2)),
    (masked, "-sum(Y*log_softmax(where(M > 0, Z, -1e30), axis=1))", a_masked_row),
    (f"{masked}; S = Z - 1e30*(1 - M)", "sum(logsumexp(S, axis=1)) - sum(Y*S)", a_masked_row),
]
OVERFLOW = [
    (t, "sum(exp(t))**2 / sum(exp(2*t))", [400, 360], [-400, -401]),
    (t, "sum(t*exp(t)) / (1 + sum(exp(t)))", [800, 799]),
    (x, "arcsinh(exp(x))", 800, -40),
    (x, "arctan(exp(x))", 800, 400),
    (x, "log10(1 + 10**x)", 400, -20),
    (x, "sqrt(1 + x**2)", 1e200, 1e9),
    (xy, "cosh(x)/cosh(y)", (800, -790)),
    (xy, "maximum(exp(x), exp(y))/(exp(x) + exp(y))", (800, 799)),
    ("x: Positive; k: Positive", "x**k/(1 + x**k)", (200, 190)),
]
UNDERFLOW = [
    (x, "sqrt(softplus(x))", -800, -40, 40),
    (x, "softplus(x)/sigmoid(x)", -800, -40),
    (x, "log(softplus(x) + softplus(x - 1))", -800),
    (x, "log(tanh(softplus(x)))", -800),
    (x, "log(ndtr(x))", -40, 9),
    ("x: Real; y: Binary", "y*log(ndtr(x)) + (1 - y)*log(1 - ndtr(x))", (-30, 1), (16, 0), (40, 0)),
    (x, "log(ndtr(x + 1) - ndtr(x))", 39, -40),
    (t, "-softmax(t) @ log2(softmax(t))", [40, 0], [800, 0]),
    (x, "exp(-x**2/2)/erfc(x/sqrt(2))", 40),
    (t, "log(sum(softplus(t)))", [-800, -801]),
    (t, "sqrt(1 - sum(softmax(t)**2))", [800, 0]),
    (t, "log(1 - exp(-sum(exp(t))))", [-40, -41], [-800, -801]),
]
CANCELLATION = [
    (t, "1 - sum(softmax(t)**3)", [40, 0, 1]),
    (t, "-log(sum(softmax(t)**2))", [40, 0, 1]),
    (t, "1 - mean(tanh(t)**2)", [20, 21]),
    (weighted, "softmax(t) @ r**2 - (softmax(t) @ r)**2", ([40, 0], [3, 1])),
    (weighted, "-softmax(r) @ log(softmax(t))", ([40, 0, 1], [45, 0, 0])),
    (x, "log(erf(x + 1) - erf(x))", 9, -9, 0.3),
    (x, "erf(x + 1e-9) - erf(x)", 1),
    (x, "log(1 - erf(x)**2)", 9, 30),
    (x, "log(1 - sigmoid(x)*sigmoid(x + 1))", 40, 800),
    (x, "sqrt(x**2 + 1e-12) - 1e-6", 1e-15, 1),
    (x, "sqrt(x**2 + 1) - x", 1e9, -1e9),
    (x, "x - sin(x)", 1e-5, 0.1, 0.9, 3),
    (x, "1/tanh(x) - 1/x", 1e-6, 0.1, 0.3),
    (x, "log(cos(x))", 1e-9),
    (x, "log2(1 + x**2)", 1e-9),
    (x, "arctan(x + 1) - arctan(x)", 1e9),
    (xy, "exp(x - y) - (x - y) - 1", (3 + 2**-30, 3)),
    (xy, "((1 + x**2)**y - 1)/y", (1e-9, 0.3)),
    ("a: Real; y: Positive", "(y**a - 1)/a", (1e-9, 3)),
    (positive, "log(x + 1) - log(x)", 1e15, 1e-9),
    (positive, "(1 + 1/x)**x", 1e15),
    (positive, "log(x) - digamma(x)", 1e12, 30),
    (positive, "gammaln(x + 3) - gammaln(x)", 1e15, 1e4, 300, 30, 1e-9),
    ("x: Positive; y: NonNegative[m]", "sum(gammaln(y + x)) - m*gammaln(x)", (1e15, [2, 3])),
]
CASES = [*BRANCHES, *ZERO_TIMES_INFINITY, *WEIGHTS_OF_ZERO, *OVERFLOW, *UNDERFLOW, *CANCELLATION]
# The other libraries take some, since only the spelling of the calls differs.
STEPS = {"numpy": 1, "numba": 1, "torch": 4, "jax": 13}


def in_kernels(f, variable, point):
    """An objective of scalars has no rows to loop over, but a function of them takes arrays."""
    if any(part.shape for part in walk(f)):
        return {}
    slope = grad(f, variable)
    function = compile_function(symbols(f), [f, slope, grad(slope, variable)], "numba")
    found = function(*([point[each.name]] for each in symbols(f)))
    return dict(zip(("value", "gradient", "hessian"), found, strict=True))


@pytest.mark.parametrize(
    ("case", "target"),
    [(case, target) for target, step in STEPS.items() for case in CASES[::-step]],
    ids=lambda each: each if isinstance(each, str) else each[1],
)
def test_value_and_derivatives(case, target):
    pytest.importorskip(target)
    declared, formula, *given = case
    names = [each.partition(":")[0] for each in declared.split("; ") if "=" not in each]
    f, variable = objective(f"{declared}; J = {formula}", names[0])
    compiled = compile_objective(f, variable, target)
    for values in given:
        point = dict(zip(names, values if isinstance(values, tuple) else [values], strict=True))
        direction = np.resize([1, -2, 0.25], np.shape(point[names[0]]))
        wanted = derivatives(f, variable, point, direction, 240 if "gamma" in formula else 1500)
        with np.errstate(all="ignore"):
            found = computed(compiled, point, direction)
            found |= in_kernels(f, variable, point) if target == "numba" else {}
        for name, right in wanted.items():
            assert np.isfinite(right).all()
            assert_allclose(found[name], right, rtol=1e-12, atol=TINY, err_msg=f"{name} at {point}")


@pytest.mark.parametrize(
    ("formula", "at", "wanted"),
    [
        ("norm(t)", [3e200, 4e200], 5e200),
        ("norm(t)", [3e-200, 4e-200], 5e-200),
        ("sum(t**50)**(1/50)", [2e10, 0], 2e10),
        ("sqrt(det(diag(t)))", [1e200, 4e200], 2e200),
        ("mean(t**2) - mean(t)**2", [1e9, 1e9 + 1], 0.25),
        ("trace(log_softmax(t - 1e30*eye(n), axis=1) @ (1 - eye(n)))", [1, 1, 1], -6 * np.log(2)),
    ],
)
def test_values(formula, at, wanted, target):
    value = compile_objective(*objective(f"{t}; J = {formula}", "t"), target).value
    assert value(t=at) == pytest.approx(wanted, rel=1e-12, abs=0)


def test_a_derivative_in_a_branch_that_is_not_taken_inverts_nothing():
    sheet = Sheet("A: Real[n, n]\nc: Real")
    function = sheet.lambdify("A, c", "where(c > 0, grad(logdet(A), A), A)")
    assert function(np.ones((2, 2)), -1).tolist() == [[1, 1], [1, 1]]


def test_a_true_pole_stays_infinite(target):
    compiled = compile_objective(*objective(f"{xy}; J = y*sqrt(x)", "x"), target)
    with np.errstate(all="ignore"):
        assert [compiled.gradient(x=0, y=y) for y in (0, 2)] == [0, np.inf]


@pytest.mark.parametrize("at", [1e-3, 0.1, 1, 1e3])
def test_a_series_takes_over_earlier_in_single_precision(at, target):
    f, variable = objective(f"{x}; J = x - sin(x)", "x")
    found = compile_objective(f, variable, target).value(x=np.float32(at))
    assert found.dtype == np.float32
    assert_allclose(found, derivatives(f, variable, {"x": np.float32(at)}, 1, 60)["value"], 1e-6)


def test_a_small_exponent_is_not_lost_beside_huge_ones_that_cancel(target):
    interval = "z: Real; a: Positive; b: Positive; J = -log(exp(-a*exp(z)) - exp(-(a + b)*exp(z)))"
    compiled = compile_objective(*objective(interval, "z"), target)
    for function in (compiled.gradient, compiled.hessian):
        assert function(z=48, a=1.25, b=2) == pytest.approx(1.25 * np.exp(48), rel=1e-12)
    mixture = "s: Real[k]; q: Simplex[k]; J = -log(sum(q*exp(-exp(-2*s)/2 - s)))"
    found = compile_objective(*objective(mixture, "s"), target).gradient(
        s=[-18, -30], q=[0.25, 0.75]
    )
    assert_allclose(found, [1 - np.exp(36), 0], rtol=1e-12)


def test_a_rewrite_does_not_multiply_out_small_factors(target):
    frank = "g: Positive; a: Unit; b: Unit; J = -log(1 + expm1(-g*a)*expm1(-g*b)/expm1(-g))/g"
    value = compile_objective(*objective(frank, "g"), target).value
    assert value(g=1e-14, a=0.25, b=0.75) == pytest.approx(0.1875, rel=1e-12)


@pytest.mark.parametrize("target", target_names())
@pytest.mark.parametrize(
    ("formula", "wanted"),
    [
        ("t[0]", 3),
        ("t[0] + sum(exp(t))", 3 + np.exp(3)),
        ("y @ t", 3),
        ("-sum(y*log_softmax(t))", 0),
        ("logsumexp(t) - sum(y*t)", 0),
    ],
)
def test_an_entry_that_is_not_picked_may_be_infinite(formula, wanted, target):
    pytest.importorskip(target)
    value = Sheet(f"{t}\ny: OneHot[n]\nJ = {formula}").lambdify("t, y", "J", target)
    assert float(value([3, -np.inf], [1, 0])) == pytest.approx(wanted, rel=1e-14)
