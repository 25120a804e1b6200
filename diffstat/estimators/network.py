"""Both groups' rows and covariances, as every route to a network needs them."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from diffstat._arrays import nonzero, squares
from diffstat._typing import Array
from diffstat.estimators.association import Association
from diffstat.estimators.classifiers import Margins, QuadraticClassifier
from diffstat.estimators.precisions import edges, log_determinant
from diffstat.estimators.scores import normal_scores
from diffstat.estimators.triangle import place_of
from diffstat.study import Study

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
        self, study: Study, own: Callable[[], Sequence[Array]]
    ) -> Callable[[Sequence[Array]], float]:
        """Both precision matrices' mean negative log-likelihood on these rows.

        ``own`` gives the covariances, in case they are the rows that were fitted.
        """
        if study is self.study:
            covariances = own()
        else:
            seen = self.margins.standardise(study.X, study.Z)
            groups = [seen[0][~study.y], seen[1][study.y]]
            covariances = [rows.T @ rows / max(len(rows), 1) for rows in groups]

        def deviance(precisions: Sequence[Array]) -> float:
            parts = [
                np.vdot(S, theta) - log_determinant(theta)
                for S, theta in zip(covariances, precisions, strict=True)
            ]
            return float(np.average(parts, weights=study.sizes) / 2)

        return deviance

    def classifier(self, first: Array, second: Array) -> QuadraticClassifier:
        sizes = self.study.sizes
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
        return precision.diagonal() / self.scale[0] ** 2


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
