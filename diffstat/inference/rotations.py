"""A null for means that does not run out where the units are few.

Three clusters against three can be shuffled in only ten ways. But if the errors are
Gaussian and of equal variance, any rotation of the residuals is as likely as they are.
Rotating the residuals is the same as testing a random direction in place of the labels,
and it keeps the correlations between the variables.

References
----------
Langsrud (2005), "Rotation tests", Statistics and Computing 15, 53-60.
"""

import numpy as np
from scipy.special import fdtr, fdtri

from diffstat._arrays import inverse_root, nonzero
from diffstat._typing import Array
from diffstat.inference.draws import Null, Scores
from diffstat.inference.moderation import variance_prior
from diffstat.inference.normal import to_normal
from diffstat.study.least_squares import OwnRows
from diffstat.study.linear import LinearModel


class Rotations:
    """The classical t or F test of each variable, with one variance for all rows.

    Attributes
    ----------
    borrowed : float
        The degrees of freedom that `moderate` added to each variable's ``freedom``.
    """

    def __init__(self, model: LinearModel) -> None:
        self.model, self.fit, fit = model, model.fit, model.fit
        present, self.contrasts = ~np.isnan(model.X.T), fit.effects.shape[1]
        left = model.X.T - fit.origin[:, None] - fit.null_loadings @ fit.directions.T
        self.left = np.where(present, left, 0) / nonzero(
            fit.null_squares[:, None] ** 0.5
        )
        patterns, codes = np.unique(present, axis=0, return_inverse=True)
        self.columns = [
            np.flatnonzero(codes.ravel() == k) for k in range(len(patterns))
        ]
        self.rows = [OwnRows(fit.directions, pattern[None]) for pattern in patterns]
        room = np.array([(1 - rows.leverage()).sum() for rows in self.rows]).round()
        self.freedom = room[codes.ravel()] - self.contrasts
        # Without residual freedom there is no evidence.
        self.usable = (self.freedom > 0) & (fit.null_squares > 0)
        self.left *= self.usable[:, None]
        self.freedom = np.maximum(self.freedom, 1)
        self.cost = self.left.size + 200 * len(self.left) + 1000 * present.shape[1]
        self.borrowed, self.lent = 0.0, np.zeros(len(self.left))

    def moderate(self, levels: Array | None) -> None:
        """Add a prior's sum of squares to each variable's own, in every draw.

        A variable that varies far too little for the prior, even with the labels left
        in, is in other units, and gets none. No rotation changes which those are.
        """
        prior = variance_prior(self.fit.squares * self.usable, self.freedom, levels)
        if not prior.freedom:
            return
        whole = self.freedom + self.contrasts
        chance = fdtr(
            whole, prior.freedom, self.fit.null_squares / whole / prior.variance
        )
        freedom = prior.freedom * (chance >= 0.05 / len(chance))
        self.borrowed, self.freedom = prior.freedom, self.freedom + freedom
        self.lent = freedom * prior.variance

    def _test(self, directions: Array) -> Array:
        """Of each set of directions: t, or the root of F times their count."""
        sums = np.empty((*directions.shape[:2], len(self.left)))
        for rows, columns in zip(self.rows, self.columns, strict=True):
            left = rows.fit(directions)[1]
            left = inverse_root(left @ left.swapaxes(1, 2)) @ left
            sums[..., columns] = left @ self.left[columns].T
        explained = np.einsum("bkj,bkj->bj", sums, sums)
        size = sums[:, 0] if self.contrasts == 1 else np.sqrt(explained)
        left = 1 - explained + self.lent / nonzero(self.fit.null_squares)
        t: Array = size * np.sqrt(self.freedom / np.maximum(left, 1e-14))
        return t

    def observed(self) -> tuple[Array, Array, Array]:
        """As for `Regressions`.

        Only ties leave no residuals, and Gaussian errors have none. The chance of such
        a fit is then the sign test's: a half for each degree of freedom.
        """
        fit, t = self.fit, self._test(self.fit.indicators.T[None])[0]
        variance = (fit.squares + self.lent) / self.freedom
        tied = np.flatnonzero(self.usable & (variance == 0))
        k, freedom = self.contrasts, self.freedom[tied]
        ratio = k * fdtri(k, freedom, 1 - 0.5 ** np.minimum(freedom, 40))
        t[tied] = np.copysign(np.sqrt(ratio), t[tied])
        variance[tied] = fit.null_squares[tied] / ratio
        bse = np.where(self.usable, nonzero(np.sqrt(variance) * fit.error), np.inf)
        return t, bse, self.freedom

    def null(self, count: int) -> Null:
        p, n = self.left.shape

        def draw(size: int, rng: np.random.Generator) -> Scores:
            t = self._test(rng.standard_normal((size, self.contrasts, n)))
            return Scores(to_normal(t, self.freedom, self.contrasts))

        return Null(draw, count, min(max(2**19 // p // self.contrasts, 8), 1000))
