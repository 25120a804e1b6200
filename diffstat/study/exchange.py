"""How a study's rows are shuffled, dealt into folds, and made independent."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from diffstat._arrays import basis, pieces, rows_of
from diffstat._typing import Array, Indices, Labels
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
    """

    paired: ClassVar[bool]
    strata: Indices
    units: Indices
    rows: Indices | slice

    def __init__(self, group: Indices) -> None:
        self.group = group.astype(np.int8)

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    @property
    def intercept(self) -> bool:
        """Whether a regression on the `contrasts` needs one."""
        return not self.paired

    def shuffle(self, count: int, rng: np.random.Generator) -> Labels:
        """One shuffled set of group codes to a row."""
        if not self.strata.any():
            return rng.permuted(np.tile(self.group, (count, 1)), axis=1)
        keys = self.strata + rng.random((count, len(self.group))) / 2
        labels = np.empty(keys.shape, np.int8)
        order = np.argsort(self.strata, kind="stable")
        labels[:, order] = self.group[np.argsort(keys, axis=1)]
        return labels

    def least_pvalue(self) -> float:
        """The share of all shuffles that must be as extreme as the observed labels."""
        sizes, ones = np.bincount(self.strata), np.bincount(self.strata, self.group)
        ways = sum(
            math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
            for n, k in zip(sizes.tolist(), ones.tolist(), strict=True)
        )
        # Swapping equal groups only changes every sign.
        mirrored = ((2 * ones == sizes) | (ones == 0) | (ones == sizes)).all()
        return min((1 + bool(mirrored)) * math.exp(-ways), 1)

    @abstractmethod
    def folds(self, count: int, rng: np.random.Generator) -> Indices:
        """Deal the rows into folds, evenly by group, with each unit whole."""

    @abstractmethod
    def contrasts(self, A: Array) -> Array:
        """The table as independent rows, one to a unit."""

    @abstractmethod
    def samples(self, A: Array) -> list[Array]:
        """The `contrasts` in independent samples, whose means give the difference."""

    def whole_units(self, A: Array) -> Array:
        """The table with NaN wherever the `contrasts` cannot use a value."""
        return A


class Independent(Exchange):
    """Each row is a unit. Labels move among rows with like covariates."""

    paired = False

    def __init__(self, group: Indices, Z: Array) -> None:
        super().__init__(group)
        self.Z, self.units, self.rows = Z, np.arange(len(group)), slice(None)

    @cached_property
    def strata(self) -> Indices:  # type: ignore[override]
        """The covariates' combinations if few, or else bands of propensity.

        Given its propensity score, a row's group is independent of its covariates
        (Rosenbaum 1984). The score here is the covariates' linear prediction.
        """
        n = len(self.group)
        if not self.Z.size:
            return np.zeros(n, np.intp)
        cells = np.unique(self.Z, axis=0, return_inverse=True)[1].ravel()
        if cells.max() < n / 6:
            return cells
        directions = basis(self.Z)
        score = tied_ranks(directions @ (directions.T @ self.group), unit=1)
        bands = min(max(n // 12, 1), 20)
        edges = np.quantile(score, np.arange(1, bands) / bands)
        return np.unique(np.searchsorted(edges, score), return_inverse=True)[1]

    def folds(self, count: int, rng: np.random.Generator) -> Indices:
        order = np.lexsort((rng.random(len(self.group)), self.strata, self.group))
        return np.argsort(order) % count

    def contrasts(self, A: Array) -> Array:
        return A

    def samples(self, A: Array) -> list[Array]:
        return [A[self.group == 0], A[self.group == 1]]


class Paired(Exchange):
    """Each subject has a row in each group, and a shuffle may swap the two.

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
