"""scikit-learn estimators that train with the compiled derivations, and say how well they did."""

from gradproof.models._evidence import Evidence, RankWarning, SeparationWarning
from gradproof.models._logistic import LogisticRegression, SoftmaxRegression
from gradproof.models._polynomial import PolynomialFeatures
from gradproof.models._regression import ElasticNet, Lasso, LinearRegression, Ridge
from gradproof.models._sheet.model import SheetModel
from gradproof.models._solvers.descent import GradientDescent
from gradproof.models._svm import LinearSVM

__all__ = [
    "ElasticNet",
    "Evidence",
    "GradientDescent",
    "Lasso",
    "LinearRegression",
    "LinearSVM",
    "LogisticRegression",
    "PolynomialFeatures",
    "RankWarning",
    "Ridge",
    "SeparationWarning",
    "SheetModel",
    "SoftmaxRegression",
]

# A pickle names a class by its module, and must open after the private ones have moved.
for _name in __all__:
    globals()[_name].__module__ = __name__
