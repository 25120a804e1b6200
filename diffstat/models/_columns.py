"""Decide which variables and covariates can be analysed."""

from typing import Any

import numpy as np
import pandas as pd

from diffstat._typing import Array, Mask
from diffstat._words import listing
from diffstat.sample import Sample, basis, missing_patterns, residuals, squares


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


def _determine_group(Z: Array, y: Mask, unpaired: bool) -> bool:
    labels = y.astype(float)[:, None]
    left = squares(residuals(labels, basis(Z, unpaired)))[0]
    return bool(left < 1e-3 * len(y) * (labels.var() if unpaired else 1))


def is_confounded(sample: Sample) -> Mask:
    """Which variables have values only where the covariates give the group away."""
    confounded = np.zeros(sample.X.shape[1], bool)
    if sample.Z.size:
        X, Z, labelled = sample.unrelated_rows()
        y, unpaired = sample.y[labelled], sample.pairs is None
        for rows, columns in missing_patterns(X):
            confounded[columns] = len(y[rows]) > 0 and _determine_group(
                Z[rows], y[rows], unpaired
            )
    return confounded


def refuse_confounded(sample: Sample, names: "pd.Index[Any]", label: str) -> None:
    """Covariates that give the group away leave no comparison to make."""
    _, Z, rows = Sample(sample.Z, sample.y, sample.Z, sample.pairs).unrelated_rows()
    y, unpaired = sample.y[rows], sample.pairs is None
    if not _determine_group(Z, y, unpaired):
        return
    needed = list(range(len(names)))
    for j in reversed(range(len(names))):
        others = [k for k in needed if k != j]
        needed = others if _determine_group(Z[:, others], y, unpaired) else needed
    raise ValueError(
        f"the covariate {listing([repr(names[j]) for j in needed])} is confounded with "
        f"{label!r}: it tells which group a row is in, so a difference between the "
        "groups cannot be told from its effect. Leave it out."
    )
