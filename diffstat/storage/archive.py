"""The file itself: a zip of one JSON header, and of the arrays that it names."""

import json
import os
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

from diffstat._files import replacing
from diffstat._version import __version__
from diffstat.record.fit import Fit
from diffstat.storage.header import VERSION, fit_of, header_of
from diffstat.storage.migration import upgrade
from diffstat.storage.tables import check_arrays, member_for

_HEADER = "diffstat.json"


def write(fit: Fit, path: str | os.PathLike[str]) -> None:
    """Save a fit; see `Results.save`."""
    arrays: dict[str, Any] = {}
    plain = _name_arrays(header_of(fit), arrays)
    check_arrays(arrays, fit.layout)
    document = {"format_version": VERSION, "written_by": __version__, **plain}
    with (
        replacing(path) as file,
        zipfile.ZipFile(file, "w", compresslevel=1) as archive,
    ):
        with _create(archive, _HEADER, deflate=True) as member:
            member.write(json.dumps(document, indent=1, allow_nan=False).encode())
        for where, array in arrays.items():
            name, large = member_for(where), array.nbytes > 2**30
            with _create(archive, name, _compresses(array), large) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read(path: str | os.PathLike[str]) -> Fit:
    """Open a file of any format so far; see `diffstat.load`."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive)
        # Damage shows as almost any error from zipfile, zlib, json or NumPy.
        except Exception as error:
            reason = str(error) or repr(error)
            if isinstance(error, zipfile.BadZipFile):
                reason = "it is truncated or damaged, or is not a file of saved results"
            if isinstance(error, KeyError):
                reason = f"{error} is missing"
            raise ValueError(f"cannot load {path}: {reason}") from error


def _read(archive: zipfile.ZipFile) -> Fit:
    if _HEADER not in archive.namelist():
        raise ValueError("it is not a file of saved results")
    document = json.loads(archive.read(_HEADER))
    version = isinstance(document, dict) and document.pop("format_version", None)
    if type(version) is not int or version < 1:
        raise ValueError(f"{_HEADER} has no format_version")
    if version > VERSION:
        raise ValueError(
            f"it is in the newer format {version}, and diffstat {__version__} reads up "
            f"to format {VERSION}; upgrade diffstat"
        )
    del document["written_by"]
    unread = set(archive.namelist()) - {_HEADER}

    def fetch(value: Any, where: str) -> Any:
        if value != member_for(where) or value not in unread:
            return value
        unread.remove(value)
        with archive.open(value) as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            member.read()  # the checksum is compared only at the end
        return array

    if version < VERSION:
        document = upgrade(_map_leaves(fetch, document, separator="."), version)
    else:
        document = _map_leaves(fetch, document)
    fit = fit_of(document)
    if unread:
        raise ValueError(f"the member {min(unread)!r} is unknown")
    arrays: dict[str, Any] = {}
    _name_arrays(document, arrays)
    check_arrays(arrays, fit.layout)
    return fit


def _map_leaves(
    change: Callable[[Any, str], Any], value: Any, where: str = "", separator: str = "/"
) -> Any:
    """A copy of nested lists and dicts, with each leaf changed by its path."""

    def inner(key: object, part: Any) -> Any:
        path = f"{where}{separator}{key}" if where else str(key)
        return _map_leaves(change, part, path, separator)

    if isinstance(value, dict):
        return {key: inner(key, part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [inner(key, part) for key, part in enumerate(value)]
    return change(value, where)


def _name_arrays(document: Any, arrays: dict[str, Any]) -> Any:
    """The document with members' names for its arrays, which go into ``arrays``."""

    def name(value: Any, where: str) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        arrays[where] = value
        return member_for(where)

    return _map_leaves(name, document)


def _create(
    archive: zipfile.ZipFile, name: str, deflate: bool, large: bool = False
) -> IO[bytes]:
    archive.compression = zipfile.ZIP_DEFLATED if deflate else zipfile.ZIP_STORED
    # A member opened by name has a fixed date, so equal results give equal files.
    return archive.open(name, "w", force_zip64=large)


def _compresses(array: Any) -> bool:
    """Whether a sample halves. Deflating other floats is slow, and gains little."""
    sample = array.flat[:: array.size // 4096 + 1].tobytes()
    return len(zlib.compress(sample, 1)) < len(sample) / 2
