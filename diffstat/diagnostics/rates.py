"""The sample size beside the paper's rate for each estimator."""

import math
from dataclasses import dataclass

import numpy as np

from diffstat.estimators.base import Estimate
from diffstat.estimators.classifiers import (
    DifferenceClassifier,
    LinearClassifier,
    QuadraticClassifier,
)


@dataclass(frozen=True)
class Rate:
    """``n`` beside the paper's sample complexity, whose constant is left out.

    ``sparsity`` is s, the size of the support, or for networks d, the most non-zeros
    in a row of either precision matrix; ``n`` is then the smaller group's.
    """

    n: int
    p: int
    symbol: str
    sparsity: int
    formula: str
    ratio: float


def sample_rate(estimate: Estimate, sizes: tuple[int, int], p: int) -> Rate:
    """The rate at the fit's own sparsity."""
    classifier, log_p = estimate.classifier, math.log(max(p, 2))
    if isinstance(classifier, QuadraticClassifier):
        d = max(
            int(np.count_nonzero(theta, axis=1).max())
            for theta in classifier.precisions
        )
        return Rate(min(sizes), p, "d", d, "d^2 log p", min(sizes) / (d * d * log_p))
    slopes = (
        estimate.params
        if isinstance(classifier, DifferenceClassifier)
        else classifier.slopes
    )
    n, s = sum(sizes), int(np.count_nonzero(slopes))
    if isinstance(classifier, (LinearClassifier, DifferenceClassifier)):
        return Rate(n, p, "s", s, "s^2 log p", n / (max(s, 1) ** 2 * log_p))
    return Rate(n, p, "s", s, "log p", n / log_p)
