"""Rows that stand in for two covariance matrices, for users who have only those."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from diffstat._checks import require_sizes
from diffstat._footprint import network_jobs
from diffstat._typing import Array
from diffstat._words import listing
from diffstat.inputs.tables import as_frame, as_numbers

_ROUNDING = 0.011  # of a correlation, as published to two decimals
ASSUMPTION = (
    "From covariance matrices alone, so every test and threshold assumes independent, "
    "Gaussian rows. Heavy tails, outliers or ties can give false discoveries."
)


def stand_in_rows(
    matrices: Sequence[Any], nobs: Any, labels: Sequence[Any]
) -> tuple[Any, pd.DataFrame]:
    """The labels and variables of rows that have these sample covariances.

    Given their covariance matrix, Gaussian rows are a random rotation of any rows that
    have it. So such rows are drawn, and analysed as usual: the estimates depend only on
    the matrices, and the tests hold for Gaussian data.
    """
    require_sizes(nobs, 4)
    if len(labels) != 2 or labels[0] == labels[1]:
        raise ValueError(f"labels must be two different names, not {labels!r}")
    rows_in_all = sum(map(int, nobs))
    first, second = (
        _square(matrix, str(label), rows_in_all)
        for matrix, label in zip(matrices, labels, strict=True)
    )
    if len(odd := first.columns.symmetric_difference(second.columns, sort=False)):
        raise ValueError(f"only one of the two matrices has {listing(odd)}")
    tables = [first, second.loc[first.columns, first.columns]]
    rng = np.random.default_rng(0)
    rows = [
        _rows_with(table, n, str(label), rng)
        for table, n, label in zip(tables, nobs, labels, strict=True)
    ]
    group = pd.Categorical.from_codes(np.repeat([0, 1], nobs), pd.Index(labels))
    return group, pd.DataFrame(np.vstack(rows), columns=first.columns)


def _square(matrix: Any, label: str, n: int) -> pd.DataFrame:
    """The matrix, with its rows in the order of its columns and under their names."""
    table = as_frame(matrix, f"the matrix of {label}", "x")
    if table.shape[0] != table.shape[1]:
        raise ValueError(f"the matrix of {label} must be square, not {table.shape}")
    network_jobs("matrices", n, len(table))
    if table.index.is_unique and table.index.isin(table.columns).all():
        table = table.loc[table.columns]
    return table.set_axis(table.columns)


def _rows_with(
    table: pd.DataFrame, n: int, label: str, rng: np.random.Generator
) -> Array:
    """Random centred rows whose sample covariance is ``table``."""
    S, names = as_numbers(table), table.columns

    def refuse(wrong: Any, fault: str) -> None:
        if wrong.any():
            i, j = np.argwhere(wrong)[0].tolist()
            raise ValueError(
                f"the matrix of {label} {fault} at {names[i]!r}, {names[j]!r}"
            )

    refuse(np.isnan(S), "has no value; give both triangles. It is empty")
    refuse(np.diag(S.diagonal() <= 0), "has a variance that is not positive")
    deviation = np.sqrt(S.diagonal())
    R = S / np.outer(deviation, deviation)
    refuse(np.abs(R - R.T) > _ROUNDING, "is not symmetric")
    values, vectors = np.linalg.eigh((R + R.T) / 2)
    rank = min(n - 1, len(R))
    root = vectors[:, -rank:] * np.sqrt(values[-rank:].clip(0))
    if np.abs(root @ root.T - R).max() > _ROUNDING:
        raise ValueError(
            f"no {n} rows have the matrix of {label}: it has negative eigenvalues, or "
            "too many positive ones. Check the size, and use complete rows."
        )
    noise = rng.standard_normal((n, rank))
    rotation = np.linalg.qr(noise - noise.mean(axis=0))[0]
    return np.sqrt(n - 1) * rotation @ root.T * deviation
