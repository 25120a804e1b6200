"""Decide which rows are analysed, and in which group."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from diffstat._checks import is_symmetric
from diffstat._typing import Array, Indices, Mask
from diffstat._words import listing

Gaps = list[tuple[Any, int]]  # columns and the values that they lack, the most first
Levels = tuple[Any, ...]  # the groups' labels, the reference first

MOST_GROUPS = 20
PICK_TWO = (
    "Pick two with --levels on the command line or, in Python, with subset= or "
    "read_table's levels=."
)


def levels_of(labels: pd.Series[Any], name: str, reference: Any, most: int) -> Levels:
    """From two to ``most`` labels."""
    present = labels.dropna()
    if isinstance(labels.dtype, pd.CategoricalDtype):
        levels = present.cat.remove_unused_categories().cat.categories.tolist()
    else:
        levels = present.drop_duplicates().tolist()
        levels.sort(key=None if len({isinstance(v, str) for v in levels}) == 1 else str)
    # One missing label, or a Stata file, turns the codes 0 and 1 into floats.
    if all(isinstance(level, float) and level.is_integer() for level in levels):
        levels = [int(level) for level in levels]
    shown = listing([repr(level) for level in levels])
    if not 2 <= len(levels) <= most:
        advice = PICK_TWO
        if len(levels) > 10 and labels.dtype.kind in "iuf":
            advice = (
                "The group comes first, as in 'group ~ x1 + x2', not a measurement."
            )
        allowed = "exactly two" if most == 2 else f"from two to {most}"
        raise ValueError(
            f"{name!r} must have {allowed} levels, but has {len(levels)}: {shown}"
            + f". {advice}" * (len(levels) > 2)
        )
    if reference is not None and reference not in levels:
        raise ValueError(f"reference {reference!r} is not a level of {name!r}: {shown}")
    levels.sort(key=lambda level: reference is None or bool(level != reference))
    return tuple(levels)


def group_codes(labels: pd.Series[Any], levels: Levels) -> Indices:
    """Each row's place among the levels; -1 where it has no label."""
    return pd.Index(levels, dtype=object).get_indexer(pd.Index(labels, dtype=object))


def refuse_matrices(X: Array, group: Indices) -> None:
    """A square, symmetric table is a summary of data, and would be misread as data."""
    for rows in (np.ones(len(X), bool), *(group == g for g in range(group.max() + 1))):
        if rows.sum() == X.shape[1] and is_symmetric(matrix := X[rows]):
            kind = "correlation" if np.allclose(matrix.diagonal(), 1) else "covariance"
            kind = kind if matrix.diagonal().any() else "distance"
            raise ValueError(
                f"the data look like a {kind} matrix: they are square and symmetric. "
                "Pass the table that it was computed from, with one row to a sample, "
                "or see DiffNetwork.from_covariance."
            )


def complete_rows(
    tables: list[tuple[Array, pd.Index[Any]]],
    rows: pd.Index[Any],
    missing: str,
) -> tuple[Mask, Gaps]:
    """The rows with no NaN in these tables, and how many each column lacks."""
    complete = np.ones(len(rows), bool)
    gaps: Gaps = []
    for values, columns in tables:
        absent = np.isnan(values)
        if not absent.any():
            continue
        if missing == "raise":
            i, j = np.argwhere(absent)[0].tolist()
            raise ValueError(
                f"column {columns[j]!r} has a missing value (NaN) in row {rows[i]}. "
                "Pass missing='available' to use the other cells, or missing='drop'."
            )
        complete &= ~absent.any(axis=1)
        counts = absent.sum(axis=0)
        gaps += zip(columns[counts > 0], counts[counts > 0].tolist(), strict=True)
    return complete, sorted(gaps, key=lambda gap: -gap[1])


def require_enough(
    before: Indices,
    after: Indices,
    levels: Levels,
    least: int,
    p: int,
    gaps: Gaps,
) -> None:
    """Refuse a group that is too small, or that missing values have mostly emptied."""
    costly = listing([f"{name!r} ({count})" for name, count in gaps])
    for level, had, has in zip(levels, before, after, strict=True):
        if gaps and has < had and (has < least or (has < had / 2 and has < max(p, 30))):
            raise ValueError(
                f"dropping incomplete rows leaves {has} of the {had} in group "
                f"{level!r}. The columns that cost the most rows are {costly}; leave "
                "them out or, for variables, pass missing='available'."
            )
        if has < least:
            raise ValueError(
                f"group {level!r} has {has} rows; this model needs at least {least}"
                + f". The groups are {listing([repr(k) for k in levels])}. {PICK_TWO}"
                * (len(levels) > 2)
            )


def describe_gaps(X: Array, names: pd.Index[Any]) -> list[str]:
    """A note on the variables that lack values, if any do."""
    counts = np.isnan(X).sum(axis=0)
    worst = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    lacking = listing([f"{names[j]} ({counts[j]})" for j in worst])
    if not lacking:
        return []
    return [
        f"Each variable uses the values it has. Missing: {lacking}. Within a group, "
        "cells are assumed to be missing for reasons unrelated to their values; the "
        "groups may lack different shares."
    ]


def empty_rows(X: Array) -> Mask:
    """Those without any value."""
    empty = np.isnan(X[:, 0]) if X.size else np.zeros(len(X), bool)
    empty[empty] = np.isnan(X[empty]).all(axis=1)
    return empty
