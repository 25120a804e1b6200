"""Which variables differ on average?"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from diffstat._typing import Mask
from diffstat.estimators.means import ThresholdedMeans
from diffstat.inference.means import infer_means
from diffstat.inference.pilot import plan_means
from diffstat.models._columns import is_confounded
from diffstat.models.base import DiffModel
from diffstat.record.estimand import MEAN
from diffstat.study import Study


class DiffMeans(DiffModel):
    """Differences in means, one variable at a time: the generative route.

    `fit` gives Welch's or robust least squares' statistics, calibrated by permutation.
    `fit_regularized` soft-thresholds the differences. With ``missing="drop"`` each
    variable uses the values that it has.

    Parameters
    ----------
    endog, exog, covariates, pairs, reference, missing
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
    _needs_complete_rows = False

    def _faults(
        self, study: Study, levels: tuple[Any, Any]
    ) -> Iterator[tuple[str, Mask]]:
        present = ~np.isnan(study.X)
        for level, member in zip(levels, (~study.y, study.y), strict=True):
            yield (
                f"under two values in {level}",
                present.sum(0, where=member[:, None]) < 2,
            )
        if study.exchange.paired:
            yield (
                "under two complete pairs",
                (~np.isnan(study.exchange.contrasts(study.X))).sum(0) < 2,
            )
        yield "on its own rows, confounded with a covariate", is_confounded(study)
        yield from super()._faults(study, levels)
