"""A table as CSV, TSV or JSON, a piece at a time: it may have millions of rows."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from diffstat.report.escaping import for_spreadsheet

_CELLS = 200_000  # in a piece


def delimited(table: pd.DataFrame, separator: str) -> Iterator[str]:
    """The columns under their names; text stays text in a spreadsheet."""
    names = [for_spreadsheet(str(name)) for name in table.columns]
    for k, piece in enumerate(_pieces(table)):
        # The csv module writes numbers in half the time that pandas takes.
        writer = csv.writer(
            text := io.StringIO(), delimiter=separator, lineterminator="\n"
        )
        writer.writerows([] if k else [names])
        writer.writerows(_cells(piece))
        yield text.getvalue()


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
    rows = _CELLS // (table.shape[1] or 1) + 1
    return (table.iloc[k : k + rows] for k in range(0, len(table) or 1, rows))


def _cells(table: pd.DataFrame) -> list[list[Any]]:
    cells = table.to_numpy(object, copy=True)
    for k, dtype in enumerate(table.dtypes):
        if dtype == np.float32:  # as Python's floats they would get spurious digits
            cells[:, k] = table.iloc[:, k].to_numpy().astype(str)
        elif dtype.kind not in "biuf":
            # Names repeat, so each is escaped once.
            codes, names = pd.factorize(table.iloc[:, k])
            safe = [*(for_spreadsheet(str(name)) for name in names), ""]
            cells[:, k] = np.array(safe, object)[codes]
    cells[table.isna().to_numpy()] = ""
    return list(cells.tolist())
