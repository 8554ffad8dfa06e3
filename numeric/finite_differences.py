"""The error of a central difference against its step, for the gradient of every model."""

from typing import Any

import numpy as np
from _common import LINES, Array, stream

import gradproof as gp

STEPS = np.logspace(-11, -1, 31)

random = stream()
m, n, K = 20, 4, 3
X, numbers, classes = random.randn(m, n), random.randn(m), random.randint(K, size=m)
penalised = {"y": numbers, "a": np.arange(n) > 0, "alpha": 0.5}
losses: dict[str, tuple[str, str, dict[str, Any]]] = {  # the script, its variable and its data
    "Least squares": ("least_squares", "theta", {"y": numbers}),
    "Ridge": ("ridge", "theta", penalised),
    "Lasso": ("lasso", "theta", penalised),
    "Elastic net": ("elastic_net", "theta", {**penalised, "r": 0.5}),
    "Logistic": ("logistic", "theta", {"y": classes % 2}),
    "Softmax": ("softmax", "W", {"Y": np.eye(K)[classes]}),
    "SVM": ("svm", "w", {"y": 2 * (classes % 2) - 1, "b": 0.1, "C": 1}),
}


def measured_slopes(script: str, variable: str, data: dict[str, Any]) -> Array:
    """Over the generated slope: a row for a straight path, and one for a path that bends."""
    names = vars(gp.load_derivation(script))
    arguments = [names[name] for name in (variable, "X", *data)]
    value = gp.lambdify(arguments, names["J"])
    gradient = gp.lambdify(arguments, gp.gradient(names["J"], names[variable], evaluate=False))
    point, v, u = random.randn(3, *((K, n) if variable == "W" else (n, 1)))
    slope = np.sum(gradient(point, X, *data.values()) * v)

    def difference(h: float, bend: float) -> Any:
        ahead, behind = (point + step * v + bend * step**2 * u for step in (h, -h))
        return (value(ahead, X, *data.values()) - value(behind, X, *data.values())) / (2 * h)

    return np.array([[difference(h, bend) / slope for h in STEPS] for bend in (0, 1)])


ratios = {name: measured_slopes(*loss) for name, loss in losses.items()}
errors = {name: abs(ratio - 1) for name, ratio in ratios.items()}
spoilt = abs(ratios["Logistic"] / 1.001 - 1)
arm = (STEPS > 2e-4) & (STEPS < 5e-3)  # past rounding, and short of any kink
slopes = {
    name: np.polyfit(np.log(STEPS[arm]), np.log(curves[1, arm]), 1)[0]
    for name, curves in errors.items()
}

topic = gp.Topic("Experiment: the gradient of every model")
topic.say(r"""
    The generated code of each model is compared with central differences, at a random point and
    along a random direction $v$. Five of the losses are quadratic between their kinks, so along a
    straight line only rounding is left. The curved path $\theta + h v + h^2 u$ has the same slope
    at its start, and gives every loss a cubic term.""")
panels = topic.panels(
    """Rounding spoils the short steps, and a cubic term the long ones. A wrong gradient, here the
    logistic one times 1.001, gives a flat floor in place of the V.""",
    "Step $h$",
    "Relative error of the slope",
    ["Along a straight line", "Along a curved path"],
)
for axes, row in zip(panels, (0, 1), strict=True):
    for position, (name, curves) in enumerate(errors.items()):
        shown = np.maximum(curves[row], np.finfo(float).eps)
        axes.loglog(STEPS, shown, LINES[position % len(LINES)], linewidth=1, label=name)
    axes.loglog(STEPS, spoilt[row], color="0.6", linewidth=2, label="Wrong by 0.1%")
topic.table(
    ["Gradient", "Least error", "Slope of the right arm"],
    [[name, f"{errors[name][1].min():.0e}", f"{slopes[name]:.2f}"] for name in errors],
)
topic.confirm(
    "Every gradient agrees with a difference to nine digits.",
    all(curves[1].min() < 1e-9 for curves in errors.values()),
)
topic.confirm(
    "On the curved path, once past the rounding, every error grows as $h^2$.",
    np.allclose(list(slopes.values()), 2, atol=0.05),
)

if __name__ == "__main__":
    topic.run()
