"""What a solver plugin is given, and what it gives back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

from diffstat._typing import Array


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
    """

    estimate: Array
    gap: float = 0.0
    converged: bool = True
    intercept: float = 0.0
    networks: tuple[Array, Array] | None = None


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
    """

    name: str
    kind: str
    solve: Callable[..., Iterable[Solution]]
    capabilities: frozenset[str] = field(default_factory=frozenset)
    penalty_for: Callable[[DifferenceProblem, float], float] | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"a solver's kind is one of {KINDS}, not {self.kind!r}")
        if not callable(self.solve):
            raise ValueError(f"solve must be a function, not {self.solve!r}")
        object.__setattr__(self, "capabilities", frozenset(self.capabilities))
