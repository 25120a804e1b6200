"""Match a table with variables in rows to the sheet that describes its samples."""

import pandas as pd

from .cells import check_totals, convert_text
from .identifiers import find_counters, is_row_names
from .labels import match_key
from .table import ROW_NAMES, Table, listing, require_columns, text_columns


def match_samples(
    data: Table, sheet: Table, group: str | None, needed: list[str]
) -> None:
    """Cut both tables to the samples that they share, in the sheet's order."""
    headers = {match_key(name): name for name in data.frame.columns}
    if len(headers) < data.frame.shape[1]:  # "1" and "01" are both in use
        headers = {name: name for name in data.frame.columns}
    matches = sheet.frame.map(lambda cell: headers.get(match_key(cell)))
    key = str(matches.nunique().idxmax())
    names = matches[key].dropna()
    if names.nunique() < 2:
        raise sheet.error(
            f"no column lists the samples of {data.source} "
            f"({listing(data.frame.columns, 3)}); name them alike in both files."
        )
    if len(repeated := names[names.duplicated()]):
        problem = f"sample {repeated.iloc[0]!r} is listed twice; delete one row."
        raise sheet.error(problem, repeated.index[0])
    if len(absent := sheet.frame[key].drop(names.index)):
        sheet.note(f"left out samples not in {data.source}: {listing(absent)}.")

    check_totals(data)
    others = data.frame.drop(columns=list(names))
    variables = _variable_names(data, others)
    if len(unmatched := others.columns.drop(str(variables.name))):
        data.note(f"left out columns not in {sheet.source}: {listing(unmatched)}.")
    data.frame = data.frame.drop(columns=others.columns)
    _require_numbers(data)
    data.frame = data.frame.set_axis(variables.tolist())

    columns = sheet.frame.columns
    # A covariate may also be one of the variables.
    own = [name for name in needed if name == group or name not in data.frame.index]
    require_columns(sheet.source, own, columns)
    wanted = [c for c in columns if c in own or (group is None and c != key)]
    wanted = [c for c in wanted if not is_row_names(c)]
    if unused := [c for c in columns if c not in (*wanted, key, ROW_NAMES)]:
        sheet.note(f"left out the columns {listing(unused)}.")
    if clashes := [name for name in wanted if name in data.frame.index]:
        raise sheet.error(f"{listing(clashes)} is also a variable; rename the column.")
    data.frame = data.frame[list(names)]
    sheet.frame = sheet.frame.loc[names.index, wanted]


def _variable_names(data: Table, others: pd.DataFrame) -> pd.Series:
    if others.columns.empty:
        raise data.error("no column names the variables; add one on the left.")
    # Prefer real names to the row numbers that pandas or R put before them.
    first = others.iloc[:, :1]
    numbered = is_row_names(first.columns[0]) and find_counters(first)
    column = others.iloc[:, 1 if numbered and text_columns(others.iloc[:, 1:2]) else 0]
    names = column.astype(str).where(column.notna(), "").str.strip()
    if len(unnamed := names.index[names == ""]):
        raise data.error("the variable has no name; name or delete it.", unnamed[0])
    if len(repeated := names[names.duplicated()]):
        raise data.error(
            f"more than one row is named {listing(repeated.unique())}; "
            "rename or merge them.",
            repeated.index[0],
        )
    return names


def _require_numbers(data: Table) -> None:
    convert_text(data, ())
    for name in text_columns(data.frame):
        raise data.error(f"sample {name!r} holds text; variables must be numbers.")


def join_transposed(data: Table, sheet: Table) -> None:
    """Turn variables into columns, after the sheet's, whose rows they follow."""
    values = data.frame.T
    data.frame = pd.concat([sheet.frame.set_axis(values.index), values], axis=1)
    data.source = f"{data.source}, {sheet.source}"
    data.notes += sheet.notes
