"""Parse delimited lines. pandas reads the numbers; codes and labels stay as typed."""

import io
import re
from collections.abc import Sequence

import pandas as pd

from diffstat.columns.identifiers import named_like_id
from diffstat.columns.numbers import NUMBER, SWAP_MARKS, WITH_THOUSANDS, are_codes

from .request import Request
from .rows import (
    Row,
    check_header,
    common_width,
    split_header,
    split_rows,
    spread,
    without_captions,
)
from .table import Table

_LEAD = 500  # cells for one decimal mark over the other, which settle it


def parse_lines(
    table: Table,
    lines: list[str],
    delimiter: str,
    request: Request,
    *,
    as_text: bool = False,
    n_annotations: int = 0,
) -> None:
    """Fill `table`, leaving as text whatever is not plainly a measurement."""
    rows = list(split_rows(table, lines, delimiter))
    if len(rows) > 1:
        header, annotations, rows = split_header(
            without_captions(table, rows), request, n_annotations
        )
    else:
        rows = []
    if not rows:
        raise table.error("expected a header and rows of data; check the file.")
    table.header_line, width = header.line, common_width(table, header, rows)
    sampled = spread(rows)
    sample = [row.cells() for row in sampled]
    columns = list(zip(*sample, strict=True))
    given = _header_cells(table, header, columns)
    names = table.tell_apart(given)

    table.decimal = request.decimal or _find_decimal(table, names, sample, delimiter)
    table.stored_as_text = _quoted_numbers(sampled, names)
    as_typed = [
        name
        for name, cells in zip(names, columns, strict=True)
        if as_text
        or name.casefold() in request.descriptors
        or name in table.stored_as_text
        or named_like_id(name)
        or are_codes(cells)
    ]
    table.frame = _parse(table, rows, names, as_typed)
    table.annotations = pd.DataFrame(
        [(row.cells() + [""] * width)[:width] for row in annotations],
        [row.line for row in annotations],
        names if annotations else None,
        dtype=object,
    )
    check_header(table, given)


def _header_cells(
    table: Table, header: Row, columns: Sequence[Sequence[str]]
) -> list[str]:
    names, width = header.cells(), len(columns)
    if len(names) < width and not any(map(any, columns[len(names) :])):
        return names + [""] * (width - len(names))  # each row ends with a delimiter
    if len(names) == width - 1 and len(set(columns[0])) == len(columns[0]):
        return ["", *names]  # R gives its row names no header cell
    if len(names) < width or any(names[width:]):
        raise table.error(
            f"the header has {len(names)} cells but the rows have {width}; "
            "give every column one name.",
            header.line,
        )
    return names[:width]


def _find_decimal(
    table: Table, names: list[str], rows: list[list[str]], delimiter: str
) -> str:
    """Go by the numbers that can be read in only one way."""
    votes = {".": 0, ",": 0}
    doubtful: dict[str, str] = {}
    cells = (named for row in rows for named in zip(names, row, strict=True))
    for name, cell in ((n, c) for n, c in cells if "." in c or "," in c):
        readings = {".": cell, ",": cell.translate(SWAP_MARKS)}
        for mark, other in (".,", ",."):
            if mark not in cell or not (
                NUMBER.fullmatch(cell) or WITH_THOUSANDS.fullmatch(readings[mark])
            ):
                continue
            if not WITH_THOUSANDS.fullmatch(readings[other]):
                votes[mark] += 1
            elif mark == "," or delimiter == ";":  # where 1.234 is often a thousand
                doubtful.setdefault(name, cell)
        if abs(votes["."] - votes[","]) > _LEAD:
            break
    for name, cell in doubtful.items() if not any(votes.values()) else ():
        table.fault(
            name,
            f"the mark in {cell!r} may separate decimals or thousands; "
            "set decimal to ',' or '.'.",
        )
    if votes[","] <= votes["."]:
        return "."
    table.note("read commas in numbers as decimal marks.")
    return ","


def _quoted_numbers(rows: list[Row], names: list[str]) -> set[str]:
    """The columns whose numbers are all in quotes, as R writes a factor's."""
    if not any('"' in line for row in rows for line in row.lines):
        return set()
    quoted: set[str] = set()
    bare: set[str] = set()
    for row in rows:
        lines = [re.sub(r'"([-+]?[\d.,]*\d)"', r'"\1q"', line) for line in row.lines]
        marked = row._replace(lines=lines).cells()
        for name, cell, mark in zip(names, row.cells(), marked, strict=True):
            if (
                name not in bare
                and NUMBER.fullmatch(cell)
                and row.delimiter not in cell
            ):
                (bare if cell == mark else quoted).add(name)
    quoted -= bare
    # Where most numbers are in quotes, beside labels and row names, they mean nothing.
    return quoted if bare and len(quoted) <= len(bare) + 2 else set()


def _parse(
    table: Table, rows: list[Row], names: list[str], as_typed: list[str]
) -> pd.DataFrame:
    body = io.BytesIO()
    body.writelines(f"{line}\n".encode() for row in rows for line in row.lines)
    body.seek(0)
    try:
        frame = pd.read_csv(
            body,
            sep=rows[0].delimiter,
            header=None,
            names=names,
            converters=dict.fromkeys(as_typed, str),
            decimal=table.decimal,
            skipinitialspace=True,
            keep_default_na=False,  # pandas' own list would swallow the label "None"
            na_values=["", "NA"],
            low_memory=False,  # one type per column, and faster on wide files
        )
    except pd.errors.ParserError as error:
        if "out of memory" in str(error):
            raise MemoryError from error
        raise table.error("close the open quote.", rows[-1].line) from error
    # Copying merges pandas' block per column, which makes every later step cheap.
    return frame.copy().set_axis([row.line for row in rows])
