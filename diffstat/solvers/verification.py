"""Call a solver that is not trusted, and check each of its answers."""

import copy
import dataclasses
import math
import numbers
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from diffstat._checks import as_floats, refuse_non_finite
from diffstat._typing import Array, Indices
from diffstat.solvers.contract import (
    DifferenceProblem,
    LogisticProblem,
    MeansProblem,
    NoOptimumError,
    PrecisionProblem,
    Problem,
    Solution,
    Solver,
)
from diffstat.solvers.determinant import log_determinant
from diffstat.solvers.logistic_designs import DenseDesign
from diffstat.solvers.optimality import duality_gap, sharp_gap

_TOL = 1e-6  # when the user gave none
_ROUNDING = 1e-12  # below this, a gap is noise
_SLACK = 10  # a solver may hold a better dual point than its answer implies
_END = object()


class Verdict(NamedTuple):
    """A checked solution, what its solver claimed, and why it has not converged."""

    solution: Solution
    claimed: bool
    complaint: str


def verified_path(
    solver: Solver, problem: Problem, alphas: list[float], options: dict[str, Any]
) -> Iterator[Solution]:
    """The checked solutions, with a warning for each that has not converged."""
    _require_capable(solver, problem.weights)
    for verdict in audit(solver, problem, alphas, options):
        if verdict.complaint:
            from statsmodels.tools.sm_exceptions import ConvergenceWarning

            message = f"plugin {solver.name!r} {verdict.complaint}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        yield verdict.solution


def audit(
    solver: Solver, problem: Problem, alphas: list[float], options: dict[str, Any]
) -> Iterator[Verdict]:
    """Judge each answer as it comes; a malformed one raises ``ValueError``."""
    lent, arrays = _lend(problem)
    before = _checksum(arrays)  # compiled code can write through a read-only view
    with _blaming(solver):
        answers = iter(solver.solve(lent, list(alphas), **options))
    for count, alpha in enumerate(alphas, 1):
        with _blaming(solver):
            answer = next(answers, _END)
            # Look ahead now, since callers stop at the last solution that they need.
            surplus = count == len(alphas) and next(answers, _END) is not _END
        try:
            if _checksum(arrays) != before:
                raise ValueError("it changed the problem's arrays")
            if answer is _END or surplus:
                amount = "many" if surplus else "few"
                raise ValueError(f"too {amount} solutions; each penalty needs one")
            solution = _well_formed(solver, problem, answer)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"plugin {solver.name!r} gave a bad answer at alpha = {alpha:.3g}: "
                f"{error}"
            ) from error
        yield _judge(problem, alpha, solution, options.get("tol", _TOL))


def penalty_for(solver: Solver, problem: DifferenceProblem, change: float) -> float:
    """The solver's penalty for a change in the covariances, once it is checked."""
    if solver.penalty_for is None:
        return change
    with _blaming(solver):
        alpha = solver.penalty_for(_lend(problem)[0], change)
    # Groups with the same covariances have no change, and need no penalty.
    if not (
        isinstance(alpha, numbers.Real)
        and (0 < alpha < math.inf or alpha == change == 0)
    ):
        raise ValueError(
            f"plugin {solver.name!r} gave {alpha!r} for a change of {change:.3g}, but "
            "penalty_for must be positive and finite"
        )
    return float(alpha)


def through_sparse(solver: Solver) -> Solver:
    """The solver with its ``sparse``, if any, as its ``solve``, so as to be audited."""
    if (sparse := solver.sparse) is None:
        return solver

    def solve(problem: Any, alphas: list[float], **options: Any) -> Iterator[Solution]:
        for precision, gap, converged in sparse(problem, alphas, **options):
            yield Solution(precision.dense(), gap, converged)

    return dataclasses.replace(solver, solve=solve)


class VerifiedLogistic:
    """A plugin's `PreparedLogistic`, with its answers checked."""

    def __init__(
        self, solver: Solver, design: DenseDesign, y: Array, options: dict[str, Any]
    ) -> None:
        assert solver.prepare
        self.solver, self.design, self.y, self.options = solver, design, y, options
        lent = copy.copy(design)
        vars(lent).update({k: _read_only(v) for k, v in vars(design).items()})
        with _blaming(solver):
            self.prepared = solver.prepare(lent, _read_only(y), **options)

    def path(self, alphas: list[float], weights: Array) -> Iterator[Solution]:
        def solve(problem: Any, alphas: list[float], **_: Any) -> Iterable[Solution]:
            return self.prepared.path(alphas, problem.weights)

        solver = dataclasses.replace(self.solver, solve=solve)
        problem = LogisticProblem(self.design.joined(), self.y, weights)
        return verified_path(solver, problem, alphas, self.options)

    def held_out_odds(
        self, alphas: list[float], weights: Array, held: Indices
    ) -> Array:
        _require_capable(self.solver, weights)
        with _blaming(self.solver):
            odds = self.prepared.held_out_odds(
                list(alphas), *_read_only((weights, held))
            )
            return _array(odds, "held_out_odds", (len(alphas), len(held)))


def _require_capable(solver: Solver, weights: Array | None) -> None:
    if not ("unpenalised" in solver.capabilities or weights is None or weights.all()):
        raise ValueError(
            f"method {solver.name!r} lacks the capability 'unpenalised', which "
            "covariates and zero penalties need"
        )


def _lend(problem: Problem) -> tuple[Any, tuple[Any, ...]]:
    """The problem with read-only arrays, and the values of its own fields."""
    fields = {f.name: getattr(problem, f.name) for f in dataclasses.fields(problem)}
    lent = dataclasses.replace(problem, **{k: _read_only(v) for k, v in fields.items()})
    return lent, tuple(fields.values())


@contextmanager
def _blaming(solver: Solver) -> Iterator[None]:
    try:
        yield
    except NoOptimumError:
        raise
    except (Exception, SystemExit) as error:
        raise ValueError(
            f"plugin {solver.name!r} failed with {type(error).__name__}: {error}"
        ) from error


def _read_only(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_read_only, value))
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def _checksum(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_checksum, value))
    return zlib.crc32(value.ravel("K").data) if isinstance(value, np.ndarray) else None


def _well_formed(solver: Solver, problem: Problem, answer: Any) -> Solution:
    """The answer in arrays of our own: a warm start may overwrite the solver's."""
    if not isinstance(answer, Solution):
        raise ValueError(f"expected a Solution, not {type(answer).__name__}")
    networks = None
    match problem:
        case MeansProblem() | LogisticProblem():
            estimate = _array(answer.estimate, "estimate", problem.weights.shape)
        case PrecisionProblem():
            estimate = _definite(answer.estimate, "estimate", len(problem.S))
        case DifferenceProblem():
            estimate = _symmetric(answer.estimate, "estimate", problem.rows[0].shape[1])
            if answer.networks is not None:
                networks = _networks(answer.networks, estimate)
            elif "partial_correlation" in solver.capabilities:
                raise ValueError("the capability 'partial_correlation' needs networks")
    gap, converged = float(answer.gap), bool(answer.converged)
    if math.isnan(gap):
        raise ValueError("gap is NaN")
    intercept = float(_array(answer.intercept, "intercept", ()))
    return Solution(estimate, max(gap, 0.0), converged, intercept, networks)


def _array(values: Any, name: str, shape: tuple[int, ...]) -> Array:
    array = as_floats(values, name)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    refuse_non_finite(np.atleast_1d(array), name)
    return array.copy()


def _symmetric(values: Any, name: str, p: int) -> Array:
    half = _array(values, name, (p, p)) / 2
    if np.abs(half - half.T).max() > 1e-8 * np.abs(half).max():
        raise ValueError(f"{name} is not symmetric")
    return half + half.T


def _definite(values: Any, name: str, p: int) -> Array:
    matrix = _symmetric(values, name, p)
    if not math.isfinite(log_determinant(matrix)):
        raise ValueError(f"{name} is not positive definite")
    return matrix


def _networks(pair: Any, estimate: Array) -> tuple[Array, Array]:
    if len(pair) != 2:
        raise ValueError(f"networks must be two matrices, not {len(pair)}")
    first, second = (
        _definite(pair[g], f"networks[{g}]", len(estimate)) for g in (0, 1)
    )
    if np.abs(second - first - estimate).max() > 1e-6 * max(first.max(), second.max()):
        raise ValueError("estimate is not networks[1] - networks[0]")
    return first, second


def _judge(problem: Problem, alpha: float, solution: Solution, tol: float) -> Verdict:
    claimed, gap, limit = solution.converged, solution.gap, math.inf
    if not isinstance(problem, DifferenceProblem):
        gap, unit = duality_gap(problem, alpha, solution)
        tol = max(tol, _ROUNDING)
        limit = _SLACK * tol * unit
        if claimed and gap > limit:
            # The cheap bound is loose on ill-conditioned data: be sure before accusing.
            gap = min(gap, sharp_gap(problem, alpha, solution, tol))
    complaint = ""
    if not claimed:
        complaint = (
            f"did not converge at alpha = {alpha:.3g}: its duality gap is {gap:.2g}. "
            "Raise maxiter, tol or alpha."
        )
    elif gap > limit:
        complaint = (
            f"claimed to converge at alpha = {alpha:.3g}, but diffstat finds a duality "
            f"gap of {gap:.2g}, above the limit of {limit:.2g}."
        )
    checked = solution._replace(gap=gap, converged=not complaint)
    return Verdict(checked, claimed, complaint)
