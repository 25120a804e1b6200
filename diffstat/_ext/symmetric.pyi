from typing import Any

import numpy as np
from numpy.typing import NDArray

from diffstat._typing import Array

def deviations(S: Array) -> Array | None: ...
def find_blocks(
    S: Array, alpha: float, weights: Array | None
) -> list[NDArray[np.intc]]: ...
def log_determinant(matrix: NDArray[Any]) -> float: ...
