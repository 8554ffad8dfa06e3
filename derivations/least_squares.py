"""Least squares: the gradient, the Hessian, convexity and the normal equation."""

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

import gradproof as gp

m, n = sp.symbols("m n", integer=True, positive=True)
i, j = sp.symbols("i j", integer=True)
X = sp.MatrixSymbol("X", m, n)
y = sp.MatrixSymbol("y", m, 1)
theta = sp.MatrixSymbol("theta", n, 1)

error = sp.Sum(X[i, j] * theta[j, 0], (j, 0, n - 1)) - y[i, 0]
J = gp.define("J", sp.Sum(error**2, (i, 0, m - 1)) / m)
gradient = gp.gradient(J, theta, evaluate=False)
hessian = gp.hessian(J, theta, evaluate=False)
residual = X * theta - y
solution = (X.T * X).inv() * X.T * y

topic = gp.Topic("Least squares", order=10)
topic.say(r"""
    Which linear function fits $m$ samples best? Each row of $X$ holds the $n$ features of one
    sample, with a column of ones if an intercept is wanted. The weights $\theta$ are judged by the
    mean squared error against the targets $y$.""")
topic.given(X, y, theta, J)
topic.claim(
    "The sum is the squared length of one matrix expression.",
    J,
    MatrixElement(residual.T * residual, 0, 0) / m,
)

topic.section("Derivatives")
topic.claim(
    "Each component weighs the errors by one feature.",
    gp.gradient(J, theta[j, 0], evaluate=False),
    2 / m * sp.Sum(residual[i, 0] * X[i, j], (i, 0, m - 1)),
)
topic.claim("Stacked, the components are one product.", gradient, 2 / m * X.T * residual)
topic.claim("The curvature is the same everywhere.", hessian, 2 / m * X.T * X)
topic.claim("So the error is convex.", gp.convex(J, theta))
topic.say("Those are the textbook's formulas. Here they are derived from $J$ alone, step by step.")
topic.derive(J, theta)

topic.section("The normal equation")
topic.say(r"""
    A convex function is least wherever its gradient is zero, which here reads
    $X^\top X \theta = X^\top y$.""")
topic.claim(
    "With independent columns, solving it gives the minimiser.", gp.argmin(J, theta), solution
)
topic.say(r"""
    With dependent columns that inverse does not exist. Try $\theta = G y$ for a matrix $G$ still to
    be chosen.""")
G = sp.MatrixSymbol("G", n, m)
topic.claim(
    "Whatever $G$ is, what remains of the normal equation has two parts.",
    X.T * X * G * y - X.T * y,
    (X * G * X - X).T * y + X.T * (X * G - (X * G).T) * y,
)
topic.cite(
    "Moore and Penrose",
    "Every matrix $X$ has a pseudo-inverse $G$, for which $X G X = X$ and $X G$ is symmetric.",
)
topic.say("Both parts then vanish, so the pseudo-inverse gives a minimiser at any rank.")

topic.section("Common mistakes")
topic.mistake("The factors of the Hessian are swapped.", hessian, X * X.T)
t = sp.Symbol("t", real=True)
f = gp.define("f", -(t**2))
topic.say("It is tempting to call a function convex because its Hessian has a non-negative norm.")
topic.claim("This Hessian has a positive norm.", sp.Abs(gp.hessian(f, t, evaluate=False)), 2)
topic.mistake("So the function is convex.", gp.convex(f, t))

if __name__ == "__main__":
    topic.run()
