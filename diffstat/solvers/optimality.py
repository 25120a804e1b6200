"""Duality gaps from an answer alone, for the kinds whose objective is fixed.

Each is the objective less the dual's value at a feasible point, so it bounds the
objective's error whatever found the answer.
"""

import math

import numpy as np
from scipy.special import entr, expit

from diffstat._typing import Array, Mask
from diffstat.solvers.contract import (
    LogisticProblem,
    MeansProblem,
    PrecisionProblem,
    Solution,
)


def duality_gap(
    problem: MeansProblem | LogisticProblem | PrecisionProblem,
    alpha: float,
    solution: Solution,
) -> tuple[float, float]:
    """The gap, and the unit in which ``tol`` measures it."""
    estimate = solution.estimate
    weights = np.ones(estimate.shape) if problem.weights is None else problem.weights
    # A wild answer may overflow, and then has an infinite gap.
    with np.errstate(all="ignore"):
        bounds = np.where(np.isinf(weights), np.inf, alpha * weights)
        if isinstance(problem, MeansProblem):
            gap, unit = _means(problem.difference, bounds, estimate), 1.0
        elif isinstance(problem, PrecisionProblem):
            np.fill_diagonal(bounds, 0)
            gap, unit = _precision(problem.S, bounds, estimate), len(estimate)
        else:
            gap, unit = _logistic(problem, bounds, solution), _entropy(problem.y.mean())
    return (max(gap, 0.0) if math.isfinite(gap) else math.inf), unit


def log_determinant(matrix: Array) -> float:
    """Minus infinity unless the matrix is positive definite."""
    try:
        return float(2 * np.log(np.linalg.cholesky(matrix).diagonal()).sum())
    except np.linalg.LinAlgError:
        return -math.inf


def _penalty(bounds: Array, estimate: Array) -> float:
    used = estimate != 0
    return float(bounds[used] @ np.abs(estimate[used]))


def _entropy(chances: Array) -> float:
    return float(np.mean(entr(chances) + entr(1 - chances)))


def _means(difference: Array, bounds: Array, estimate: Array) -> float:
    dual = np.clip(difference, -bounds, bounds)
    error = estimate - (difference - dual)
    return float(error @ error / 2 + _penalty(bounds, estimate) - dual @ estimate)


def _precision(S: Array, bounds: Array, T: Array) -> float:
    primal = np.vdot(S, T) - log_determinant(T) + _penalty(bounds, T)
    nearest = np.clip(np.linalg.pinv(T, 0, hermitian=True) - S, -bounds, bounds)
    # The optimum's dual is at its bounds on the support: a tighter guess when close.
    pinned = np.where(T == 0, nearest, np.copysign(bounds, T))
    dual = len(S) + np.fmax(log_determinant(S + nearest), log_determinant(S + pinned))
    return float(primal - dual)


def _logistic(problem: LogisticProblem, bounds: Array, solution: Solution) -> float:
    X, y, coef = problem.X, problem.y, solution.estimate
    odds = X @ coef + solution.intercept
    primal = np.logaddexp(0, (1 - 2 * y) * odds).mean() + _penalty(bounds, coef)
    if not np.isfinite(primal):
        return math.inf
    pull = np.where(coef == 0, 0, np.copysign(bounds, coef))
    guesses = [bounds == 0]
    if np.count_nonzero(coef) <= len(y):  # a denser answer is costly, and no optimum
        guesses.append((bounds == 0) | (coef != 0))
    return float(
        primal - max(_logistic_dual(problem, bounds, odds, pull, g) for g in guesses)
    )


def _logistic_dual(
    problem: LogisticProblem, bounds: Array, odds: Array, pull: Array, pinned: Mask
) -> float:
    """The dual's value, after a Newton step gives ``pinned`` columns their ``pull``."""
    X, y, n = problem.X, problem.y, len(odds)
    columns = X[:, pinned] - X[0, pinned]
    columns -= columns.mean(axis=0)
    spread = np.where(columns.any(axis=0), columns.std(axis=0), 1)
    A = np.column_stack([np.ones(n), columns / spread])
    wanted = np.append(0, pull[pinned] / spread)

    chance = expit(odds)
    tilted = A * (chance * (1 - chance))[:, None]
    step = np.linalg.lstsq(A.T @ tilted, A.T @ (y - chance) - n * wanted)[0]
    residual = y - np.clip(chance + tilted @ step, 0, 1)

    # Shrinking meets the bounds, but cannot make the unpenalised columns orthogonal.
    free = np.append(True, bounds[pinned] == 0)
    if not np.abs(residual @ A[:, free]).max() <= 1e-10 * n:
        return 0.0
    excess = np.abs(residual @ X)[bounds > 0] / (n * bounds[bounds > 0])
    return _entropy(np.abs(residual) / excess.max(initial=1))
