"""Latent normal values behind ranks and ties, so that shuffles can keep each margin.

A plain shuffle would mix the groups' ties, and so would not be the null of the observed
statistic. Instead each cell gets a latent value, and latent rows are shuffled. A
shuffled group then gets the real group's own sorted scores, in its latent order. With
the observed labels, that gives back the observed data.

References
----------
Hoff (2007), "Extending the rank likelihood for semiparametric copula estimation",
Annals of Applied Statistics 1, 265-283.

Meinshausen (2007), "Relaxed lasso", Computational Statistics and Data Analysis 52,
374-393.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from diffstat._arrays import nonzero, squares
from diffstat._interrupt import checkpoint
from diffstat._typing import Array, Indices
from diffstat.diagnostics.power import network_penalty
from diffstat.estimators.association import Association
from diffstat.estimators.scores import normal_scores
from diffstat.solvers.contract import PrecisionProblem, SparsePrecision
from diffstat.solvers.registry import Method

Orders = list[NDArray[np.intc]]  # for each group: a variable to a row, rows ascending

_BURN_IN = 15  # Gibbs sweeps; each later one gives a copy
_TOL = 1e-10  # so that the latent values agree between processors


def latent_orders(
    association: Association, glasso: Method, copies: int, rng: np.random.Generator
) -> list[Orders]:
    """For each draw of the latent values, how each group would order all the rows.

    A group puts a row at its own prediction from that row's covariates, plus the row's
    latent residual. Without ties there is nothing to draw, so there is one copy.
    """
    study, members = association.study, association.members
    reliability = association.reliability
    tied = np.flatnonzero((reliability < 1).any(axis=0))
    # Ranks within a group add noise, which between nearly collinear variables outweighs
    # the data's own. A shuffle adds it once, so it must start from ranks among all.
    values = np.ascontiguousarray(normal_scores(study.X).T)
    residuals, predictions = np.empty(values.shape), []
    limits = np.empty((2, len(tied), len(study.X)))
    design = np.column_stack([np.ones(len(study.X)), association.covariates])
    design /= nonzero(np.sqrt(squares(design)))
    for g, member in enumerate(members):
        own = values[:, member]
        own[tied] = association.values[tied][:, member] / reliability[g, tied, None]
        predicted = own @ np.linalg.pinv(design[member], 1e-9).T @ design.T
        left = own - predicted[:, member]
        scale = nonzero(left.std(axis=1))
        # A tied variable's latent values have variance one; its scores only hint at it.
        scale[tied] = np.sqrt(np.maximum(1 - predicted[tied][:, member].var(1), 0.02))
        residuals[:, member] = left / scale[:, None]
        predictions.append(predicted / scale[:, None])
        blocks = _tie_blocks(association.values[tied][:, member])
        limits[:, :, member] = (blocks - predicted[tied][:, member]) / scale[tied, None]
    del values
    # The few ties that remain are broken at random, and not by rounding error.
    jitter = 1e-7 * rng.permutation(len(design)) / len(design)

    def orders() -> Orders:
        if not association.covariates.size:
            return 2 * [
                np.argsort(residuals + jitter, axis=1).astype(np.intc, order="C")
            ]
        placed = (predicted + residuals + jitter for predicted in predictions)
        return [np.argsort(rows, axis=1).astype(np.intc, order="C") for rows in placed]

    if not len(tied):
        return [orders()]
    precision, drawn = _pooled_precision(association, glasso), []
    residuals[tied] *= association.reliability[:, tied].min(axis=0)[:, None] ** 2
    for sweep in range(-_BURN_IN, copies):
        _sweep(residuals, tied, limits, precision, rng)
        if sweep >= 0:
            drawn.append(orders())
    return drawn


def _tie_blocks(values: Array) -> Array:
    """The normal quantiles between which each cell's block of equal values lies."""
    places = np.empty((2, *values.shape))
    for j, (row, ordered) in enumerate(zip(values, np.sort(values), strict=True)):
        places[:, j] = ordered.searchsorted(row), ordered.searchsorted(row, "right")
    limits: Array = ndtri(places / values.shape[1])
    return limits


def _pooled_precision(association: Association, glasso: Method) -> SparsePrecision:
    """The one latent network that both groups have under the null.

    A penalty would weaken its edges, and none would take noise for edges. So the lasso
    only chooses them. They are fitted again with a hundredth of it, which keeps them
    finite between copies of a variable (Meinshausen 2007).
    """
    pooled, weights = association.pooled_correlations(), association.penalty_weights
    alpha = network_penalty(*association.rows.shape)
    chosen = glasso.sparse(PrecisionProblem(pooled, weights), alpha, tol=_TOL)[0]
    relaxed = np.where(chosen.dense(), 0.01, 1) * weights
    return glasso.sparse(PrecisionProblem(pooled, relaxed), alpha, tol=_TOL)[0]


def _sweep(
    residuals: Array,
    tied: Indices,
    limits: Array,
    precision: SparsePrecision,
    rng: np.random.Generator,
) -> None:
    """Draw each tied variable given the others, from a truncated normal."""
    for k, j in enumerate(tied):
        checkpoint()
        links = slice(precision.starts[j], precision.starts[j + 1])
        pull = precision.values[links] @ residuals[precision.columns[links]]
        mean, spread = -pull / precision.diagonal[j], precision.diagonal[j] ** -0.5
        low, high = (limits[:, k] - mean) / spread
        # Work in the lower tail, where small chances are not rounded away.
        sign = np.where(low > 0, -1.0, 1.0)
        start, end = ndtr(sign * low), ndtr(sign * high)
        chance = start + rng.random(len(mean)) * (end - start)
        drawn = mean + spread * sign * ndtri(chance.clip(1e-300, 1 - 1e-16))
        residuals[j] = drawn.clip(limits[0, k] + 1e-6, limits[1, k] - 1e-6)
