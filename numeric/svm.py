"""The pictures behind the margin, and the widest street between species of Iris."""

from typing import Any

import numpy as np
from _common import PETAL_AXES, Array, draw_classes, iris, weights
from matplotlib.axes import Axes

import gradproof as gp
from gradproof.models import LinearSVM

model = gp.load_derivation("svm")
primal = gp.lambdify((model.w, model.b, model.X, model.y, model.C), model.J)
dual = gp.lambdify((model.alpha, model.X, model.y), model.D)
costs = gp.lambdify((model.z, model.label), [model.loss, model.hinge_loss])
projection = gp.lambdify((model.w, model.x), model.d)


def closes_gap(fit: Any, X: Array, y: Array) -> bool:
    """Whether the multipliers are feasible and the two values meet, which makes both optimal."""
    alpha = fit.multipliers_
    # The hard margin's solution is also the soft one's, at any C past its largest multiplier.
    C = fit.C if np.isfinite(fit.C) else 2 * alpha.max()
    gap = primal(fit.coef_[0], fit.intercept_[0], X, y, C) - dual(alpha, X, y)
    return bool(max(abs(gap), abs(alpha @ y), -alpha.min(), alpha.max() - C) < 1e-9)


def draw_street(axes: Axes, b: float, w: Array, heights: Array) -> None:
    for score, style, name in [(0, "k-", "Boundary"), (1, "k--", "Margin"), (-1, "k--", "")]:
        axes.plot((score - b - w[1] * heights) / w[0], heights, style, linewidth=1, label=name)


def draw_fit(axes: Axes, fit: Any, X: Array, y: Array, names: tuple[str, str]) -> None:
    draw_classes(axes, X, y, names)
    draw_street(axes, fit.intercept_[0], fit.coef_[0], np.array([-1, 4]))
    axes.plot(*fit.support_vectors_.T, "ko", ms=8, mew=0.6, mfc="none", label="Support vectors")


def draw_arrow(axes: Axes, tip: Array, name: str) -> None:
    arrow = {"arrowstyle": "-|>", "color": "black", "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", (tip[0], tip[1]), (0, 0), arrowprops=arrow)
    axes.annotate(name, (tip[0], tip[1]), (3, 5), textcoords="offset points")


def draw_projections(axes: Axes, w: Array, points: Array) -> None:
    """For each point, its projection on w and the drop onto that."""
    feet = np.outer([projection(w, point) for point in points], w / np.linalg.norm(w))
    axes.plot(*np.vstack([[0, 0], feet]).T, linewidth=5, alpha=0.7, label="Projection on $w$")
    for point, foot in zip(points, feet, strict=True):
        axes.plot(*np.transpose([point, foot]), ":", color="0.45")
    draw_arrow(axes, w, "$w$")
    axes.set_aspect("equal")


topic = gp.Topic("The argument in pictures")
axes = topic.figure(
    "The hinges follow the logistic costs, and reach zero once a sample clears the margin.",
    "Score $z$",
    "Cost",
)
z = np.linspace(-3, 3, 121)
for label in (1, 0):
    logistic, hinge = costs(z, label)
    (line,) = axes.plot(z, hinge, label=f"Hinge, label {label}")
    axes.plot(z, logistic, "--", color=line.get_color(), label=f"Logistic, label {label}")

panels = topic.panels(
    r"A dot product is $\|w\|$ times the length of the projection, with a sign for its direction.",
    "First feature",
    "Second feature",
    [r"$w^\top x > 0$", r"$w^\top x < 0$"],
)
for axes, point in zip(panels, np.array([[1.0, 2.0], [-1.8, 1.2]]), strict=True):
    draw_projections(axes, np.array([2.4, 0.8]), point[None])
    draw_arrow(axes, point, "$x$")
    axes.set(xlim=(-2.3, 3), ylim=(-1, 2.7))

side = np.array([[1.0, -0.9], [2.0, 0.6], [1.6, -0.2], [1.0, 0.5]])
points, signs = np.vstack([-side, side]), np.repeat([-1, 1], len(side))
panels = topic.panels(
    """Two boundaries through the origin, each with the shortest $w$ that gives every sample a score
    of at least 1 in size. Short projections need a long $w$, and long ones allow a short $w$.""",
    "First feature",
    "Second feature",
    ["A small margin", "A large margin"],
)
for axes, direction in zip(panels, np.array([[1.0, 0.5], [1.0, 0.0]]), strict=True):
    w = direction / (side @ direction).min()
    nearest = side[(side @ direction).argmin()]
    draw_classes(axes, points, signs, ("Label −1", "Label +1"))
    draw_street(axes, 0, w, np.array([-2, 2]))
    draw_projections(axes, w, np.array([nearest, -nearest]))
    axes.set(xlim=(-2.4, 2.4), ylim=(-1.7, 1.7))

petals, species = iris()
X, y, names = petals[:100], 2.0 * species[:100] - 1, ("Setosa", "Versicolor")
hard = LinearSVM(C=np.inf).fit(X, y)
soft = {C: LinearSVM(C=C).fit(X, y) for C in (0.01, 0.1, 1, 10)}
largest = hard.multipliers_.max()

topic.section("Experiment: the widest street between two species")
topic.say(f"""
    Petal length and width separate setosa from versicolor. Call the band between the scores $-1$
    and 1 the street; the margin is half its width. The hard margin leaves
    {len(hard.support_)} support vectors, in rows {" and ".join(map(str, sorted(hard.support_)))}
    counting from 0, and the largest multiplier is {largest:.4f}. Where a range of intercepts is
    optimal, the table gives its middle.""")
topic.table(
    ["$C$", "Intercept", "Petal length", "Petal width", "Margin"],
    [
        [f"{C:g}" if np.isfinite(C) else "Hard", *weights(fit), f"{fit.margin_:.4f}"]
        for C, fit in {**soft, np.inf: hard}.items()
    ],
)
topic.confirm(
    "Each fit has feasible multipliers that close the duality gap.",
    all(closes_gap(fit, X, y) for fit in [hard, *soft.values()]),
)
topic.confirm(
    "The hard margin is the least distance to the boundary.",
    np.isclose(hard.margin_, min(y * hard.decision_function(X)) / np.linalg.norm(hard.coef_)),
)
topic.confirm(
    "The soft solution is the hard one when $C$ is the largest multiplier, but not 1% below that.",
    np.allclose(weights(LinearSVM(C=largest).fit(X, y)), weights(hard))
    and not np.allclose(LinearSVM(C=0.99 * largest).fit(X, y).coef_, hard.coef_),
)
panels = topic.panels(
    "As $C$ grows, slack costs more and the street narrows, until only two flowers hold it up.",
    *PETAL_AXES,
    ["$C = 0.01$", "$C = 0.1$", "$C = 1$", "Hard margin"],
)
for axes, fit in zip(panels, [soft[0.01], soft[0.1], soft[1], hard], strict=True):
    draw_fit(axes, fit, X, y, names)
    axes.set(aspect="equal", xlim=(0.5, 5.5), ylim=(-0.6, 2.6))

topic.section("Experiment: classes that overlap")
is_virginica = np.where(species == 2, 1.0, -1.0)
overlapping = LinearSVM(C=1).fit(petals, is_virginica)
try:
    LinearSVM(C=np.inf).fit(petals, is_virginica)
    is_refused = False
except gp.InputError:
    is_refused = True
topic.say("No line separates virginica from the other two species, so slack is needed.")
topic.confirm("The hard margin is refused as infeasible.", is_refused)
topic.table(["$C$", "Intercept", "Petal length", "Petal width"], [[1, *weights(overlapping)]])
topic.confirm("The soft margin closes its gap.", closes_gap(overlapping, petals, is_virginica))
axes = topic.figure(
    "The support vectors are the flowers that need slack, and some on the edge of the street.",
    *PETAL_AXES,
)
draw_fit(axes, overlapping, petals, is_virginica, ("Other species", "Virginica"))
axes.set(aspect="equal", xlim=(2.9, 7.1), ylim=(0.8, 2.7))

if __name__ == "__main__":
    topic.run()
