"""The log-odds of the second group, as each kind of fit gives them for new rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from diffstat._arrays import pieces
from diffstat._typing import Array
from diffstat.estimators.precisions import log_determinant, times


@dataclass(frozen=True)
class LinearClassifier:
    """Log-odds ``intercept + (X - centre) @ slopes + Z @ covariate_slopes``."""

    intercept: float
    centre: Array
    slopes: Array
    covariate_slopes: Array

    def log_odds(self, X: Array, Z: Array) -> Array:
        used = np.flatnonzero(self.slopes)
        odds = self.intercept + Z @ self.covariate_slopes
        for rows in pieces(len(X), len(used), least=256):
            odds[rows] += (X[rows, used] - self.centre[used]) @ self.slopes[used]
        return odds


@dataclass(frozen=True)
class NaiveClassifier:
    """Independent Gaussian variables; a missing one just gives no evidence."""

    intercept: float
    centre: Array  # midway between the groups, where the covariates are zero
    adjustment: Array  # covariates by variables
    slopes: Array

    def log_odds(self, X: Array, Z: Array) -> Array:
        used = np.flatnonzero(self.slopes)
        centred = X[:, used] - self.centre[used] - Z @ self.adjustment[:, used]
        evidence = np.nan_to_num(centred) @ self.slopes[used]
        return self.intercept + evidence + 0 * Z.sum(axis=1)  # NaN if Z is


@dataclass(frozen=True)
class Margins:
    """Each group's own margins: a shared monotone map, then its own mean and spread."""

    knots: Array  # variables by knots; no knots if values are used as they are
    scores: Array  # what each knot maps to
    centre: Array  # groups by variables, where the covariates are zero
    adjustment: Array  # groups by covariates by variables
    scale: Array  # groups by variables

    def standardise(self, X: Array, Z: Array) -> list[Array]:
        """The rows as each group would see them."""
        if self.knots.size:
            X = np.column_stack(list(map(np.interp, X.T, self.knots, self.scores)))
        return [
            (X - self.centre[g] - Z @ self.adjustment[g]) / self.scale[g]
            for g in (0, 1)
        ]


@dataclass(frozen=True)
class QuadraticClassifier:
    """A Gaussian network for each group, behind that group's margins."""

    intercept: float
    margins: Margins
    precisions: tuple[Array, Array]

    @cached_property
    def _constant(self) -> float:
        """The log-odds of a row that is at both groups' centres."""
        first, second = map(log_determinant, self.precisions)
        scales = np.log(self.margins.scale[1] / self.margins.scale[0]).sum()
        return float(self.intercept + (second - first) / 2 - scales)

    def log_odds(self, X: Array, Z: Array) -> Array:
        seen = self.margins.standardise(X, Z)
        first, second = map(_form, seen, self.precisions, seen)
        return self._constant + (first - second) / 2


@dataclass(frozen=True)
class DifferenceClassifier:
    """A difference of precision matrices, split either side of a shared network.

    Where the groups' margins agree, the shared network cancels.
    """

    intercept: float
    margins: Margins
    shared: Array
    difference: Array

    @property
    def precisions(self) -> tuple[Array, Array]:
        """All that is known of each group's own network."""
        return self.shared, self.shared

    def log_odds(self, X: Array, Z: Array) -> Array:
        first, second = self.margins.standardise(X, Z)
        shift = _form(second - first, self.shared, second + first)
        change = quadratic(first, self.difference) + quadratic(second, self.difference)
        return self.intercept - shift / 2 - change / 4


def _form(left: Array, matrix: Array, right: Array) -> Array:
    """``x' matrix y`` for each row x of ``left`` and the same row y of ``right``."""
    values: Array = np.einsum("ij,ij->i", times(left, matrix), right)
    return values


def quadratic(rows: Array, matrix: Array) -> Array:
    """``x' matrix x`` for each row, reading only the variables that the matrix uses."""
    used = np.flatnonzero(matrix.any(axis=0))
    rows = rows[:, used]
    return _form(rows, matrix[np.ix_(used, used)], rows)


Classifier = (
    LinearClassifier | NaiveClassifier | QuadraticClassifier | DifferenceClassifier
)
