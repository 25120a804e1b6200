from enum import IntEnum
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from diffstat._ext.symmetric import Crew
from diffstat._typing import Array, Indices

class Status(IntEnum):
    CERTIFIED = 0
    UNFINISHED = 1
    LEFT_CONE = 2
    FAILED = 3

class _Problem(Protocol):
    @property
    def S(self) -> Array: ...
    @property
    def deviation(self) -> Array: ...
    @property
    def weights(self) -> Array | None: ...
    @property
    def crew(self) -> Crew | None: ...

class Block:
    index: NDArray[np.intc]
    status: Status
    sweeps: int
    gap: float
    relaxation: float
    typical_penalty: float
    S: NDArray[Any]
    W: NDArray[Any]
    penalty: NDArray[Any]
    def __init__(
        self,
        problem: _Problem,
        alpha: float,
        index: NDArray[np.intc],
        single: bool,
        streams: int = 1,
    ) -> None: ...
    def start_safely(self) -> None: ...
    def start_near(self) -> float: ...
    def start_from(
        self, kept: float, terms: list[tuple[float, list[Block]]]
    ) -> None: ...
    def resume(self, unfinished: Block) -> None: ...
    def ascend(
        self, tol: float, maxiter: int, accuracy: float, care: float, relaxation: float
    ) -> None: ...
    def sweep(self, accuracy: float) -> bool: ...
    def dense_precision(self) -> Array: ...
    def write_precision(self, out: Array) -> None: ...
    def write_covariance(self, out: Array) -> None: ...
    def close(self) -> None: ...

def sparse_precision(
    blocks: list[Block], variance: Array
) -> tuple[Array, Indices, NDArray[np.intc], Array]: ...
def better_relaxation(relaxation: float, rate: float) -> float: ...
