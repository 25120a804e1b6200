"""The models from formulas, named as in ``statsmodels.formula.api``."""

from diffstat.models.logit import DiffLogit
from diffstat.models.means import DiffMeans
from diffstat.models.network import DiffNetwork

__all__ = ["difflogit", "diffmeans", "diffnetwork"]

difflogit = DiffLogit.from_formula
diffmeans = DiffMeans.from_formula
diffnetwork = DiffNetwork.from_formula
