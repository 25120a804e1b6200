"""Follow the l1 logistic path of any design, with a gap at every penalty."""

import math
from typing import Any, Protocol

import numpy as np
from scipy.special import entr, expit

from diffstat._ext import logistic as kernel
from diffstat._interrupt import checkpoint
from diffstat._typing import Array, Mask
from diffstat.solvers._checks import NoOptimumError
from diffstat.solvers._separation import separates

_LONGEST_STRIDE = 0.5  # in log alpha; longer ones are taken in rough stages


class Design(Protocol):
    """A design matrix, which need not be stored."""

    def take(self, chosen: Mask) -> Any:
        """The chosen columns, as a dense or sparse matrix."""

    def correlate(self, v: Array) -> Any:
        """``X.T @ v``, in full precision."""

    def columns(self) -> kernel.Columns:
        """The compiled form, with an empty working set."""


class Follower:
    """Leads the compiled solver down the path in strides that it can predict."""

    def __init__(
        self, X: Design, y: Array, weights: Array, tol: float, maxiter: int
    ) -> None:
        self.X, self.y, self.weights = X, y, weights
        self.target = tol * float(entr(y.mean()) + entr(1 - y.mean()))
        self.maxiter = min(maxiter, 2**30)  # a C int
        self.unused = np.empty(len(weights))
        self._start(weights)

    def solve(self, alpha: float, coef: Array) -> tuple[float, float, int]:
        """Write the slopes into ``coef``, all zeros; return intercept, gap, steps."""
        if alpha == 0:
            self._start(np.where(self.weights < np.inf, 0, self.weights))
        intercept, gap, steps = self._descend(alpha or 1.0, coef)
        if not gap <= self.target:
            rough = _rough_gap(self.X, self.y, alpha, self.weights, coef, intercept)
            gap = float(np.fmin(gap, rough))
        return intercept, gap, steps

    def _start(self, weights: Array) -> None:
        columns = self.X.columns()
        varies = columns.scale > 0
        weights = np.divide(
            weights, columns.scale, np.full(len(varies), np.inf), where=varies
        )
        self.solver = kernel.Solver(columns, self.y, weights)
        if (weights == 0).any():
            self._fit_unpenalised(self.X.take(weights == 0), 2 * self.y - 1)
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

    def _descend(self, alpha: float, coef: Array) -> tuple[float, float, int]:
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
    X: Design, y: Array, alpha: float, weights: Array, coef: Array, intercept: float
) -> float:
    """A gap that holds however far from the optimum: shrink the residuals to fit."""
    sign, used = 2 * y - 1, coef != 0
    margin = sign * (X.take(used) @ coef[used] + intercept)
    primal = np.logaddexp(0, -margin).mean() + alpha * weights[used] @ abs(coef[used])
    wrong = expit(-margin)
    totals = np.array([wrong[y == 0].sum(), wrong[y == 1].sum()]) + 1e-300
    wrong *= totals.min() / totals[y.astype(int)]
    with np.errstate(divide="ignore", invalid="ignore"):
        room = alpha * weights * len(y) / abs(X.correlate(sign * wrong))
    wrong *= np.nanmin(room, initial=1)
    return float(max(primal - (entr(wrong) + entr(1 - wrong)).mean(), 0))
