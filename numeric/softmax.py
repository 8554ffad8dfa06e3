"""Tell the three Iris species apart by their petals."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import root
from sklearn.datasets import load_iris

import gradproof as gp

Array = NDArray[np.float64]

model = gp.load_derivation("softmax")
loss = gp.objective(model.J_C, model.W)
probabilities = gp.lambdify((model.W, model.X), model.P[model.i, model.k])


def train(features: Array, Y: Array, C: float) -> tuple[Array, float]:
    """One row of intercept and weights for each class, and the largest entry of the gradient.

    A common shift of the intercepts changes nothing, so the search keeps their sum at zero.
    """
    X = np.insert(features, 0, 1, axis=1)
    is_weight = np.arange(X.shape[1]) > 0
    on_data = loss.bind(X=X, Y=Y, a=is_weight, C=C)
    shape = Y.shape[1], X.shape[1]
    intercepts = np.tile(~is_weight, shape[0])

    def equations(flat: Array) -> tuple[Array, Array]:
        gradient = on_data.gradient(W=flat.reshape(shape))
        hessian = on_data.hessian(W=flat.reshape(shape)).reshape(flat.size, flat.size)
        return np.append(gradient, intercepts @ flat), np.vstack([hessian, intercepts])

    found = root(equations, np.zeros(intercepts.size), jac=True, method="lm", tol=1e-14)
    return found.x.reshape(shape), abs(found.fun).max()


iris = load_iris()
petals, species = iris.data[:, 2:], [name.capitalize() for name in iris.target_names]
W, largest_gradient = train(petals, np.eye(3)[iris.target], C=10)
predicted = probabilities(W, np.insert(petals, 0, 1, axis=1)).argmax(axis=1)

topic = gp.Topic("Experiment: three species of Iris")
topic.say(f"""
    Trained on petal length and width with $C = 10$, and with intercepts that sum to zero, the model
    names the species of {np.sum(predicted == iris.target)} of the {len(petals)} flowers.""")
topic.table(
    ["Species", "Intercept", "Petal length", "Petal width"],
    [[name, *row] for name, row in zip(species, W, strict=True)],
)
topic.confirm("The gradient vanishes at the fit.", largest_gradient < 1e-10)

axes = topic.figure(
    "Each region is where one species is likeliest. The lines give the probability of versicolor.",
    "Petal length (cm)",
    "Petal width (cm)",
)
grid = np.meshgrid(np.linspace(0.5, 7.5, 120), np.linspace(0, 3, 120))
points = np.insert(np.reshape(grid, (2, -1)).T, 0, 1, axis=1)
P = probabilities(W, points).T.reshape(3, 120, 120)
for k, marker in enumerate("os^"):
    (dots,) = axes.plot(*petals[iris.target == k].T, marker, label=species[k], markersize=5)
    lead = np.log(P[k] / np.delete(P, k, axis=0).max(axis=0))
    axes.contourf(*grid, lead, levels=[0, lead.max()], colors=[dots.get_color()], alpha=0.15)
axes.clabel(axes.contour(*grid, P[1], levels=[0.1, 0.9], colors="black", linewidths=0.8))
axes.legend(loc="upper left")

if __name__ == "__main__":
    topic.run()
