"""The objectives of the other chapters, against those of scikit-learn."""

import sympy as sp

import gradproof as gp

net = gp.load_derivation("elastic_net")
ridge, lasso, plus = net.ridge, net.lasso, net.plus
m, alpha, r, theta = ridge.m, ridge.alpha, net.r, ridge.theta
lam = sp.Symbol("lambda", positive=True)
beta = sp.Symbol("beta", nonnegative=True)

E = gp.define("E", ridge.dot(ridge.plain.residual, ridge.plain.residual))
N_1, N_2 = gp.define("N_1", lasso.magnitudes), gp.define("N_2", ridge.squares)
J_net = gp.define("J_net", net.blend(r, N_1, N_2))

topic = gp.Topic("Conventions", order=100)
topic.say(r"""
    Many books and libraries call the strength of a penalty $\alpha$, and mean different things by
    it. Which number must be passed to get the model of these chapters?""")

topic.section("The setting")
topic.say(r"""
    Multiplying an objective by a positive number does not move its minimiser. So two conventions
    agree if one objective is a multiple of the other. Write $E$ for the sum of the squared errors,
    and $N_1$ and $N_2$ for $\|w\|_1$ and $\|w\|^2$. The elastic net stands for all three
    regressions, with ridge at $r = 0$ and the lasso at $r = 1$.""")
topic.given(E, N_1, N_2, ridge.MSE, J_net)

topic.section("Regression")
topic.say(r"""
    Write $\beta$ for the argument that scikit-learn calls alpha; the estimators of gradproof.models
    read it in the same way. Ridge minimises $E + \beta N_2$. ElasticNet minimises
    $\frac{E}{2m} + r \beta N_1 + \frac{1 - r}{2} \beta N_2$, and Lasso is its case $r = 1$.""")
topic.result(
    r"For Ridge, pass $\beta = m \alpha / 2$.",
    plus(E, m * alpha / 2 * N_2),
    m * plus(ridge.MSE, alpha / 2 * N_2),
)
topic.result(
    r"For Lasso, pass $\beta = \alpha / 2$.",
    plus(E / (2 * m), alpha / 2 * N_1),
    sp.Mul(sp.S.Half, plus(ridge.MSE, alpha * N_1), evaluate=False),
)
topic.result(
    r"For ElasticNet, pass $\beta = \alpha / 2$ and the same ratio.",
    plus(E / (2 * m), r * alpha / 2 * N_1, sp.Mul(1 - r, alpha, N_2) / 4),
    J_net / 2,
)

topic.section("Classification")
i, losses = ridge.plain.i, sp.MatrixSymbol("ell", m, 1)
L = gp.define("L", sp.Sum(losses[i, 0], (i, 0, m - 1)))
topic.say(r"""
    Let $L$ be the sum of the losses $\ell$ of the samples, be they cross-entropies or hinges.
    Books often put $\lambda$ on the penalty, while scikit-learn puts $C$ on the loss: it minimises
    $C L + \frac{1}{2} N_2$.""")
topic.result(
    r"Pass $C = 1 / \lambda$.",
    plus(L / lam, N_2 / 2),
    m / lam * plus(L / m, lam / (2 * m) * N_2),
)

topic.section("A common mistake")
topic.mistake(
    r"ElasticNet at $r = 0$ is Ridge with the same $\beta$.",
    gp.argmin(plus(E / (2 * m), beta / 2 * N_2), theta),
    ridge.closed_form(beta),
)

if __name__ == "__main__":
    topic.run()
