"""Draw the latent normal values behind ties and gaps, one variable at a time.

References
----------
Hoff (2007), "Extending the rank likelihood for semiparametric copula estimation",
Annals of Applied Statistics 1, 265-283.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from diffstat._interrupt import checkpoint
from diffstat._typing import Array, Indices
from diffstat.solvers.contract import SparsePrecision


class Gibbs:
    """Redraws ``latent`` in place: a variable to a row, with this precision matrix."""

    def __init__(
        self,
        latent: Array,
        precision: SparsePrecision,
        units: Indices | None,
        rng: np.random.Generator,
    ) -> None:
        self.latent, self.precision, self.units, self.rng = (
            latent,
            precision,
            units,
            rng,
        )
        self.sizes = np.ones(0) if units is None else np.bincount(units)

    def _given_others(self, j: int, rows: Indices | None = None) -> tuple[Array, float]:
        """The mean in these rows, or in all, and the spread."""
        checkpoint()
        theta, own = self.precision, self.precision.diagonal[j]
        links = slice(theta.starts[j], theta.starts[j + 1])
        if rows is not None and self.units is None:
            others = self.latent[theta.columns[links, None], rows]
        else:
            others = self.latent[theta.columns[links]]
        mean, spread = -(theta.values[links] @ others) / own, own**-0.5
        if self.units is None:
            return mean, spread
        effects, share = self._unit_effects(
            (self.latent[j] - mean) / spread, self.units
        )
        mean += spread * effects[self.units]
        return mean if rows is None else mean[rows], spread * (1 - share) ** 0.5

    def _unit_effects(self, errors: Array, units: Indices) -> tuple[Array, float]:
        """A draw of each unit's random intercept, and their share of the variance.

        Without them, drawn cells would be less alike within a unit than the real ones.
        """
        totals, sizes, whole = np.bincount(units, errors), self.sizes, errors @ errors
        covariance = (totals @ totals - whole) / max(int(sizes @ (sizes - 1)), 1)
        share = float(np.clip(covariance * len(errors) / (whole or 1), 0, 0.95))
        weight = share / (1 - share + sizes * share)
        noise = self.rng.standard_normal(len(sizes))
        return weight * totals + np.sqrt(weight * (1 - share)) * noise, share

    def within(self, j: int, limits: Array) -> None:
        """Draw a tied variable, from a normal truncated to each cell's limits."""
        mean, spread = self._given_others(j)
        low, high = (limits - mean) / spread
        # Work in the lower tail, where small chances are not rounded away.
        sign = np.where(low > 0, -1.0, 1.0)
        start, end = ndtr(sign * low), ndtr(sign * high)
        chance = start + self.rng.random(len(mean)) * (end - start)
        drawn = mean + spread * sign * ndtri(chance.clip(1e-300, 1 - 1e-16))
        self.latent[j] = drawn.clip(limits[0] + 1e-6, limits[1] - 1e-6)

    def fill(self, j: int, rows: Indices) -> None:
        """Draw an untied variable's absent cells."""
        mean, spread = self._given_others(j, rows)
        self.latent[j, rows] = mean + spread * self.rng.standard_normal(len(rows))
