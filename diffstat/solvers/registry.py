"""Find solvers by name, and call them."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple

import numpy as np

from diffstat._typing import Array
from diffstat.solvers import builtin
from diffstat.solvers.contract import (
    KINDS,
    PrecisionProblem,
    PreparedLogistic,
    Problem,
    Solution,
    Solver,
    SparseAnswer,
    SparsePrecision,
)
from diffstat.solvers.logistic_designs import DenseDesign
from diffstat.solvers.verification import (
    VerifiedLogistic,
    through_sparse,
    verified_path,
)

_GROUP = "diffstat.solvers"
_BUILT_IN = {solver.name: solver for solver in builtin.SOLVERS}
_registered: dict[str, Solver] = {}
_borrowed: ContextVar[dict[str, Solver]] = ContextVar("borrowed")


def register_solver(solver: Solver, *, replace: bool = False) -> None:
    """Make a solver available to ``fit_regularized(method=solver.name)``.

    Parameters
    ----------
    solver : Solver
    replace : bool
        Take the name from a registered or installed solver, as rerunning a notebook's
        cell must. A built-in is never replaced.

    Raises
    ------
    ValueError
        If another solver has its name.
    """
    if not isinstance(solver, Solver):
        raise ValueError(f"expected a diffstat.Solver, not {type(solver).__name__}")
    name = solver.name
    if not (isinstance(name, str) and name):
        raise ValueError(f"a solver's name must be a non-empty string, not {name!r}")
    if name in _BUILT_IN:
        raise ValueError(f"{name!r} is already a built-in solver: choose another name")
    taken = _registered[name] != solver if name in _registered else _installed(name)
    if taken and not replace:
        raise ValueError(
            f"there is already a solver named {name!r}: pass replace=True to replace it"
        )
    _registered[name] = solver


def registered_solvers() -> list[Solver]:
    """Those that another process cannot find for itself."""
    return list(_registered.values())


@contextmanager
def borrowed_solvers(solvers: list[Solver]) -> Iterator[None]:
    """Let this thread find another process's registered solvers."""
    token = _borrowed.set({solver.name: solver for solver in solvers})
    try:
        yield
    finally:
        _borrowed.reset(token)


def get_solver(name: str, kinds: Collection[str] = KINDS) -> Solver:
    """The solver of that name, which must be of one of these kinds."""
    # Built-ins come first, so nothing that is installed can change a default.
    known = _BUILT_IN | _registered | _borrowed.get({})
    solver = known.get(name) if isinstance(name, str) else None
    if solver is None and (points := _installed(name)):
        solver = _load(points[0], rivals=points[1:])
    if solver is not None and solver.kind in kinds:
        return solver
    suitable = [key for key, other in known.items() if other.kind in kinds]
    message = f"method {name!r} is not one of this model's: {suitable}"
    if solver is not None:
        message += f"; it solves problems of kind {solver.kind!r}"
    elif plugins := sorted(entry_points(group=_GROUP).names - set(known)):
        message += f", nor an installed plugin: {plugins}"
    raise ValueError(message)


class Listing(NamedTuple):
    """Where a name comes from, and its solver or else why it cannot be used."""

    name: str
    origin: str
    solver: Solver | None
    fault: str = ""


def list_solvers() -> Iterator[Listing]:
    """Every solver, which imports the installed ones."""
    for origin, solvers in (("built-in", _BUILT_IN), ("registered", _registered)):
        yield from (Listing(name, origin, solver) for name, solver in solvers.items())
    for name in sorted(entry_points(group=_GROUP).names):
        points = _installed(name)
        for point in points:
            try:
                solver = _load(point, [other for other in points if other is not point])
            except ValueError as error:
                yield Listing(name, _origin(point), None, str(error))
            else:
                yield Listing(name, _origin(point), solver)


def _installed(name: str) -> list[EntryPoint]:
    return sorted(entry_points(group=_GROUP, name=name), key=_origin)


def _origin(point: EntryPoint) -> str:
    return f"{point.dist.name} {point.dist.version}" if point.dist else point.value


def _load(point: EntryPoint, rivals: list[EntryPoint]) -> Solver:
    plugin = f"plugin {point.name!r} from {_origin(point)}"
    if point.name in _BUILT_IN or point.name in _registered:
        owner = "built-in" if point.name in _BUILT_IN else "registered"
        raise ValueError(f"{plugin} is ignored: a {owner} solver has that name")
    if rivals:
        others = " and ".join(map(_origin, rivals))
        raise ValueError(f"{plugin} clashes with {others}: uninstall all but one")
    try:
        solver = point.load()
    except (Exception, SystemExit) as error:
        raise ValueError(
            f"{plugin} cannot be imported: {type(error).__name__}: {error}"
        ) from error
    if not isinstance(solver, Solver):
        raise ValueError(
            f"{plugin} is a {type(solver).__name__}, not a diffstat.Solver"
        )
    if solver.name != point.name:
        raise ValueError(f"{plugin} calls itself {solver.name!r}; the names must match")
    return solver


@dataclass(frozen=True)
class Method:
    """A solver, with the options that the user gave for it."""

    solver: Solver
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def _trusted(self) -> bool:
        """A built-in carries its own certificate; all other answers are checked."""
        return self.solver == _BUILT_IN.get(self.solver.name)

    def path(self, problem: Problem, alphas: list[float]) -> Iterator[Solution]:
        """Solve at descending penalties."""
        if self._trusted:
            return iter(self.solver.solve(problem, alphas, **self.options))
        return verified_path(self.solver, problem, alphas, self.options)

    def sparse_path(
        self, problem: PrecisionProblem, alphas: list[float], **options: Any
    ) -> Iterator[SparseAnswer]:
        """`path` for precision matrices, which stay compressed."""
        solver, options = self.solver, self.options | options
        if solver.sparse and self._trusted:
            return iter(solver.sparse(problem, alphas, **options))
        problem = PrecisionProblem(np.asarray(problem.S, float), problem.weights)
        path = Method(through_sparse(solver), options).path(problem, alphas)
        return ((SparsePrecision.of(s.estimate), s.gap, s.converged) for s in path)

    def sparse(
        self, problem: PrecisionProblem, alpha: float, *, tol: float
    ) -> SparseAnswer:
        """The same at one penalty."""
        (answer,) = self.sparse_path(problem, [alpha], tol=tol)
        return answer

    def prepare(self, design: DenseDesign, y: Array) -> PreparedLogistic | None:
        """A logistic solver that holds these rows, if it has that shortcut."""
        if self.solver.prepare is None:
            return None
        if self._trusted:
            return self.solver.prepare(design, y, **self.options)
        return VerifiedLogistic(self.solver, design, y, self.options)
