from typing import Any

import numpy as np
from numpy.typing import NDArray

from diffstat._typing import Array

class SparsePrecision:
    def scatter(
        self, index: NDArray[np.intc], scale: Array, out: NDArray[Any]
    ) -> None: ...
    def is_dominant(self) -> bool: ...
    def residual(
        self, covariance: Array, index: NDArray[np.intc], scale: Array
    ) -> float: ...

def assemble(B: NDArray[Any], diagonal: Array, nonzeros: int) -> SparsePrecision: ...
def write_dual_point(
    S: Array,
    alpha: float,
    weights: Array | None,
    index: NDArray[np.intc],
    deviation: Array,
    W: NDArray[Any],
    precision: SparsePrecision,
    out: Array,
) -> None: ...
def log_determinant(matrix: NDArray[Any]) -> float: ...
