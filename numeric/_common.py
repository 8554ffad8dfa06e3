"""What several experiments share."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.datasets import load_iris

Array = NDArray[np.float64]

LINES = ("-", "--", ":", "-.")  # so that no curve is known by its colour alone
MARKERS = ("o", "s", "^")
PETAL_AXES = ("Petal length (cm)", "Petal width (cm)")


def stream() -> np.random.RandomState:
    return np.random.RandomState(42)


def noisy_line() -> tuple[Array, Array]:
    random = stream()
    x = 2 * random.rand(100, 1)
    return x, 2 + 4 * x[:, 0] + random.randn(100)


def iris() -> tuple[Array, Any]:
    """The length and width of each flower's petals, and its species."""
    flowers = load_iris()
    return flowers.data[:, 2:], flowers.target


def with_ones(features: Array) -> Array:
    return np.insert(features, 0, 1, axis=1)


def weights(model: Any) -> Array:
    """The intercept and then the weights, of a model that has one row of them."""
    return np.append(model.intercept_, model.coef_)


def warned(model: Any, X: Array, y: Array) -> list[type[Warning]]:
    """Fits the model, and gives the kinds of warning that it raised."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    return [each.category for each in caught]


def draw_samples(axes: Axes, x: Array, y: Array) -> None:
    axes.plot(x, y, ".", color="0.45", markersize=4, label="Samples")


def draw_classes(axes: Axes, points: Array, classes: Array, names: Iterable[str]) -> list[Any]:
    """Gives the colour of each class."""
    return [
        axes.plot(*points[classes == each].T, marker, label=name, markersize=4)[0].get_color()
        for each, marker, name in zip(np.unique(classes), MARKERS, names, strict=False)
    ]


def draw_contours(axes: Axes, loss: Any, x: Array, y: Array) -> None:
    """Level lines of a bound objective of two weights, closer together near its minimum."""
    values = np.array(
        [[loss.value(theta=np.array([first, second])) for first in x] for second in y]
    )
    levels = values.min() + np.ptp(values) * np.linspace(0.12, 1, 9) ** 2
    axes.contour(x, y, values, levels, colors="0.75", linewidths=0.7)
    axes.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))


def draw_path(axes: Axes, path: Array, label: str = "Descent") -> None:
    axes.plot(*path.T, ".-", markersize=3, linewidth=0.8, label=label)


def draw_minimum(axes: Axes, point: Array) -> None:
    axes.plot(*point, "k*", markersize=9, label="Minimum")
