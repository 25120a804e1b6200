"""The layout with variables in rows, and samples in columns."""

import numpy as np
import pandas as pd

from diffstat.columns.identifiers import is_row_names, is_row_number
from diffstat.columns.numbers import spelling

from .cells import blank_codes, convert, not_a_number, note_blanked, numbers_of
from .checks import refuse_matrix, refuse_summary_rows
from .labels import check_spellings
from .request import Request
from .table import Table, text_columns


def annotation_rows(table: Table) -> dict[str, pd.Series]:
    """The rows that describe the columns, each under its first word."""
    rows = (row.dropna() for _, row in table.annotations.iterrows())
    filled = [row[row != ""] for row in rows]
    return {row.iloc[0]: row.iloc[1:] for row in filled}


def labelled_samples(table: Table, request: Request) -> list[str] | None:
    """The columns that are samples, if the table itself shows that columns are."""
    label = (request.group or "").casefold()
    rows = {name.casefold(): row for name, row in annotation_rows(table).items()}
    in_header = label in map(str.casefold, table.frame.columns.tolist())
    if not table.variables_in_rows and (in_header or label not in rows):
        return None
    columns = table.frame.columns[1:]
    if label in rows:
        columns = columns[columns.isin(rows[label].index)]
    words = {
        name
        for name in text_columns(table.frame[columns])
        if numbers_of(table, table.frame[name].to_numpy(object), request)[1].mean()
        > 0.5
    }
    return [name for name in columns if name not in words]


def transpose(table: Table, samples: list[str], request: Request, cause: str) -> Table:
    """A row for each of these columns. ``cause`` says why any others are left out."""
    for name in samples:
        if name in table.faults:
            raise table.faults[name]
        if name in table.repeats:
            raise table.error(f"more than one column is named {table.repeats[name]!r}.")
    given = _variable_names(table, table.frame.drop(columns=samples))
    others = table.frame.columns.difference([given.name, *samples], sort=False)
    table.leave_out(list(others), cause)

    turned = Table(table.source, table.name, sheet=table.sheet, notes=table.notes)
    turned.variables_in_rows, turned.decimal = True, table.decimal
    names = pd.Series(turned.tell_apart(given), given.index)
    _read_numbers(table, samples, names, turned, request)
    refuse_matrix(table, [str(given.name)])
    refuse_summary_rows(table, request)
    values = table.frame[samples].to_numpy()
    turned.frame = pd.DataFrame(values.T, samples, names.tolist(), copy=False)
    blank_codes(turned, request)
    _add_annotations(table, turned, request)
    return turned


def _variable_names(table: Table, others: pd.DataFrame) -> pd.Series:
    if others.columns.empty:
        raise table.error("no column names the variables; add one on the left.")
    # Prefer real names to the row numbers that pandas or R put before them.
    first = others.columns[0]
    numbered = is_row_names(first) and is_row_number("", others[first])
    column = others.iloc[:, 1 if numbered and text_columns(others.iloc[:, 1:2]) else 0]
    names = column.astype(object).map(lambda n: "" if pd.isna(n) else spelling(n))
    if len(unnamed := names.index[names == ""]):
        raise table.error("the variable has no name; name or delete it.", unnamed[0])
    return names


def _read_numbers(
    table: Table, samples: list[str], names: pd.Series, turned: Table, request: Request
) -> None:
    """A word in a sample's column is a fault of the variable in that row."""
    columns, blanked = {}, {}
    for sample in text_columns(table.frame[samples]):
        cells = table.frame[sample].to_numpy(object)
        columns[sample], words = numbers_of(table, cells, request)
        for k in np.flatnonzero(words).tolist():
            error = table.error(not_a_number(str(cells[k]), sample), names.index[k])
            turned.faults.setdefault(names.iloc[k], error)
        if (lost := pd.notna(cells) & pd.isna(columns[sample]) & ~words).any():
            blanked[sample] = {cell.strip() for cell in cells[lost]}
    note_blanked(table, blanked)
    table.replace(columns)


def _add_annotations(table: Table, turned: Table, request: Request) -> None:
    """The rows that describe the samples become their first columns."""
    rows = annotation_rows(table)
    if not rows:
        return
    about = Table(table.source, table.name, unit="sample", decimal=table.decimal)
    about.frame = pd.DataFrame(rows).reindex(turned.frame.index)
    about.notes = turned.notes
    request.match_case(about)
    if request.group is not None:
        unused = [name for name in about.frame.columns if name not in request.wanted]
        if request.group not in about.frame and not request.has_sheet:
            unused = []  # so that the error can offer them
        about.leave_out(unused, "the rows of text")
    if clashes := about.frame.columns.intersection(turned.frame.columns).tolist():
        raise table.error(f"more than one row is named {clashes[0]!r}; rename them.")
    convert(about, request)
    check_spellings(about, request, ())
    turned.frame = pd.concat([about.frame, turned.frame], axis=1)
    turned.faults |= about.faults
