"""Tell Iris virginica from the other two species by its petals."""

import numpy as np
from _common import MARKERS, PETAL_AXES, Array, draw_classes, iris, weights, with_ones

import gradproof as gp
from gradproof.models import LogisticRegression

model = gp.load_derivation("logistic")
symbols = model.theta, model.X, model.y, model.a, model.C
gradient = gp.lambdify(symbols, gp.gradient(model.J_C, model.theta, evaluate=False))
probability = gp.lambdify((model.theta, model.X), model.p)

petals, species = iris()
y, names = 1.0 * (species == 2), ("Other species", "Virginica")


def train(features: Array, C: float) -> tuple[Array, float]:
    """The intercept and weights, and the largest entry of the gradient there."""
    theta = weights(LogisticRegression(C=C).fit(features, y))
    return theta, abs(gradient(theta, with_ones(features), y, np.arange(theta.size) > 0, C)).max()


by_width, width_gradient = train(petals[:, 1:], C=1)
by_both, both_gradient = train(petals, C=1e10)
boundary = -by_width[0] / by_width[1]

topic = gp.Topic("Experiment: is this flower an Iris virginica?")
topic.say("""
    The Iris data holds 150 flowers of three species. Newton's method is given the generated
    gradient and Hessian, first for petal width alone, then for length and width with almost no
    penalty.""")
topic.table(
    ["$C$", "Intercept", "Petal length", "Petal width"],
    [["1", by_width[0], "", by_width[1]], ["$10^{10}$", *by_both]],
)
topic.confirm("The gradient vanishes at both fits.", max(width_gradient, both_gradient) < 1e-10)

axes = topic.figure(
    f"""By width alone, the two answers are equally likely at {boundary:.8f} cm. The markers are
    the flowers, at the height of their label.""",
    PETAL_AXES[1],
    "Probability",
)
widths = np.linspace(0, 3, 200)[:, None]
p = probability(by_width, with_ones(widths))
for label, curve in enumerate([1 - p, p]):
    (line,) = axes.plot(widths, curve, "-" if label else "--", label=names[label])
    own = y == label
    axes.plot(petals[own, 1], y[own], MARKERS[label], color=line.get_color(), alpha=0.5)
axes.axvline(boundary, color="black", linestyle=":", label="Boundary")

axes = topic.figure(
    """With both measurements, each line joins points with the same probability of virginica. The
    lines are straight and parallel, because the score is linear. Setosa lies out of view.""",
    *PETAL_AXES,
)
grid = np.meshgrid(np.linspace(2.9, 7, 60), np.linspace(0.8, 2.7, 60))
p = probability(by_both, with_ones(np.reshape(grid, (2, -1)).T)).reshape(60, 60)
draw_classes(axes, petals, y, names)
axes.clabel(axes.contour(*grid, p, levels=[0.02, 0.5, 0.98], colors="black", linewidths=0.8))
axes.set(xlim=(2.9, 7), ylim=(0.8, 2.7))

if __name__ == "__main__":
    topic.run()
