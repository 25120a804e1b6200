"""Tests of network differences: debiased graphical lassos, calibrated by shuffles."""

import math

import numpy as np

from diffstat._arrays import nonzero
from diffstat._typing import Array
from diffstat.estimators.association import Target
from diffstat.estimators.base import Estimate
from diffstat.estimators.network import Networks
from diffstat.estimators.triangle import pair_products
from diffstat.inference import pooling
from diffstat.inference.calibration import calibrate
from diffstat.inference.draws import Sampler, Scores, shuffles
from diffstat.inference.edges import EdgeContrasts, Edges
from diffstat.inference.record import Inference
from diffstat.study import Study

_WORK = 3e10  # the shuffles may cost so many products of two values
_DRAWS_PER_COPY, _MOST_LATENT = 50, 2**25  # of the latent values; and of their cells
import os

_B = int(os.environ.get("B", 0))
_STR = os.environ.get("STR", "old")


def infer_network(study: Study, target: Target, sampler: Sampler) -> Inference:
    """Estimate and test the difference for every pair of variables."""
    (n, p), networks = study.X.shape, Networks(study, target)
    count = _B or sampler.count(min(_WORK / (p * p * (n + 1000)), 1999))
    copies = max(min(count // _DRAWS_PER_COPY, _MOST_LATENT // (n * p)), 1)
    statistic = EdgeContrasts(networks, copies, np.random.default_rng(sampler.entropy))
    # Covariates are regressed out of every draw, so they need not limit the shuffles.
    exchange = study.without_covariates().exchange

    first, second = groups = statistic.groups(exchange.group)
    values, error = (
        np.array([first.table[0], second.table[0]]),
        np.empty(math.comb(p, 2)),
    )
    statistic.contrast(first, second, error, studentised=False)
    z = (values[1] - values[0]) / error
    observed = Scores(z[None], strength=np.array([second.strength - first.strength]))
    null = shuffles(statistic, exchange, count)
    # Unequal sizes and unlike ties bias the groups unequally. The draws show how much.
    standard, kept = pooling.learn(observed, null, sampler, centred=True)
    calibration = calibrate(
        observed, pooling.tallies([null], kept, sampler, standard, p), standard,
        fdr=sampler.fdr, least_pvalue=exchange.least_pvalue(), nodes=p,
    )  # fmt: skip
    statistic.spare.clear()
    del kept

    # The bias is mostly the smaller group's, so that group's value takes most of it.
    share = study.y.mean()
    values += np.outer([share, share - 1], standard.centre * error)
    error *= standard.unit * standard.spread(z)
    slope = 1.0 if target.precision else _to_correlations(values)
    if target.precision:
        units = pair_products(1 / networks.unit)
        values *= units
        slope = units
    params, bse = values[1] - values[0], slope * error

    precisions = [_in_rows_units(group, networks) for group in groups]
    estimate = Estimate(
        params, values, networks.classifier(*precisions),
        max(first.penalty, second.penalty), first.gap + second.gap,
        first.converged and second.converged,
    )  # fmt: skip
    limit = math.inf if target.precision else 2
    if not statistic.penalised:
        name = "inverse correlation matrices"
        return Inference(name, estimate, bse, calibration, limit=limit)
    stretch = pair_products(
        np.sqrt(surviving_share(first) * surviving_share(second)) ** -1
    )
    return Inference(
        "debiased graphical lassos", estimate, bse, calibration,
        far_params=params * stretch, far_bse=bse * stretch, limit=limit,
    )  # fmt: skip


def surviving_share(group: Edges) -> Array:
    if _STR == "old":
        return (
            np.minimum(2 * group.theta.diagonal / group.debiased_diagonal - 1, 1) ** 0.5
        )
    t = group.theta
    sums = np.add.reduceat(np.append(np.abs(t.values), 0), t.starts[:-1]) * (
        np.diff(t.starts) > 0
    )
    if _STR == "ratio":
        return np.minimum(t.diagonal / group.debiased_diagonal, 1) ** 0.5
    if _STR == "ratio1":
        return np.minimum(t.diagonal / group.debiased_diagonal, 1)
    return np.maximum(1 - group.penalty * sums, 0.3) ** float(_STR)


def _to_correlations(values: Array) -> Array:
    """Undo Fisher's transform in place, and return its slope between the two values.

    That is the delta method along the chord, so a score is the same on both scales.
    """
    change = values[1] - values[0]
    np.tanh(values, out=values)
    slope: Array = 1 - values[0] * values[1]
    np.divide(values[1] - values[0], change, out=slope, where=np.abs(change) > 1e-6)
    return np.maximum(slope, 1e-12)


def _in_rows_units(group: Edges, networks: Networks) -> Array:
    """The penalised precision matrix, for the rows as `Networks` scales them."""
    precision = group.theta.dense()
    if networks.target.precision:
        scale = networks.scale[0] / networks.unit / nonzero(group.deviation)
        precision *= np.outer(scale, scale)
    return precision
