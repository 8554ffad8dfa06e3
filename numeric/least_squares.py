"""Fit a line by the normal equation, by the pseudo-inverse and by gradient descent."""

import numpy as np
from numpy.typing import NDArray

import gradproof as gp

Array = NDArray[np.float64]

model = gp.load_derivation("least_squares")
arguments = model.theta, model.X, model.y
gradient = gp.lambdify(arguments, gp.gradient(model.J, model.theta))
hessian = gp.lambdify(arguments, gp.hessian(model.J, model.theta))
normal_equation = gp.lambdify((model.X, model.y), model.solution)


def descend(X: Array, y: Array, rate: float, steps: int) -> Array:
    """The weights before each step of batch gradient descent, and after the last."""
    path = [np.zeros((X.shape[1], 1))]
    for _ in range(steps):
        path.append(path[-1] - rate * gradient(path[-1], X, y))
    return np.array(path)


random = np.random.RandomState(42)
x = 2 * random.rand(100, 1)
y = 2 + 4 * x + random.randn(100, 1)
X = np.hstack([np.ones_like(x), x])

path = descend(X, y, rate=0.1, steps=1000)
theta = normal_equation(X, y)
fits = {
    "Normal equation": theta,
    "Pseudo-inverse": np.linalg.pinv(X) @ y,
    r"1,000 steps of descent at $\eta = 0.1$": path[-1],
}
largest_rate = 2 / np.linalg.eigvalsh(hessian(theta, X, y))[-1]

topic = gp.Topic("Experiment: fitting a line")
topic.say("""
    A hundred points lie around $y = 2 + 4x$, with noise of variance 1. Three methods fit them, with
    code generated from the formulas above.""")
topic.table(["Method", "Intercept", "Slope"], [[name, *fit.flat] for name, fit in fits.items()])
topic.confirm(
    "The three methods agree.", all(np.allclose(fit, theta, 0, 1e-9) for fit in fits.values())
)
topic.confirm("The gradient vanishes there.", abs(gradient(theta, X, y)).max() < 1e-10)

axes = topic.figure("The data and the least squares line.", "$x$", "$y$")
axes.plot(x, y, ".", label="Samples")
axes.plot(x, X @ theta, label="Fit")
axes.legend()

topic.say(rf"""
    The Hessian limits the step size $\eta$. Two divided by its largest eigenvalue is
    {largest_rate:.8f}.""")
distances = {
    rate: np.linalg.norm(descend(X, y, rate, steps=200) - theta, axis=(1, 2))
    for rate in (0.01, 0.1, 0.4, 0.5)
}
topic.confirm(
    "Descent closes in below that limit, and runs away above it.",
    all((gaps[-1] < gaps[0]) == (rate < largest_rate) for rate, gaps in distances.items()),
)
axes = topic.figure("Gradient descent at four step sizes.", "Step", "Distance from the minimiser")
for (rate, gaps), style in zip(distances.items(), [":", "--", "-", "-."], strict=True):
    axes.semilogy(gaps, style, label=rf"$\eta = {rate}$")
axes.legend()

if __name__ == "__main__":
    topic.run()
