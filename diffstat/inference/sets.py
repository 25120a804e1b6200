"""Tests of whole sets of parameters, such as pathways, modules and subscales.

A set's statistic is the root mean square of its scores. Each draw keeps the
correlations between them, so a set of near-copies counts as one variable does.

References
----------
Goeman and Buehlmann (2007), "Analyzing gene expression data in terms of gene sets:
methodological issues", Bioinformatics 23, 980-987.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from diffstat._typing import Array, Indices
from diffstat.inference.calibration import bar
from diffstat.inference.draws import Draws, Sampler, Scores


def calibrate_sets(
    draws: Draws, sampler: Sampler, sets: Sequence[Indices], count: int
) -> tuple[Array, Array]:
    """Each set's statistic and p-value; they hold places among ``count`` parameters."""
    sizes = np.array(list(map(len, sets)))
    averaging = sparse.csr_array(
        (
            np.repeat(1 / sizes, sizes),
            np.concatenate(sets),
            np.append(0, sizes.cumsum()),
        ),
        (len(sets), count),
    )

    def statistics(scores: Scores) -> Array:
        # A network of several groups has a score for each group and edge.
        squares = (scores.z**2).reshape(len(scores.z), -1, count).sum(axis=1)
        return np.sqrt(averaging @ squares.T).T

    observed = statistics(draws.observed)[0]

    def reached(scores: Scores) -> Indices:
        return (statistics(scores) >= bar(observed)).sum(axis=0)

    total = 1 + sum(sampler.run(draws.null, reached, "Testing sets"))
    return observed, np.maximum(total / (draws.null.size + 1), draws.least_pvalue)
