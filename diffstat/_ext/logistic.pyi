from typing import Any

import numpy as np
from numpy.typing import NDArray

from diffstat._typing import Array, Indices

class Columns:
    n: int
    p: int
    scale: Array

class DenseColumns(Columns):
    def __init__(
        self, X: Array, Z: Array, scale: Array, rough: NDArray[np.float32]
    ) -> None: ...

class TallColumns(Columns):
    def __init__(self, X: Array, Z: Array, means: Array, scale: Array) -> None: ...

class ProductColumns(Columns):
    def __init__(self, X: Array, first: Indices, second: Indices) -> None: ...

class SparseColumns(Columns):
    def __init__(self, X: Any) -> None: ...

class Solver:
    def __init__(self, X: Columns, y: Array, weight: Array) -> None: ...
    @property
    def linear_predictor(self) -> Array: ...
    def largest_penalty(self) -> float: ...
    def solve(
        self, alpha: float, momentum: float, tol: float, maxiter: int, coef: Array
    ) -> tuple[float, float, int]: ...

def standardise(
    X: Array, means: Array, spread: Array, rough: NDArray[np.float32] | None
) -> None: ...
def sums_by_fold(X: Array, centre: Array, fold: Indices, count: int) -> Array: ...
def addition_sums(
    X: Array,
    origin: Array,
    directions: Array,
    loadings: Array,
    factor: Array,
    vectors: Array,
    weights: Array,
    starts: Indices | None = None,
    totals: Array | None = None,
) -> Array: ...
