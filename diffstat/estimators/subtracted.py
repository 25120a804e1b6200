"""The generative route to a network difference: a graphical lasso per group."""

import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from diffstat._arrays import nonzero, squares
from diffstat._typing import Array
from diffstat.estimators.association import Target
from diffstat.estimators.base import Estimate, Estimator, largest_ratio, noise_ceiling
from diffstat.estimators.network import Networks, partial_correlations
from diffstat.estimators.precisions import edges, times
from diffstat.estimators.triangle import edge_of
from diffstat.solvers.contract import PrecisionProblem, Solution
from diffstat.solvers.registry import Method
from diffstat.study import Study

Solutions = tuple[Solution, Solution]


class SubtractedGlassos(Estimator):
    """Both groups share one penalty, so that their networks are shrunk alike."""

    resolution: ClassVar[int] = 5

    def __init__(
        self,
        study: Study,
        method: Method,
        weights: Array | None,
        target: Target,
        threshold: float | None,
    ) -> None:
        self.study, self.method, self.threshold = study, method, threshold
        self.networks, self.weights = Networks(study, target), weights
        self.candidates = math.comb(study.X.shape[1], 2)
        self._kept: list[Array] = []

    def _covariances(self) -> list[Array]:
        """Both groups', kept from now on: a search over penalties reads them often."""
        self._kept = self._kept or [self.networks.covariance(g) for g in (0, 1)]
        return self._kept

    def theory_alpha(self) -> float:
        # A correlation's Fisher transform is close to normal.
        freedom = max(min(self.study.sizes) - 3 - self.study.Z.shape[1], 1)
        return math.tanh(noise_ceiling(self.candidates) / math.sqrt(freedom))

    def largest_alpha(self) -> float:
        return max(
            largest_ratio(np.triu(S, 1), self.weights) for S in self._covariances()
        )

    def path(self, alphas: list[float]) -> Iterator[Solutions]:
        def solve(S: Array) -> Iterator[Solution]:
            return self.method.path(PrecisionProblem(S, self.weights), alphas)

        if len(alphas) > 1 or self._kept:
            yield from zip(*map(solve, self._covariances()), strict=True)
            return
        # One group's covariance and solver are gone before the other's are made.
        first = next(solve(self.networks.covariance(0)))
        yield first, next(solve(self.networks.covariance(1)))

    def loss_on(self, study: Study) -> Callable[[Solutions], float]:
        deviance = self.networks.deviance_on(study, self._covariances)
        return lambda solutions: deviance([s.estimate for s in solutions])

    def ranking_alphas(self) -> list[float]:
        # The edges that enter first are the strongest, not those that differ most.
        return [self.theory_alpha() / 2]

    def strengths(self, solution: Solutions) -> Array:
        first, second = (partial_correlations(s.estimate) for s in solution)
        return np.abs(second - first)

    def count(self, solution: Solutions) -> int:
        return sum(len(edges(s.estimate)[0]) for s in solution)

    def estimate(self, solution: Solutions, alpha: float) -> Estimate:
        first, second = (s.estimate for s in solution)
        values = np.empty((2, self.candidates))
        values[0] = self.networks.in_units(first)
        values[1] = self.networks.in_units(second)
        params, diagonal = values[1] - values[0], None
        places, every = np.flatnonzero(params != 0), np.arange(len(first))
        noise = self._noise(first, second, *edge_of(places, len(first)))
        params[places[np.abs(params[places]) <= noise]] = 0
        if self.networks.target.precision:
            before, after = map(self.networks.diagonal_in_units, (first, second))
            diagonal = after - before
            diagonal[np.abs(diagonal) <= self._noise(first, second, every, every)] = 0
        return Estimate(
            params, values, self.networks.classifier(first, second), alpha,
            sum(s.gap for s in solution), all(s.converged for s in solution), diagonal,
            None if diagonal is None else self.networks.scale[0],
            tied=self.networks.series is not None,
        )  # fmt: skip

    def _noise(
        self, first: Array, second: Array, i: NDArray[Any], j: NDArray[Any]
    ) -> Array:
        """The threshold for these entries; by default, what noise seldom passes."""
        networks, sizes = self.networks, self.study.sizes
        diagonals = np.array([first.diagonal(), second.diagonal()])
        level: Array = np.ones((2, len(i)))
        if networks.target.precision:
            units = np.sqrt(diagonals) / networks.scale
            level = units[:, i] * units[:, j]
        if self.threshold is not None:
            return np.asarray(self.threshold * level.mean(axis=0))
        variance, outlying, size = np.zeros((3, len(i)))
        for g, precision in enumerate((first, second)):
            # Heavy tails make an entry noisier than it would be in Gaussian data.
            U = times(networks.rows[networks.members[g]], precision)
            widening = np.ones(len(i))
            if self.study.clustered:
                effect = np.sqrt(networks.design_effect(g, U))
                widening *= effect[i] * effect[j]
            if networks.gaps:
                widening *= networks.gaps[g].inflation[i, j]
            U = (U * U / nonzero(squares(U) / len(U))).T.copy()
            tails = np.empty(len(i))
            for k in range(0, len(i), 4096):
                part = slice(k, k + 4096)
                tails[part] = np.einsum("ij,ij->i", U[i[part]], U[j[part]]) / sizes[g]
            variance += level[g] ** 2 * np.maximum(tails, 1) * widening / sizes[g]
            # An outlier that falls in either group wipes out its variable's edges.
            excess = np.maximum(squares(U.T) / sizes[g] - 3, 0) / sizes[g]
            outlying += excess[i] + excess[j]
            partial = precision[i, j] / np.sqrt(diagonals[g, i] * diagonals[g, j])
            size = np.maximum(size, np.abs(partial) * level[g])
        variance += outlying * size**2
        count, freedom = max(len(i), len(first)), self.study.exchange.freedom
        return noise_ceiling(count, freedom) * np.sqrt(variance)
