from typing import Any

from numpy.typing import NDArray

from diffstat._typing import Array

def sweep(
    S: NDArray[Any],
    penalty: NDArray[Any],
    W: NDArray[Any],
    B: NDArray[Any],
    diagonal: Array,
    tol: float,
    slack: float,
    relaxation: float,
) -> tuple[float, float, int]: ...
