"""Ridge regression on a line and a polynomial, and its path on a problem with two weights."""

import numpy as np
from _common import draw_minimum, weights
from _penalties import (
    SETTING,
    STRENGTHS,
    TOY_SETTING,
    data,
    fit_all,
    show,
    toy_descent,
    toy_X,
    toy_y,
    y,
)

import gradproof as gp
from gradproof.models import Ridge

model = gp.load_derivation("ridge")
loss = gp.objective(model.J, model.theta)
closed_form = gp.lambdify((model.X, model.y, model.a, model.alpha), model.solution)

fits = fit_all(Ridge, {1: (0, 10, 100), 10: (0, 1e-5, 1)})

topic = gp.Topic("Experiment: taming a polynomial")
topic.say(SETTING + STRENGTHS)
show(topic, fits, "The stronger the penalty, the flatter the line and the calmer the curve.")
topic.confirm(
    "Each penalised fit is the closed form.",
    all(
        np.allclose(closed_form(*data(degree).values(), 2 * alpha / len(y))[:, 0], weights(fit))
        for (degree, alpha), fit in fits.items()
        if alpha
    ),
)
norms = np.reshape([np.linalg.norm(fit.coef_) for fit in fits.values()], (2, 3))
topic.confirm(
    "The weights shrink as the penalty grows, but none reaches zero.",
    (np.diff(norms) < 0).all() and all(fit.coef_.all() for fit in fits.values()),
)

topic.section("Experiment: two weights")
topic.say(TOY_SETTING)
panels = topic.panels(
    "Alone, the penalty pulls straight to the origin. Added to the error, it shrinks both weights.",
    r"$\theta_1$",
    r"$\theta_2$",
    ["No penalty", r"The $\ell_2$ penalty alone", "Ridge"],
)
ends = {
    "The error alone": toy_descent(panels[0], loss, alpha=0, start=(0, -1))[-1],
    "The penalty alone": toy_descent(panels[1], loss, alpha=2, start=(2, 1), has_data=False)[-1],
    "Ridge": toy_descent(panels[2], loss, alpha=2, start=(0, -1))[-1],
}
minima = [
    closed_form(X, toy_y, np.ones(2), alpha)[:, 0]
    for X, alpha in [(toy_X, 0), (0 * toy_X, 2), (toy_X, 2)]
]
for axes, minimum in zip(panels, minima, strict=True):
    draw_minimum(axes, minimum)
topic.table(
    ["After 200 steps", r"$\theta_1$", r"$\theta_2$"],
    [[name, *(f"{weight:z.4f}" for weight in end)] for name, end in ends.items()],
)
topic.confirm(
    "Each descent ends at the closed form, to four decimal places.",
    np.allclose(list(ends.values()), minima, rtol=0, atol=5e-5),
)

if __name__ == "__main__":
    topic.run()
