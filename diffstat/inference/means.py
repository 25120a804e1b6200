"""Tests of differences in means: robust least squares, calibrated by shuffles."""

import dataclasses
from typing import NamedTuple

import numpy as np

from diffstat._typing import Array, Indices, Mask
from diffstat.estimators.base import Estimate
from diffstat.estimators.means import MeanShift
from diffstat.inference.calibration import Scores, Shuffles
from diffstat.inference.record import Inference, t_to_normal
from diffstat.sample import Sample, basis, missing_patterns, residuals

_WARM_UP = 250


class _Block(NamedTuple):
    """Variables with the same available rows, with the covariates taken out."""

    rows: Mask | slice
    columns: Indices | slice
    directions: Array
    values: Array
    squared: Array


class Regressions:
    """Every variable on the group, with HC2 errors: Welch's, without covariates.

    With pairs, the within-pair differences are regressed on their sign.
    """

    light = False

    def __init__(self, sample: Sample) -> None:
        X, Z, self.second = sample.unrelated_rows()
        self.paired, self.size = sample.pairs is not None, X.shape[1]
        self.batch = min(max(2**19 // max(X.shape), 8), 250)
        self.blocks = []
        for rows, columns in missing_patterns(X):
            values, directions = X[rows][:, columns], basis(Z[rows], not self.paired)
            values = residuals(
                values if self.paired else values - values[0], directions
            )
            self.blocks.append(
                _Block(rows, columns, directions, values, values * values)
            )

    def fit(self, labels: Mask) -> Array:
        """The estimates, standard errors and degrees of freedom."""
        out, labels = np.empty((3, len(labels), self.size)), labels[:, self.second]
        for block in self.blocks:
            out[:, :, block.columns] = self._fit_block(labels[:, block.rows], block)
        return out

    def _fit_block(self, labels: Mask, block: _Block) -> list[Array]:
        (n, used), directions = block.directions.shape, block.directions
        group = 2.0 * labels - 1 if self.paired else labels.astype(float)
        group -= group @ directions @ directions.T
        # A shuffle can leave a variable with too few values in a group: no evidence.
        length = np.maximum((group * group).sum(axis=1, keepdims=True), 1e-6)
        room = 1 - (directions * directions).sum(axis=1) - group * group / length
        weight = np.where(room > 1e-9, (group / length) ** 2, 0) / np.maximum(
            room, 1e-9
        )
        estimate = group / length @ block.values

        variance, inverse_freedom = np.zeros((2, *estimate.shape))
        for member in [np.ones_like(labels)] if self.paired else [~labels, labels]:
            count, part = member.sum(axis=1, keepdims=True), weight * member
            raw = part @ block.squared
            share = raw + estimate * (
                estimate * (part * group * group).sum(axis=1, keepdims=True)
                - 2 * (part * group) @ block.values
            )
            share = np.maximum(share, 1e-14 * raw + 1e-150)
            variance += share
            freedom = count - 1 - (used - (not self.paired)) * count / n
            inverse_freedom += share * share / np.maximum(freedom, 1)
            estimate = estimate * (count > 1)
        return [estimate, np.sqrt(variance), variance * variance / inverse_freedom]

    def __call__(self, labels: Mask) -> Scores:
        estimate, error, freedom = self.fit(labels)
        return Scores(t_to_normal(estimate / error, freedom))


def infer_means(sample: Sample, shuffles: Shuffles) -> Inference:
    """Estimate and test each variable's difference in means."""
    regressions = Regressions(sample)
    params, bse, freedom = regressions.fit(sample.y[None])[:, 0]
    observed = t_to_normal(params / bse, freedom)
    # Shuffled, a plain difference is a lumpy variable with a wide null: take it out.
    if (plain := np.abs(observed) > 3).any():
        level = sample.X - np.outer(sample.y, params * plain)
        regressions = Regressions(dataclasses.replace(sample, X=level))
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
    values = shift.middle + np.outer([-0.5, 0.5], params)
    name = (
        "paired t"
        if sample.pairs is not None
        else "robust t"
        if sample.Z.size
        else "Welch t"
    )
    return Inference(
        name, Estimate(params, values, classifier), bse, calibration, freedom, spread
    )
