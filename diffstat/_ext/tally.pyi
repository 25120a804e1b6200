from diffstat._typing import Array, Indices

def sum_powers(z: Array) -> Array: ...
def tally(
    z: Array,
    evidence: Array | None,
    centre: Array,
    precision: Array,
    n_bins: int,
    knee: float,
    nodes: int,
    bins: Indices | None,
) -> tuple[Indices, Array, Array]: ...
