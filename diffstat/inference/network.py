"""Tests of network differences: debiased graphical lassos, calibrated by shuffles."""

import math
from typing import NamedTuple

import numpy as np

from diffstat._typing import Array, Mask
from diffstat.diagnostics.power import NETWORK_ROWS_PER_VARIABLE, network_penalty
from diffstat.estimators.base import Estimate
from diffstat.estimators.network import Networks, Target
from diffstat.estimators.scores import Ties, correlation
from diffstat.inference.calibration import Scores, Shuffles, bulk
from diffstat.inference.record import Inference
from diffstat.inference.rescoring import Rescorer
from diffstat.sample import Sample, basis
from diffstat.solvers.contract import PrecisionProblem, Solution
from diffstat.solvers.registry import Method

_WARM_UP = 40
_RIDGE = 1e-7  # a shuffled group's correlations can be singular


class _Debiased(NamedTuple):
    """One group's network. The first four fields have one entry for each pair."""

    value: Array
    tested: Array  # the value, on the scale on which the groups are subtracted
    variance: Array  # of that
    gain: Array  # debiased over penalised diagonal, as a geometric mean of both ends
    diagonal: Array  # of the penalised precision matrix
    shrinkage: Array  # by variable: about the share of a difference that survives
    strength: float
    penalty: float
    solution: Solution
    deviation: Array


class _Comparison:
    """Debiases both groups' networks and studentises their difference."""

    def __init__(self, networks: Networks, method: Method) -> None:
        self.networks, self.method = networks, method
        n, p = networks.rows.shape
        self.above = ~np.tri(p, dtype=bool)
        self.light, self.batch = p < 60 and n * p * p < 4e6, max(20_000 // (p * p), 1)
        first, second = networks.ties
        share = float(networks.sample.y.mean())
        self.mixed_ties = first and second and first.mixed_with(second, share)
        self.penalised = not all(map(self._needs_no_penalty, (0, 1)))
        self.rescorer = Rescorer(networks) if networks.target.ranks else None

    def _needs_no_penalty(self, group: int) -> bool:
        networks, ties = self.networks, self.networks.ties[group]
        n = networks.sample.sizes[group] - networks.covariates.shape[1]
        p = networks.rows.shape[1]
        if n < NETWORK_ROWS_PER_VARIABLE * p / 3:
            return False
        # Ties add noise of their own, which must not swamp the smallest eigenvalue.
        added = 0 if ties is None else np.mean(ties.reliability**-4 - 1)
        least = np.linalg.eigvalsh(correlation(networks.covariance(group)))[0]
        if least <= max(1e-6, 3 * math.sqrt(added * p / n)):
            return False
        # A penalty buys power, but distorts variables that are collinear beside it.
        collinear = least < network_penalty(n, p) / 5
        return bool(collinear or n >= NETWORK_ROWS_PER_VARIABLE * p)

    def pairs(self, by_variable: Array) -> Array:
        products: Array = np.multiply.outer(by_variable, by_variable)[self.above]
        return products

    def _solve(self, S: Array, n: int, ties: Ties | None) -> tuple[Solution, float]:
        if not self.penalised:
            inverse = np.linalg.inv(S + _RIDGE * np.eye(len(S)))
            return Solution((inverse + inverse.T) / 2), 0
        penalty = network_penalty(n, len(S))
        weights = None if ties is None else 1 / np.outer(*2 * [ties.reliability])
        return next(self.method.path(PrecisionProblem(S, weights), [penalty])), penalty

    def debias(
        self, member: Mask, ties: Ties | None, shuffled: bool = False
    ) -> _Debiased:
        """Estimate ``T = 2 Theta - Theta S Theta`` and its variance from these rows."""
        X = self.networks.rows[member]
        if shuffled and self.rescorer:
            self.rescorer.rescore(X, member)
        directions = basis(self.networks.covariates[member])
        X -= directions @ (directions.T @ X)
        (n, p), above = X.shape, self.above
        covariance = X.T @ X / n
        # A rare value's column can be constant, once shuffled.
        constant = covariance.diagonal() < 1e-20
        deviation = np.sqrt(np.where(constant, 1, covariance.diagonal()))
        S, scale = covariance / np.outer(deviation, deviation), 1 / deviation
        np.fill_diagonal(S, 1)
        magnified: Array | float = 1.0
        if ties is not None:
            # Two mostly tied variables can hardly correlate negatively, so undoing the
            # ties magnifies such a correlation and its error beyond their reliability.
            tied, S, scale = np.abs(S[above]), ties.latent(S), scale / ties.reliability
            restored, floor = (
                np.abs(S[above]) * self.pairs(ties.reliability),
                n**-0.5 / 2,
            )
            magnified = np.maximum((restored + floor) / (tied + floor), 1) ** 2
        solution, penalty = self._solve(S, n, ties)
        theta = solution.estimate

        # An entry's error is the mean product of two columns of U.
        mixing = scale[:, None] * theta
        U = X @ mixing
        C = U.T @ U / n
        T = 2 * theta - (C if ties is None else theta @ S @ theta)
        own = theta.diagonal()
        debiased = np.where(constant, 1, np.clip(T.diagonal(), own / 2, 1.999 * own))
        spread = np.where(constant, 1, np.maximum(C.diagonal(), 1e-6 * own))
        U *= U
        overlap = C[above] ** 2
        tails = np.maximum((U.T @ U)[above] / n / (self.pairs(spread) + 2 * overlap), 1)
        # The penalty shrinks U's latent spread, 2 Theta - T, and the error by less.
        noise = spread * np.sqrt(own / (2 * own - debiased))
        freedom = max(n - directions.shape[1] - (2 if self.penalised else p), 1)

        if self.networks.target.precision:
            unbiased = 1 if self.penalised else max(freedom - 1, 1) / n
            units = unbiased * self.pairs(1 / deviation)
            value = tested = T[above] * units
            variance = (tails * (self.pairs(noise) + 2 * overlap) - overlap) * units**2
        else:
            value = np.clip(-T[above] / self.pairs(np.sqrt(debiased)), -0.9999, 0.9999)
            tested, variance = np.arctanh(value), tails * self.pairs(noise / own)
        strength = (own**-0.5 @ np.abs(theta) @ own**-0.5 - p) / 2
        return _Debiased(
            value, tested, variance * magnified / freedom,
            self.pairs(np.sqrt(debiased / own)), own,
            2 * own / debiased - 1, float(strength), penalty, solution, deviation,
        )  # fmt: skip

    def error(self, first: _Debiased, second: _Debiased) -> Array:
        """The standard error of the difference, up to the factor that shuffles give.

        With few rows, an edge shows in the precision matrix's diagonal as well as in
        the partial correlation, so the group that has the edge is weighted by its
        diagonal. This fades with the penalty, leaving Fisher's error.
        """
        plain: Array = np.sqrt(first.variance + second.variance)
        if self.networks.target.precision or not self.penalised:
            return plain
        a, b = first.tested, second.tested
        share = np.clip(b / np.where(a == b, 1, b - a), 0, 1)
        u, v = self.pairs(np.sqrt(first.diagonal)), self.pairs(np.sqrt(second.diagonal))
        weighted = np.sqrt(u * u * first.variance + v * v * second.variance)
        weighted /= (1 - share) * u * first.gain + share * v * second.gain
        fade = min(max(first.penalty, second.penalty) / 0.35, 1)
        return np.asarray(plain + fade * (weighted - plain))

    def scores(self, groups: list[list[_Debiased]]) -> Scores:
        return Scores(
            np.array([(b.tested - a.tested) / self.error(a, b) for a, b in groups]),
            strength=np.array([b.strength - a.strength for a, b in groups]),
        )

    def __call__(self, labels: Mask) -> Scores:
        return self.scores(
            [[self.debias(m, self.mixed_ties, True) for m in (~y, y)] for y in labels]
        )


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


def infer_network(
    sample: Sample, target: Target, method: Method, shuffles: Shuffles
) -> Inference:
    """Estimate and test the difference for every pair of variables."""
    networks = Networks(sample, target)
    comparison = _Comparison(networks, method)
    first, second = groups = list(
        map(comparison.debias, networks.members, networks.ties)
    )
    # Unequal groups are shrunk unequally, and shuffles show by how much. Shuffles
    # within strata keep some of a real difference, so they cannot.
    centred = comparison.penalised and not sample.Z.size and len(set(sample.sizes)) > 1
    moments, observed = (
        shuffles.moments(comparison, _WARM_UP),
        comparison.scores([groups]),
    )
    centre, scale = _centre_and_scale(moments, centred)
    # Under a penalty, real changes leak a little into every pair, which shuffles cannot
    # show. If the ordinary scores are wider than shuffled ones, widen the errors too.
    leak = 1.0
    if comparison.penalised and len(scale) >= 150:
        leak = float(
            np.clip(bulk(observed.z).mean() / moments[3].mean(), 1, 1.2) ** 0.8
        )
    standard = (observed.z - centre) / scale
    observed = observed._replace(z=centre + standard * scale / leak, evidence=standard)
    calibration = shuffles.calibrate(
        comparison, observed, shuffles.count(199, len(scale)),
        centre=centre, scale=scale, nodes=sample.X.shape[1],
    )  # fmt: skip

    # Carry the tested scale back to the user's, along the chord between the groups.
    error, change = comparison.error(first, second), second.tested - first.tested
    values = np.array([first.value, second.value])
    if target.precision:
        slope = comparison.pairs(1 / networks.scale[0])
        values *= slope
    else:
        slope = 1 - first.value * second.value
        np.divide(
            second.value - first.value, change, out=slope, where=np.abs(change) > 1e-6
        )
    share = sample.y.mean()
    values += np.outer([share, share - 1], slope * centre * error)
    params, bse = slope * (change - centre * error), slope * error * scale * leak

    precisions = [
        g.solution.estimate / np.outer(g.deviation, g.deviation) for g in groups
    ]
    estimate = Estimate(
        params, values, networks.classifier(*precisions),
        max(g.penalty for g in groups),
        sum(g.solution.gap for g in groups), all(g.solution.converged for g in groups),
    )  # fmt: skip
    if not comparison.penalised:
        return Inference("inverse correlation matrices", estimate, bse, calibration)
    stretch = comparison.pairs(
        np.minimum(first.shrinkage * second.shrinkage, 1) ** -0.25
    )
    return Inference(
        "debiased graphical lassos", estimate, bse, calibration,
        far_params=params * stretch, far_bse=bse * stretch,
        limit=math.inf if target.precision else 2,
    )  # fmt: skip
