"""Arithmetic on precision matrices, which are stored whole but are mostly zeros."""

import numpy as np
from scipy import sparse

from diffstat._typing import Array, Indices
from diffstat.solvers import determinant

_NARROW = 150  # up to this many variables, looking for zeros costs more than it saves
_FULL = 0.02  # the share of non-zeros from which BLAS beats a sparse product


def edges(matrix: Array) -> tuple[Indices, Indices]:
    """The rows and columns of the non-zeros above the diagonal, row by row."""
    i, j = np.divmod(np.flatnonzero(matrix != 0), len(matrix))
    return i[i < j], j[i < j]


def _if_sparse(matrix: Array) -> sparse.csr_array | None:
    if (
        len(matrix) <= _NARROW
        or np.count_nonzero(used := matrix != 0) > _FULL * used.size
    ):
        return None
    at = np.divmod(np.flatnonzero(used), len(matrix))
    return sparse.csr_array((matrix[at], at), matrix.shape)


def times(rows: Array, matrix: Array) -> Array:
    """``rows @ matrix``."""
    compact = _if_sparse(matrix)
    return rows @ (matrix if compact is None else compact)


def parts(matrix: Array) -> list[Indices]:
    """Sets of variables with no edge between any two sets, in ascending order each.

    Small connected parts share a set, as each set costs its user a call from Python.
    """
    compact = _if_sparse(matrix)
    if compact is None:
        return [np.arange(len(matrix))]
    labels = sparse.csgraph.connected_components(compact, directed=False)[1]
    shared = (np.cumsum(np.bincount(labels)) - 1)[labels] // (_NARROW // 2)
    order = np.argsort(shared, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(shared[order])) + 1)


def log_determinant(matrix: Array) -> float:
    """The sum over the matrix's `parts`; NaN unless it is positive definite."""
    sets = parts(matrix)
    if len(sets) == 1:
        return determinant.log_determinant(matrix)
    return sum(determinant.log_determinant(matrix[np.ix_(k, k)]) for k in sets)
