import numpy as np
from numpy.typing import NDArray

from diffstat._typing import Array

def screen(
    left: Array, right: Array, difference: Array, weights: Array, alpha: float
) -> tuple[NDArray[np.intp], Array]: ...

class Hessian:
    def __init__(
        self,
        rows: NDArray[np.intc],
        columns: NDArray[np.intc],
        first: Array,
        second: Array,
        factored: bool,
    ) -> None: ...
    def multiply(self, x: Array) -> Array: ...
    def descend(
        self,
        x: Array,
        velocity: Array,
        gradient: Array,
        penalty: Array,
        metric: Array,
        pace: Array,
        tol: float,
        budget: int,
    ) -> int: ...

def solve_exactly(
    S0: Array,
    S1: Array,
    rows: NDArray[np.intc],
    columns: NDArray[np.intc],
    x: Array,
    gradient: Array,
    penalty: Array,
    ridge: Array,
    tol: float,
) -> None: ...
