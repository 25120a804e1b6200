"""What `compare` returns."""

from dataclasses import asdict, dataclass
from itertools import combinations, product
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from diffstat._typing import Array, Indices
from diffstat.comparison.recommendation import recommend
from diffstat.comparison.regime import regime
from diffstat.comparison.routes import COVARIATES, MAJORITY
from diffstat.comparison.uncertainty import COLUMNS, mean_loss
from diffstat.diagnostics.rates import sample_rate
from diffstat.results.layout import Layout
from diffstat.results.results import RegularizedResults
from diffstat.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from statsmodels.iolib.summary import Summary

MEASURES = ("error", "log_loss")


@dataclass(frozen=True)
class HeldOut:
    """Each rule's log-odds for every row, from the fit that left out the row's fold."""

    odds: pd.DataFrame
    study: Study
    fold: Indices

    def losses(self, measure: str, rule: str) -> Array:
        against = np.where(self.study.y, -1, 1) * self.odds[rule].to_numpy()
        # Even odds are a toss of a coin, and count as half a mistake.
        losses: Array = (
            np.heaviside(against, 0.5)
            if measure == "error"
            else np.logaddexp(0, against)
        )
        return losses

    def scores(self) -> pd.DataFrame:
        rows = []
        for measure, rule in product(MEASURES, map(str, self.odds)):
            numbers = mean_loss(
                self.losses(measure, rule), self.fold, self.study.exchange.units
            )
            rows.append([measure, rule, *numbers])
        table = pd.DataFrame(rows, columns=["measure", "route", *COLUMNS])
        ceiling = np.where(table["measure"] == "error", 1, np.inf)
        return table.assign(
            ci_lower=table["ci_lower"].clip(lower=0),
            ci_upper=np.minimum(table["ci_upper"], ceiling),
        )

    def differences(self) -> pd.DataFrame:
        rows = []
        for measure, (a, b) in product(MEASURES, combinations(map(str, self.odds), 2)):
            gaps = self.losses(measure, a) - self.losses(measure, b)
            rows.append(
                [measure, a, b, *mean_loss(gaps, self.fold, self.study.exchange.units)]
            )
        return pd.DataFrame(rows, columns=["measure", "route", "minus", *COLUMNS])


class Comparison:
    """Routes to a difference, scored on rows that they did not see.

    Attributes
    ----------
    scores : pandas.DataFrame
        By ``measure`` (``"error"`` or ``"log_loss"``) and ``route`` or baseline:
        ``estimate``, ``std_err``, ``ci_lower`` and ``ci_upper`` (95%).
    differences : pandas.DataFrame
        The same for one ``route`` ``minus`` another, paired row by row.
    learning_curve : pandas.DataFrame
        The same as `scores`, for each mean number of training rows, ``nobs``.
    supports : pandas.DataFrame
        A row for each ``term`` that a ``route`` selects on all the data, with its
        ``estimand`` and ``estimate``. Different estimands cannot be compared.
    overlap : pandas.DataFrame
        For each ``route`` and ``other``: counts of the terms in ``both`` supports, in
        ``route_only`` and in ``other_only``, and of ``opposite_signs``.
    rates : pandas.DataFrame
        By ``route``: the ``ratio`` of ``n`` to the paper's ``formula`` for the samples
        needed, at the ``sparsity`` of the route's own fit.
    regime : str or None
        For a generative and a direct route to networks: which the sparsities favour.
    recommendation : str or None
        A route's name; None if the data single out none.
    reason : str
    baseline : str
        What a route must beat: the majority class, or the covariates alone.
    fits : dict of RegularizedResults
        Each route's fit to all the rows.
    log_odds : pandas.DataFrame
        Each row's held-out log-odds of the non-reference group, by route.
    folds : pandas.Series
        Each row's outer fold.
    """

    def __init__(
        self,
        layout: Layout,
        fits: dict[str, RegularizedResults],
        curve: dict[int, HeldOut],
    ) -> None:
        self._layout, self.fits, full = layout, fits, curve[max(curve)]
        self.log_odds = full.odds
        self.folds = pd.Series(full.fold, full.odds.index, name="fold")
        self.scores, self.differences = full.scores(), full.differences()
        steps = {nobs: step.scores() for nobs, step in curve.items()}
        self.learning_curve = (
            pd.concat(steps, names=["nobs"]).reset_index(0).reset_index(drop=True)
        )
        self.supports, self.overlap = _supports(fits), _overlap(fits)
        self.rates = _rates(fits)
        self.regime = (
            regime(self.rates)
            if all(fit.model.layout.pairwise for fit in fits.values())
            else None
        )
        self.baseline = COVARIATES if layout.covariates else MAJORITY
        self.recommendation, self.reason = recommend(
            self.differences, list(fits), self.baseline
        )

    def __repr__(self) -> str:
        choice = self.recommendation or "none"
        return f"<Comparison of routes: {choice} recommended; see summary()>"

    def summary(self) -> "Summary":
        """The comparison on one page.

        Returns
        -------
        statsmodels.iolib.summary.Summary
            Print it, or call ``as_html``, ``as_latex`` or ``as_csv``.
        """
        from diffstat.comparison.summary import summarise

        return summarise(self)

    def plot_learning_curves(
        self, ax: "Axes | None" = None, *, measure: str = "error"
    ) -> "Axes":
        """Each route's held-out loss against its training rows.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        measure : {"error", "log_loss"}

        Returns
        -------
        matplotlib.axes.Axes
        """
        from diffstat.report.curves import learning_curves

        return learning_curves(self, ax, measure)


def _supports(fits: dict[str, RegularizedResults]) -> pd.DataFrame:
    rows = [
        (route, fit.model.layout.estimand, term, estimate)
        for route, fit in fits.items()
        for term, estimate in fit.params.loc[fit.support].items()
    ]
    return pd.DataFrame(rows, columns=["route", "estimand", "term", "estimate"])


def _overlap(fits: dict[str, RegularizedResults]) -> pd.DataFrame:
    positive = {
        r: (fit.params.loc[fit.support] > 0).to_dict() for r, fit in fits.items()
    }
    rows = []
    for (route, a), (other, b) in combinations(positive.items(), 2):
        both = a.keys() & b.keys()
        alone = len(a) - len(both), len(b) - len(both)
        rows.append((route, other, len(both), *alone, sum(a[k] != b[k] for k in both)))
    counts = ["both", "route_only", "other_only", "opposite_signs"]
    return pd.DataFrame(rows, columns=["route", "other", *counts])


def _rates(fits: dict[str, RegularizedResults]) -> pd.DataFrame:
    rows = []
    for route, fit in fits.items():
        layout = fit.model.layout
        rate = sample_rate(fit._estimate, layout.sizes, len(layout.variables))
        rows.append({"route": route, **asdict(rate)})
    return pd.DataFrame(rows)
