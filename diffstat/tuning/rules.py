"""Choose a penalty by theory, cross-validation or the extended BIC."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from diffstat._typing import Array
from diffstat.estimators.base import Estimator
from diffstat.resampling import folds, run_tasks
from diffstat.sample import Sample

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


def choose_penalty(
    rule: str,
    estimator: Estimator,
    prepare: Callable[[Sample], Estimator],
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
        return Tuning(rule, float(alphas[scores.argmin()]), alphas, scores[0])

    alphas, scores = _search(
        estimator,
        _cross_validation(estimator.sample, prepare, n_folds, entropy, n_jobs),
    )
    mean, best = scores.mean(axis=0), scores.mean(axis=0).argmin()
    # Only differences between penalties matter, not what all share in a fold.
    error = (scores - scores[:, :1]).std(axis=0, ddof=1) / math.sqrt(len(scores))
    if one_se:
        best = np.argmax(mean <= mean[best] + error[best])
    return Tuning(rule, float(alphas[best]), alphas, mean, error)


def _search(
    estimator: Estimator, score: Callable[[list[float]], Array]
) -> tuple[Array, Array]:
    """Score penalties from the largest down, going on only while the score falls.

    Small penalties cost the most, and are seldom the best.
    """
    noise = estimator.theory_alpha()
    top, per_e = 1.01 * estimator.largest_alpha() or noise, estimator.resolution
    grid = top * np.exp(-np.arange(10 * per_e) / per_e)
    done, scores = 0, []
    stop = max(int(np.count_nonzero(grid > noise / 3)), per_e)
    while done < len(grid):
        scores.append(score(grid[done:stop].tolist()))
        done, stop = min(stop, len(grid)), stop + per_e
        if np.hstack(scores).mean(axis=0).argmin() < done - per_e / 2:
            break
    return grid[:done], np.hstack(scores)


def _ebic(estimator: Estimator, alphas: list[float]) -> Array:
    n, loss = len(estimator.sample.y), estimator.loss_on(estimator.sample)
    price = math.log(n) + 2 * _EBIC_GAMMA * math.log(estimator.candidates)
    return np.array(
        [2 * n * loss(s) + price * estimator.count(s) for s in estimator.path(alphas)]
    )


def _cross_validation(
    sample: Sample,
    prepare: Callable[[Sample], Estimator],
    n_folds: int,
    entropy: int,
    n_jobs: int | None,
) -> Callable[[list[float]], Array]:
    """Held-out losses by fold. Each fold's preprocessing sees only its training rows."""
    if not (isinstance(n_folds, numbers.Integral) and n_folds >= 2):
        raise ValueError(f"n_folds must be an integer of at least 2, not {n_folds!r}")
    if min(sample.sizes) < 4:
        raise ValueError(
            f"cross-validation needs 4 rows in each group, not {min(sample.sizes)}"
        )
    count = min(n_folds, *sample.sizes)
    fold = folds(sample, count, np.random.default_rng(entropy))

    def score(alphas: list[float]) -> Array:
        def held_out(k: int, _: np.random.Generator) -> list[float]:
            estimator = prepare(sample.take(fold != k))
            return list(
                map(estimator.loss_on(sample.take(fold == k)), estimator.path(alphas))
            )

        return np.array(
            list(run_tasks(held_out, count, entropy, n_jobs, "Cross-validating"))
        )

    return score
