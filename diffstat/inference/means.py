"""Tests of differences in means: robust least squares, calibrated by shuffles."""

from dataclasses import replace

import numpy as np

from diffstat._arrays import is_rounding, nonzero
from diffstat._typing import Array, Mask
from diffstat.estimators.base import Estimate
from diffstat.estimators.classifiers import NoClassifier
from diffstat.estimators.means import MeanShift
from diffstat.inference import pooling, skew
from diffstat.inference.calibration import Calibration, calibrate
from diffstat.inference.draws import Null, Sampler, Scores, shuffles
from diffstat.inference.normal import to_normal
from diffstat.inference.record import Inference, Screen, Tests
from diffstat.inference.regressions import Regressions
from diffstat.inference.rotations import Rotations
from diffstat.study import Study
from diffstat.study.linear import BlockModel, LinearModel, linear_model

_WORK = 5e9  # the draws may cost so many products of a value and a label
PLAIN = 3  # the score from which a difference is taken out before shuffling


def statistic_of(model: LinearModel) -> Regressions | Rotations:
    return Rotations(model) if model.small else Regressions(model)


def observed_scores(study: Study) -> Array:
    """Each variable's normal score for a difference in means, without calibration."""
    model = (BlockModel if study.exchange.clustered else LinearModel)(study)
    t, _, freedom = statistic_of(model).observed()
    return to_normal(t, freedom, study.exchange.n_groups - 1)


def infer_means(study: Study, sampler: Sampler) -> Tests:
    """Estimate and test each variable's differences in means."""
    shift, exchange = MeanShift(study), study.exchange
    model = linear_model(study, shift.fit)
    statistic, contrasts = statistic_of(model), exchange.n_groups - 1
    t, bse, freedom = statistic.observed()
    observed = Scores(to_normal(t, freedom, contrasts)[None])

    count = sampler.count(max(_WORK / statistic.cost, 999))
    if isinstance(statistic, Rotations):
        nulls, least, draw = [statistic.null(count)], 0.0, "rotation"
    else:
        statistic.subtract(_plain(model, observed.z[0]))
        nulls = _nulls(statistic, shift, sampler, count)
        least, draw = statistic.exchange.least_pvalue(), "permutation"
    moments, kept = pooling.learn(observed, nulls[0], sampler)
    standard = moments.beside_normal()
    calibration = calibrate(
        observed, pooling.tallies(nulls, kept, sampler, standard, 0), standard,
        fdr=sampler.fdr, least_pvalue=least, at_least_normal=not model.small,
    )  # fmt: skip

    estimate = _estimate(model, shift, calibration, sampler.fdr)
    name, spread = _name(study, model), standard.spread(observed.z[0])
    if contrasts > 1:
        return Screen(f"{name} F", estimate, observed.z[0] / spread, calibration, draw)
    return Inference(
        f"{name} t", estimate, bse, calibration, freedom, spread, draw=draw
    )


def _plain(model: LinearModel, scores: Array) -> Mask:
    """Which variables differ by so much that a shuffle would make mixtures of them.

    The classical test must agree. A few values that happen to lie close together can
    sway the robust one, and the shuffles must keep them, to show how often they do.
    So must they keep ties that leave no residuals at all.
    """
    fit = model.fit
    contrasts = fit.effects.shape[1]
    freedom = np.maximum(fit.counts - fit.directions.shape[1] - contrasts, 1)
    ratio = fit.null_squares / nonzero(fit.squares) * (fit.squares > 0)
    classical = to_normal(np.sqrt((ratio - 1).clip(0) * freedom), freedom, contrasts)
    return np.minimum(np.abs(scores), classical) > PLAIN


def _nulls(
    statistic: Regressions, shift: MeanShift, sampler: Sampler, count: int
) -> list[Null]:
    """Shuffles and, for as much as the groups are skewed unalike, resamples of rows."""
    study, resampled = shift.study, 0
    if not study.exchange.clustered:
        asymmetry = Regressions(LinearModel(replace(study, X=skew.asymmetry(shift))))
        t, _, freedom = asymmetry.observed()
        scores = to_normal(t, freedom, study.exchange.n_groups - 1)
        null = shuffles(asymmetry, asymmetry.exchange, max(count // 2, 199))
        resampled = round(count * skew.unequal_share(scores, null, sampler))
    nulls = [shuffles(statistic, statistic.exchange, max(count - resampled, 1))]
    if 0 < resampled < count:
        nulls.append(skew.bootstrap(shift, resampled, statistic.batch))
    return nulls


def _estimate(
    model: LinearModel, shift: MeanShift, calibration: Calibration, fdr: float
) -> Estimate:
    params, values, name = model.fit.effects[:, 0], shift.values, shift.value_name
    if isinstance(model, BlockModel):
        values = model.group_means()
        name = name or ("weighted mean" if np.ptp(model.sizes) else None)
    elif model.exchange.paired:
        # Within pairs, the covariates' slopes are not quite those among all the rows.
        excess: Array = params - shift.difference
        excess[is_rounding(excess**2, params**2 + shift.scale**2)] = 0
        values = values + np.outer([-0.5, 0.5], excess)
    if len(values) > 2:
        return Estimate(np.ptp(values, axis=0), values, NoClassifier(), value_name=name)
    classifier = shift.classifier(params * (calibration.qvalues <= fdr))
    return Estimate(params, values, classifier, value_name=name)


def _name(study: Study, model: LinearModel) -> str:
    if model.small:
        return "cluster-mean" if study.clustered else "repeated-measures"
    if study.units is not None:
        return "cluster-robust" if study.clustered else "paired"
    return "robust" if study.Z.size else "Welch"
