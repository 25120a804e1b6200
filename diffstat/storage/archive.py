"""The file itself: a zip of one JSON document and its arrays."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

from diffstat import __version__
from diffstat._files import replacing
from diffstat.results.results import Results
from diffstat.storage.codecs import Store, require
from diffstat.storage.contents import Contents
from diffstat.storage.schema import RESULTS, VERSION

_DOCUMENT = "diffstat.json"


def save(results: Results, path: str | os.PathLike[str]) -> None:
    """Write the file; see `Results.save`."""
    contents = Contents.of(results)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        store = Store(archive)
        document = {
            "format_version": VERSION,
            "written_by": __version__,
            "results": RESULTS.write(contents, store, "results"),
        }
        with store.create(_DOCUMENT) as member:
            member.write(json.dumps(document, indent=1, allow_nan=False).encode())


def load(path: str | os.PathLike[str]) -> Results:
    """Read results that `Results.save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Results
        Of the class that was saved. Its ``model`` has the labels but no rows, so it
        cannot be fitted again, and ``predict`` must be given rows.

    Raises
    ------
    ValueError
        If the file is of another kind, is damaged, or is in a newer format.
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(Store(archive))
        # Damage shows as almost any error from zipfile, zlib, json, ast or NumPy.
        except Exception as error:
            reason = str(error) or repr(error)
            if isinstance(error, zipfile.BadZipFile):
                reason = "it is truncated or damaged, or is not a file of saved results"
            raise ValueError(f"cannot load {path}: {reason}") from error


def _read(store: Store) -> Results:
    names = set(store.archive.namelist())
    require(_DOCUMENT in names, "it", "is not a file of saved results")
    with store.open(_DOCUMENT) as member:
        document: Any = json.load(member)
    version = document.get("format_version") if isinstance(document, dict) else None
    require(type(version) is int and version > 0, _DOCUMENT, "has no format_version")
    if document["format_version"] > VERSION:
        raise ValueError(
            f"it is in the newer format {version}, and diffstat {__version__} reads up "
            f"to format {VERSION}; upgrade diffstat"
        )
    parts = ["format_version", "results", "written_by"]
    require(sorted(document) == parts, _DOCUMENT, f"must have just the fields {parts}")
    if version == 1:
        document["results"]["settings"] = []
    contents: Contents = RESULTS.read(document["results"], store, "results")
    for name in sorted(names - store.members):
        raise ValueError(f"the member {name!r} is unknown")
    return contents.results()
