"""Stored design matrices, as the logistic path's follower takes them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from diffstat import _checks
from diffstat._ext import logistic as kernel
from diffstat._typing import Array, Indices, Mask

_TALL_ROWS = 4096  # with fewer, copies of the columns are small and quicker to read


class DenseDesign:
    """Variables ``X`` beside covariates ``Z``, prepared once for many paths."""

    def __init__(self, X: Array, Z: Array | None = None) -> None:
        n, p = X.shape
        self.X, self.Z = X, np.asfortranarray(X[:, :0] if Z is None else Z)
        width = p + self.Z.shape[1]
        self.means, self.scale = np.empty((2, width))
        in_place = X.flags.f_contiguous and n >= max(_TALL_ROWS, 4 * width)
        self.rough = None if in_place else np.empty((width, n), np.float32)
        for block, own in self._blocks():
            rough = None if self.rough is None else self.rough[own]
            kernel.standardise(block, self.means[own], self.scale[own], rough)
            _refuse_extremes(block, self.scale[own])

    def _blocks(self) -> list[tuple[Array, slice]]:
        p = self.X.shape[1]
        return [(self.X, slice(p)), (self.Z, slice(p, None))][: 1 + bool(self.Z.size)]

    def joined(self) -> Array:
        """All the columns in one matrix, which is a copy if there are covariates."""
        return np.hstack([self.X, self.Z]) if self.Z.size else self.X

    def take(self, chosen: Mask) -> Array:
        return np.hstack([block[:, chosen[own]] for block, own in self._blocks()])

    def correlate(self, v: Array) -> Array:
        return np.concatenate([v @ block for block, _ in self._blocks()])

    def columns(self) -> kernel.Columns:
        if self.rough is None:
            return kernel.TallColumns(self.X, self.Z, self.means, self.scale)
        return kernel.DenseColumns(self.X, self.Z, self.scale, self.rough)

    def scales_without(self, fold: Indices) -> Array:
        """For each fold, the columns' spreads on the other rows."""
        sizes = np.bincount(fold)
        sums = np.concatenate(
            [
                kernel.sums_by_fold(block, self.means[own], fold, len(sizes))
                for block, own in self._blocks()
            ]
        )
        others = (1 - np.eye(len(sizes))) / (len(fold) - sizes)[:, None]
        mean, square = (others @ sums[:, :, power].T for power in (0, 1))
        variance = square - mean * mean
        scales = np.sqrt(np.maximum(variance, 0))
        # Where the fold held most of a column's spread, the difference lost its digits.
        for k, lost in enumerate((variance < 1e-4 * square) & (self.scale > 0)):
            if lost.any():
                values = self.take(lost)[fold != k]
                scales[k, lost] = (values - values[0]).std(axis=0)
        scales[:, self.scale == 0] = 0
        return scales


@dataclass(frozen=True)
class SparseDesign:
    """A matrix of compressed columns, without duplicate or zero entries."""

    X: Any

    def take(self, chosen: Mask) -> Any:
        return self.X[:, chosen]

    def correlate(self, v: Array) -> Any:
        return self.X.T @ v

    def columns(self) -> kernel.Columns:
        with np.errstate(over="ignore"):
            columns = kernel.SparseColumns(self.X)
        _refuse_extremes(self.X, columns.scale)
        return columns


def _refuse_extremes(X: Any, scale: Array) -> None:
    if not np.isfinite(scale).all():
        _checks.refuse_non_finite(X, "X")
        raise ValueError(f"column {scale.argmax()} of X is too large to square")
    flat = np.flatnonzero(scale < 1e-150)
    if len(flat):
        values = X[:, flat]
        varying = flat[(values.max(axis=0) - values.min(axis=0)).nonzero()[-1]]
        if len(varying):
            raise ValueError(f"column {varying[0]} of X is too small to square")
