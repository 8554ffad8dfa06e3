"""Train LightGBM's scikit-learn regressor on overdispersed counts, with early stopping."""

import lightgbm as lgb
import numpy as np

from gradproof.integrations import BoostingLoss

SHEET = """
y: NonNegative[m]
f: Real[m]           # the logarithm of the mean
r: Positive          # the dispersion of a negative binomial
J = mean((y + r) * log(r + exp(f)) - y * f)
"""

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, size=(4000, 2))
log_mean = 1 + X[:, 0] * X[:, 1] + X[:, 0]
y = rng.negative_binomial(2, 2 / (2 + np.exp(log_mean)))

loss = BoostingLoss(SHEET, wrt="f", r=2)
model = lgb.LGBMRegressor(objective=loss, metric="None", num_leaves=7, n_jobs=1, verbose=-1)
model.fit(
    X[:3000],
    y[:3000],
    eval_X=X[3000:],
    eval_y=y[3000:],
    eval_metric=loss.lightgbm_metric,
    callbacks=[lgb.early_stopping(10, verbose=False)],
)
error = abs(model.predict(X) - log_mean).mean()  # predictions are raw scores
print(f"After {model.best_iteration_} trees, the log of the mean is off by {error:.2f}")
