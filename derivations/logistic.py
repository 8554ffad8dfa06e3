"""Logistic regression: from the likelihood to the gradient, the Hessian and convexity."""

import sympy as sp

import gradproof as gp

plain = gp.load_derivation("least_squares")
m, n, i, j, X, theta, v = plain.m, plain.n, plain.i, plain.j, plain.X, plain.theta, plain.v
dot, quadratic, indicator, plus = plain.dot, plain.quadratic, plain.indicator, plain.plus
k = sp.Symbol("k", integer=True)
samples = (i, 0, m - 1)
y = gp.declare(sp.MatrixSymbol("y", m, 1), "Binary")

t = gp.define("t", X * theta)
p = gp.define("p", t.applyfunc(lambda score: 1 / (1 + sp.exp(-score))))
y_i, t_i, p_i = y[i, 0], t[i, 0], p[i, 0]
fit = plus(y_i * sp.log(p_i), (1 - y_i) * sp.log(1 - p_i))
J = gp.define("J", -sp.Sum(fit, samples) / m)

C = sp.Symbol("C", positive=True)
a = gp.declare(sp.MatrixSymbol("a", n, 1), "NonNegative")
s = gp.declare(sp.MatrixSymbol("s", m, 1), "NonNegative")
penalty = sp.Sum(a[j, 0] * theta[j, 0] ** 2, (j, 0, n - 1)) / (2 * m * C)
J_C = gp.define("J_C", plus(J, penalty))
J_s = gp.define("J_s", plus(-sp.Sum(s[i, 0] * fit, samples) / m, penalty))

topic = gp.Topic("Logistic regression", order=70)
topic.say("A linear function can be any number. How can it give the probability of a yes or a no?")

topic.section("The setting")
topic.say(r"""
    The labels $y$ are 0 or 1, and the samples are assumed independent. Each sample gets a score
    $t$, and the sigmoid $\sigma(t) = 1 / (1 + e^{-t})$ squeezes the score into the probability $p$
    that the label is 1.""")
topic.given(X, y, theta, t, p)
topic.claim(
    "The logit, or log-odds, undoes the sigmoid. So the log-odds are linear in the features.",
    sp.log(p_i / (1 - p_i)),
    t_i,
)
topic.claim(
    "Label 1 is at least as likely exactly when the score is not negative: the boundary is flat.",
    indicator(p_i >= sp.S.Half),
    indicator(t_i >= 0),
)

topic.section("From likelihood to loss")
likelihood = gp.define("P", sp.Mul(p_i**y_i, (1 - p_i) ** (1 - y_i), evaluate=False), i)[i]
topic.say("The likelihood $P$ of a sample is the probability that the model gives to its label.")
topic.claim(
    "Because a label is 0 or 1, and only for that reason, the product is also a sum.",
    likelihood,
    plus(y_i * p_i, (1 - y_i) * (1 - p_i)),
)
topic.claim(
    "Its logarithm is simple in the score. This is the form to differentiate.",
    sp.log(likelihood),
    plus(y_i * t_i, -sp.log(1 + sp.exp(t_i))),
)
topic.claim("In probabilities, it is the form to remember.", sp.log(likelihood), fit)
topic.say("""
    Independent samples multiply their likelihoods, and so add their logarithms. The mean, with its
    sign turned, is the cross-entropy.""")
topic.claim("Minimising it maximises the likelihood.", J, -sp.Sum(sp.log(likelihood), samples) / m)

topic.section("Slope and curvature")
topic.result(
    "As in least squares, the gradient adds up the errors, each times its features.",
    gp.gradient(J, theta[j, 0], evaluate=False),
    sp.Sum((p_i - y_i) * X[i, j], samples) / m,
)
topic.claim(
    "The Hessian weighs each sample by the variance of its label, so doubtful samples count most.",
    gp.hessian(J, theta[j, 0], theta[k, 0], evaluate=False),
    sp.Sum(p_i * (1 - p_i) * X[i, j] * X[i, k], samples) / m,
)
topic.claim(
    "The curvature in a direction $v$ is a sum of squares with positive weights.",
    quadratic(gp.hessian(J, theta, evaluate=False), v),
    sp.Sum(p_i * (1 - p_i) * sp.Sum(X[i, j] * v[j, 0], (j, 0, n - 1)) ** 2, samples) / m,
)
topic.result("So the loss is convex, and any flat point is a minimum.", gp.convex(J, theta))
topic.say("In matrix form, both are ready to run.")
topic.derive(J, theta)

topic.section("With a penalty")
topic.say("""
    If some weights separate the classes, every doubling of them lowers the loss, and there is no
    minimum. A penalty holds the weights back, more firmly as $C$ falls. The mask $a$ is 0 for the
    intercept and 1 elsewhere.""")
topic.derive(J_C, theta)
topic.say("To let sample $i$ count $s_i$ times, weigh its loss. With $s_i = 1$ this is $J_C$.")
topic.claim("With the penalty and any such weights, the loss stays convex.", gp.convex(J_s, theta))

topic.section("A common mistake")
x, label = sp.MatrixSymbol("x", n, 1), gp.declare(sp.Symbol("ell"), "Binary")
q = gp.define("q", 1 / (1 + sp.exp(-dot(theta, x))))
Q = gp.define("Q", plus(label * q, (1 - label) * (1 - q)))
slope = (label - q) * x
topic.say(r"Take one sample, with features $x$, label $\ell$ and likelihood $Q$.")
topic.mistake(
    "The label minus the probability, times the features, is the gradient of the likelihood.",
    gp.gradient(Q, theta, evaluate=False),
    slope,
)
topic.claim(
    "It is the gradient of the logarithm of the likelihood.",
    gp.gradient(sp.log(Q), theta, evaluate=False),
    slope,
)

if __name__ == "__main__":
    topic.run()
