"""The variance of a group's edges where there are ties or gaps, by the delta method.

The usual formula takes ties and gaps for noise that is added to each value. That is
right between unrelated variables. But a correlation is scaled by the very rows that it
comes from, so between related ones much of the noise cancels. Each row's influence on
the correlations shows how much.

References
----------
Hampel (1974), "The influence curve and its role in robust estimation", Journal of the
American Statistical Association 69, 383-393.
"""

import numpy as np
from scipy import sparse

from diffstat._arrays import nonzero
from diffstat._interrupt import checkpoint
from diffstat._typing import Array
from diffstat.estimators.association import Association, padded
from diffstat.estimators.scores import latent_correlations
from diffstat.estimators.triangle import upper
from diffstat.inference.edges import Edges

_STEP = 1e-3  # of a correlation, for the slope of the latent one
_DENSE = 300  # variables, up to which a dense product is the faster


def noisy_variances(association: Association, g: int, edges: Edges) -> Array:
    """On Fisher's scale; never below that of a lone absent edge.

    That limit matters for rare values, whose few rows show too little of their spread.
    """
    member, study = association.members[g], association.study
    p, n = len(association.values), study.sizes[g]
    X, products = np.empty((p, n)), np.zeros((padded(p), padded(p)))
    loadings = association.standardise(g, member, None, X, products)[1]
    S, present, shared = products[:p, :p], np.ones((p, n)), np.full((p, p), float(n))
    if gaps := association.gaps_in(g, n):
        X *= np.sqrt(gaps.share)[:, None]
        present, shared = gaps.present.astype(float), gaps.usable.astype(float)
    slopes, noise = _from_scores(association, g, S, loadings)
    weights = slopes * (shared > 0) / nonzero(shared)
    np.fill_diagonal(weights, 0)

    theta, rho = edges.theta.dense(), np.tanh(edges.table[0])
    theta /= np.sqrt(edges.debiased_diagonal)[:, None]
    left = theta if p <= _DENSE else sparse.csr_array(theta)
    units, total = study.exchange.units[member], np.zeros(len(rho))
    for unit in (distinct := np.unique(units)):
        checkpoint()
        x = X[:, units == unit]
        squares = x * x @ present[:, units == unit].T
        # The unit's share in the error of each correlation, and then of Theta S Theta.
        change = weights * (x @ x.T - S * (squares + squares.T) / 2)
        change = left @ (left @ change).T
        own = change.diagonal()
        total += (upper(change) + rho * upper(np.add.outer(own, own)) / 2) ** 2
    # The fit used some of the rows' freedom, and so of their influence.
    degrees, rows = np.diff(edges.theta.starts), upper(shared)
    used = np.minimum(upper(np.add.outer(degrees, degrees)), p) + len(loadings)
    freedom = np.maximum(rows * (1 - used / n) - 3, 1)
    total *= rows / freedom * len(distinct) / max(len(distinct) - 1, 1)
    variances = np.maximum(total / (1 - rho**2) ** 2, upper(noise) / freedom)
    return np.where(rows > 0, variances, edges.table[1])


def _from_scores(
    association: Association, g: int, S: Array, loadings: Array
) -> tuple[Array, Array]:
    """Each latent correlation's slope on that of the scores, and its variance a row.

    Two rare values that never meet, or always do, give a latent correlation of -1 or 1
    on little evidence: the scores' correlation is flat there. Such a pair gets a
    variance that makes its test no bolder than that of the scores' correlation.
    """
    if association.series is None:
        return np.ones(S.shape), np.ones(S.shape)
    zero, low, latent, high = (
        latent_correlations(R, association.series[g], loadings).clip(-0.999, 0.999)
        for R in (0 * S, S - _STEP, S.copy(), S + _STEP)
    )
    at_zero = 1 / np.outer(association.reliability[g], association.reliability[g])
    chord = np.divide(latent - zero, S, out=at_zero.copy(), where=np.abs(S) > _STEP)
    fisher = np.divide(
        np.arctanh(latent), latent, out=np.ones(S.shape), where=latent != 0
    )
    flat = np.abs(latent) >= 0.99
    slopes = (high - low) / (2 * _STEP)
    return (
        np.where(flat, np.maximum(slopes, chord), slopes),
        np.where(flat, np.maximum(chord, at_zero) * fisher, at_zero) ** 2,
    )
