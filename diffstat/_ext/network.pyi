from typing import Any

import numpy as np
from numpy.typing import NDArray

from diffstat._typing import Array, Indices

def standardise(
    values: Array,
    order: NDArray[np.intc] | None,
    member: NDArray[np.uint8],
    directions: Array,
    X: NDArray[Any],
    products: NDArray[Any] | None,
    present: NDArray[np.uint8] | None = None,
    steps: Array | None = None,
) -> tuple[Array, Array]: ...
def pairwise(
    X: NDArray[Any], present: NDArray[np.uint8], overlap: NDArray[Any], S: NDArray[Any]
) -> None: ...
def multiply(theta: Any, X: NDArray[Any], out: NDArray[Any]) -> None: ...
def debias(
    theta: Any,
    U: NDArray[Any],
    n: int,
    sandwich: NDArray[Any] | None,
    deviation: Array,
    unbiased: float,
    freedom: float,
    scratch: NDArray[Any],
    out: NDArray[Any],
    clusters: Indices | None = None,
) -> tuple[Array, tuple[float, float]]: ...
def compare(
    first: Array,
    second: Array,
    diagonals: Array,
    weighting: float,
    studentised: bool,
    out: Array,
) -> None: ...
