"""What a solver plugin is given, and what it gives back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from diffstat._typing import Array, Indices


@dataclass(frozen=True)
class MeansProblem:
    """Minimise ``|b - difference|^2 / 2 + alpha * sum(weights * |b|)``."""

    kind: ClassVar[str] = "means"
    difference: Array
    weights: Array


@dataclass(frozen=True)
class LogisticProblem:
    """Minimise the mean log-loss of ``X @ b + intercept``, plus the same penalty."""

    kind: ClassVar[str] = "logistic"
    X: Array
    y: Array
    weights: Array


@dataclass(frozen=True)
class PrecisionProblem:
    """Minimise ``tr(S T) - logdet(T)``, plus that penalty off the diagonal.

    ``weights`` is None when they are all one.
    """

    kind: ClassVar[str] = "precision"
    S: Array
    weights: Array | None = None


@dataclass(frozen=True)
class DifferenceProblem:
    """Estimate ``inv(S[1]) - inv(S[0])`` directly, by an objective of the solver's own.

    ``rows`` holds each group's centred rows, and ``S`` their covariance matrices, which
    are computed on first use unless ``given``. ``weights`` multiply ``alpha`` entry by
    entry, and are None when all are one. ``network_alpha`` is for solvers that also
    penalise the two networks.
    """

    kind: ClassVar[str] = "difference"
    rows: tuple[Array, Array]
    weights: Array | None = None
    network_alpha: float = 0.0
    given: tuple[Array, Array] | None = None

    @cached_property
    def S(self) -> tuple[Array, Array]:
        first, second = self.given or (X.T @ X / len(X) for X in self.rows)
        return first, second


Problem = MeansProblem | LogisticProblem | PrecisionProblem | DifferenceProblem
KINDS = ("means", "logistic", "precision", "difference")


class NoOptimumError(ValueError):
    """The objective has no minimum at this penalty."""


class Solution(NamedTuple):
    """A solver's answer at one penalty; ``gap`` bounds the objective's error.

    A solver of differences that estimates both precision matrices gives ``networks``.
    ``n_iter`` counts the iterations, if the solver cares to.
    """

    estimate: Array
    gap: float = 0.0
    converged: bool = True
    intercept: float = 0.0
    networks: tuple[Array, Array] | None = None
    n_iter: int = 0


class SparsePrecision(NamedTuple):
    """A symmetric matrix's diagonal, and its other non-zeros as compressed rows.

    Row i has ``values[k]`` in ``columns[k]``, for ``starts[i] <= k < starts[i + 1]``.
    """

    diagonal: Array
    starts: Indices
    columns: NDArray[np.intc]
    values: Array

    @classmethod
    def of(cls, matrix: Array) -> Self:
        """Compress a dense matrix."""
        used = matrix != 0
        np.fill_diagonal(used, False)
        starts, columns = np.append(0, used.sum(axis=1).cumsum()), used.nonzero()[1]
        diagonal = matrix.diagonal().copy()
        return cls(diagonal, starts, columns.astype(np.intc), matrix[used])

    def dense(self) -> Array:
        """The matrix in full."""
        matrix = np.diag(self.diagonal)
        rows = np.repeat(np.arange(len(matrix)), np.diff(self.starts))
        matrix[rows, self.columns] = self.values
        return matrix


SparseAnswer = tuple[SparsePrecision, float, bool]  # with its gap, and if it converged


class PreparedLogistic(Protocol):
    """A logistic solver that holds one set of rows, for many paths and folds."""

    def path(self, alphas: list[float], weights: Array) -> Iterable[Solution]:
        """What ``solve`` would give for all the rows."""

    def held_out_odds(
        self, alphas: list[float], weights: Array, held: Indices
    ) -> Array:
        """The ``held`` rows' log-odds from fits to the others: a row per penalty."""


@dataclass(frozen=True)
class Solver:
    """A plugin: a way to solve one kind of problem, chosen with ``method=name``.

    Parameters
    ----------
    name : str
    kind : {"means", "logistic", "precision", "difference"}
        The ``kind`` of the problems that it takes.
    solve : callable
        ``solve(problem, alphas, **options)`` returns or yields one `Solution` per
        penalty. It is called once per path, with ``alphas`` in descending order and
        perhaps from several threads. The options are ``tol`` and ``maxiter``, if the
        user gave them.
    capabilities : set of str
        ``"unpenalised"`` if weights may be zero, as they are for covariates. A solver
        of differences lists the targets that it supports: ``"precision"``, and
        ``"partial_correlation"`` if it gives both networks.
    penalty_for : callable, optional
        For a solver of differences: ``penalty_for(problem, change)`` is about the least
        alpha that selects nothing if no entry of ``S[1] - S[0]`` passes ``change``. The
        default is ``change`` itself. It sets the default penalty and the path's start.
    sparse : callable, optional
        A shortcut for kind ``"precision"``: ``sparse(problem, alphas, **options)``
        gives for each penalty a `SparsePrecision`, its gap, and whether it converged.
    prepare : callable, optional
        A shortcut for kind ``"logistic"``: ``prepare(design, y, **options)`` gives a
        `PreparedLogistic` for the columns of ``design.X`` and then ``design.Z``.
    """

    name: str
    kind: str
    solve: Callable[..., Iterable[Solution]]
    capabilities: frozenset[str] = field(default_factory=frozenset)
    penalty_for: Callable[[DifferenceProblem, float], float] | None = None
    sparse: Callable[..., Iterable[SparseAnswer]] | None = None
    prepare: Callable[..., PreparedLogistic] | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"a solver's kind is one of {KINDS}, not {self.kind!r}")
        if not callable(self.solve):
            raise ValueError(f"solve must be a function, not {self.solve!r}")
        for shortcut, kind in ("sparse", "precision"), ("prepare", "logistic"):
            if getattr(self, shortcut) and self.kind != kind:
                raise ValueError(f"only a solver of kind {kind!r} can have {shortcut}")
        object.__setattr__(self, "capabilities", frozenset(self.capabilities))
