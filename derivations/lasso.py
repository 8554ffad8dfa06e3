"""The lasso: the slope of the absolute value, the optimality conditions and soft thresholding."""

import sympy as sp

import gradproof as gp

ridge = gp.load_derivation("ridge")
m, n, j, X, y, theta, v = ridge.m, ridge.n, ridge.j, ridge.X, ridge.y, ridge.theta, ridge.v
a, alpha, MSE = ridge.a, ridge.alpha, ridge.MSE
dot, indicator, plus = ridge.dot, ridge.plain.indicator, ridge.plus

magnitudes = sp.Sum(a[j, 0] * sp.Abs(theta[j, 0]), (j, 0, n - 1))
J = gp.define("J", plus(MSE, alpha * magnitudes))

t, z, c_0, c_1 = sp.symbols("t z c_0 c_1", real=True)
tau = sp.Symbol("tau", nonnegative=True)
q = gp.define("q", plus((t - z) ** 2 / 2, tau * sp.Abs(t)))
soft_threshold = sp.sign(z) * sp.Max(sp.Abs(z) - tau, 0)
S = gp.define("S", soft_threshold)

topic = gp.Topic("The lasso", order=50)
topic.say(
    "Ridge makes weights small. Why does charging for absolute values make them exactly zero?"
)

topic.section("The setting")
topic.say(r"""
    The lasso adds $\alpha \|w\|_1$ to the mean squared error. As in ridge regression, the mask $a$
    is 0 for the intercept and 1 for every other weight.""")
topic.given(X, y, theta, a, alpha, MSE, J)
topic.claim("The objective is convex, though it has corners.", gp.convex(J, theta))

topic.section("The slope of the absolute value")
topic.claim(
    "Away from the corner, the slope is the sign.",
    gp.gradient(sp.Abs(t), t, evaluate=False),
    sp.sign(t),
)
topic.say(r"""
    In a weaker sense the sign is the derivative on the whole line. Multiply by a test function
    $\phi$: one that is smooth, and zero far away. The product rule sees only the value and the
    slope of $\phi$ at a point, so its tangent line can stand for it.""")
phi = gp.define("phi", plus(c_0, c_1 * t))
product = sp.Abs(t) * phi
topic.claim(
    "The product rule holds on each side of the corner.",
    gp.gradient(product, t, evaluate=False),
    plus(sp.sign(t) * phi, sp.Abs(t) * gp.gradient(phi, t, evaluate=False)),
)
topic.cite(
    "The fundamental theorem of calculus",
    "The integral of a derivative is the change in the function from one end to the other.",
)
topic.say(r"""
    Integrate over each half of the line. The product $|t| \phi$ is zero at the corner and zero far
    away, so the left side adds up to nothing, and
    $\int \operatorname{sign}(t) \phi \, dt = -\int |t| \frac{\partial \phi}{\partial t} \, dt$.
    This is integration by parts, and it is what it means for the sign to be the derivative of $|t|$
    as a distribution. An integral ignores single points, so it is silent on the corner itself.""")

topic.section("Away from zero")
topic.result(
    "Where no weight is zero, the penalty pulls with a fixed force, however small the weight.",
    gp.gradient(J, theta, evaluate=False),
    plus(ridge.fit_gradient, sp.MatMul(alpha, sp.HadamardProduct(a, theta.applyfunc(sp.sign)))),
)
topic.derive(J, theta)

topic.section("At zero: one weight at a time")
moved = plus(sp.MatMul(X, plus(theta, t * v)), -y)
topic.claim(
    "Along any line, such as the axis of one weight, the error is a parabola.",
    dot(moved, moved) / m,
    plus(MSE, t * dot(v, gp.gradient(MSE, theta, evaluate=False)), t**2 * dot(X * v, X * v) / m),
)
topic.say(r"""
    So let only one penalised weight move, call it $t$, and divide $J$ by the curvature $h$ of its
    parabola. Up to a constant, what remains is $q$. Here $z$ is where the error alone would put the
    weight, and $\tau = \alpha / h$.""")
topic.given(t, z, tau, q, S)
topic.result(
    r"The best weight is the soft threshold: $z$ moves by $\tau$ towards zero, but not past it.",
    gp.argmin(q, t),
    S,
)
topic.claim(
    r"It is exactly zero on a whole range: wherever $z$ is within $\tau$ of zero.",
    indicator(sp.Eq(S, 0)),
    indicator(sp.Abs(z) <= tau),
)
topic.claim(
    "Either the weight is zero, or the pulls of the error and the penalty cancel.",
    S * plus(S, -z, tau * sp.sign(S)),
    0,
)
topic.say(r"""
    At $t = 0$ the slope of the error is $-h z$. So the optimality condition at zero is that the
    slope of the error lies between $-\alpha$ and $\alpha$: too weak to pull the weight out of the
    corner. Coordinate descent applies the soft threshold to each weight in turn.""")

topic.section("A common mistake")
topic.mistake(
    "The formula for the gradient is zero at the minimiser.", plus(S, -z, tau * sp.sign(S)), 0
)
topic.claim(
    r"At the corner it need only be within $\tau$ of zero.",
    sp.Abs(plus(S, -z, tau * sp.sign(S))) <= tau,
)

if __name__ == "__main__":
    topic.run()
