"""Bayes factors for adding each variable to a logistic model, by Laplace's method.

A slope, per SD of its variable, has the moment prior: a normal density at zero, times
``precision * slope**2``. A plain normal prior would count negligible slopes as effects.
The extra factor is averaged over the posterior of the slope that is added.

References
----------
Johnson and Rossell (2012), "Bayesian model selection in high-dimensional settings",
Journal of the American Statistical Association 107, 649-660.

Tierney and Kadane (1986), "Accurate approximations for posterior moments and marginal
densities", Journal of the American Statistical Association 81, 82-86.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from diffstat._interrupt import checkpoint
from diffstat._typing import Array
from diffstat.inference.firth import RIDGE, FirthFit
from diffstat.inference.selection import SelectedLogit
from diffstat.solvers.ordering import largest

_NEGLIGIBLE = 8  # a log Bayes factor this far below the best has no say
_MOST_REFITTED = 64


def log_bayes_factors(scores: Array, information: Array, precision: float) -> Array:
    """Where the log-likelihood is quadratic in the slope that is added."""
    total = np.maximum(information, 0) + precision
    normal = (scores * scores / total - np.log(total / precision)) / 2
    return normal + _log_moment(scores / total, 1 / total, precision)


def _log_moment(slopes: Array, variances: Array, precision: float) -> Array:
    return np.log(precision * (slopes * slopes + variances))


class QuadraticEvidence:
    """From the fit of all the variables, where the rows are so many that it will do."""

    def __init__(self, fit: FirthFit, q: int, power: float, precision: float) -> None:
        self.information = power * np.linalg.inv(fit.root[:, q:].T @ fit.root[:, q:])
        self.scores, self.precision = self.information @ fit.coef[q:], precision

    def cost(self, size: int) -> float:
        return size * size * len(self.scores)

    def __call__(self, model: list[int]) -> Array:
        rows = self.information[model]
        explained = np.linalg.solve(
            rows[:, model] + self.precision * np.eye(len(model)), rows
        )
        return log_bayes_factors(
            self.scores - self.scores[model] @ explained,
            self.information.diagonal() - (rows * explained).sum(axis=0),
            self.precision,
        )


class _Modes(NamedTuple):
    coef: Array
    hessians: Array
    log_evidence: Array


class LogisticEvidence:
    """By one Newton step for every variable, and by a whole fit for the contenders.

    The likelihood is raised to a ``power``, which is below one if rows are dependent.
    """

    def __init__(
        self, selection: SelectedLogit, y: Array, power: float, precision: float
    ) -> None:
        self.selection, self.y = selection, y
        self.precision, self.power = precision, power
        self.latest = np.zeros(selection.width)  # slopes to start a fit from

    def cost(self, size: int) -> float:
        return len(self.y) * (size + 2) * (len(self.latest) + 100 * size)

    def __call__(self, model: list[int]) -> Array:
        read, base = self.selection.read, self.selection.base
        A, q = np.hstack([base, read(model)]), base.shape[1]
        start = np.concatenate([np.zeros(q), self.latest[model], [0]])
        without = self._modes(A, np.zeros((1, len(A))), start[None])
        coef, hessian = without.coef[0, :-1], without.hessians[0, :-1, :-1]
        self.latest[model], chance = coef[q:], expit(A @ coef)
        root = np.linalg.inv(np.linalg.cholesky(hessian))
        weights, left = self.power * chance * (1 - chance), self.y - chance
        fit = FirthFit(coef, root, weights, self.power * left, 0, True)
        added = self.selection.additions(A, fit)
        scores, information = added.slopes / added.variance, 1 / added.variance
        evidence = log_bayes_factors(scores, information, self.precision)
        evidence[model] = -np.inf

        # One step misjudges a large effect, and so the odds between its stand-ins.
        sizes = evidence - max(evidence.max() - _NEGLIGIBLE, 1)
        if len(best := largest(sizes, _MOST_REFITTED)):
            slopes = scores[best] / (information[best] + self.precision)
            others = coef - (root.T @ added.projections[:, best] * slopes).T
            refitted = self._modes(A, read(best).T, np.column_stack([others, slopes]))
            variances = np.linalg.inv(refitted.hessians)[:, -1, -1].astype(float)
            moment = _log_moment(refitted.coef[:, -1], variances, self.precision)
            evidence[best] = refitted.log_evidence - without.log_evidence + moment
        return evidence

    def _modes(self, A: Array, columns: Array, coef: Array) -> _Modes:
        """Newton's method for several models: ``A`` with each of these columns."""
        (n, d), q = A.shape, self.selection.base.shape[1]
        prior = np.repeat([RIDGE * n, self.precision], [q, d + 1 - q])
        step, best = np.zeros(coef.shape), np.full(len(coef), -np.inf)
        hessians = np.empty((len(coef), d + 1, d + 1))
        for _ in range(100):
            checkpoint()
            odds = coef[:, :d] @ A.T + coef[:, d:] * columns
            chance = expit(odds)
            likely = np.where(self.y > 0, chance, 1 - chance).clip(1e-300)
            height = self.power * np.log(likely).sum(axis=1) - coef**2 @ prior / 2
            if (overshot := height < best - 1e-6).any():
                step[overshot] /= 2
                coef = coef - step * overshot[:, None]
                continue
            best, left = height, self.power * (self.y - chance)
            weights = self.power * chance * (1 - chance)
            weighted = weights * columns
            hessians[:, :d, :d] = (A.T * weights[:, None]) @ A
            hessians[:, d, :d] = hessians[:, :d, d] = weighted @ A
            hessians[:, d, d] = (weighted * columns).sum(axis=1)
            hessians += np.diag(prior)
            slope = np.column_stack([left @ A, (left * columns).sum(1)]) - coef * prior
            step = np.linalg.solve(hessians, slope[..., None])[..., 0]
            coef, gain = coef + step, (step * slope).sum(axis=1) / 2
            if gain.max() < 0.01:
                break
        return _Modes(coef, hessians, best + gain - np.linalg.slogdet(hessians)[1] / 2)


Evidence = LogisticEvidence | QuadraticEvidence
