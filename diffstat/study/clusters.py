"""Rows in clusters, such as pupils in schools or cells from donors."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from diffstat._arrays import nonzero, squares
from diffstat._typing import Array, Indices, Labels, Mask
from diffstat.study.exchange import (
    Exchange,
    Independent,
    cross_table,
    least_share,
    log_arrangements,
    permutations_within,
)


class Clustered(Exchange):
    """A *block* is a cluster's rows in one group, and a shuffle moves it whole.

    Clusters with equally many blocks trade their labels, and each cluster deals its
    labels anew among its blocks. So the group may be constant in a cluster, vary within
    it, or be either from one cluster to the next.

    Attributes
    ----------
    blocks : ndarray
        Each row's block, numbered in the order of the clusters.
    block_rows, block_units : ndarray
        Each block's first row, and its cluster.
    breadth : ndarray
        The number of blocks in each cluster.
    """

    clustered = True

    def __init__(self, group: Indices, Z: Array, clusters: Indices) -> None:
        super().__init__(group)
        self.Z, self.rows = Z, slice(None)
        self.units = np.unique(clusters, return_inverse=True)[1]
        _, self.block_rows, self.blocks = np.unique(
            self.units * self.n_groups + group, return_index=True, return_inverse=True
        )
        self.block_units = self.units[self.block_rows]
        self.breadth = np.bincount(self.block_units)
        self.first_blocks = np.cumsum(self.breadth) - self.breadth
        self._labels = self.group[self.block_rows]
        # Which groups a cluster is in, as a code.
        bits = np.bincount(self.block_units, 2.0**self._labels)
        self._kinds = np.unique(bits, return_inverse=True)[1]
        self.freedom = max(self.n_units - int(self._kinds.max()) - 1, 1)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(np.bincount(self._labels, minlength=self.n_groups).tolist())

    @property
    def effective_rows(self) -> float:
        labels = (self.group - self.group.mean())[:, None]
        return len(labels) / max(float(self.design_effect(labels)[0]), 1)

    @cached_property
    def strata(self) -> Indices:  # type: ignore[override]
        """By cluster. Those in one group are matched on covariates, as rows are."""
        strata, single = -self.breadth, self.breadth == 1
        if single.any():
            means = summing(self.units) @ self.Z / np.bincount(self.units)[:, None]
            # Rounding must not tell apart clusters whose covariates are the same.
            means = (means / nonzero(np.abs(means).max(axis=0))).round(10)
            labels = self._labels[self.first_blocks].astype(np.intp)
            strata[single] = Independent(labels[single], means[single]).strata
        return np.unique(strata, return_inverse=True)[1]

    def shuffle(self, count: int, rng: np.random.Generator) -> Labels:
        owners = self.block_units
        trades = permutations_within(self.strata, count, rng)[:, owners]
        deals = permutations_within(owners, count, rng) - self.first_blocks[owners]
        return self._labels[self.first_blocks[trades] + deals].take(self.blocks, axis=1)

    def least_pvalue(self) -> float:
        ways = log_arrangements(cross_table(self.strata, self._kinds))
        ways += gammaln(self.breadth + 1).sum()
        counts = cross_table(self.strata[self.block_units], self._labels)
        return least_share(ways, counts)

    def folds(self, count: int, rng: np.random.Generator) -> Indices:
        order = np.lexsort((rng.random(self.n_units), self.strata, self._kinds))
        return np.argsort(order)[self.units] % count

    def design_effect(self, terms: Array, rows: Mask | slice = slice(None)) -> Array:
        totals = summing(np.unique(self.units[rows], return_inverse=True)[1]) @ terms
        unbiased = len(totals) / max(len(totals) - 1, 1)
        return unbiased * squares(totals) / nonzero(squares(terms))


def summing(codes: Indices) -> sparse.csr_array:
    """The matrix that adds up the rows that share a code."""
    n = len(codes)
    return sparse.csr_array((np.ones(n), (codes, np.arange(n))))
