"""Tests of network differences: debiased graphical lassos, calibrated by shuffles."""

import math

import numpy as np

from diffstat._arrays import nonzero
from diffstat._typing import Array
from diffstat.estimators.association import Target
from diffstat.estimators.base import Estimate
from diffstat.estimators.classifiers import Classifier, NoClassifier
from diffstat.estimators.network import Networks
from diffstat.estimators.triangle import edge_products
from diffstat.inference import pooling
from diffstat.inference.calibration import calibrate
from diffstat.inference.draws import Draws, Sampler, Scores, shuffles
from diffstat.inference.edges import EdgeContrasts, Edges, distances
from diffstat.inference.normal import chi_to_normal
from diffstat.inference.record import Inference, Screen, Tests
from diffstat.study import Exchange, Study

_WORK = 2.5e11  # the shuffles may cost so many products of two values
_MOST_ALLOWED = 1.5
_DRAWS_PER_COPY, _MOST_LATENT = 10, 2**25  # of the latent values; and of their cells


def infer_network(study: Study, target: Target, sampler: Sampler) -> Tests:
    """Estimate and test the difference for every pair of variables."""
    infer = _contrast if len(study.sizes) == 2 else _screen
    return infer(*prepare(study, target, sampler), sampler)


def draw_network(study: Study, target: Target, sampler: Sampler) -> Draws:
    """The scores of `infer_network`, and their draws."""
    statistic, _, exchange, count = prepare(study, target, sampler)
    observed = statistic(exchange.group[None], None)
    return Draws(
        observed, shuffles(statistic, exchange, count), exchange.least_pvalue()
    )


def prepare(
    study: Study, target: Target, sampler: Sampler, penalise: bool = False
) -> tuple[EdgeContrasts, Networks, Exchange, int]:
    """The statistic, its association, how to shuffle, and how often."""
    (n, p), networks = study.X.shape, Networks(study, target)
    count = sampler.count(min(_WORK / (p * p * (n + 1000)), 1999))
    copies = max(min(count // _DRAWS_PER_COPY, _MOST_LATENT // (n * p)), 1)
    rng = np.random.default_rng(sampler.entropy)
    statistic = EdgeContrasts(networks, copies, rng, penalise)
    # Covariates are regressed out of every draw, so they need not limit the shuffles.
    return statistic, networks, study.without_covariates().exchange, count


def _method(statistic: EdgeContrasts) -> str:
    if statistic.association.target.marginal:
        return "Fisher's z of correlations"
    penalised = statistic.penalised
    return "debiased graphical lassos" if penalised else "inverse correlation matrices"


def _contrast(
    statistic: EdgeContrasts,
    networks: Networks,
    exchange: Exchange,
    count: int,
    sampler: Sampler,
) -> Inference:
    study, target, p = networks.study, networks.target, len(networks.values)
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
    moments, kept = pooling.learn(observed, null, sampler)
    standard = moments.beside_each_other()
    del moments
    calibration = calibrate(
        observed, pooling.tallies([null], kept, sampler, standard, p), standard,
        fdr=sampler.fdr, least_pvalue=exchange.least_pvalue(), nodes=p,
    )  # fmt: skip
    statistic.spare.clear()
    del kept

    # The bias is mostly the smaller group's, so that group's value takes most of it.
    share = study.y.mean()
    values += np.outer([share, share - 1], standard.centre * error)
    error *= standard.unit
    if target.precision:
        slope = edge_products(1 / networks.unit)
        values *= slope
    else:
        slope = to_correlations(values)
    params, bse = values[1] - values[0], slope * error

    classifier: Classifier = NoClassifier(np.ones((2, p)))
    if not target.marginal:
        classifier = networks.classifier(*(_in_rows_units(g, networks) for g in groups))
    estimate = Estimate(
        params, values, classifier,
        max(first.penalty, second.penalty), first.gap + second.gap,
        first.converged and second.converged, tied=networks.series is not None,
    )  # fmt: skip
    if not statistic.penalised:
        return Inference(_method(statistic), estimate, bse, calibration)
    stretch = shrinkage_allowance(first, second)
    # An untested edge has no spread in the draws, but is no better known for that.
    deviation = np.where(standard.deviation, standard.deviation, 1)
    return Inference(
        _method(statistic), estimate, bse, calibration,
        far_params=params * stretch, far_bse=bse * deviation * stretch,
    )  # fmt: skip


def _screen(
    statistic: EdgeContrasts,
    networks: Networks,
    exchange: Exchange,
    count: int,
    sampler: Sampler,
) -> Screen:
    """Cochran's Q for each edge, once each group has lost its bias under the null."""
    groups, p = statistic.groups(exchange.group), len(networks.values)
    tables = np.array([group.table for group in groups])
    observed = Scores(distances(tables).reshape(1, -1))
    null = shuffles(statistic, exchange, count)
    moments, kept = pooling.learn(observed, null, sampler)
    standard, size = moments.beside_each_other(), len(groups)
    centre = standard.centre.astype(np.float32)
    # The distances from a mean have one degree of freedom fewer than their number.
    unit = standard.unit * math.sqrt(size / (size - 1))

    def combined(scores: Scores) -> Scores:
        terms = (scores.z.astype(np.float32) - centre).reshape(len(scores.z), size, -1)
        root = np.sqrt(np.einsum("bgj,bgj->bj", terms, terms)) / unit
        return Scores(chi_to_normal(root, size - 1).astype(np.float32))

    for k, scores in enumerate(kept or ()):
        kept[k] = combined(scores)  # type: ignore[index]
    draw, plain = null.draw, pooling.Standard(np.zeros(tables.shape[2]))
    null, observed = (
        null._replace(draw=lambda *a: combined(draw(*a))),
        combined(observed),
    )
    calibration = calibrate(
        observed, pooling.tallies([null], kept, sampler, plain, p), plain,
        fdr=sampler.fdr, least_pvalue=exchange.least_pvalue(), nodes=p,
    )  # fmt: skip

    values = tables[:, 0] - standard.centre.reshape(size, -1) * np.sqrt(tables[:, 1])
    diagonals = np.array([_in_rows_units(g, networks).diagonal() for g in groups])
    if networks.target.precision:
        values *= edge_products(1 / networks.unit)
    else:
        np.tanh(values, out=values)
    estimate = Estimate(
        np.ptp(values, axis=0), values, NoClassifier(diagonals / networks.scale**2),
        max(group.penalty for group in groups), sum(group.gap for group in groups),
        all(group.converged for group in groups), tied=networks.series is not None,
    )  # fmt: skip
    return Screen(
        _method(statistic), estimate, observed.z[0].astype(float), calibration
    )


def shrinkage_allowance(first: Edges, second: Edges) -> Array:
    """By edge: how many times its estimate the true difference may be.

    Debiasing is one Newton step from the penalised matrix, and falls short where the
    penalty took most. ``T[j, j] / Theta[j, j]`` shows how much it took from variable j.
    An edge has both its variables' factors, averaged over the groups. Near-duplicates
    would get huge ones, though their estimates hardly vary, so there is a limit.
    """
    ratios = (
        np.maximum(g.debiased_diagonal / g.theta.diagonal, 1) for g in (first, second)
    )
    return np.minimum(edge_products(np.sqrt(np.multiply(*ratios))), _MOST_ALLOWED)


def to_correlations(values: Array) -> Array:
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
