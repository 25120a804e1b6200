import numpy as np
from numpy.typing import NDArray

from diffstat._typing import Array, Indices, Labels

class Tiles:
    def __init__(
        self, X: Array, origin: Array, basis: Array, coef: Array, factor: Array
    ) -> None: ...

def compare_groups(means: Array, variances: Array, unsure: Array) -> Array: ...
def welch(
    tiles: Tiles,
    labels: Labels,
    indicators: Array,
    counts: Array,
    shuffled: Indices | None,
    spreads: Array | None,
    mixing: Array | None,
    out: Array,
) -> None: ...
def sandwich(
    tiles: Tiles,
    labels: Array,
    room: Array,
    samples: Labels,
    closes: NDArray[np.uint8],
    own: bool,
    out: Array,
) -> None: ...
