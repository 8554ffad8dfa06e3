"""Least squares: the gradient, the Hessian, convexity, the normal equation and the pseudo-inverse.

The later chapters take their notation from here.
"""

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

import gradproof as gp


def dot(left: sp.MatrixExpr, right: sp.MatrixExpr) -> sp.Expr:
    return MatrixElement(left.T * right, 0, 0)


def quadratic(matrix: sp.MatrixExpr, vector: sp.MatrixExpr) -> sp.Expr:
    return dot(matrix * vector, vector)


def indicator(condition: sp.Basic) -> sp.Expr:
    return sp.Piecewise((1, condition), (0, True))


def plus(*terms: sp.Expr) -> sp.Expr:
    """A sum that keeps its terms in the order written."""
    return (sp.MatAdd if terms[0].is_Matrix else sp.Add)(*terms, evaluate=False)


m, n, r = sp.symbols("m n r", integer=True, positive=True)
i, j = sp.symbols("i j", integer=True)
X = sp.MatrixSymbol("X", m, n)
y = sp.MatrixSymbol("y", m, 1)
theta, v = sp.MatrixSymbol("theta", n, 1), sp.MatrixSymbol("v", n, 1)

error = sp.Sum(X[i, j] * theta[j, 0], (j, 0, n - 1)) - y[i, 0]
J = gp.define("J", sp.Sum(error**2, (i, 0, m - 1)) / m)
gradient = gp.gradient(J, theta, evaluate=False)
hessian = gp.hessian(J, theta, evaluate=False)
residual = X * theta - y
solution = (X.T * X).inv() * X.T * y

topic = gp.Topic("Least squares", order=10)
topic.say("Which linear function fits a set of samples best, and how do we know that it is best?")

topic.section("The setting")
topic.say(r"""
    There are $m$ samples with $n$ features each, and row $i$ of $X$ holds the features of sample
    $i$. To fit an intercept, make the first feature the constant 1. The model predicts a weighted
    sum of the features, and its weights $\theta$ are judged by the mean squared error against the
    targets $y$. Every proof holds for all sizes, and lists whatever else it assumes.""")
topic.given(X, y, theta, J)
topic.claim(
    "The sum is the squared length of one vector of errors.", J, dot(residual, residual) / m
)

topic.section("Slope and curvature")
topic.say(r"""
    The gradient lists the slope along each weight, so it has the shape of $\theta$. The Hessian
    lists the slopes of those slopes, and is $n \times n$.""")
topic.claim(
    "The slope along one weight adds up the errors, each times that weight's feature.",
    gp.gradient(J, theta[j, 0], evaluate=False),
    2 / m * sp.Sum(residual[i, 0] * X[i, j], (i, 0, m - 1)),
)
topic.result("Stacked, the slopes are one matrix product.", gradient, 2 / m * X.T * residual)
topic.claim("The curvature is the same everywhere.", hessian, 2 / m * X.T * X)
topic.say("The computer needs no formula but $J$. These are its steps to both, and its code.")
topic.derive(J, theta)

topic.section("Why a flat point is the lowest")
topic.say("""
    A smooth function is convex when it curves upwards, or not at all, in every direction $v$. The
    curvature in a direction is the Hessian with $v$ on both sides.""")
topic.claim(
    "That curvature is a squared length, which cannot be negative.",
    quadratic(hessian, v),
    2 / m * dot(X * v, X * v),
)
topic.claim("So the error is convex.", gp.convex(J, theta))
moved = X * (theta + v) - y
topic.claim(
    "A move by $v$ adds a slope term and a square. Where the slope is zero, no move can help.",
    dot(moved, moved) / m,
    plus(J, dot(v, gradient), dot(X * v, X * v) / m),
)

topic.section("The normal equation")
topic.say(r"""
    Setting the gradient to zero gives the normal equation, $X^\top X \theta = X^\top y$. It has one
    solution if the columns of $X$ are independent.""")
topic.result("That solution is the minimiser.", gp.argmin(J, theta), solution)
topic.claim(
    "Its errors are normal, that is perpendicular, to every feature.",
    X.T * (X * solution - y),
    sp.ZeroMatrix(n, 1),
)

topic.section("Dependent columns and the pseudo-inverse")
topic.say("""
    If a feature is a combination of others, or features outnumber samples, that inverse does not
    exist and many weights fit equally well. One of them can still be written down.""")
topic.cite(
    "Rank factorisation",
    """Every matrix of rank $r$, other than zero, is a product $B C$ in which $B$ has $r$
    independent columns and $C$ has $r$ independent rows.""",
)
B, C = sp.MatrixSymbol("B", m, r), sp.MatrixSymbol("C", r, n)
R = gp.define("R", B * C)
G = gp.define("G", C.T * sp.Inverse(C * C.T) * sp.Inverse(B.T * B) * B.T)
topic.say("So let $R$ stand for any data matrix but zero. Its pseudo-inverse is $G$.")
topic.given(B, C, R, G)
topic.result("At any rank, $G y$ solves the normal equation.", R.T * R * G * y, R.T * y)
topic.claim(
    "Any $v$ with $R v = 0$ is perpendicular to it.", dot(G * y, v), dot(G.T * G * y, R * v)
)
topic.say("""
    All solutions make the same predictions, so any other is $G y$ plus such a $v$. By Pythagoras,
    $G y$ is the shortest.""")

topic.section("Common mistakes")
topic.mistake("The factors of the Hessian are swapped.", hessian, X * X.T)
t = sp.Symbol("t", real=True)
f = gp.define("f", -(t**2))
topic.say("""
    It is tempting to call a function convex because its Hessian has a non-negative norm. But no
    matrix has a negative one. Take a parabola that opens downwards.""")
topic.claim("Its Hessian has a positive norm.", sp.Abs(gp.hessian(f, t, evaluate=False)), 2)
topic.mistake("So it is convex.", gp.convex(f, t))
topic.claim(
    "What counts is the sign of the curvature, and that makes it concave.", gp.concave(f, t)
)

if __name__ == "__main__":
    topic.run()
