"""Times the models beside scikit-learn's fastest solver, and prints Markdown tables.

Run `python -m benchmarks.models`, with names of models to choose some. Each scikit-learn solver
gets the loosest `tol` at which it comes within 1e-9 of the best objective value, relatively, and
the quickest of them is shown. Our models run with their defaults. `SHAPES` has the jobs with many
classes, many columns or a sparse matrix.

Times are the CPU time of one thread, which holds up on a busy machine. With `--all-cores` they are
wall times, with every thread.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
from scipy import sparse, special
from sklearn import linear_model, svm
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from benchmarks.tables import print_table
from gradproof import models

ALL_CORES = "--all-cores" in sys.argv
FEATURES, CLASSES = 50, 10
EQUAL = 1e-9
TOLERANCES = [10.0**-digits for digits in range(2, 13)]


def data(kind, m, correlation, n=FEATURES, classes=CLASSES, used=None):
    """Gaussian features, each correlated with its neighbour. Half of the true weights are zero.

    With `used`, only so many are not, and they are larger.
    """
    random = np.random.default_rng(0)
    X = random.normal(size=(m, n))
    for j in range(1, n):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    sizes = np.arange(n) % 2 / 3 if used is None else np.arange(n) % (n // used) == 0
    return X, targets(kind, X @ (random.normal(size=(n, classes)) * sizes[:, None]) + 0.5, random)


def words(kind, m, n):
    """Ten entries in each row, in columns that grow rarer as words do."""
    random = np.random.default_rng(0)
    columns = (n ** random.random(10 * m)).astype(np.int32) - 1
    rows = np.arange(10 * m, dtype=np.int32) // 10
    X = sparse.csr_array((np.ones(10 * m), (rows, columns)), shape=(m, n))
    return X, targets(kind, X @ random.normal(size=(n, 1)) / 2, random)


def targets(kind, scores, random):
    m = len(scores)
    if kind == "regression":
        return scores[:, 0] + random.normal(size=m)
    if kind == "binary":
        return (scores[:, 0] + random.logistic(size=m) > 0).astype(int)
    return (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def squared_error(model, X, y, l1=0.0, l2=0.0):
    w = model.coef_
    return np.mean((model.predict(X) - y) ** 2) / 2 + l1 * abs(w).sum() + l2 * (w @ w) / 2


def cross_entropy(model, X, y):
    scores = model.decision_function(X)
    scores = scores if scores.ndim > 1 else np.column_stack([0 * scores, scores])
    y = np.searchsorted(model.classes_, y)  # one of many classes may not occur
    losses = special.logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
    return losses.sum() + np.sum(model.coef_**2) / 2


def hinge(model, X, y):
    margins = (2 * y - 1) * (X @ model.coef_[0] + model.intercept_)
    return np.maximum(0, 1 - margins).sum() + np.sum(model.coef_**2) / 2


def by_solver(make, *solvers):
    return {solver: make(solver=solver) for solver in solvers}


def by_precompute(make):
    return {"precompute": make(precompute=True), "cd": make()}


LOGISTIC = partial(linear_model.LogisticRegression, max_iter=1000)
# Left out as slower here: sag, saga, and the svd of Ridge. liblinear penalises the
# intercept, so it solves another problem.
CASES = {
    "linear": (
        ("regression", 100_000, squared_error),
        models.LinearRegression(),
        {
            "lstsq": linear_model.LinearRegression(),
            "Ridge(0), cholesky": linear_model.Ridge(0, solver="cholesky"),
        },
    ),
    "ridge": (
        ("regression", 100_000, lambda model, X, y: squared_error(model, X, y, l2=1 / len(y))),
        models.Ridge(),
        by_solver(linear_model.Ridge, "cholesky", "lsqr", "sparse_cg"),
    ),
    "lasso": (
        ("regression", 100_000, partial(squared_error, l1=0.01)),
        models.Lasso(0.01),
        by_precompute(partial(linear_model.Lasso, 0.01)),
    ),
    "elastic_net": (
        ("regression", 100_000, partial(squared_error, l1=0.005, l2=0.005)),
        models.ElasticNet(0.01),
        by_precompute(partial(linear_model.ElasticNet, 0.01)),
    ),
    "logistic": (
        ("binary", 100_000, cross_entropy),
        models.LogisticRegression(),
        by_solver(LOGISTIC, "lbfgs", "newton-cholesky", "newton-cg"),
    ),
    "softmax": (
        ("multiclass", 100_000, cross_entropy),
        models.SoftmaxRegression(),
        by_solver(LOGISTIC, "lbfgs", "newton-cholesky", "newton-cg"),
    ),
    "svm": (("binary", 5_000, hinge), models.LinearSVM(), {"SVC": svm.SVC(kernel="linear")}),
}


def as_sheet(target, loss):
    text = f"X: Real[m, n]; y: {target}[m]; w: Real[n]; t = X @ w; J = {loss}"
    return models.SheetModel(text, fit_intercept=True)


GRADIENT_ONLY = by_solver(LOGISTIC, "newton-cg", "lbfgs")  # a Hessian would be far slower
WIDE_LASSO = (partial(data, "regression", 200, 0.0, 5000, 1, 20), partial(squared_error, l1=0.1))
LASSO_SHEET = as_sheet("Real", "mean((y - t)**2)/2 + 0.1*norm(w, 1)")
SHAPES = {
    "many_classes": (
        (partial(data, "multiclass", 3000, 0.0, 30, 100, 30), cross_entropy),
        models.SoftmaxRegression(),
        GRADIENT_ONLY,
    ),
    "many_classes_correlated": (
        (partial(data, "multiclass", 3000, 0.9, 30, 100, 30), cross_entropy),
        models.SoftmaxRegression(),
        GRADIENT_ONLY,
    ),
    "lasso_sheet": (WIDE_LASSO, LASSO_SHEET, {"cd": linear_model.Lasso(0.1, max_iter=10**5)}),
    "lasso_sheet_beside_ours": (WIDE_LASSO, LASSO_SHEET, {"gradproof Lasso": models.Lasso(0.1)}),
    "sparse_logistic": (
        (partial(words, "binary", 200_000, 100_000), cross_entropy),
        models.LogisticRegression(),
        GRADIENT_ONLY,
    ),
    "sparse_ridge": (
        (partial(words, "regression", 200_000, 100_000), partial(squared_error, l2=1 / 200_000)),
        models.Ridge(),
        by_solver(linear_model.Ridge, "sparse_cg"),
    ),
}


def seconds(model, X, y):
    clock = time.perf_counter if ALL_CORES else time.process_time
    time.sleep(0.1 * ALL_CORES)  # lets the last library's threads stop spinning
    start = clock()
    model.fit(X, y)
    return clock() - start


def loosest(model, excess, X, y, slowest):
    """The model at the loosest `tol` that is good enough, its excess, and one time.

    A solver that stops improving, or that is already slower than `slowest`, is not pushed further.
    """
    last = np.inf
    for tol in TOLERANCES:
        model = clone(model).set_params(tol=tol)
        taken, above = seconds(model, X, y), excess(model)
        if above <= EQUAL or taken > slowest or (tol < 1e-5 and 0.9 * last < above != last):
            break
        last = above
    return model, above, taken


def compare(name, correlation):
    (kind, m, objective), ours, peers = CASES[name]
    return [name, f"{m:,}", correlation, *race(ours, peers, objective, *data(kind, m, correlation))]


def compare_shape(name):
    (make, objective), ours, peers = SHAPES[name]
    X, y = make()
    return [name, f"{X.shape[0]:,} × {X.shape[1]:,}", *race(ours, peers, objective, X, y)]


def race(ours, peers, objective, X, y):
    """Both times, the quickest peer, its excess and the ratio."""
    best = objective(ours.fit(X, y), X, y)  # the first fit also compiles
    tuned, slowest = {}, np.inf
    for label, peer in peers.items():
        tuned[label] = loosest(peer, lambda fit: objective(fit, X, y) / best - 1, X, y, slowest)
        if tuned[label][1] <= EQUAL:
            slowest = min(slowest, 2 * tuned[label][2])
    close = {label: each for label, each in tuned.items() if each[1] <= EQUAL} or tuned
    contestants = {"ours": ours} | {label: each[0] for label, each in close.items()}
    times = dict.fromkeys(contestants, np.inf)
    for _ in range(7 if slowest < 1 else 2):
        for label, model in contestants.items():
            times[label] = min(times[label], seconds(model, X, y))
    label = min(close, key=times.get)
    figures = [f"{1e3 * times[each]:,.0f}" for each in ("ours", label)]
    ratio, excess = times["ours"] / times[label], close[label][1]
    return [*figures, label, f"{excess:.0e}", f"{ratio:.2f}×"]


def growth(name):
    (kind, m, _), ours, _ = CASES[name]
    sets = (data(kind, rows, 0.0) for rows in (m, 10 * m))
    small, large = (min(seconds(ours, X, y) for _ in range(3)) for X, y in sets)
    return [name, f"{m:,}", f"{1e3 * small:,.0f}", f"{1e3 * large:,.0f}", f"{large / small:.1f}×"]


def main(names):
    warnings.filterwarnings("ignore", module="sklearn")
    heading = ["gradproof, ms", "scikit-learn, ms", "Its solver", "Its excess", "Our time over its"]
    if tall := [name for name in names if name not in SHAPES]:
        rows = (compare(name, correlation) for name in tall for correlation in (0.0, 0.9))
        print_table(["Model", "m", "ρ", *heading], rows)
        print_table(["Model", "m", "At m, ms", "At 10 m, ms", "Growth"], map(growth, tall))
    if shapes := [name for name in names if name in SHAPES]:
        print_table(["Job", "X", *heading], map(compare_shape, shapes))


if __name__ == "__main__":
    with threadpool_limits(None if ALL_CORES else 1):
        main([name for name in sys.argv[1:] if name != "--all-cores"] or [*CASES, *SHAPES])
