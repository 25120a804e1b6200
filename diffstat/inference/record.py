"""What every model's inference hands to the results."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from diffstat._typing import Array, Indices
from diffstat.estimators.base import Estimate
from diffstat.inference.calibration import Calibration
from diffstat.inference.normal import normal_to_t, t_to_normal


@dataclass(frozen=True)
class Signal:
    """The positions of variables of which at least one matters, likeliest first."""

    variables: list[int]
    qvalue: float


class OwnEdges(NamedTuple):
    """By group: its edges and their errors, for correlations on Fisher's scale."""

    values: Array
    errors: Array
    freedom: list[int]

    def of(self, *groups: int) -> OwnEdges:
        rows = list(groups)
        freedom = [self.freedom[g] for g in groups]
        return OwnEdges(self.values[rows], self.errors[rows], freedom)


@dataclass(frozen=True)
class Centrality:
    """Arrays run by group if they are a group's own, then by measure and variable."""

    measures: list[str]
    values: Array
    pvalues: Array
    qvalues: Array
    stability: Array  # of a whole measure

    def reversed(self) -> Centrality:
        return replace(self, values=self.values[::-1], stability=self.stability[::-1])


@dataclass(frozen=True)
class Inference:
    """Debiased estimates with their standard errors and calibration.

    The calibrated score is ``params / bse``, taken from a t distribution with
    ``freedom`` to the normal if that is given, and divided by ``spread``. An interval's
    near end, which decides whether it holds zero, inverts that test. Where an estimate
    may be too small, its far end is ``far_params`` plus a multiple of ``far_bse``.
    """

    method: str
    estimate: Estimate
    bse: Array
    calibration: Calibration
    freedom: Array | None = None
    spread: Array | None = None
    far_params: Array | None = None
    far_bse: Array | None = None
    limit: float = np.inf  # that no difference can pass
    draw: str = field(default="permutation", metadata={"optional": True})
    borrowed: float = field(default=0.0, metadata={"optional": True})  # of the freedom

    def scores(self, places: Indices | slice = slice(None)) -> Array:
        """The absolute calibrated scores, which order even those of equal p-value."""
        t = self.estimate.params[places] / self.bse[places]
        return self._calibrated(np.abs(t), places)

    def equivalence(self, margins: Array) -> Array:
        """The least level at which each `interval` lies within its margin.

        These are Schuirmann's (1987) two one-sided tests, each at half the level. The
        draws show only the sum of the two tails, and with skew, either may be most of
        it.
        """
        far = self.estimate.params if self.far_params is None else self.far_params
        error = self.bse if self.far_bse is None else self.far_bse
        scores = self._calibrated((margins - np.abs(far)).clip(0) / error)
        return np.interp(scores, self.calibration.grid, self.calibration.tail).clip(
            0, 1
        )

    def _calibrated(self, score: Array, places: Indices | slice = slice(None)) -> Array:
        if self.freedom is not None:
            score = t_to_normal(score, self.freedom[places])
        return score if self.spread is None else score / self.spread[places]

    def columns(self, places: Indices | slice) -> dict[str, Array]:
        """Those of a table that come between the estimate and the p-value."""
        lower, upper = self.interval(0.05, places)
        return {
            "std_err": self.bse[places],
            "ci_lower": lower,
            "ci_upper": upper,
            "statistic": self.estimate.params[places] / self.bse[places],
        }

    def reversed(self) -> Inference:
        """The same, with the other group as the reference."""
        null, far = self.calibration, self.far_params
        if (strength := null.strength) is not None:
            null = replace(null, strength=strength._replace(statistic=-strength[0]))
        estimate = replace(
            self.estimate, params=0.0 - self.estimate.params,
            values=self.estimate.values[::-1],
            classifier=self.estimate.classifier.reversed(),
        )  # fmt: skip
        far = None if far is None else -far
        return replace(self, estimate=estimate, calibration=null, far_params=far)

    def critical_t(self, alpha: float) -> Array:
        """For each parameter, the least ``|params / bse|`` with ``p <= alpha``."""
        score = np.full(1, self.calibration.critical_score(alpha))
        if self.spread is not None:
            score = score * self.spread
        return score if self.freedom is None else normal_to_t(score, self.freedom)

    def interval(
        self, alpha: float, places: Indices | slice = slice(None)
    ) -> tuple[Array, Array]:
        params, bse = self.estimate.params[places], self.bse[places]
        critical = np.broadcast_to(self.critical_t(alpha), self.bse.shape)[places]
        reach: Array = np.where(params < 0, -critical, critical)
        near = params - reach * bse
        far = params if self.far_params is None else self.far_params[places]
        far_bse = bse if self.far_bse is None else self.far_bse[places]
        far = far + reach * far_bse
        # Clipping changes no sign, so zero stays on the side that the test put it.
        near, far = (end.clip(-self.limit, self.limit) for end in (near, far))
        return np.minimum(near, far), np.maximum(near, far)


@dataclass(frozen=True)
class Screen:
    """For three or more groups: each parameter's test of any difference between them.

    The estimate is the largest group's value less the smallest's. ``statistic`` is the
    calibrated score, which under the null is about the size of a standard normal one.
    """

    method: str
    estimate: Estimate
    statistic: Array
    calibration: Calibration
    draw: str = "permutation"
    borrowed: float = field(default=0.0, metadata={"optional": True})

    def scores(self, places: Indices | slice = slice(None)) -> Array:
        return self.statistic[places]

    def columns(self, places: Indices | slice) -> dict[str, Array]:
        return {"statistic": self.statistic[places]}


Tests = Inference | Screen
