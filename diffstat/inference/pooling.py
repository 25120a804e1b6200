"""Put all parameters' null scores on one scale, and pool them into one histogram.

Pooling lets a few hundred draws resolve tiny p-values. Draw zero is one of the draws
in all that is learnt here, so under the null it is exchangeable with the others.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from diffstat import _memory
from diffstat._ext import tally as kernel
from diffstat._typing import Array, Indices
from diffstat.inference.draws import Null, Sampler, Scores

# Bins are 0.002 wide near zero and widen to reach any score.
_BINS, _KNEE = 8000, 16.0
GRID = _KNEE * np.arange(_BINS) / (_BINS - np.arange(_BINS))
_MOST_KEPT = 1e9  # bytes of scores; beyond that, the draws are made a second time


class Standard(NamedTuple):
    """Each parameter's place and width under the null, from all the draws.

    A draw's standardised score is ``(z - centre) / unit / spread``, where ::

        spread = max(kurtosis - slack, 1) ** (1 / 4)

    and ``kurtosis`` is the mean of ``((z - centre) / unit) ** 4 / 3`` over the other
    draws, which is one for a normal score. Skewed or sparse variables have wide nulls,
    and would raise the bar for the rest; ``slack`` leaves the others as they are.
    """

    centre: Array
    unit: float = 1.0
    kurtosis: Array | None = (
        None  # summed over all the draws, and divided by the others
    )
    others: int = 1

    @property
    def slack(self) -> float:
        """Three standard errors of a normal score's kurtosis: var(z^4) is 96."""
        return 3 * math.sqrt(96 / self.others) / 3

    def spread(self, z: Array) -> Array:
        """For one draw that was among those learnt from."""
        if self.kurtosis is None:
            return np.ones(len(z))
        own = ((z - self.centre) / self.unit) ** 4 / 3 / self.others
        spread: Array = np.maximum(self.kurtosis - own - self.slack, 1) ** 0.25
        return spread


class Tally(NamedTuple):
    """What is kept of a batch of draws."""

    counts: Indices  # of absolute scores, by bin of the grid
    overall: Array  # for each draw, three summaries of all its scores
    strength: Array | None
    nodes: Array | None  # for each draw, a norm of each variable's scores


def learn(
    observed: Scores, null: Null, sampler: Sampler, *, centred: bool
) -> tuple[Standard, list[Scores] | None]:
    """The `Standard` of these draws, and the draws themselves if there is room.

    A statistic that is not ``centred`` here has mean zero and variance one by design.
    """
    size = 4 * observed.z.size * null.size
    keep = size <= _MOST_KEPT and _memory.fits(3 * size)

    def reduce(scores: Scores) -> tuple[Array, Scores | None]:
        scores = _compact(scores)
        return kernel.sum_powers(scores.z), scores if keep else None

    sums, kept = reduce(observed)[0], []
    for powers, scores in sampler.run(null, reduce, "Permuting"):
        sums += powers
        kept += [scores] if scores else []
    sums /= null.size + 1
    c, unit = (sums[0].copy() if centred else 0 * sums[0]), 1.0
    if centred:
        unit = math.sqrt(np.mean(sums[1] - c * c) * (1 + 1 / null.size)) or 1.0
    fourth = sums[3] - c * (4 * sums[2] - c * (6 * sums[1] - 3 * c * c))
    fourth *= (1 + 1 / null.size) / 3 / unit**4
    return Standard(c, unit, fourth, null.size), kept if keep else None


def tally(
    scores: Scores,
    standard: Standard,
    nodes: int,
    bins: Indices | None = None,
    *,
    learnt_from: bool = True,
) -> Tally:
    """Count a batch of draws; ``bins`` gets the last one's bin for each parameter."""
    scores = _compact(scores)
    excess = None if standard.kurtosis is None else standard.kurtosis - standard.slack
    counts, overall, by_node = kernel.tally(
        scores.z, scores.evidence, standard.centre, 1 / standard.unit,
        excess, learnt_from / 3 / standard.others, _BINS, _KNEE, nodes, bins,
    )  # fmt: skip
    return Tally(counts, overall, scores.strength, by_node if nodes else None)


def tallies(
    nulls: list[Null],
    kept: list[Scores] | None,
    sampler: Sampler,
    standard: Standard,
    nodes: int,
) -> Iterator[Tally]:
    """Those of every batch. The standard was learnt from the first of the nulls."""

    def first(scores: Scores) -> Tally:
        return tally(scores, standard, nodes)

    def further(scores: Scores) -> Tally:
        return tally(scores, standard, nodes, learnt_from=False)

    return chain(
        map(first, kept) if kept else sampler.run(nulls[0], first, "Permuting"),
        *(sampler.run(null, further, "Resampling") for null in nulls[1:]),
    )


def _compact(scores: Scores) -> Scores:
    """In single precision, whether they are kept or made again."""
    z, evidence = (
        None if part is None else np.ascontiguousarray(part, np.float32)
        for part in (scores.z, scores.evidence)
    )
    return Scores(z, evidence, scores.strength)  # type: ignore[arg-type]
