"""Seeds, shuffles and folds that respect pairs and covariates."""

import math

import numpy as np

from diffstat._checks import (
    as_generator,
)
from diffstat._typing import Indices, Mask
from diffstat.sample import Sample, basis
from diffstat.solvers.ordering import tied_ranks

Seed = int | np.random.Generator | np.random.SeedSequence | None


def as_entropy(rng: Seed) -> int:
    """One number from which every task's own generator is derived."""
    return int(as_generator(rng).integers(2**63))


def strata(sample: Sample) -> Indices:
    """Sets of rows that are alike, within which the labels carry no information.

    They are the pairs; or the combinations of the covariates, if these are few; or
    else bands of the covariates' linear prediction of the group.
    """
    n = len(sample.y)
    if sample.pairs is not None:
        return np.unique(sample.pairs, return_inverse=True)[1]
    if not sample.Z.size:
        return np.zeros(n, np.intp)
    cells = np.unique(sample.Z, axis=0, return_inverse=True)[1].ravel()
    if cells.max() < n / 6:
        return cells
    directions = basis(sample.Z)
    score = tied_ranks(directions @ (directions.T @ sample.y), unit=1)
    bands = min(max(n // 12, 1), 20)
    edges = np.quantile(score, np.arange(1, bands) / bands)
    return np.unique(np.searchsorted(edges, score), return_inverse=True)[1]


class Permuter:
    """Shuffles the labels within strata."""

    def __init__(self, sample: Sample) -> None:
        self.strata = strata(sample)
        self.order = np.argsort(self.strata, kind="stable")
        self.y = sample.y

    def draw(self, count: int, rng: np.random.Generator) -> Mask:
        """One shuffled set of labels to a row."""
        if not self.strata.any():
            return rng.permuted(np.tile(self.y, (count, 1)), axis=1)
        keys = self.strata + rng.random((count, len(self.y))) / 2
        labels = np.empty(keys.shape, bool)
        labels[:, self.order] = self.y[np.argsort(keys, axis=1)]
        return labels

    def least_pvalue(self) -> float:
        """The share of all shuffles that must be as extreme as the observed labels."""
        sizes, ones = np.bincount(self.strata), np.bincount(self.strata, self.y)
        ways = sum(
            math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
            for n, k in zip(sizes.tolist(), ones.tolist(), strict=True)
        )
        # Swapping equal groups only changes every sign.
        mirrored = ((2 * ones == sizes) | (ones == 0) | (ones == sizes)).all()
        return min((1 + bool(mirrored)) * math.exp(-ways), 1)


def folds(sample: Sample, count: int, rng: np.random.Generator) -> Indices:
    """Deal the rows into folds, evenly by group and stratum, with pairs together."""
    codes = strata(sample)
    if sample.pairs is not None:
        return rng.permutation(codes.max() + 1)[codes] % count
    order = np.lexsort((rng.random(len(codes)), codes, sample.y))
    return np.argsort(order) % count
