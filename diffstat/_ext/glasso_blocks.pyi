from typing import Any

import numpy as np
from numpy.typing import NDArray

from diffstat._typing import Array

def count_asymmetric(S: Array, scale: Array, tol: float) -> int: ...
def find_blocks(
    S: Array, alpha: float, weights: Array | None
) -> list[NDArray[np.intc]]: ...
def gather(
    matrix: Array,
    index: NDArray[np.intc],
    row_scale: Array,
    column_scale: Array,
    out: NDArray[Any],
) -> float: ...
