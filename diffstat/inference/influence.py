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
from diffstat.estimators.triangle import edge_products, upper
from diffstat.inference.edges import Edges

_STEP = 1e-3  # of a correlation, for the slope of the latent one
_DENSE = 300  # variables, up to which a dense product is the faster


def noisy_variances(association: Association, g: int, edges: Edges) -> Array:
    """On Fisher's scale; between the usual variance and that of a lone absent edge.

    The limits matter for rare values, whose few rows show too little of their spread.
    """
    member, study = association.members[g], association.study
    p, n, gaps = (
        len(association.values),
        study.sizes[g],
        association.gaps_in(g, study.sizes[g]),
    )
    X, products = np.empty((p, n)), np.zeros((padded(p), padded(p)))
    loadings = association.standardise(g, member, None, X, products)[1]
    S, present, weights = products[:p, :p], np.ones((p, n)), np.full((p, p), 1 / n)
    if gaps:
        X *= np.sqrt(gaps.share)[:, None]
        present, weights = gaps.present.astype(float), 1 / nonzero(gaps.usable)
    if association.series is not None:
        high, low = (
            latent_correlations(S + step, association.series[g], loadings)
            for step in (_STEP, -_STEP)
        )
        weights = weights * (high - low) / (2 * _STEP)
    np.fill_diagonal(weights, 0)

    theta, rho = edges.theta.dense(), np.tanh(edges.table[0])
    theta /= np.sqrt(edges.debiased_diagonal)[:, None]
    left = theta if p <= _DENSE else sparse.csr_array(theta)
    units, total = study.exchange.units[member], np.zeros(len(rho))
    for unit in np.unique(units):
        checkpoint()
        x, squares = X[:, units == unit], present[:, units == unit]
        squares = x * x @ squares.T
        # The unit's share in the error of each correlation, and then of Theta S Theta.
        change = left @ (left @ (weights * (x @ x.T - S * (squares + squares.T) / 2))).T
        own = change.diagonal()
        total += (upper(change) + rho * upper(np.add.outer(own, own)) / 2) ** 2
    # The fit used some of the rows' freedom, and so of their influence.
    degrees = np.diff(edges.theta.starts)
    used = np.minimum(upper(np.add.outer(degrees, degrees)), p) + len(loadings) + 3
    count = len(np.unique(units))
    total *= n / np.maximum(n - used, 1) * count / max(count - 1, 1) / (1 - rho**2) ** 2
    least = edge_products(association.signal[g] ** -2) / np.maximum(n - used, 1)
    variances = np.minimum(
        np.maximum(total, least * (gaps.excess if gaps else 1)), edges.table[1]
    )
    return np.where(np.isfinite(variances), variances, edges.table[1])
