"""Two groups of rows, as the layers without labels see them."""

from dataclasses import dataclass

import numpy as np

from diffstat._typing import Array, Indices, Mask


@dataclass(frozen=True)
class Sample:
    """Variables ``X``, membership ``y`` of the second group and covariates ``Z``.

    ``Z`` has no intercept, and perhaps no columns. With ``pairs``, rows that share a
    code are one subject, seen once in each group.
    """

    X: Array
    y: Mask
    Z: Array
    pairs: Indices | None = None

    @property
    def sizes(self) -> tuple[int, int]:
        second = int(np.count_nonzero(self.y))
        return len(self.y) - second, second

    def take(self, rows: Mask | Indices) -> "Sample":
        pairs = None if self.pairs is None else self.pairs[rows]
        return Sample(self.X[rows], self.y[rows], self.Z[rows], pairs)

    def unrelated_rows(self) -> tuple[Array, Array, Indices | slice]:
        """``X``, ``Z`` and where to find their labels; for pairs, as differences.

        A difference is the second group's row less the first's, and has the label of
        the former, so swapping a pair's labels flips its sign.
        """
        if self.pairs is None:
            return self.X, self.Z, slice(None)
        first, second = np.lexsort((self.y, self.pairs)).reshape(-1, 2).T
        return self.X[second] - self.X[first], self.Z[second] - self.Z[first], second


def basis(Z: Array, intercept: bool = True) -> Array:
    """Orthonormal columns that span the covariates, the intercept's first."""
    n = len(Z)
    constant = np.full((n, int(intercept)), n**-0.5)
    if not Z.size:
        return constant
    if intercept:
        Z = Z - Z[0]  # a constant column becomes exactly zero
        Z = Z - Z.mean(axis=0)
    vectors, values, _ = np.linalg.svd(Z / nonzero(np.linalg.norm(Z, axis=0)), False)
    return np.hstack([constant, vectors[:, values > 1e-8]])


def residuals(X: Array, directions: Array) -> Array:
    """What the orthonormal ``directions`` leave of ``X``; zero if that is rounding."""
    left = X - directions @ (directions.T @ X)
    left[:, squares(left) <= 1e-24 * squares(X)] = 0
    return left


def squares(X: Array) -> Array:
    """Each column's sum of squares."""
    total: Array = np.einsum("ij,ij->j", X, X)
    return total


def nonzero(scale: Array) -> Array:
    """A divisor that leaves constant columns at zero."""
    return np.where(scale > 0, scale, 1)


def missing_patterns(X: Array) -> list[tuple[Mask | slice, Indices | slice]]:
    """Split the columns into sets that share their available rows."""
    present = ~np.isnan(X)
    if present.all():
        return [(slice(None), slice(None))]
    codes = np.unique(np.packbits(present, axis=0), axis=1, return_inverse=True)[
        1
    ].ravel()
    order = np.argsort(codes, kind="stable")
    sets = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    return [(present[:, columns[0]], columns) for columns in sets]
