"""Find the header and the rows in delimited text; pandas parses the cells."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from .cells import NUMBER, guess_decimal
from .table import Table, listing

# Ties go to the earlier one: commas also turn up inside numbers and names.
DELIMITERS = "\t;,|"
SAMPLE_ROWS = 30
SAMPLE_CELLS = 20_000


class Record(NamedTuple):
    """One non-empty row, without its cells: wide files have millions."""

    line: int
    lines: list[str]
    width: int

    def cells(self, delimiter: str) -> list[str]:
        row = next(csv.reader(self.lines, delimiter=delimiter, skipinitialspace=True))
        return [cell.strip() for cell in row]

    def filled(self, delimiter: str) -> list[str]:
        return [cell for cell in self.cells(delimiter) if cell]


def parse_text(
    table: Table, text: str, decimal: str | None, delimiter: str | None = None
) -> None:
    """Fill `table` from text, leaving as text whatever is not plainly a number."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    delimiter = delimiter or _find_delimiter(table, lines)
    records = list(_records(table, lines, delimiter))
    if len(records) < 2:
        raise table.error("expected a header and rows of data; check the file.")
    header, *rows = _without_captions(table, records, delimiter)
    names = header.cells(delimiter)
    width = _common_width(table, header, rows, delimiter)

    cells = chain.from_iterable(row.cells(delimiter) for row in rows)
    sample = list(islice(cells, SAMPLE_CELLS))
    table.decimal = decimal or guess_decimal(table, sample, delimiter)
    body = "\n".join(line for row in rows for line in row.lines)
    try:
        frame = pd.read_csv(
            io.BytesIO(body.encode()),
            sep=delimiter,
            header=None,
            decimal=table.decimal,
            skipinitialspace=True,
            keep_default_na=False,  # pandas' own list would swallow the label "None"
            na_values=["", "NA"],
            low_memory=False,  # one type per column, and faster on wide files
        )
    except pd.errors.ParserError as error:
        raise table.error("close the open quote.", rows[-1].line) from error
    # Copying merges pandas' block per column, which makes every later step cheap.
    frame = frame.copy().set_axis([row.line for row in rows])

    if len(names) < width and frame.iloc[:, len(names) :].isna().all(axis=None):
        names += [""] * (width - len(names))  # each row ends with a delimiter
    elif len(names) == width - 1 and frame[0].is_unique:
        names.insert(0, "")  # R gives its row names no header cell
    elif len(names) < width or any(names[width:]):
        raise table.error(
            f"the header has {len(names)} cells but the rows have {width}; "
            "give every column one name.",
            header.line,
        )
    table.frame = frame.set_axis(names[:width], axis=1)
    _check_header(table, header.line)


def _records(table: Table, lines: list[str], delimiter: str) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield Record(start + 1, lines[start : reader.line_num], len(row))
            start = reader.line_num
    except csv.Error as error:
        raise table.error("a cell never ends; check its quotes.", start + 1) from error


def _find_delimiter(table: Table, lines: list[str]) -> str:
    """Choose the delimiter under which most of the first rows have one width."""

    def agreement(delimiter: str) -> int:
        widths: Counter[int] = Counter()
        if any(delimiter in line for line in lines):
            with suppress(ValueError):  # a wrong delimiter can make one endless cell
                for record in islice(_records(table, lines, delimiter), SAMPLE_ROWS):
                    widths[record.width] += 1
        del widths[1]
        # R's header is one cell short.
        return max((widths[w] + widths[w - 1] for w in widths), default=0)

    scores = {delimiter: agreement(delimiter) for delimiter in DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    # Spaces, as R's write.table uses, are a last resort: names often hold them.
    sampled = min(len(lines), SAMPLE_ROWS)
    return " " if not scores[best] and agreement(" ") > sampled / 2 else best


def _without_captions(
    table: Table, records: list[Record], delimiter: str
) -> list[Record]:
    """Leave out titles above the header and footnotes set apart from the rows."""
    width = Counter(record.width for record in records).most_common(1)[0][0]
    middle = len(records) // 2
    typical = records[middle : middle + 3]
    usual = max(len(record.filled(delimiter)) for record in typical)

    def has_numbers(record: Record) -> bool:
        return any(map(NUMBER.fullmatch, record.filled(delimiter)))

    def is_title(record: Record, following: Record) -> bool:
        cells, filled = record.cells(delimiter), record.filled(delimiter)
        if len(filled) >= usual:
            return False
        if 2 * len(filled) < usual:
            return True
        # A header with a name too few has numbers under it; a title has names.
        # Where all is text, only the shapes that R and pandas write are headers.
        row_names = len(filled) == width - 1 and cells[-1] != ""
        return not has_numbers(following) and (
            has_numbers(typical[-1]) or not row_names
        )

    start, stop = 0, len(records)
    while start < stop - 2 and is_title(records[start], records[start + 1]):
        start += 1
    for last in range(stop - 1, start + 1, -1):
        filled, above = records[last].filled(delimiter), records[last - 1]
        if usual == 1 or len(filled) > 1 or NUMBER.fullmatch(filled[0]):
            break
        if records[last].line > above.line + len(above.lines) or filled[0][0] == "#":
            stop = last
    for where, captions in [("above", records[:start]), ("below", records[stop:])]:
        if captions:
            texts = listing((" ".join(r.filled(delimiter)) for r in captions), 2)
            table.note(f"left out the text {where} the table: {texts}.")
    return records[start:stop]


def _common_width(
    table: Table, header: Record, rows: list[Record], delimiter: str
) -> int:
    """Refuse ragged rows, which pandas would pad or shift without a word."""
    widths = Counter(row.width for row in rows)
    width = max(widths, key=lambda w: (widths[w], w == header.width))
    if header.width in widths and width != header.width + 1:
        width = header.width
    for row in rows:
        if row.width != width:
            raise table.error(
                f"expected {width} cells but found {row.width}; "
                f"look for a missing or extra {delimiter!r} or quote.",
                row.line,
            )
        # A stray pair of quotes turns whole rows into one cell.
        if len(row.lines) > 1 and all(
            line.count(delimiter) >= width - 1 for line in row.lines[:2]
        ):
            raise table.error("close the open quote.", row.line)
    return width


def _check_header(table: Table, line: int) -> None:
    """Refuse a first row of data, but not names such as wavelengths or gene IDs."""
    names = table.frame.columns.tolist()
    numbers = [float(n.replace(",", ".")) for n in names if NUMBER.fullmatch(n)]
    if 2 * len(numbers) < len(names):
        return
    steps = np.diff(numbers)
    ordered = (steps > 0).all() or (steps < 0).all()
    measured = not ordered and not all(number.is_integer() for number in numbers)
    words = [j for j, name in enumerate(names) if not NUMBER.fullmatch(name)]
    if measured or any(table.frame.iloc[:, j].eq(names[j]).any() for j in words):
        raise table.error(
            f"the header ({listing(names, 3)}) looks like data; add a row of names.",
            line,
        )
