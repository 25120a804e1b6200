"""What every model's inference hands to the results."""

from dataclasses import dataclass

import numpy as np

from diffstat._typing import Array, Indices, Mask
from diffstat.estimators.base import Estimate
from diffstat.inference.calibration import Calibration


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

    def scores(self, places: Indices | slice = slice(None)) -> Array:
        """The absolute calibrated scores, which order even those of equal p-value."""
        score = np.abs(self.estimate.params[places] / self.bse[places])
        if self.freedom is not None:
            score = t_to_normal(score, self.freedom[places])
        return score if self.spread is None else score / self.spread[places]

    def at_floor(self, values: Array | float) -> Mask:
        """Whether q-values, or p-values of one test, are the least the draws allow."""
        return np.less_equal(values, (1 + 1e-9) / (self.calibration.n_permutations + 1))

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
        sign = np.where(params < 0, -1, 1)
        near = params - sign * critical * bse
        far = params if self.far_params is None else self.far_params[places]
        far = far + sign * critical * (
            bse if self.far_bse is None else self.far_bse[places]
        )
        # Clipping changes no sign, so zero stays on the side that the test put it.
        near, far = (end.clip(-self.limit, self.limit) for end in (near, far))
        return np.minimum(near, far), np.maximum(near, far)


def t_to_normal(t: Array, freedom: Array) -> Array:
    """Wallace's (1959) approximation, which is quick and has an exact inverse."""
    size = np.sqrt(freedom * np.log1p(t * t / freedom))
    score: Array = np.copysign((8 * freedom + 1) / (8 * freedom + 3) * size, t)
    return score


def normal_to_t(score: Array, freedom: Array) -> Array:
    size = score * (8 * freedom + 3) / (8 * freedom + 1)
    with np.errstate(over="ignore"):
        t: Array = np.sqrt(freedom * np.expm1(size * size / freedom))
    return t
