"""Fit the mean and the covariance of a Gaussian with scipy.optimize.minimize."""

import numpy as np
from scipy.optimize import minimize

from gradproof.integrations import ScipyProblem

SHEET = """
X: Real[m, n]
mu: Real[n]
S: PosDef[n, n]
D = X - mu
J = logdet(S) / 2 + sum((D @ inv(S)) * D) / (2 * m)
"""

X = np.random.default_rng(0).multivariate_normal([1, -2], [[2, 1], [1, 3]], size=500)
problem = ScipyProblem(SHEET, wrt="mu, S", X=X)
result = minimize(
    problem.fun, problem.x0, jac=problem.jac, hess=problem.hess, method="trust-exact", tol=1e-8
)
fit = problem.unpack(result.x)

print(f"Fitted in {result.nit} steps:", fit["mu"], fit["S"], sep="\n")
print("The sample's mean and covariance:", X.mean(axis=0), np.cov(X.T, bias=True), sep="\n")
