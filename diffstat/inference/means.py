"""Tests of differences in means: robust least squares, calibrated by shuffles."""

from dataclasses import replace

import numpy as np

from diffstat._arrays import basis, by_missing_pattern, is_rounding
from diffstat._ext import means as kernel
from diffstat._typing import Array, Labels
from diffstat.estimators.base import Estimate
from diffstat.estimators.means import MeanShift
from diffstat.inference import pooling, skew
from diffstat.inference.calibration import calibrate
from diffstat.inference.draws import Sampler, Scores, shuffles
from diffstat.inference.record import Inference, t_to_normal
from diffstat.study import Study

_WORK = 5e9  # the shuffles may cost so many products of a value and a label


class Regressions:
    """The `Statistic` of means: each variable on the group, with HC2 errors.

    Without covariates that is Welch's test. With pairs, the differences within pairs
    are regressed on their sign. ``shift`` is a difference between the observed groups,
    which is first taken out of each variable.
    """

    light = False

    def __init__(self, study: Study) -> None:
        (X, Z), exchange = study.contrasts(), study.exchange
        self.X, self.rows = np.asfortranarray(X), exchange.rows
        self.paired = exchange.paired
        self.batch = min(max(2**19 // max(X.shape), 8), 250)
        self.shift = np.zeros(X.shape[1])
        self.observed = study.y[self.rows].astype(float)
        self.directions = np.ascontiguousarray(basis(Z, exchange.intercept).T)
        self.patterns = by_missing_pattern(X) if self.paired or Z.size else None

    @property
    def cost(self) -> float:
        """Of a shuffle, in products: a score costs about 200, and a label 1,000."""
        (n, p), patterns = self.X.shape, len(self.patterns[1]) if self.patterns else 0
        return (n + 200) * p + n * (1000 + 10 * patterns * len(self.directions))

    def fit(self, labels: Labels) -> Array:
        """The estimates, standard errors and degrees of freedom."""
        out = np.empty((3, len(labels), self.X.shape[1]))
        group = np.ascontiguousarray(labels[:, self.rows], float)
        regressor = kernel.Regressor(
            self.X, self.shift, self.observed, self.directions,
            2 * group - 1 if self.paired else group, self.paired, out,
        )  # fmt: skip
        if self.patterns is None:
            regressor.without_covariates()
        else:
            regressor.with_covariates(*self.patterns)
        return out

    def __call__(self, labels: Labels, rng: object = None) -> Scores:
        estimate, error, freedom = self.fit(labels)
        return Scores(t_to_normal(estimate / error, freedom))


def plain_differences(params: Array, z: Array) -> Array:
    """The differences beyond three standard errors, which the null data must not have.

    Shuffled, such a variable is a mixture of two, and has a null that is too wide. So
    its residuals are shuffled instead (ter Braak 1992).
    """
    return params * (np.abs(z) > 3)


def infer_means(study: Study, sampler: Sampler) -> Inference:
    """Estimate and test each variable's difference in means."""
    regressions, exchange, shift = Regressions(study), study.exchange, MeanShift(study)
    params, bse, freedom = regressions.fit(exchange.group[None])[:, 0]
    observed = Scores(t_to_normal(params / bse, freedom)[None])
    regressions.shift = plain_differences(params, observed.z[0])

    count = sampler.count(max(_WORK / regressions.cost, 999))
    asymmetry = Regressions(replace(study, X=skew.asymmetry(shift, bse)))
    share = skew.unequal_share(asymmetry, exchange, sampler, count)
    resampled = round(share * count)
    nulls = [shuffles(regressions, exchange, max(count - resampled, 1))]
    if 0 < resampled < count:
        nulls.append(skew.bootstrap(shift, resampled, regressions.batch))
    moments, kept = pooling.learn(observed, nulls[0], sampler)
    standard = moments.beside_normal()
    calibration = calibrate(
        observed, pooling.tallies(nulls, kept, sampler, standard, 0), standard,
        fdr=sampler.fdr, least_pvalue=exchange.least_pvalue(), at_least_normal=True,
    )  # fmt: skip

    # Within pairs, the covariates' slopes are not quite those among all the rows.
    excess = (params - shift.difference) * exchange.paired
    excess[is_rounding(excess**2, params**2 + shift.scale**2)] = 0
    estimate = Estimate(
        params,
        shift.values + np.outer([-0.5, 0.5], excess),
        shift.classifier(params * (calibration.qvalues <= sampler.fdr)),
        value_name=shift.value_name,
    )
    name = "paired t" if exchange.paired else "robust t" if study.Z.size else "Welch t"
    spread = standard.spread(observed.z[0])
    return Inference(name, estimate, bse, calibration, freedom, spread)
