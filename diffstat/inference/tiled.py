"""Tests of every correlation among tens of thousands of variables, a tile at a time.

A correlation needs only its own two variables. So the variables are dealt into blocks,
and every pair is estimated in the tile that joins its two. The draws cover only the
pairs within five large blocks: a fifth of all, which stand for the rest in the pooled
null. With 199 draws that still resolves a lone discovery at a rate of 0.05.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from diffstat._typing import Array, Indices
from diffstat.estimators.association import Association, Target
from diffstat.estimators.base import Estimate
from diffstat.estimators.classifiers import NoClassifier
from diffstat.estimators.triangle import place_of
from diffstat.inference import pooling
from diffstat.inference.calibration import compare_tallies
from diffstat.inference.draws import Sampler, Scores
from diffstat.inference.edges import EdgeContrasts
from diffstat.inference.network import draw_network, to_correlations
from diffstat.inference.record import Inference
from diffstat.resampling import run_tasks
from diffstat.study import Study

FEWEST_VARIABLES = 5000  # with fewer, the draws cover every pair
_NULL_BLOCKS, _BLOCK = 5, 700


def infer_tiled(study: Study, target: Target, sampler: Sampler) -> Inference:
    """As `infer_network` does for two groups' correlations, in single precision."""
    p, sampler = study.X.shape[1], replace(sampler, asked=sampler.count(0))
    blocks = _deal(p, _NULL_BLOCKS)
    observed, *draws = _merged([_tallies(study, b, target, sampler) for b in blocks])

    count = math.comb(p, 2)
    values: Any = np.empty((2, count), np.float32)
    bse: Any = np.empty(count, np.float32)
    bins = np.empty(count, np.int16)
    for places, own in _tiles(study, target, sampler):
        values[:, places], bse[places], bins[places] = own
    least = study.without_covariates().exchange.least_pvalue()
    null = compare_tallies(observed, bins, draws, fdr=sampler.fdr, least_pvalue=least)
    del bins
    assert null.nodes is not None
    assert null.strength is not None
    strength = null.strength.statistic * count / observed.counts.sum()
    null = replace(
        null, nodes=null.nodes[:, np.argsort(np.concatenate(blocks))],
        strength=null.strength._replace(statistic=float(strength)),
    )  # fmt: skip
    estimate = Estimate(values[1] - values[0], values, NoClassifier(np.ones((2, p))))
    return Inference("Fisher's z of correlations, in tiles", estimate, bse, null)


def _deal(p: int, count: int) -> list[Indices]:
    """Like cards, so that each block is a sample of all the variables."""
    return [np.arange(k, p, count) for k in range(count)]


def _tallies(
    study: Study, block: Indices, target: Target, sampler: Sampler
) -> list[pooling.Tally]:
    """Of draw zero, then of the others; every block gets the same shuffles."""
    draws = draw_network(replace(study, X=study.X[:, block]), target, sampler)
    plain = pooling.Standard(np.zeros(draws.observed.z.shape[1]))
    batch = min(max(10**8 // study.X.shape[1] ** 2, 1), 10)  # the same in every block
    null = draws.null._replace(batch=batch)
    others = pooling.tallies([null], None, sampler, plain, len(block))
    return [pooling.tally(draws.observed, plain, len(block)), *others]


def _merged(by_block: list[list[pooling.Tally]]) -> Iterator[pooling.Tally]:
    for parts in zip(*by_block, strict=True):
        counts, overall, strength, nodes = map(list, zip(*parts, strict=True))
        # The first summary is a maximum; the others are roots of sums of squares.
        joint = np.linalg.norm(overall, axis=0)
        joint[:, 0] = np.max(overall, axis=0)[:, 0]
        yield pooling.Tally(
            np.sum(counts, axis=0), joint, np.sum(strength, axis=0), np.hstack(nodes)
        )


def _tiles(
    study: Study, target: Target, sampler: Sampler
) -> Iterator[tuple[Indices, tuple[Array, Array, Indices]]]:
    """Each tile's places; their correlations, errors and bins of the null's grid."""
    p = study.X.shape[1]
    blocks = np.array_split(np.arange(p), max(math.ceil(p / _BLOCK), 2))
    tiles = list(combinations(blocks, 2))

    def estimate(
        k: int, rng: np.random.Generator
    ) -> tuple[Indices, tuple[Array, Array, Indices]]:
        both = np.concatenate(tiles[k])
        association = Association(replace(study, X=study.X[:, both]), target)
        statistic = EdgeContrasts(association, 0, rng)
        first, second = statistic.groups(study.exchange.group)
        values = np.array([first.table[0], second.table[0]])
        error, bins = np.empty(values.shape[1]), np.empty(values.shape[1], np.intp)
        statistic.contrast(first, second, error, studentised=False)
        scores = Scores(((values[1] - values[0]) / error)[None])
        pooling.tally(scores, pooling.Standard(0 * error), 0, bins)
        error *= to_correlations(values)
        i, j = np.triu_indices(len(both), 1)
        return place_of(both[i], both[j], p), (values, error, bins)

    return run_tasks(
        estimate, len(tiles), sampler.entropy, sampler.n_jobs, "Correlating"
    )
