"""Variables with the covariates taken out, read in pieces and never stored whole."""

from collections.abc import Iterator

import numpy as np

from diffstat._arrays import basis, is_rounding, nonzero, pieces, squares
from diffstat._typing import Array, Indices
from diffstat.study import Study


class Adjusted:
    """``(X - origin - directions @ loadings) * factor``: residuals of mean square one.

    ``spread`` is their own root mean square, and zero if they are only rounding.
    """

    def __init__(self, X: Array, Z: Array, intercept: bool = True) -> None:
        n, p = X.shape
        self.X, self.directions = X, basis(Z, intercept)
        # Taking off one value first makes a constant column exactly zero.
        self.origin = X[0] * intercept
        self.loadings = np.empty((self.directions.shape[1], p))
        self.spread = np.empty(p)
        for part in pieces(p, n):
            block = X[:, part] - self.origin[part]
            whole = squares(block)
            self.loadings[:, part] = self.directions.T @ block
            block -= self._explained(slice(None), part)
            left = squares(block)
            self.spread[part] = np.sqrt(np.where(is_rounding(left, whole), 0, left) / n)
        self.factor = (self.spread > 0) / nonzero(self.spread)

    @classmethod
    def of(cls, study: Study) -> Adjusted:
        """A sample's variables; with pairs, their differences."""
        return cls(*study.contrasts(), study.exchange.intercept)

    def _explained(self, rows: slice, columns: slice | Indices | list[int]) -> Array:
        # Transposed, so as to lie column by column, as a sample's variables do.
        return np.dot(self.loadings[:, columns].T, self.directions[rows].T).T

    def read(
        self, columns: slice | Indices | list[int], rows: slice = slice(None)
    ) -> Array:
        """These columns and rows."""
        block = self.X[rows, columns] - self.origin[columns]
        block -= self._explained(rows, columns)
        block *= self.factor[columns]
        return block

    def stretches(self, columns: Indices) -> Iterator[tuple[slice, Array]]:
        """These columns, some rows at a time."""
        for rows in pieces(len(self.X), len(columns), least=256):
            yield rows, self.read(columns, rows)
