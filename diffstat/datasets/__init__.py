"""Two real data sets to try things on. README.md here gives their credits."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["NAMES", "load", "path"]

NAMES = ("wdbc", "parkinson")


def load(name: str) -> pd.DataFrame:
    """Load a bundled table, whose label column is ``group``.

    Parameters
    ----------
    name : {"wdbc", "parkinson"}
        ``"wdbc"`` has 30 measures of cell nuclei in 357 benign and 212 malignant breast
        tumours (Wolberg, Street and Mangasarian, doi:10.24432/C5DW2B). ``"parkinson"``
        has ``gender`` and 750 speech measures of 188 patients and 64 controls (Sakar
        and others, doi:10.24432/C5MS4X). Both are licensed CC BY 4.0.

    Returns
    -------
    pandas.DataFrame
    """
    import pandas as pd

    return pd.read_csv(path(name)).copy()  # a copy is one block, which is quicker


def path(name: str) -> Path:
    """The gzipped CSV file of a bundled table.

    Parameters
    ----------
    name : {"wdbc", "parkinson"}

    Returns
    -------
    pathlib.Path
    """
    if name not in NAMES:
        raise ValueError(f"there is no data set {name!r}; choose from {NAMES}")
    return Path(__file__).with_name(f"{name}.csv.gz")
