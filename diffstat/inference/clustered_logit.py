"""The statistic of log-odds where rows come in clusters: errors from clusters' scores.

References
----------
Rotnitzky and Jewell (1990), "Hypothesis testing of regression parameters in
semiparametric generalized linear models for cluster correlated data", Biometrika 77,
485-497.
"""

import numpy as np

from diffstat._arrays import squares
from diffstat._typing import Array
from diffstat.inference.firth import FirthFit
from diffstat.inference.selection import Additions, SelectedLogit
from diffstat.study import Exchange


class ClusteredLogit(SelectedLogit):
    """A score is a sum over the clusters, so their spread gives its error.

    The rows must be in the order of their clusters.
    """

    def __init__(self, X: Array, Z: Array, exchange: Exchange) -> None:
        super().__init__(X, Z, exchange)
        self.starts = np.append(0, np.cumsum(np.bincount(exchange.units)))

    def _scores(self, A: Array, fit: FirthFit) -> Array:
        """Each cluster's, for the fit's own columns made orthonormal."""
        totals = np.add.reduceat(A * fit.residual[:, None], self.starts[:-1])
        return totals @ fit.root.T

    def _additions(self, A: Array, fit: FirthFit) -> Additions:
        totals = np.empty((self.width, len(self.starts) - 1))
        added = self.additions(A, fit, (self.starts, totals))
        # A cluster's score is its total less what the fit's columns explain. The sum
        # of their squares is expanded, so that the totals are read only twice.
        own, factor, count = self._scores(A, fit), self.factor, totals.shape[1]
        explained = own.T @ own @ added.projections - 2 * (totals @ own).T * factor
        total = squares(totals.T) * factor**2 + (explained * added.projections).sum(0)
        total -= (added.slopes / added.variance) ** 2 / count
        error = np.sqrt(total.clip(0) * count / (count - 1)) * added.variance
        # Clusters that agree to the last digit do not show an error of zero.
        return added._replace(error=np.maximum(error, 1e-3 * added.error))

    def _errors(
        self,
        y: Array,
        chosen: list[int],
        A: Array,
        fit: FirthFit,
        own: Array,
        before_last: Additions,
    ) -> tuple[Array, Array]:
        """The sandwich; after selection, the error that gives the score test.

        A variable that separates a few clusters leaves no residuals to make a sandwich
        of, so it is tested from the fit without it.
        """
        q = self.base.shape[1]
        if not chosen:
            return own[1], own[1]
        weakening = np.sqrt(own[1] / squares(fit.root)[q:])  # by a rival
        influence = self._scores(A, fit) @ fit.root[:, q:]
        wald = influence.std(axis=0, ddof=1) * np.sqrt(len(influence)) * weakening
        wald = np.maximum(wald, 1e-3 * np.sqrt(own[1]))
        if self.complete:
            return wald, wald
        error = wald.copy()
        for k, j in enumerate(chosen):
            added = before_last
            if j != chosen[-1]:
                added = self._additions(*self._without(y, chosen, k))
            if added.slopes[j] * fit.coef[q + k] > 0:
                error[k] = added.error[j] * fit.coef[q + k] / added.slopes[j]
                error[k] *= weakening[k]
        return error, np.maximum(error, wald)
