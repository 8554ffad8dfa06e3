"""Fit a parabola with polynomials of too low, the right and far too high a degree."""

import numpy as np
from _common import LINES, Array, draw_samples, stream, warned, weights
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gradproof as gp
from gradproof.models import LinearRegression, PolynomialFeatures, RankWarning


def parabola(points: Array) -> Array:
    return np.asarray(8 + 2 * points[:, 0] - points[:, 0] ** 2)


x = 4 * stream().rand(100, 1) - 2
y = parabola(x) + stream().randn(100)
grid = np.linspace(-2, 2, 800)[:, None]
quadratic = make_pipeline(PolynomialFeatures(2, include_bias=False), LinearRegression()).fit(x, y)
theta = weights(quadratic[-1])

topic = gp.Topic("Experiment: fitting a parabola")
topic.say("""
    A hundred points lie around $y = 8 + 2x - x^2$, with noise of variance 1. Least squares on the
    features $x$ and $x^2$ comes close to those coefficients.""")
topic.table(["", "Constant", "$x$", "$x^2$"], [["Fitted", *theta]])
axes = topic.figure("A linear model of two features is a curve in one input.", "$x$", "$y$")
draw_samples(axes, x, y)
axes.plot(grid, quadratic.predict(grid), label="Least squares")
axes.plot(grid, parabola(grid), "--", label="The true curve")

fits = {
    degree: make_pipeline(
        PolynomialFeatures(degree, include_bias=False), StandardScaler(), LinearRegression()
    )
    for degree in (1, 2, 300)
}
warnings = {degree: warned(fit, x, y) for degree, fit in fits.items()}
on_samples = {degree: np.mean((fit.predict(x) - y) ** 2) for degree, fit in fits.items()}
off_curve = {
    degree: np.median(abs(fit.predict(grid) - parabola(grid))) for degree, fit in fits.items()
}
topic.say("""
    Now try degrees 1, 2 and 300, with standardised features. At degree 300 there are more features
    than samples, and floating point cannot tell most of them apart. Its numbers depend on where
    the solver cuts the rank, and will differ from one library to the next.""")
topic.table(
    ["Degree", "Training MSE", "Median distance from the true curve"],
    [[degree, f"{on_samples[degree]:.2f}", f"{off_curve[degree]:.2f}"] for degree in fits],
)
topic.confirm(
    "The error on the samples falls with the degree, but degree 2 is nearest to the truth.",
    on_samples[1] > on_samples[2] > on_samples[300] and off_curve[2] == min(off_curve.values()),
)
topic.confirm(
    "Only degree 300 warns that its features are dependent.",
    [degree for degree in fits if RankWarning in warnings[degree]] == [300],
)
axes = topic.figure(
    "A line cannot bend, and degree 300 follows the noise. The next chapters tame such a model.",
    "$x$",
    "$y$",
)
draw_samples(axes, x, y)
for (degree, fit), style in zip(fits.items(), LINES[2::-1], strict=True):
    width = 1 if degree == 300 else 2
    axes.plot(grid, fit.predict(grid).clip(-50, 50), style, lw=width, label=f"Degree {degree}")
axes.set(xlim=(-2, 2), ylim=(-2, 13))

if __name__ == "__main__":
    topic.run()
