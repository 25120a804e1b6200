"""The graphical lasso of far more variables than rows, without a p x p matrix.

Its networks are those of the connected parts of ``|S| > alpha``, each solved alone
(Witten, Friedman and Simon 2011). S has low rank, so its root can stand in for it.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from diffstat import _memory
from diffstat._arrays import nonzero, squares
from diffstat._interrupt import checkpoint
from diffstat._typing import Array, Indices
from diffstat.estimators.association import Association
from diffstat.estimators.precisions import packed
from diffstat.estimators.scores import latent_correlations, leading_root
from diffstat.solvers.contract import PrecisionProblem, SparseAnswer, SparsePrecision
from diffstat.solvers.registry import Method
from diffstat.study import Study

FEWEST_VARIABLES = 1000
_STRIP = 256  # variables whose covariances are worked out at once
_PART_BYTES = 17  # for each entry: S, and the solver's two copies in single precision


def applies(study: Study) -> bool:
    """Gaps give each pair its own rows, so that S has no root."""
    wide = study.X.shape[1] > max(FEWEST_VARIABLES, 3 * max(study.sizes))
    return wide and not np.isnan(study.X.min())


def solve_in_parts(
    association: Association, g: int, method: Method, alpha: float
) -> SparseAnswer:
    """The answer for a group's `Association.covariance`."""
    root = _root(association, g)
    parts, p = packed(_connected(root, alpha), _STRIP), root.shape[1]
    largest = max(map(len, parts))
    _memory.require(
        _PART_BYTES * largest**2, f"a network that connects {largest:,} variables",
        "Use a larger penalty, fewer variables, or a machine with more memory.",
    )  # fmt: skip
    diagonal, entries, gap, converged = np.empty(p), [], 0.0, True
    for variables in parts:
        S = (part := root[:, variables]).T @ part
        np.fill_diagonal(
            S, nonzero(S.diagonal()) if association.target.precision else 1
        )
        ((own, own_gap, done),) = method.sparse_path(PrecisionProblem(S), [alpha])
        diagonal[variables], rows = own.diagonal, variables.repeat(np.diff(own.starts))
        entries.append((rows, variables[own.columns], own.values))
        gap, converged = gap + own_gap, converged and done
    i, j, values = map(np.concatenate, zip(*entries, strict=True))
    rest = sparse.csr_array((values, (i, j)), (p, p))
    return (
        SparsePrecision(diagonal, rest.indptr, rest.indices, rest.data),
        gap,
        converged,
    )


def _root(association: Association, g: int) -> Array:
    """A matrix whose columns' inner products are the covariances."""
    rows = association.rows[association.members[g]]
    rows /= np.sqrt(len(rows))
    if association.series is None:
        return rows
    # Ties call for the latent correlations, whose lower triangle must be kept.
    p, series, loadings = rows.shape[1], association.series[g], association.loadings[g]
    _memory.require(
        4 * p * p, f"a network of {p:,} variables with ties",
        "Use fewer variables, or a machine with more memory.",
    )  # fmt: skip
    rows /= nonzero(np.sqrt(squares(rows)))
    strips = [
        latent_correlations(strip, series[:, :end].copy(), loadings[:, :end])
        for _, end, strip in _strips(rows)
    ]

    def multiply(M: Array) -> Array:
        product = np.zeros(M.shape)
        for strip in strips:
            checkpoint()
            first, end = strip.shape[1] - len(strip), strip.shape[1]
            product[first:end] += strip @ M[:end]
            product[:first] += strip[:, :first].T @ M[first:end]
        return product

    root = leading_root(multiply, p, len(rows)).T
    return root / nonzero(np.sqrt(squares(root)))


def _strips(root: Array) -> Iterator[tuple[int, int, Array]]:
    """Rows ``first`` to ``end`` of ``root' root``, up to the column ``end``.

    The longest come first, so that the others can reuse their memory.
    """
    for first in reversed(range(0, p := root.shape[1], _STRIP)):
        checkpoint()
        end = min(first + _STRIP, p)
        yield first, end, root[:, first:end].T @ root[:, :end]


def _connected(root: Array, alpha: float) -> Indices:
    """Number the connected parts. Rounding may join two, which does no harm."""
    p, rounding = root.shape[1], (len(root) + 2) * np.finfo(np.float32).eps
    largest, labels = squares(root).max(), np.arange(p)  # no covariance passes it
    bar = float(min(alpha, 2 * largest) - rounding * largest)
    for first, end, strip in _strips(root.astype(np.float32)):
        i, j = np.divmod(np.flatnonzero(np.abs(strip, out=strip) > bar), end)
        i, j = labels[first + i], labels[j]
        new = i != j
        links = sparse.coo_array((new[new], (i[new], j[new])), (p, p))
        labels = sparse.csgraph.connected_components(links, directed=False)[1][labels]
    return labels
