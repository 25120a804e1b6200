"""Both groups' rows and covariances, as every route to a network needs them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from diffstat._typing import Array
from diffstat.estimators.classifiers import Margins, QuadraticClassifier
from diffstat.estimators.precisions import edges, log_determinant
from diffstat.estimators.scores import (
    Ties,
    clip_spectrum,
    correlation,
    hermite_series,
    no_ties,
    normal_scores,
)
from diffstat.estimators.triangle import place_of
from diffstat.sample import Sample, basis, nonzero, residuals, squares

_KNOTS = 65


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
            centred = covariates - covariates.mean(axis=0)
            units = nonzero(Z.std(axis=0))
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
