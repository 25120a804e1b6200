"""Orders and choices that are the same on every processor.

NumPy's fast sorts order equal values differently from one processor to the next, and
values that are equal on paper differ in their last bits. So here values within rounding
error of each other are tied, and of tied values the first comes first.
"""

import numpy as np

from diffstat._typing import Array, Indices

ROUNDING = 1e-9  # relative: far above a sum's rounding error, far below any real gap


def tied_ranks(values: Array, unit: float = 0.0) -> Indices:
    """Ranks 0, 1, 2, ... along the last axis, which tied values share.

    Values smaller than ``unit`` are taken to have its rounding error.
    """
    order = np.argsort(values, axis=-1)
    ordered = np.take_along_axis(values, order, -1)
    rises = np.zeros(values.shape, np.intp)
    rises[..., 1:] = ordered[..., :-1] < least_tied(ordered[..., 1:], unit)
    ranks = np.empty_like(rises)
    np.put_along_axis(ranks, order, rises.cumsum(axis=-1), -1)
    return ranks


def least_tied(values: Array | float, unit: float = 0.0) -> Array:
    """The least number that ties with each value."""
    return np.minimum(
        values * (1 - np.sign(values) * ROUNDING), values - ROUNDING * unit
    )


def ascending(values: Array, unit: float = 0.0) -> Indices:
    """``argsort`` along the last axis, with ties in their own order."""
    count = values.shape[-1]
    # No two keys are equal, so any sort will do, and the stable one is slower.
    return np.argsort(tied_ranks(values, unit) * count + np.arange(count), axis=-1)


def first_largest(values: Array) -> int:
    """``argmax``: the first place that ties for the largest value."""
    return int(np.argmax(values >= least_tied(values.max())))


def largest(sizes: Array, most: int) -> Indices:
    """The places of the largest positive sizes, largest first, without a full sort."""
    places = np.flatnonzero(sizes > 0)
    if len(places) > most:
        bar = np.partition(sizes[places], -most)[-most]
        places = places[sizes[places] >= least_tied(bar)]
    return places[ascending(-sizes[places])[:most]]


def first_copies(X: Array, scale: Array | float = 1.0) -> Indices:
    """For each column, the first that is the same up to its mean, sign and scale.

    ``scale`` has the columns' standard deviations.
    """
    # A few rows are usually enough to show that there are no copies.
    first = _first_alike(X[:16], scale)
    return first if (first == np.arange(len(first))).all() else _first_alike(X, scale)


def _first_alike(X: Array, scale: Array | float) -> Indices:
    """Two random projections stand for each column, so the data are read only once."""
    probes = np.random.default_rng(0).random((2, len(X)))
    probes -= probes.mean(axis=1, keepdims=True)
    first, second = tied_ranks(np.abs(probes @ X) / scale, unit=1)
    _, places, kinds = np.unique(first * X.shape[1] + second, True, True)
    return places[kinds]
