"""Fill the gaps from the rest of the table, without looking at the labels.

A regression needs whole rows. Putting each absent cell's conditional mean in its place
leaves the slopes about as they are (regression calibration), and as the labels play no
part, it cannot make a difference where there is none.

References
----------
Carroll, Ruppert, Stefanski and Crainiceanu (2006), "Measurement Error in Nonlinear
Models", chapter 4.

Schaefer and Strimmer (2005), "A shrinkage approach to large-scale covariance matrix
estimation", Statistical Applications in Genetics and Molecular Biology 4, 32.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from diffstat._arrays import basis, nonzero, squares
from diffstat._interrupt import checkpoint
from diffstat._typing import Array, Mask
from diffstat.study.least_squares import filled_by_fit
from diffstat.study.study import Study

_TOL, _MOST_STEPS = 0.01, 50


class Imputation:
    """A Gaussian model of what orthonormal ``directions`` leave of a table.

    With more variables than rows, it relates the rows instead of the variables, which
    is the dual form of the same ridge regressions.

    Attributes
    ----------
    filled : ndarray
        The table, with conditional means in its gaps.
    """

    def __init__(self, X: Array, directions: Array) -> None:
        self.absent, self.filled = np.isnan(X), filled_by_fit(X, directions)
        left = self.filled - directions @ (directions.T @ self.filled)
        left[self.absent] = 0
        counts = len(X) - self.absent.sum(axis=0)
        self.scale = np.sqrt(squares(left) / nonzero(counts))
        left /= nonzero(self.scale)
        self.wide = X.shape[1] > len(X)
        rows, absent = self._turned(left), self._turned(self.absent)
        self.precision = _shrunk_precision(rows, absent, directions * self.wide)
        means = _conditional_means(rows, absent, self.precision)
        self.filled += self._turned(means) * self.scale
        self.rows = rows + means

    def _turned(self, table: NDArray[Any]) -> NDArray[Any]:
        return table.T if self.wide else table

    def predictions(self) -> Array:
        """Each cell's mean given all the others; in a gap, that is its filling."""
        errors = self._turned(self.rows @ (self.precision / self.precision.diagonal()))
        return np.asfortranarray(self.filled - errors * self.scale * ~self.absent)


def imputed(study: Study) -> Study:
    """The study with its gaps filled."""
    if not study.has_gaps:
        return study
    return replace(study, X=Imputation(study.X, basis(study.Z)).filled)


def _shrunk_precision(rows: Array, absent: Mask, removed: Array) -> Array:
    """Invert the pairwise covariances, shrunk by the share of them that is noise.

    Regressing out the ``removed`` directions ties the columns together, so they are put
    back; or a cell could be told from the others without any real correlation.
    """
    ones = (~absent).astype(np.float32)
    overlap = (ones.T @ ones).astype(float)
    S = rows.T @ rows / np.maximum(overlap, 1)
    if removed.any():
        S += removed @ removed.T
    variances = nonzero(S.diagonal())
    scale = np.sqrt(np.outer(variances, variances))
    R = S / scale
    np.fill_diagonal(R, 0)
    np.fill_diagonal(overlap, 0)
    noise = (1 / overlap[overlap > 0]).sum()
    share = min(noise / (np.vdot(R, R) + 1e-300), 1) or 1
    values, vectors = np.linalg.eigh(R + np.eye(len(R)))
    precision: Array = vectors / ((1 - share) * values.clip(0) + share) @ vectors.T
    return precision / scale


def _conditional_means(rows: Array, absent: Mask, precision: Array) -> Array:
    """What minimises ``x' precision x`` in each row's gaps, by conjugate gradients."""
    means, places = np.zeros(rows.shape), np.flatnonzero(absent.any(axis=1))
    free = absent[places]
    left = -(rows[places] @ precision) * free
    way, size = left.copy(), squares(left.T)
    enough = _TOL**2 * size
    for _ in range(_MOST_STEPS):
        checkpoint()
        if not (going := size > enough).all():
            places, free, left = places[going], free[going], left[going]
            way, size, enough = way[going], size[going], enough[going]
        if not len(places):
            break
        image = way @ precision * free
        step = (size / np.einsum("ij,ij->i", way, image))[:, None]
        means[places] += step * way
        left -= step * image
        last, size = size, squares(left.T)
        way = left + (size / last)[:, None] * way
    return means
