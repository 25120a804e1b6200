"""Solve one connected block of a graphical lasso, and certify the answer.

The ascent first runs in single precision, over-relaxed and with loose inner solves.
If that stalls it goes on in double precision; if it leaves the positive definite cone
it starts again from a point that is checked to be inside. The certificate is always
computed in double precision from the caller's own matrix.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from diffstat._ext import glasso_gap
from diffstat._typing import Array
from diffstat.solvers._checks import NoOptimumError
from diffstat.solvers._glasso_state import Ascent, Problem, Solution

_SINGULAR = 1e-11  # on the correlation scale, an eigenvalue this small counts as zero


def _log_determinant(matrix: Array) -> float:
    return glasso_gap.log_determinant(matrix.copy())


def _is_definite(W: Array, margin: float = 0) -> bool:
    """Whether a matrix with a unit diagonal has every eigenvalue above ``margin``."""
    shifted = W.copy()
    np.fill_diagonal(shifted, 1 - margin)
    return math.isfinite(glasso_gap.log_determinant(shifted))


def _enter_cone(ascent: Ascent) -> None:
    """Find a feasible, positive definite W, or show that there is none.

    Such a point always exists once S and the penalties are scaled down off the
    diagonal. Each round centres W and spends its room on scaling them back up.
    """
    S, penalty, W = ascent.S.copy(), ascent.penalty.copy(), ascent.W
    ascent.start_cold()
    if _is_definite(W, _SINGULAR):
        return
    share, room = 1.0, 0.5

    def rescale(factor: float) -> None:
        nonlocal share
        factor = min(factor, 1 / share)
        share = 1.0 if factor == 1 / share else share * factor
        ascent.S[:], ascent.penalty[:] = share * S, share * penalty
        np.multiply(W, factor, out=W)
        np.fill_diagonal(W, 1)

    while not _is_definite(W, 0.01):
        rescale(0.8)
    for _ in range(500):
        if not all(math.isfinite(ascent.sweep(1e-3 * room, 1)[0]) for _ in range(3)):
            break
        np.clip(W, ascent.S - ascent.penalty, ascent.S + ascent.penalty, out=W)
        np.fill_diagonal(W, 1)
        room = min(2 * room, 0.5)
        while room > _SINGULAR and not _is_definite(W, room):
            room /= 2
        # Along a definite matrix whose linear terms are negative, the objective
        # falls for ever.
        ray = ascent.dense(ascent.precision())
        linear = ray.trace() + (ascent.linear_terms(ray) - ray.trace()) / share
        if room <= _SINGULAR or (linear <= 0 and math.isfinite(_log_determinant(ray))):
            break
        rescale(1 / (1 - 0.9 * room))
        if share == 1:
            return
    raise _no_optimum(ascent.alpha)


def _no_optimum(alpha: float) -> NoOptimumError:
    return NoOptimumError(
        f"alpha = {alpha:.3g} is too small: S is singular or indefinite, and no "
        "positive definite matrix lies within the penalties of it, so there is no "
        "optimum. Use a larger alpha, or fewer zero weights."
    )


def _better_relaxation(relaxation: float, rate: float) -> float:
    """Young's best over-relaxation, from the rate of convergence at the present one."""
    if not (relaxation - 1) ** 0.7 < rate < 1:
        return relaxation
    plain_rate = (rate + relaxation - 1) ** 2 / (rate * relaxation**2)
    return min(2 / (1 + math.sqrt(max(1 - plain_rate, 0))), relaxation + 0.15, 1.9)


class _Outcome(NamedTuple):
    sweeps: int
    gap: float | None  # None unless certified
    left_cone: bool = False


def _ascend(
    ascent: Ascent,
    out: Solution,
    tol: float,
    maxiter: int,
    accuracy: float,
    care: float,
) -> _Outcome:
    """Sweep until the gap is certified, progress stalls or W leaves the cone."""
    size, single = ascent.size, ascent.W.dtype == np.float32
    floor, noise, patience = (3e-7, math.inf, 4) if single else (1e-15, 1e-10, 40)
    relaxation, last, best, best_sweep = 1.15, math.inf, math.inf, 0
    optimism, margin = 1.0, 0.0
    for sweeps in range(1, maxiter + 1):
        inner = max(care * accuracy, floor)
        change, guess = ascent.sweep(inner, relaxation if sweeps > 1 else 1)
        if not math.isfinite(change):
            return _Outcome(sweeps, None, left_cone=True)
        accuracy = min(accuracy, change)
        rate, last = math.sqrt(guess / last) if last else 0, guess
        if guess < best:
            best, best_sweep = guess, sweeps
        # Loose inner solves can leave W unmoved, and large moves are no rounding noise.
        stalled = (guess == 0 and inner == floor) or (
            sweeps - best_sweep >= patience and change < noise
        )
        if sweeps - best_sweep == 10:
            relaxation, care = 1, care / 4
        elif sweeps > 2:
            relaxation = _better_relaxation(relaxation, rate)

        # The error left is about the next sweep's change.
        expected = optimism * guess * min(max(rate * rate, 0.02), 1)
        if expected <= tol or stalled:
            # Strong common factors magnify an error when the precision matrix is
            # inverted. The margin lets it be certified without our dual point.
            margin = margin or max(3 * float(np.vdot(ascent.W, ascent.W)) / size - 3, 1)
            if expected * margin <= tol or stalled:
                precision = ascent.precision()
                ascent.write_dual_point(precision, out.covariance)
                q = precision.residual(out.covariance, ascent.index, ascent.scale)
                gap = q / (2 * (1 - math.sqrt(q))) if q < 1 else math.inf
                if gap * (1 if stalled and not single else margin) <= tol * size:
                    if not (
                        precision.is_dominant()
                        or math.isfinite(
                            glasso_gap.log_determinant(ascent.dense(precision))
                        )
                    ):
                        return _Outcome(sweeps, None, left_cone=True)
                    precision.scatter(ascent.index, ascent.scale, out.precision)
                    return _Outcome(sweeps, gap)
                optimism *= min(q / (2 * size), 1) / (expected or 1)
        if stalled:
            return _Outcome(sweeps, None)
    return _Outcome(maxiter, None)


def _salvage(ascent: Ascent, out: Solution) -> float:
    """Write a positive definite answer from an unfinished ascent; return its gap."""
    size, block = ascent.size, np.ix_(ascent.index, ascent.index)
    scale = np.outer(ascent.scale, ascent.scale)
    ascent.nonzeros = int(np.count_nonzero(ascent.B))
    sparse = ascent.precision()
    precision = ascent.dense(sparse)
    for shrinkage in 1 - 2.0 ** np.arange(-12, 1):
        if math.isfinite(primal := _log_determinant(precision)):
            break
        precision *= shrinkage
        np.fill_diagonal(precision, ascent.diagonal)
    else:
        primal = _log_determinant(precision)
    out.precision[block] = precision * scale

    ascent.write_dual_point(sparse, out.covariance)
    W = out.covariance[block] * scale
    ascent.start_cold()
    for share in (0, 0.01, 0.1, 0.5, 1):
        feasible = W + share * (ascent.W[:, :size] - W)
        if math.isfinite(dual := _log_determinant(feasible)):
            out.covariance[block] = feasible / scale
            gap = ascent.linear_terms(precision) - primal - dual - size
            return max(gap, 0) + 2e-16 * float(np.linalg.norm(precision))  # rounding
    return math.inf


def _is_unpenalised(problem: Problem, alpha: float, index: NDArray[np.intc]) -> bool:
    if alpha > problem.least_penalty:
        return False
    if problem.weights is None:
        return True
    return bool(np.triu(problem.weights[np.ix_(index, index)], 1).max() < 1e50)


def _invert(ascent: Ascent, out: Solution) -> float:
    """With no penalty the answer is the inverse of S."""
    ascent.start_cold()
    if not _is_definite(ascent.W, _SINGULAR):
        raise _no_optimum(0)
    inverse = np.linalg.inv(ascent.W[:, : ascent.size])
    ascent.diagonal = inverse.diagonal().copy()
    ascent.B[:, : ascent.size] = (
        np.eye(ascent.size) - inverse / ascent.diagonal[:, None]
    )
    return _salvage(ascent, out)


def solve_block(
    problem: Problem,
    index: NDArray[np.intc],
    previous: Solution | None,
    out: Solution,
    tol: float,
    maxiter: int,
) -> tuple[float, int]:
    """Fill in one block of ``out``; return its duality gap and the sweeps taken."""
    if _is_unpenalised(problem, out.alpha, index):
        return _invert(Ascent(problem, out.alpha, index, np.float64), out), 0
    ascent = Ascent(problem, out.alpha, index, np.float32)
    accuracy = ascent.typical_penalty / 8
    if previous is None:
        ascent.start_cold()
    else:
        ascent.start_from(previous)
        accuracy *= max(1 - out.alpha / previous.alpha, 1e-3)

    sweeps, gap, left_cone = _ascend(ascent, out, tol, maxiter, accuracy, 1)
    if gap is None and not left_cone and sweeps < maxiter:
        ascent = ascent.in_double()
        more, gap, left_cone = _ascend(ascent, out, tol, maxiter - sweeps, 1e-6, 0.5)
        sweeps += more
    for care in (1e-2, 1e-6):
        if left_cone:
            ascent = Ascent(problem, out.alpha, index, np.float64)
            _enter_cone(ascent)
            sweeps, gap, left_cone = _ascend(ascent, out, tol, maxiter, accuracy, care)
    if gap is None:
        gap = _salvage(ascent.in_double(), out)
    return gap, sweeps
