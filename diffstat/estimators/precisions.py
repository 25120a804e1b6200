"""Arithmetic on precision matrices, which are kept sparse if that pays."""

import numpy as np
from scipy import sparse

from diffstat._typing import Array, Indices
from diffstat.solvers import determinant
from diffstat.solvers.contract import SparsePrecision

type Matrix = Array | sparse.csr_array

_NARROW = 150  # up to this many variables, looking for zeros costs more than it saves
_FULL = 0.02  # the share of non-zeros from which BLAS beats a sparse product


def compact(matrix: Matrix) -> Matrix:
    """The matrix in the form that is quicker to work with."""
    if not isinstance(matrix, np.ndarray) or len(matrix) <= _NARROW:
        return matrix
    if np.count_nonzero(used := matrix != 0) > _FULL * used.size:
        return matrix
    at = np.divmod(np.flatnonzero(used), len(matrix))
    return sparse.csr_array((matrix[at], at), matrix.shape)


def as_matrix(precision: SparsePrecision) -> Matrix:
    """A solver's answer, in the form that `compact` would give."""
    diagonal, starts, columns, values = precision
    p = len(diagonal)
    if p <= _NARROW or len(values) + p > _FULL * p * p:
        return precision.dense()
    rest = sparse.csr_array((values, columns, starts), (p, p))
    return rest + sparse.diags_array(diagonal, format="csr")


def dense(matrix: Matrix) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def block(matrix: Matrix, variables: Indices) -> Array:
    """A dense copy of these rows and columns."""
    return dense(matrix[np.ix_(variables, variables)])


def edges(matrix: Matrix) -> tuple[Indices, Indices, Array]:
    """The rows, columns and values of the non-zeros above the diagonal, row by row."""
    if isinstance(matrix, np.ndarray):
        i, j = np.divmod(np.flatnonzero(matrix != 0), len(matrix))
        values = matrix[i, j]
    else:
        listed = matrix.sorted_indices().tocoo()
        i, j, values = *np.array(listed.coords, np.intp), listed.data
    above = i < j
    return i[above], j[above], values[above]


def degrees(matrix: Matrix) -> Indices:
    """The non-zeros in each row."""
    return np.asarray((matrix != 0).sum(axis=1))


def times(rows: Array, matrix: Matrix) -> Array:
    """``rows @ matrix``."""
    return np.asarray(rows @ compact(matrix))


def inner(S: Array, matrix: Matrix) -> float:
    """``tr(S @ matrix)``."""
    if isinstance(matrix, np.ndarray):
        return float(np.vdot(S, matrix))
    listed = matrix.tocoo()
    return float(S[listed.coords] @ listed.data)


def parts(matrix: Matrix) -> list[Indices]:
    """Sets of variables with no edge between any two sets, in ascending order each."""
    if isinstance(matrix := compact(matrix), np.ndarray):
        return [np.arange(len(matrix))]
    labels = sparse.csgraph.connected_components(matrix, directed=False)[1]
    return packed(labels, _NARROW // 2)


def packed(labels: Indices, size: int) -> list[Indices]:
    """The variables of each label, where small sets are joined up to about ``size``.

    Each set costs its user a call from Python.
    """
    shared = (np.cumsum(np.bincount(labels)) - 1)[labels] // size
    order = np.argsort(shared, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(shared[order])) + 1)


def log_determinant(matrix: Matrix) -> float:
    """The sum over the matrix's `parts`; NaN unless it is positive definite."""
    if isinstance(matrix := compact(matrix), np.ndarray):
        return determinant.log_determinant(matrix)
    return sum(determinant.log_determinant(block(matrix, k)) for k in parts(matrix))
