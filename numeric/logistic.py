"""Tell Iris virginica from the other two species by its petals."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import root
from sklearn.datasets import load_iris

import gradproof as gp

Array = NDArray[np.float64]

model = gp.load_derivation("logistic")
loss = gp.objective(model.J_C, model.theta)
probability = gp.lambdify((model.theta, model.X), model.p)


def design(features: Array) -> Array:
    return np.column_stack([np.ones(len(features)), features])


def train(features: Array, y: Array, C: float) -> tuple[Array, float]:
    """The intercept and weights, and the largest entry of the gradient there.

    The loss is convex, so any root of its gradient is a minimiser.
    """
    X = design(features)
    on_data = loss.bind(X=X, y=y, a=np.arange(X.shape[1]) > 0, C=C)
    found = root(
        lambda theta: on_data.gradient(theta=theta),
        np.zeros(X.shape[1]),
        jac=lambda theta: on_data.hessian(theta=theta),
        method="lm",
        tol=1e-14,
    )
    return found.x, abs(found.fun).max()


iris = load_iris()
petals, y = iris.data[:, 2:], 1.0 * (iris.target == 2)
by_width, width_gradient = train(petals[:, 1:], y, C=1)
by_both, both_gradient = train(petals, y, C=1e10)
boundary = -by_width[0] / by_width[1]

topic = gp.Topic("Experiment: is this flower an Iris virginica?")
topic.say("""
    The Iris data holds 150 flowers of three species. A Newton-type solver is given the generated
    gradient and Hessian, first for petal width alone, then for length and width with almost no
    penalty.""")
topic.table(
    ["$C$", "Intercept", "Petal length", "Petal width"],
    [["1", by_width[0], "not used", by_width[1]], ["$10^{10}$", *by_both]],
)
topic.confirm("The gradient vanishes at both fits.", max(width_gradient, both_gradient) < 1e-10)

axes = topic.figure(
    f"By width alone, the two answers are equally likely at {boundary:.8f} cm.",
    "Petal width (cm)",
    "Probability",
)
widths = np.linspace(0, 3, 200)
p = probability(by_width[:, None], design(widths))
for label, name, curve, marker in [(0, "Other species", 1 - p, "s"), (1, "Virginica", p, "^")]:
    (line,) = axes.plot(widths, curve, "-" if label else "--", label=name)
    axes.plot(petals[y == label, 1], y[y == label], marker, color=line.get_color(), alpha=0.5)
axes.axvline(boundary, color="black", linestyle=":", label="Boundary")
axes.legend(loc="center left")

axes = topic.figure(
    "With both measurements, each line joins flowers with the same probability of virginica.",
    "Petal length (cm)",
    "Petal width (cm)",
)
grid = np.meshgrid(np.linspace(2.9, 7, 100), np.linspace(0.8, 2.7, 100))
p = probability(by_both[:, None], design(np.reshape(grid, (2, -1)).T)).reshape(100, 100)
for label, name, marker in [(0, "Other species", "s"), (1, "Virginica", "^")]:
    axes.plot(*petals[y == label].T, marker, label=name, markersize=5)
axes.clabel(axes.contour(*grid, p, levels=[0.02, 0.5, 0.98], colors="black", linewidths=0.8))
axes.set(xlim=(2.9, 7), ylim=(0.8, 2.7))
axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)

if __name__ == "__main__":
    topic.run()
