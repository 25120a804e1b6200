"""The built-in solvers, as plugins like any other."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from diffstat.solvers import dtrace, fused, glasso, logistic, products
from diffstat.solvers.contract import (
    DifferenceProblem,
    LogisticProblem,
    MeansProblem,
    PrecisionProblem,
    Solution,
    Solver,
    SparseAnswer,
)


def _threshold(
    problem: MeansProblem, alphas: list[float], **_: Any
) -> Iterator[Solution]:
    for alpha in alphas:
        bound = max(alpha, 1e-300) * problem.weights
        yield Solution(problem.difference - np.clip(problem.difference, -bound, bound))


def _lasso(
    problem: LogisticProblem, alphas: list[float], **options: Any
) -> Iterator[Solution]:
    path = logistic.logistic_lasso_path(
        problem.X, problem.y, alphas, weights=problem.weights, **options
    )
    return logistic.solutions(path)


def _glasso(
    problem: PrecisionProblem, alphas: list[float], **options: Any
) -> Iterator[Solution]:
    for fit in glasso.iterate_path(problem.S, alphas, problem.weights, **options):
        yield Solution(fit.precision, fit.gap, fit.converged, n_iter=fit.n_iter)


def _sparse_glasso(
    problem: PrecisionProblem, alphas: list[float], **options: Any
) -> Iterator[SparseAnswer]:
    return glasso.sparse_path(problem.S, alphas, problem.weights, **options)


def _logistic_penalty(problem: DifferenceProblem, change: float) -> float:
    first, second = map(len, problem.rows)
    return change * first * second / (first + second) ** 2


def _fused_penalty(problem: DifferenceProblem, change: float) -> float:
    # The networks' own penalty weighs more on the smaller group, and pulls them apart.
    first, second = map(len, problem.rows)
    imbalance = abs(second - first) / (first + second)
    return _logistic_penalty(problem, change) + imbalance * problem.network_alpha


_FREE = frozenset({"unpenalised"})
_DIRECT = _FREE | {"precision"}
_BOTH_TARGETS = _DIRECT | {"partial_correlation"}
SOLVERS = (
    Solver("threshold", "means", _threshold, _FREE),
    Solver("lasso", "logistic", _lasso, _FREE, prepare=logistic.PreparedLasso),
    Solver("glasso", "precision", _glasso, _FREE, sparse=_sparse_glasso),
    Solver("logistic", "difference", products.solve, _DIRECT, _logistic_penalty),
    Solver("dtrace", "difference", dtrace.solve, _DIRECT),
    Solver("fused", "difference", fused.solve, _BOTH_TARGETS, _fused_penalty),
)
