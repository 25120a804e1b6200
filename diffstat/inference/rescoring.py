"""Give a shuffled group normal scores of its own.

Ranking within a group adds noise, the more so the smaller the group. Between nearly
collinear variables that noise outweighs the data's own, so shuffles must repeat it.
"""

import numpy as np

from diffstat._typing import Array, Mask
from diffstat.estimators.network import Networks
from diffstat.estimators.scores import normal_scores
from diffstat.sample import basis, nonzero, residuals, squares


class Rescorer:
    """Ranks any group's untied columns in linear time, from one sort of all rows."""

    def __init__(self, networks: Networks) -> None:
        untied = np.ones(networks.rows.shape[1], bool)
        for ties in filter(None, networks.ties):
            untied &= ties.reliability == 1
        self.columns = np.flatnonzero(untied)
        # Aligning the groups by location and spread alone adds no rank noise.
        pooled = normal_scores(networks.sample.X[:, self.columns])
        for member in networks.members:
            left = residuals(pooled[member], basis(networks.covariates[member]))
            pooled[member] = left / nonzero(np.sqrt(squares(left) / len(left)))
        self.order = np.argsort(pooled.T, axis=1)
        self.scores = {
            n: normal_scores(np.arange(float(n))[:, None])[:, 0]
            for n in networks.sample.sizes
        }

    def rescore(self, X: Array, member: Mask) -> None:
        """Overwrite the untied columns of ``X``, which holds these rows."""
        ranked = self.order[member[self.order]].reshape(len(self.columns), len(X))
        place = np.cumsum(member) - 1
        X[place[ranked], self.columns[:, None]] = self.scores[len(X)]
