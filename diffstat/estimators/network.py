"""The generative route to a network difference: a graphical lasso per group."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from diffstat._typing import Array
from diffstat.estimators.base import Estimate, Estimator, largest_ratio, noise_ceiling
from diffstat.estimators.classifiers import Margins, QuadraticClassifier
from diffstat.estimators.precisions import edges, log_determinant, times
from diffstat.estimators.scores import (
    Ties,
    clip_spectrum,
    correlation,
    hermite_series,
    no_ties,
    normal_scores,
)
from diffstat.sample import Sample, basis, nonzero, residuals, squares
from diffstat.solvers.contract import PrecisionProblem, Solution
from diffstat.solvers.registry import Method

_KNOTS = 65
Solutions = tuple[Solution, Solution]


@dataclass(frozen=True)
class Target:
    """Which network is compared: precision or partial correlation; of ranks or not."""

    precision: bool = False
    ranks: bool = True


class Networks:
    """Both groups' rows, centred and scaled as the target asks.

    Each group's own spread scales partial correlations. One pooled spread scales
    precision matrices, where separate ones would make a sparse difference dense.
    """

    def __init__(self, sample: Sample, target: Target) -> None:
        self.sample, self.target = sample, target
        self.members = (~sample.y, sample.y)
        self.rows: Array = np.empty(sample.X.shape)
        self.covariates = _with_curves(sample) if target.ranks else sample.Z
        spread, series, loadings = [], [], []
        for member in self.members:
            X, directions = sample.X[member], basis(self.covariates[member])
            X = normal_scores(X) if target.ranks else X - X[0]
            self.rows[member] = left = residuals(X, directions)
            spread.append(squares(left) / len(X))
            series.append(hermite_series(X) if target.ranks else None)
            loadings.append(directions[:, 1:].T @ X / math.sqrt(len(X)))
        if target.precision:
            spread = 2 * [np.average(spread, axis=0, weights=sample.sizes)]
        self.scale = nonzero(np.sqrt(spread))
        self.rows /= self.scale[sample.y.astype(int)]
        self.ties: list[Ties | None] = [None, None]
        if any(terms is not None for terms in series):
            self.ties = [
                Ties(no_ties(sample.X.shape[1]) if terms is None else terms, loading)
                for terms, loading in zip(series, loadings, strict=True)
            ]

    def covariance(self, group: int) -> Array:
        ties = self.ties[group]
        if ties is None:
            return self._products(group)
        S = ties.latent(correlation(self._products(group)))
        S = clip_spectrum(S, self.sample.sizes[group])  # reusing the name frees memory
        return correlation(S)

    def _products(self, group: int) -> Array:
        rows = self.rows[self.members[group]]
        S = rows.T @ rows
        S /= len(rows)
        np.fill_diagonal(S, nonzero(S.diagonal()) if self.target.precision else 1)
        return S

    @cached_property
    def margins(self) -> Margins:
        """The margins for new rows. Both groups share the map, so its slope cancels."""
        X, Z = self.sample.X, self.sample.Z
        knots = scores = np.empty((X.shape[1], 0))
        if self.target.ranks:
            knots, X = _knots(X), normal_scores(X)
            scores = _knots(X)
        centre, adjustment, scale = [], [], []
        for member in self.members:
            rows, covariates = X[member] - X[member].mean(axis=0), Z[member]
            centred, units = (
                covariates - covariates.mean(axis=0),
                nonzero(Z.std(axis=0)),
            )
            slopes = np.linalg.pinv(centred / units, 1e-9) @ rows / units[:, None]
            adjustment.append(slopes)
            centre.append(X[member].mean(axis=0) - covariates.mean(axis=0) @ slopes)
            spread = np.sqrt(squares(rows - centred @ slopes) / len(rows))
            scale.append(np.where(spread > 1e-9 * X.std(axis=0), spread, 1))
        return Margins(
            knots, scores, np.array(centre), np.array(adjustment),
            self.scale if self.target.precision else np.array(scale),
        )  # fmt: skip

    def deviance_on(
        self, sample: Sample, own: Callable[[], Sequence[Array]]
    ) -> Callable[[Sequence[Array]], float]:
        """Both precision matrices' mean negative log-likelihood on these rows.

        ``own`` gives the covariances, in case they are the rows that were fitted.
        """
        if sample is self.sample:
            covariances = own()
        else:
            seen = self.margins.standardise(sample.X, sample.Z)
            groups = [seen[0][~sample.y], seen[1][sample.y]]
            covariances = [rows.T @ rows / max(len(rows), 1) for rows in groups]

        def deviance(precisions: Sequence[Array]) -> float:
            parts = [
                np.vdot(S, theta) - log_determinant(theta)
                for S, theta in zip(covariances, precisions, strict=True)
            ]
            return float(np.average(parts, weights=sample.sizes) / 2)

        return deviance

    def classifier(self, first: Array, second: Array) -> QuadraticClassifier:
        sizes = self.sample.sizes
        return QuadraticClassifier(
            math.log(sizes[1] / sizes[0]), self.margins, (first, second)
        )

    def in_units(self, precision: Array) -> Array:
        """The pairs of a standardised precision matrix, as the target's values."""
        if self.target.precision:
            return _scaled_pairs(precision, self.scale[0], 1)
        return partial_correlations(precision)

    def diagonal_in_units(self, precision: Array) -> Array:
        """The diagonal that completes those, if the target is the precision matrix."""
        values: Array = precision.diagonal() / self.scale[0] ** 2
        return values


def partial_correlations(precision: Array) -> Array:
    """One for each pair, in `upper`'s order."""
    return _scaled_pairs(precision, np.sqrt(precision.diagonal()), -1)


def _scaled_pairs(matrix: Array, scale: Array, sign: int) -> Array:
    """`upper`, over both variables' scales, with no copy of a mostly empty matrix."""
    p, (i, j) = len(matrix), edges(matrix)
    values = np.zeros(math.comb(p, 2))
    values[place_of(i, j, p)] = sign * matrix[i, j] / (scale[i] * scale[j])
    return values


def _knots(X: Array) -> Array:
    """Means of runs of sorted values, so that a saved file holds no one's own value."""
    count = min(_KNOTS, len(X) // 3)
    edges = np.linspace(0, len(X), count + 1).astype(int)
    ordered = np.sort(X.T, axis=1)
    means = np.add.reduceat(ordered, edges[:-1], axis=1) / np.diff(edges)
    # Rounding must not unsettle a run of equal values.
    return means.clip(ordered[:, edges[:-1]], ordered[:, edges[1:] - 1])


def _with_curves(sample: Sample) -> Array:
    """The covariates and, where rows allow, curves of the continuous ones.

    Normal scores bend the line between a variable and a skewed covariate, and a bend
    that two variables share would pass for an edge.
    """
    continuous = sample.Z[:, [len(np.unique(column)) > 7 for column in sample.Z.T]]
    if not continuous.size or min(sample.sizes) < 10 * (
        sample.Z.shape[1] + 3 * continuous.shape[1]
    ):
        return sample.Z
    scores = np.empty(continuous.shape)
    for member in (~sample.y, sample.y):
        scores[member] = normal_scores(continuous[member])
    return np.hstack([sample.Z, scores, scores**2, scores**3])


def upper(matrix: NDArray[Any]) -> NDArray[Any]:
    """The entries above the diagonal, row by row."""
    entries: NDArray[Any] = matrix[~np.tri(len(matrix), dtype=bool)]
    return entries


def place_of(rows: NDArray[Any], columns: NDArray[Any], p: int) -> NDArray[Any]:
    """Where these entries above the diagonal come in `upper`'s order."""
    places: NDArray[Any] = rows * (2 * p - 1 - rows) // 2 + columns - rows - 1
    return places


def pair_products(by_variable: Array) -> Array:
    """Each pair's product of its two variables' values, in `upper`'s order."""
    return upper(np.multiply.outer(by_variable, by_variable))


def pair_of(places: NDArray[Any], p: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The row and column of these places in `upper`'s order."""
    starts = place_of(np.arange(p), np.arange(p) + 1, p)
    rows = np.searchsorted(starts, places, side="right") - 1
    return rows, places - starts[rows] + rows + 1


class SubtractedGlassos(Estimator):
    """Both groups share one penalty, so that their networks are shrunk alike."""

    resolution: ClassVar[int] = 5

    def __init__(
        self,
        sample: Sample,
        method: Method,
        weights: Array | None,
        target: Target,
        threshold: float | None,
    ) -> None:
        self.sample, self.method, self.threshold = sample, method, threshold
        self.networks, self.weights = Networks(sample, target), weights
        self.candidates = math.comb(sample.X.shape[1], 2)
        self._kept: list[Array] = []

    def _covariances(self) -> list[Array]:
        """Both groups', kept from now on: a search over penalties reads them often."""
        self._kept = self._kept or [self.networks.covariance(g) for g in (0, 1)]
        return self._kept

    def theory_alpha(self) -> float:
        # A correlation's Fisher transform is close to normal.
        freedom = max(min(self.sample.sizes) - 3 - self.sample.Z.shape[1], 1)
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

    def loss_on(self, sample: Sample) -> Callable[[Solutions], float]:
        deviance = self.networks.deviance_on(sample, self._covariances)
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
        noise = self._noise(first, second, *pair_of(places, len(first)))
        params[places[np.abs(params[places]) <= noise]] = 0
        if self.networks.target.precision:
            before, after = map(self.networks.diagonal_in_units, (first, second))
            diagonal = after - before
            diagonal[np.abs(diagonal) <= self._noise(first, second, every, every)] = 0
        return Estimate(
            params, values, self.networks.classifier(first, second), alpha,
            sum(s.gap for s in solution), all(s.converged for s in solution), diagonal,
            None if diagonal is None else self.networks.scale[0],
        )  # fmt: skip

    def _noise(
        self, first: Array, second: Array, i: NDArray[Any], j: NDArray[Any]
    ) -> Array:
        """The threshold for these entries; by default, what noise seldom passes."""
        networks, sizes = self.networks, self.sample.sizes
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
            U = (U * U / nonzero(squares(U) / len(U))).T.copy()
            tails = np.empty(len(i))
            for k in range(0, len(i), 4096):
                part = slice(k, k + 4096)
                tails[part] = np.einsum("ij,ij->i", U[i[part]], U[j[part]]) / sizes[g]
            variance += level[g] ** 2 * np.maximum(tails, 1) / sizes[g]
            # An outlier that falls in either group wipes out its variable's edges.
            excess = np.maximum(squares(U.T) / sizes[g] - 3, 0) / sizes[g]
            outlying += excess[i] + excess[j]
            partial = precision[i, j] / np.sqrt(diagonals[g, i] * diagonals[g, j])
            size = np.maximum(size, np.abs(partial) * level[g])
        variance += outlying * size**2
        return noise_ceiling(max(len(i), len(first))) * np.sqrt(variance)
