"""The discriminative route: l1 logistic regression."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from diffstat._arrays import nonzero, pieces
from diffstat._typing import Array, Indices, Mask
from diffstat.estimators.base import Estimate, Estimator, largest_ratio, noise_level
from diffstat.estimators.classifiers import LinearClassifier
from diffstat.estimators.means import MeanShift
from diffstat.solvers.contract import LogisticProblem, NoOptimumError, Solution
from diffstat.solvers.logistic_designs import DenseDesign
from diffstat.solvers.ordering import first_copies
from diffstat.solvers.registry import Method
from diffstat.study import Study
from diffstat.study.adjusted import Adjusted
from diffstat.study.imputation import imputed


def group_means(study: Study) -> Array:
    """A row of means for each group, of the values that it has."""
    members, X = np.array(study.members, float), study.X
    if not study.has_gaps:
        return members / members.sum(axis=1, keepdims=True) @ X
    X = study.exchange.whole_units(X)
    return members @ np.nan_to_num(X) / nonzero(members @ ~np.isnan(X))


class LogisticLasso(Estimator):
    """Penalising each slope by its variable's spread standardises without a copy.

    A solver that can `prepare` shares one design between all paths and folds. They
    share the filling of the gaps too, in which the labels play no part.
    """

    def __init__(self, study: Study, method: Method, weights: Array | None) -> None:
        self.with_gaps, study = study, imputed(study)
        self.study, self.method, self.candidates = study, method, study.X.shape[1]
        self.design, self.y = DenseDesign(study.X, study.Z), study.y.astype(float)
        self.prepared = method.prepare(self.design, self.y)
        self.scale = nonzero(self.design.scale[: self.candidates])
        self.given = 1 if weights is None else weights
        self.weights = self.scale * self.given
        # Copies of a variable could share its slope in any way, and rounding would
        # decide. The first gets all of it, unless their weights tell them apart.
        first = first_copies(study.X, self.scale)
        self.copies = first != np.arange(self.candidates)
        if weights is not None:
            self.copies &= weights >= weights[first]

    def theory_alpha(self) -> float:
        study, y = self.study, self.study.y
        left = np.ones(self.candidates)
        if study.exchange.paired or study.Z.size:
            # What subjects or covariates explain adds no noise to the gradient.
            left = Adjusted.of(study).spread / self.scale
            left /= 1 + study.exchange.paired
        if study.clustered:
            left *= np.sqrt(MeanShift(study).design_effect())
        if self.with_gaps.has_gaps:
            # Rows of the smaller group weigh more, and may be those that have values.
            present = ~np.isnan(self.with_gaps.X)
            weight = (y - y.mean()) ** 2 @ present / nonzero(present.sum(axis=0))
            left *= np.sqrt(np.maximum(weight / y.var(), 1))
        return noise_level(left * math.sqrt(y.var() / len(y)), study.exchange.freedom)

    def largest_alpha(self) -> float:
        y = self.study.y
        return largest_ratio((y - y.mean()) @ self.study.X / len(y), self.weights)

    def path(self, alphas: list[float]) -> Iterator[Solution]:
        solve = partial(self._solutions, alphas)
        return iter(self._bounded(solve, self.design.scale, min(alphas)))

    def _solutions(self, alphas: list[float], weights: Array) -> list[Solution]:
        if self.prepared is not None:
            return list(self.prepared.path(alphas, weights))
        problem = LogisticProblem(self.design.joined(), self.y, weights)
        return list(self.method.path(problem, alphas))

    def _bounded[T](self, solve: Callable[[Array], T], scale: Array, least: float) -> T:
        """Solve with the weights for these spreads, at penalties down to ``least``."""
        p = self.candidates
        weights = nonzero(scale)
        weights[:p] *= self.given
        weights[:p][self.copies] = np.inf
        weights[p:] = 0
        # The design knows its constant columns, but not those of a part of its rows.
        weights[(scale == 0) & (self.design.scale > 0)] = np.inf
        try:
            return solve(weights)
        except NoOptimumError:
            if not self.study.Z.size or least == 0:
                raise
        # A covariate's level lies in one group, so its slope has no limit. A trace of
        # penalty holds it where those rows no longer affect the other slopes.
        weights[p:] += 1e-7 / least * nonzero(scale[p:])
        return solve(weights)

    def fold_losses(self, fold: Indices) -> Callable[[int, list[float]], Array] | None:
        if (prepared := self.prepared) is None:
            return None
        scales = self.design.scales_without(fold)

        def losses(k: int, alphas: list[float]) -> Array:
            held = np.flatnonzero(fold == k)
            solve = partial(prepared.held_out_odds, alphas, held=held)
            try:
                odds = self._bounded(solve, scales[k], min(alphas))
            except NoOptimumError:
                return np.full(len(alphas), np.inf)
            return np.concatenate(
                [_log_loss(odds[part], self.y[held]) for part in pieces(*odds.shape)]
            )

        return losses

    def strengths(self, solution: Solution) -> Array:
        return np.abs(solution.estimate[: self.candidates]) * self.scale

    def loss_on(self, study: Study) -> Callable[[Solution], float]:
        def loss(solution: Solution) -> float:
            odds = self._classifier(solution).log_odds(study.X, study.Z)
            return float(_log_loss(odds, study.y))

        return loss

    def count(self, solution: Solution) -> int:
        return int(np.count_nonzero(solution.estimate[: self.candidates]))

    def estimate(self, solution: Solution, alpha: float) -> Estimate:
        classifier = self._classifier(solution)
        return Estimate(
            classifier.slopes, group_means(self.with_gaps), classifier,
            alpha, solution.gap, solution.converged, scale=self.scale,
        )  # fmt: skip

    def _classifier(self, solution: Solution) -> LinearClassifier:
        p, slopes = self.candidates, solution.estimate
        return LinearClassifier(solution.intercept, np.zeros(p), slopes[:p], slopes[p:])


def _log_loss(odds: Array, y: Array | Mask) -> Array:
    """The mean along the last axis; these steps vectorise, as logaddexp does not."""
    against = (1 - 2.0 * y) * odds
    small = np.exp(-abs(against))
    losses = np.maximum(against, 0) + np.log1p(small)
    return losses.mean(axis=-1)
