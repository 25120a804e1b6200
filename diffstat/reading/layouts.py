"""Bring each of the three layouts to one row per sample."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from .cells import check_totals, convert_text, note_missing_codes
from .files import load
from .identifiers import find_identifiers, is_row_names, named_like_id
from .labels import check_spellings, match_key, pick_levels
from .sample_sheet import join_transposed, match_samples
from .table import Table, listing, require_columns, text_columns

FilePath = str | os.PathLike[str]


def read_table(
    path_or_paths: FilePath | Iterable[FilePath],
    *more_paths: FilePath,
    group: str | None = None,
    samples: FilePath | None = None,
    levels: Sequence[object] | None = None,
    keep: str | Iterable[str] = (),
    drop: str | Iterable[str] = (),
    formula: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read CSV, TSV, gzip, xlsx or Parquet files into one row per sample.

    Parameters
    ----------
    path_or_paths, *more_paths : path or list of paths
        One table, or one table per group. Several tables are aligned by column
        name and labelled by file name, in the order given.
    group : str, optional
        The label column. With one table per group it names the column to make,
        by default ``"group"``.
    samples : path, optional
        A sample sheet, for a table with variables in rows. Its `group` and `keep`
        columns join the result, or all its columns if `group` is None.
    levels : (reference, other), optional
        The two labels to keep. The label column is categorical in this order.
        Text also matches numeric and boolean labels.
    keep : str or list of str, optional
        Columns that must stay even if they look like IDs, such as a pairing ID.
    drop : str or list of str, optional
        Columns, or variables in rows, to leave out.
    formula : str, optional
        A formula whose columns are kept like those in `keep`.
    sheet : str or int, optional
        The worksheet of the data, by name or position from 0. By default, the
        largest.
    decimal : {".", ","}, optional
        The decimal mark, by default found from the numbers. Giving it also
        allows thousands separators.
    encoding : str, optional
        For text that is not UTF-8, UTF-16 with a byte-order mark or Windows-1252.

    Returns
    -------
    pandas.DataFrame
        Row numbers and IDs become the index or are left out. ``attrs["notes"]``
        lists, in sentences, what was left out or interpreted.

    Raises
    ------
    ValueError
        If a file is malformed or ambiguous. The message names the place.
    OSError
        If a file cannot be opened.
    """
    if isinstance(path_or_paths, str | os.PathLike):
        path_or_paths = [path_or_paths]
    paths = [Path(path).expanduser() for path in (*path_or_paths, *more_paths)]
    if len(paths) > 1 and group is None:
        group = "group"
    keep = [keep] if isinstance(keep, str) else list(keep)
    needed = list(dict.fromkeys(keep if group is None else [group, *keep]))
    if not paths or (samples is not None and len(paths) > 1):
        raise ValueError("Give one table, one per group, or one with a sample sheet.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    if levels is not None:
        if isinstance(levels, str) or len(levels) != 2:
            raise ValueError(f"levels must be (reference, other), not {levels!r}.")
        if match_key(levels[0]) == match_key(levels[1]):
            raise ValueError(f"levels must be two different labels, not {levels!r}.")
        if group is None:
            raise ValueError("levels needs group, the column that holds the labels.")
        levels = list(levels)

    tables = [load(path, sheet, decimal, encoding) for path in paths]
    table = tables[0]
    if samples is not None:
        sample_sheet = load(Path(samples).expanduser(), None, decimal, encoding)
    if formula:
        described = table if samples is None else sample_sheet
        needed += _mentioned(formula, described.frame.columns.difference(needed))
    drop = [drop] if isinstance(drop, str) else list(drop)
    if drop:
        drop = _drop_columns(tables, drop, needed, strict=samples is None)
    if samples is not None:
        match_samples(table, sample_sheet, group, needed)
        _convert(sample_sheet, group)
        check_spellings(sample_sheet, group, levels)
        join_transposed(table, sample_sheet)
        _drop_columns([table], drop, needed, strict=True)
    elif len(tables) > 1 and group is not None:
        table = _stack(tables, _file_labels(paths), group, needed)
    else:
        require_columns(table.source, needed, table.frame.columns)
        _tidy(table, group)
        ids = [name for name in find_identifiers(table.frame) if name not in needed]
        index = _index_from(table.frame, ids)
        if group is not None:
            _note_pairs(table, ids, group)
        _leave_out_ids(table, ids)
        check_spellings(table, group, levels)
        table.frame.index = index

    if group is not None and levels is not None:
        pick_levels(table, group, levels)
    return _finish(table, needed)


def _mentioned(formula: str, columns: pd.Index) -> list[str]:
    return [
        name
        for name in columns
        if name in formula
        and re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", formula)
    ]


def _drop_columns(
    tables: list[Table], names: list[str], needed: list[str], strict: bool
) -> list[str]:
    """Drop columns before their cells are checked; return the names that none has."""
    if clashes := [name for name in names if name in needed]:
        raise ValueError(f"{listing(clashes)} cannot be both used and dropped.")
    absent = [name for name in names if not any(name in t.frame for t in tables)]
    if strict:
        require_columns(tables[0].source, absent, tables[0].frame.columns)
    for table in tables:
        table.frame = table.frame.drop(columns=names, errors="ignore")
    return absent


def _tidy(table: Table, group: str | None) -> None:
    check_totals(table)
    _convert(table, group)
    empty = table.frame.isna().all(axis=1)
    if empty.any():
        lines = listing(table.frame.index[empty])
        table.note(f"left out for having no values: {table.unit} {lines}.")
        table.frame = table.frame[~empty]
    if table.frame.empty:
        raise table.error("every value is missing; check the file.")


def _convert(table: Table, group: str | None) -> None:
    text = text_columns(table.frame)
    convert_text(table, {n for n in text if n == group or named_like_id(n)})
    if group in table.frame and (unlabelled := table.frame[group].isna().sum()):
        table.note(f"{group!r} is missing in {unlabelled:,} of the rows.")


def _index_from(frame: pd.DataFrame, ids: list[str]) -> pd.Index:
    """Take the first ID that tells the rows apart and is not just a row number."""
    for name in ids:
        column = frame[name]
        own_name = named_like_id(name) and not is_row_names(name)
        informative = own_name or column.dtype.kind == "O"
        if informative and column.is_unique and not column.hasnans:
            index: pd.Index = pd.Index(column)
            return index.rename(None if is_row_names(name) else name)
    return pd.RangeIndex(len(frame))


def _note_pairs(table: Table, ids: list[str], group: str) -> None:
    """An ID that is left out would take with it the only sign that rows are related."""
    for name in ids:
        known = table.frame[[name, group]].dropna()
        twice = (known[name].value_counts() == 2).all()
        if len(known) and twice and not known.duplicated().any():
            table.note(
                f"each {name!r} is in two groups. If it names the same subject, the "
                "rows are paired: give it as --pairs, or in Python as keep and pairs."
            )
        elif repeats := known[name].duplicated().sum():
            table.note(
                f"{name!r} repeats an earlier value in {repeats:,} of the rows. Tests "
                "take rows to be independent, unless they are given as pairs."
            )


def _leave_out_ids(table: Table, ids: list[str]) -> None:
    if ids:
        table.note(f"left out as row numbers or IDs: {listing(ids)}.")
        table.frame = table.frame.drop(columns=ids)


def _finish(table: Table, needed: Collection[str]) -> pd.DataFrame:
    frame = table.frame
    empty = frame.columns[frame.isna().all()].difference(list(needed), sort=False)
    if len(empty):
        table.note(f"left out as empty: {listing(empty)}.")
    note_missing_codes(table)
    frame = frame.drop(columns=empty).copy()
    if frame.columns.empty:
        raise table.error("no variables remain; check the delimiter and the header.")
    if frame.index.name is None and frame.index.dtype.kind == "i":
        frame.index = pd.RangeIndex(len(frame))
    frame.attrs = {"notes": table.notes}
    return frame


def _file_labels(paths: list[Path]) -> list[str]:
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    folders = [path.absolute().parent.name for path in paths]
    for labels in (stems, folders):
        if len(set(labels)) == len(paths):
            return labels
    raise ValueError(f"Groups are named after files, so rename {listing(paths)} apart.")


def _stack(
    tables: list[Table], labels: list[str], group: str, needed: list[str]
) -> Table:
    """Put one table per group under each other."""
    ids: dict[str, bool] = {}
    for table in tables:
        _tidy(table, group)
        if group in table.frame:
            if table.frame[group].nunique() > 1:
                raise table.error(
                    f"column {group!r} holds several labels, but each file is one "
                    "group; set group to a new name."
                )
            table.note(f"replaced column {group!r} with the file's name.")
            table.frame = table.frame.drop(columns=group)
        found = set(find_identifiers(table.frame)).difference(needed)
        # A small file can make any column look like an ID, so all must agree.
        for name in table.frame.columns.tolist():
            ids[name] = ids.get(name, True) and name in found
    id_names = [name for name, is_id in ids.items() if is_id]
    for table in tables:
        check_spellings(table, group, None)
    for table in tables[1:]:
        _check_alike(tables[0], table, id_names)

    frames = [table.frame for table in tables]
    frame = pd.concat(frames, ignore_index=True).infer_objects()
    codes = np.repeat(range(len(frames)), [len(part) for part in frames])
    label = pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels)), name=group)
    stacked = Table(
        ", ".join(table.source for table in tables),
        pd.concat([label, frame], axis=1).set_axis(_index_from(frame, id_names)),
        notes=[note for table in tables for note in table.notes],
    )
    require_columns(stacked.source, needed, stacked.frame.columns)
    _leave_out_ids(stacked, id_names)
    return stacked


def _check_alike(first: Table, second: Table, ids: list[str]) -> None:
    pairs = [(first, second), (second, first)]
    mismatches = []
    for one, other in pairs:
        extra = one.frame.columns.difference([*other.frame, *ids], sort=False)
        if len(extra):
            mismatches.append(f"only {one.source} has {listing(extra, 10)}")
    if mismatches:
        raise ValueError(
            f"The columns differ: {'; '.join(mismatches)}. Rename or delete them."
        )
    for one, other in pairs:
        for name in text_columns(one.frame):
            if name in ids or named_like_id(name):
                continue
            column = other.frame[name]
            if column.dtype.kind in "iuf" and column.notna().any():
                raise one.error(
                    f"column {name!r} holds text, but numbers in {other.source}; "
                    "make them alike."
                )
