"""Normal scores, and the latent correlations behind tied ones."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import linalg
from scipy.special import ndtri

from diffstat._arrays import nonzero, same_counts, squares
from diffstat._ext import scores as kernel
from diffstat._typing import Array
from diffstat.solvers.determinant import log_determinant

_TERMS = 12
_WIDE = 300


def normal_scores(X: Array) -> Array:
    """Replace each block of equal values by the normal's mean over its quantiles.

    The scores have mean zero and, unless a column is constant, variance one. Gaps stay.
    """
    if np.isnan(X.min(initial=0)):
        whole = np.full(X.shape[::-1], np.nan)
        for columns, values in same_counts(X):
            part = whole[columns]
            part[~np.isnan(X.T[columns])] = normal_scores(values).T.ravel()
            whole[columns] = part
        return whole.T
    n, rows = len(X), np.ascontiguousarray(X.T, float)
    if not n:
        return X
    density = np.exp(-(ndtri(np.arange(n + 1) / n) ** 2) / 2)
    scores = kernel.score_blocks(rows, np.argsort(rows, axis=1), density)
    return np.ascontiguousarray(scores.T / nonzero(np.sqrt(squares(scores.T) / n)))


def look_gaussian(groups: Iterable[Array]) -> bool:
    """Whether no column has ties, or fails Shapiro and Francia's test in any group.

    The level is 0.01 over all columns of a group. ``log(1 - W')`` is about normal, with
    the mean and the SD of Royston (1993), Statistics in Medicine 12, 181-184.
    """
    for X in groups:
        for _, values in same_counts(X):
            n, ordered = len(values), np.sort(values, axis=0)
            if not 5 <= n <= 5000:
                return False
            blom = ndtri((np.arange(n) + 5 / 8) / (n + 1 / 4))
            fit = (blom @ ordered) ** 2 / (blom @ blom) / nonzero(n * ordered.var(0))
            u, v = np.log(n), np.log(np.log(n))
            mean, sd = -1.2725 + 1.0521 * (v - u), 1.0308 - 0.26758 * (v + 2 / u)
            if 1 - fit.min() > np.exp(mean - sd * ndtri(0.01 / X.shape[1])):
                return False
            if (hermite_series(normal_scores(values))[0] < 1).any():
                return False
    return True


def hermite_series(scores: Array) -> Array:
    """Each column's score as a series in its latent normal; linear if ties are slight.

    By Mehler's formula, scores with the coefficients ``a`` and ``b`` have the
    correlation ``sum(a[k] * b[k] * rho ** (k + 1))``, where ``rho`` is the latent one.
    """
    n = len(scores)
    if np.isnan(scores.min(initial=0)):
        whole = np.empty((_TERMS, scores.shape[1]))
        for columns, values in same_counts(scores):
            whole[:, columns] = hermite_series(values)
        return whole
    if n < 2:
        return np.eye(_TERMS, 1).repeat(scores.shape[1], axis=1)
    cuts = ndtri(np.arange(1, n) / n)
    # A unit step at t has the coefficients phi(t) He_{k-1}(t) / sqrt(k!).
    orthonormal = [0 * cuts, np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)]
    for k in range(1, _TERMS):
        orthonormal.append(
            (cuts * orthonormal[-1] - np.sqrt(k - 1) * orthonormal[-2]) / np.sqrt(k)
        )
    steps = np.array(orthonormal[1:]) / np.sqrt(np.arange(1, _TERMS + 1))[:, None]
    series: Array = steps @ np.diff(np.sort(scores, axis=0), axis=0)
    # Even distinct values are a little coarse; only the excess counts as ties.
    series /= steps[0] @ np.diff(normal_scores(np.arange(float(n))[:, None])[:, 0])
    tied = (series[0] > 0) & (series[0] < 0.995)
    series[:, ~tied] = np.eye(_TERMS, 1)
    return series


def latent_correlations(residual: Array, series: Array, loadings: Array) -> Array:
    """The latent correlations, from those of the scores; both given the covariates.

    ``loadings`` are the scores' correlations with orthonormal covariates. The answer is
    found pair by pair, so it need not be definite. ``residual`` may be just the last
    rows of its matrix.
    """
    if not loadings.size:
        return kernel.invert_series(residual, series)
    last = slice(-len(residual), None)
    left = np.sqrt(np.maximum(1 - squares(loadings), 0))
    total = residual * np.outer(left[last], left) + loadings[:, last].T @ loadings
    latent = loadings / series[0]
    latent /= np.sqrt(np.maximum(squares(latent) / 0.98, 1))
    given = kernel.invert_series(total, series) - latent[:, last].T @ latent
    scale = 1 / np.sqrt(1 - squares(latent))
    given *= np.outer(scale[last], scale)
    np.fill_diagonal(given[:, last], 1)
    return given


def correlation(covariance: Array) -> Array:
    """Rescale to a unit diagonal; a constant variable is uncorrelated with all."""
    scale = 1 / nonzero(np.sqrt(covariance.diagonal()))
    scaled: Array = np.outer(scale, scale)
    scaled *= covariance
    np.fill_diagonal(scaled, 1)
    return scaled


def clip_spectrum(R: Array, n: int) -> Array:
    """The nearest semidefinite matrix to correlations from ``n`` rows.

    Its diagonal is above one, unless it is ``R`` itself.
    """
    if len(R) > max(3 * n, _WIDE):
        root = leading_root(R.__matmul__, len(R), n, R.dtype)
    elif np.isfinite(log_determinant(R)):
        return R
    else:
        root = _positive_root(R)
    clipped: Array = root @ root.T
    return clipped


def leading_root(
    multiply: Callable[[Array], Array], p: int, n: int, dtype: Any = np.float64
) -> Array:
    """A root of the semidefinite part of the matrix that ``multiply`` applies.

    With n rows and far more variables, n eigenvalues tower, so subspace iteration
    finds them at once.
    """
    image = multiply(np.random.default_rng(0).standard_normal((p, n + 20), dtype))
    # Any basis of the same span will do between steps, and LU's is the cheapest.
    image = multiply(linalg.lu(image, permute_l=True, check_finite=False)[0])
    directions = linalg.qr(image, mode="economic", check_finite=False)[0]
    return directions @ _positive_root(directions.T @ multiply(directions))


def _positive_root(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    root: Array = vectors[:, values > 0] * np.sqrt(values[values > 0])
    return root
