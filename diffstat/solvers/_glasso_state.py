"""The graphical lasso's problem, its answer, and the iterates for one block."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from diffstat._ext import glasso_blocks, glasso_gap, glasso_sweep
from diffstat._interrupt import checkpoint
from diffstat._typing import Array

_CACHE_LINE = 64


class Solution(NamedTuple):
    """The matrices at one penalty, which the blocks fill in."""

    alpha: float
    precision: Array
    covariance: Array


@dataclass(frozen=True)
class Problem:
    """A checked covariance matrix, with its standard deviations and penalty weights."""

    S: Array
    deviation: Array
    weights: Array | None

    @cached_property
    def least_penalty(self) -> float:
        """Stands in for zero: it changes no entry, but infinite weights still bind."""
        return max(1e-100 * float(self.deviation.min()) ** 2, 1e-300)


class Ascent:
    """The iterates for one block, on the correlation scale, in padded rows."""

    def __init__(
        self, problem: Problem, alpha: float, index: NDArray[np.intc], dtype: type
    ) -> None:
        self.problem, self.alpha, self.index = problem, alpha, index
        self.size = size = len(index)
        self.deviation = problem.deviation[index]
        self.scale = scale = 1 / self.deviation
        scales = scale.tolist()  # NumPy's reductions are slow to start
        uniform = (
            problem.weights is None and max(scales) - min(scales) < 1e-12 * scales[0]
        )

        rows = _padded_zeros(3 * size + (1 if uniform else size), size, dtype)
        self.S, self.W = rows[:size], rows[size : 2 * size]
        self.B, self.penalty = rows[2 * size : 3 * size], rows[3 * size :]
        self.diagonal, self.nonzeros = np.ones(size), 0
        self.largest = glasso_blocks.gather(problem.S, index, scale, scale, self.S)
        if uniform:
            self.penalty[:] = self.typical_penalty = alpha * scales[0] ** 2
            return
        if problem.weights is None:
            np.outer(alpha * scale, scale, out=self.penalty[:, :size])
        else:
            glasso_blocks.gather(
                problem.weights, index, alpha * scale, scale, self.penalty
            )
        self.typical_penalty = float(np.minimum(self.penalty[:, :size], 1).mean())

    def start_cold(self) -> None:
        """Shrink S towards its diagonal as far as the penalties allow."""
        if len(self.penalty) == 1:
            reach = self.typical_penalty / self.largest
        else:
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                reach = np.nanmin(self.penalty / np.abs(self.S))
        np.multiply(self.S, max(1 - float(reach), 0), out=self.W)
        self.W.ravel()[:: self.W.shape[1] + 1] = 1

    def start_from(self, previous: Solution) -> None:
        """Shrink the last dual point towards S, in step with the penalty."""
        kept = self.alpha / previous.alpha
        index, scale = self.index, self.scale
        np.multiply(self.S, 1 - kept, out=self.B)
        glasso_blocks.gather(previous.covariance, index, kept * scale, scale, self.W)
        self.W += self.B
        np.fill_diagonal(self.W, 1)
        to_regression = -scale / previous.precision.diagonal()[index]
        glasso_blocks.gather(
            previous.precision, index, to_regression, self.deviation, self.B
        )

    def in_double(self) -> "Ascent":
        """The same state in double precision."""
        double = Ascent(self.problem, self.alpha, self.index, np.float64)
        double.W[:, : self.size] = self.W[:, : self.size]
        double.B[:, : self.size] = self.B[:, : self.size]
        double.diagonal = self.diagonal
        return double

    def sweep(self, accuracy: float, relaxation: float) -> tuple[float, float]:
        """Return the typical change in W, and a rough guess at the gap per variable."""
        checkpoint()
        plain, weighted, self.nonzeros = glasso_sweep.sweep(
            self.S, self.penalty, self.W, self.B, self.diagonal,
            accuracy / 12, accuracy, relaxation,
        )  # fmt: skip
        return math.sqrt(plain), weighted * self.size

    def precision(self) -> "glasso_gap.SparsePrecision":
        return glasso_gap.assemble(self.B, self.diagonal, self.nonzeros)

    def dense(self, precision: "glasso_gap.SparsePrecision") -> NDArray[Any]:
        out = np.zeros((self.size, self.size), self.W.dtype)
        precision.scatter(np.arange(self.size, dtype=np.intc), np.ones(self.size), out)
        return out

    def linear_terms(self, precision: Array) -> float:
        """The objective without its log-determinant."""
        rows, columns = np.nonzero(precision - np.diag(precision.diagonal()))
        edges = precision[rows, columns]
        penalty = np.broadcast_to(self.penalty, self.S.shape)[rows, columns]
        return float(
            precision.trace() + self.S[rows, columns] @ edges + penalty @ abs(edges)
        )

    def write_dual_point(
        self, precision: "glasso_gap.SparsePrecision", out: Array
    ) -> None:
        glasso_gap.write_dual_point(
            self.problem.S, self.alpha, self.problem.weights,
            self.index, self.deviation, self.W, precision, out,
        )  # fmt: skip


def _padded_zeros(rows: int, columns: int, dtype: type) -> NDArray[Any]:
    """Zeros whose rows start on cache lines, and never all on the same cache set."""
    width = -(-columns // 16) * 16
    width += 16 * (width % 256 == 0)
    memory: NDArray[Any] = np.zeros(rows * width + _CACHE_LINE, dtype)
    start = -memory.__array_interface__["data"][0] % _CACHE_LINE // memory.itemsize
    return memory[start : start + rows * width].reshape(rows, width)
