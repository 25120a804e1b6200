"""What a solver plugin is given, and what it gives back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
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


Problem = MeansProblem | LogisticProblem | PrecisionProblem
KINDS = (MeansProblem.kind, LogisticProblem.kind, PrecisionProblem.kind)


class Solution(NamedTuple):
    """A solver's answer at one penalty; ``gap`` bounds the objective's error."""

    estimate: Array
    gap: float = 0.0
    converged: bool = True
    intercept: float = 0.0


@dataclass(frozen=True)
class Solver:
    """A plugin: a way to solve one kind of problem, chosen with ``method=name``.

    Parameters
    ----------
    name : str
    kind : {"means", "logistic", "precision"}
        The ``kind`` of the problems that it takes.
    solve : callable
        ``solve(problem, alphas, **options)`` returns or yields one `Solution` per
        penalty. It is called once per path, with ``alphas`` in descending order and
        perhaps from several threads. The options are ``tol`` and ``maxiter``, if the
        user gave them.
    capabilities : set of str
        ``"unpenalised"`` if weights may be zero, as they are for covariates.
    """

    name: str
    kind: str
    solve: Callable[..., Iterable[Solution]]
    capabilities: frozenset[str] = field(default_factory=frozenset)

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"a solver's kind is one of {KINDS}, not {self.kind!r}")
        if not callable(self.solve):
            raise ValueError(f"solve must be a function, not {self.solve!r}")
        object.__setattr__(self, "capabilities", frozenset(self.capabilities))
