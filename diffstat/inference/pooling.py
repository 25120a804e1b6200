"""Put all parameters' null scores on one scale, and pool them into one histogram.

Pooling lets a few hundred draws resolve tiny p-values. Draw zero is one of the draws
in all that is learnt here, so under the null it is exchangeable with the others.
"""

import math
from collections.abc import Iterator
from functools import partial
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
# Beyond so many bytes of scores, or draws that the user asked for, none are kept: they
# are made a second time, with the same result.
_MOST_KEPT, _MOST_ASKED = 1e9, 2000
_LEAST_TALLIES = 20  # their spread gives the Monte Carlo error


class Standard(NamedTuple):
    """Each parameter's place and width under the null, from all the draws.

    A draw's standardised score is ``d / spread``, where ``d = (z - centre) / unit`` and
    ``spread = max(width - own_share * d**4, 1) ** (1 / 4)``. The ``width`` is a mean of
    fourth powers, so a draw's own is left out of it; it is above one only for the
    parameters whose nulls are so wide that they would raise the bar for the rest.
    """

    centre: Array
    unit: float = 1.0
    width: Array | None = None
    own_share: float = 0.0
    deviation: Array | float = 1.0  # of each parameter's d

    def spread(self, z: Array) -> Array:
        """For a draw that was among those learnt from."""
        assert self.width is not None
        own = self.own_share * ((z - self.centre) / self.unit) ** 4
        spread: Array = np.maximum(self.width - own, 1) ** 0.25
        return spread


class Moments(NamedTuple):
    """Each parameter's mean score, square and fourth power, over all draws."""

    powers: Array
    others: int  # draws beside any one

    def beside_normal(self) -> Standard:
        """For scores that are standard normal by design, unless the data are skewed.

        A normal score's fourth power has mean 3 and variance 96, so a null is wide if
        it passes that mean by three standard errors.
        """
        share, zero = 1 / self.others / 3, np.zeros(self.powers.shape[1])
        width = self.powers[2] * (self.others + 1) * share - math.sqrt(96 / self.others)
        return Standard(zero, 1.0, width, share)

    def beside_each_other(self) -> Standard:
        """For scores with a bias of their own, and a common spread that is unknown.

        Strong edges have the larger spreads, so scaling each score by its own would
        cost up to a quarter of the power.
        """
        means, squares = self.powers[:2]
        variance = np.maximum(squares - means * means, 0) * (1 + 1 / self.others)
        unit = math.sqrt(variance.mean()) or 1.0
        centre = limited_translation(means, variance / (self.others + 1))
        return Standard(centre, unit, deviation=np.sqrt(variance) / unit)


def limited_translation(means: Array, variances: Array) -> Array:
    """James and Stein's shrinkage to zero, by two standard errors at most.

    Where there is little bias, the means of the draws are mostly Monte Carlo error,
    which would make the support depend on the seed (Efron and Morris 1972).
    """
    noise = min(variances.sum() / (means @ means + 1e-300), 1)
    most = 2 * np.sqrt(variances)
    return means - np.clip(noise * means, -most, most)


class Tally(NamedTuple):
    """What is kept of a batch of draws."""

    counts: Indices  # of absolute scores, by bin of the grid
    overall: Array  # for each draw, three summaries of all its scores
    strength: Array | None
    nodes: Array | None  # for each draw, a norm of each variable's scores


def learn(
    observed: Scores, null: Null, sampler: Sampler
) -> tuple[Moments, list[Scores] | None]:
    """The moments of these draws, and the draws themselves if there is room."""
    size = 4 * observed.z.size * null.size
    few = (sampler.asked or 0) <= _MOST_ASKED
    keep = few and size <= _MOST_KEPT and _memory.fits(3 * size)

    def powers(scores: Scores) -> Array:
        return kernel.add_powers(_compact(scores).z, np.zeros((3, scores.z.shape[1])))

    sums, kept = powers(observed), []
    if keep:
        for scores in sampler.run(null, _compact, "Permuting"):
            kernel.add_powers(scores.z, sums)
            kept.append(scores)
    else:
        for batch in sampler.run(null, powers, "Permuting"):
            sums += batch
    sums /= null.size + 1
    return Moments(sums, null.size), kept if keep else None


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
    counts, overall, by_node = kernel.tally(
        scores.z, scores.evidence, standard.centre, 1 / standard.unit,
        standard.width, learnt_from * standard.own_share, _BINS, _KNEE, nodes, bins,
    )  # fmt: skip
    return Tally(counts, overall, scores.strength, by_node if nodes else None)


def tallies(
    nulls: list[Null],
    kept: list[Scores] | None,
    sampler: Sampler,
    standard: Standard,
    nodes: int,
) -> Iterator[Tally]:
    """Those of all the draws. The standard was learnt from the first of the nulls."""
    step = math.ceil(sum(null.size for null in nulls) / _LEAST_TALLIES)

    def count(scores: Scores, learnt_from: bool) -> list[Tally]:
        parts = (slice(k, k + step) for k in range(0, len(scores.z), step))
        return [
            tally(scores.rows(part), standard, nodes, learnt_from=learnt_from)
            for part in parts
        ]

    for null in nulls:
        reduce = partial(count, learnt_from=null is nulls[0])
        if kept and null is nulls[0]:
            yield from chain.from_iterable(map(reduce, kept))
        else:
            yield from chain.from_iterable(sampler.run(null, reduce, "Permuting"))


def _compact(scores: Scores) -> Scores:
    """In single precision, whether they are kept or made again."""
    z, evidence = (
        None if part is None else np.ascontiguousarray(part, np.float32)
        for part in (scores.z, scores.evidence)
    )
    return Scores(z, evidence, scores.strength)  # type: ignore[arg-type]
