"""Decide whether a covariate is adjusted for as categories, or as one slope."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd

from diffstat._typing import Array
from diffstat.columns.identifiers import names_pairs
from diffstat.columns.numbers import are_codes, are_whole, parse_numbers

_MOST_VALUES = 20


def as_categories(column: pd.Series[Any], n_units: int) -> pd.Categorical | None:
    """The covariate as categories, or None to leave it as it is.

    Categories are valid whether the values are codes or amounts, but a slope only if
    they are amounts. Each category costs a degree of freedom of the ``n_units``
    independent rows, so whole numbers get them only if they are few.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None
    if column.dtype.kind in "iuf":
        values = column.to_numpy(float, na_value=np.nan)
        levels = np.unique(values[~np.isnan(values)])
        if _are_few_and_whole(levels, n_units):
            codes = pd.Index(levels).get_indexer(pd.Index(values))
            return pd.Categorical.from_codes(codes, pd.Index(levels.astype(int)))
    elif column.dtype.kind in "OSU":
        column = column.astype(object)  # or Arrow's dictionaries hide their text
        if pd.api.types.infer_dtype(column) != "string":
            inferred = column.infer_objects()
            numeric = inferred.dtype.kind in "iuf"
            return as_categories(inferred, n_units) if numeric else None
        if holds_codes(column.dropna(), n_units):
            return pd.Categorical(column)
    return None


def independent_values(column: pd.Series[Any], units: pd.Series[Any] | None) -> int:
    """One for each unit, or if it varies in them and there are more, for each contrast.

    So n pairs give n, and a few donors give nearly all their cells to a cell's batch.
    """
    if units is None:
        return len(column)
    count = int(units.nunique())
    varies = (column.groupby(units.to_numpy()).nunique() > 1).any()
    return max(count, len(column) - count) if varies else count


def holds_codes(texts: pd.Series[Any], n_units: int) -> bool:
    """Whether text with digits is codes, not amounts, nor numbers with a slip."""
    counts = texts.value_counts()
    numbers, words = parse_numbers(counts.index.to_numpy(object))
    if words.any():  # batches 1, 2 and 2b, but not ages and "unknown"
        recur = bool((counts[words] > 1).all()) and _are_few(len(counts), n_units)
        return recur or are_codes(texts.tolist())
    return bool(counts.index.str.strip().str.isdecimal().all()) or (
        are_codes(texts.tolist()) and not np.isinf(numbers).any()
    )


def _are_few_and_whole(levels: Array, n_units: int) -> bool:
    count = len(levels)
    if not 2 < count <= _MOST_VALUES:  # with two values, both readings are the same
        return False
    # Batches or blocks numbered 1, 2, 3, ... may have as few as two rows each.
    numbered = levels[0] in (0, 1) and levels[-1] - levels[0] == count - 1
    blocks = numbered and 2 * count <= n_units and not names_pairs(count, n_units)
    whole = np.abs(levels).max() < 2**53 and are_whole(levels)
    return bool(whole and (blocks or _are_few(count, n_units)))


def _are_few(count: int, n_units: int) -> bool:
    return count <= min(_MOST_VALUES, math.sqrt(2 * n_units))
