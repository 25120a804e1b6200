"""Turn scores into p-values by comparing them with those of shuffled labels.

The scores of all parameters and all shuffles are pooled into one histogram, so a few
hundred shuffles resolve tiny p-values, in memory that does not grow with them.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from scipy.special import ndtr

from diffstat._checks import (
    require_count,
    require_fraction,
)
from diffstat._ext import tally as kernel
from diffstat._typing import Array, Indices, Mask
from diffstat.resampling import Permuter, run_tasks, shared
from diffstat.sample import Sample

T = TypeVar("T")

# Bins are 0.002 wide near zero and widen to reach any score.
_BINS, _KNEE = 8000, 16.0
EDGES = _KNEE * np.arange(_BINS) / (_BINS - np.arange(_BINS))


class Scores(NamedTuple):
    """Roughly standard normal scores: a row per set of labels, a column per parameter.

    ``evidence`` replaces them in the global test; ``strength`` is one more number per
    row, to be tested on its own.
    """

    z: Array
    evidence: Array | None = None
    strength: Array | None = None


class Statistic(Protocol):
    """Computes `Scores` for shuffled labels, ``batch`` rows of them at a time."""

    batch: int
    light: bool  # see run_tasks

    def __call__(self, labels: Mask) -> Scores: ...


class TestResult(NamedTuple):
    """A permutation test of one hypothesis."""

    statistic: float
    pvalue: float


@dataclass(frozen=True)
class Calibration:
    """The observed scores beside their null distribution.

    ``tail[k]`` is the chance of an absolute score of at least ``EDGES[k]``. ``nodes``
    has rows of each variable's statistic, p-value and adjusted p-value.
    """

    tail: Array
    pvalues: Array
    qvalues: Array
    n_permutations: int
    least_qvalue: float
    overall: TestResult
    strength: TestResult | None
    nodes: Array | None

    def critical_score(self, alpha: float) -> float:
        """The least absolute score whose p-value is at most ``alpha``."""
        beyond = self.tail <= alpha
        return float(EDGES[beyond.argmax()]) if beyond.any() else math.inf


class _Tally(NamedTuple):
    counts: Indices
    overall: Array  # rows by three summaries of all scores
    strength: Array | None
    nodes: Array | None


class Shuffles(ExitStack):
    """A seeded supply of shuffled labels, enough for the false discovery rate asked.

    Leaving its context takes the statistic's data back from any cluster.
    """

    permuter: Permuter
    fdr: float
    asked: int | None
    entropy: int
    n_jobs: int | None

    def __init__(
        self,
        sample: Sample,
        fdr: float,
        count: int | None,
        entropy: int,
        n_jobs: int | None,
    ) -> None:
        require_fraction("fdr", fdr)
        if count is not None:
            require_count("n_permutations", count)
        self.permuter, self.entropy, self.n_jobs = Permuter(sample), entropy, n_jobs
        self.fdr, self.asked = fdr, count
        self._stand_ins: dict[Statistic, Callable[[Mask], Scores]] = {}
        super().__init__()

    def count(self, usual: int, parameters: int) -> int:
        """No q-value is below 1 / (count + 1), so keep that a tenth of the rate.

        Few parameters pool few scores, and get more shuffles.
        """
        filling = min(math.ceil(50 / parameters), 10) * 100 - 1
        return self.asked or max(usual, filling, math.ceil(10 / self.fdr) - 1)

    def moments(self, statistic: Statistic, count: int) -> Array:
        """Each score's mean, square, fourth power and `bulk`, on shuffles apart."""

        def powers(scores: Scores) -> Array:
            return kernel.sum_powers(np.ascontiguousarray(scores.z))

        parts = self._run(statistic, powers, count, self.entropy + 1, "Warming up")
        sums: Array = functools.reduce(operator.iadd, parts)
        sums /= count
        return sums

    def calibrate(
        self,
        statistic: Statistic,
        observed: Scores,
        count: int,
        *,
        centre: Array | float = 0.0,
        scale: Array | float = 1.0,
        nodes: int = 0,
        at_least_normal: bool = False,
    ) -> Calibration:
        """Compare ``(z - centre) / scale`` with its values under shuffled labels.

        Shuffles show the null when nothing differs. ``at_least_normal`` guards the
        other cases by never giving a p-value below the normal distribution's.
        """
        shape = observed.z.shape[1:]
        centre, precision = np.full(shape, centre), np.full(shape, 1 / scale)

        def tally(scores: Scores, bins: Indices | None = None) -> _Tally:
            evidence = scores.evidence
            counts, overall, by_node = kernel.tally(
                np.ascontiguousarray(scores.z),
                None if evidence is None else np.ascontiguousarray(evidence),
                centre, precision, _BINS, _KNEE, nodes, bins,
            )  # fmt: skip
            return _Tally(counts, overall, scores.strength, by_node if nodes else None)

        bins = np.empty(shape, np.intp)
        own = tally(observed, bins)
        # The observed labels count as one of the shuffles, which makes the test exact.
        counts, overall, strength = own.counts.copy(), [own.overall], [own.strength]
        exceeded = np.ones((2, nodes))
        for part in self._run(statistic, tally, count, self.entropy, "Permuting"):
            counts += part.counts
            overall.append(part.overall)
            strength.append(part.strength)
            if part.nodes is not None and own.nodes is not None:
                bar = _bar(own.nodes)
                exceeded[0] += (part.nodes >= bar).sum(0)
                exceeded[1] += (part.nodes.max(1, keepdims=True) >= bar).sum(0)

        tail = np.cumsum(counts[::-1])[::-1] / counts.sum()
        if at_least_normal:
            tail = np.maximum(tail, 2 * ndtr(-EDGES))
        least = max(self.permuter.least_pvalue(), 1 / (count + 1))
        return Calibration(
            tail,
            tail[bins],
            np.maximum(_step_up(tail, own.counts), least)[bins],
            count,
            least,
            _combined_test(np.vstack(overall), least),
            None
            if own.strength is None
            else _two_sided_test(np.hstack(strength), least),  # type: ignore[arg-type]
            None
            if own.nodes is None
            else np.vstack([own.nodes, np.maximum(exceeded / (count + 1), least)]),
        )

    def _run(
        self,
        statistic: Statistic,
        reduce: Callable[[Scores], T],
        count: int,
        entropy: int,
        label: str,
    ) -> Iterator[T]:
        if statistic not in self._stand_ins:
            self._stand_ins[statistic] = self.enter_context(shared(statistic))
        score, batch = self._stand_ins[statistic], statistic.batch
        permuter = self.permuter  # so that a task does not carry all of this object

        def task(k: int, rng: np.random.Generator) -> T:
            return reduce(score(permuter.draw(min(batch, count - k * batch), rng)))

        tasks = math.ceil(count / batch)
        return run_tasks(
            task, tasks, entropy, self.n_jobs, label, light=statistic.light
        )


def bulk(z: Array) -> Array:
    """Squares, capped so that their mean measures the spread of the ordinary scores."""
    return kernel.sum_powers(z)[3] / len(z)


def _step_up(tail: Array, observed: Indices) -> Array:
    """Benjamini and Hochberg's q-value for each bin; the bins spare us a sort."""
    discoveries = np.cumsum(observed[::-1])[::-1]
    rate = tail * observed.sum() / np.maximum(discoveries, 1)
    return np.minimum.accumulate(np.where(observed > 0, rate, 1))


def _bar(observed: Array) -> Array:
    """What a shuffle must reach to count as being as extreme.

    One that repeats the observed labels must count, though it may have been solved in
    single precision.
    """
    return observed - 1e-4 * np.maximum(np.abs(observed), 1)


def _share_as_large(values: Array, least: float) -> float:
    return max(float(np.mean(values >= _bar(values[0]))), least)


def _combined_test(summaries: Array, least: float) -> TestResult:
    """Take the most unusual of the summaries; the first row is the observed one."""
    low, middle, high = np.quantile(summaries, [0.1, 0.5, 0.9], axis=0)
    unusual = ((summaries - middle) / np.maximum(high - low, 0.3) * 2.56).max(axis=1)
    return TestResult(float(unusual[0]), _share_as_large(unusual, least))


def _two_sided_test(values: Array, least: float) -> TestResult:
    distance = np.abs(values - np.median(values))
    return TestResult(float(values[0]), _share_as_large(distance, least))
