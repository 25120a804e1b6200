"""Take other libraries' tables as pandas', with their names and types."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from diffstat._memory import require
from diffstat._words import listing

_PLAIN = (pd.DataFrame, pd.Series, pd.Index, np.ndarray, list, tuple, dict, type(None))


def is_anndata(values: Any) -> bool:
    return not isinstance(values, _PLAIN) and hasattr(type(values), "var_names")


def annotated_frame(data: Any) -> pd.DataFrame:
    """An AnnData's annotations of the rows, and then its variables."""
    if len(both := data.obs.columns.intersection(data.var_names)):
        raise ValueError(f"{listing(both)} is both in obs and a variable; rename it")
    return pd.concat([data.obs, to_pandas(data)], axis=1)


def _variables(data: Any) -> pd.DataFrame:
    if data.X is None:
        raise ValueError("the AnnData has no X; put the layer to analyse there")
    n, p = data.shape
    require(
        3 * 8 * n * p, f"a table of {n:,} rows and {p:,} variables",
        "Use a machine or job with more memory, or fewer variables",
    )  # fmt: skip
    X = data.X[:] if data.isbacked else data.X
    X = X.toarray(order="F") if sparse.issparse(X) else np.asarray(X)
    return pd.DataFrame(X, data.obs_names, data.var_names, copy=False)


def to_pandas(values: Any) -> Any:
    """A polars, Arrow or AnnData table, or a column, as pandas'; all else as it is."""
    if isinstance(values, np.ndarray) and values.dtype.names:
        return pd.DataFrame(values)
    if isinstance(values, _PLAIN):
        return values
    if is_anndata(values):
        return _variables(values)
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
