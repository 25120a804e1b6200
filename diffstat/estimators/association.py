"""The first step of every network: a group's correlations, given ranks and ties."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from diffstat._arrays import basis, nonzero, residuals, squares
from diffstat._ext import network as kernel
from diffstat._typing import Array, Mask
from diffstat.estimators.scores import (
    clip_spectrum,
    correlation,
    hermite_series,
    latent_correlations,
    normal_scores,
)
from diffstat.study import Study


@dataclass(frozen=True)
class Target:
    """Which network is compared: precision or partial correlation; of ranks or not."""

    precision: bool = False
    ranks: bool = True


class Association:
    """Standardises and correlates the rows of a group, real or shuffled.

    Attributes
    ----------
    values : ndarray of shape (p, n)
        Each group's own normal scores, or the raw values made fit to be mixed.
    unit : ndarray of shape (p,)
        What one of those is in the data's units, if precision matrices are compared.
    series : ndarray or None
        If there are ties, each group's `hermite_series`.
    reliability : ndarray of shape (2, p)
        Each score's correlation with its latent normal; one without ties.
    rows : ndarray of shape (n, p)
        The observed residuals over ``scale``, which has a row for each group. Each
        group's own spread scales partial correlations. One pooled spread scales
        precision matrices, where separate ones would make a sparse difference dense.
    """

    def __init__(self, study: Study, target: Target) -> None:
        self.study, self.target, self.members = study, target, study.members
        self.covariates = with_curves(study) if target.ranks else study.Z
        n, p = study.X.shape
        self.values, self.unit = np.empty((p, n)), np.ones(p)
        self.series: Array | None = None
        self.reliability, factors = np.ones((2, p)), np.ones((2, p))
        if target.ranks:
            self._score()
        else:
            factors = self._align()

        self.rows: Array = np.empty((n, p))
        self.loadings, spread = [], []
        for g, member in enumerate(self.members):
            X = np.empty((p, study.sizes[g]))
            deviation, loadings = self.standardise(g, member, None, X, None)
            self.rows[member] = X.T
            self.loadings.append(loadings)
            spread.append(deviation * factors[g])
        self.scale = nonzero(np.array(spread))
        if target.precision:
            self.scale[:] = nonzero(
                np.average(np.square(spread), 0, study.sizes) ** 0.5
            )
            self.rows *= (spread / self.scale)[study.group]

    def _score(self) -> None:
        series = []
        for member in self.members:
            scores = normal_scores(self.study.X[member])
            self.values[:, member] = scores.T
            series.append(hermite_series(scores))
        self.reliability = np.array(series)[:, 0]
        if (self.reliability < 1).any() and len(self.values) > 1:
            self.series = np.array(series)

    def _align(self) -> Array:
        """Take out each group's own location and, for correlations, its own spread.

        Returns what each group's values were divided by.
        """
        groups = [
            residuals(X - X[0], basis(self.covariates[member]))
            for member in self.members
            for X in [self.study.X[member]]
        ]
        self.unit = nonzero(np.sqrt(sum(map(squares, groups)) / len(self.study.X)))
        factors = np.array([self.unit, self.unit])
        if not self.target.precision:
            factors[1] *= spread_ratio(*groups)
        for member, left, factor in zip(self.members, groups, factors, strict=True):
            self.values[:, member] = (left / factor).T
        return factors

    @cached_property
    def _sorted_scores(self) -> list[Array]:
        """Each group's margins, with the spare last entry that the kernel writes to."""
        margins = [
            np.sort(self.values.compress(member, axis=1)) for member in self.members
        ]
        return [np.pad(scores, ((0, 0), (0, 1))) for scores in margins]

    @cached_property
    def penalty_weights(self) -> Array | None:
        """Ties add noise to a correlation, which calls for a larger penalty.

        Both groups get the worse one's, or their networks would be shrunk unalike.
        """
        worse = self.reliability.min(axis=0)
        return None if self.series is None else 1 / np.outer(worse, worse)

    def standardise(
        self, g: int, member: Mask, order: Any, X: NDArray[Any], S: Any
    ) -> tuple[Array, Array]:
        """Write the rows' unit-variance residuals into X, and correlations into S.

        With an ``order`` of all the rows, the members first get group ``g``'s sorted
        scores in that order. Returns the residuals' standard deviations, and the
        scores' correlations with orthonormal covariates.
        """
        directions = np.ascontiguousarray(basis(self.covariates[member]).T)
        source = self.values if order is None else self._sorted_scores[g]
        deviation, loadings = kernel.standardise(
            source, order, member.view(np.uint8), directions, X, S
        )
        return deviation, loadings[1:]

    def _unclipped(self, g: int) -> Array:
        rows = self.rows[self.members[g]]
        S = rows.T @ rows
        S /= len(rows)
        np.fill_diagonal(S, nonzero(S.diagonal()) if self.target.precision else 1)
        if self.series is None:
            return S
        return latent_correlations(correlation(S), self.series[g], self.loadings[g])

    def covariance(self, g: int) -> Array:
        """That of a group's `rows` or, with ties, its latent correlations."""
        if self.series is None:
            return self._unclipped(g)
        return correlation(clip_spectrum(self._unclipped(g), self.study.sizes[g]))

    def correlations(self, g: int) -> Array:
        return correlation(self.covariance(g))

    def pooled_correlations(self) -> Array:
        """Both groups' correlations, each weighted by its information.

        With these weights the average is uncorrelated with the difference. Clipping
        weakens correlations, so it comes last, when there is least noise to clip.
        """
        pooled, total = np.zeros((2, *2 * [len(self.values)]))
        for g, n in enumerate(self.study.sizes):
            weight = n * np.outer(self.reliability[g], self.reliability[g]) ** 2
            pooled += weight * self._unclipped(g)
            total += weight
        return correlation(clip_spectrum(pooled / total, len(self.rows)))


def padded(n: int) -> int:
    return -(-n // 16) * 16


def spread_ratio(first: Array, second: Array) -> Array:
    """The second group's spread over the first's, by their central 70%.

    Standard deviations would not do: one outlier shrinks all the other values of its
    group, and shuffles would then mix two scales where the data have one.
    """
    low, high = (
        np.ptp(np.quantile(X, [0.15, 0.85], axis=0), axis=0) for X in (first, second)
    )
    # A variable that is mostly one value has no such spread, and keeps its own units.
    usable = np.minimum(low, high) > 1e-9 * np.minimum(first.std(0), second.std(0))
    ratio: Array = np.divide(high, low, out=np.ones(len(low)), where=usable)
    return ratio


def with_curves(study: Study) -> Array:
    """The covariates and, where rows allow, curves of the continuous ones.

    Normal scores bend the line between a variable and a skewed covariate, and a bend
    that two variables share would pass for an edge.
    """
    continuous = study.Z[:, [len(np.unique(column)) > 7 for column in study.Z.T]]
    if not continuous.size or min(study.sizes) < 10 * (
        study.Z.shape[1] + 3 * continuous.shape[1]
    ):
        return study.Z
    scores = np.empty(continuous.shape)
    for member in study.members:
        scores[member] = normal_scores(continuous[member])
    return np.hstack([study.Z, scores, scores**2, scores**3])
