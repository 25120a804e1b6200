"""Solvers on plain arrays, and all that the author of a plugin needs to import."""

from diffstat.solvers.contract import (
    DifferenceProblem,
    LogisticProblem,
    MeansProblem,
    NoOptimumError,
    PrecisionProblem,
    PreparedLogistic,
    Solution,
    Solver,
    SparsePrecision,
)

__all__ = [
    "DifferenceProblem",
    "LogisticProblem",
    "MeansProblem",
    "NoOptimumError",
    "PrecisionProblem",
    "PreparedLogistic",
    "Solution",
    "Solver",
    "SparsePrecision",
]
