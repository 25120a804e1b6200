"""Tests of conditional log-odds ratios, for any number of variables.

With ten rows of the smaller group to a variable, all are fitted together. Otherwise a
small model is chosen by forward selection, and each variable is tested given that
model. Fits use Firth's penalty, which removes most bias and survives separation.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from diffstat._arrays import nonzero, squares
from diffstat._ext import logistic as kernel
from diffstat._interrupt import checkpoint
from diffstat._typing import Array, Labels
from diffstat.diagnostics.power import LOGIT_ROWS_PER_VARIABLE
from diffstat.estimators.base import Estimate
from diffstat.estimators.classifiers import LinearClassifier
from diffstat.estimators.logit import group_means
from diffstat.inference import pooling
from diffstat.inference.calibration import calibrate
from diffstat.inference.draws import Sampler, Scores, shuffles
from diffstat.inference.record import Inference
from diffstat.solvers.ordering import first_largest
from diffstat.study import Study
from diffstat.study.adjusted import Adjusted

_TOL, _SHUFFLED_TOL = 1e-3, 0.05
_SCORES = 10_000  # in the pooled null; few variables need more shuffles to fill it
# A slope's prior SD is 4 per SD. Without it, a separating variable leaves weight on so
# few rows that any other could pass for it.
_PRIOR = 1 / 16
_RIDGE = 1e-8  # per row: duplicate columns get huge standard errors, not infinite ones


class _Fit(NamedTuple):
    coef: Array
    root: Array  # root.T @ root is the coefficients' covariance
    weights: Array
    residual: Array  # with Firth's correction
    likelihood: float
    converged: bool


def firth(A: Array, y: Array, start: Array, prior: Array, tol: float) -> _Fit:
    """Maximise the log-likelihood plus half the log-determinant of the information.

    ``prior`` holds the precisions of normal priors at zero. It stops when the next step
    is ``tol`` standard errors long.
    """
    ridge = np.diag(prior + _RIDGE * len(A))
    coef, step, best, converged = start, 0 * start, -math.inf, False
    for _ in range(200):
        checkpoint()
        odds = A @ coef
        chance = expit(odds)
        weights = chance * (1 - chance)
        weighted = A * np.sqrt(weights)[:, None]
        factor = np.linalg.cholesky(weighted.T @ weighted + ridge)
        likelihood = float(y @ odds - np.logaddexp(0, odds).sum())
        objective = likelihood + np.log(factor.diagonal()).sum() - prior @ coef**2 / 2
        if objective < best - 1e-9 * abs(best):
            step = step / 2
            coef = coef - step
            continue
        best, root = objective, np.linalg.inv(factor)
        residual = y - chance + squares(root @ weighted.T) * (0.5 - chance)
        score = root @ (A.T @ residual - prior * coef)
        converged = bool(score @ score < tol * tol)
        fit = _Fit(coef, root, weights, residual, likelihood, converged)
        if converged:
            break
        step = root.T @ score
        coef = coef + step
    return fit


class _Tests(NamedTuple):
    params: Array
    bse: Array
    wald_bse: Array
    marginal: Array  # scores given only the covariates
    chosen: list[int]
    converged: bool


class SelectedLogit:
    """The `Statistic` of log-odds. With pairs, the logit is conditional."""

    def __init__(self, study: Study) -> None:
        (X, Z), exchange = study.contrasts(), study.exchange
        (n, p), self.rows = X.shape, exchange.rows
        self.X = Adjusted(np.asfortranarray(X), Z, exchange.intercept)
        self.base = self.X.directions * math.sqrt(n)
        self.scale, self.tol = nonzero(self.X.spread), _TOL
        events = n // 2 if exchange.paired else min(study.sizes)
        self.complete = events >= LOGIT_ROWS_PER_VARIABLE * (p + Z.shape[1])
        self.prior = 0 if self.complete else _PRIOR
        self.most = min(p, max(events // 4, 1), 200)
        self.light = n * p * (p if self.complete else 4) < 500_000
        self.batch = min(max(2**22 // (n * p), 1), 25)

    def _fit(self, y: Array, chosen: list[int], start: Array) -> tuple[Array, _Fit]:
        A = np.hstack([self.base, self.X.read(chosen)])
        prior = np.repeat([0, self.prior], [self.base.shape[1], len(chosen)])
        return A, firth(A, y, start, prior, self.tol)

    def _additions(self, A: Array, fit: _Fit) -> tuple[Array, Array, Array]:
        """Each variable's one-step slope, variance and projection, if added alone."""
        X, vectors = self.X, np.vstack([fit.residual, fit.root @ (A.T * fit.weights)])
        sums = kernel.addition_sums(
            X.X, X.origin, X.directions, X.loadings, X.factor, vectors, fit.weights
        )
        products = sums[1:]
        information = sums[0] - squares(products[1:])
        variance = 1 / np.maximum(information, _RIDGE * len(A))
        return (
            products[0] * variance * (information > _RIDGE * len(A) * 3),
            variance,
            products[1:],
        )

    def test(self, labels: Labels) -> _Tests:
        y = labels[self.rows].astype(float)
        (n, p), q = self.X.X.shape, self.base.shape[1]
        chosen: list[int] = []
        start = self.base.mean(axis=0) * math.log((y.sum() + 0.5) / (n - y.sum() + 0.5))
        A, fit = self._fit(y, chosen, start * (self.base.std(axis=0) < 1e-9))
        params, variance, projections = self._additions(A, fit)
        marginal = params / np.sqrt(variance)
        if self.complete:
            chosen = list(range(p))
            A, fit = self._fit(y, chosen, np.append(fit.coef, np.zeros(p)))
        while len(chosen) < self.most and not self.complete:
            z = np.abs(params) / np.sqrt(variance)
            z[chosen] = 0
            # Lenient, as leaving a cause out does more harm than letting noise in.
            if z.max() < -ndtri(min(max(0.5, len(chosen) / 10) / p, 0.3) / 2):
                break
            chosen.append(first_largest(z))
            A, fit = self._fit(y, chosen, np.append(fit.coef, 0))
            params, variance, projections = self._additions(A, fit)

        own = np.array([fit.coef[q:], squares(fit.root)[q:]])
        gain = np.array([self._gain(y, chosen, fit, k) for k in range(len(chosen))])
        if chosen and not self.complete:
            own = _against_rivals(own, fit, q, chosen, params, variance, projections)
        params[chosen], variance[chosen] = own
        wald_bse = np.sqrt(variance)
        bse = wald_bse.copy()
        # Past a score of six there is nothing left to decide, so Wald's errors stand.
        bse[chosen] = np.clip(
            np.abs(params[chosen]) / 6, bse[chosen] / gain, bse[chosen]
        )
        return _Tests(params, bse, wald_bse, marginal, chosen, fit.converged)

    def _gain(self, y: Array, chosen: list[int], fit: _Fit, k: int) -> float:
        """The likelihood ratio's score over Wald's, which understates large effects."""
        place = self.base.shape[1] + k
        wald = abs(fit.coef[place]) / np.linalg.norm(fit.root[:, place])
        large = (
            wald > max(1, 0.3 * math.sqrt(fit.weights.sum()))
            or abs(fit.coef[place]) > 3
        )
        if not large or (wald > 6 and self.complete):
            return 1.0
        _, without = self._fit(
            y, chosen[:k] + chosen[k + 1 :], np.zeros(len(fit.coef) - 1)
        )
        ratio = math.sqrt(max(2 * (fit.likelihood - without.likelihood), 0))
        return float(max(ratio / wald, 1))

    def __call__(self, labels: Labels, rng: object = None) -> Scores:
        tests = [self.test(row) for row in labels]
        return Scores(
            np.array([t.params / t.bse for t in tests]),
            np.array([t.marginal for t in tests]),
        )


def _against_rivals(
    own: Array,
    fit: _Fit,
    q: int,
    chosen: list[int],
    slopes: Array,
    variance: Array,
    projections: Array,
) -> Array:
    """Add to the model, for each chosen variable, the rival that weakens it most.

    Selection may have picked a stand-in for the real cause. Rivals are the variables
    left out that are correlated with the chosen one beyond chance.
    """
    overlap = (fit.root.T @ projections)[q:]
    overlap[:, chosen] = 0
    inflation = overlap * overlap * variance / own[1, :, None]
    rows = fit.weights.sum() ** 2 / (fit.weights @ fit.weights)
    rival = inflation / (1 + inflation) > min(2 * math.log(len(slopes)) / rows, 0.12)
    coef = own[0, :, None] - rival * overlap * slopes
    spread = own[1, :, None] * (1 + rival * inflation)
    sign = np.sign(own[0, :, None])
    coef = sign * np.maximum(sign * coef, 0)
    worst = np.arange(len(chosen)), (coef * coef / spread).argmin(axis=1)
    return np.array([coef[worst], spread[worst]])


def infer_logit(study: Study, sampler: Sampler) -> Inference:
    """Estimate and test each variable's log-odds ratio, given the others."""
    selection = SelectedLogit(study)
    tests = selection.test(study.exchange.group)
    selection.tol = _SHUFFLED_TOL
    observed = Scores((tests.params / tests.bse)[None], tests.marginal[None])
    exchange, p = study.exchange, study.X.shape[1]
    null = shuffles(selection, exchange, sampler.count(min(_SCORES / p, 999)))
    standard = pooling.Standard(np.zeros(p))
    calibration = calibrate(
        observed, pooling.tallies([null], None, sampler, standard, 0), standard,
        fdr=sampler.fdr, least_pvalue=exchange.least_pvalue(), at_least_normal=True,
    )  # fmt: skip
    name = "Firth logit" if selection.complete else "post-selection Firth logit"
    estimate = Estimate(
        tests.params / selection.scale, group_means(study),
        _classifier(study, tests.chosen), converged=tests.converged,
    )  # fmt: skip
    return Inference(
        name, estimate, tests.bse / selection.scale, calibration,
        far_bse=tests.wald_bse / selection.scale,
    )  # fmt: skip


def _classifier(study: Study, chosen: list[int]) -> LinearClassifier:
    """The chosen model, fitted to the rows as they are."""
    columns = np.hstack([study.X[:, chosen], study.Z])
    mean, scale = columns.mean(axis=0), nonzero(columns.std(axis=0))
    A = np.column_stack([np.ones(len(columns)), (columns - mean) / scale])
    prior = np.append(0, np.full(columns.shape[1], _PRIOR))
    coef = firth(A, study.y.astype(float), np.zeros(A.shape[1]), prior, _TOL).coef
    fitted, k = coef[1:] / scale, len(chosen)
    centre, slopes = np.zeros((2, study.X.shape[1]))
    centre[chosen], slopes[chosen] = mean[:k], fitted[:k]
    return LinearClassifier(
        float(coef[0] - mean[k:] @ fitted[k:]), centre, slopes, fitted[k:]
    )
