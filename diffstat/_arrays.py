"""Small operations on tables of numbers, which the layers share."""

from collections.abc import Iterator

import numpy as np

from diffstat._typing import Array, Indices, Mask


def rows_of(X: Array, rows: Mask | Indices) -> Array:
    """``X[rows]``, column by column if that is how ``X`` lies."""
    if not X.flags.f_contiguous:
        return X[rows]
    return X.T.take(np.arange(len(X))[rows], axis=1).T


def pieces(count: int, size: int, least: int = 1) -> Iterator[slice]:
    """Split ``count`` rows or columns of this size into runs that fit in the cache."""
    step = max(2**16 // max(size, 1), least)
    return (slice(k, k + step) for k in range(0, count, step))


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
    left[:, is_rounding(squares(left), squares(X))] = 0
    return left


def is_rounding(left: Array, whole: Array) -> Mask:
    """Whether what a fit left of a sum of squares is only rounding error."""
    return left <= 1e-24 * whole


def squares(X: Array) -> Array:
    """Each column's sum of squares."""
    return np.einsum("ij,ij->j", X, X)


def nonzero(scale: Array | Indices | float) -> Array:
    """A divisor that leaves constant columns at zero."""
    return np.where(scale > 0, scale, 1)


def same_counts(X: Array) -> Iterator[tuple[Indices, Array]]:
    """The columns that have equally many values, and those values without the gaps."""
    present = ~np.isnan(X.T)
    counts = present.sum(axis=1)
    for count in np.unique(counts):
        columns = np.flatnonzero(counts == count)
        yield columns, X.T[columns][present[columns]].reshape(len(columns), count).T


def inverse_root(grams: Array) -> Array:
    """Of each semidefinite matrix; zero along the directions in which it is."""
    values, vectors = np.linalg.eigh(grams)
    scale = (values > 1e-9) / np.sqrt(np.maximum(values, 1e-9))
    root: Array = (vectors * scale[..., None, :]) @ vectors.swapaxes(-1, -2)
    return root
