"""Tests of differences in means: robust least squares, calibrated by shuffles."""

from dataclasses import replace

import numpy as np

from diffstat._ext import means as kernel
from diffstat._typing import Array, Mask
from diffstat.estimators.base import Estimate
from diffstat.estimators.means import MeanShift
from diffstat.inference.calibration import Scores, Shuffles
from diffstat.inference.record import Inference, t_to_normal
from diffstat.sample import Sample, basis, by_missing_pattern, is_rounding

_WARM_UP = 250


class Regressions:
    """Every variable on the group, with HC2 errors: Welch's, without covariates.

    With pairs, the within-pair differences are regressed on their sign. ``shift`` is a
    difference between the observed groups, to be taken out of each variable first.
    """

    light = False

    def __init__(self, sample: Sample) -> None:
        X, Z, self.second = sample.unrelated_rows()
        self.X, self.paired = np.asfortranarray(X), sample.pairs is not None
        self.batch = min(max(2**19 // max(X.shape), 8), 250)
        self.shift = np.zeros(X.shape[1])
        self.observed = sample.y[self.second].astype(float)
        self.directions = np.ascontiguousarray(basis(Z, not self.paired).T)
        self.patterns = by_missing_pattern(X) if self.paired or Z.size else None

    def fit(self, labels: Mask) -> Array:
        """The estimates, standard errors and degrees of freedom."""
        out = np.empty((3, len(labels), self.X.shape[1]))
        group = np.ascontiguousarray(labels[:, self.second], float)
        regressor = kernel.Regressor(
            self.X, self.shift, self.observed, self.directions,
            2 * group - 1 if self.paired else group, self.paired, out,
        )  # fmt: skip
        if self.patterns is None:
            regressor.without_covariates()
        else:
            regressor.with_covariates(*self.patterns)
        return out

    def __call__(self, labels: Mask) -> Scores:
        estimate, error, freedom = self.fit(labels)
        return Scores(t_to_normal(estimate / error, freedom))


def _paired_values(shift: MeanShift, params: Array) -> Array:
    """Each group's mean over the whole pairs, so that the two differ by ``params``."""
    sample = shift.sample
    if np.isnan(sample.X.sum()):
        first, second = sample.partners()
        X = sample.X.copy("F")
        X[first] += 0 * X[second]  # a gap spreads to its partner
        X[second] += 0 * X[first]
        shift = MeanShift(replace(sample, X=X))
    if not sample.Z.size:
        return shift.values
    # The covariates' slopes within pairs are not quite those among all the rows.
    excess = params - shift.difference
    excess[is_rounding(excess**2, params**2 + shift.scale**2)] = 0
    return shift.values + np.outer([-0.5, 0.5], excess)


def infer_means(sample: Sample, shuffles: Shuffles) -> Inference:
    """Estimate and test each variable's difference in means."""
    regressions = Regressions(sample)
    params, bse, freedom = regressions.fit(sample.y[None])[:, 0]
    observed = t_to_normal(params / bse, freedom)
    # Shuffled, a plain difference is a lumpy variable with a wide null: take it out.
    regressions.shift = params * (np.abs(observed) > 3)
    # Skewed or sparse variables have wide nulls. Scaling those down keeps them from
    # raising the bar for the rest.
    kurtosis = shuffles.moments(regressions, _WARM_UP)[2] / 3
    spread = np.maximum(kurtosis - 3 * (32 / 3 / _WARM_UP) ** 0.5, 1) ** 0.25
    calibration = shuffles.calibrate(
        regressions, Scores(observed[None]), shuffles.count(999, len(params)),
        scale=spread, at_least_normal=True,
    )  # fmt: skip
    shift = MeanShift(sample)
    classifier = shift.classifier(params * (calibration.qvalues <= shuffles.fdr))
    values = shift.values if sample.pairs is None else _paired_values(shift, params)
    name = (
        "paired t"
        if sample.pairs is not None
        else "robust t"
        if sample.Z.size
        else "Welch t"
    )
    estimate = Estimate(params, values, classifier, value_name=shift.value_name)
    return Inference(name, estimate, bse, calibration, freedom, spread)
