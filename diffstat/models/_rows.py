"""Decide which rows are analysed, and in which group."""

from typing import Any

import numpy as np
import pandas as pd

from diffstat._checks import is_symmetric
from diffstat._typing import Array, Indices, Mask
from diffstat._words import listing

Gaps = list[tuple[Any, int]]  # columns and the values that they lack, the most first


def two_levels(labels: "pd.Series[Any]", name: str, reference: Any) -> tuple[Any, Any]:
    """The two labels, the reference first."""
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
    if len(levels) != 2:
        advice = "Keep the rows of two of them (--levels on the command line)."
        if len(levels) > 10 and labels.dtype.kind in "iuf":
            advice = (
                "The group comes first, as in 'group ~ x1 + x2', not a measurement."
            )
        raise ValueError(
            f"{name!r} must have exactly two levels, but has {len(levels)}: {shown}"
            + f". {advice}" * (len(levels) > 2)
        )
    if reference is not None and reference not in levels:
        raise ValueError(f"reference {reference!r} is not a level of {name!r}: {shown}")
    first, second = levels
    if reference is not None and reference == second:
        return second, first
    return first, second


def group_codes(labels: "pd.Series[Any]", levels: tuple[Any, Any]) -> Indices:
    """Each row's place among the levels; -1 where it has no label."""
    # Both as objects, or pandas 2 would warn as it inferred a type for dates.
    return pd.Index(levels, dtype=object).get_indexer(pd.Index(labels, dtype=object))


def refuse_matrices(X: Array, group: Indices) -> None:
    """A square, symmetric table is a summary of data, and would be misread as data."""
    for rows in (np.ones(len(X), bool), group == 0, group == 1):
        if rows.sum() == X.shape[1] and is_symmetric(matrix := X[rows]):
            kind = "correlation" if np.allclose(matrix.diagonal(), 1) else "covariance"
            kind = kind if matrix.diagonal().any() else "distance"
            raise ValueError(
                f"the data look like a {kind} matrix: they are square and symmetric. "
                "Pass the table that it was computed from, with one row to a sample, "
                "or see DiffNetwork.from_covariance."
            )


def pair_codes(
    ids: "pd.Series[Any]", group: Indices, levels: tuple[Any, Any]
) -> Indices:
    """Number the subjects, each of which must be in each group exactly once."""
    if ids.isna().any():
        raise ValueError(f"pairs has no ID in row {ids.index[ids.isna()][0]}")
    codes, subjects = pd.factorize(ids)
    unlabelled = np.bincount(codes[group < 0], minlength=len(subjects)) > 0
    for g, level in enumerate(levels):
        counts = np.bincount(codes[group == g], minlength=len(subjects))
        for wrong, fault in (
            (counts > 1, "more than one"),
            ((counts == 0) & ~unlabelled, "no"),
        ):
            if wrong.any():
                raise ValueError(
                    f"pairs must match each subject once in each group, but group "
                    f"{level!r} has {fault} row for {listing(subjects[wrong])}"
                )
    # By their IDs, as text, so that the order of the rows does not change the shuffles.
    return np.argsort(np.argsort(list(map(str, subjects)), kind="stable"))[codes]


def complete_rows(
    tables: list[tuple[Array, "pd.Index[Any]"]],
    rows: "pd.Index[Any]",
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
            i, j = np.argwhere(absent)[0]
            raise ValueError(
                f"column {columns[j]!r} has a missing value (NaN) in row {rows[i]}. "
                "Fill it in, or pass missing='drop'."
            )
        complete &= ~absent.any(axis=1)
        counts = absent.sum(axis=0)
        gaps += zip(columns[counts > 0], counts[counts > 0].tolist(), strict=True)
    return complete, sorted(gaps, key=lambda gap: -gap[1])


def require_enough(
    before: Indices,
    after: Indices,
    levels: tuple[Any, Any],
    least: int,
    p: int,
    gaps: Gaps,
) -> None:
    """Refuse a group that is too small, or that missing values have mostly emptied."""
    costly = listing([f"{name!r} ({count})" for name, count in gaps])
    for level, had, has in zip(levels, before, after, strict=True):
        if has < had and (has < least or (has < had / 2 and has < max(p, 30))):
            raise ValueError(
                f"dropping incomplete rows leaves {has} of the {had} in group "
                f"{level!r}. The columns that cost the most rows are {costly}; leave "
                "them out or impute them."
            )
        if has < least:
            raise ValueError(
                f"group {level!r} has {has} rows; this model needs at least {least}"
            )


def describe_gaps(X: Array, names: "pd.Index[Any]") -> list[str]:
    """A note on the variables that lack values, if any do."""
    counts = np.isnan(X).sum(axis=0)
    worst = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    lacking = listing([f"{names[j]} ({counts[j]})" for j in worst])
    if not lacking:
        return []
    return [f"Each variable uses the values it has. Missing: {lacking}."]
