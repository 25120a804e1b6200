"""The command line: arguments, files and exit codes. NumPy loads only when needed."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from diffstat._version import __version__
from diffstat.cli import analyse, compare, power, simulate, solvers

_SETTINGS = {"help_option_names": ["-h", "--help"], "show_default": True}


@click.group(context_settings=_SETTINGS)
@click.version_option(__version__, prog_name="diffstat")
def program() -> None:
    """What differs between two groups, and was there enough data to tell?

    \b
    Examples:
      diffstat network --example wdbc
      diffstat means study.csv --group arm --adjust age --out table.csv
    """


_OTHERS = [compare.command, power.power, simulate.command, solvers.command]
for _command in [*analyse.COMMANDS, *_OTHERS]:
    program.add_command(_command)


def _fail(message: object, status: int) -> NoReturn:
    click.echo(f"diffstat: {' '.join(str(message).split())}", err=True)
    sys.exit(status)


def _show_warning(message: object, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {message}", err=True)


def _print_any_name() -> None:
    """Files and pipes get UTF-8, as --out does; a terminal escapes what it lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command; any failure is one line on standard error."""
    _print_any_name()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            program.main(arguments, "diffstat", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        sys.exit(2)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted", 130)
    except BrokenPipeError:
        # The reader, such as head, has what it wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error, 1)
    except (ValueError, ImportError, MemoryError) as error:
        _fail(str(error) or "out of memory", 1)
