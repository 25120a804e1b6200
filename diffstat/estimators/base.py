"""What every sparse estimator offers to the penalty rules and to the models."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from diffstat._typing import Array, Indices
from diffstat.estimators.classifiers import Classifier
from diffstat.solvers.bisection import least_positive
from diffstat.study import Study


@dataclass(frozen=True)
class Estimate:
    """A fitted difference, in the user's units.

    ``params`` has one entry per variable, or per pair in the upper triangle's order,
    and ``values`` has a row of the same for each group. If ``places`` lists some
    parameters, they hold only those, and the rest are zero: `Fit` reads both forms.
    ``diagonal`` completes a difference of precision matrices. Multiplying by each
    variable's ``scale`` frees ``params`` of their units.
    """

    params: Array
    values: Array
    classifier: Classifier
    penalty: float = 0.0
    gap: float = 0.0
    converged: bool = True
    diagonal: Array | None = None
    scale: Array | None = None
    value_name: str | None = None  # if the values are not what is subtracted
    tied: bool = field(default=False, metadata={"optional": True})  # a network's data
    places: Indices | None = field(default=None, metadata={"optional": True})

    def place_of(self, entries: Indices) -> Indices:
        """The parameters that these entries of ``params`` belong to."""
        return entries if self.places is None else self.places[entries]


class Estimator(ABC):
    """One sample, preprocessed, and ready to be solved at any penalty."""

    study: Study
    candidates: int  # entries that the penalty chooses among
    least_loss = -math.inf  # what `loss_on` cannot go below
    resolution: ClassVar[int] = 14  # penalties tried per factor of e

    @abstractmethod
    def theory_alpha(self) -> float:
        """The penalty at which pure noise selects anything about once in twenty."""

    @abstractmethod
    def largest_alpha(self) -> float:
        """About the least penalty that selects nothing."""

    @abstractmethod
    def path(self, alphas: list[float]) -> Iterator[Any]:
        """The solutions at descending penalties."""

    @abstractmethod
    def loss_on(self, study: Study) -> Callable[[Any], float]:
        """A solution's mean negative log-likelihood on these rows, up to a constant."""

    def helped(self, n_jobs: int | None) -> AbstractContextManager[None]:
        """A context in which `path` uses so many threads, if it can."""
        return nullcontext()

    def held_out_loss(self, study: Study) -> Callable[[Any], float]:
        """What cross-validation minimises on rows that the fit did not see."""
        return self.loss_on(study)

    def fold_losses(self, fold: Indices) -> Callable[[int, list[float]], Array] | None:
        """A shortcut, if there is one, to a fold's held-out losses along a path."""
        return None

    def search_alphas(self) -> list[float]:
        """Descending penalties, from one that selects nothing."""
        top = 1.01 * self.largest_alpha() or self.theory_alpha()
        return list(top * np.exp(-np.arange(10 * self.resolution) / self.resolution))

    def ranking_alphas(self) -> list[float]:
        """The penalties along which the strongest differences come first."""
        return self.search_alphas()

    @abstractmethod
    def strengths(self, solution: Any) -> Array:
        """The size of each parameter in a solution, free of units."""

    @abstractmethod
    def count(self, solution: Any) -> int:
        """The entries that a solution selects."""

    @abstractmethod
    def estimate(self, solution: Any, alpha: float) -> Estimate:
        """A solution in the user's units."""


def noise_ceiling(count: float, freedom: float = math.inf) -> float:
    """What the largest of ``count`` absolute t scores passes once in twenty."""
    tail = 0.025 / count
    return -float(ndtri(tail) if freedom == math.inf else stdtrit(freedom, tail))


def noise_level(errors: Array, freedom: float = math.inf) -> float:
    """The same for scores with these standard errors."""
    largest = float(errors.max(initial=0))
    if not largest:
        return 1.0
    counts = np.bincount(np.ceil(errors / largest * 200).astype(int), minlength=201)[1:]
    spreads = largest * np.arange(1, 201) / 200

    def seldom_passed(level: float) -> bool:
        return counts @ stdtr(freedom, -level / spreads) <= 0.025

    return least_positive(seldom_passed, 1e-3 * largest, 1e6 * largest, 25)


def largest_ratio(values: Array, weights: Array | None) -> float:
    """The largest ``|values| / weights`` over the penalised entries."""
    ratios = np.abs(values)
    if weights is not None:
        ratios = ratios[weights > 0] / weights[weights > 0]
    return float(ratios.max(initial=0))
