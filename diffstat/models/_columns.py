"""Decide which variables and covariates can be analysed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from diffstat._arrays import basis, inverse_root, nonzero, pieces, rows_of
from diffstat._typing import Array, Mask
from diffstat._words import listing
from diffstat.models._rows import Levels
from diffstat.record.layout import Presence
from diffstat.study import Study
from diffstat.study.adjusted import Adjusted
from diffstat.study.clusters import Clustered, summing
from diffstat.study.least_squares import filled_by_fit
from diffstat.study.linear import LinearModel

# If covariates leave less of the labels' sum of squares, they give the groups away.
_LEAST_LEFT = 1e-3
_LEVEL = re.compile(r"\[T\..*?\](?=:|$)")  # as in site[T.Oslo]


def is_constant(X: Array, rows: Mask | None = None) -> Mask:
    """Which columns have one value, up to rounding, among their available ones."""
    low, high = np.empty((2, X.shape[1]))
    for part in pieces(X.shape[1], len(X)):
        block = X[:, part] if rows is None else X.T[part].compress(rows, axis=1).T
        low[part] = np.fmin.reduce(block, axis=0, initial=np.inf)
        high[part] = np.fmax.reduce(block, axis=0, initial=-np.inf)
    return high - low <= 1e-15 * np.maximum(np.abs(low), np.abs(high))


def is_constant_within(study: Study) -> Mask:
    """Which variables have one value in each unit, as a subject's height does."""
    units = study.exchange.units
    order, sizes = np.argsort(units, kind="stable"), np.bincount(units)
    constant = np.empty(study.X.shape[1], bool)
    for part in pieces(len(constant), len(units)):
        block, starts = rows_of(study.X[:, part], order), np.cumsum(sizes) - sizes
        varies = np.fmax.reduceat(block, starts) > np.fmin.reduceat(block, starts)
        constant[part] = ~varies.any(axis=0)
    return constant


def is_explained(X: Array, Z: Array) -> Mask:
    """Which columns are, on their own rows, linear functions of the covariates."""
    if not Z.size:
        return np.zeros(X.shape[1], bool)
    directions = basis(Z)
    if np.isnan(X.min(initial=0)):
        X = filled_by_fit(X - np.nan_to_num(np.fmax.reduce(X, axis=0)), directions)
    return Adjusted(X, Z).spread == 0


def too_few_values(study: Study, levels: Levels) -> Iterator[tuple[str, Mask]]:
    """Each way of lacking the values for a variance, with the variables that do."""
    if not study.has_gaps:
        return
    present, exchange = ~np.isnan(study.X), study.exchange
    for level, member in zip(levels, study.members, strict=True):
        yield f"under two values in {level}", present.sum(0, where=member[:, None]) < 2
    if exchange.paired:
        changes = ~np.isnan(exchange.contrasts(study.X))
        yield "under two complete pairs", changes.sum(axis=0) < 2
    elif isinstance(exchange, Clustered):
        lacking = summing(exchange.blocks) @ present == 0
        whole = summing(exchange.block_units) @ lacking == 0
        counts = summing(study.group[exchange.block_rows]) @ whole[exchange.block_units]
        unit = "clusters" if study.clustered else "complete subjects"
        for level, count in zip(levels, counts, strict=True):
            yield f"values from under two {unit} in {level}", count < 2


def in_some_groups_only(study: Study, names: pd.Index[Any]) -> list[Presence]:
    """Variables with no value in one group and several in another; the most first."""
    if not study.has_gaps:
        return []
    present = ~np.isnan(study.X)
    counts = np.array([present[member].sum(axis=0) for member in study.members]).T
    places = np.flatnonzero((counts.min(axis=1) == 0) & (counts.max(axis=1) >= 2))
    shares = (counts[places] / study.sizes).max(axis=1)
    places = places[np.argsort(-shares, kind="stable")]
    return list(
        map(
            Presence,
            names[places].tolist(),
            map(tuple, counts[places].tolist()),
            strict=True,
        )
    )


def is_confounded(study: Study) -> Mask:
    """Which variables have values only where the covariates give a group away."""
    if not (study.Z.size and study.has_gaps):  # or refuse_confounded has decided
        return np.zeros(study.X.shape[1], bool)
    if study.exchange.clustered:
        study = replace(study, units=None, clustered=False)
    left = LinearModel(study).fit.information
    root = inverse_root(LinearModel(study.without_covariates()).fit.information)
    return np.linalg.eigvalsh(root @ left @ root)[:, 0] < _LEAST_LEFT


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


def refuse_confounded(
    study: Study, names: pd.Index[Any], label: str, levels: Levels
) -> None:
    """Covariates that give the group away leave no comparison to make."""
    for a, b in combinations(range(len(levels)), 2):
        which = f" ({levels[a]} or {levels[b]})" * (len(levels) > 2)
        _refuse_between(study.without_variables().between(a, b), names, label, which)


def _refuse_between(study: Study, names: pd.Index[Any], label: str, which: str) -> None:
    Z = study.exchange.contrasts(study.Z)
    y, unpaired = study.y[study.exchange.rows], study.exchange.intercept
    directions = basis(Z, unpaired)
    left = y - directions @ (directions.T @ y)
    room = _LEAST_LEFT * len(y) * (y.var() if unpaired else 1) - float(left @ left)
    if room <= 0:
        return
    needed = _needed(Z - unpaired * Z.mean(axis=0), y, room)
    # A category is named once, not level by level.
    culprits = dict.fromkeys(repr(_LEVEL.sub("", str(name))) for name in names[needed])
    numbered = any(re.search(r"\[T\.-?\d+\]", str(name)) for name in names[needed])
    raise ValueError(
        f"the covariate {listing(culprits)} is confounded with "
        f"{label!r}: it tells which group a row is in{which}, so a difference "
        "between the groups cannot be told from its effect. Leave it out."
        + " Its numbers were taken as categories; if they are amounts, a formula with "
        "the name inside I() gives a slope." * numbered
    )
