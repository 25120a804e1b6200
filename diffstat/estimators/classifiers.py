"""The log-odds of the second group, as each kind of fit gives them for new rows."""

from dataclasses import dataclass

import numpy as np

from diffstat._typing import Array
from diffstat.sample import pieces, squares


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

    def log_odds(self, X: Array, Z: Array) -> Array:
        densities = []
        for g, rows in enumerate(self.margins.standardise(X, Z)):
            root = np.linalg.cholesky(self.precisions[g])
            constant = np.log(root.diagonal() / self.margins.scale[g]).sum()
            densities.append(constant - squares((rows @ root).T) / 2)
        odds: Array = self.intercept + densities[1] - densities[0]
        return odds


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
        shift = ((second - first) @ self.shared * (second + first)).sum(axis=1)
        change = quadratic(first, self.difference) + quadratic(second, self.difference)
        return self.intercept - shift / 2 - change / 4


def quadratic(rows: Array, matrix: Array) -> Array:
    """``x' matrix x`` for each row, reading only the variables that the matrix uses."""
    used = np.flatnonzero(matrix.any(axis=0))
    return (rows[:, used] @ matrix[np.ix_(used, used)] * rows[:, used]).sum(axis=1)


Classifier = (
    LinearClassifier | NaiveClassifier | QuadraticClassifier | DifferenceClassifier
)
