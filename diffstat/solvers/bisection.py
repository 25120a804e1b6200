"""The least value that is enough, where every larger one is too."""

import math
from collections.abc import Callable


def least_whole(enough: Callable[[int], bool], low: int, high: int) -> int:
    """The least whole number above ``low`` that is enough, or else ``high``."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def least_positive(
    enough: Callable[[float], bool], low: float, high: float, halvings: int
) -> float:
    """The same among ``2**halvings`` numbers that rise in equal ratios to ``high``."""
    steps, span = 2**halvings, math.log(high) - math.log(low)

    def value(step: int) -> float:
        return high * math.exp(span * (step / steps - 1))

    return value(least_whole(lambda step: enough(value(step)), 0, steps))
