"""How far a central difference is from the derivative that it checks."""

import sys

import sympy as sp

import gradproof as gp

plain = gp.load_derivation("least_squares")
m, X, y, theta, v = plain.m, plain.X, plain.y, plain.theta, plain.v
dot, plus = plain.dot, plain.plus
h, epsilon, M = sp.symbols("h epsilon M", positive=True)
t, c_0, c_1, c_2, c_3 = sp.symbols("t c_0:4", real=True)


def cubic(point: sp.Expr) -> sp.Expr:
    return plus(c_0, c_1 * point, c_2 * point**2, c_3 * point**3)


def error(point: sp.MatrixExpr) -> sp.Expr:
    errors = plus(sp.MatMul(X, point), -y)
    return dot(errors, errors) / m


f = gp.define("f", cubic(t))
slope = gp.gradient(f, t, evaluate=False)

topic = gp.Topic("Checking a gradient", order=110)
topic.say("""
    A proof is about a formula. How can we tell that the code computes it, and how closely should a
    numerical check agree?""")

topic.section("The setting")
topic.say("""
    Move a small step $h$, and divide the change in the value by the distance. Close to a point, a
    smooth function looks like a cubic, so a cubic shows the leading error of such a difference.""")
ahead, behind = gp.define("f_ahead", cubic(t + h)), gp.define("f_behind", cubic(t - h))
topic.given(t, h, c_0, c_1, c_2, c_3, f, ahead, behind)
forward, central = (ahead - f) / h, (ahead - behind) / (2 * h)
topic.claim(
    "A step forward is off by a term in $h$, and a smaller one in $h^2$.",
    forward,
    plus(slope, (c_2 + 3 * c_3 * t) * h, c_3 * h**2),
)
topic.result(
    "A step each way cancels the first. This central difference is off in proportion to $h^2$.",
    central,
    plus(slope, c_3 * h**2),
)
J = gp.define("J", error(theta))
topic.say("With many weights, step along a direction $v$. That checks the gradient times $v$.")
topic.claim(
    "For a quadratic, such as the mean squared error, the central difference is exact.",
    plus(error(plus(theta, h * v)), -error(plus(theta, -h * v))) / (2 * h),
    dot(v, gp.gradient(J, theta, evaluate=False)),
)

topic.section("A common mistake")
E = gp.define("E", plus(M * h**2, epsilon / h))
best_step = sp.Pow(epsilon / (2 * M), sp.Rational(1, 3), evaluate=False)
topic.say(r"""
    A computer rounds each value by some $\epsilon$, and the difference divides that by $h$. With
    $M$ for the size of the cubic term, the whole error is about $E$.""")
topic.mistake("Half the step is always more accurate.", plus(M * h**2 / 4, 2 * epsilon / h) <= E)
topic.claim(
    "The best step is a cube root.",
    gp.argmin(E, h),
    best_step,
)
rounding = sys.float_info.epsilon
topic.say(rf"""
    In double precision, with values and $M$ near 1, $\epsilon$ is about {rounding:.0e} and the best
    step about {float(best_step.subs({epsilon: rounding, M: 1})):.0e}.""")

if __name__ == "__main__":
    topic.run()
