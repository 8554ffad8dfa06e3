"""Separate Iris setosa from versicolor by the widest margin."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, LinearConstraint, linprog, minimize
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


def multipliers(X: Array, y: Array, C: float) -> Array:
    """SLSQP finds which multipliers lie between their bounds; a Newton step makes those exact."""
    on_data = dual.bind(X=X, y=y)
    alpha: Array = minimize(
        lambda alpha: -on_data.value(alpha=alpha),
        np.zeros(len(y)),
        jac=lambda alpha: -on_data.gradient(alpha=alpha),
        bounds=Bounds(0, C),
        constraints=LinearConstraint(y, 0, 0),
        method="SLSQP",
        options={"ftol": 1e-14, "maxiter": 1000},
    ).x
    rounding = 1e-8 * alpha.max()
    alpha[alpha < rounding], alpha[alpha > C - rounding] = 0, C
    free = (alpha > 0) & (alpha < C)
    curvature = on_data.hessian(alpha=alpha)[np.ix_(free, free)]
    slope = on_data.gradient(alpha=alpha)[free]
    system = np.block([[curvature, y[free, None]], [y[free], 0]])
    alpha[free] -= np.linalg.lstsq(system, np.append(slope, y @ alpha))[0][:-1]
    return alpha.clip(0, C)


def train(X: Array, y: Array, C: float = np.inf) -> Fit:
    """Solve the dual. An infinite C is the hard margin."""
    rows = y[:, None] * np.insert(X, 0, 1, axis=1)
    if (
        np.isinf(C)
        and not linprog(0 * rows[0], -rows, -np.ones(len(y)), bounds=(None, None)).success
    ):
        raise ValueError("no boundary separates the classes, so there is no hard margin")
    alpha = multipliers(X, y, C)
    w = weights(alpha[:, None], X, y[:, None])[:, 0]
    # Each sample bounds the intercept from one side, or from both if its multiplier is free.
    on_margin = y - X @ w
    lower = on_margin[np.where(y > 0, alpha < C, alpha > 0)].max()
    upper = on_margin[np.where(y > 0, alpha > 0, alpha < C)].min()
    b = (lower + upper) / 2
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
for label in (1, 0):
    costs = gp.lambdify((model.z, model.label), [model.loss, model.hinge_loss])
    logistic, hinge = np.transpose([costs(score, label) for score in z])
    (line,) = axes.plot(z, hinge, label=f"Hinge, label {label}")
    axes.plot(z, logistic, "--", color=line.get_color(), label=f"Logistic, label {label}")
axes.legend(loc="upper center")

if __name__ == "__main__":
    topic.run()
