"""Each group's own network, with errors that cover its strong edges too.

One debiasing step leaves a strong edge too weak. That largely cancels in a difference,
but not in one group's value. So here the step starts from a relaxed lasso.

References
----------
Meinshausen (2007), "Relaxed lasso", Computational Statistics and Data Analysis 52,
374-393.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from diffstat._ext import network as kernel
from diffstat.diagnostics.power import network_penalty
from diffstat.estimators.association import Association, Target
from diffstat.estimators.scores import clip_spectrum, correlation, normal_scores
from diffstat.estimators.triangle import edge_products
from diffstat.inference.edges import EdgeContrasts, Network
from diffstat.inference.influence import noisy_variances
from diffstat.inference.latent import relaxed_precision
from diffstat.inference.record import OwnEdges
from diffstat.study import Study


class _Relaxed(EdgeContrasts):
    def _network(self, S: Any, noisy: bool, X: Any, U: Any, n: int) -> Network:
        if not self.penalised:
            return super()._network(S, noisy, X, U, n)
        S, penalty = S.astype(float), network_penalty(n, len(S))
        definite = correlation(clip_spectrum(S, n)) if noisy else S
        weights = self.association.penalty_weights
        answer = relaxed_precision(definite, weights, penalty, self.glasso, 1e-7)
        kernel.multiply(answer[0], X, U)
        # Clipping weakens correlations, so the step is towards those from before.
        return answer, penalty, self._sandwich(answer[0], S, X.dtype) if noisy else None


def _association(study: Study, target: Target) -> Association:
    """Where most variables are tied, the covariates enter as their normal scores alone.

    Ties bend even a straight latent line, so curves would take out too much. That
    cancels between groups, but in one group it would pass for negative edges.
    """
    association = Association(study, target)
    if not study.Z.size or np.median(association.reliability) == 1:
        return association
    scores = np.empty(study.Z.shape)
    for member in study.members:
        scores[member] = normal_scores(study.Z[member])
    return Association(replace(study, Z=scores), target, curves=False)


def own_edges(study: Study, target: Target) -> OwnEdges:
    """Every group's edges, and their standard errors."""
    association = _association(study, target)
    statistic = _Relaxed(association, 0, np.random.default_rng(0))
    statistic.untested = statistic.untested[:0]  # each group keeps its own values
    groups = statistic.groups(study.exchange.group)
    values, variances = np.array([own.table for own in groups]).swapaxes(0, 1)
    if (association.series is not None or association.gaps) and not target.precision:
        variances = np.array([
            noisy_variances(association, g, own) for g, own in enumerate(groups)
        ])  # fmt: skip
    errors = np.sqrt(variances)
    if target.precision:
        values, errors = (
            v * edge_products(1 / association.unit) for v in (values, errors)
        )
    # With clusters, an error is itself estimated from only so many of them.
    units = study.exchange.sizes if study.clustered else study.sizes
    return OwnEdges(values, errors, [n - 1 for n in units])
