"""The generative route to a difference in means: soft-threshold it."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from diffstat._arrays import grams_on, is_rounding, nonzero, pieces, squares
from diffstat._typing import Array, Mask
from diffstat.estimators.base import Estimate, Estimator, largest_ratio, noise_level
from diffstat.estimators.classifiers import NaiveClassifier
from diffstat.solvers.contract import MeansProblem, Solution
from diffstat.solvers.registry import Method
from diffstat.study import Study


def _regress(X: Array, design: Array, inverse: Array) -> tuple[Array, Array, Array]:
    """Coefficients, residual spreads and the second coefficient's error per spread."""
    present = ~np.isnan(X)
    origin = np.nan_to_num(X[present.argmax(axis=0), np.arange(X.shape[1])])
    values = X - origin
    values[~present] = 0
    coef, error = inverse @ values, np.full(X.shape[1], np.linalg.norm(inverse[1]))
    if len(gappy := np.flatnonzero(~present.all(axis=0))):
        coef[:, gappy], error[gappy] = _on_own_rows(
            values[:, gappy], present[:, gappy], design
        )
    left = squares((values - (coef.T @ design.T).T) * present)
    left[is_rounding(left, squares(values))] = 0
    coef[0] += origin
    return coef, np.sqrt(left / nonzero(present.sum(axis=0))), error


def _on_own_rows(values: Array, present: Mask, design: Array) -> tuple[Array, Array]:
    grams = grams_on(present, design)
    spectrum = np.linalg.eigvalsh(grams)
    # The normal equations serve all columns at once, but only if well conditioned.
    hard = spectrum[:, 0] <= 1e-3 * spectrum[:, -1]
    grams[hard] = np.eye(design.shape[1])
    inverses = np.linalg.inv(grams)
    coef = np.einsum("jkl,lj->kj", inverses, design.T @ values)
    error = np.sqrt(inverses[:, 1, 1])
    for j in np.flatnonzero(hard):
        rows = present[:, j]
        inverse = np.linalg.pinv(design[rows], 1e-9)
        coef[:, j], error[j] = inverse @ values[rows, j], np.linalg.norm(inverse[1])
    return coef, error


def _adjusted_means(X: Array, design: Array, slopes: Array) -> Array:
    """Each group's own mean, less the part that its covariates explain.

    The midpoint and half the difference would give the same on paper, but would leave
    the larger mean's rounding error in the smaller.
    """
    members = np.array([design[:, 1] < 0, design[:, 1] > 0], float)
    present = ~np.isnan(X)
    counts = members.sum(axis=1, keepdims=True)
    if not present.all():
        X, counts = np.where(present, X, 0), nonzero(members @ present)
    means: Array = members @ X / counts
    if len(slopes):
        explained = (slopes.T @ design[:, 2:].T).T * present
        sums = members @ explained
        # Covariates that are balanced between the groups explain nothing.
        sums[is_rounding(sums**2, counts * squares(explained))] = 0
        means -= sums / counts
    return means


class MeanShift:
    """Each variable's regression on the group and the covariates, on its own rows."""

    def __init__(self, study: Study) -> None:
        X, Z = study.exchange.whole_units(study.X), study.Z
        self.study, self.typical = study, Z.mean(axis=0)
        units = nonzero(Z.std(axis=0))
        design = np.column_stack(
            [np.ones(len(X)), study.y - 0.5, (Z - self.typical) / units]
        )
        coef = np.empty((design.shape[1], X.shape[1]))
        self.scale = np.empty(X.shape[1])  # the pooled spread within groups
        self.error = np.empty(X.shape[1])  # of the difference, in units of that spread
        # Each group's mean, at the average of the covariates.
        self.values = np.empty((2, X.shape[1]))
        inverse = np.linalg.pinv(design, 1e-9)
        for part in pieces(X.shape[1], len(X), least=8):
            fit = _regress(X[:, part], design, inverse)
            coef[:, part], self.scale[part], self.error[part] = fit
            self.values[:, part] = _adjusted_means(X[:, part], design, coef[2:, part])
        self.middle, self.difference = coef[0], coef[1]
        # A variable that only the group moves differs beyond doubt. It gets a trace of
        # spread, so that it counts as the strongest and not as undefined.
        self.scale += 1e-3 * np.abs(self.difference) * (self.scale == 0)
        self.value_name = "adjusted mean" if Z.size else None
        self.adjustment = coef[2:] / units[:, None]

    def standardise(self, study: Study, columns: Any = slice(None)) -> Array:
        """Rows less their fitted midpoint, in units of the spread."""
        rows = study.exchange.whole_units(study.X[:, columns]) - self.middle[columns]
        if study.Z.size:
            rows -= (self.adjustment[:, columns].T @ (study.Z - self.typical).T).T
        rows /= nonzero(self.scale[columns])
        return rows

    def residuals(self, columns: Any) -> Array:
        """The study's own rows less their group's fitted mean, in those units."""
        step = self.difference[columns] / nonzero(self.scale[columns])
        return self.standardise(self.study, columns) - np.outer(
            self.study.y - 0.5, step
        )

    def classifier(self, difference: Array) -> NaiveClassifier:
        first, second = self.study.sizes
        return NaiveClassifier(
            math.log(second / first),
            self.middle - self.typical @ self.adjustment,
            self.adjustment,
            difference / nonzero(self.scale) ** 2,
        )


class ThresholdedMeans(Estimator):
    """Soft-thresholds the differences, in units of the pooled within-group spread."""

    def __init__(self, study: Study, method: Method, weights: Array | None) -> None:
        self.study, self.method, self.candidates = study, method, study.X.shape[1]
        self.shift = shift = MeanShift(study)
        standardised = shift.difference / nonzero(shift.scale) * (shift.scale > 0)
        if weights is None:
            # A variable with fewer values is noisier, and is held to a higher bar.
            weights = nonzero(shift.error) / nonzero(shift.error).min()
        self.problem = MeansProblem(standardised, weights)

    def theory_alpha(self) -> float:
        study, weights = self.study, self.problem.weights
        parts = study.exchange.samples(self.shift.standardise(study))
        # Welch's errors, or the pairs', in units of the pooled spread.
        variance, balanced = np.zeros((2, self.candidates))
        for part in parts:
            count = np.maximum((~np.isnan(part)).sum(axis=0), 2)
            centred = np.nan_to_num(part - np.nansum(part, axis=0) / count)
            variance += squares(centred) / (count - 1) / count
            balanced += (2 / len(parts)) / count
        # The design's own error adds what the covariates cost.
        errors = np.sqrt(variance / balanced) * self.shift.error
        freedom = max(sum(map(len, parts)) - len(parts) - study.Z.shape[1], 1)
        return noise_level(errors / nonzero(weights), freedom)

    def largest_alpha(self) -> float:
        return largest_ratio(self.problem.difference, self.problem.weights)

    def path(self, alphas: list[float]) -> Iterator[Solution]:
        return self.method.path(self.problem, alphas)

    def _moments(self, study: Study) -> tuple[Array, Array]:
        """The deviance of a difference b on these rows is spread b^2 / 2 - pull b."""
        # Centre the labels: a shrunken difference keeps the grand mean in place.
        share = self.study.y.mean()
        rows = self.shift.standardise(study) - (share - 0.5) * self.problem.difference
        labels = study.y - share
        pull = labels @ np.nan_to_num(rows) / len(labels)
        return labels**2 @ ~np.isnan(rows) / len(labels), pull

    def loss_on(self, study: Study) -> Callable[[Solution], float]:
        spread, pull = self._moments(study)
        return lambda s: float(s.estimate @ (spread * s.estimate / 2 - pull))

    def held_out_loss(self, study: Study) -> Callable[[Solution], float]:
        """Mostly how far the estimate's direction separates the held-out groups.

        Deviance alone counts a useful direction's length against it, and so selects
        nothing from a weak, spread-out signal. A little of it keeps the choice sparse.
        """
        spread, pull = self._moments(study)

        def loss(solution: Solution) -> float:
            b = solution.estimate
            separation = pull @ b / math.sqrt(b @ b + 0.1)
            return float(0.12 * b @ (spread * b / 2 - pull) - separation)

        return loss

    def strengths(self, solution: Solution) -> Array:
        return np.abs(solution.estimate)

    def count(self, solution: Solution) -> int:
        return int(np.count_nonzero(solution.estimate))

    def estimate(self, solution: Solution, alpha: float) -> Estimate:
        params = solution.estimate * self.shift.scale
        return Estimate(
            params, self.shift.values, self.shift.classifier(params),
            alpha, solution.gap, solution.converged,
            scale=1 / nonzero(self.shift.scale), value_name=self.shift.value_name,
        )  # fmt: skip
