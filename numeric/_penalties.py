"""The two data sets on which ridge, the lasso and the elastic net are compared."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from _common import LINES, Array, draw_contours, draw_path, draw_samples, stream, weights, with_ones
from matplotlib.axes import Axes
from sklearn.preprocessing import StandardScaler

import gradproof as gp
from gradproof.models import PolynomialFeatures

Fits = dict[tuple[int, float], Any]  # a trained model for each degree and strength

x = 3 * stream().rand(20, 1)
y = 1 + x[:, 0] / 2 + stream().randn(20) / 1.5

SETTING = """
    Twenty noisy points lie around $y = 1 + x / 2$. They are fitted by a line, and by a polynomial
    of degree 10 with standardised features."""
STRENGTHS = r"""
    The table's alpha is the argument of the estimator, which follows scikit-learn. It is a multiple
    of the $\alpha$ above, as the chapter on conventions shows."""

toy_X = np.array([[1, -1], [1, 0.5], [1, 1]])
toy_y = toy_X @ [2, 1]
TOY_SETTING = r"""
    Three samples have the features $(1, -1)$, $(1, 0.5)$ and $(1, 1)$, and targets that the weights
    $(2, 1)$ fit exactly. There is no intercept, so both weights are penalised, with $\alpha = 2$.
    Descent takes steps of size 0.05."""


def features(degree: int, points: Array = x) -> Array:
    if degree == 1:
        return points
    powers = PolynomialFeatures(degree, include_bias=False).fit(x)
    return np.asarray(StandardScaler().fit(powers.transform(x)).transform(powers.transform(points)))


def fit_all(make: Callable[[float], Any], strengths: Mapping[int, Sequence[float]]) -> Fits:
    return {
        (degree, alpha): make(alpha).fit(features(degree), y)
        for degree, alphas in strengths.items()
        for alpha in alphas
    }


def data(degree: int) -> dict[str, Any]:
    """The arguments of an objective whose first weight is a free intercept."""
    X = with_ones(features(degree))
    return {"X": X, "y": y, "a": np.arange(X.shape[1]) > 0}


def show(topic: gp.Topic, fits: Fits, caption: str) -> None:
    topic.table(
        ["Degree", "alpha", "Training MSE", r"$\|w\|$", "Zero weights"],
        [
            [
                degree,
                f"{alpha:g}",
                f"{np.mean((model.predict(features(degree)) - y) ** 2):.4f}",
                f"{np.linalg.norm(model.coef_):,.2f}",
                np.sum(model.coef_ == 0),
            ]
            for (degree, alpha), model in fits.items()
        ],
    )
    grid = np.linspace(0, 3, 200)[:, None]
    panels = topic.panels(caption, "$x$", "$y$", ["A line", "Degree 10"])
    for axes, degree in zip(panels, (1, 10), strict=True):
        draw_samples(axes, x, y)
        models = [model for (its_degree, _), model in fits.items() if its_degree == degree]
        for model, style, name in zip(models, LINES, ("No", "Weak", "Strong"), strict=False):
            axes.plot(grid, model.predict(features(degree, grid)), style, label=f"{name} penalty")
        axes.set(xlim=(0, 3), ylim=(0, 3.5))


def unmet_conditions(gradient: Array, model: Any, pull: float) -> float:
    """How far a fit is from optimal, given the gradient of the smooth part and the ℓ₁ strength."""
    theta = weights(model)
    pulls = pull * (np.arange(theta.size) > 0)
    at_zero = np.maximum(abs(gradient) - pulls, 0)
    return float(np.where(theta == 0, at_zero, abs(gradient + pulls * np.sign(theta))).max())


def toy_descent(
    axes: Axes, loss: Any, alpha: float, start: Sequence[float], has_data: bool = True
) -> Array:
    """Draws the level lines and 200 plain steps, with both weights penalised. Gives the path."""
    on_data = loss.bind(X=toy_X * has_data, y=toy_y * has_data, a=np.ones(2), alpha=alpha)
    grid = np.linspace(-0.6, 2.6, 33), np.linspace(-1.3, 1.5, 29)  # on both axes, for the corners
    draw_contours(axes, on_data, *grid)
    path = [np.array(start, float)]
    for _ in range(200):
        path.append(path[-1] - 0.05 * on_data.gradient(theta=path[-1]))
    draw_path(axes, np.array(path))
    axes.set_aspect("equal")
    return np.array(path)
