"""The graphical lasso by the alternating direction method of multipliers."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from diffstat.solvers import PrecisionProblem, Solution, Solver

Array = NDArray[np.float64]


def solve(
    problem: PrecisionProblem,
    alphas: list[float],
    tol: float = 1e-8,
    maxiter: int = 5000,
) -> Iterator[Solution]:
    """Yield a solution for each penalty, starting from the one before."""
    S, p = problem.S, len(problem.S)
    weights = np.ones((p, p)) if problem.weights is None else problem.weights
    sparse, dual, rho = np.diag(1 / S.diagonal()), np.zeros((p, p)), 1.0
    for alpha in alphas:
        bounds = max(alpha, 1e-300) * weights  # infinite weights still bind at zero
        np.fill_diagonal(bounds, 0)
        for step in range(maxiter):
            values, vectors = np.linalg.eigh(rho * sparse - dual - S)
            root = vectors * np.sqrt((values + np.sqrt(values**2 + 4 * rho)) / 2 / rho)
            smooth, previous = root @ root.T, sparse
            shifted = dual + rho * smooth
            dual = np.clip(shifted, -bounds, bounds)
            sparse = (shifted - dual) / rho
            # Where `sparse` is not zero `dual` is at its bound, so gives the penalty.
            W = S + dual
            gap = float(np.vdot(W, sparse)) - _logdet(sparse) - _logdet(W) - p
            if gap <= tol * p:
                break
            if step % 10 == 9:  # keep the two relative residuals alike
                moved = rho * np.linalg.norm(sparse - previous) / np.linalg.norm(W)
                apart = np.linalg.norm(smooth - sparse) / np.linalg.norm(smooth)
                rho *= 1.5 if apart > moved else 1 / 1.5
        # Even an unconverged answer must be positive definite.
        yield Solution(sparse if gap < np.inf else smooth, gap, gap <= tol * p)


def _logdet(matrix: Array) -> float:
    values = np.linalg.eigvalsh(matrix)
    return float(np.log(values).sum()) if values[0] > 0 else -np.inf


solver = Solver("admm", "precision", solve, frozenset({"unpenalised"}))
