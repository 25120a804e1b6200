"""What one parameter is: its index, units, possible range and wording."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from diffstat._arrays import pieces
from diffstat._typing import Array, Indices
from diffstat.estimators.triangle import edge_of
from diffstat.study import Study

Units = Literal["own", "reciprocal", "none"]


@dataclass(frozen=True)
class Estimand:
    """The quantity that is compared between the groups.

    Attributes
    ----------
    key : str
        Its name in code, such as ``"partial_correlation"``.
    title, noun, unitless_noun, value_noun : str
        For display only: the analysis, one parameter, the same once standardised, and
        a group's own value.
    on_edges : bool
        Whether there is a parameter for each edge, or for each variable.
    units : {"own", "reciprocal", "none"}
        Whether a parameter is in its variables' units, per those units, or has none.
    limit : float
        The largest size that a parameter can have.
    normal_scores : bool
        Whether the variables were replaced by their normal scores.
    """

    key: str
    title: str
    noun: str
    unitless_noun: str
    value_noun: str
    on_edges: bool
    units: Units
    limit: float = math.inf
    normal_scores: bool = False

    def describe(self, standardised: bool = False) -> str:
        """One parameter, in words."""
        noun = self.unitless_noun if standardised else self.noun
        notes = " (normal scores)" * self.normal_scores
        return noun + notes + ", standardised" * standardised

    @property
    def subject(self) -> str:
        """What a parameter belongs to, in the user's words."""
        return "pair" if self.on_edges else "variable"

    @property
    def order(self) -> int:
        """How many variables a parameter involves."""
        return 1 + self.on_edges

    def variables_of(self, places: Indices, p: int) -> tuple[Indices, ...]:
        """The variable, or the two, of each of these parameters."""
        return edge_of(places, p) if self.on_edges else (places,)

    def factors(self, scale: Array, places: Indices) -> Array:
        """What frees these parameters of units, if ``scale`` frees each variable."""
        return np.prod([scale[j] for j in self.variables_of(places, len(scale))], 0)

    def scale_in(self, study: Study) -> Array:
        """That scale, for parameters of one variable each.

        A difference is divided by the standard deviation within the groups, and a slope
        is multiplied by that of all the rows.
        """
        variance, own = np.empty(study.X.shape[1]), self.units == "own"
        groups = study.members if own else [np.ones(len(study.X), bool)]
        for part in pieces(len(variance), len(study.X)):
            within = [np.nanvar(study.X[rows, part], axis=0) for rows in groups]
            variance[part] = np.average(within, 0, [rows.sum() for rows in groups])
        # What only the group moves has no spread to divide by, and keeps its units.
        return np.where(variance > 0, variance, 1) ** (-0.5 if own else 0.5)


MEAN = Estimand(
    key="mean",
    title="Differences in means",
    noun="marginal difference in means",
    unitless_noun="marginal difference in means",
    value_noun="mean",
    on_edges=False,
    units="own",
)
LOG_ODDS = Estimand(
    key="log_odds",
    title="Conditional log-odds ratios",
    noun="conditional log-odds ratio per unit",
    unitless_noun="conditional log-odds ratio",
    value_noun="mean",
    on_edges=False,
    units="reciprocal",
)


def on_log_scale(estimand: Estimand) -> Estimand:
    """The same, in the words for variables that are logs to base two."""
    if estimand.key == MEAN.key:
        noun = "log2 fold change"
        return replace(estimand, noun=noun, unitless_noun=noun, value_noun="mean log2")
    if estimand.key == LOG_ODDS.key:
        noun = "conditional log-odds ratio per doubling"
        return replace(estimand, noun=noun, value_noun="mean log2")
    return estimand


def _of_networks(key: str, value: str, units: Units, limit: float) -> Estimand:
    title, noun = "Differences between networks", f"difference in {value}"
    return Estimand(key, title, noun, noun, value, True, units, limit)


PARTIAL_CORRELATION = _of_networks(
    "partial_correlation", "partial correlation", "none", 2
)
CORRELATION = _of_networks("correlation", "correlation", "none", 2)
PRECISION = _of_networks("precision", "precision entry", "reciprocal", math.inf)
