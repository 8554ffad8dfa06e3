"""Tell the three Iris species apart by their petals."""

import numpy as np
from _common import PETAL_AXES, draw_classes, iris, with_ones

import gradproof as gp
from gradproof.models import SoftmaxRegression

C = 10

model = gp.load_derivation("softmax")
symbols = model.W, model.X, model.Y, model.a, model.C
gradient = gp.lambdify(symbols, gp.gradient(model.J_C, model.W, evaluate=False))

petals, species = iris()
names = ("Setosa", "Versicolor", "Virginica")
fit = SoftmaxRegression(C=C).fit(petals, species)
W = np.column_stack([fit.intercept_, fit.coef_])

topic = gp.Topic("Experiment: three species of Iris")
topic.say(f"""
    Trained on petal length and width with $C = {C}$, and with intercepts that sum to zero, the
    model names {np.sum(fit.predict(petals) == species)} of the {len(petals)} flowers correctly.""")
topic.table(
    ["Species", "Intercept", "Petal length", "Petal width"],
    [[name, *row] for name, row in zip(names, W, strict=True)],
)
topic.confirm(
    "The gradient vanishes at the fit.",
    abs(gradient(W, with_ones(petals), np.eye(3)[species], [0, 1, 1], C)).max() < 1e-10,
)

axes = topic.figure(
    "Each region is where one species is likeliest. The lines give the probability of versicolor.",
    *PETAL_AXES,
)
grid = np.meshgrid(np.linspace(0.5, 7.5, 80), np.linspace(0, 3, 80))
P = fit.predict_proba(np.reshape(grid, (2, -1)).T).T.reshape(3, 80, 80)
for k, colour in enumerate(draw_classes(axes, petals, species, names)):
    lead = np.log(P[k] / np.delete(P, k, axis=0).max(axis=0))
    axes.contourf(*grid, lead, levels=[0, lead.max()], colors=[colour], alpha=0.15)
axes.clabel(axes.contour(*grid, P[1], levels=[0.1, 0.9], colors="black", linewidths=0.8))

if __name__ == "__main__":
    topic.run()
