"""Set aside the columns that name the rows, and say if they tie some rows together."""

import pandas as pd

from diffstat._words import every
from diffstat.columns.identifiers import find_identifiers, is_row_names, named_like_id
from diffstat.columns.numbers import has_words

from .request import Request, Role
from .table import Table, text_columns


def identifiers(table: Table, request: Request) -> list[str]:
    """The columns that look like IDs, and that the user gave no other role."""
    if table.variables_in_rows:
        return []  # a gene may be called ID
    # Numbers with one slip in them are text without repeats, but not IDs.
    faulty = [n for n in table.faults if n in table.frame and not named_like_id(n)]
    frame = table.frame.drop(columns=faulty)
    # Nor do many codes, such as those of sites, make an ID if some repeat.
    for name in text_columns(frame):
        cells = frame[name].dropna()
        repeated = not (named_like_id(name) or cells.is_unique)
        if repeated and not has_words(cells):
            frame = frame.drop(columns=name)
    found = find_identifiers(frame)
    return [name for name in found if request.role(name, True) is Role.UNIT]


def set_aside(table: Table, ids: list[str], request: Request) -> None:
    """Make an ID the index, and leave out the rest, unless the formula names them."""
    index = _index_from(table.frame, ids)
    if request.group in table.frame:
        note_repeats(table, table.frame[ids], table.frame[request.group])
    if ids:
        table.note(f"left out as row numbers or IDs: {every(ids)}.")
    table.frame = table.frame.drop(columns=[n for n in ids if n not in request.wanted])
    if index is not None and index.name not in request.wanted:
        table.frame.index = index


def _index_from(frame: pd.DataFrame, ids: list[str]) -> pd.Index | None:
    """The first ID that tells the rows apart and is not just a row number."""
    for name in ids:
        column = frame[name]
        own_name = named_like_id(name) and not is_row_names(name)
        informative = own_name or column.dtype.kind == "O"
        if informative and column.is_unique and not column.hasnans:
            index: pd.Index = pd.Index(column)
            return index.rename(None if is_row_names(name) else name)
    return None


def note_repeats(table: Table, ids: pd.DataFrame, labels: pd.Series) -> None:
    """An ID that is left out would take with it the only sign that rows are related."""
    for name in ids.columns:
        if is_row_names(name) and ids[name].dtype.kind != "O":
            continue  # each file's row numbers start again
        known = pd.DataFrame({"id": ids[name].array, "label": labels.array}).dropna()
        twice = (known["id"].value_counts() == 2).all()
        if len(known) and twice and not known.duplicated().any():
            table.note(
                f"each {name!r} is in two groups. If it names the same subject, the "
                "rows are paired: give it as --pairs, or in Python as keep and pairs."
            )
        elif repeats := known["id"].duplicated().sum():
            table.note(
                f"{name!r} repeats an earlier value in {repeats:,} of the rows. Tests "
                "take rows to be independent, unless they are given as pairs."
            )
