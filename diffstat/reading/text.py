"""Text files: their encoding, their delimiter, and the wrappers of GEO and GCT."""

import csv
import re

import pandas as pd
from bs4 import UnicodeDammit

from .delimited import parse_lines
from .request import Request
from .table import Table

_BYTES_PER_CELL = 36  # at the peak of parsing numbers, beside the lines themselves
_GEO_MARKER = re.compile(r'"?!\w+_table_(begin|end)\b', re.IGNORECASE)
_GCT_START = re.compile(r"#1\.[23]\s*\n\d+\s+\d+(?:\s+(\d+)\s+(\d+))?\s*")


def decode(table: Table, data: bytes, encoding: str | None) -> list[str]:
    """The lines of the text."""
    advice = "set encoding, or save it as UTF-8 CSV."
    if encoding:
        try:
            text = data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise table.error(f"this is not text in {encoding!r}; {advice}") from error
    else:
        found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
        text, used = found.unicode_markup or "", found.original_encoding or "utf-8"
        if not used.startswith("utf"):
            table.note(f"read as {used.title()}; set encoding if letters look wrong.")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise table.error(f"this is not text, as it has a NUL byte; {advice}", line)
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def read_text(table: Table, lines: list[str], request: Request, as_text: bool) -> None:
    markers = [k for k, line in enumerate(lines) if _GEO_MARKER.match(line)]
    if markers:
        _read_geo(table, lines, markers, request)
    elif gct := _GCT_START.fullmatch("\n".join(lines[:2])):
        _read_gct(table, lines, int(gct[1] or 0), int(gct[2] or 0), request)
    else:
        delimiter = request.delimiter or _find_delimiter(table, lines)
        cells = sum(line.count(delimiter) + 1 for line in lines)
        table.require_memory(_BYTES_PER_CELL * cells)
        parse_lines(table, lines, delimiter, request, as_text=as_text)


def _find_delimiter(table: Table, lines: list[str]) -> str:
    """Show CleverCSV the outline of some rows, away from titles and footnotes."""
    lines = [line for line in lines if line.strip()]
    rows = lines[len(lines) // 3 : len(lines) - len(lines) // 8][-20:]
    rows = [re.sub(r'"[^"]*"', "0", row[:20_000]) for row in rows]
    # Spaces count only where nothing else does, as names and dates hold them too.
    marks = "".join(m for m in "\t;,|" if any(m in row for row in rows)) or " "
    if len(marks) == 1 and marks != " " and all(marks in row for row in rows):
        return marks  # there is nothing to choose
    import clevercsv  # slow to import

    outline = "\n".join(re.sub(f"[^{marks}]+", "0", row)[:2000] for row in rows)
    dialect = clevercsv.Detector().detect(outline, marks, method="consistency")
    if dialect is None:
        options = " or ".join(map(repr, marks))
        raise table.error(f"the cells may be separated by {options}; set delimiter.")
    return dialect.delimiter or "\t"  # a single column has none


def _read_geo(
    table: Table, lines: list[str], markers: list[int], request: Request
) -> None:
    """A series matrix or a SOFT data set: one table between two markers."""
    if len(markers) > 2:
        raise table.error(
            "this GEO file holds several tables; download the series matrix instead."
        )
    if len(markers) < 2:
        raise table.error("the table never ends; download it again.", markers[0] + 1)
    begin, end = markers
    if end - begin < 3:
        raise table.error(
            "this GEO file holds no values, as is usual for sequencing; they are in "
            "the series' supplementary files."
        )
    # Blank lines keep the numbers of the others.
    parse_lines(table, [""] * (begin + 1) + lines[begin + 1 : end], "\t", request)
    table.variables_in_rows = True
    names, *samples = table.frame.columns
    facts: dict[str, dict[str, str]] = {}
    for field, *cells in csv.reader(filter(None, lines[:begin]), delimiter="\t"):
        for sample, cell in zip(samples, cells, strict=False):
            if field.startswith("!Sample_characteristics") and ":" in cell:
                name, _, cell = cell.partition(":")  # such as "tissue: liver"
            elif field.startswith(("!Sample_title", "!Sample_source_name")):
                name = field.removeprefix("!Sample_").removesuffix("_ch1")
            else:
                continue
            facts.setdefault(name, {names: name})[sample] = cell.strip()
    table.annotations = pd.DataFrame(facts.values(), columns=table.frame.columns)


def _read_gct(
    table: Table, lines: list[str], n_columns: int, n_rows: int, request: Request
) -> None:
    """After its version, a GCT file counts the columns and rows that annotate it."""
    parse_lines(table, ["", "", *lines[2:]], "\t", request, n_annotations=n_rows)
    table.variables_in_rows = True
    table.leave_out(list(table.frame.columns[1 : 1 + n_columns]), "as annotations")
