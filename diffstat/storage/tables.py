"""The name of each array in the file, and the shape that it must have.

An axis is named by a letter: ``k`` parameters, ``p`` variables, ``g`` groups, ``q``
columns of covariates, ``s`` scores of the null's grid, ``a`` penalties, ``m`` knots,
``c`` measures of centrality and ``3`` itself. ``e`` is the parameters that an estimate
lists, which are all unless it gives their places. ``*`` is any length.
"""

from typing import Any

import numpy as np

from diffstat.record.layout import Layout

# By the array's path in the header: its table and column, which never change, and axes.
COLUMNS = {
    "estimate/places": ("parameters/place", "e"),
    "estimate/params": ("parameters/estimate", "e"),
    "estimate/values": ("parameters/values", "ge"),
    "estimate/diagonal": ("variables/diagonal", "p"),
    "estimate/scale": ("variables/scale", "p"),
    "inference/bse": ("parameters/std_err", "k"),
    "inference/statistic": ("parameters/statistic", "k"),
    "inference/freedom": ("parameters/freedom", "k"),
    "inference/spread": ("parameters/spread", "k"),
    "inference/far_params": ("parameters/far_estimate", "k"),
    "inference/far_bse": ("parameters/far_std_err", "k"),
    "inference/calibration/pvalues": ("parameters/pvalue", "k"),
    "inference/calibration/qvalues": ("parameters/qvalue", "k"),
    "inference/calibration/bounded": ("parameters/bounded", "k"),
    "inference/calibration/borderline": ("parameters/borderline", "k"),
    "inference/calibration/nodes": ("variables/node_test", "3p"),
    "inference/calibration/grid": ("null/score", "s"),
    "inference/calibration/tail": ("null/tail", "s"),
    "edges/values": ("edges/estimate", "gk"),
    "edges/errors": ("edges/std_err", "gk"),
    "centrality/values": ("centrality/values", "gcp"),
    "centrality/pvalues": ("centrality/pvalue", "cp"),
    "centrality/qvalues": ("centrality/qvalue", "cp"),
    "centrality/stability": ("centrality/stability", "gc"),
    "stability/frequencies": ("parameters/frequency", "k"),
    "tuning/alphas": ("path/alpha", "a"),
    "tuning/criterion": ("path/criterion", "a"),
    "tuning/standard_error": ("path/std_err", "a"),
}
_TYPES = {"bounded": "bool", "borderline": "bool", "places": "int64"}
# The other arrays, by how their paths end. One that is not listed is a vector.
_AXES: dict[str | tuple[str, ...], str] = {
    "classifier/centre": "p",
    "classifier/slopes": "p",
    "classifier/covariate_slopes": "q",
    "classifier/adjustment": "qp",
    "classifier/diagonals": "gp",
    ("precisions/0", "precisions/1", "shared", "difference"): "pp",
    ("precisions/0/diagonal", "precisions/1/diagonal"): "p",
    ("margins/knots", "margins/scores"): "*m",
    ("margins/centre", "margins/scale"): "gp",
    "margins/adjustment": "gqp",
    "plan/spread": "g*",
    "coding": "**",
    **{path: axes for path, (_, axes) in COLUMNS.items()},
}


def member_for(path: str) -> str:
    """The member of the archive that holds the array at this path of the header."""
    return f"{COLUMNS[path][0] if path in COLUMNS else path}.npy"


def check_arrays(arrays: dict[str, Any], layout: Layout) -> None:
    """Refuse an array, given under its path, that does not match the rest."""
    shared = {"k": layout.count, "p": len(layout.variables), "3": 3}
    if "estimate/places" not in arrays:
        shared["e"] = layout.count
    by_owner = {"": shared | {"g": len(layout.levels)}}
    for path, array in arrays.items():
        axes = next((axes for end, axes in _AXES.items() if path.endswith(end)), "*")
        contrast = path.split("/")[1] if path.startswith("contrasts/") else ""
        sizes = by_owner.setdefault(contrast, shared | {"g": 2})
        dtype = next((d for end, d in _TYPES.items() if path.endswith(end)), "float64")
        narrow = dtype == "float64" and axes[-1] in "ke" and array.dtype == "float32"
        if array.dtype != dtype and not narrow:
            raise ValueError(f"{path} holds {array.dtype}, not {dtype}")
        if array.ndim != len(axes) or any(
            axis != "*" and sizes.setdefault(axis, size) != size
            for axis, size in zip(axes, array.shape, strict=True)
        ):
            raise ValueError(f"{path} has the wrong shape, {array.shape}")
        if dtype == "int64" and np.diff(np.r_[-1, array, layout.count]).min() < 1:
            raise ValueError(f"{path} must be ascending places of parameters")
