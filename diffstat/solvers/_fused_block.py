"""Solve one connected block of a fused graphical lasso, and certify the answer.

The ascent is over-relaxed and its rows are solved loosely, so it can stray too far
outside its bounds to come back. It then starts again, with more care.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from diffstat._ext import fused, glasso_gap
from diffstat._interrupt import checkpoint
from diffstat._typing import Array
from diffstat.solvers._checks import NoOptimumError
from diffstat.solvers._glasso_block import _SINGULAR, _better_relaxation


@dataclass(frozen=True)
class Block:
    """Both covariance matrices, the groups' shares and the bounds of pyx/fused.pyx."""

    S: Array
    share: Array
    own: Array
    shared: Array

    def ascent(self, W: Array, T: Array) -> "fused.Ascent":
        return fused.Ascent(self.S, self.share, self.own, self.shared, W, T)

    def log_determinant(self, pair: Array) -> float:
        """Weighted by the shares; NaN unless both are positive definite."""
        return float(self.share @ [glasso_gap.log_determinant(M.copy()) for M in pair])


def _is_definite(*matrices: Array) -> bool:
    return all(
        math.isfinite(glasso_gap.log_determinant(M - _SINGULAR * np.diag(M.diagonal())))
        for M in matrices
    )


def _diagonals(pair: Array) -> Array:
    return pair * np.eye(pair.shape[1])


def _shrunk(block: Block) -> Array:
    """Each S, moved towards its diagonal as far as the network penalty allows."""
    edges = block.S - _diagonals(block.S)
    needed = 2 * block.share * np.abs(edges / block.shared).max(axis=(1, 2))
    return block.S - edges / np.maximum(needed, 1)[:, None, None]


def _interior_point(block: Block) -> Array:
    """A feasible, positive definite W. There is an optimum only if there is one."""
    if block.shared.all():
        if _is_definite(*(W := _shrunk(block))):
            return W
    elif _is_definite(*block.S):
        return block.S
    # With no network penalty the pooled W is the pooled S, but fusion may still let one
    # group make up for the other. Look for that as an added penalty fades.
    elif block.own.any() and _is_definite(np.tensordot(block.share, block.S, 1)):
        T = np.zeros_like(block.S)
        W = _shrunk(replace(block, shared=block.shared + 0.2))
        for added in 0.1 / 4.0 ** np.arange(12):
            eased = replace(
                block, own=block.own + added, shared=block.shared + 2 * added
            )
            for _ in range(4):
                eased.ascent(W, T).sweep(added / 100, 1)
            point = block.ascent(W, T).dual_point(np.zeros_like(T))
            if _is_definite(*point):
                return point
            W = (W + 3 * block.S) / 4
    raise NoOptimumError(
        "the fused graphical lasso has no optimum: the covariance matrices are "
        "singular, and the penalties do not make up for it. Use a larger network_alpha."
    )


def _certify(block: Block, ascent: "fused.Ascent", T: Array) -> tuple[Array, float]:
    """The symmetric estimate, and its duality gap: NaN if there is none yet."""
    T = (T + T.transpose(0, 2, 1)) / 2
    return T, _gap(block, ascent, T, ascent.dual_point(T))


def _gap(block: Block, ascent: "fused.Ascent", T: Array, W: Array) -> float:
    linear = block.share @ np.einsum("gij,gij->g", block.S, T) + ascent.penalty(T)
    gap = linear - block.log_determinant(T) - block.log_determinant(W) - T.shape[1]
    return float(np.maximum(gap, 0) + 2e-16 * np.linalg.norm(T))  # rounding


def _salvage(block: Block, W: Array, T: Array, interior: Array) -> tuple[Array, float]:
    """A positive definite answer from an unfinished ascent, and its gap."""
    T = (T + T.transpose(0, 2, 1)) / 2
    diagonal = _diagonals(T)
    for shrinkage in 1 - 2.0 ** np.arange(-12, 1):
        if math.isfinite(block.log_determinant(T)):
            break
        T = diagonal + shrinkage * (T - diagonal)
    ascent = block.ascent(W, T)
    W = ascent.dual_point(T)
    gaps = [_gap(block, ascent, T, W + t * (interior - W)) for t in (0, 0.01, 0.3, 1)]
    return T, float(np.nanmin([*gaps, math.inf]))


def solve_block(
    block: Block, start: tuple[Array, Array] | None, tol: float, maxiter: int
) -> tuple[Array, Array, float]:
    """Return the precision matrices, the dual iterates and the duality gap."""
    size, interior = len(block.own), _interior_point(block)
    typical = float(np.minimum(block.own, 1).mean())
    sweeps = 0
    for care in (1, 1e-2, 1e-5):
        W, T = start or (interior.copy(), np.linalg.inv(_diagonals(block.S)))
        start, ascent = None, block.ascent(W, T)
        accuracy, relaxation, optimism = typical / 4, 1.0, 1.0
        last, best, since_best = math.inf, math.inf, 0
        while sweeps < maxiter and since_best < 60:
            checkpoint()
            sweeps += 1
            change, guess = ascent.sweep(max(care * accuracy, 1e-14), relaxation)
            if not math.isfinite(guess):
                break
            accuracy = min(accuracy, math.sqrt(change))
            rate, last = math.sqrt(guess / last) if last else 0, guess
            best, since_best = (guess, 0) if guess < best else (best, since_best + 1)
            if since_best == 10:
                relaxation, care = 1, care / 4
            elif care == 1:
                relaxation = _better_relaxation(max(relaxation, 1.15), rate)

            # The error left is about the next sweep's change.
            expected = guess * size * min(max(rate * rate, 0.02), 1)
            if optimism * expected <= tol:
                networks, gap = _certify(block, ascent, T)
                if gap <= tol * size:
                    return networks, W, gap
                optimism = min(gap / size / (expected or 1), 100 * optimism)
                optimism = optimism if math.isfinite(optimism) else tol / expected * 4
        else:
            break
    else:
        W, T = interior, np.linalg.inv(_diagonals(block.S))
    networks, gap = _salvage(block, W, T, interior)
    return networks, W, gap
