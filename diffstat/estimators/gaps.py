"""Which cells a group has, and so which rows each pair of variables shares."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from diffstat._arrays import basis
from diffstat._ext import network as kernel
from diffstat._typing import Array, Indices, Mask
from diffstat.estimators.scores import clip_spectrum, correlation
from diffstat.estimators.triangle import edge_products, upper
from diffstat.solvers.contract import PrecisionProblem
from diffstat.solvers.registry import Method, get_solver
from diffstat.study import Study


class Gaps:
    """Of one group. A pair is *thin* if it shares fewer than ``least`` rows.

    Attributes
    ----------
    present : ndarray of shape (p, n)
        One where there is a value.
    counts, share : ndarray of shape (p,)
        The rows that each variable has, and their share of all.
    """

    def __init__(self, present: Mask, least: int) -> None:
        self.present, self.least = np.ascontiguousarray(present, np.uint8), least
        self.n, self.counts = present.shape[1], present.sum(axis=1).astype(float)
        self.share = np.maximum(self.counts, 1) / self.n
        self._last = self

    def resized(self, n: int) -> Gaps:
        """The same for a group of ``n`` rows, as shuffled clusters may give."""
        if n == self.n:
            return self
        if (last := self._last).n != n:
            rows = ((np.arange(n) + 0.5) * self.n / n).astype(np.intp)
            self._last = last = Gaps(self.present.take(rows, axis=1) > 0, self.least)
        return last

    def turned(self, share: float) -> Gaps:
        """The same, moved on by this share of the rows, so that any row may get any."""
        if not share:
            return self
        _ = self.overlap  # which is the same, and so is shared with the copy
        turned = copy.copy(self)
        turned.present = np.roll(self.present, int(share * self.n), axis=1)
        return turned

    @cached_property
    def overlap(self) -> NDArray[np.float32]:
        """The rows that each two variables share."""
        ones = self.present.astype(np.float32)
        return ones @ ones.T

    @cached_property
    def thin(self) -> Mask | None:
        """Which pairs are; None if there are none."""
        if 2 * self.counts.min() - self.n >= self.least:
            return None
        thin = (self.overlap < self.least) & ~np.eye(len(self.counts), dtype=bool)
        return thin if thin.any() else None

    @property
    def usable(self) -> Array:
        """The `overlap`, or zero for a thin pair."""
        return np.where(self.overlap < self.least, 0.0, self.overlap)

    @property
    def inflation(self) -> Array:
        """How many times the gaps widen the variance of each correlation."""
        return self.n / np.maximum(self.overlap, 1, dtype=float)

    @cached_property
    def excess(self) -> NDArray[np.float32]:
        """By edge: that `inflation`, over what it would be if gaps were unrelated."""
        rows = upper(self.overlap)
        excess = self.n * edge_products(self.share) / np.maximum(rows, 1)
        # A thin pair is not measured at all, and its interval must say so.
        return np.where(rows < self.least, 100 * self.n, excess).astype(np.float32)

    def correlate(self, X: NDArray[Any], S: NDArray[Any]) -> None:
        """Turn the mean products S, of X with zeros in its gaps, into correlations."""
        kernel.pairwise(X, self.present, self.overlap.astype(X.dtype, copy=False), S)


def least_rows(Z: Array) -> int:
    """For Fisher's z to have one degree of freedom, beside these covariates."""
    return basis(Z).shape[1] + 3


def gaps_of(study: Study) -> list[Gaps]:
    """Each group's; none if the study is complete."""
    return [
        Gaps(~np.isnan(study.X[member].T), least_rows(study.Z[member]))
        for member in (study.members if study.has_gaps else ())
    ]


def thin_edges(study: Study) -> Indices:
    """The places of the pairs that are thin in any group."""
    thin = [gaps.thin for gaps in gaps_of(study) if gaps.thin is not None]
    return np.flatnonzero(upper(np.any(thin, axis=0)) if thin else [])


def completion(correlations: Array, known: Mask, n: int) -> Array:
    """Correlations for every pair, from a network with no edge where none is known.

    That is the completion of greatest entropy (Dempster 1972). A penalty of one
    standard error keeps it finite.
    """
    np.fill_diagonal(known := known.copy(), True)
    glasso, weights = Method(get_solver("glasso")), np.where(known, 1, np.inf)
    # Clipping needs a value in every cell, so it is repeated with the better ones.
    implied: Array = np.eye(len(known))
    for _ in range(3):
        filled = correlation(clip_spectrum(np.where(known, correlations, implied), n))
        theta = glasso.sparse(PrecisionProblem(filled, weights), n**-0.5, tol=1e-8)[0]
        implied = np.asarray(np.linalg.inv(theta.dense()), float)
    return np.where(known, correlations, correlation(implied))
