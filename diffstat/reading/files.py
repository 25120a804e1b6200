"""Open a file of any supported format as a table with one name per column."""

import gzip
import io
import re
import warnings
import zlib
from collections import Counter
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from .delimited import parse_text
from .table import ROW_NAMES, Table, listing, suggestion

LIKELY_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# What pandas and readr call a column that came without a name.
PLACEHOLDER = re.compile(r"Unnamed: \d+|\.\.\.1")


def load(
    path: Path, sheet: str | int | None, decimal: str | None, encoding: str | None
) -> Table:
    table = Table(str(path), allow_thousands=decimal is not None)
    data = path.read_bytes()
    # Go by content: instruments and downloads give files any extension.
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.decompress(data)
        except (OSError, EOFError, zlib.error) as error:
            raise table.error("the gzip file is damaged; copy it again.") from error
    if data.startswith(b"PK\x03\x04"):
        parse_text(table, _worksheet_text(table, data, sheet, decimal), decimal, "\t")
    elif data.startswith((b"\xd0\xcf\x11\xe0", b"$FL2")):
        raise table.error("xls and SPSS files are not read; save it as xlsx or CSV.")
    elif data.startswith(b"PAR1"):
        table.decimal = decimal or "."
        _read_parquet(table, data)
    else:
        parse_text(table, _decode(table, data, encoding), decimal)
    _name_columns(table)
    return table


def _decode(table: Table, data: bytes, encoding: str | None) -> str:
    # Tables are not prose, so no reading is rejected for looking untidy.
    encodings = [encoding] if encoding else LIKELY_ENCODINGS
    matches = from_bytes(data, cp_isolation=encodings, threshold=10)
    # Valid UTF-8 is no accident, even where Windows letters look more like words.
    # It makes the fewest characters of the same bytes.
    match = min(matches, key=lambda match: len(str(match)), default=None)
    if match is None or "\0" in str(match):
        raise table.error(
            f"this is not text in {listing(encodings)}; "
            "set encoding, or save it as UTF-8 CSV."
        )
    if match.encoding == "cp1252" and not encoding and not data.isascii():
        table.note("read as Windows-1252; set encoding if letters look wrong.")
    return str(match)


def _worksheet_text(
    table: Table, data: bytes, sheet: str | int | None, decimal: str | None
) -> str:
    """Write a worksheet as text, so that one set of rules serves both formats."""
    table.unit = "row"
    try:
        # openpyxl warns about styles and other features that hold no data.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            book = pd.read_excel(
                io.BytesIO(data),
                sheet_name=None,
                header=None,
                dtype=object,
                na_filter=False,
                engine="openpyxl",
            )
    except Exception as error:  # zipfile, XML and openpyxl errors share no base
        raise table.error("not a readable xlsx file; save it again.") from error
    names = list(book)
    if sheet is None:
        sheet = max(names, key=lambda name: book[name].size)  # not a cover page
        if others := [n for n in names if n != sheet and not book[n].empty]:
            table.source += f" (sheet {sheet!r})"
            table.note(f"left out the smaller sheets {listing(others)}.")
    elif isinstance(sheet, int) and 0 <= sheet < len(names):
        sheet = names[sheet]
    if sheet not in names:
        hint = suggestion(str(sheet), names)
        raise table.error(f"there is no sheet {sheet!r}; {hint}")
    cells = book[str(sheet)]
    if n_errors := cells.isna().to_numpy().sum():
        table.note(f"read errors such as #DIV/0! as missing ({n_errors:,} in all).")

    def as_text(cell: object) -> str:
        if isinstance(cell, float):
            return str(cell).replace(".", decimal or ".")
        return str(cell).replace("\n", " ")  # keeps lines and rows in step

    return cells.map(as_text).to_csv(sep="\t", header=False, index=False)


def _read_parquet(table: Table, data: bytes) -> None:
    table.unit = "row"
    try:
        frame = pd.read_parquet(io.BytesIO(data))
    except ImportError as error:
        raise table.error("Parquet needs: pip install 'diffstat[parquet]'") from error
    except (OSError, ValueError) as error:
        raise table.error("the Parquet file is damaged; write it again.") from error
    if frame.index.name is not None or not isinstance(frame.index, pd.RangeIndex):
        names = [name or "" for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.api.extensions.ExtensionDtype):
            column = frame.iloc[:, position]
            if dtype.kind in "iuf":
                frame.isetitem(position, column.to_numpy())  # pd.NA becomes NaN
            elif dtype.kind == "b":
                frame.isetitem(position, column.to_numpy(dtype=object))
    table.frame = frame.set_axis(range(1, len(frame) + 1))


def _name_columns(table: Table) -> None:
    frame = table.frame
    names = [" ".join(str(name).split()) for name in frame.columns.tolist()]
    used: list[int] = []
    for position, name in enumerate(names):
        if not name or PLACEHOLDER.fullmatch(name):
            cells = frame.iloc[:, position].dropna()
            if cells.astype(str).str.strip().eq("").all():
                continue
            fractional = cells.dtype.kind == "f" and (cells % 1 != 0).any()
            if not name and (used or fractional):
                raise table.error(
                    f"column {position + 1} holds {listing(cells.iloc[:1])} but has "
                    "no name; name it or delete it.",
                    cells.index[0],
                )
            names[position] = name or ROW_NAMES
        used.append(position)
    names = [names[position] for position in used]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise table.error(
            f"more than one column is named {listing(repeated)}; rename them."
        )
    if frame.empty or not used:
        raise table.error("there are no data; check the file.")
    table.frame = frame.iloc[:, used].set_axis(names, axis=1)
