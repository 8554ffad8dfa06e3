import io
import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats
from sklearn.exceptions import NotFittedError
from statsmodels.tools.numdiff import approx_fprime, approx_hess3

from gradproof import InputError
from gradproof.models import SheetModel
from gradproof.models._sheet.covariance import Fit
from tests.models.problems import no_warnings

pytestmark = no_warnings

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 2)) + np.array([0, 2])
A = np.c_[X, np.ones(200)]
SCORES = A @ [0.5, -0.3, 0.6]
Y = SCORES + RANDOM.normal(size=200) * (1 + abs(X[:, 0]) / 2)
LABELS = 1 * (RANDOM.logistic(size=200) < SCORES)
COUNTS = RANDOM.poisson(np.exp(SCORES) * RANDOM.gamma(2, 0.5, 200))
WEIGHTS = RANDOM.uniform(0.2, 2, 200)

POISSON = "sum(exp(t) - y*t)"
NEGATIVE_BINOMIAL = (
    "sum(gammaln(1/a) - gammaln(y + 1/a) + (y + 1/a)*log1p(a*exp(t)) - y*(t + log(a)))"
)


def model(loss, more="", weights="Real", **options):
    names = f"X: Real[m, n]\ny: Real[m]\nw: {weights}[n]\nb: Real\n{more}"
    return SheetModel(f"{names}\nt = X @ w + b\ne = y - t\nJ = {loss}", **options)


def curve(formula, names="a, b", **options):
    return SheetModel(f"x, y: Real[m]\n{names}: Real\nJ = sum((y - {formula})**2)", **options)


def sandwich(hessian, scores):
    return np.linalg.solve(hessian, np.linalg.solve(hessian, scores.T @ scores).T)


@pytest.mark.parametrize("is_robust", [False, True])
@pytest.mark.parametrize(
    ("ours", "classical", "theirs"),
    [
        (model("mean(e**2)"), "least_squares", sm.OLS(Y, A)),
        (model("sum(softplus(t) - y*t)"), "likelihood", sm.Logit(LABELS, A)),
        (model(POISSON), "likelihood", sm.Poisson(COUNTS, A)),
        (
            model(NEGATIVE_BINOMIAL, "a: Positive", wrt="w, b, a"),
            "likelihood",
            sm.NegativeBinomial(COUNTS, A),
        ),
    ],
    ids=["linear", "logistic", "poisson", "negative binomial"],
)
def test_agrees_with_statsmodels(ours, classical, theirs, is_robust):
    ours.set_params(covariance="sandwich" if is_robust else classical).fit(X, theirs.endog)
    options = {} if isinstance(theirs, sm.OLS) else {"disp": 0, "gtol": 1e-10, "method": "bfgs"}
    found = theirs.fit(cov_type="HC0" if is_robust else "nonrobust", **options)
    assert_allclose(ours.covariance_, found.cov_params(), rtol=1e-5)
    assert_allclose(np.hstack(list(ours.standard_errors_.values())), found.bse, rtol=1e-5)
    shown = np.array(ours.summary().splitlines()[1].split()[1:], dtype=float)
    row = [found.params, found.bse, found.tvalues, found.pvalues, *found.conf_int().T]
    assert_allclose(shown, np.array(row)[:, 0], rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize(("method", "kind"), [("sandwich", "HC0"), ("least_squares", "nonrobust")])
def test_weights_offsets_and_sparse_features(method, kind):
    ours = model("sum(s*e**2)/sum(s)", "s: Positive[m]", covariance=method)
    expected = sm.WLS(Y, A, WEIGHTS).fit(cov_type=kind).cov_params()
    assert_allclose(ours.fit(X, Y, s=WEIGHTS).covariance_, expected)
    assert_allclose(ours.fit(X + 1e8, Y, s=WEIGHTS).covariance_[:2, :2], expected[:2, :2], 1e-5)

    features, y = sparse.csr_array(np.eye(20)[np.arange(20_000) % 20, 1:]), np.sin(range(20_000))
    ours = model("mean(e**2)", covariance=method).fit(features, y)
    theirs = sm.OLS(y, np.c_[features.toarray(), np.ones(len(y))]).fit(cov_type=kind)
    assert_allclose(ours.covariance_, theirs.cov_params())


def test_terms_outside_the_sum_are_shared_among_the_rows():
    ridge = model("e @ e/2 + 20*w @ w").fit(X, Y)
    scores = A * (Y - ridge.predict(X))[:, None]
    hessian = A.T @ A + np.diag([40, 40, 0])
    assert_allclose(ridge.covariance_, sandwich(hessian, scores - scores.mean(axis=0)))
    assert "bias from any penalty on w" in ridge.summary()

    normal = model("e @ e/(2*s**2) + m*log(s)", "s: Positive", wrt="w, b, s").fit(X, Y)
    squares = (Y - X @ normal.coef_ - normal.intercept_) ** 2
    assert_allclose(normal.standard_errors_["s"] ** 2, squares.var() / squares.sum() / 4)


def test_a_corner_that_is_no_kink():
    huber = model("mean(where(abs(e) <= 1, e**2/2, abs(e) - 1/2))").fit(X, Y)
    e = Y - huber.predict(X)
    assert_allclose(huber.covariance_, sandwich(A.T * (abs(e) < 1) @ A, A * e.clip(-1, 1)[:, None]))


@pytest.mark.parametrize(
    ("ours", "features", "y", "message"),
    [
        (model("mean(e**2)", weights="NonNegative"), X, Y, r"boundary of the domain of w\[1\],"),
        (model("mean(e**2)", weights="Positive"), X, Y, r"boundary of the domain of w\[1\],"),
        (model("mean(e**2) + norm(w, 1)"), X * [4, 1], Y, r"kink of norm\(w, 1\), in w\[1\]$"),
        (model("mean(abs(e) + e**2)"), X, Y, "kink at abs"),
        (model("sum(maximum(1 - y*t, 0)) + w @ w"), X, 2 * LABELS - 1, "kink at maximum"),
        (model("mean(sqrt(e**2 + 1e-8))"), X, Y, "nearly a kink"),
        (model("mean(e**2)"), A, Y, r"singular.* w\[2\], b;"),
        (curve("a*b*x"), X[:, 0], Y, "singular.* a, b;"),
        (model("mean(e**2)"), np.c_[X, np.eye(200, 1)], Y, r"do not vary along w\[2\],"),
        (model("mean(e**2)"), X[:3], Y[:3], "3 rows"),
        (model(POISSON, max_iter=1), X, COUNTS, "did not converge"),
        (model(POISSON), np.c_[X, COUNTS == 0], COUNTS, r"converge in w\[2\]\. No finite"),
        (model("log(e @ e)"), X, Y, "joins the rows"),
        (model("sum((e - z)**2) + z @ z", "z: Real[m]", wrt="w, b, z"), X, Y, "z has an entry"),
        (model("mean(e**2)", covariance="likelihood"), X, Y, "is a mean"),
        (model("e @ e/2 + 20*w @ w", covariance="least_squares"), X, Y, "no penalty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_says_why(ours, features, y, message):
    with warnings.catch_warnings(action="ignore"):
        ours.fit(features, y)
    assert not hasattr(ours, "covariance_")
    with pytest.raises(InputError, match=message):
        pickle.loads(pickle.dumps(ours)).summary()


def test_errors_cost_nothing_until_they_are_read(monkeypatch):
    monkeypatch.delattr(Fit, "errors")
    fitted = model("mean(e**2)").fit(X, Y)
    assert "SheetModel" in fitted._repr_html_()
    assert pickle.loads(pickle.dumps(fitted)).score(X, Y) > 0
    with pytest.raises(NotFittedError):
        model("mean(e**2)").summary()
    with pytest.raises(InputError, match="covariance must be one of"):
        model("mean(e**2)", covariance="HC3").fit(X, Y)


def test_the_data_is_neither_pickled_nor_trusted_to_stay_the_same():
    features, y = np.tile(X, (200, 1)), np.tile(Y, 200)
    first, second, third = (model("mean(e**2)").fit(features, y) for _ in range(3))
    expected = sm.OLS(Y, A).fit(cov_type="HC0").cov_params() / 200
    stored = pickle.dumps(first)
    assert len(stored) < 3000
    assert_allclose(pickle.loads(stored).covariance_, expected)
    tracemalloc.start()
    assert_allclose(second.covariance_, expected)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * y.nbytes
    features *= 2
    with pytest.raises(InputError, match="changed after the fit"):
        third.summary()


def test_the_certified_deviations_of_nist():
    """MGH09 from its far start, in NIST's Statistical Reference Datasets."""
    x = [4, 2, 1, 0.5, 0.25, 0.167, 0.125, 0.1, 0.0833, 0.0714, 0.0625]
    y = np.array([1957, 1947, 1735, 1600, 844, 627, 456, 342, 323, 235, 246]) / 1e4
    start = {"a": 25, "b": 39, "c": 41.5, "d": 39}
    ours = curve("a*(x**2 + x*b)/(x**2 + x*c + d)", "a, b, c, d", start=start)
    ours.set_params(covariance="least_squares").fit(x, y)
    values = [1.9280693458e-01, 1.9128232873e-01, 1.2305650693e-01, 1.3606233068e-01]
    deviations = [1.1435312227e-02, 1.9633220911e-01, 8.0842031232e-02, 9.0025542308e-02]
    assert_allclose(list(ours.values_.values()), values, rtol=1e-7)
    assert_allclose(list(ours.standard_errors_.values()), deviations, rtol=1e-7)


@pytest.mark.parametrize(("a", "b"), [(212, 0.06), (3, 800), (3e-3, 2e-6)])
def test_a_curve_needs_no_matrix_and_no_start(a, b):
    x = np.linspace(0.3, 9, 20) * b
    y = a * x / (b + x) * (1 + np.cos(range(20)) / 30)
    (a, b), expected = optimize.curve_fit(lambda x, a, b: a * x / (b + x), x, y, (a, b))
    for given in (x, pd.Series(x), x[:, None]):
        ours = curve("a*x/(b + x)", covariance="least_squares").fit(given, y)
        assert_allclose(ours.predict(given), a * x / (b + x), rtol=1e-5)
        assert_allclose(ours.covariance_, expected, rtol=1e-3)
    with pytest.raises(InputError, match="x is a vector in the sheet, but has 2 columns"):
        ours.fit(X, Y)


def test_a_constant_outside_the_curve_is_not_fitted():
    text = "x, y: Real[m]\na, b, c: Real\nJ = sum((y - a*x - b)**2) + c*a**2"
    with pytest.raises(InputError, match="no value for c;"):
        SheetModel(text).fit(X[:, 0], Y)


def test_a_censored_likelihood_from_a_csv_file():
    text = pd.DataFrame({"age": 40 + 10 * X[:, 0], "spend": 900 * Y.clip(0)}).to_csv(index=False)
    frame = pd.read_csv(io.StringIO(text))
    tobit = "-sum(where(y > 0, -(e/s)**2/2 - log(s), log(ndtr(-t/s))))"
    ours = model(tobit, "s: Positive", wrt="w, b, s").fit(frame[["age"]], frame.spend)
    theta, units = (
        np.hstack(list(each.values())) for each in (ours.values_, ours.standard_errors_)
    )

    def terms(move):
        w, b, s = theta + units * move
        law = stats.norm(w * frame.age + b, s)
        return np.where(frame.spend > 0, law.logpdf(frame.spend), law.logcdf(0))

    hessian = approx_hess3(np.zeros(3), lambda move: terms(move).sum(), 1e-3)
    scores = approx_fprime(np.zeros(3), terms, 1e-4, centered=True)
    assert_allclose(ours.covariance_, sandwich(hessian, scores) * np.outer(units, units), 1e-4)
    assert "w[age]" in ours.summary()
    ours.set_params(sheet=ours.sheet.replace("y: Real", "y: Positive"))
    with pytest.raises(InputError, match="y must be positive, which fails in column 'spend'"):
        ours.fit(frame[["age"]], frame.spend)
