"""The conformance suite: small problems that any solver of a kind must get right."""

import math
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from diffstat._typing import Array
from diffstat.solvers.contract import (
    DifferenceProblem,
    LogisticProblem,
    MeansProblem,
    NoOptimumError,
    PrecisionProblem,
    Problem,
    Solver,
)
from diffstat.solvers.logistic_designs import DenseDesign
from diffstat.solvers.registry import get_solver
from diffstat.solvers.verification import (
    VerifiedLogistic,
    audit,
    penalty_for,
    through_sparse,
)

_CAPABILITIES = {"unpenalised", "precision", "partial_correlation"}
_P = 6


def check_solver(solver: Solver | str) -> list[str]:
    """Test a solver against the plugin contract, on small simulated problems.

    Parameters
    ----------
    solver : Solver or str
        A solver, which need not be registered, or the name of one.

    Returns
    -------
    list of str
        The checks, all of which it passed.

    Raises
    ------
    ValueError
        If any fails, with a line for each that says what went wrong.

    Examples
    --------
    >>> check_solver("glasso")[:3]
    ['declaration', 'path', 'single penalty']
    """
    from statsmodels.tools.sm_exceptions import ConvergenceWarning

    if isinstance(solver, str):
        solver = get_solver(solver)
    if not isinstance(solver, Solver):
        raise ValueError(f"expected a Solver or a name, not {type(solver).__name__}")
    checks = dict(_CHECKS)
    if "unpenalised" not in solver.capabilities:
        del checks["zero weights"]
    if solver.sparse:
        checks["sparse"] = _sparse
    if solver.prepare:
        checks["prepare"] = _prepare
    failures = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # maxiter=1 provokes it
        for name, check in checks.items():
            try:
                check(solver)
            except Exception as error:
                failures.append(f"\n- {name}: {error}")
    if failures:
        raise ValueError(
            f"solver {solver.name!r} failed {len(failures)} of {len(checks)} checks:"
            + "".join(failures)
        )
    return list(checks)


def _problem(kind: str, n: int = 300, p: int = _P) -> Problem:
    """Groups of ``n`` rows, in which the first two variables carry the difference."""
    first, second = np.random.default_rng(0).standard_normal((2, n, p))
    if kind in ("means", "logistic"):
        second[:, :2] += [1, -0.7]
        if kind == "means":
            return MeansProblem(second.mean(axis=0) - first.mean(axis=0), np.ones(p))
        # Models pass columns in their own units, with their spreads as the weights.
        X = (np.vstack([first, second[: 2 * n // 3]]) + 2) * np.geomspace(0.3, 3, p)
        y = (np.arange(len(X)) >= n).astype(np.float64)
        return LogisticProblem(X, y, X.std(axis=0))
    second[:, 1] = 0.7 * (second[:, 0] + second[:, 1])
    if kind == "precision":
        # A common factor links every pair, so that one iteration is not enough.
        return PrecisionProblem(np.corrcoef((second + first[:, :1]).T))
    rows = first - first.mean(axis=0), second - second.mean(axis=0)
    return DifferenceProblem(rows, network_alpha=0.05)


def _alphas(solver: Solver, problem: Problem) -> list[float]:
    """Penalties from one that selects nothing to one that selects a good deal."""
    alphas = [5.0, 0.4, 0.2, 0.08]
    if isinstance(problem, LogisticProblem):
        return [0.4 * alpha for alpha in alphas]
    if isinstance(problem, DifferenceProblem) and solver.penalty_for:
        alphas = [penalty_for(solver, problem, change) for change in alphas]
        _require(max(np.diff(alphas)) <= 0, "penalty_for must grow with the change")
    return alphas


def _require(condition: Any, failure: str) -> None:
    if not condition:
        raise ValueError(failure)


def _require_close(found: Any, expected: Any, failure: str) -> None:
    error = np.abs(np.subtract(found, expected)).max()
    _require(error <= 0.02 * np.abs(expected).max(), failure)


def _solve(
    solver: Solver, problem: Problem, start: int = 0, **options: Any
) -> list[Array]:
    """The estimates along a path, all of which must have converged."""
    estimates = []
    for verdict in audit(solver, problem, _alphas(solver, problem)[start:], options):
        _require(verdict.solution.converged, f"it {verdict.complaint}")
        estimates.append(verdict.solution.estimate)
    return estimates


def _signal(estimate: Array) -> float:
    """The entry that differs most, signed so that its true value is positive."""
    return float(estimate[0] if estimate.ndim == 1 else -estimate[0, 1])


def _solve_weighted(solver: Solver, weight: float) -> list[Array]:
    """Solve with uneven weights, of which this one is the signal's."""
    problem = _problem(solver.kind)
    weights: Array = np.linspace(0.7, 1.4, _P)
    if solver.kind in ("means", "logistic"):
        weights[0] = weight
    else:
        weights = np.outer(weights, weights)
        weights[0, 1] = weights[1, 0] = weight
    return _solve(solver, replace(problem, weights=weights))


def _declaration(solver: Solver) -> None:
    unknown = sorted(solver.capabilities - _CAPABILITIES)
    _require(not unknown, f"{unknown} are not among {sorted(_CAPABILITIES)}")
    _require(
        solver.kind != "difference" or solver.capabilities - {"unpenalised"},
        "its capabilities name no target, such as 'precision'",
    )


def _path(solver: Solver) -> None:
    first, *_, last = _solve(solver, _problem(solver.kind))
    selected = first if first.ndim == 1 else np.triu(first, 1)
    _require(not selected.any(), "a huge penalty must give exact zeros")
    _require(_signal(last) > 0, "it missed a clear difference, or reversed its sign")


def _single_penalty(solver: Solver) -> None:
    problem = _problem(solver.kind)
    warm, cold = _solve(solver, problem)[-1], _solve(solver, problem, -1)[0]
    _require_close(
        cold, warm, "the answer at a penalty depends on the penalties before it"
    )


def _wide(solver: Solver) -> None:
    # A solver's own objective may be unbounded here; the fixed ones are not.
    with suppress(*[NoOptimumError] if solver.kind == "difference" else []):
        _solve(solver, _problem(solver.kind, n=10, p=20))


def _infinite_weights(solver: Solver) -> None:
    held = map(_signal, _solve_weighted(solver, math.inf))
    _require(not any(held), "an infinite weight must hold its entry at zero")


def _zero_weights(solver: Solver) -> None:
    free = map(_signal, _solve_weighted(solver, 0))
    _require(all(free), "a zero weight must leave its entry unpenalised")


def _maxiter(solver: Solver) -> None:
    problem = _problem(solver.kind)
    for verdict in audit(solver, problem, _alphas(solver, problem), {"maxiter": 1}):
        honest = verdict.solution.converged or not verdict.claimed
        _require(honest, f"with maxiter=1 it {verdict.complaint}")


def _threads(solver: Solver) -> None:
    problems = [_problem(solver.kind, n) for n in (200, 300, 400)]
    alone = [_solve(solver, problem) for problem in problems]
    with ThreadPoolExecutor(len(problems)) as pool:
        together = list(pool.map(_solve, len(problems) * [solver], problems))
    _require(
        np.allclose(alone, together, rtol=1e-10, atol=1e-12),
        "the same problems gave other answers when solved again, in several threads",
    )


def _sparse(solver: Solver) -> None:
    # The objective is fixed, so the duality gap shows whether it agrees with solve.
    _solve(through_sparse(solver), _problem(solver.kind))
    _infinite_weights(through_sparse(solver))


def _prepare(solver: Solver) -> None:
    whole = _problem(solver.kind)
    assert isinstance(whole, LogisticProblem)
    X, y, weights, alphas = whole.X, whole.y, whole.weights, _alphas(solver, whole)
    prepared = VerifiedLogistic(solver, DenseDesign(X[:, :-1], X[:, -1:]), y, {})
    found = [solution.estimate for solution in prepared.path(alphas, weights)]
    _require_close(found, _solve(solver, whole), "its path differs from solve's")
    held = np.arange(len(y)) % 2 == 0
    rest = LogisticProblem(X[~held], y[~held], weights)
    fits = [verdict.solution for verdict in audit(solver, rest, alphas, {})]
    _require_close(
        prepared.held_out_odds(alphas, weights, np.flatnonzero(held)),
        [X[held] @ fit.estimate + fit.intercept for fit in fits],
        "its held-out odds differ from those of a fit to the other rows",
    )


_CHECKS: dict[str, Callable[[Solver], object]] = {
    "declaration": _declaration,
    "path": _path,
    "single penalty": _single_penalty,
    "more variables than rows": _wide,
    "uneven weights": lambda solver: _solve_weighted(solver, 0.5),
    "infinite weights": _infinite_weights,
    "zero weights": _zero_weights,
    "tol": lambda solver: _solve(solver, _problem(solver.kind), tol=1e-9),
    "maxiter": _maxiter,
    "repeats and threads": _threads,
}
