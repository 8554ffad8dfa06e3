"""The lasso: the slope of the absolute value, the optimality conditions and soft thresholding."""

import sympy as sp

import gradproof as gp

ridge = gp.load_derivation("ridge")
m, n, j, X, y, theta = ridge.m, ridge.n, ridge.j, ridge.X, ridge.y, ridge.theta
a, alpha, MSE = ridge.a, ridge.alpha, ridge.MSE

magnitudes = sp.Sum(a[j, 0] * sp.Abs(theta[j, 0]), (j, 0, n - 1))
J = gp.define("J", MSE + alpha * magnitudes)

t, z = sp.symbols("t z", real=True)
tau = sp.Symbol("tau", nonnegative=True)
q = gp.define("q", (t - z) ** 2 / 2 + tau * sp.Abs(t))
soft_threshold = sp.sign(z) * sp.Max(sp.Abs(z) - tau, 0)

topic = gp.Topic("The lasso", order=50)
topic.derive(J, theta)
topic.claim("The objective is convex.", gp.convex(J, theta))
topic.claim("Soft thresholding.", gp.argmin(q, t), soft_threshold)

if __name__ == "__main__":
    topic.run()
