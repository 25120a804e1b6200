from typing import Any

from diffstat._typing import Array, Indices

class Columns:
    n: int
    p: int
    scale: Array

class DenseColumns(Columns):
    def __init__(self, X: Array) -> None: ...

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
