"""Ridge regression: the gradient, the Hessian, convexity and the closed form."""

import sympy as sp

import gradproof as gp

plain = gp.load_derivation("least_squares")
m, n, j, X, y, theta = plain.m, plain.n, plain.j, plain.X, plain.y, plain.theta
alpha = sp.Symbol("alpha", nonnegative=True)
a = gp.declare(sp.MatrixSymbol("a", n, 1), "NonNegative")

MSE = gp.define("MSE", gp.unfold(plain.J))
squares = sp.Sum(a[j, 0] * theta[j, 0] ** 2, (j, 0, n - 1))
J = gp.define("J", MSE + alpha / 2 * squares)
A = gp.define("A", sp.DiagMatrix(a))
solution = (X.T * X + m * alpha / 2 * A).inv() * X.T * y

topic = gp.Topic("Ridge regression", order=40)
topic.derive(J, theta)
topic.claim("The objective is convex.", gp.convex(J, theta))
topic.claim("The closed form.", gp.argmin(J, theta), solution)

if __name__ == "__main__":
    topic.run()
