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


def nonzero(scale: Array) -> Array:
    """A divisor that leaves constant columns at zero."""
    return np.where(scale > 0, scale, 1)


def by_missing_pattern(X: Array) -> tuple[Indices, Indices]:
    """Columns in runs that share their available rows, and the bounds of the runs."""
    n, p = X.shape
    packed = np.empty((p, (n + 7) // 8), np.uint8)
    for part in pieces(p, n):
        packed[part] = np.packbits(np.isnan(X[:, part].T), axis=1)
    patterns = packed.view(f"V{packed.shape[1]}").ravel()
    codes = np.unique(patterns, return_inverse=True)[1]
    return np.argsort(codes, kind="stable"), np.append(0, np.bincount(codes).cumsum())


def grams_on(present: Mask, design: Array) -> Array:
    """``design.T @ design`` on each column's available rows."""
    rows = np.ascontiguousarray(design.T)
    weights = present.T.astype(float)
    return np.stack([weights @ (rows * row).T for row in rows], axis=1)
