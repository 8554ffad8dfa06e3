"""A sheet's objective, in the form that another library calls. See docs/integrations.md."""

from gradproof.integrations._boosting import BoostingLoss
from gradproof.integrations._dask import DaskProblem
from gradproof.integrations._scipy import ScipyProblem

__all__ = ["BoostingLoss", "DaskProblem", "ScipyProblem"]
