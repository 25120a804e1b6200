"""A table as CSV, TSV or JSON, a piece at a time: it may have millions of rows."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from diffstat.report.escaping import for_spreadsheet

_ROWS = 20_000  # in a piece


def delimited(table: pd.DataFrame, separator: str) -> Iterator[str]:
    """The columns under their names; text stays text in a spreadsheet."""
    names = [for_spreadsheet(str(name)) for name in table.columns]
    for k, piece in enumerate(_pieces(table)):
        yield piece.apply(_as_text).to_csv(
            sep=separator, header=False if k else names, index=False,
            lineterminator="\n",
        )  # fmt: skip


def json_records(table: pd.DataFrame) -> Iterator[str]:
    """A list with an object for each row. What is missing or infinite is null."""
    names = list(map(str, table.columns))
    for k, piece in enumerate(_pieces(table)):
        known = piece.notna() & ~piece.isin([np.inf, -np.inf])
        rows = piece.astype(object).where(known, None).to_numpy().tolist()
        # pandas' own to_json keeps only 15 digits.
        text = json.dumps([dict(zip(names, row, strict=True)) for row in rows])
        yield (", " if k else "[") + text[1:-1]
    yield "]\n"


def _pieces(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """At least one, even if it is empty."""
    return (table.iloc[k : k + _ROWS] for k in range(0, len(table) or 1, _ROWS))


def _as_text(column: pd.Series[Any]) -> pd.Series[Any]:
    if column.dtype.kind in "biuf":
        return column
    codes, values = pd.factorize(column)  # names repeat, so each is escaped once
    cells = np.array([*(for_spreadsheet(str(value)) for value in values), ""], object)
    return pd.Series(cells[codes], column.index, object)
