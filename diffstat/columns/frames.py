"""Take other libraries' tables as pandas', with their names and types."""

from typing import Any

import numpy as np
import pandas as pd

_PLAIN = (pd.DataFrame, pd.Series, pd.Index, np.ndarray, list, tuple, dict, type(None))


def to_pandas(values: Any) -> Any:
    """A polars or Arrow table or column as a frame or series; all else as it is."""
    if isinstance(values, np.ndarray) and values.dtype.names:
        return pd.DataFrame(values)
    if isinstance(values, _PLAIN):
        return values
    import narwhals

    found = narwhals.from_native(values, pass_through=True, allow_series=True)
    if isinstance(found, narwhals.LazyFrame):
        found = found.collect()
    if isinstance(found, narwhals.Series):
        return pd.Series(_cells(found), name=found.name or None)
    if isinstance(found, narwhals.DataFrame):
        columns = {column.name: _cells(column) for column in found.iter_columns()}
        return pd.DataFrame(columns)
    # Arrow's record batches and their readers.
    return values.to_pandas() if hasattr(values, "to_pandas") else values


def _cells(column: Any) -> Any:
    """Column by column, since polars' own conversion needs pyarrow."""
    import narwhals

    if column.implementation.is_pyarrow():
        return column.to_pandas().array
    if column.dtype == narwhals.Enum:
        return pd.Categorical(column.to_numpy(), column.dtype.categories)
    return column.to_numpy()
