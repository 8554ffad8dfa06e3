"""Check the conversions against scikit-learn, and try data that trips solvers."""

from typing import Any, NamedTuple

import numpy as np
import sklearn
from _common import LINES, Array, stream, warned, weights, with_ones
from _penalties import unmet_conditions
from sklearn import linear_model, svm

import gradproof as gp
from gradproof import models

net, logistic = gp.load_derivation("elastic_net"), gp.load_derivation("logistic")
smooth_gradient = gp.lambdify(
    (net.theta, net.X, net.y, net.a, net.alpha, net.r),
    gp.gradient(net.smooth, net.theta, evaluate=False),
)
logistic_gradient = gp.lambdify(
    (logistic.theta, logistic.X, logistic.y, logistic.a, logistic.C),
    gp.gradient(logistic.J_C, logistic.theta, evaluate=False),
)

random = stream()
m, alpha, lam = 50, 0.4, 4
X = random.randn(m, 3)
y = 1 + X @ [2, -1, 0] + random.randn(m)
mask, labels = np.array([0, 1, 1, 1]), 1.0 * (y > 1)


def distance_from_optimal(theirs: Any, r: float) -> float:
    gradient = smooth_gradient(weights(theirs.fit(X, y)), with_ones(X), y, mask, alpha, r)
    return unmet_conditions(gradient[:, 0], theirs, r * alpha)


tight = linear_model.LogisticRegression(C=1 / lam, solver="newton-cholesky", tol=1e-13)
theta = weights(tight.fit(X, labels))
unmet = {
    r"Ridge, $\beta = m \alpha / 2$": distance_from_optimal(linear_model.Ridge(m * alpha / 2), 0),
    r"Lasso, $\beta = \alpha / 2$": distance_from_optimal(
        linear_model.Lasso(alpha / 2, tol=1e-13), 1
    ),
    r"ElasticNet, $\beta = \alpha / 2$": distance_from_optimal(
        linear_model.ElasticNet(alpha / 2, l1_ratio=0.5, tol=1e-13), 0.5
    ),
    r"LogisticRegression, $C = 1 / \lambda$": abs(
        logistic_gradient(theta, with_ones(X), labels, mask, 1 / lam)
    ).max(),
}
unconverted = distance_from_optimal(linear_model.Ridge(alpha), 0)

topic = gp.Topic("Experiment: scikit-learn's answers in our objectives")
topic.say(rf"""
    On {m} random samples, scikit-learn is given the converted strengths for $\alpha = {alpha}$ and
    $\lambda = {lam}$. Its answers are then put into the optimality conditions of our own
    objectives, and the table shows by how much they miss.""")
topic.table(
    ["Estimator and strength", "Largest unmet condition"],
    [
        *([name, f"{value:.0e}"] for name, value in unmet.items()),
        [r"Ridge, $\beta = \alpha$, not converted", f"{unconverted:.2f}"],
    ],
)
topic.confirm(
    "The converted strengths give our minimisers, and the unconverted one does not.",
    max(unmet.values()) < 1e-9 and unconverted > 0.1,
)
our_svm = models.LinearSVM(C=1 / lam).fit(X, labels)
their_svm = svm.SVC(C=1 / lam, kernel="linear", tol=1e-9).fit(X, labels)
topic.confirm(
    "The same $C$ gives the same weights in our SVM and in scikit-learn's SVC.",
    np.allclose(our_svm.coef_, their_svm.coef_, atol=1e-4),
)

axes = topic.figure(
    f"""One penalty under three names. On these {m} samples, the same number is {m} times as strong
    for ElasticNet as for Ridge.""",
    "The number passed as the strength",
    r"$\|w\|$",
)
numbers = np.logspace(-3, 4, 29)
readings = {
    "ElasticNet with $r = 0$": [models.ElasticNet(each, l1_ratio=0) for each in numbers],
    r"These chapters' $\alpha$": [models.Ridge(m * each / 2) for each in numbers],
    "Ridge": [models.Ridge(each) for each in numbers],
}
for (name, fits), style in zip(readings.items(), LINES, strict=False):
    axes.semilogx(numbers, [np.linalg.norm(fit.fit(X, y).coef_) for fit in fits], style, label=name)


class Trap(NamedTuple):
    """Data whose last weight is known exactly, and the same estimator from each library."""

    description: str
    X: Array
    y: Array
    right: float
    ours: Any
    theirs: Any


def column(*values: float) -> Array:
    return np.array(values, float)[:, None]


def refuses(model: Any, X: Array, y: Array) -> bool:
    try:
        model.fit(X, y)
    except gp.InputError:
        return True
    return False


def last_weight(model: Any, trap: Trap) -> float:
    warned(model, trap.X, trap.y)
    return float(weights(model)[-1])


uneven = np.column_stack([1e6 * np.arange(1, 7), [0, 1, 0, 1, 1, 0]])
traps = [
    Trap(
        "One feature a million times the size of the other",
        uneven,
        1 + uneven @ [1e-6, 2],
        2.0,
        models.LinearRegression(),
        linear_model.LinearRegression(),
    ),
    Trap(
        "A logistic feature offset by a million",
        1e6 + column(*range(6)),
        np.array([0, 0, 1, 0, 1, 1]),
        weights(tight.set_params(C=1e300).fit(column(*range(6)), [0, 0, 1, 0, 1, 1]))[-1],
        models.LogisticRegression(C=np.inf),
        linear_model.LogisticRegression(C=1e300),
    ),
    Trap(
        "A constant feature of 0.1",
        column(0.1, 0.1, 0.1),
        np.array([1.0, 2, 4]),
        0.0,
        models.LinearRegression(),
        linear_model.LinearRegression(),
    ),
]
found = [[last_weight(model, trap) for model in (trap.ours, trap.theirs)] for trap in traps]

topic.section("Experiment: data that trips solvers")
topic.say("""
    The right objective can still be solved wrongly. The first problem below is fitted exactly by
    known weights. The second has the slope of the same data without its offset. In the third every
    slope fits equally well, and the shortest is zero. The table gives the last weight, with the
    default solver of each library and no penalty.""")
topic.table(
    ["Data", "Right", "gradproof", f"scikit-learn {sklearn.__version__}"],
    [[trap.description, trap.right, *pair] for trap, pair in zip(traps, found, strict=True)],
)
topic.confirm(
    "gradproof gets all three right.",
    np.allclose([ours for ours, _ in found], [trap.right for trap in traps], atol=1e-8, rtol=0),
)
shifted = models.Ridge(10).fit(column(-1, 0, 1), [99, 100, 101])
topic.confirm(
    "Its ridge does not shrink the intercept of $y = 100 + x$ on centred data.",
    np.isclose(shifted.intercept_, 100),
)
topic.confirm(
    "It warns that no optimum exists when $x = (0, 0, 1, 1)$ has the labels $(0, 1, 1, 1)$.",
    models.SeparationWarning
    in warned(models.LogisticRegression(C=np.inf), column(0, 0, 1, 1), np.array([0, 1, 1, 1])),
)
wide = models.LinearRegression(fit_intercept=False)
topic.confirm(
    "With more features than samples, it warns, and gives the rank and the shortest weights.",
    models.RankWarning in warned(wide, X[:2], y[:2])
    and wide.rank_ == 2
    and np.allclose(wide.coef_, np.linalg.pinv(X[:2]) @ y[:2]),
)
topic.confirm(
    "It refuses labels of one class, and a missing value.",
    refuses(models.LogisticRegression(), X, np.ones(m))
    and refuses(models.LinearRegression(), column(0, np.nan, 1), y[:3]),
)

if __name__ == "__main__":
    topic.run()
