"""A table as CSV, TSV or JSON, a piece at a time: it may have millions of rows."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from diffstat.results.escaping import for_spreadsheet

_ROWS = 50_000  # in a piece


def delimited(table: pd.DataFrame, separator: str) -> Iterator[str]:
    """The columns under their names; text stays text in a spreadsheet."""

    def text(value: object) -> str:
        cell = for_spreadsheet(str(value))
        if any(special in cell for special in (separator, '"', "\n", "\r")):
            return '"' + cell.replace('"', '""') + '"'
        return cell

    yield separator.join(map(text, table.columns)) + "\n"
    for piece in _pieces(table):
        columns = [_cells(column, text, "", np.isnan) for _, column in piece.items()]
        yield "\n".join(map(separator.join, zip(*columns, strict=True))) + "\n"


def json_records(table: pd.DataFrame) -> Iterator[str]:
    """A list with an object for each row. What is missing or infinite is null."""
    yield "["
    for k, piece in enumerate(_pieces(table)):
        columns = [
            _cells(
                column, json.dumps, "null", lambda values: ~np.isfinite(values),
                f"{json.dumps(str(name))}: ",
            )
            for name, column in piece.items()
        ]  # fmt: skip
        rows = "}, {".join(map(", ".join, zip(*columns, strict=True)))
        yield (", {" if k else "{") + rows + "}"
    yield "]\n"


def _pieces(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    return (table.iloc[start : start + _ROWS] for start in range(0, len(table), _ROWS))


def _cells(
    column: "pd.Series[Any]",
    text: Callable[[Any], str],
    missing: str,
    is_missing: Callable[[Any], Any],
    prefix: str = "",
) -> list[str]:
    """Spell each distinct value once, as names and a sparse fit's zeros repeat."""
    if column.dtype == np.float64:
        # By their bits, which tell the two zeros apart.
        codes, bits = pd.factorize(column.to_numpy().view(np.int64))
        values = bits.view(np.float64)
        codes[is_missing(values)[codes]] = -1
        words = list(map(repr, values.tolist()))
    else:
        codes, labels = pd.factorize(column)
        words = list(map(text, labels.tolist()))
    spelt = np.array([*words, missing], object)
    cells: list[str] = (prefix + spelt if prefix else spelt)[codes].tolist()
    return cells
