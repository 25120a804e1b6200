"""The tables of a comparison, from held-out log-odds and the fits to all rows."""

from dataclasses import asdict, dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd

from diffstat._typing import Array, Indices
from diffstat.comparison.recommendation import recommend, regime
from diffstat.comparison.routes import COVARIATES, MAJORITY
from diffstat.comparison.uncertainty import COLUMNS, mean_loss
from diffstat.record.layout import Layout
from diffstat.results.results import RegularizedResults
from diffstat.study import Study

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
        if measure == "error":
            return np.heaviside(against, 0.5)
        return np.logaddexp(0, against)

    def _mean(self, losses: Array) -> list[float]:
        return mean_loss(losses, self.fold, self.study.exchange.units)

    def scores(self) -> pd.DataFrame:
        rows = [
            [measure, rule, *self._mean(self.losses(measure, rule))]
            for measure, rule in product(MEASURES, map(str, self.odds))
        ]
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
            rows.append([measure, a, b, *self._mean(gaps)])
        return pd.DataFrame(rows, columns=["measure", "route", "minus", *COLUMNS])


class RouteTables:
    """The attributes of a `Comparison`, which describes them."""

    def __init__(
        self,
        layout: Layout,
        fits: dict[str, RegularizedResults],
        curve: dict[int, HeldOut],
    ) -> None:
        self.layout, self.fits, full = layout, fits, curve[max(curve)]
        self.log_odds = full.odds
        self.folds = pd.Series(full.fold, full.odds.index, name="fold")
        self.scores, self.differences = full.scores(), full.differences()
        steps = {nobs: step.scores() for nobs, step in curve.items()}
        self.learning_curve = (
            pd.concat(steps, names=["nobs"]).reset_index(0).reset_index(drop=True)
        )
        self.supports, self.overlap = _supports(fits), _overlap(fits)
        self.rates = pd.DataFrame(
            [{"route": route, **asdict(fit.record.rate)} for route, fit in fits.items()]
        )
        networks = all(fit.record.layout.estimand.on_edges for fit in fits.values())
        self.regime = regime(self.rates) if networks else None
        self.baseline = COVARIATES if layout.covariates else MAJORITY
        self.recommendation, self.reason = recommend(
            self.differences, list(fits), self.baseline
        )


def _supports(fits: dict[str, RegularizedResults]) -> pd.DataFrame:
    rows = [
        (route, fit.record.layout.estimand.describe(), term, estimate)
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
