"""The elastic net: a blend of the ridge and lasso penalties."""

import sympy as sp

import gradproof as gp

lasso = gp.load_derivation("lasso")
ridge = lasso.ridge
m, n, j, X, y, theta = ridge.m, ridge.n, ridge.j, ridge.X, ridge.y, ridge.theta
a, alpha, MSE = ridge.a, ridge.alpha, ridge.MSE
r = sp.Symbol("r", nonnegative=True)

smooth = MSE + (1 - r) / 2 * alpha * ridge.squares
J = gp.define("J", smooth + r * alpha * lasso.magnitudes)

topic = gp.Topic("The elastic net", order=60)
topic.derive(J, theta)

if __name__ == "__main__":
    topic.run()
