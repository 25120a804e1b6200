"""Write a command's tables: checked before the work, and replaced in one step."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from diffstat._files import is_stream, replacing

if TYPE_CHECKING:
    import pandas as pd

Command = Callable[..., None]

OUTPUT = click.Path(dir_okay=False, writable=True, readable=False, path_type=Path)
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".json": None}


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse a path that is an input, is given twice or cannot be written."""
    paths, inputs = [path for path in outputs if path], list(inputs)
    files = [path for path in paths if not is_stream(path)]
    if len({path.resolve() for path in files}) < len(files):
        raise click.UsageError("two outputs have the same path")
    for path in paths:
        if path.is_file() and any(path.samefile(source) for source in inputs):
            raise click.UsageError(f"{path} is an input, and would be overwritten")
    for path in files:
        try:
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise click.UsageError(
                f"cannot write {path}: {os.strerror(error.errno or 0)}"
            ) from error


def _ending(path: Path) -> str:
    """A pipe or a device gets CSV, unless its name asks for another format."""
    ending = path.suffix.lower()
    return ".csv" if ending not in _SEPARATORS and is_stream(path) else ending


def table_option(name: str, what: str) -> Callable[[Command], Command]:
    """An option that names a file for a table. Its ending chooses the format."""
    text = f"Write {what} to a .csv, .tsv or .json file."
    return click.option(name, type=OUTPUT, callback=_table_path, help=text)


def _table_path(_: Any, __: Any, path: Path | None) -> Path | None:
    if path and _ending(path) not in _SEPARATORS:
        endings = ", ".join(_SEPARATORS)
        raise click.BadParameter(f"the name must end in one of {endings}")
    return path


def _pieces(table: pd.DataFrame, ending: str) -> Iterator[str]:
    from diffstat.results.export import delimited, json_records

    separator = _SEPARATORS[ending]
    return delimited(table, separator) if separator else json_records(table)


def print_table(table: pd.DataFrame, ending: str) -> None:
    """The columns as CSV, TSV or JSON records; text stays text in a spreadsheet."""
    click.echo("".join(_pieces(table, ending)), nl=False)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write in the format that the path's ending names."""
    with replacing(path) as file:
        file.writelines(map(str.encode, _pieces(table, _ending(path))))
