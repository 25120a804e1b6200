"""Put a user's penalty for each term in the order of the analysed variables."""

from typing import Any

import numpy as np
import pandas as pd

from diffstat._checks import as_floats, as_weights
from diffstat._typing import Array
from diffstat._words import listing
from diffstat.inputs.coder import RowCoder
from diffstat.record.layout import Layout


def term_weights(alpha: Any, layout: Layout, coder: RowCoder | None) -> Array:
    """One for each variable or, for a network, a p x p table; by name or position."""
    p, axes = len(layout.variables), layout.estimand.order
    weights = as_floats(_by_name(alpha, layout), "alpha")
    if layout.estimand.on_edges and weights.shape == (layout.count,):
        square = np.zeros((p, p))
        square[np.triu_indices(p, 1)] = weights
        weights = square + square.T
    elif (
        coder
        and p < len(coder.columns)
        and weights.shape == axes * (len(coder.columns),)
    ):
        weights = weights[np.ix_(*axes * [coder.analysed])]  # less those set aside
    return as_weights(weights, axes * (p,), "alpha")


def _by_name(alpha: Any, layout: Layout) -> Any:
    if isinstance(alpha, dict | pd.Series):
        alpha = pd.Series(alpha).reindex(layout.index)
        absent = layout.index[alpha.isna()]
    elif isinstance(alpha, pd.DataFrame):
        names = layout.columns
        absent = names[~(names.isin(alpha.index) & names.isin(alpha.columns))]
        alpha = alpha.reindex(index=names, columns=names)
    else:
        return alpha
    if len(absent):
        raise ValueError(f"alpha has no penalty for {listing(absent)}")
    return alpha
