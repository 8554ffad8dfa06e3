"""The elastic net: a blend of the ridge and lasso penalties."""

import sympy as sp

import gradproof as gp

lasso = gp.load_derivation("lasso")
ridge, plus = lasso.ridge, lasso.plus
n, j, X, y, theta = ridge.n, ridge.j, ridge.X, ridge.y, ridge.theta
a, alpha, MSE = ridge.a, ridge.alpha, ridge.MSE
r = sp.Symbol("r", nonnegative=True)


def blend(ratio: sp.Expr, magnitudes: sp.Expr, squares: sp.Expr) -> sp.Expr:
    return plus(MSE, ratio * alpha * magnitudes, sp.Mul(1 - ratio, alpha, squares) / 2)


smooth = blend(r, sp.S.Zero, ridge.squares)
J = gp.define("J", blend(r, lasso.magnitudes, ridge.squares))

topic = gp.Topic("The elastic net", order=60)
topic.say("""
    The lasso drops features, but picks erratically among similar ones. Can one penalty have its
    zeros and the steadiness of ridge?""")

topic.section("The setting")
topic.say(r"""
    The elastic net adds $r \alpha \|w\|_1 + \frac{1 - r}{2} \alpha \|w\|^2$ to the mean squared
    error, with a ratio $r$ from 0 to 1. The mask $a$ spares the intercept in both terms. Only
    convexity needs $r \le 1$, so the other proofs do without it.""")
topic.given(X, y, theta, a, alpha, r, MSE, ridge.A, J)
J_ridge, J_lasso = (
    gp.define(name, plus(MSE, alpha * penalty))
    for name, penalty in [("J_ridge", ridge.squares / 2), ("J_lasso", lasso.magnitudes)]
)
topic.given(J_ridge, J_lasso)
topic.result(
    "It is a weighted mean of the two objectives: ridge at $r = 0$, and the lasso at $r = 1$.",
    J,
    plus((1 - r) * J_ridge, r * J_lasso),
)
rho = gp.declare(sp.Symbol("rho"), "Unit")
topic.claim(
    r"At any ratio $\rho$ between those two convex ends, the mean is convex too.",
    gp.convex(plus((1 - rho) * J_ridge, rho * J_lasso), theta),
)

topic.section("Slope and curvature")
topic.say("Away from zero weights, the two pulls add up. Only the ridge part adds curvature.")
topic.derive(J, theta)

topic.section("One weight at a time")
t, z, tau = lasso.t, lasso.z, lasso.tau
gamma = sp.Symbol("gamma", nonnegative=True)
q = gp.define("q", plus((t - z) ** 2 / 2, tau * sp.Abs(t), gamma * t**2 / 2))
best_weight = lasso.soft_threshold / (1 + gamma)
topic.say(r"""
    As for the lasso, hold all weights but one, and divide by the curvature $h$ of the error along
    it. Now $\tau = r \alpha / h$ and $\gamma = (1 - r) \alpha / h$.""")
topic.result(
    "The best weight is thresholded as by the lasso, and then shrunk as by ridge.",
    gp.argmin(q, t),
    best_weight,
)

topic.section("Why similar features share their weight")
u, v = sp.symbols("u v", real=True)
topic.say("""
    If two features are copies, the predictions depend only on the sum of their weights $u$ and $v$.
    How much more does each penalty charge for that split of the sum than for the even one?""")
topic.claim(
    "The lasso charges nothing more, unless the signs differ.",
    plus(sp.Abs(u), sp.Abs(v)) - sp.Abs(u + v),
    2 * sp.Min(sp.Abs(u), sp.Abs(v)) * lasso.indicator(u * v < 0),
)
topic.claim(
    "The squares charge for any difference, so with $r < 1$ the elastic net splits evenly.",
    plus(u**2, v**2, -((u + v) ** 2) / 2),
    (u - v) ** 2 / 2,
)

topic.section("A common mistake")
whole = plus(MSE, alpha / 2 * ridge.dot(theta, theta))
topic.say(r"""
    The penalties are often written on all of $\theta$. At $r = 0$ that leaves the left side
    below.""")
topic.mistake("This is ridge regression.", whole, J_ridge)
topic.claim(
    "It is larger by the penalty on whatever the mask spares, which is the intercept.",
    whole,
    plus(J_ridge, alpha / 2 * sp.Sum((1 - a[j, 0]) * theta[j, 0] ** 2, (j, 0, n - 1))),
)

if __name__ == "__main__":
    topic.run()
