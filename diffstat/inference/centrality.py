"""Each variable's centrality in two networks: its tests, and how stable it is.

References
----------
Robinaugh, Millner and McNally (2016), "Identifying highly influential nodes in the
complicated grief network", Journal of Abnormal Psychology 125, 747-757.

Jones, Ma and McNally (2021), "Bridge centrality: a network approach to understanding
comorbidity", Multivariate Behavioral Research 56, 353-367.

Epskamp, Borsboom and Fried (2018), "Estimating psychological networks and their
accuracy: a tutorial paper", Behavior Research Methods 50, 195-212.
"""

from dataclasses import replace

import numpy as np

from diffstat._arrays import nonzero
from diffstat._typing import Array, Indices, Labels
from diffstat.estimators.association import Target
from diffstat.estimators.gaps import least_rows
from diffstat.estimators.triangle import place_of
from diffstat.inference import pooling
from diffstat.inference.calibration import calibrate
from diffstat.inference.draws import Null, Sampler, Scores
from diffstat.inference.edges import EdgeContrasts, Edges
from diffstat.inference.network import prepare
from diffstat.inference.record import Centrality
from diffstat.resampling import run_tasks
from diffstat.study import Study

MEASURES = (
    "strength",
    "expected_influence",
    "bridge_strength",
    "bridge_expected_influence",
)
_DROPPED = np.arange(1, 7) / 8  # shares of the units
_MOST_SUBSAMPLES = 100  # for each share


class _Measures:
    """Sums over each variable's edges: of their sizes, and of their signed values.

    Only the lasso's edges count, or a small group's noise would pass for strength. A
    bridge measure counts only those that leave the variable's community.
    """

    def __init__(self, statistic: EdgeContrasts, communities: Indices | None) -> None:
        self.statistic, self.communities = statistic, communities

    def __call__(self, labels: Labels, copy: int = 0, turn: float = 0) -> Array:
        """By group, measure and variable."""
        groups = self.statistic.groups(labels, copy, turn=turn)
        return np.array(list(map(self._of, groups)))

    def _of(self, group: Edges) -> Array:
        theta, p = group.theta, len(group.deviation)
        if self.statistic.marginal:
            i, j = np.triu_indices(p, 1)
        else:
            i = np.repeat(np.arange(p), np.diff(theta.starts))
            i, j = np.compress(i < theta.columns, [i, theta.columns], axis=1)
        values = np.tanh(group.table[0, place_of(i, j, p)])
        terms = [np.abs(values), values]
        if self.communities is not None:
            bridges = self.communities[i] != self.communities[j]
            terms += [term * bridges for term in terms]
        sums = [np.bincount(i, term, p) + np.bincount(j, term, p) for term in terms]
        return np.array(sums, float)


def infer_centrality(
    study: Study, target: Target, communities: Indices | None, sampler: Sampler
) -> Centrality:
    """Each group's measures, and tests of their differences from one pooled null."""
    target = replace(target, precision=False)
    statistic, _, exchange, count = prepare(study, target, sampler, penalise=True)
    measures = _Measures(statistic, communities)
    observed = measures(exchange.group)

    def draw(size: int, rng: np.random.Generator) -> Scores:
        draws = zip(
            exchange.shuffle(size, rng), statistic.variants(size, rng), strict=True
        )
        return Scores(np.diff([measures(row, *v) for row, v in draws], axis=1)[:, 0])

    null = Null(draw, count, min(statistic.batch, 50), statistic.light)
    batches = sampler.run(null, lambda scores: scores.z, "Testing centrality")
    changes = np.concatenate([np.diff(observed, axis=0), *batches])
    # Unequal sizes and unlike ties bias the groups unequally. The draws show how much.
    bias, share = changes.mean(axis=0), study.y.mean()
    values = observed + np.multiply.outer([share, share - 1], bias)
    strength = values[:, ::2] = values[:, ::2].clip(0)
    values[:, 1::2] = values[:, 1::2].clip(-strength, strength)
    scores = (changes - bias) / nonzero(changes.std(axis=0))

    z = scores.reshape(count + 1, -1)
    plain = pooling.Standard(np.zeros(z.shape[1]))
    tests = calibrate(
        Scores(z[:1]), [pooling.tally(Scores(z[1:]), plain, 0)], plain,
        fdr=sampler.fdr, least_pvalue=exchange.least_pvalue(),
    )  # fmt: skip
    pvalues = np.maximum(tests.pvalues, exchange.least_pvalue())
    return Centrality(
        list(MEASURES[: len(scores[0])]), values, pvalues.reshape(scores[0].shape),
        np.maximum(tests.qvalues, pvalues).reshape(scores[0].shape),
        _stability(measures, observed, sampler, count // 5),
    )  # fmt: skip


def _stability(
    measures: _Measures, observed: Array, sampler: Sampler, count: int
) -> Array:
    """By group and measure: Epskamp's correlation stability coefficient.

    That is the largest share of the units that can be dropped, while 95% of subsamples
    keep a correlation of 0.7 with the measure from all of them.
    """
    association = measures.statistic.association
    study, count = association.study, min(max(count, 40), _MOST_SUBSAMPLES)
    units, least = study.exchange.units, least_rows(association.covariates)
    by_group = [np.unique(units[member]) for member in study.members]

    def agreement(k: int, rng: np.random.Generator) -> Array:
        labels = study.exchange.group.copy()
        for member, own in zip(study.members, by_group, strict=True):
            dropped = rng.permutation(own)[
                : int(np.ceil(_DROPPED[k // count] * len(own)))
            ]
            labels[member & np.isin(units, dropped)] = -1
        if min(np.count_nonzero(labels == g) for g in (0, 1)) < least:
            return np.zeros(observed.shape[:2])
        a, b = (v - v.mean(2, keepdims=True) for v in (observed, measures(labels)))
        return (a * b).sum(2) / nonzero(np.sqrt((a * a).sum(2) * (b * b).sum(2)))

    correlations = run_tasks(
        agreement, count * len(_DROPPED), sampler.entropy + 1, sampler.n_jobs,
        "Subsampling", light=measures.statistic.light,
    )  # fmt: skip
    kept = np.reshape(list(correlations), (-1, count, *observed.shape[:2])) >= 0.7
    passed = np.cumprod(kept.mean(axis=1) >= 0.95, axis=0).sum(axis=0)
    return np.append(0, _DROPPED)[passed]
