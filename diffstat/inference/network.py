"""Tests of network differences: debiased graphical lassos, calibrated by shuffles."""

import math

import numpy as np

from diffstat._typing import Array, Mask
from diffstat.estimators.base import Estimate
from diffstat.estimators.network import Networks, Target
from diffstat.estimators.triangle import pair_products, upper
from diffstat.inference import ties
from diffstat.inference.calibration import (
    Scores,
    Shuffles,
    bulk,
)
from diffstat.inference.debiasing import Comparison
from diffstat.inference.record import Inference
from diffstat.sample import Sample
from diffstat.solvers.ordering import first_copies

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


def _copies(rows: Array) -> Mask:
    """Which pairs of standardised variables are equal, or opposite, in every row."""
    originals = first_copies(rows)
    return upper(np.equal.outer(originals, originals))


def infer_network(sample: Sample, target: Target, shuffles: Shuffles) -> Inference:
    """Estimate and test the difference for every pair of variables."""
    networks = Networks(sample, target)
    comparison = Comparison(networks)
    groups, fits = comparison.observed()
    first, second = groups
    # Unequal groups are shrunk unequally, and shuffles show by how much. Shuffles
    # within strata keep some of a real difference, so they cannot.
    centred = comparison.penalised and not sample.Z.size and len(set(sample.sizes)) > 1
    moments = shuffles.moments(comparison, _WARM_UP)
    error, change = comparison.error(first, second), second.tested - first.tested
    centre, scale = _centre_and_scale(moments, centred)
    if not target.precision:
        # Two copies of a variable are perfectly linked in both groups.
        copies = _copies(networks.rows)
        change[copies] = centre[copies] * error[copies]
        second.tested[copies] = first.tested[copies] + change[copies]
    z, strength = (change / error)[None], second.strength - first.strength
    # Under a penalty, real changes leak a little into every pair, which shuffles cannot
    # show. If the ordinary scores are wider than shuffled ones, widen the errors too.
    leak = 1.0
    if comparison.penalised and len(scale) >= 150:
        leak = float(np.clip(bulk(z).mean() / moments[3].mean(), 1, 1.2) ** 0.8)
    del moments
    doubt = ties.doubt(networks, groups)
    standard = (z - centre) / (scale * doubt)
    observed = Scores(centre + standard * scale / leak, standard, np.array([strength]))
    calibration = shuffles.calibrate(
        comparison, observed, shuffles.count(199, len(scale)),
        centre=centre, scale=scale, nodes=sample.X.shape[1],
    )  # fmt: skip
    comparison.spare.clear()
    calibration = ties.withdraw_sums(calibration, networks, standard[0] / leak)

    # Carry the tested scale back to the user's, along the chord between the groups.
    values = np.array([first.tested, second.tested])
    if target.precision:
        slope = pair_products(1 / networks.scale[0])
        values *= slope
    else:
        np.tanh(values, out=values)
        slope = 1 - values[0] * values[1]
        np.divide(values[1] - values[0], change, out=slope, where=np.abs(change) > 1e-6)
    share = sample.y.mean()
    values += np.outer([share, share - 1], slope * centre * error)
    params, bse = (
        slope * (change - centre * error),
        slope * error * scale * doubt * leak,
    )

    estimate = Estimate(
        params, values, networks.classifier(*(fit.estimate for fit in fits)),
        max(first.penalty, second.penalty),
        sum(fit.gap for fit in fits), all(fit.converged for fit in fits),
    )  # fmt: skip
    if not comparison.penalised:
        return Inference("inverse correlation matrices", estimate, bse, calibration)
    stretch = pair_products(np.minimum(first.shrinkage * second.shrinkage, 1) ** -0.25)
    return Inference(
        "debiased graphical lassos", estimate, bse, calibration,
        far_params=params * stretch, far_bse=bse * stretch,
        limit=math.inf if target.precision else 2,
    )  # fmt: skip
