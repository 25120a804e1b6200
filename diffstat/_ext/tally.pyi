from typing import Any

from numpy.typing import NDArray

from diffstat._typing import Array, Indices

def add_powers(z: NDArray[Any], out: Array) -> Array: ...
def tally(
    z: NDArray[Any],
    evidence: NDArray[Any] | None,
    centre: Array,
    precision: float,
    width: Array | None,
    own_share: float,
    n_bins: int,
    knee: float,
    nodes: int,
    bins: Indices | None,
) -> tuple[Indices, Array, Array]: ...
