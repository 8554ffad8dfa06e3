"""Separate Iris setosa from versicolor by the widest margin."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog
from sklearn.datasets import load_iris

import gradproof as gp

Array = NDArray[np.float64]

model = gp.load_derivation("svm")
dual = gp.objective(model.D, model.alpha)
primal = gp.objective(model.J, model.w)
weights = gp.lambdify((model.alpha, model.X, model.y), model.w_star)
margin = gp.lambdify((model.w,), model.margin)


class Fit(NamedTuple):
    w: Array
    b: float
    alpha: Array
    gap: float  # primal minus dual, which bounds how far either is from the optimum


def ascend(X: Array, y: Array, C: float) -> tuple[Array, float]:
    """The multipliers and the intercept, by exact line searches along one pair at a time.

    Raising one y·α and lowering another keeps the multipliers balanced.
    """
    on_data = dual.bind(X=X, y=y)
    alpha = np.zeros(len(y))
    bends = -on_data.hessian(alpha=alpha) * np.outer(y, y)
    for _ in range(100_000):
        slope = y * on_data.gradient(alpha=alpha)
        room_up, room_down = np.where(y > 0, [C - alpha, alpha], [alpha, C - alpha])
        i = np.where(room_up > 0, slope, -np.inf).argmax()
        gain = np.where(room_down > 0, slope[i] - slope, -np.inf)
        if gain.max() < 1e-13 * (1 + alpha.sum()):
            # Any intercept from slope[i] to slope[i] - gain.max() meets the KKT conditions.
            return alpha, slope[i] - gain.max() / 2
        curvature = (bends[i, i] + bends.diagonal() - 2 * bends[i]).clip(1e-12)
        j = (gain / np.sqrt(curvature)).argmax()
        alpha[[i, j]] += min(gain[j] / curvature[j], room_up[i], room_down[j]) * y[[i, j]] * [1, -1]
    raise RuntimeError("the dual did not converge")


def is_separable(X: Array, y: Array) -> bool:
    rows = y[:, None] * np.insert(X, 0, 1, axis=1)
    return bool(linprog(0 * rows[0], -rows, -np.ones(len(y)), bounds=(None, None)).success)


def train(X: Array, y: Array, C: float = np.inf) -> Fit:
    """Solve the dual. An infinite C is the hard margin."""
    if np.isinf(C) and not is_separable(X, y):
        raise ValueError("no boundary separates the classes, so there is no hard margin")
    alpha, b = ascend(X, y, C)
    w = weights(alpha[:, None], X, y[:, None])[:, 0]
    # The hard margin's solution is also the soft one's, at any C past its largest multiplier.
    value = primal.value(w=w, b=b, X=X, y=y, C=min(C, 2 * alpha.max()))
    return Fit(w, b, alpha, value - dual.value(alpha=alpha, X=X, y=y))


iris = load_iris()
X, y = iris.data[:100, 2:], 2.0 * iris.target[:100] - 1
hard = train(X, y)
soft = {C: train(X, y, C) for C in (0.01, 0.1, 1, 10)}
support = np.flatnonzero(hard.alpha)
width = margin(hard.w[:, None])
distances = y * (X @ hard.w + hard.b) / np.linalg.norm(hard.w)

topic = gp.Topic("Experiment: the widest street between two species")
topic.say(f"""
    Petal length and width separate setosa from versicolor. Solving the dual with its generated
    gradient and Hessian leaves {len(support)} support vectors, in rows
    {" and ".join(map(str, support))} counting from 0. The largest multiplier is
    {hard.alpha.max():.4f}. Where a range of intercepts is optimal, the table gives its middle.""")
topic.table(
    ["$C$", "Petal length", "Petal width", "Intercept", "Margin"],
    [
        [f"{C:g}" if np.isfinite(C) else "Hard", *fit.w, fit.b, margin(fit.w[:, None])]
        for C, fit in {**soft, np.inf: hard}.items()
    ],
)
topic.confirm(
    "Every duality gap closes.", all(abs(fit.gap) < 1e-9 for fit in [hard, *soft.values()])
)
topic.confirm(
    "The hard margin is the least distance to the boundary.", abs(width - distances.min()) < 1e-9
)
topic.confirm(
    "The soft solution is the hard one exactly when $C$ reaches the largest multiplier.",
    all(np.allclose(fit.w, hard.w) == (hard.alpha.max() <= C) for C, fit in soft.items()),
)

axes = topic.figure(
    "The boundary lies midway between the support vectors.", "Petal length (cm)", "Petal width (cm)"
)
for label, name, marker in [(-1, "Setosa", "o"), (1, "Versicolor", "s")]:
    axes.plot(*X[y == label].T, marker, label=name, markersize=4)
heights = np.array([-0.2, 2.6])
for score, style, name in [(0, "k-", "Boundary"), (1, "k--", "Margin"), (-1, "k--", "")]:
    axes.plot((score - hard.b - hard.w[1] * heights) / hard.w[0], heights, style, label=name)
axes.plot(*X[support].T, "ko", markersize=12, fillstyle="none", label="Support vectors")
axes.set(aspect="equal", xlim=(0.5, 5.5), ylim=heights)
axes.legend(loc="lower right", fontsize="small")

axes = topic.figure(
    "The hinges follow the logistic costs, and reach zero once a sample clears the margin.",
    "Score $z$",
    "Cost",
)
z = np.linspace(-3, 3, 121)
costs = gp.lambdify((model.z, model.label), [model.loss, model.hinge_loss])
for label in (1, 0):
    logistic, hinge = costs(z, label)
    (line,) = axes.plot(z, hinge, label=f"Hinge, label {label}")
    axes.plot(z, logistic, "--", color=line.get_color(), label=f"Logistic, label {label}")
axes.legend(loc="upper center")

if __name__ == "__main__":
    topic.run()
