"""l1-penalised logistic regression, on plain arrays."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import entr, expit

from diffstat._ext import logistic as kernel
from diffstat._interrupt import checkpoint
from diffstat._typing import Array, Indices, Mask
from diffstat.solvers import _checks
from diffstat.solvers._checks import NoOptimumError
from diffstat.solvers._separation import separates

_LONGEST_STRIDE = 0.5  # in log alpha; longer ones are taken in rough stages


@dataclass(frozen=True)
class LogisticPath:
    """l1 logistic regression at several penalties, in the order given.

    Attributes
    ----------
    alphas : ndarray of shape (k,)
    coef : ndarray of shape (k, p)
    intercept : ndarray of shape (k,)
    gap : ndarray of shape (k,)
        Upper bounds on the duality gap, and so on the objective's error.
    converged : ndarray of shape (k,)
        Whether the gap is at most ``tol`` times the intercept-only loss.
    n_iter : ndarray of shape (k,)
        Newton steps taken.
    """

    alphas: Array
    coef: Array
    intercept: Array
    gap: Array
    converged: Mask
    n_iter: Indices


def logistic_lasso_path(
    X: Any,
    y: ArrayLike,
    alphas: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    tol: float = 1e-6,
    maxiter: int = 200,
) -> LogisticPath:
    """Minimise ``mean log-loss + alpha * sum(weights * |coef|)`` at each penalty.

    The intercept is never penalised, and nothing is standardised.

    Parameters
    ----------
    X : array_like or SciPy sparse matrix of shape (n, p)
    y : array_like of shape (n,)
        Zeros and ones.
    alphas : array_like
        Penalties in any order. They are solved from the largest down.
    weights : array_like of shape (p,), optional
        Multipliers of the penalty. Zero leaves a coefficient unpenalised and infinity
        holds it at zero.
    tol : float
        Stop once the duality gap is at most ``tol`` times the intercept-only loss.
    maxiter : int
        Most Newton steps per penalty. Reaching it gives a ``ConvergenceWarning``.

    Returns
    -------
    LogisticPath

    Raises
    ------
    ValueError
        If the input is malformed, or unpenalised columns separate the classes, so
        that there is no optimum.

    Examples
    --------
    >>> X = [[0.0, 1.0], [1.0, 0.0], [2.0, 1.0], [3.0, 0.0]]
    >>> logistic_lasso_path(X, [0, 0, 1, 1], [0.6, 0.3]).coef.round(2)
    array([[0.  , 0.  ],
           [0.69, 0.  ]])
    """
    _checks.check_stopping(tol, maxiter)
    penalties = _checks.as_penalties(alphas)
    X, y = _checked_data(X, y)
    p = X.shape[1]
    weights = np.ones(p) if weights is None else _checks.as_weights(weights, (p,))
    target = tol * float(entr(y.mean()) + entr(1 - y.mean()))

    count = len(penalties)
    coef, intercept = np.zeros((count, p)), np.empty(count)
    gap, n_iter = np.empty(count), np.empty(count, np.intp)
    follower = _Follower(X, y, weights, target, maxiter)
    for k in sorted(range(count), key=penalties.__getitem__, reverse=True):
        alpha = penalties[k]
        if alpha == 0:
            follower = _Follower(
                X, y, np.where(weights < np.inf, 0, weights), target, maxiter
            )
        intercept[k], gap[k], n_iter[k] = follower.solve(alpha or 1.0, coef[k])
        if not gap[k] <= target:
            rough = _rough_gap(X, y, alpha, weights, coef[k], intercept[k])
            gap[k] = np.fmin(gap[k], rough)

    converged = gap <= target
    if not converged.all():
        k = int(gap.argmax())
        _checks.warn_unconverged("Logistic regression", penalties[k], gap[k], target)
    return LogisticPath(np.array(penalties), coef, intercept, gap, converged, n_iter)


class _Follower:
    """Leads the compiled solver down the path in strides that it can predict."""

    def __init__(
        self, X: Any, y: Array, weights: Array, target: float, maxiter: int
    ) -> None:
        columns = _checked_columns(X)
        varies = columns.scale > 0
        weights = np.divide(
            weights, columns.scale, np.full(len(varies), np.inf), where=varies
        )
        self.solver = kernel.Solver(columns, y, weights)
        self.target, self.maxiter = target, min(maxiter, 2**30)  # a C int
        self.unused = np.empty(len(weights))
        if (weights == 0).any():
            self._fit_unpenalised(X[:, weights == 0], 2 * y - 1)
        self.alpha, self.stride = self.solver.largest_penalty(), 0.0

    def _fit_unpenalised(self, X: Any, sign: Array) -> None:
        """Fit the unpenalised columns, X, or show that they have no best fit."""
        tol = 1e-10
        for _ in range(20):
            # A few steps at a time, as slopes that separate the classes grow for ever.
            gap = self.solver.solve(1e150, 0, tol, 3, self.unused)[1]
            margin = sign * self.solver.linear_predictor
            if gap <= tol or margin.min() > 1:
                break
        # No optimum can do away with a row's loss that is larger than the gap.
        doubtful = np.logaddexp(0, -margin) > 10 * max(gap, tol) * len(sign)
        if margin.min() > 1 or separates(X, sign, doubtful):
            raise NoOptimumError(
                "the unpenalised columns separate the two classes, wholly or in part, "
                "so there is no optimum. Penalise them (alpha and weights above zero) "
                "or leave them out."
            )

    def solve(self, alpha: float, coef: Array) -> tuple[float, float, int]:
        """Write the slopes at ``alpha``; return the intercept, gap and steps."""
        distance = math.log(self.alpha / alpha) if alpha < self.alpha else 0
        stages = min(math.ceil(distance / _LONGEST_STRIDE), 60) or 1
        stride = distance / stages
        for left in range(stages - 1, -1, -1):
            checkpoint()
            answer = self.solver.solve(
                alpha * math.exp(left * stride),
                min(stride / self.stride, 1.5) if self.stride else 0,
                max(self.target, 1e-3 * math.exp(-distance)) if left else self.target,
                self.maxiter,
                self.unused if left else coef,
            )
            self.stride = stride
        self.alpha = min(self.alpha, alpha)
        return answer


def _rough_gap(
    X: Any, y: Array, alpha: float, weights: Array, coef: Array, intercept: float
) -> float:
    """A gap that holds however far from the optimum: shrink the residuals to fit."""
    sign, used = 2 * y - 1, coef != 0
    margin = sign * (X @ coef + intercept)
    primal = np.logaddexp(0, -margin).mean() + alpha * weights[used] @ abs(coef[used])
    wrong = expit(-margin)
    totals = np.array([wrong[y == 0].sum(), wrong[y == 1].sum()]) + 1e-300
    wrong *= totals.min() / totals[y.astype(int)]
    with np.errstate(divide="ignore", invalid="ignore"):
        room = alpha * weights * len(y) / abs(X.T @ (sign * wrong))
    wrong *= np.nanmin(room, initial=1)
    return float(max(primal - (entr(wrong) + entr(1 - wrong)).mean(), 0))


def _checked_columns(X: Any) -> "kernel.DenseColumns | kernel.SparseColumns":
    is_sparse = sparse.issparse(X)
    with np.errstate(over="ignore"):
        columns = kernel.SparseColumns(X) if is_sparse else kernel.DenseColumns(X)
    if not np.isfinite(columns.scale).all():
        _checks.refuse_non_finite(X, "X")
        raise ValueError(f"column {columns.scale.argmax()} of X is too large to square")
    flat = np.flatnonzero(columns.scale < 1e-150)
    if len(flat):
        values = X[:, flat]
        varying = flat[(values.max(axis=0) - values.min(axis=0)).nonzero()[-1]]
        if len(varying):
            raise ValueError(f"column {varying[0]} of X is too small to square")
    return columns


def _checked_data(X: Any, y: ArrayLike) -> tuple[Any, Array]:
    if sparse.issparse(X) and X.ndim == 2:
        X = sparse.csc_array(X, copy=True)
        X.data = _checks.as_floats(X.data, "X")
        X.sum_duplicates()
        X.eliminate_zeros()
        _checks.refuse_non_finite(X, "X")
    else:
        X = _checks.as_floats(X, "X")
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be a non-empty matrix, not of shape {X.shape}")
    y = _checks.as_floats(y, "y")
    if y.shape != X.shape[:1]:
        raise ValueError(f"X has {X.shape[0]} rows, but y has shape {y.shape}")
    ones, zeros = np.count_nonzero(y == 1), np.count_nonzero(y == 0)
    if ones + zeros < len(y) or not ones or not zeros:
        _checks.refuse_non_finite(y, "y")
        found = ", ".join(f"{value:g}" for value in np.unique(y)[:6])
        raise ValueError(
            f"y must hold both 0 and 1 and nothing else, but holds {found}"
        )
    return X, y
