"""Tell whether columns separate two classes, which leaves the log-loss no minimum."""

from typing import Any

import numpy as np
from scipy import sparse

from diffstat._typing import Array, Mask


def separates(X: Any, sign: Array, doubtful: Mask) -> bool:
    """Whether some direction raises a margin and lowers none.

    ``doubtful`` marks rows whose margins such a direction is known to leave alone.
    That usually rules out all directions, or leaves a small linear program.
    """
    design = _standardised(X)
    fixed = design[doubtful]
    gram = fixed.T @ fixed
    values, vectors = np.linalg.eigh(gram.toarray() if sparse.issparse(gram) else gram)
    moves = sign[:, None] * (design @ vectors[:, values <= 1e-12 * values[-1]])
    moves = moves[np.linalg.norm(moves, axis=1) > 1e-9]
    if not len(moves):
        return False

    from scipy.optimize import linprog  # slow to import, and seldom needed

    best = linprog(-moves.sum(axis=0), -moves, np.zeros(len(moves)), bounds=(-1, 1))
    return bool(best.success and (moves @ best.x).max() > 1e-5)


def _standardised(X: Any) -> Any:
    """An intercept, and the columns of X without their offsets, at most one in size."""
    ones = np.ones((X.shape[0], 1))
    if not sparse.issparse(X):
        X = X - np.median(X, axis=0)
        return np.hstack([ones, X / abs(X).max(axis=0)])
    # Only a column without zeros can have an offset.
    full = np.diff(X.indptr) == X.shape[0]
    dense = sparse.csr_array(_standardised(X[:, full].toarray()))
    rest = X[:, ~full]
    rest = rest @ sparse.diags_array(1 / abs(rest).max(axis=0).toarray().ravel())
    return sparse.hstack([dense, rest], format="csr")
