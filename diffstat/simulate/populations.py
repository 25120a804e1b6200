"""Exact facts about two Gaussian or t populations: error rates and limiting slopes."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from diffstat._typing import Array
from diffstat.estimators.classifiers import Classifier


@dataclass(frozen=True)
class Populations:
    """Both groups' distributions, and the ``shares`` in which they are met.

    They differ either in their means, when ``precisions`` is None for the identity, or
    in their precision matrices, when the means are zero.
    """

    means: Array
    precisions: Array | None
    df: float | None
    shares: Array

    def error_rate(self, rule: Classifier) -> float:
        """How often the sign of the rule's log-odds is wrong."""
        if line := rule.hyperplane():
            return self._linear_error(*line)
        if gaussians := rule.gaussians():
            return self._quadratic_error(*gaussians, rule.intercept)
        raise ValueError(
            "no exact error is offered for a rule that is neither linear nor quadratic "
            "in the variables; fit a network with transform='none'"
        )

    def bayes_error(self) -> float:
        """The least error of any rule."""
        prior = math.log(self.shares[1] / self.shares[0])
        if self.precisions is not None:
            return self._quadratic_error(self.means, self.precisions, prior)
        if self.df is not None and prior:
            raise ValueError(
                "no exact Bayes error is offered for t rows in groups of unequal size"
            )
        shift = self.means[1] - self.means[0]
        return self._linear_error(shift, prior - shift @ self.means.mean(axis=0))

    def logistic_slopes(self) -> Array:
        """What logistic regression converges to; for Gaussian shifts, the log-odds."""
        shift: Array = self.means[1] - self.means[0]
        distance = float(np.linalg.norm(shift))
        if self.df is None or not distance:
            return shift
        # By symmetry the slopes lie along the shift, which leaves one dimension.
        steps = np.linspace(-20, 20, 8001)
        noise = np.sinh(steps)  # a grid that reaches far into the tails
        mass = np.cosh(steps) * (1 + noise**2 / (self.df - 2)) ** (-(self.df + 1) / 2)
        weights = np.outer(self.shares, mass / mass.sum())
        y = np.array([[0], [1]])
        x = noise + distance * (y - 0.5)

        def gradient(line: Array) -> list[float]:
            misfit = weights * (special.expit(line[0] + line[1] * x) - y)
            return [misfit.sum(), (misfit * x).sum()]

        return shift * float(optimize.root(gradient, [0, 0]).x[1] / distance)

    def _mistakes(self, called_second: list[float]) -> float:
        return float(self.shares @ [called_second[0], 1 - called_second[1]])

    def _linear_error(self, slopes: Array, intercept: float) -> float:
        if not slopes.any():
            return self._mistakes(2 * [float(intercept > 0)])
        variance = (
            slopes @ slopes
            if self.precisions is None
            else np.linalg.solve(self.precisions, slopes) @ slopes
        )
        z = (self.means @ slopes + intercept) / np.sqrt(variance)
        if self.df is None:
            return self._mistakes(special.ndtr(z))
        unit = math.sqrt(1 - 2 / self.df)  # a t's scale, when its variance is one
        return self._mistakes(special.stdtr(self.df, z / unit))

    def _quadratic_error(
        self, centres: Array, precisions: Array, prior: float
    ) -> float:
        """The error of Bayes' rule for two Gaussians, perhaps not the true ones."""
        if self.df is not None:
            raise ValueError("no exact error is offered for a quadratic rule on t rows")
        chances, log_dets = [], np.linalg.slogdet(precisions)[1]
        for g, mean in enumerate(self.means):
            # A row is mean + root @ z for standard normal z; expand the log-odds in z.
            truth = np.eye(len(mean)) if self.precisions is None else self.precisions[g]
            root, offsets = np.linalg.inv(np.linalg.cholesky(truth)).T, mean - centres
            pulls = np.einsum("gij,gj->gi", precisions, offsets)
            heights = (log_dets - (pulls * offsets).sum(axis=1)) / 2
            curvature = root.T @ (precisions[0] - precisions[1]) @ root / 2
            squares, axes = np.linalg.eigh(curvature)
            slopes = (pulls[0] - pulls[1]) @ root @ axes
            constant = prior + heights[1] - heights[0]
            chances.append(chance_positive(squares, slopes, constant))
        return self._mistakes(chances)


def chance_positive(squares: Array, slopes: Array, constant: float) -> float:
    """``P(squares @ z**2 + slopes @ z + constant > 0)`` for standard normal ``z``.

    The characteristic function is inverted by the midpoint rule, as Davies does.
    """
    spread = math.sqrt(2 * squares @ squares + slopes @ slopes)
    mean = constant + squares.sum()
    if abs(mean) >= 30 * spread:  # no tail reaches zero from so far
        return float(mean > 0)
    curved = np.abs(squares) > 1e-12 * spread
    flat_variance = slopes[~curved] @ slopes[~curved]
    # The step aliases only the mass that lies 60 deviations from zero.
    step, chance = 2 * math.pi / (60 * spread), 0.5
    for places in np.arange(2**17).reshape(-1, 512) + 0.5:
        t = step * places
        base = 1 - 2j * np.outer(t, squares[curved])
        terms = np.log(base) + np.outer(t, slopes[curved]) ** 2 / base
        exponent = 1j * t * constant - (terms.sum(axis=1) + flat_variance * t**2) / 2
        chance += (np.exp(exponent).imag / places).sum() / math.pi
        if exponent[-1].real < -20:
            break
    return min(max(chance, 0.0), 1.0)
