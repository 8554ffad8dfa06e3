"""The elastic net on a line and a polynomial, and on two features that are nearly the same."""

import numpy as np
from _common import stream, weights
from _penalties import SETTING, STRENGTHS, data, fit_all, show, unmet_conditions

import gradproof as gp
from gradproof.models import ElasticNet, Lasso

RATIO = 0.2

model = gp.load_derivation("elastic_net")
smooth = gp.objective(model.smooth, model.theta)

fits = fit_all(lambda alpha: ElasticNet(alpha, RATIO), {1: (0, 0.3, 1), 10: (0, 1e-5, 1)})

topic = gp.Topic("Experiment: between ridge and the lasso")
topic.say(f"{SETTING} The ratio is $r = {RATIO}$. {STRENGTHS}")
show(
    topic,
    fits,
    "The strong penalty leaves some slope, where the lasso at the same strength left none.",
)
topic.confirm(
    "Each fit meets the optimality conditions.",
    all(
        unmet_conditions(
            smooth.gradient(theta=weights(fit), alpha=2 * alpha, r=RATIO, **data(degree)),
            fit,
            2 * alpha * RATIO,
        )
        < 1e-7
        for (degree, alpha), fit in fits.items()
    ),
)

random = stream()
signal = random.randn(100, 1)
X = np.hstack([signal + random.randn(100, 2) / 100, random.randn(100, 1)])
y = 2 * signal[:, 0] + random.randn(100) / 2
lasso, net = Lasso(0.3).fit(X, y), ElasticNet(0.3, 0.5).fit(X, y)
topic.say("""
    Now two features are copies of one signal, but for a noise of 1%, and a third is pure noise. The
    strength alpha is 0.3, and the elastic net has $r = 0.5$.""")
topic.table(
    ["Model", "First copy", "Second copy", "Noise"],
    [["Lasso", *lasso.coef_], ["Elastic net", *net.coef_]],
)
topic.confirm(
    "Both drop the noise. The lasso also drops one copy, and the elastic net weighs them alike.",
    lasso.coef_[2] == net.coef_[2] == 0
    and np.count_nonzero(lasso.coef_) == 1
    and np.isclose(net.coef_[0], net.coef_[1], rtol=0.05),
)

if __name__ == "__main__":
    topic.run()
