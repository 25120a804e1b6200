"""The smallest sets of correlated variables of which at least one matters.

Among stand-ins no one variable can be shown to matter, though the set plainly does. So
models are sampled from their posterior, and a set's chance of being false is the share
of them that hold none of its variables.

A model has some places, each empty or with one variable. Gibbs's sampler redraws one
place at a time, from the Bayes factors of all the variables at once. The prior is
uniform over a model's size, and then over its variables (Scott and Berger 2010). But
no variable has better than even odds, or a full model would take in every copy too.

References
----------
Wang, Sarkar, Carbonetto and Stephens (2020), "A simple new approach to variable
selection in regression, with application to genetic fine mapping", Journal of the Royal
Statistical Society B 82, 1273-1300.

Scott and Berger (2010), "Bayes and empirical-Bayes multiplicity adjustment in the
variable-selection problem", Annals of Statistics 38, 2587-2619.

Newton, Noueiry, Sarkar and Ahlquist (2004), "Detecting differential gene expression
with a semiparametric hierarchical mixture method", Biostatistics 5, 155-176.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from diffstat._arrays import pieces, squares
from diffstat._typing import Array, Indices, Mask
from diffstat.inference.evidence import Evidence, LogisticEvidence, QuadraticEvidence
from diffstat.inference.record import Signal
from diffstat.inference.selection import SelectedLogit, Selection
from diffstat.solvers.ordering import largest

_CHAINS, _BURN_IN = 4, 4
_WORK, _FEWEST_SWEEPS, _MOST_SWEEPS = 1e9, 5, 30  # of each
_LEAST_CORRELATION = 0.25  # with a set's first variable
_MOST_MEMBERS = 200


class _Chain(NamedTuple):
    """A row for each redrawn place: the variables' chances, and who held the others."""

    chances: sparse.csc_array
    others: sparse.csc_array
    places: int


def find_signals(
    selection: SelectedLogit,
    y: Array,
    least: float,
    fdr: float,
    rng: np.random.Generator,
) -> list[Signal]:
    """Sets that share no variable, surest first. No q-value is below the ``least``."""
    found, q = selection.select(y, complete=False), selection.base.shape[1]
    sizes, errors = np.abs(found.fit.coef[q:]), np.sqrt(squares(found.fit.root)[q:])
    start, power = found.chosen, _power(found)
    evidence: Callable[[float], Evidence] = partial(
        LogisticEvidence, selection, y, power
    )
    if selection.complete:
        whole = selection.select(y, complete=True).fit
        if whole.weights.sum() > 50 + selection.p:  # so they are far from separable
            evidence = partial(QuadraticEvidence, whole, q, power)
    priors = map(evidence, _precisions(sizes, errors))
    chain = _sample(list(priors), start, selection.width, rng)
    sets = sorted(_sets(chain, selection, fdr), key=lambda own: round(own[1], 6))
    # The false discovery rate of a list is its mean chance of being false.
    rates = np.cumsum([miss for _, miss in sets]) / np.arange(1, len(sets) + 1)
    return [
        Signal(members, max(float(rate), least))
        for (members, _), rate in zip(sets, rates, strict=True)
    ]


def _power(found: Selection) -> float:
    """The share of the likelihood that counts: one over the clusters' design effect.

    It is the worst of the selected variables', or the others' worst decile.
    """
    shares = found.first.variance / found.first.error**2
    return float(min(np.quantile(shares, 0.1), shares[found.chosen].min(initial=1)))


def _precisions(sizes: Array, errors: Array) -> list[float]:
    """Of two priors for the slopes, under both of which a set must hold.

    Too wide a prior takes one stand-in for several variables. Too narrow a one takes
    noise for small effects, and spreads a large effect over its stand-ins. So one has
    the SD of the largest selected slope, which selection inflates, and the other the
    root mean square of the intervals' near ends. A variance is 3 over the precision.
    """
    if not len(sizes):
        return [3, 3]
    near = np.maximum(sizes - 2 * errors, errors)
    return [3 / sizes.max() ** 2, 3 / np.mean(near**2)]


def _sample(
    priors: list[Evidence], start: list[int], p: int, rng: np.random.Generator
) -> _Chain:
    """For each prior, a chain from the ``start`` and one from the empty model."""
    places = min(2 * len(start) + 4, p)

    @lru_cache(1000)
    def chances(evidence: Evidence, others: tuple[int, ...]) -> tuple[Indices, Array]:
        k, logs = len(others), np.append(evidence(list(others)), 0)
        logs[list(others)] = -np.inf
        logs[:p] += np.log(min((k + 1) / (p - k), 1) / (places - k))
        weights = softmax(logs)
        likely = np.flatnonzero(weights > 1e-3 / p)
        return likely, weights[likely]

    affordable = _WORK / places / priors[0].cost(len(start) + 1)
    sweeps = int(np.clip(affordable, _FEWEST_SWEEPS, _MOST_SWEEPS))
    rows, others = [], []
    for evidence, first in product(priors, (start, [])):
        held = np.array(first + [p] * (places - len(first)))  # p is an empty place
        for step in range(-_BURN_IN * places, sweeps * places):
            held[step % places] = p
            rest = np.sort(held[held < p])
            likely, weights = chances(evidence, tuple(rest.tolist()))
            total = weights.cumsum()
            held[step % places] = likely[total.searchsorted(rng.random() * total[-1])]
            if step >= 0:
                rows.append((likely, weights))
                others.append((rest, np.ones(len(rest))))
    return _Chain(_stacked(rows, p + 1), _stacked(others, p + 1), places)


def _stacked(rows: list[tuple[Indices, Array]], width: int) -> sparse.csc_array:
    columns, values = zip(*rows, strict=True)
    starts = np.cumsum([0, *map(len, columns)])
    parts = np.concatenate(values), np.concatenate(columns), starts
    return sparse.csr_array(parts, (len(rows), width)).tocsc()


def _sets(
    chain: _Chain, selection: SelectedLogit, fdr: float
) -> Iterator[tuple[list[int], float]]:
    """Each set, and its chance of being false, which is at most the rate.

    A set starts from a likely variable, and takes in those that most often compete with
    it for a place. Components join only if the variables alone give no set.
    """
    p, n = selection.p, len(selection.base)
    free, inclusion = (
        np.ones(selection.width, bool),
        (np.ones(chain.chances.shape[0]) @ chain.chances)[:-1],
    )
    for width in sorted({p, len(free)}):
        if not free.all():
            return
        for lead in largest((inclusion * free)[:width], 5 * chain.places):
            if not free[lead]:
                continue
            own = chain.chances[:, [lead]].toarray()[:, 0]
            rivalry = ((chain.chances.T @ own)[:-1] * free)[:width]
            rivalry[lead] = 1 + rivalry.max()
            members = largest(rivalry, _MOST_MEMBERS)
            blocks = (selection.read(members, part) for part in pieces(n, len(members)))
            products = np.sum([block[:, 0] @ block for block in blocks], axis=0)
            members = members[np.abs(products) >= _LEAST_CORRELATION * products[0]]
            miss = _misses(chain, own, members)
            if miss[-1] <= fdr:
                size = int(np.argmax(miss <= fdr)) + 1
                variables = _variables(members[:size], selection.loadings, free)
                free[members[:size]] = free[variables] = False
                if variables:
                    yield variables, float(miss[size - 1])


def _misses(chain: _Chain, lead: Array, members: Indices) -> Array:
    """The chance that a model has none of the first so many, by the worse prior.

    Any one place's chances estimate that without bias (Rao and Blackwell). The best is
    the one where the ``lead`` has most of its chances, in each chain.
    """
    shape = _CHAINS, -1, chain.places
    places = lead.reshape(shape).sum(axis=1).argmax(axis=1)
    rows = np.arange(len(lead)).reshape(shape)[range(_CHAINS), :, places].ravel()
    inside, beside = (
        part[:, members].toarray()[rows].cumsum(axis=1)
        for part in (chain.chances, chain.others)
    )
    misses = ((1 - inside).clip(0) * (beside == 0)).reshape(2, len(rows) // 2, -1)
    worse: Array = misses.mean(axis=1).max(axis=0)
    return worse


def _variables(members: Indices, loadings: Array, free: Mask) -> list[int]:
    """A component stands for the free variables that make up half of its loadings."""
    p, variables = len(loadings), []
    for j in members.tolist():
        if j < p:
            variables.append(j)
            continue
        shares = loadings[:, j - p] ** 2 * free[:p]
        order = largest(shares, p)
        count = shares[order].cumsum().searchsorted(shares.sum() / 2) + 1
        variables += order[:count].tolist()
    return list(dict.fromkeys(variables))
