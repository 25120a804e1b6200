"""A difference of precision matrices, by l1 logistic regression on products."""

from collections.abc import Iterator

import numpy as np

from diffstat import _checks
from diffstat._ext import logistic as kernel
from diffstat._typing import Array, Mask
from diffstat.solvers._convergence import warn_unconverged
from diffstat.solvers._logistic_follower import Follower
from diffstat.solvers.contract import DifferenceProblem, NoOptimumError, Solution


def solve(
    problem: DifferenceProblem,
    alphas: list[float],
    *,
    tol: float = 1e-6,
    maxiter: int = 200,
) -> Iterator[Solution]:
    """Minimise ``mean log-loss + alpha * sum(weights * |c|)`` at each penalty.

    The log-odds of the second group are ``intercept + sum(c[i, j] * x[i] * x[j])``,
    and both sums run over ``i <= j``. Nothing is centred or scaled here.

    Parameters
    ----------
    problem : DifferenceProblem
        A weight of zero leaves a product unpenalised, and infinity leaves it out.
    alphas : list of float
        Penalties, in descending order.
    tol : float
        Stop once the duality gap is at most ``tol`` times the intercept-only loss.
    maxiter : int
        Most Newton steps per penalty. Reaching it gives a ``ConvergenceWarning``.

    Yields
    ------
    Solution
        Its estimate is symmetric: ``-c`` off the diagonal, and ``-2 * c`` on it.

    Raises
    ------
    ValueError
        If the input is malformed, or unpenalised products separate the groups or are
        as many as the rows.
    """
    _checks.check_stopping(tol, maxiter)
    penalties = _checks.as_penalties(alphas)
    products = _Products(_checked_rows(problem.rows))
    y = np.repeat([0.0, 1.0], [len(rows) for rows in problem.rows])
    weights = products.flatten(problem.weights)
    _refuse_saturation(weights == 0, len(y))
    follower = Follower(products, y, weights, tol, maxiter)
    for alpha in penalties:
        if alpha == 0:
            _refuse_saturation(weights < np.inf, len(y))
        coef = np.zeros(len(weights))
        intercept, gap, _ = follower.solve(alpha, coef)
        converged = gap <= follower.target
        if not converged:
            name = "Logistic regression on products"
            warn_unconverged(name, alpha, gap, follower.target)
        yield Solution(products.difference(coef), gap, converged, intercept)


class _Products:
    """The design whose columns are ``X[:, i] * X[:, j]`` for ``i <= j``."""

    def __init__(self, X: Array) -> None:
        self.X, self.shape = X, (X.shape[1], X.shape[1])
        self.first, self.second = np.triu_indices(X.shape[1])

    def take(self, chosen: Mask) -> Array:
        return self.X[:, self.first[chosen]] * self.X[:, self.second[chosen]]

    def correlate(self, v: Array) -> Array:
        return ((self.X.T * v) @ self.X)[self.first, self.second]

    def columns(self) -> kernel.Columns:
        return kernel.ProductColumns(self.X, self.first, self.second)

    def flatten(self, weights: Array | None) -> Array:
        """One penalty weight for each product."""
        if weights is None:
            return np.ones(len(self.first))
        weights = _checks.as_weights(weights, self.shape)
        if not np.allclose(weights, weights.T, atol=0):
            raise ValueError("weights must be symmetric")
        return weights[self.first, self.second]

    def difference(self, coef: Array) -> Array:
        """The matrix D for which the products' terms add up to ``-x'Dx / 2``."""
        used = np.flatnonzero(coef != 0)
        i, j, matrix = self.first[used], self.second[used], np.zeros(self.shape)
        matrix[i, j] -= coef[used]
        matrix[j, i] -= coef[used]
        return matrix


def _checked_rows(rows: tuple[Array, Array]) -> Array:
    shapes = [np.shape(group) for group in rows]
    if any(len(s) != 2 or 0 in s or s[1:] != shapes[0][1:] for s in shapes):
        raise ValueError(f"rows must be non-empty and equally wide, not {shapes}")
    X = _checks.as_floats(np.vstack(rows), "rows")
    peak = abs(X).max(axis=0)
    extreme = np.flatnonzero(~(peak < 1e75) | ((peak > 0) & (peak < 1e-75)))
    if len(extreme):
        _checks.refuse_non_finite(X, "rows")
        raise ValueError(f"column {extreme[0]} is too large or too small to multiply")
    return X


def _refuse_saturation(free: Mask, n: int) -> None:
    """Spare the memory that it would take to find so many products separating."""
    if free.sum() >= n:
        raise NoOptimumError(
            f"{free.sum()} unpenalised products are too many for {n} rows. Penalise "
            "them (alpha and weights above zero) or leave them out."
        )
