"""Train XGBoost with a robust loss that it does not have, on targets with outliers."""

import numpy as np
import xgboost as xgb

from gradproof.integrations import BoostingLoss

SHEET = """
y: Real
f: Real
scale: Positive
loss = scale**2 * log(cosh((f - y) / scale))
"""

rng = np.random.default_rng(0)
X = rng.uniform(-2, 2, size=(2000, 2))
truth = np.sin(X[:, 0]) + X[:, 1] / 2
y = truth + rng.normal(scale=0.1, size=2000) + 30 * (rng.random(2000) < 0.05)
data = xgb.DMatrix(X, y)
settings = {"max_depth": 3, "base_score": 0, "min_child_weight": 10, "nthread": 1}

loss = BoostingLoss(SHEET, wrt="f", scale=1)
models = {
    "squared": xgb.train(settings, data, 50),
    "log-cosh": xgb.train(settings, data, 50, obj=loss),
}
errors = {name: abs(model.predict(data) - truth).mean() for name, model in models.items()}
for name, error in errors.items():
    print(f"With the {name} loss, the mean distance from the truth is {error:.2f}")
