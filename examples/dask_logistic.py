"""Fit a logistic regression on two Dask workers, and again in memory."""

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster
from scipy.optimize import minimize

from gradproof.integrations import DaskProblem, ScipyProblem

SHEET = """
X: Real[m, n]
y: Binary[m]
w: Real[n]
b: Real
lam: NonNegative
p = sigmoid(X @ w + b)
J = -mean(y*log(p) + (1 - y)*log(1 - p)) + lam / 2 * w @ w
"""


def fit(problem: ScipyProblem) -> np.ndarray:
    result = minimize(problem.fun_and_jac, problem.x0, jac=True, method="L-BFGS-B")
    return np.asarray(result.x)


if __name__ == "__main__":
    rng = da.random.default_rng(0)
    X = rng.normal(size=(40_000, 3), chunks=(10_000, 3))
    y = X @ np.array([1, -2, 0.5]) + rng.normal(size=40_000, chunks=10_000) > 1
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster):
        X, y = X.persist(), y.persist()  # or each step would make the data again
        on_cluster = fit(DaskProblem(SHEET, wrt="w, b", X=X, y=y, lam=0.01))
        in_memory = fit(ScipyProblem(SHEET, wrt="w, b", X=X.compute(), y=y.compute(), lam=0.01))
    print("On the cluster:", on_cluster)
    print("In memory:     ", in_memory)
