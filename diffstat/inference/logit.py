"""Tests of conditional log-odds ratios, for any number of variables."""

import copy

import numpy as np

from diffstat._arrays import basis, nonzero
from diffstat._typing import Array, Indices, Labels
from diffstat.estimators.base import Estimate
from diffstat.estimators.classifiers import LinearClassifier
from diffstat.estimators.logit import group_means
from diffstat.inference import pooling
from diffstat.inference.calibration import Calibration, calibrate
from diffstat.inference.clustered_logit import ClusteredLogit
from diffstat.inference.draws import Sampler, Scores, Statistic, shuffles
from diffstat.inference.firth import firth
from diffstat.inference.record import Inference, Signal
from diffstat.inference.selection import PRIOR, TOL, SelectedLogit
from diffstat.inference.signals import find_signals
from diffstat.study import Study
from diffstat.study.imputation import Imputation, imputed

_SHUFFLED_TOL = 0.05
_SCORES = 10_000  # in the pooled null; few variables need more shuffles to fill it


class OwnGaps:
    """The `Statistic` of log-odds, where a shuffled group gets the real group's gaps.

    Filled cells vary less than others, so it matters which group has more of them. Each
    gap first gets a value: its filling, plus the error of another cell of its variable.
    A draw then puts predictions in the cells that its groups are to lack. With the
    observed labels, that gives back the observed table.
    """

    def __init__(
        self,
        selection: SelectedLogit,
        imputation: Imputation,
        study: Study,
        rng: np.random.Generator,
    ) -> None:
        self.selection, self.light = selection, selection.light
        self.batch = 25  # each copies the table
        self.sizes, self.gaps = study.sizes, []
        for member in study.members:
            columns, ranks = np.nonzero(imputation.absent[member].T)
            self.gaps.append((ranks, columns * len(member)))
        self.predictions = imputation.predictions()
        self.whole = selection.X.X.copy("F")
        counts = len(self.whole) - imputation.absent.sum(axis=0)
        j, i = np.nonzero(imputation.absent.T)
        donors = np.flatnonzero(~imputation.absent.T)
        donors = donors[(np.cumsum(counts) - counts)[j] + rng.integers(counts[j])]
        errors = self.whole.T.take(donors) - self.predictions.T.take(donors)
        self.whole[i, j] += errors

    def _gaps(self, labels: Labels) -> Indices:
        """Their places in the table, column by column."""
        parts = []
        new = [np.flatnonzero(labels == g) for g in range(len(self.gaps))]
        for rows, real, (ranks, offsets) in zip(
            new, self.sizes, self.gaps, strict=True
        ):
            # A group's k-th row lacks what the real group's does. Shuffled clusters may
            # give it fewer rows, or more, and then the pattern starts again.
            for start in range(0, len(rows), real):
                used = (
                    ranks < len(rows) - start
                    if len(rows) - start < real
                    else slice(None)
                )
                parts.append(rows[start:].take(ranks[used]) + offsets[used])
        return np.concatenate(parts)

    def __call__(self, labels: Labels, rng: object = None) -> Scores:
        selection, tests = copy.copy(self.selection), []
        selection.X = copy.copy(selection.X)
        selection.X.X = self.whole.copy("F")
        cells = selection.X.X.T.reshape(-1)
        for row in labels:
            gaps = self._gaps(row)
            values, cells[gaps] = cells.take(gaps), self.predictions.T.take(gaps)
            tests.append(selection.test(row))
            cells[gaps] = values
        return selection.scores(tests)


def _prepare(study: Study) -> tuple[Study, SelectedLogit, Imputation | None]:
    if study.clustered:
        study = study.take(np.argsort(study.exchange.units, kind="stable"))
    (X, Z), exchange = study.contrasts(), study.exchange
    imputation = Imputation(X, basis(Z, exchange.intercept)) if study.has_gaps else None
    kind = ClusteredLogit if study.clustered else SelectedLogit
    return study, kind(imputation.filled if imputation else X, Z, exchange), imputation


def logit_signals(study: Study, null: Calibration, sampler: Sampler) -> list[Signal]:
    """The sets of stand-ins, and each variable of the support that is in none of them.

    There are no sets unless the global test rejects, which holds false alarms exactly.
    """
    signals, gate = [], null.overall.pvalue
    if gate <= sampler.fdr:
        study, selection, _ = _prepare(study)
        exchange, rng = study.exchange, np.random.default_rng(sampler.entropy)
        y = exchange.group[exchange.rows].astype(float)
        signals = find_signals(selection, y, gate, sampler.fdr, rng)
    covered = {j for own in signals for j in own.variables}
    support = set(np.flatnonzero(null.qvalues <= sampler.fdr).tolist())
    signals += [Signal([j], float(null.qvalues[j])) for j in sorted(support - covered)]
    return sorted(signals, key=lambda own: round(own.qvalue, 9))


def infer_logit(study: Study, sampler: Sampler) -> Inference:
    """Estimate and test each variable's log-odds ratio, given the others."""
    study, selection, imputation = _prepare(study)
    exchange, p = study.exchange, study.X.shape[1]
    tests = selection.test(exchange.group)
    selection.tol = _SHUFFLED_TOL
    # A pair's gaps are in its difference, which a swap only turns round.
    statistic: Statistic = selection
    if imputation and not exchange.paired:
        rng = np.random.default_rng(sampler.entropy)
        statistic = OwnGaps(selection, imputation, study, rng)
    null = shuffles(statistic, exchange, sampler.count(min(_SCORES / p, 999)))
    standard = pooling.Standard(np.zeros(p))
    calibration = calibrate(
        selection.scores([tests]),
        pooling.tallies([null], None, sampler, standard, 0), standard,
        fdr=sampler.fdr, least_pvalue=exchange.least_pvalue(), at_least_normal=True,
    )  # fmt: skip
    name = "post-selection " * (not selection.complete) + "Firth logit"
    whole = imputed(study).X if exchange.paired else selection.X.X
    if max(chosen := tests.chosen, default=0) >= p:  # a rule names only variables
        y, selection.tol = exchange.group[exchange.rows].astype(float), TOL
        chosen = selection.select(y, complete=False, components=False).chosen
    estimate = Estimate(
        tests.params / selection.scale, group_means(study),
        _classifier(whole, study, chosen), converged=tests.converged,
    )  # fmt: skip
    return Inference(
        "cluster-robust " * study.clustered + name, estimate,
        tests.bse / selection.scale, calibration,
        freedom=np.full(p, exchange.freedom, float) if study.clustered else None,
        far_bse=tests.wald_bse / selection.scale,
    )  # fmt: skip


def _classifier(X: Array, study: Study, chosen: list[int]) -> LinearClassifier:
    """The chosen model, fitted to the rows as they are."""
    columns = np.hstack([X[:, chosen], study.Z])
    mean, scale = columns.mean(axis=0), nonzero(columns.std(axis=0))
    A = np.column_stack([np.ones(len(columns)), (columns - mean) / scale])
    prior = np.append(0, np.full(columns.shape[1], PRIOR))
    coef = firth(A, study.y.astype(float), np.zeros(A.shape[1]), prior, TOL).coef
    fitted, k = coef[1:] / scale, len(chosen)
    centre, slopes = np.zeros((2, X.shape[1]))
    centre[chosen], slopes[chosen] = mean[:k], fitted[:k]
    return LinearClassifier(
        float(coef[0] - mean[k:] @ fitted[k:]), centre, slopes, fitted[k:]
    )
