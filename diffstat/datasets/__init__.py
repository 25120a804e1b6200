"""Two real data sets to try things on. README.md here gives their credits."""

from importlib.resources import files
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["NAMES", "load"]

NAMES = ("wdbc", "parkinson")


def load(name: str) -> "pd.DataFrame":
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

    if name not in NAMES:
        raise ValueError(f"there is no data set {name!r}; choose from {NAMES}")
    with files(__name__).joinpath(f"{name}.csv.gz").open("rb") as file:
        return pd.read_csv(file, compression="gzip").copy()  # a copy is one block
