"""Choose a penalty by theory, cross-validation or the extended BIC."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from diffstat._checks import require_count
from diffstat._typing import Array, Indices
from diffstat.estimators.base import Estimator
from diffstat.resampling import run_tasks
from diffstat.solvers.contract import NoOptimumError
from diffstat.solvers.ordering import first_largest, least_tied
from diffstat.study import Study

RULES = ("theory", "cv", "ebic")
_EBIC_GAMMA = 0.5


@dataclass(frozen=True)
class Tuning:
    """The penalty chosen, and the criterion along the path if the rule has one."""

    rule: str
    alpha: float
    alphas: Array | None = None
    criterion: Array | None = None
    standard_error: Array | None = None
    raised: bool = False  # above the rule's choice, at which there was no optimum


def choose_penalty(
    rule: str,
    estimator: Estimator,
    prepare: Callable[[Study], Estimator],
    *,
    n_folds: int,
    one_se: bool,
    entropy: int,
    n_jobs: int | None,
) -> Tuning:
    """Apply a rule; ``prepare`` builds the same estimator on other rows."""
    if rule not in RULES:
        raise ValueError(
            f"alpha must be a number, weights or one of {RULES}, not {rule!r}"
        )
    if one_se and rule != "cv":
        raise ValueError("one_se applies only to alpha='cv'")
    if rule == "theory":
        return Tuning(rule, estimator.theory_alpha())
    if rule == "ebic":
        alphas, scores = _search(estimator, lambda part: _ebic(estimator, part)[None])
        return Tuning(rule, float(alphas[first_largest(-scores[0])]), alphas, scores[0])

    alphas, scores = _search(
        estimator, _cross_validation(estimator, prepare, n_folds, entropy, n_jobs)
    )
    mean = scores.mean(axis=0)
    best = first_largest(-mean)
    # Only differences between penalties matter, not what all share in a fold.
    error = (scores - scores[:, :1]).std(axis=0, ddof=1) / math.sqrt(len(scores))
    if one_se:
        best = int(np.argmax(least_tied(mean) <= mean[best] + error[best]))
    return Tuning(rule, float(alphas[best]), alphas, mean, error)


def _search(
    estimator: Estimator, score: Callable[[list[float]], Array]
) -> tuple[Array, Array]:
    """Score penalties from the largest down, going on only while the score falls.

    Small penalties cost the most, and are seldom the best.
    """
    grid, per_e = estimator.search_alphas(), estimator.resolution
    floor, parts = estimator.theory_alpha() / 3, []
    done, stop = 0, max(sum(alpha > floor for alpha in grid), per_e)
    while done < len(grid):
        parts.append(score(grid[done:stop]))
        done, scores = min(stop, len(grid)), np.hstack(parts)
        best = first_largest(-scores.mean(axis=0))
        if best < done - per_e / 2 or np.isinf(scores).any():
            break
        # Once it has turned, go just far enough to be sure of that.
        stop = done + per_e if best == done - 1 else best + per_e // 2 + 1
    # The path ends where any fold's objective has no minimum.
    usable = max(int(np.isfinite(scores).all(axis=0).sum()), 1)
    return np.array(grid[:usable]), np.nan_to_num(scores[:, :usable], posinf=0)


def while_bounded(estimator: Estimator, alphas: list[float]) -> Iterator[Any]:
    """The path, as far as the objective has a minimum."""
    with contextlib.suppress(NoOptimumError):
        yield from estimator.path(alphas)


def _along(
    estimator: Estimator, alphas: list[float], score: Callable[[Any], float]
) -> Array:
    scores = list(map(score, while_bounded(estimator, alphas)))
    return np.array(scores + [math.inf] * (len(alphas) - len(scores)))


def solve_at(estimator: Estimator, tuning: Tuning) -> tuple[Any, Tuning]:
    """Solve at the penalty; a rule's is raised until the objective has a minimum."""
    while True:
        try:
            return next(estimator.path([tuning.alpha])), tuning
        except NoOptimumError:
            if (
                tuning.rule in ("given", "weights")
                or tuning.alpha > estimator.largest_alpha()
            ):
                raise
        tuning = replace(tuning, alpha=1.1 * tuning.alpha, raised=True)


def _ebic(estimator: Estimator, alphas: list[float]) -> Array:
    n, loss = (
        estimator.study.exchange.effective_rows,
        estimator.loss_on(estimator.study),
    )
    price = math.log(n) + 2 * _EBIC_GAMMA * math.log(estimator.candidates)
    scores = np.full(len(alphas), math.inf)
    for k, solution in enumerate(while_bounded(estimator, alphas)):
        paid = price * estimator.count(solution)
        scores[k] = 2 * n * loss(solution) + paid
        # Even a perfect fit could not pay for so many terms, and more are to come.
        if k >= 2 and 2 * n * estimator.least_loss + paid > scores.min():
            break
    return scores


def _refitted_losses(
    study: Study,
    prepare: Callable[[Study], Estimator],
    fold: Indices,
    k: int,
    alphas: list[float],
) -> Array:
    estimator = prepare(study.take(fold != k))
    return _along(estimator, alphas, estimator.held_out_loss(study.take(fold == k)))


def _cross_validation(
    estimator: Estimator,
    prepare: Callable[[Study], Estimator],
    n_folds: int,
    entropy: int,
    n_jobs: int | None,
) -> Callable[[list[float]], Array]:
    """Held-out losses by fold. Preprocessing sees only the training rows."""
    study = estimator.study
    require_count("n_folds", n_folds, 2)
    study.require_units(4, "cross-validation")
    count = min(n_folds, *study.exchange.sizes)
    fold = study.exchange.folds(count, np.random.default_rng(entropy))
    losses = estimator.fold_losses(fold) or partial(
        _refitted_losses, study, prepare, fold
    )

    def score(alphas: list[float]) -> Array:
        # Fewer rows are noisier, and need a larger penalty to the same effect.
        scaled = [alpha * math.sqrt(count / (count - 1)) for alpha in alphas]

        def held_out(k: int, _: np.random.Generator) -> Array:
            return losses(k, scaled)

        return np.array(
            list(run_tasks(held_out, count, entropy, n_jobs, "Cross-validating"))
        )

    return score
