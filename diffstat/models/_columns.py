"""Decide which variables and covariates can be analysed."""

import re
from typing import Any

import numpy as np
import pandas as pd

from diffstat._arrays import basis, grams_on, nonzero, pieces
from diffstat._typing import Array, Mask
from diffstat._words import listing
from diffstat.study import Study
from diffstat.study.adjusted import Adjusted

_LEVEL = re.compile(r"\[T\..*?\](?=:|$)")  # as in site[T.Oslo]


def is_constant(X: Array, rows: Mask | None = None) -> Mask:
    """Which columns have one value, up to rounding, among their available ones."""
    low, high = np.empty((2, X.shape[1]))
    for part in pieces(X.shape[1], len(X)):
        block = X[:, part] if rows is None else X.T[part].compress(rows, axis=1).T
        low[part] = np.fmin.reduce(block, axis=0, initial=np.inf)
        high[part] = np.fmax.reduce(block, axis=0, initial=-np.inf)
    return high - low <= 1e-15 * np.maximum(np.abs(low), np.abs(high))


def is_explained(X: Array, Z: Array) -> Mask:
    """Which complete columns are linear functions of the covariates."""
    if not Z.size:
        return np.zeros(X.shape[1], bool)
    return Adjusted(X, Z).spread == 0


def _tolerance(rows: Any, ones: Any, unpaired: bool) -> Any:
    """With less of the labels' sum of squares left, the groups are given away."""
    return 1e-3 * (ones * (rows - ones) / nonzero(rows) if unpaired else rows)


def _determine_on(present: Mask, directions: Array, y: Mask, unpaired: bool) -> Mask:
    """On each column's rows, whether the directions all but explain the labels."""
    grams = grams_on(present, np.column_stack([y, directions]))
    rows, ones, overlap = present.sum(axis=0), grams[:, 0, 0], grams[:, 0, 1:]
    inverses = np.linalg.pinv(grams[:, 1:, 1:], 1e-12, hermitian=True)
    left = ones - np.einsum("jk,jkl,jl->j", overlap, inverses, overlap)
    return np.maximum(left, 0) < _tolerance(rows, ones, unpaired)


def is_confounded(study: Study) -> Mask:
    """Which variables have values only where the covariates give the group away."""
    confounded = np.zeros(study.X.shape[1], bool)
    if study.Z.size:
        X, Z = study.contrasts()
        y, unpaired = study.y[study.exchange.rows], study.exchange.intercept
        directions = basis(Z, unpaired)
        for part in pieces(X.shape[1], len(X)):
            present = ~np.isnan(X[:, part])
            if not present.all():  # on all the rows, refuse_confounded has decided
                confounded[part] = _determine_on(present, directions, y, unpaired)
    return confounded


def _needed(Z: Array, y: Mask, room: float) -> Mask:
    """The columns that remain after dropping, last first, all that the fit can spare.

    Dropping column j adds ``coef[j]**2 / inverse[j, j]`` to the squared residuals,
    which may grow by ``room``. The fit is updated each time, and never made again.
    """
    Z = Z / nonzero(np.linalg.norm(Z, axis=0))
    ridge = 1e-9 * np.eye(Z.shape[1])  # the columns may be collinear
    inverse = np.linalg.inv(Z.T @ Z + ridge)
    coef, needed = inverse @ (Z.T @ y), np.ones(Z.shape[1], bool)
    for j in reversed(range(Z.shape[1])):
        if (cost := coef[j] ** 2 / inverse[j, j]) < room:
            needed[j], room = False, room - cost
            shares = inverse[:j, j] / inverse[j, j]
            coef[:j] -= shares * coef[j]
            inverse[:j, :j] -= np.outer(shares, inverse[j, :j])
    return needed


def refuse_confounded(study: Study, names: "pd.Index[Any]", label: str) -> None:
    """Covariates that give the group away leave no comparison to make."""
    Z = study.exchange.contrasts(study.Z)
    y, unpaired = study.y[study.exchange.rows], study.exchange.intercept
    directions = basis(Z, unpaired)
    left = y - directions @ (directions.T @ y)
    room = _tolerance(len(y), y.sum(), unpaired) - left @ left
    if room <= 0:
        return
    needed = _needed(Z - unpaired * Z.mean(axis=0), y, room)
    # A category is named once, not level by level.
    culprits = dict.fromkeys(repr(_LEVEL.sub("", str(name))) for name in names[needed])
    numbered = any(re.search(r"\[T\.-?\d+\]", str(name)) for name in names[needed])
    raise ValueError(
        f"the covariate {listing(culprits)} is confounded with "
        f"{label!r}: it tells which group a row is in, so a difference between the "
        "groups cannot be told from its effect. Leave it out."
        + " Its numbers were taken as categories; if they are amounts, a formula with "
        "the name inside I() gives a slope." * numbered
    )
