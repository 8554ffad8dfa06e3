"""Batch, stochastic and mini-batch descent on a line, and descent with and without scaling."""

from typing import Any

import numpy as np
from _common import (
    LINES,
    Array,
    draw_contours,
    draw_minimum,
    draw_path,
    draw_samples,
    noisy_line,
    stream,
    warned,
    weights,
    with_ones,
)
from matplotlib.axes import Axes

import gradproof as gp
from gradproof.models import GradientDescent, LinearRegression

model = gp.load_derivation("least_squares")
loss = gp.objective(model.J, model.theta)


def descend(features: Array, y: Array, intercept: bool = True, **settings: Any) -> Array:
    """The weights at the start and after each step."""
    solver = GradientDescent(**settings, tol=None, random_state=42)
    fit = LinearRegression(fit_intercept=intercept, solver=solver)
    warned(fit, features, y)  # some of these are meant to diverge
    return np.asarray(fit.path_)


def curvatures(X: Array, y: Array) -> Array:
    return np.linalg.eigvalsh(loss.hessian(theta=np.zeros(X.shape[1]), X=X, y=y)).astype(float)


def draw_first_steps(axes: Axes, path: Array) -> None:
    draw_samples(axes, x, y)
    ends = np.array([[0.0], [2.0]])
    lines = with_ones(ends) @ path[:11].T
    (last,) = axes.plot(ends, lines[:, -1], linewidth=2, label="Step 10")
    axes.plot(ends, lines[:, 1:-1], color=last.get_color(), alpha=0.45, linewidth=0.8)
    axes.lines[-1].set_label("Steps 1 to 9")
    axes.plot(ends, lines[:, 0], "--", label="Start")
    axes.set(xlim=(0, 2), xticks=[0, 1, 2])


x, y = noisy_line()
X = with_ones(x)
best = weights(LinearRegression().fit(x, y))
largest_rate = 2 / curvatures(X, y)[-1]
batch = {rate: descend(x, y, rate=rate, epochs=200) for rate in (0.01, 0.1, 0.48, 0.5)}
distances = {rate: np.linalg.norm(path - best, axis=1) for rate, path in batch.items()}

topic = gp.Topic("Experiment: the step size")
topic.say(rf"""
    The data is the hundred points around $y = 2 + 4x$ that least squares fitted. The Hessian there
    puts the limit $2 / \lambda_{{\max}}$ at {largest_rate:.8f}.""")
shown = (0.01, 0.1, 0.5)
panels = topic.panels(
    "The first ten steps. Too small a step crawls, and too large a one overshoots ever further.",
    "$x$",
    "$y$",
    [rf"$\eta = {rate}$" for rate in shown],
)
for axes, rate in zip(panels, shown, strict=True):
    draw_first_steps(axes, batch[rate])
topic.confirm(
    "Descent converges at the step sizes below that limit, and diverges at the one above it.",
    all((gaps[-1] < gaps[0]) == (rate < largest_rate) for rate, gaps in distances.items()),
)
axes = topic.figure(
    """Soon one part of the error dominates. Each step multiplies it by a fixed factor, which makes
    a straight line on this scale.""",
    "Step",
    "Distance from the minimiser",
)
for (rate, gaps), style in zip(distances.items(), LINES, strict=True):
    axes.semilogy(gaps, style, label=rf"$\eta = {rate}$")

topic.section("Experiment: one sample at a time")
paths = {
    "Stochastic": descend(x, y, rate=lambda t: 5 / (50 + t), epochs=10, batch_size=1),
    "Mini-batch": descend(x, y, rate=lambda t: 200 / (1000 + t), epochs=200, batch_size=20),
    "Batch": descend(x, y, rate=0.1, epochs=1000),
}
topic.say(r"""
    At step $t$, stochastic descent takes one sample and $\eta = 5 / (50 + t)$, for 10 passes over
    the data. Mini-batch descent takes 20 samples and $\eta = 200 / (1000 + t)$, for 200 passes.
    Both shuffle the data before each pass. Batch descent keeps $\eta = 0.1$. Each makes 1,000
    steps.""")
topic.table(
    ["Descent", "Intercept", "Slope", "Distance from the minimiser"],
    [[name, *path[-1], f"{np.linalg.norm(path[-1] - best):.4f}"] for name, path in paths.items()],
)
singles = [loss.gradient(theta=np.zeros(2), X=X[[row]], y=y[[row]]) for row in range(len(y))]
topic.confirm(
    "The gradients of the single samples average to the full gradient.",
    np.allclose(np.mean(singles, axis=0), loss.gradient(theta=np.zeros(2), X=X, y=y)),
)
topic.confirm(
    "All three end within 0.05 of the minimiser.",
    all(np.linalg.norm(path[-1] - best) < 0.05 for path in paths.values()),
)
axes = topic.figure("The first ten stochastic steps each chase one sample.", "$x$", "$y$")
draw_first_steps(axes, paths["Stochastic"])
panels = topic.panels(
    "The paths near the minimiser. The smaller the batch, the more the weights wander.",
    "Intercept",
    "Slope",
    list(paths),
)
on_line = loss.bind(X=X, y=y)
for axes, path in zip(panels, paths.values(), strict=True):
    grid = np.linspace(1.5, 3.3, 40), np.linspace(2.7, 4.4, 40)
    draw_contours(axes, on_line, *grid)
    axes.plot(*path.T, linewidth=0.7, label="Descent")
    draw_minimum(axes, best)

topic.section("Experiment: scaling")
standard = stream().randn(100, 2)
standard = (standard - standard.mean(axis=0)) / standard.std(axis=0)
targets = standard @ [2, 1]
scaled = {}  # for each factor on the second feature: the condition number, the steps, the path
for factor in (1, 3, 10, 30):
    columns, minimiser = standard * [1, factor], np.array([2, 1 / factor])
    least, greatest = curvatures(columns, targets)
    epochs = 40 + round(10 * greatest / least)
    path = descend(columns, targets, intercept=False, rate=1 / greatest, epochs=epochs)
    is_near = np.linalg.norm(path - minimiser, axis=1) < 1e-3 * np.linalg.norm(minimiser)
    scaled[factor] = greatest / least, int(np.flatnonzero(is_near)[0]), path
topic.say(r"""
    Two standardised features predict a target exactly. The second is then multiplied by a
    factor, and descent with the safe step $\eta = 1 / \lambda_{\max}$ runs until its error is a
    thousandth of what it was.""")
topic.table(
    ["Factor", r"Condition number $\kappa$", "Steps", r"Steps over $\kappa$"],
    [
        [factor, f"{kappa:,.1f}", f"{steps:,}", f"{steps / kappa:.1f}"]
        for factor, (kappa, steps, _) in scaled.items()
    ],
)
topic.confirm(
    r"Once the scales differ, the steps needed are within 10% of $\kappa \log 1000$.",
    all(
        abs(steps / kappa / np.log(1000) - 1) < 0.1
        for factor, (kappa, steps, _) in scaled.items()
        if factor > 1
    ),
)
panels = topic.panels(
    "On a round bowl descent heads for the minimum. In a narrow valley it turns, and then crawls.",
    "First weight",
    "Second weight",
    ["Standardised", "Second feature times 3"],
)
for axes, factor in zip(panels, (1, 3), strict=True):
    on_data = loss.bind(X=standard * [1, factor], y=targets)
    grid = np.linspace(-0.3, 3, 40), np.linspace(-0.6, 1.8, 40)
    draw_contours(axes, on_data, *grid)
    draw_path(axes, scaled[factor][2])
    draw_minimum(axes, np.array([2, 1 / factor]))
    axes.set_aspect("equal")

if __name__ == "__main__":
    topic.run()
