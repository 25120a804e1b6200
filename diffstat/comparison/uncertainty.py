"""The mean of held-out losses, with an interval that allows for overlapping folds."""

import math

import numpy as np
from scipy.special import stdtrit

from diffstat._typing import Array, Indices

COLUMNS = ["estimate", "std_err", "ci_lower", "ci_upper"]


def mean_loss(losses: Array, fold: Indices, subject: Indices) -> list[float]:
    """The `COLUMNS` for each row's loss, or difference of losses; the level is 95%."""
    count = int(fold.max()) + 1
    by_fold, by_subject = (
        np.bincount(codes, losses) / np.bincount(codes) for codes in (fold, subject)
    )
    # A few folds can agree by luck, and so can all subjects: no mistake in n rows
    # does not show an error of zero. So take the largest of three variances.
    variance = max(
        by_fold.var(ddof=1) / count,
        by_subject.var(ddof=1) / len(by_subject),
        1 / len(by_subject) ** 2,
    )
    # Nadeau and Bengio's correction, as the folds' training rows overlap.
    error = math.sqrt(variance * (1 + count / (count - 1)))
    mean, margin = float(losses.mean()), stdtrit(count - 1, 0.975) * error
    return [mean, error, mean - margin, mean + margin]
