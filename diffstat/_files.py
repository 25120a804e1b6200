"""Write a file so that a failure part-way leaves the old one as it was."""

import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file, which takes the place of ``path`` once it is whole.

    A pipe or a device stays in place, and is sent the whole file.
    """
    target = Path(path).expanduser()
    try:
        with _sent_to(target) if is_stream(target) else _moved_to(target) as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def is_stream(path: Path) -> bool:
    """Whether this is a pipe, a device or an output that the process has open."""
    is_special = path.exists() and not (path.is_file() or path.is_dir())
    return is_special or _descriptor(path) is not None


def _descriptor(path: Path) -> int | None:
    """The open file behind a name such as /dev/stdout or /dev/fd/3, if there is one."""
    for number in [int(path.name)] if path.name.isdecimal() else [1, 2]:
        with suppress(OSError, OverflowError):
            if os.path.samestat(path.stat(), os.fstat(number)):
                return number
    return None


@contextmanager
def _sent_to(target: Path) -> Iterator[BinaryIO]:
    # Opening a redirected output anew would empty it, and lose its position.
    number = _descriptor(target)
    with (
        open(target if number is None else os.dup(number), "wb") as stream,
        tempfile.TemporaryFile() as draft,  # a zip is written with seeks
    ):
        yield draft
        if number == 1 and sys.stdout:
            sys.stdout.flush()  # what was printed before comes first
        draft.seek(0)
        shutil.copyfileobj(draft, stream)


@contextmanager
def _moved_to(target: Path) -> Iterator[BinaryIO]:
    target = target.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)  # a private file stays private
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
