"""Softmax regression: the gradient, the full Hessian and convexity."""

import sympy as sp

import gradproof as gp

m, n, K = sp.symbols("m n K", integer=True, positive=True)
i, j, h, k, c = sp.symbols("i j h k c", integer=True)
samples, features = (i, 0, m - 1), (j, 0, n - 1)
X = sp.MatrixSymbol("X", m, n)
Y = gp.declare(sp.MatrixSymbol("Y", m, K), "OneHot")
W = sp.MatrixSymbol("W", K, n)
Z = gp.define("Z", X * W.T)


def softmax(score: sp.Expr) -> sp.Expr:
    """The probability of class k, from the score of class k."""
    return sp.exp(score) / sp.Sum(sp.exp(score.subs(k, c)), (c, 0, K - 1))


P = gp.define("P", softmax(Z[i, k]), i, k)


def cross_entropy(targets: sp.MatrixSymbol) -> sp.Expr:
    return -sp.Sum(targets[i, k] * sp.log(P[i, k]), (k, 0, K - 1), samples) / m


J = gp.define("J", cross_entropy(Y))
C = sp.Symbol("C", positive=True)
a = gp.declare(sp.MatrixSymbol("a", n, 1), "NonNegative")
penalty = sp.Sum(a[j, 0] * W[k, j] ** 2, features, (k, 0, K - 1)) / (2 * m * C)
J_C = gp.define("J_C", J + penalty)
s = gp.declare(sp.MatrixSymbol("s", m, 1), "NonNegative")
weighted = -sp.Sum(s[i, 0] * Y[i, k] * sp.log(P[i, k]), (k, 0, K - 1), samples) / m
J_s = gp.define("J_s", weighted + penalty)

topic = gp.Topic("Softmax regression", order=80)
topic.say("""
    With $K$ classes, each has a row of weights in $W$ and gives every sample a score. Softmax turns
    the scores $Z$ into probabilities $P$. A row of $Y$ has a single 1, at the sample's class.""")
topic.given(X, Y, W, Z, P)
topic.claim("The probabilities sum to one.", sp.Sum(P[i, k], (k, 0, K - 1)), 1)
d = sp.MatrixSymbol("d", m, 1)
topic.claim("Shifting all scores of a sample changes nothing.", softmax(Z[i, k] + d[i, 0]), P[i, k])
t = sp.Symbol("t", real=True)
topic.claim(
    "Two classes with scores $t$ and 0 give the sigmoid.",
    sp.exp(t) / (sp.exp(t) + 1),
    1 / (1 + sp.exp(-t)),
)
topic.claim(
    "Log-odds are differences of scores, so the likeliest class has the highest score.",
    sp.log(P[i, k] / P[i, c]),
    Z[i, k] - Z[i, c],
)

topic.section("Derivatives")
topic.say("The loss is the mean negative log-probability of the true class.")
topic.given(J)
T = sp.MatrixSymbol("T", m, K)
J_T = gp.define("J_T", cross_entropy(T))
topic.say("To see where the form of the labels matters, put any targets $T$ in their place.")
topic.claim(
    "The gradient holds the sum of each sample's targets.",
    gp.gradient(J_T, W[k, j], evaluate=False),
    sp.Sum((P[i, k] * sp.Sum(T[i, c], (c, 0, K - 1)) - T[i, k]) * X[i, j], samples) / m,
)
topic.claim(
    "For one-hot labels, that sum is 1.",
    gp.gradient(J, W[k, j], evaluate=False),
    sp.Sum((P[i, k] - Y[i, k]) * X[i, j], samples) / m,
)
covariance = sp.KroneckerDelta(k, c) * P[i, k] - P[i, k] * P[i, c]
topic.claim(
    "The Hessian couples every class with every other.",
    gp.hessian(J, W[k, j], W[c, h], evaluate=False),
    sp.Sum(covariance * X[i, j] * X[i, h], samples) / m,
)
topic.claim("The loss is convex in all the weights together.", gp.convex(J, W))
topic.say("Derived from $J$ alone, they come out in matrix form.")
topic.derive(J, W)

topic.section("With a penalty")
topic.say("As for two classes, the mask $a$ spares the intercepts, and a smaller $C$ is firmer.")
topic.derive(J_C, W)
topic.claim("The penalty keeps the loss convex.", gp.convex(J_C, W))

topic.section("Common mistakes")
topic.mistake(
    "The minus sign is dropped from the cross-entropy.",
    J,
    sp.Sum(Y[i, k] * sp.log(P[i, k]), (k, 0, K - 1), samples) / m,
)
u, v = sp.symbols("u v", real=True)
q = gp.define("q", (u**2 + v**2) / 2 + 2 * u * v)
topic.say("""
    A shortcut to convexity looks at one class at a time, that is, at the diagonal blocks of the
    Hessian. Two variables show that this is not enough.""")
topic.claim("This function is convex in $u$.", gp.convex(q, u))
topic.claim("It is convex in $v$.", gp.convex(q, v))
topic.mistake("So it is convex.", gp.convex(q, u, v))

if __name__ == "__main__":
    topic.run()
