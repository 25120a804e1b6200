"""The discriminative route: l1 logistic regression."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from diffstat._typing import Array
from diffstat.estimators.base import Estimate, Estimator, largest_ratio, noise_level
from diffstat.estimators.classifiers import LinearClassifier
from diffstat.sample import Sample, basis, nonzero, residuals, squares
from diffstat.solvers._checks import NoOptimumError
from diffstat.solvers.contract import LogisticProblem, Solution
from diffstat.solvers.registry import Method


def group_means(sample: Sample) -> Array:
    """A row of means for each group."""
    members = np.array([~sample.y, sample.y], float)
    means: Array = members / members.sum(axis=1, keepdims=True) @ sample.X
    return means


def _spread(X: Array) -> Array:
    """Standard deviations, without a centred copy of a large matrix."""
    mean, step = X.mean(axis=0), 2**20 // X.shape[1] + 1
    total = sum(squares(X[k : k + step] - mean) for k in range(0, len(X), step))
    return np.sqrt(total / len(X))


class LogisticLasso(Estimator):
    """Penalising each slope by its variable's spread standardises without a copy."""

    def __init__(self, sample: Sample, method: Method, weights: Array | None) -> None:
        self.sample, self.method, self.candidates = sample, method, sample.X.shape[1]
        self.scale = nonzero(_spread(sample.X))
        self.weights = self.scale * (1 if weights is None else weights)
        self.problem = LogisticProblem(
            _with_covariates(sample),
            sample.y.astype(float),
            np.append(self.weights, np.zeros(sample.Z.shape[1])),
        )

    def theory_alpha(self) -> float:
        sample, y = self.sample, self.sample.y
        left = np.ones(self.candidates)
        if sample.pairs is not None or sample.Z.size:
            # What subjects or covariates explain adds no noise to the gradient.
            X, Z, _ = sample.unrelated_rows()
            unexplained = squares(residuals(X, basis(Z, sample.pairs is None)))
            left = (
                np.sqrt(unexplained / len(y) / (1 + (sample.pairs is not None)))
                / self.scale
            )
        return noise_level(left * math.sqrt(y.var() / len(y)))

    def largest_alpha(self) -> float:
        y = self.sample.y
        return largest_ratio((y - y.mean()) @ self.sample.X / len(y), self.weights)

    def path(self, alphas: list[float]) -> Iterator[Solution]:
        try:
            return iter(list(self.method.path(self.problem, alphas)))
        except NoOptimumError:
            if not self.sample.Z.size or min(alphas) == 0:
                raise
        # A covariate's level lies in one group, so its slope has no limit. A trace of
        # penalty holds it where those rows no longer affect the other slopes.
        trace = 1e-7 / min(alphas) * nonzero(_spread(self.sample.Z))
        return self.method.path(
            replace(self.problem, weights=np.append(self.weights, trace)), alphas
        )

    def strengths(self, solution: Solution) -> Array:
        return np.abs(solution.estimate[: self.candidates]) * self.scale

    def loss_on(self, sample: Sample) -> Callable[[Solution], float]:
        sign = 1 - 2.0 * sample.y

        def loss(solution: Solution) -> float:
            odds = self._classifier(solution).log_odds(sample.X, sample.Z)
            return float(np.logaddexp(0, sign * odds).mean())

        return loss

    def count(self, solution: Solution) -> int:
        return int(np.count_nonzero(solution.estimate[: self.candidates]))

    def estimate(self, solution: Solution, alpha: float) -> Estimate:
        classifier = self._classifier(solution)
        return Estimate(
            classifier.slopes, group_means(self.sample), classifier,
            alpha, solution.gap, solution.converged, scale=self.scale,
        )  # fmt: skip

    def _classifier(self, solution: Solution) -> LinearClassifier:
        p, slopes = self.candidates, solution.estimate
        return LinearClassifier(solution.intercept, np.zeros(p), slopes[:p], slopes[p:])


def _with_covariates(sample: Sample) -> Array:
    return np.hstack([sample.X, sample.Z]) if sample.Z.size else sample.X
