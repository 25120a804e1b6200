"""The file's tables, and the shape of each of its arrays.

An axis is named by a letter: ``k`` parameters, ``p`` variables, ``g`` groups, ``q``
columns of covariates, ``s`` scores of the null's grid, ``a`` penalties and ``m`` knots.
``*`` is any length.
"""

from typing import Any, NamedTuple

import numpy as np

from diffstat._typing import Array
from diffstat.estimators.base import Estimate
from diffstat.inference.calibration import Calibration
from diffstat.inference.record import Inference
from diffstat.record.fit import NODE_COLUMNS
from diffstat.record.layout import Layout
from diffstat.tuning.rules import Tuning
from diffstat.tuning.stability import Stability

Tables = dict[str, dict[str, Array]]


class Column(NamedTuple):
    """A column of one of the file's tables, and the attribute that it fills."""

    table: str
    name: str
    axes: str
    record: type
    attribute: str
    optional: bool = False
    dtype: str = "<f8"


# The tables' and columns' names are in users' files, and never change.
COLUMNS = (
    Column("parameters", "estimate", "k", Estimate, "params"),
    Column("parameters", "values", "gk", Estimate, "values"),
    Column("parameters", "std_err", "k", Inference, "bse"),
    Column("parameters", "freedom", "k", Inference, "freedom", True),
    Column("parameters", "spread", "k", Inference, "spread", True),
    Column("parameters", "far_estimate", "k", Inference, "far_params", True),
    Column("parameters", "far_std_err", "k", Inference, "far_bse", True),
    Column("parameters", "pvalue", "k", Calibration, "pvalues"),
    Column("parameters", "qvalue", "k", Calibration, "qvalues"),
    Column("parameters", "bounded", "k", Calibration, "bounded", dtype="bool"),
    Column("parameters", "borderline", "k", Calibration, "borderline", dtype="bool"),
    Column("parameters", "frequency", "k", Stability, "frequencies"),
    Column("variables", "diagonal", "p", Estimate, "diagonal", True),
    Column("variables", "scale", "p", Estimate, "scale", True),
    Column("null", "score", "s", Calibration, "grid"),
    Column("null", "tail", "s", Calibration, "tail"),
    Column("path", "alpha", "a", Tuning, "alphas", True),
    Column("path", "criterion", "a", Tuning, "criterion", True),
    Column("path", "std_err", "a", Tuning, "standard_error", True),
)
_AXES = {
    **{f"tables/{column.table}/{column.name}": column.axes for column in COLUMNS},
    **{f"tables/nodes/{name}": "p" for name in NODE_COLUMNS},
    "classifier/centre": "p",
    "classifier/slopes": "p",
    "classifier/covariate_slopes": "q",
    "classifier/adjustment": "qp",
    "classifier/precisions/0": "pp",
    "classifier/precisions/1": "pp",
    "classifier/shared": "pp",
    "classifier/difference": "pp",
    "classifier/margins/knots": "*m",
    "classifier/margins/scores": "*m",
    "classifier/margins/centre": "gp",
    "classifier/margins/adjustment": "gqp",
    "classifier/margins/scale": "gp",
    "plan/spread": "g*",
}
_DTYPES = {f"tables/{column.table}/{column.name}": column.dtype for column in COLUMNS}


def tables_of(*records: object) -> Tables:
    """The columns that these records hold."""
    tables: Tables = {}
    by_class = {type(record): record for record in records}
    for column in COLUMNS:
        if column.record in by_class:
            array = getattr(by_class[column.record], column.attribute)
            if array is not None:
                tables.setdefault(column.table, {})[column.name] = array
    return tables


def take_arrays(record: type, tables: Tables) -> dict[str, Any]:
    """Remove the columns that fill a record, and give them by attribute."""
    return {
        column.attribute: tables.get(column.table, {}).pop(column.name, None)
        if column.optional
        else tables[column.table].pop(column.name)
        for column in COLUMNS
        if column.record is record
    }


def check_arrays(arrays: dict[str, Any], layout: Layout) -> None:
    """Refuse an array, given under its path, that does not match the rest."""
    sizes = {"k": layout.count, "p": len(layout.variables), "g": len(layout.levels)}
    for path, array in arrays.items():
        if path.startswith("coder/"):
            axes = "**" if path.endswith("/coding") else "*"
        elif not (axes := _AXES.get(path, "")):
            raise ValueError(f"{path} is unknown")
        if array.dtype != (dtype := np.dtype(_DTYPES.get(path, "<f8"))):
            raise ValueError(f"{path} holds {array.dtype}, not {dtype}")
        if array.ndim != len(axes) or any(
            axis != "*" and sizes.setdefault(axis, size) != size
            for axis, size in zip(axes, array.shape, strict=True)
        ):
            raise ValueError(f"{path} has the wrong shape, {array.shape}")
