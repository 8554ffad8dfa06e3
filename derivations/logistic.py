"""Logistic regression: from the likelihood to the gradient, the Hessian and convexity."""

import sympy as sp

import gradproof as gp


def sigmoid(t: sp.Expr) -> sp.Expr:
    return 1 / (1 + sp.exp(-t))


def indicator(condition: sp.Basic) -> sp.Expr:
    return sp.Piecewise((1, condition), (0, True))


m, n = sp.symbols("m n", integer=True, positive=True)
i, j, k = sp.symbols("i j k", integer=True)
X = sp.MatrixSymbol("X", m, n)
y = gp.declare(sp.MatrixSymbol("y", m, 1), "Binary")
theta = sp.MatrixSymbol("theta", n, 1)

t = gp.define("t", X * theta)
p = gp.define("p", t.applyfunc(sigmoid))
y_i, t_i, p_i = y[i, 0], t[i, 0], p[i, 0]
likelihood = p_i**y_i * (1 - p_i) ** (1 - y_i)
fit = y_i * sp.log(p_i) + (1 - y_i) * sp.log(1 - p_i)
J = gp.define("J", -sp.Sum(fit, (i, 0, m - 1)) / m)

C = sp.Symbol("C", positive=True)
a = gp.declare(sp.MatrixSymbol("a", n, 1), "NonNegative")
penalty = sp.Sum(a[j, 0] * theta[j, 0] ** 2, (j, 0, n - 1)) / (2 * m * C)
J_C = gp.define("J_C", J + penalty)
s = gp.declare(sp.MatrixSymbol("s", m, 1), "NonNegative")
J_s = gp.define("J_s", -sp.Sum(s[i, 0] * fit, (i, 0, m - 1)) / m + penalty)

topic = gp.Topic("Logistic regression", order=70)
topic.say("""
    How can a linear model give a probability? Each sample gets a score $t$, and the sigmoid
    squeezes the score into the probability $p$ that the label is 1.""")
topic.given(X, y, theta, t, p)
topic.claim("The logit undoes the sigmoid.", sp.log(p_i / (1 - p_i)), t_i)
topic.claim(
    "Label 1 is at least as likely exactly when the score is not negative.",
    indicator(p_i >= sp.S.Half),
    indicator(t_i >= 0),
)

topic.section("From likelihood to loss")
topic.say("The model gives the observed label the probability $p^y (1 - p)^{1 - y}$.")
topic.claim(
    "Its logarithm is simple in the score.",
    sp.log(likelihood),
    y_i * t_i - sp.log(1 + sp.exp(t_i)),
)
topic.say("Independent samples add their log-likelihoods. The loss is the cross-entropy.")
topic.claim(
    "Minimising it maximises the likelihood.", J, -sp.Sum(sp.log(likelihood), (i, 0, m - 1)) / m
)

topic.section("Derivatives")
topic.claim(
    "As in least squares, the gradient weighs each error by the features.",
    gp.gradient(J, theta[j, 0], evaluate=False),
    sp.Sum((p_i - y_i) * X[i, j], (i, 0, m - 1)) / m,
)
topic.claim(
    "The Hessian weighs each sample by the variance of its label.",
    gp.hessian(J, theta[j, 0], theta[k, 0], evaluate=False),
    sp.Sum(p_i * (1 - p_i) * X[i, j] * X[i, k], (i, 0, m - 1)) / m,
)
topic.claim("So the loss is convex.", gp.convex(J, theta))
topic.say("Derived from $J$ alone, they come out in matrix form.")
topic.derive(J, theta)

topic.section("With a penalty")
topic.say("""
    If a boundary separates the classes, the weights grow without end. A penalty holds them back,
    more firmly as $C$ falls. The mask $a$ is 0 for the intercept, which stays free, and 1
    elsewhere.""")
topic.derive(J_C, theta)
topic.claim("The penalty keeps the loss convex.", gp.convex(J_C, theta))

topic.section("A common mistake")
slope = (y_i - p_i) * X[i, j]
topic.mistake(
    "The error times the feature is the derivative of the likelihood.",
    gp.gradient(likelihood, theta[j, 0], evaluate=False),
    slope,
)
topic.claim(
    "It is the derivative of the logarithm.",
    gp.gradient(sp.log(likelihood), theta[j, 0], evaluate=False),
    slope,
)

if __name__ == "__main__":
    topic.run()
