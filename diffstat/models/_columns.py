"""Decide which variables and covariates can be analysed."""

from typing import Any

import numpy as np
import pandas as pd

from diffstat._typing import Array, Mask
from diffstat._words import listing
from diffstat.sample import Sample, basis, residuals, squares


def refuse_matrix(X: Array) -> None:
    """A square, symmetric table is a summary of data, and would be misread as data."""
    if (
        2 < len(X) == X.shape[1]
        and (X.diagonal() > 0).all()
        and np.allclose(X, X.T, 1e-6, 0)
    ):
        kind = "correlation" if np.allclose(X.diagonal(), 1) else "covariance"
        raise ValueError(
            f"the data look like a {kind} matrix: they are square and symmetric. Pass "
            "the table that it was computed from, with one row to a sample, or see "
            "DiffNetwork.from_covariance."
        )


def is_constant(X: Array, rows: Mask | None = None) -> Mask:
    """Which columns have one value, up to rounding, among their available ones."""
    where = True if rows is None else rows[:, None]
    low = np.fmin.reduce(X, axis=0, where=where, initial=np.inf)
    high = np.fmax.reduce(X, axis=0, where=where, initial=-np.inf)
    flat: Mask = high - low <= 1e-15 * np.maximum(np.abs(low), np.abs(high))
    return flat


def is_explained(X: Array, Z: Array, intercept: bool = True) -> Mask:
    """Which complete columns are linear functions of the covariates."""
    explained = np.zeros(X.shape[1], bool)
    if Z.size:
        directions, step = basis(Z, intercept), 2**22 // len(X) + 1
        for k in range(0, X.shape[1], step):
            block = X[:, k : k + step] - intercept * X[0, k : k + step]
            explained[k : k + step] = squares(residuals(block, directions)) == 0
    return explained


def refuse_confounded(sample: Sample, names: "pd.Index[Any]", label: str) -> None:
    """Covariates that give the group away leave no comparison to make."""
    _, Z, rows = Sample(sample.Z, sample.y, sample.Z, sample.pairs).unrelated_rows()
    unpaired, y = sample.pairs is None, sample.y[rows].astype(float)[:, None]

    def determines(columns: Array) -> bool:
        left = squares(residuals(y, basis(columns, unpaired)))[0]
        return bool(left < 1e-3 * (y.var() * len(y) if unpaired else len(y)))

    if not determines(Z):
        return
    needed = list(range(len(names)))
    for j in reversed(range(len(names))):
        others = [k for k in needed if k != j]
        needed = others if determines(Z[:, others]) else needed
    raise ValueError(
        f"the covariate {listing([repr(names[j]) for j in needed])} is confounded with "
        f"{label!r}: it tells which group a row is in, so a difference between the "
        "groups cannot be told from its effect. Leave it out."
    )
