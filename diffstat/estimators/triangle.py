"""The order of a network's pairs: above the diagonal, row by row."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from diffstat._memory import require
from diffstat._typing import Array, Indices


def upper(matrix: NDArray[Any]) -> NDArray[Any]:
    """The entries above the diagonal, row by row."""
    return matrix[~np.tri(len(matrix), dtype=bool)]


def place_of(rows: NDArray[Any], columns: NDArray[Any], p: int) -> NDArray[Any]:
    """Where these entries above the diagonal come in `upper`'s order."""
    return rows * (2 * p - 1 - rows) // 2 + columns - rows - 1


def edge_products(by_variable: Array) -> Array:
    """Each pair's product of its two variables' values, in `upper`'s order."""
    return upper(np.multiply.outer(by_variable, by_variable))


def edge_of(places: NDArray[Any], p: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The row and column of these places in `upper`'s order."""
    starts = place_of(np.arange(p), np.arange(p) + 1, p)
    rows = np.searchsorted(starts, places, side="right") - 1
    return rows, places - starts[rows] + rows + 1


def looked_up(listed: Indices, values: Array, places: Indices) -> Array:
    """The ``values`` of the ascending ``listed`` places, at any: zero if unlisted."""
    found = np.zeros(values.shape[:-1] + np.shape(places))
    if len(listed):
        at = np.searchsorted(listed, places).clip(max=len(listed) - 1)
        found[...] = np.where(listed[at] == places, values[..., at], 0)
    return found


def laid_out(listed: Indices, values: Array, count: int) -> Array:
    """The same at all ``count`` places."""
    require(
        8 * count * math.prod(values.shape[:-1]), f"a table of {count:,} pairs",
        "Use the support, summary() or to_networkx(), which list fewer.",
    )  # fmt: skip
    every = np.zeros((*values.shape[:-1], count))
    every[..., listed] = values
    return every
