"""How a study's rows are shuffled, dealt into folds, and made independent."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import gammaln

from diffstat._arrays import basis, pieces, rows_of
from diffstat._typing import Array, Indices, Labels, Mask
from diffstat.solvers.ordering import tied_ranks


class Exchange(ABC):
    """What may be exchanged if the groups do not differ. A design is a subclass.

    Attributes
    ----------
    strata : ndarray
        Labels are shuffled only among rows that share a code.
    units : ndarray
        Each row's independent unit, numbered from 0.
    rows : ndarray or slice
        The row whose label each of the `contrasts` has.
    freedom : float
        The most degrees of freedom that the units allow an error.
    """

    paired: ClassVar[bool] = False
    clustered: ClassVar[bool] = False
    freedom = math.inf
    strata: Indices
    units: Indices
    rows: Indices | slice

    def __init__(self, group: Indices) -> None:
        self.group = group.astype(np.int8)
        self.n_groups = max(int(self.group.max(initial=0)) + 1, 2)

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    @property
    def intercept(self) -> bool:
        """Whether a regression on the `contrasts` needs one."""
        return not self.paired

    @property
    def sizes(self) -> tuple[int, ...]:
        """The units in each group."""
        return tuple(np.bincount(self.group, minlength=self.n_groups).tolist())

    @property
    def crossed(self) -> bool:
        """Whether every unit is in every group."""
        return min(self.sizes) == self.n_units

    @property
    def effective_rows(self) -> float:
        """How many independent rows would say as much about the groups, at worst."""
        return len(self.group)

    def shuffle(self, count: int, rng: np.random.Generator) -> Labels:
        """One shuffled set of group codes to a row."""
        if not self.strata.any():
            return rng.permuted(np.tile(self.group, (count, 1)), axis=1)
        return self.group[permutations_within(self.strata, count, rng)]

    def least_pvalue(self) -> float:
        """The share of all shuffles that must be as extreme as the observed labels."""
        counts = cross_table(self.strata, self.group)
        return least_share(log_arrangements(counts), counts)

    @abstractmethod
    def folds(self, count: int, rng: np.random.Generator) -> Indices:
        """Deal the rows into folds, evenly by group, with each unit whole."""

    def contrasts(self, A: Array) -> Array:
        """The rows that a regression is fitted to."""
        return A

    def samples(self, A: Array) -> list[Array]:
        """The `contrasts` in samples, whose means give the differences."""
        return [A[self.group == g] for g in range(self.n_groups)]

    def design_effect(self, terms: Array, rows: Mask | slice = slice(None)) -> Array:
        """By column: how many times clusters widen the variance of a centred sum."""
        return np.ones(terms.shape[1])

    def whole_units(self, A: Array) -> Array:
        """The table with NaN wherever the `contrasts` cannot use a value."""
        return A


class Independent(Exchange):
    """Each row is a unit. Labels move among rows with like covariates."""

    def __init__(self, group: Indices, Z: Array) -> None:
        super().__init__(group)
        self.Z, self.units, self.rows = Z, np.arange(len(group)), slice(None)

    @cached_property
    def strata(self) -> Indices:  # type: ignore[override]
        """The covariates' combinations if few, or else bands of propensity.

        Given its propensity score, a row's group is independent of its covariates
        (Rosenbaum 1984). The score here is the covariates' linear prediction of the
        group or, among several, of the contrast that they predict best.
        """
        n = len(self.group)
        if not self.Z.size:
            return np.zeros(n, np.intp)
        cells = np.unique(self.Z, axis=0, return_inverse=True)[1].ravel()
        if cells.max() < n / 6:
            return cells
        directions, contrast = basis(self.Z), self.group.astype(float)
        if self.n_groups > 2:
            labels = basis(np.eye(self.n_groups)[self.group])[:, 1:]
            contrast = labels @ np.linalg.svd(directions.T @ labels)[2][0]
            contrast *= math.copysign(1, contrast[self.group.argmax()])
        score = tied_ranks(directions @ (directions.T @ contrast), unit=1)
        bands = min(max(n // 12, 1), 20)
        edges = np.quantile(score, np.arange(1, bands) / bands)
        return np.unique(np.searchsorted(edges, score), return_inverse=True)[1]

    def folds(self, count: int, rng: np.random.Generator) -> Indices:
        order = np.lexsort((rng.random(len(self.group)), self.strata, self.group))
        return np.argsort(order) % count


class Paired(Exchange):
    """Each subject has a row in each of two groups, and a shuffle may swap them.

    A contrast is the second group's row less the first's, so a swap flips its sign.
    """

    paired = True
    rows: Indices

    def __init__(self, group: Indices, subjects: Indices) -> None:
        super().__init__(group)
        self.strata = self.units = np.unique(subjects, return_inverse=True)[1]
        self.partners, self.rows = np.lexsort((group, subjects)).reshape(-1, 2).T

    def shuffle(self, count: int, rng: np.random.Generator) -> Labels:
        swaps = rng.integers(2, size=(count, self.n_units), dtype=np.int8)
        return self.group ^ swaps.take(self.units, axis=1)

    def folds(self, count: int, rng: np.random.Generator) -> Indices:
        return rng.permutation(self.n_units)[self.units] % count

    def contrasts(self, A: Array) -> Array:
        changes = rows_of(A, self.rows)
        for part in pieces(changes.shape[1], len(changes)):
            changes[:, part] -= rows_of(A[:, part], self.partners)
        return changes

    def samples(self, A: Array) -> list[Array]:
        return [self.contrasts(A)]

    def whole_units(self, A: Array) -> Array:
        if not np.isnan(A.sum()):
            return A
        A = A.copy("F")
        A[self.partners] += 0 * A[self.rows]  # a gap spreads to its partner
        A[self.rows] += 0 * A[self.partners]
        return A


def permutations_within(
    strata: Indices, count: int, rng: np.random.Generator
) -> Indices:
    """Random permutations, one to a row, that keep each place in its stratum."""
    keys = strata + rng.random((count, len(strata))) / 2
    places = np.empty(keys.shape, np.intp)
    places[:, np.argsort(strata, kind="stable")] = np.argsort(keys, axis=1)
    return places


def cross_table(strata: Indices, codes: Indices | Labels) -> Indices:
    """How often each stratum has each code."""
    width = int(codes.max()) + 1
    size = (int(strata.max()) + 1) * width
    return np.bincount(strata * width + codes, minlength=size).reshape(-1, width)


def log_arrangements(counts: Indices) -> float:
    """The log of the number of ways to order each stratum's codes."""
    return float(gammaln(counts.sum(axis=1) + 1).sum() - gammaln(counts + 1).sum())


def least_share(log_ways: float, counts: Indices) -> float:
    """The share of so many shuffles that only swap the names of groups of one size."""
    mixed = counts[np.count_nonzero(counts, axis=1) > 1]
    if not len(mixed):
        return 1.0
    alike = np.unique(mixed, axis=1, return_counts=True)[1]
    return min(math.exp(gammaln(alike + 1).sum() - log_ways), 1)
