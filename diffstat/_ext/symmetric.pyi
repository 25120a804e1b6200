from typing import Any

import numpy as np
from numpy.typing import NDArray

from diffstat._typing import Array

class Crew:
    address: int
    def serve(self) -> None: ...
    def dismiss(self) -> None: ...

def deviations(S: Array, crew: Crew | None = None) -> Array | None: ...
def find_blocks(
    S: Array, alpha: float, weights: Array | None
) -> list[NDArray[np.intc]]: ...
def log_determinant(matrix: NDArray[Any]) -> float: ...
