"""Find solvers by name, and call them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from diffstat.solvers import builtin
from diffstat.solvers.contract import Problem, Solution, Solver

_solvers: dict[str, Solver] = {}


def register_solver(solver: Solver) -> None:
    """Make a solver available to ``fit_regularized(method=solver.name)``.

    Parameters
    ----------
    solver : Solver

    Raises
    ------
    ValueError
        If another solver has its name.
    """
    if not isinstance(solver, Solver):
        raise ValueError(f"expected a diffstat.Solver, not {type(solver).__name__}")
    if _solvers.setdefault(solver.name, solver) != solver:
        raise ValueError(f"there is already a solver named {solver.name!r}")


def get_solver(name: str, kinds: Collection[str]) -> Solver:
    """The solver of that name, which must be of one of these kinds."""
    suitable = [key for key, solver in _solvers.items() if solver.kind in kinds]
    if name not in suitable:
        raise ValueError(f"method {name!r} is not one of this model's: {suitable}")
    return _solvers[name]


@dataclass(frozen=True)
class Method:
    """A solver, with the options that the user gave for it."""

    solver: Solver
    options: dict[str, Any] = field(default_factory=dict)

    def path(self, problem: Problem, alphas: list[float]) -> Iterator[Solution]:
        """Solve at descending penalties."""
        solver = self.solver
        if not (
            "unpenalised" in solver.capabilities
            or problem.weights is None
            or problem.weights.all()
        ):
            raise ValueError(
                f"method {solver.name!r} lacks the capability 'unpenalised', which "
                "covariates and zero penalties need"
            )
        return iter(solver.solve(problem, alphas, **self.options))


for _solver in builtin.SOLVERS:
    register_solver(_solver)
