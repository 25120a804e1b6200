"""What shuffles cannot show of a tied network, since they mix the groups' ties."""

import math
from dataclasses import replace

import numpy as np

from diffstat._typing import Array
from diffstat.estimators.network import Networks
from diffstat.estimators.triangle import pair_products, upper
from diffstat.inference.calibration import Calibration, TestResult
from diffstat.inference.debiasing import Debiased
from diffstat.sample import squares

_FEW_ROWS = 12  # with only so many rows off its floor, a variable's variances double


def doubt(networks: Networks, groups: list[Debiased]) -> Array | float:
    """A factor on each observed standard error, which is one without ties.

    An estimate from a handful of rows off a floor has heavy tails. And the noise that
    ties add does not shrink near +-1, as Fisher's transform assumes.
    """
    widened = 0
    for group, member, ties in zip(
        groups, networks.members, networks.ties, strict=True
    ):
        if ties is None:
            return 1.0
        # A score that is off its floor in k rows has a kurtosis of about n / k.
        n = np.count_nonzero(member)
        excess = np.maximum(squares(networks.rows[member] ** 2) / n - 3, 0)
        rarity = (_FEW_ROWS * excess / n) ** 2
        variance = group.variance * (1 + upper(np.add.outer(rarity, rarity)))
        if not networks.target.precision:
            lost = 1 - pair_products(ties.reliability) ** 2
            variance *= 1 + lost * np.sinh(group.tested) ** 2
        widened += variance
    return np.sqrt(widened / sum(group.variance for group in groups))


def withdraw_sums(tests: Calibration, networks: Networks, z: Array) -> Calibration:
    """Withdraw the tests that add up many pairs, if the groups' ties are unlike.

    Shuffles then miss a slight bias in every pair. One score hardly feels it, but a sum
    would report a rewiring whenever a group merely sits nearer a floor.
    """
    first, second = networks.ties
    if not (first and second and tests.strength and tests.nodes is not None):
        return tests
    gaps = np.log(second.reliability / first.reliability)
    # At these limits the bias is under half a standard deviation of each sum.
    if abs(gaps.sum()) > 0.08 * math.sqrt(len(gaps)):
        tests = replace(tests, strength=tests.strength._replace(pvalue=math.nan))
    if gaps @ gaps <= 0.1:
        return tests
    from scipy.spatial.distance import squareform

    square = squareform(tests.pvalues, checks=False)
    np.fill_diagonal(square, 1)
    bonferroni = np.outer([len(gaps) - 1, len(z)], square.min(axis=1))
    largest = squareform(np.abs(z), checks=False).max(axis=1)
    return replace(
        tests,
        overall=TestResult(float(largest.max()), float(tests.qvalues.min())),
        nodes=np.vstack([largest, bonferroni.clip(tests.least_qvalue, 1)]),
    )
