"""A sparse X gives the dense fit. The limits are lowered, so that small data takes each road."""

import math
import sys
import tracemalloc
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import estimator_checks

from gradproof import InputError, models
from gradproof.models._solvers import matrices
from tests.models.problems import no_warnings

pytestmark = no_warnings

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(240, 16)) * (RANDOM.random((240, 16)) < 0.2)
X[:, :3] = np.eye(3)[np.arange(240) % 3]  # dependent, beside an intercept
X[:, 3], X[:, 4], X[:, 5] = 0, 7, 1e6 + RANDOM.normal(size=240)
Y = X[:, 6:].sum(axis=1) / 2 + X[:, 5] - 1e6 + 2 * RANDOM.normal(size=240)
LABELS, CLASSES = Y > 0, np.digitize(Y, [-1, 1])
PLAIN = X[:, 6:]  # with some empty rows


def sheet(loss, target="Real", features="Real", more="", **options):
    text = f"X: {features}[m, n]; y: {target}[m]; w: Real[n]\n{more}\nt = X @ w; J = {loss}"
    return models.SheetModel(text, **options)


LOGISTIC = "sum(softplus(t) - y*t)"
SOFTMAX = (
    "X: Real[m, n]; Y: OneHot[m, K]; W: Real[K, n]; J = sum(W**2) - sum(Y*log_softmax(X @ W.T, 1))"
)
FITS = {
    "least squares": (models.LinearRegression(), Y),
    "ridge": (models.Ridge(), Y),
    "faint ridge": (models.Ridge(1e-9), Y),
    "elastic net": (models.ElasticNet(0.01), Y),
    "logistic": (models.LogisticRegression(math.inf), LABELS),
    "softmax": (models.SoftmaxRegression(class_weight="balanced"), CLASSES),
    "svm": (models.LinearSVM(), LABELS),
    "sheet": (sheet(LOGISTIC, "Binary", fit_intercept=True), LABELS),
    "l1 sheet": (sheet(f"{LOGISTIC} + norm(w, 1) + w @ w", "Binary", fit_intercept=True), LABELS),
    "softmax sheet": (models.SheetModel(SOFTMAX, fit_intercept=True), CLASSES),
}


@pytest.fixture(autouse=True)
def never_one_block(monkeypatch):
    monkeypatch.setattr(matrices, "_BLOCK", 512)


def without_gram_matrices(monkeypatch):
    for name, module in list(sys.modules.items()):
        if name.startswith("gradproof.models") and hasattr(module, "DENSE"):
            monkeypatch.setattr(module, "DENSE", 8)


def fitted(model, *data, **arrays):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return clone(model).fit(*data, **arrays), {each.category for each in caught}


@pytest.mark.parametrize("name", FITS)
def test_the_fit_and_its_warnings_are_the_dense_ones(name, monkeypatch):
    model, y = FITS[name]
    weights = {} if "sheet" in name else {"sample_weight": 1.0 * (np.arange(240) % 7)}
    expected, kinds = fitted(model, X, y, **weights)
    for tolerance in (1e-10, 1e-7):
        found, found_kinds = fitted(model, sparse.csc_array(X), y, **weights)
        assert found.evidence_.converged
        assert found_kinds == kinds
        assert_allclose(found.coef_, expected.coef_, atol=tolerance)
        assert found.score(sparse.coo_matrix(X), y) == pytest.approx(expected.score(X, y))
        without_gram_matrices(monkeypatch)


START, PRICE = 1.7e9 + 3e7 * RANDOM.random(240), RANDOM.lognormal(11, 1, 240).round()


@pytest.mark.parametrize("name", ["least squares", "ridge", "logistic", "softmax", "svm"])
def test_large_columns_that_are_parallel_or_dependent(name, monkeypatch):
    model, y = FITS[name]
    given = np.c_[PLAIN, PLAIN[::-1], START, START + 100 * X[:, 5] % 9, PRICE, 3 * PRICE]
    expected, kinds = fitted(model, given, y)
    for _ in range(2):
        found, found_kinds = fitted(model, sparse.csr_array(given), y)
        assert found.evidence_.converged
        assert found_kinds == kinds
        assert_allclose(found.coef_, expected.coef_, atol=1e-6)
        without_gram_matrices(monkeypatch)


def test_a_sheet_warns_of_columns_too_parallel_for_conjugate_gradients(monkeypatch):
    without_gram_matrices(monkeypatch)
    given = sparse.csr_array(np.c_[PLAIN, START, START + (X[:, 5] - 1e6) / 30])
    model = sheet(f"{LOGISTIC} + w @ w", "Binary", fit_intercept=True)
    assert not fitted(model, given, LABELS)[0].evidence_.converged


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_every_format_is_taken(form):
    given = sparse.csr_matrix(PLAIN[:80].astype(np.float32)).asformat(form)
    ours, expected = (models.Ridge().fit(each, Y[:80]) for each in (given, given.toarray()))
    assert_allclose(ours.predict(given), expected.predict(given.toarray()))


@pytest.mark.parametrize("dtype", [float, np.int8, bool])
def test_duplicates_disorder_and_stored_zeros_count_as_when_dense_and_stay(dtype):
    entries = (60 * RANDOM.integers(0, 3, 720)).astype(dtype)
    given = sparse.csr_array((entries, RANDOM.integers(0, 9, 720), 3 * np.arange(241)))
    before = [each.copy() for each in (given.data, given.indices, given.indptr)]
    ours, expected = (models.Lasso(0.01).fit(each, Y) for each in (given, given.toarray()))
    assert_allclose(ours.predict(given), expected.predict(given.toarray()))
    for now, then in zip((given.data, given.indices, given.indptr), before, strict=True):
        assert_array_equal(now, then)


def test_bad_data_is_named():
    bad = PLAIN.copy()
    bad[7, 1] = bad[9, 0] = np.nan
    with pytest.raises(InputError, match="NaN, first in row 7 and column 1"):
        models.Ridge().fit(sparse.csc_array(bad), Y)
    with pytest.raises(InputError, match="NaN"):
        models.Ridge().fit(PLAIN, Y).predict(sparse.dok_array(bad))
    with pytest.raises(InputError, match="y is sparse"):
        models.Ridge().fit(PLAIN, sparse.csr_array(Y[:, None]))
    with pytest.raises(InputError, match="X must be non-negative"):
        sheet("sum((y - t)**2)", features="NonNegative").fit(sparse.csr_array(PLAIN), Y)


@pytest.mark.parametrize("model", [models.Lasso(0.01), models.LinearSVM(), FITS["l1 sheet"][0]])
def test_the_sparse_checks_of_scikit_learn(model, monkeypatch):
    monkeypatch.setattr(matrices, "_BLOCK", 1)
    with warnings.catch_warnings(action="ignore"):
        estimator_checks.check_estimator_sparse_tag("model", model)
        estimator_checks.check_estimator_sparse_array("model", model)


def test_descent_takes_the_same_steps():
    model = models.Lasso(0.01, solver=models.GradientDescent(None, 2, batch_size=80, tol=None))
    model.set_params(solver__random_state=0)
    assert_allclose(*(clone(model).fit(x, Y).path_ for x in (PLAIN, sparse.csr_array(PLAIN))))


def test_support_vectors_stay_sparse():
    model = models.LinearSVM().fit(sparse.csr_array(PLAIN), LABELS)
    assert sparse.issparse(model.support_vectors_)
    assert_allclose(model.dual_coef_ @ model.support_vectors_, model.coef_, atol=1e-10)


def test_a_hard_margin_on_many_columns(monkeypatch):
    model, labels = models.LinearSVM(math.inf), PLAIN.sum(axis=1) > 0.1
    expected = clone(model).fit(PLAIN[:80], labels[:80])
    without_gram_matrices(monkeypatch)
    assert_allclose(model.fit(sparse.csr_array(PLAIN[:80]), labels[:80]).coef_, expected.coef_)
    with pytest.raises(InputError, match="infeasible"):
        model.fit(sparse.csr_array(PLAIN), LABELS)


@pytest.mark.parametrize("mixed", [0, 1], ids=["by a column", "by a difference"])
@pytest.mark.parametrize("name", ["logistic", "sheet"])
def test_a_partial_separation_is_found(name, mixed, monkeypatch):
    rare = LABELS & (np.arange(240) % 20 == 0)
    given = sparse.csr_array(np.c_[PLAIN, rare + mixed * PLAIN[:, 0]])
    for _ in range(2):
        assert fitted(FITS[name][0], given, LABELS)[1] == {models.SeparationWarning}
        without_gram_matrices(monkeypatch)


@pytest.mark.parametrize(
    "model",
    [
        sheet("sum((y - t)**2*exp(-X**2 @ v) + X**2 @ v) + v @ v", more="v: Real[n]", wrt="w, v"),
        sheet("norm(y - t)**3 + (w @ X.T @ X @ w)", prediction="t"),
        sheet("sum((y - X @ exp(w))**2) + w @ w"),
    ],
    ids=["two products", "coupled rows", "a factor that bends"],
)
def test_any_products_of_a_sheet(model):
    ours, expected = (clone(model).fit(x, Y) for x in (sparse.csr_array(PLAIN), PLAIN))
    assert_allclose(ours.values_["w"], expected.values_["w"], atol=1e-8)
    assert ours.loss_ == pytest.approx(expected.loss_)


@pytest.mark.parametrize(
    ("score", "cause"),
    [("(X - mean(X, axis=0)) @ w", r"in mean\(X, axis=0\)"), ("exp(X) @ w", "is not 0 where X is")],
)
def test_a_use_that_cannot_stay_sparse_is_named(score, cause):
    with pytest.raises(InputError, match=f"X is sparse.*{cause}"):
        sheet(f"sum((y - {score})**2)", prediction="t").fit(sparse.csr_array(PLAIN), Y)


@pytest.mark.parametrize("name", ["ridge", "elastic net", "softmax", "svm", "l1 sheet"])
def test_a_matrix_that_could_not_be_dense(name, monkeypatch):
    monkeypatch.undo()
    count, width = 4000, 50_000  # 1.6 GB, and a Gram matrix of the rows is 128 MB
    columns = np.c_[np.arange(count) % 2, RANDOM.integers(2, width, count)].ravel()
    given = sparse.csr_array(
        (np.ones(2 * count), columns, 2 * np.arange(count + 1)), (count, width)
    )
    model, y = clone(FITS[name][0]), np.arange(count) % 2
    model.fit(sparse.csr_array(given[:600, :3000]), y[:600])  # compiling is slow while traced
    tracemalloc.start()
    try:
        assert model.fit(given, y).score(given, y) > 0.9
        assert tracemalloc.get_traced_memory()[1] < 6e7
    finally:
        tracemalloc.stop()
    assert model.evidence_.converged
