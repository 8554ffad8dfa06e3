"""Fit a line by the normal equation, by the pseudo-inverse and by gradient descent."""

import numpy as np
from _common import draw_samples, noisy_line, warned, weights, with_ones

import gradproof as gp
from gradproof.models import GradientDescent, LinearRegression, RankWarning

model = gp.load_derivation("least_squares")
gradient = gp.lambdify((model.theta, model.X, model.y), model.gradient)
normal_equation = gp.lambdify((model.X, model.y), model.solution)

x, y = noisy_line()
X = with_ones(x)
theta = normal_equation(X, y)[:, 0]
descent = GradientDescent(rate=0.1, epochs=1000, tol=None)
fits = {
    "Normal equation": theta,
    "Pseudo-inverse": weights(LinearRegression(solver="pinv").fit(x, y)),
    r"1,000 steps of descent at $\eta = 0.1$": weights(LinearRegression(solver=descent).fit(x, y)),
}

topic = gp.Topic("Experiment: fitting a line")
topic.say("""
    A hundred points lie around $y = 2 + 4x$, with noise of variance 1. Three methods fit them, with
    code generated from the formulas above. Gradient descent is the subject of its own chapter.""")
topic.table(["Method", "Intercept", "Slope"], [[name, *fit] for name, fit in fits.items()])
topic.confirm(
    "The three methods agree.", all(np.allclose(fit, theta, 0, 1e-9) for fit in fits.values())
)
topic.confirm("The gradient vanishes there.", abs(gradient(theta, X, y)).max() < 1e-10)

axes = topic.figure(
    "The fit is near the true line, and differs from it only by the luck of the noise.",
    "$x$",
    "$y$",
)
draw_samples(axes, x, y)
ends = np.array([0, 2])
axes.plot(ends, theta[0] + theta[1] * ends, label="Least squares")
axes.plot(ends, 2 + 4 * ends, "--", label="The true line")

twice = LinearRegression(solver="pinv")
warnings = warned(twice, np.hstack([x, x]), y)
topic.confirm(
    "Given the same feature twice, the pseudo-inverse splits the slope evenly, with a warning.",
    np.allclose(twice.coef_, theta[1] / 2) and RankWarning in warnings,
)

if __name__ == "__main__":
    topic.run()
