"""Tests of network differences: debiased graphical lassos, calibrated by shuffles."""

import math
from dataclasses import replace

import numpy as np

from diffstat._typing import Array
from diffstat.estimators.base import Estimate
from diffstat.estimators.network import Networks, Target, upper
from diffstat.inference.calibration import (
    Calibration,
    Scores,
    Shuffles,
    TestResult,
    bulk,
)
from diffstat.inference.debiasing import Comparison
from diffstat.inference.record import Inference
from diffstat.sample import Sample

_WARM_UP = 40


def _centre_and_scale(moments: Array, centred: bool) -> tuple[Array, Array]:
    """Each pair's own null mean and spread, where they stand out from the others'."""
    mean, variance = moments[0], np.maximum(moments[1] - moments[0] ** 2, 1e-12)
    sure = np.maximum(1 - 4 * variance / _WARM_UP / (mean**2 + 1e-100), 0)
    logs = np.log(np.maximum(variance, variance.mean() / 100))
    trust = max(1 - 4 / (_WARM_UP - 2) / (logs.var() + 1e-100), 0)
    scale = np.exp(trust * (logs - logs.mean()) / 2)
    common = float((variance / scale**2).mean()) * _WARM_UP / (_WARM_UP - 1)
    # Few scores cannot pin the common factor down, and it is near one.
    doubt = 4 * 2 / (_WARM_UP * len(mean))
    common **= max(1 - doubt / (math.log(common) ** 2 + 1e-100), 0)
    return mean * sure * centred, scale * math.sqrt(common)


def _by_pair(by_variable: Array) -> Array:
    return upper(np.multiply.outer(by_variable, by_variable))


def _allow_for_ties(tests: Calibration, networks: Networks, z: Array) -> Calibration:
    """Withdraw the tests that add up many pairs, if the groups' ties are unlike.

    Shuffles then miss a slight bias in every pair. One score hardly feels it, but a sum
    would report a rewiring whenever a group merely sits nearer a floor.
    """
    first, second = networks.ties
    if not (first and second and tests.strength and tests.nodes is not None):
        return tests
    gaps = np.log(second.reliability / first.reliability)
    # At these limits the bias is under half a standard deviation of each sum.
    if abs(gaps.sum()) > 0.08 * math.sqrt(len(gaps)):
        tests = replace(tests, strength=tests.strength._replace(pvalue=math.nan))
    if gaps @ gaps <= 0.1:
        return tests
    from scipy.spatial.distance import squareform

    square = squareform(tests.pvalues, checks=False)
    np.fill_diagonal(square, 1)
    bonferroni = np.outer([len(gaps) - 1, len(z)], square.min(axis=1))
    largest = squareform(np.abs(z), checks=False).max(axis=1)
    return replace(
        tests,
        overall=TestResult(float(largest.max()), float(tests.qvalues.min())),
        nodes=np.vstack([largest, bonferroni.clip(tests.least_qvalue, 1)]),
    )


def infer_network(sample: Sample, target: Target, shuffles: Shuffles) -> Inference:
    """Estimate and test the difference for every pair of variables."""
    networks = Networks(sample, target)
    comparison = Comparison(networks)
    (first, second), fits = comparison.observed()
    # Unequal groups are shrunk unequally, and shuffles show by how much. Shuffles
    # within strata keep some of a real difference, so they cannot.
    centred = comparison.penalised and not sample.Z.size and len(set(sample.sizes)) > 1
    moments = shuffles.moments(comparison, _WARM_UP)
    error, change = comparison.error(first, second), second.tested - first.tested
    z, strength = (change / error)[None], second.strength - first.strength
    centre, scale = _centre_and_scale(moments, centred)
    # Under a penalty, real changes leak a little into every pair, which shuffles cannot
    # show. If the ordinary scores are wider than shuffled ones, widen the errors too.
    leak = 1.0
    if comparison.penalised and len(scale) >= 150:
        leak = float(np.clip(bulk(z).mean() / moments[3].mean(), 1, 1.2) ** 0.8)
    del moments
    standard = (z - centre) / scale
    observed = Scores(centre + standard * scale / leak, standard, np.array([strength]))
    calibration = shuffles.calibrate(
        comparison, observed, shuffles.count(199, len(scale)),
        centre=centre, scale=scale, nodes=sample.X.shape[1],
    )  # fmt: skip
    calibration = _allow_for_ties(calibration, networks, standard[0] / leak)

    # Carry the tested scale back to the user's, along the chord between the groups.
    values = np.array([first.tested, second.tested])
    if target.precision:
        slope = _by_pair(1 / networks.scale[0])
        values *= slope
    else:
        np.tanh(values, out=values)
        slope = 1 - values[0] * values[1]
        np.divide(values[1] - values[0], change, out=slope, where=np.abs(change) > 1e-6)
    share = sample.y.mean()
    values += np.outer([share, share - 1], slope * centre * error)
    params, bse = slope * (change - centre * error), slope * error * scale * leak

    estimate = Estimate(
        params, values, networks.classifier(*(fit.estimate for fit in fits)),
        max(first.penalty, second.penalty),
        sum(fit.gap for fit in fits), all(fit.converged for fit in fits),
    )  # fmt: skip
    if not comparison.penalised:
        return Inference("inverse correlation matrices", estimate, bse, calibration)
    stretch = _by_pair(np.minimum(first.shrinkage * second.shrinkage, 1) ** -0.25)
    return Inference(
        "debiased graphical lassos", estimate, bse, calibration,
        far_params=params * stretch, far_bse=bse * stretch,
        limit=math.inf if target.precision else 2,
    )  # fmt: skip
