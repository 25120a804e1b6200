"""Which variables differ on average?"""

from diffstat.estimators.means import ThresholdedMeans
from diffstat.inference.means import infer_means
from diffstat.inference.pilot import plan_means
from diffstat.models.base import DiffModel
from diffstat.record.estimand import MEAN


class DiffMeans(DiffModel):
    """Differences in means, one variable at a time: the generative route.

    `fit` gives Welch's or robust least squares' statistics, calibrated by permutation.
    `fit_regularized` soft-thresholds the differences. Each variable uses the values
    that it has, also with ``missing="drop"``.

    Parameters
    ----------
    endog, exog, covariates, pairs, clusters, reference, missing
        See `diffstat.models.base.DiffModel`.

    References
    ----------
    Chung and Romano (2013), Annals of Statistics 41, 484-507.

    Examples
    --------
    >>> import diffstat as ds
    >>> data = ds.datasets.load("wdbc")
    >>> results = ds.DiffMeans(data["group"], data[["mean radius"]]).fit()
    >>> results.params.round(2).tolist()
    [5.32]
    """

    _estimand = MEAN
    _default_method, _kinds = "threshold", ("means",)
    _estimator = ThresholdedMeans
    _infer, _plan = staticmethod(infer_means), staticmethod(plan_means)
    _drops_for_variables = False
