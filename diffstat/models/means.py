"""Which variables differ on average?"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from diffstat._typing import Array, Mask
from diffstat.diagnostics.power import Plan
from diffstat.estimators.base import Estimate
from diffstat.estimators.means import ThresholdedMeans
from diffstat.inference.calibration import Shuffles
from diffstat.inference.means import infer_means
from diffstat.inference.pilot import plan_means
from diffstat.inference.record import Inference
from diffstat.models._columns import is_confounded, is_constant
from diffstat.models.base import DiffModel
from diffstat.sample import Sample
from diffstat.solvers.registry import Method


class DiffMeans(DiffModel):
    """Differences in means, one variable at a time: the generative route.

    `fit` gives Welch's or robust least squares' statistics, calibrated by permutation.
    `fit_regularized` soft-thresholds the differences. With ``missing="drop"`` each
    variable uses the values that it has.

    Parameters
    ----------
    endog, exog, covariates, pairs, reference, missing
        See `diffstat.models.base.DiffModel`.

    Examples
    --------
    >>> import diffstat as ds
    >>> data = ds.datasets.load("wdbc")
    >>> results = ds.DiffMeans(data["group"], data[["mean radius"]]).fit()
    >>> results.params.round(2).tolist()
    [5.32]
    """

    _title = "Differences in means"
    _estimand = "marginal difference in means"
    _default_method, _kinds = "threshold", ("means",)
    _needs_complete_rows = False

    def _faults(
        self, sample: Sample, levels: tuple[Any, Any]
    ) -> Iterator[tuple[str, Mask]]:
        present = ~np.isnan(sample.X)
        for level, member in zip(levels, (~sample.y, sample.y), strict=True):
            yield (
                f"under two values in {level}",
                present.sum(0, where=member[:, None]) < 2,
            )
        if sample.pairs is not None:
            yield (
                "under two complete pairs",
                (~np.isnan(sample.unrelated_rows()[0])).sum(0) < 2,
            )
        yield "on its own rows, confounded with a covariate", is_confounded(sample)
        yield from super()._faults(sample, levels)
        yield (
            "constant within each group",
            is_constant(sample.X, ~sample.y) & is_constant(sample.X, sample.y),
        )
        if sample.pairs is not None:
            yield (
                "the same change in every pair",
                is_constant(sample.unrelated_rows()[0]),
            )

    def _estimator(
        self, sample: Sample, method: Method, weights: Array | None
    ) -> ThresholdedMeans:
        return ThresholdedMeans(sample, method, weights)

    def _infer(self, shuffles: Shuffles) -> Inference:
        return infer_means(self.sample, shuffles)

    def _plan(
        self, estimate: Estimate, inference: Inference | None, fdr: float
    ) -> Plan:
        return plan_means(self.sample, inference, fdr)
