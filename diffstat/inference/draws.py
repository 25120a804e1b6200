"""Null draws: scores of data that are exchanged as the study allows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from diffstat._checks import require_count, require_fraction
from diffstat._typing import Array, Labels
from diffstat.resampling import run_tasks
from diffstat.study import Exchange

_COUNTS = (199, 499, 999, 1999, 4999, 9999)


class Scores(NamedTuple):
    """Roughly standard normal scores: a row for each draw, a column for each parameter.

    ``evidence`` replaces them in the global test. ``strength`` has a row for each draw
    of a network: the difference in overall strength, debiased and penalised.
    """

    z: Array
    evidence: Array | None = None
    strength: Array | None = None

    def rows(self, part: slice) -> Scores:
        extras = (None if draws is None else draws[part] for draws in self[1:])
        return Scores(self.z[part], *extras)


class Statistic(Protocol):
    """Turns group labels into `Scores`. The observed labels are draw zero."""

    batch: int  # sets of labels that are best scored together
    light: bool  # see run_tasks

    def __call__(self, labels: Labels, rng: np.random.Generator) -> Scores: ...


class Null(NamedTuple):
    """A source of null scores, and how many draws to take from it."""

    draw: Callable[[int, np.random.Generator], Scores]
    size: int
    batch: int
    light: bool = False
    stream: int = 0  # sources with different streams get different random numbers


class Draws(NamedTuple):
    """Draw zero, the others, and the least p-value that the design allows."""

    observed: Scores
    null: Null
    least_pvalue: float


def shuffles(statistic: Statistic, exchange: Exchange, count: int) -> Null:
    """The statistic under shuffled labels."""

    def draw(size: int, rng: np.random.Generator) -> Scores:
        return statistic(exchange.shuffle(size, rng), rng)

    return Null(draw, count, statistic.batch, statistic.light)


@dataclass(frozen=True)
class Sampler:
    """Takes seeded draws, enough for the false discovery rate that was asked for."""

    fdr: float
    asked: int | None
    entropy: int
    n_jobs: int | None

    def __post_init__(self) -> None:
        require_fraction("fdr", self.fdr)
        if self.asked is not None:
            require_count("n_permutations", self.asked)

    def count(self, affordable: float) -> int:
        """The largest round number of draws that the problem's size affords.

        No q-value is below 1 / (count + 1), so that is kept to a tenth of the rate.
        """
        usual = max(count for count in _COUNTS if count <= max(affordable, _COUNTS[0]))
        return self.asked or max(usual, math.ceil(10 / self.fdr) - 1)

    def run[T](
        self, null: Null, reduce: Callable[[Scores], T], label: str
    ) -> Iterator[T]:
        """``reduce`` of each batch of draws. Running again gives the same draws."""

        def task(k: int, rng: np.random.Generator) -> T:
            return reduce(null.draw(min(null.batch, null.size - k * null.batch), rng))

        tasks, entropy = math.ceil(null.size / null.batch), self.entropy + null.stream
        return run_tasks(task, tasks, entropy, self.n_jobs, label, light=null.light)
