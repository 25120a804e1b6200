from typing import Any

import numpy as np
from numpy.typing import NDArray

from diffstat._typing import Array

def standardise(
    values: Array,
    order: NDArray[np.intc] | None,
    member: NDArray[np.uint8],
    directions: Array,
    X: NDArray[Any],
    products: NDArray[Any] | None,
) -> tuple[Array, Array]: ...
def multiply(theta: Any, X: NDArray[Any], out: NDArray[Any]) -> None: ...
def debias(
    theta: Any,
    U: NDArray[Any],
    n: int,
    sandwich: Array | None,
    deviation: Array,
    unbiased: float,
    freedom: float,
    scratch: NDArray[Any],
    out: NDArray[Any],
) -> tuple[Array, tuple[float, float]]: ...
def compare(
    first: Array,
    second: Array,
    diagonals: Array,
    weighting: float,
    studentised: bool,
    out: Array,
) -> None: ...
