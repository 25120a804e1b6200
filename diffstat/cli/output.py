"""Write a command's tables: checked before the work, and replaced in one step."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from diffstat._files import is_stream, replacing

if TYPE_CHECKING:
    import pandas as pd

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


def table_path(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    """An option's callback: the ending chooses the format."""
    if path and _ending(path) not in _SEPARATORS:
        raise click.BadParameter(
            f"the name must end in one of {', '.join(_SEPARATORS)}"
        )
    return path


def _pieces(table: "pd.DataFrame", ending: str) -> Iterator[str]:
    from diffstat.results.export import delimited, json_records

    separator = _SEPARATORS[ending]
    return delimited(table, separator) if separator else json_records(table)


def table_text(table: "pd.DataFrame", ending: str) -> str:
    """The columns as CSV, TSV or JSON records; text stays text in a spreadsheet."""
    return "".join(_pieces(table, ending))


def write_table(table: "pd.DataFrame", path: Path) -> None:
    """Write in the format that the path's ending names."""
    with replacing(path) as file:
        file.writelines(map(str.encode, _pieces(table, _ending(path))))
