"""The lasso on a line and a polynomial, and why its weights reach zero."""

import numpy as np
import sympy as sp
from _common import draw_minimum, draw_path, warned, weights
from _penalties import (
    SETTING,
    STRENGTHS,
    TOY_SETTING,
    data,
    features,
    fit_all,
    show,
    toy_descent,
    toy_X,
    toy_y,
    unmet_conditions,
    y,
)
from scipy.integrate import quad
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import gradproof as gp
from gradproof.models import GradientDescent, Lasso

net = gp.load_derivation("elastic_net")  # its best weight has the lasso's and ridge's as cases
model = net.lasso
loss = gp.objective(model.J, model.theta)
best_weight = gp.lambdify((net.z, net.tau, net.gamma), net.best_weight)

fits = fit_all(Lasso, {1: (0, 0.3, 1), 10: (0, 1e-5, 1)})

topic = gp.Topic("Experiment: weights that vanish")
topic.say(SETTING + STRENGTHS)
show(topic, fits, "A strong penalty removes every feature, and leaves the mean of the targets.")
topic.confirm(
    "Each fit meets the optimality conditions, at its zero weights and at the others.",
    all(
        unmet_conditions(loss.gradient(theta=weights(fit), alpha=0, **data(degree)), fit, 2 * alpha)
        < 1e-7
        for (degree, alpha), fit in fits.items()
    ),
)
theirs = linear_model.Lasso(1e-5)
gives_up = ConvergenceWarning in warned(theirs, features(10), y)
least, reached = (
    loss.value(theta=weights(fit), alpha=2e-5, **data(10)) / 2 for fit in (fits[10, 1e-5], theirs)
)
topic.say(f"""
    The weak penalty at degree 10 is a hard problem, because the powers of $x$ are nearly dependent.
    The minimum of $J / 2$, which is scikit-learn's objective, is {least:.6f}. With its default
    settings, scikit-learn stops at {reached:.6f}{", with a warning" * gives_up}.""")

topic.section("Experiment: the corner")
topic.say(f"""
    {TOY_SETTING} Plain descent follows the formula with the sign in it. Proximal descent steps on
    the error alone, and then applies the soft threshold.""")
alone, together = topic.panels(
    """The penalty pulls each weight equally, so the smaller one arrives first. Plain descent then
    bounces across the corner, while proximal descent stays in it.""",
    r"$\theta_1$",
    r"$\theta_2$",
    [r"The $\ell_1$ penalty alone", "Lasso"],
)
toy_descent(alone, loss, alpha=2, start=(2, 1), has_data=False)
draw_minimum(alone, np.zeros(2))
plain = toy_descent(together, loss, alpha=2, start=(0, -1))
solver = GradientDescent(rate=0.05, start=(0, -1), tol=1e-12)
proximal = Lasso(1, fit_intercept=False, solver=solver).fit(toy_X, toy_y)
draw_path(together, np.asarray(proximal.path_), "Proximal descent")
draw_minimum(together, proximal.coef_)
topic.table(
    ["Descent", r"$\theta_1$", r"$\theta_2$"],
    [["Plain", *plain[-1]], ["Proximal", *proximal.coef_]],
)
topic.confirm(
    "Only proximal descent makes the second weight exactly zero.",
    proximal.coef_[1] == 0 and plain[-50:, 1].all(),
)

axes = topic.figure(
    r"One weight under each penalty, at $\alpha / h = 1$. The lasso subtracts, and ridge divides.",
    "Weight without a penalty, $z$",
    "Best weight",
)
z = np.linspace(-3, 3, 61)
axes.plot(z, best_weight(z, 1, 0), label="Lasso")
axes.plot(z, best_weight(z, 0, 1), "--", label="Ridge")
axes.plot(z, z, ":", color="0.45", label="No penalty")

t = model.t
bump = sp.exp(-1 / (1 - (t - sp.Rational(1, 3)) ** 2))  # a test function, off centre
integrands = gp.lambdify((t,), [sp.sign(t) * bump, -sp.Abs(t) * gp.gradient(bump, t)])
by_parts = [
    quad(lambda point, side=side: integrands(point)[side], -2 / 3, 4 / 3, points=[0])[0]
    for side in (0, 1)
]
topic.say(rf"""
    Last, the integration by parts. For a smooth bump $\phi$ that lies across the corner, quadrature
    gives {by_parts[0]:.8f} on the left and {by_parts[1]:.8f} on the right.""")
topic.confirm("The two integrals agree.", abs(by_parts[0] - by_parts[1]) < 1e-9 < abs(by_parts[0]))

if __name__ == "__main__":
    topic.run()
