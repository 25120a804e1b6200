"""Leading principal components, which can stand for many weak, correlated effects.

Many small slopes on correlated variables add up to a large one on the factor that those
share. Any variable that measures the factor then seems to matter, unless the factor
itself is in the model.

References
----------
Johnstone (2001), "On the distribution of the largest eigenvalue in principal components
analysis", Annals of Statistics 29, 295-327.
"""

import numpy as np

from diffstat._arrays import pieces
from diffstat._typing import Array
from diffstat.study.adjusted import Adjusted

_MOST, _PASSES = 5, 4


def leading_components(X: Adjusted) -> tuple[Array, Array]:
    """Their scores, of mean square one, and the loadings that make those from ``X``.

    They are the few whose variance noise alone cannot give, which is at most about
    ``(1 + sqrt(p / n))**2``, and which are spread over many variables. They are found
    by subspace iteration, as any close combination of the variables will do.
    """
    (n, p), width = X.X.shape, min(2 * _MOST, *X.X.shape)
    scores = np.random.default_rng(0).standard_normal((n, width))
    loadings = np.empty((p, width))
    for _ in range(_PASSES):
        directions, scores = np.linalg.qr(scores)[0], np.zeros((n, width))
        for part in pieces(p, n, least=32):
            block = X.read(part)
            loadings[part] = block.T @ directions
            scores += block @ loadings[part]
    # Rayleigh and Ritz: the best directions within the span of these loadings.
    values, vectors = np.linalg.eigh(loadings.T @ loadings)
    unit = vectors[:, values > 1e-9 * n] / np.sqrt(values[values > 1e-9 * n])
    scores, loadings = scores @ unit, loadings @ unit
    variances, vectors = np.linalg.eigh(scores.T @ scores / n)
    kept = np.flatnonzero(variances > 2 * (1 + np.sqrt(p / n)) ** 2)[::-1][:_MOST]
    turn = vectors[:, kept] / np.sqrt(variances[kept])
    return scores @ turn, loadings @ turn
