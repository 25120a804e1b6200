"""Both groups' rows and covariances, as every route to a network needs them."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from diffstat._arrays import basis, nonzero, same_counts, squares
from diffstat._typing import Array, Indices
from diffstat.estimators.association import Association
from diffstat.estimators.classifiers import Margins, QuadraticClassifier
from diffstat.estimators.precisions import (
    Matrix,
    compact,
    edges,
    inner,
    log_determinant,
)
from diffstat.estimators.scores import normal_scores
from diffstat.estimators.triangle import laid_out, place_of
from diffstat.study import Study
from diffstat.study.least_squares import filled_by_fit

_KNOTS = 65


class Networks(Association):
    """Both groups' association, with what turns their networks into results."""

    @cached_property
    def margins(self) -> Margins:
        """The margins for new rows. Both groups share the map, so its slope cancels."""
        X, Z = self.study.X, self.study.Z
        knots = scores = np.empty((X.shape[1], 0))
        if self.target.ranks:
            knots, X = _knots(X), normal_scores(X)
            scores = _knots(X)
        centre, adjustment, scale = [], [], []
        overall = np.nan_to_num(X - np.fmax.reduce(X, axis=0)).std(axis=0)
        for g, member in enumerate(self.members):
            own, covariates = X[member], Z[member]
            counts = self.gaps[g].counts if self.gaps else self.study.sizes[g]
            if self.gaps:
                own = filled_by_fit(own, basis(covariates))
            rows = own - own.mean(axis=0)
            centred = covariates - covariates.mean(axis=0)
            units = nonzero(Z.std(axis=0))
            slopes = np.linalg.pinv(centred / units, 1e-9) @ rows / units[:, None]
            adjustment.append(slopes)
            centre.append(own.mean(axis=0) - covariates.mean(axis=0) @ slopes)
            spread = np.sqrt(squares(rows - centred @ slopes) / nonzero(counts))
            scale.append(np.where(spread > 1e-9 * overall, spread, 1))
        return Margins(
            knots, scores, np.array(centre), np.array(adjustment),
            self.scale if self.target.precision else np.array(scale),
        )  # fmt: skip

    def deviance_on(
        self, study: Study, own: Callable[[], Sequence[Array]]
    ) -> Callable[[Sequence[Matrix]], float]:
        """Both precision matrices' mean negative log-likelihood on these rows.

        ``own`` gives the covariances, in case they are the rows that were fitted.
        """
        if study is self.study:
            covariances = own()
        else:
            seen = self.margins.standardise(study.X, study.Z)
            groups = [seen[0][~study.y], seen[1][study.y]]
            covariances = list(map(_mean_products, groups))

        def deviance(precisions: Sequence[Matrix]) -> float:
            parts = [
                inner(S, theta) - log_determinant(theta)
                for S, theta in zip(covariances, precisions, strict=True)
            ]
            return float(np.average(parts, weights=study.sizes) / 2)

        return deviance

    def whole_rows(self, g: int) -> Array:
        """A group's `rows`, for a solver that cannot be told of gaps.

        They are the nearest table to those that has the group's `covariance`, as far as
        so many rows can (the orthogonal Procrustes problem).
        """
        rows = self.rows[self.members[g]]
        if not self.gaps:
            return rows
        values, vectors = np.linalg.eigh(self.covariance(g))
        root = (vectors * np.sqrt(values.clip(0)))[:, 1 - len(rows) :]
        left, _, right = np.linalg.svd(rows @ root, full_matrices=False)
        whole: Array = math.sqrt(len(rows)) * left @ right @ root.T
        return whole

    def design_effect(self, g: int, rows: Array) -> Array:
        """By variable: a factor by which clusters widen the errors of its products.

        It is that of its square. For Gaussian clusters the geometric mean of two of
        these bounds that of the two variables' product (by Cauchy and Schwarz).
        """
        terms = rows * rows
        terms -= terms.mean(axis=0)
        return np.maximum(self.study.exchange.design_effect(terms, self.members[g]), 1)

    def classifier(self, first: Matrix, second: Matrix) -> QuadraticClassifier:
        sizes, precisions = self.study.sizes, (compact(first), compact(second))
        return QuadraticClassifier(
            math.log(sizes[1] / sizes[0]), self.margins, precisions
        )

    def edges_in_units(self, precision: Matrix) -> tuple[Indices, Array]:
        """The places of a standardised matrix's edges, and the target's values."""
        if self.target.precision:
            return _scaled_edges(precision, self.scale[0], 1)
        return partial_correlations(precision)

    def in_units(self, precision: Matrix) -> Array:
        """Those values for every pair."""
        return laid_out(*self.edges_in_units(precision), math.comb(len(self.values), 2))

    def diagonal_in_units(self, precision: Matrix) -> Array:
        """The diagonal that completes those, if the target is the precision matrix."""
        return np.asarray(precision.diagonal() / self.scale[0] ** 2)


def _mean_products(rows: Array) -> Array:
    """Each pair's; with gaps, over as many rows as would have both by chance."""
    present = ~np.isnan(rows)
    if present.all():
        return rows.T @ rows / max(len(rows), 1)
    rows, ones = np.where(present, rows, 0), present.astype(float)
    shares = nonzero(ones.mean(axis=0))
    products: Array = rows.T @ rows / len(rows) / np.outer(shares, shares)
    np.fill_diagonal(products, products.diagonal() * shares)
    return products


def partial_correlations(precision: Matrix) -> tuple[Indices, Array]:
    """The places of the edges, in `upper`'s order, and their partial correlations."""
    return _scaled_edges(precision, np.sqrt(precision.diagonal()), -1)


def _scaled_edges(matrix: Matrix, scale: Array, sign: int) -> tuple[Indices, Array]:
    i, j, values = edges(matrix)
    return place_of(i, j, len(scale)), sign * values / (scale[i] * scale[j])


def _knots(X: Array) -> Array:
    """Means of runs of sorted values, so that a saved file holds no one's own value."""
    count = max(min(_KNOTS, len(X) // 3), 1)
    if np.isnan(X.min(initial=0)):
        knots = np.zeros((X.shape[1], count))
        for columns, values in same_counts(X):
            if len(values):
                own = _knots(values)
                knots[columns] = np.pad(
                    own, ((0, 0), (0, count - own.shape[1])), "edge"
                )
        return knots
    edges = np.linspace(0, len(X), count + 1).astype(int)
    ordered = np.sort(X.T, axis=1)
    means = np.add.reduceat(ordered, edges[:-1], axis=1) / np.diff(edges)
    # Rounding must not unsettle a run of equal values.
    return means.clip(ordered[:, edges[:-1]], ordered[:, edges[1:] - 1])
