"""Put t, F and chi-squared statistics on the scale of a standard normal score."""

from functools import cache

import numpy as np
from scipy.special import chdtrc, ndtri

from diffstat._typing import Array

_STEP, _LAST = 0.01, 3500  # of the table of roots; chances underflow soon after it


def t_to_normal(t: Array, freedom: Array) -> Array:
    """Wallace's (1959) approximation, which is quick and has an exact inverse."""
    # In place, as fresh arrays for every batch of draws cost more than the logarithms.
    score, factor = np.asarray(t / freedom), np.asarray(8.0 * freedom)
    score *= t
    np.log1p(score, out=score)
    score *= freedom
    np.sqrt(score, out=score)
    factor += 3
    np.divide(-2, factor, out=factor)
    factor += 1  # now (8 freedom + 1) / (8 freedom + 3)
    score *= factor
    return np.copysign(score, t, out=score)


def normal_to_t(score: Array, freedom: Array) -> Array:
    size = score * (8 * freedom + 3) / (8 * freedom + 1)
    with np.errstate(over="ignore"):
        t: Array = np.sqrt(freedom * np.expm1(size * size / freedom))
    return t


def to_normal(t: Array, freedom: Array, contrasts: int) -> Array:
    """For t; or with several contrasts, for the root of their number times F.

    That is the likelihood ratio with Bartlett's factor, which is exact for two.
    """
    if contrasts == 1:
        return t_to_normal(t, freedom)
    chi_squared = (freedom + contrasts / 2 - 1) * np.log1p(t * t / freedom)
    return chi_to_normal(np.sqrt(chi_squared), contrasts)


def chi_to_normal(root: Array, freedom: int) -> Array:
    """The absolute normal score that is as rare as this root of a chi-squared."""
    table, slopes = _table(freedom)
    places = np.minimum(root * (1 / _STEP), _LAST).astype(np.intp)
    score: Array = table.take(places) + slopes.take(places) * root
    return score


@cache
def _table(freedom: int) -> tuple[Array, Array]:
    """The intercept and slope of the chord over each step."""
    roots = _STEP * np.arange(_LAST + 2)
    scores = np.abs(ndtri(chdtrc(freedom, roots**2) / 2))
    slopes = np.diff(scores) / _STEP
    return scores[:-1] - slopes * roots[:-1], slopes
