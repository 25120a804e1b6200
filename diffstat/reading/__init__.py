"""Read the files that users have into one row per sample.

`formats` opens a file as a `Table`. `request` gives each column a role, and `cells`
reads it for that role. `stacking`, `transposed` and `sample_sheet` are the layouts.
`checks` then refuses what would mislead, in the columns that are in use.
"""

from .read import read_table, read_with_unit
from .request import Request

__all__ = ["Request", "read_table", "read_with_unit"]
