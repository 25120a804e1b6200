"""What `fit`, `fit_regularized` and `stability_selection` each return."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from diffstat._checks import (
    require_fraction,
)
from diffstat._typing import Array, Indices
from diffstat.estimators.base import Estimate
from diffstat.estimators.triangle import pair_of
from diffstat.inference.calibration import TestResult
from diffstat.inference.record import Inference
from diffstat.results.base import Fitted, Provenance, Results
from diffstat.solvers.ordering import ascending, tied_ranks
from diffstat.tuning.rules import Tuning
from diffstat.tuning.stability import Stability

__all__ = ["InferenceResults", "RegularizedResults", "Results", "StabilityResults"]


class RegularizedResults(Results):
    """A sparse estimate, from `fit_regularized`. See `Results`.

    Attributes
    ----------
    tuning : Tuning
        The rule that chose the penalty, and its criterion along the path.
    gap : float
        The solver's duality gap.
    """

    def __init__(
        self,
        model: Fitted,
        estimate: Estimate,
        method: str,
        tuning: Tuning,
        provenance: Provenance,
    ) -> None:
        super().__init__(model, estimate, method, provenance)
        self.tuning, self.gap = tuning, float(estimate.gap)

    def __getattr__(self, name: str) -> Any:
        if name in ("bse", "tvalues", "pvalues", "qvalues", "conf_int", "global_test"):
            raise AttributeError(
                f"a penalised fit has no valid {name}; use fit() for them"
            )
        return object.__getattribute__(self, name)

    @cached_property
    def _selected(self) -> Indices:
        return np.flatnonzero(self._estimate.params != 0)

    def _strongest_first(self, places: Indices) -> Indices:
        estimate, size = self._estimate, np.abs(self._estimate.params[places])
        if estimate.scale is not None and self._layout.pairwise:
            rows, columns = pair_of(places, len(estimate.scale))
            size *= estimate.scale[rows] * estimate.scale[columns]
        elif estimate.scale is not None:
            size *= estimate.scale[places]
        return places[ascending(-size)]

    def _statistics(self, places: Indices | slice) -> dict[str, Array]:
        return {}


class StabilityResults(RegularizedResults):
    """What `stability_selection` returns. See `RegularizedResults`.

    The support is what was selected in at least ``cutoff`` of the halves. The estimates
    are those of all the rows, at a penalty that matches the halves'.

    Attributes
    ----------
    expected_false : float
        Meinshausen and Buehlmann's bound on the mean count of false selections.
    cutoff : float
    """

    def __init__(
        self,
        model: Fitted,
        estimate: Estimate,
        method: str,
        tuning: Tuning,
        stability: Stability,
        provenance: Provenance,
    ) -> None:
        super().__init__(model, estimate, method, tuning, provenance)
        self._stability = stability
        self.expected_false, self.cutoff = stability.expected_false, stability.cutoff

    @cached_property
    def frequencies(self) -> "pd.Series[float]":
        """The share of the halves that selected each parameter."""
        return self._series(self._stability.frequencies, "frequency")

    @cached_property
    def _selected(self) -> Indices:
        return np.flatnonzero(self._stability.frequencies >= self.cutoff)

    def _strongest_first(self, places: Indices) -> Indices:
        places = super()._strongest_first(places)
        return places[np.argsort(-self._stability.frequencies[places], kind="stable")]

    def _statistics(self, places: Indices | slice) -> dict[str, Array]:
        return {"frequency": self._stability.frequencies[places]}


class InferenceResults(Results):
    """Debiased estimates with tests, from `fit`. See `Results`.

    Attributes
    ----------
    fdr : float
        The false discovery rate at which `support` is held.
    n_permutations : int
    """

    _inference: Inference

    def __init__(
        self, model: Fitted, inference: Inference, fdr: float, provenance: Provenance
    ) -> None:
        super().__init__(model, inference.estimate, inference.method, provenance)
        self._inference, self._calibration = inference, inference.calibration
        self.fdr, self.n_permutations = fdr, inference.calibration.n_permutations

    @cached_property
    def bse(self) -> "pd.Series[float]":
        """Standard errors."""
        return self._series(self._inference.bse, "std_err")

    @cached_property
    def tvalues(self) -> "pd.Series[float]":
        """The estimates over their standard errors."""
        return self._series(self._estimate.params / self._inference.bse, "statistic")

    @cached_property
    def pvalues(self) -> "pd.Series[float]":
        """Two-sided p-values, calibrated by permutation."""
        return self._series(self._calibration.pvalues, "pvalue")

    @cached_property
    def qvalues(self) -> "pd.Series[float]":
        """The least false discovery rate at which each is in the support."""
        return self._series(self._calibration.qvalues, "qvalue")

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Intervals that leave out zero exactly when ``pvalues <= alpha``.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.

        Returns
        -------
        pandas.DataFrame
            Lower and upper limits, in columns 0 and 1. They are infinite if there were
            too few permutations for so small an ``alpha``.
        """
        require_fraction("alpha", alpha)
        return pd.DataFrame(
            np.column_stack(self._inference.interval(alpha)), self._layout.index
        )

    def global_test(self) -> TestResult:
        """Is there any difference at all, whether a few large ones or many small?

        Returns
        -------
        TestResult
            Its ``statistic`` says how far the most unusual of three summaries of the
            scores lies above its permutation median, in standard deviations. For a
            network whose groups have unlike ties it is the largest score, and the
            p-value is the smallest q-value.
        """
        return self._calibration.overall

    def strength_test(self) -> TestResult:
        """For networks: does the sum of absolute partial correlations differ?

        Returns
        -------
        TestResult
            Its ``statistic`` is the difference of the two graphical lassos' sums. The
            p-value is NaN if one group has more ties, which alone would change them.
        """
        if self._calibration.strength is None:
            raise ValueError("only a network has an overall strength")
        return self._calibration.strength

    def node_test(self) -> pd.DataFrame:
        """For networks: which variables are rewired?

        Returns
        -------
        pandas.DataFrame
            By variable: the 4-norm of its pairs' scores (``statistic``), ``pvalue``,
            ``adjusted_pvalue`` (family-wise, from the largest statistic of each
            permutation) and its count of pairs in the support (``changed_edges``).
            If the groups' ties are unlike, the statistic is the largest score, and the
            p-values are Bonferroni's.
        """
        layout, nodes = self._layout, self._calibration.nodes
        if nodes is None:
            raise ValueError("only a network has nodes to test")
        table = pd.DataFrame(
            nodes.T,
            layout.columns.rename("variable"),
            ["statistic", "pvalue", "adjusted_pvalue"],
            copy=True,
        )
        ends = np.concatenate(pair_of(self._selected, len(table)))
        return table.assign(changed_edges=np.bincount(ends, minlength=len(table)))

    @cached_property
    def _selected(self) -> Indices:
        return np.flatnonzero(self._calibration.qvalues <= self.fdr)

    def _strongest_first(self, places: Indices) -> Indices:
        size = np.abs(self._estimate.params[places] / self._inference.bse[places])
        return places[
            np.lexsort((tied_ranks(-size, unit=1), self._calibration.pvalues[places]))
        ]

    def _statistics(self, places: Indices | slice) -> dict[str, Array]:
        bse = self._inference.bse[places]
        lower, upper = self._inference.interval(0.05, places)
        return {
            "std_err": bse,
            "ci_lower": lower,
            "ci_upper": upper,
            "statistic": self._estimate.params[places] / bse,
            "pvalue": self._calibration.pvalues[places],
            "qvalue": self._calibration.qvalues[places],
        }
