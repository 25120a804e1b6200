"""Decide which rows belong together: as one subject's, or in one cluster."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from diffstat._arrays import is_rounding, squares
from diffstat._typing import Array, Indices, Mask
from diffstat._words import counted, every, listing
from diffstat.models._rows import Gaps, Levels, empty_rows, require_enough
from diffstat.study import Study
from diffstat.study.clusters import summing


class Units(NamedTuple):
    """Each row's code, and each code's ID."""

    codes: Indices
    ids: pd.Index[Any]

    @classmethod
    def of(cls, ids: pd.Series[Any], role: str) -> Units:
        if ids.isna().any():
            column = "" if ids.name is None else f" of column {ids.name!r}"
            row = ids.index[ids.isna()][0]
            raise ValueError(
                f"{role} has no ID in row {row}{column}. Fill it in, with a new ID if "
                "the row stands alone, or leave the row out."
            )
        codes, distinct = pd.factorize(ids)
        # In the order of the IDs, so that the order of the rows changes no shuffle.
        order = np.argsort(list(map(str, distinct)), kind="stable")
        return cls(np.argsort(order)[codes], pd.Index(distinct)[order])

    def tally(self, rows: Mask) -> Indices:
        """How many of these rows each unit has."""
        return np.bincount(self.codes[rows], minlength=len(self.ids))


class Kept(NamedTuple):
    """The rows that are analysed, with their units and what to say of the others."""

    rows: Mask
    units: Indices | None
    clustered: bool
    dropped: tuple[int, ...]  # by group
    notes: list[str]


def keep_rows(
    X: Array,
    group: Indices,
    levels: Levels,
    least: int,
    pairs: pd.Series[Any] | None,
    clusters: pd.Series[Any] | None,
    complete: Mask,
    gaps: Gaps,
) -> Kept:
    """Of the ``complete`` rows, those with any value and, if paired, with partners."""
    empty = empty_rows(X) & complete
    keep, notes, units = complete & ~empty, list[str](), None
    if pairs is not None:
        units = Units.of(pairs, "pairs")
        keep, notes = _complete_pairs(units, group, keep, levels, least)
    elif empty.any():
        notes = [f"Dropped for no values: {counted(int(empty.sum()), 'row')}."]
    before, after = (
        np.bincount(group[used], minlength=len(levels)) for used in (group >= 0, keep)
    )
    require_enough(before, after, levels, least, X.shape[1], gaps)
    if (~complete & (group >= 0)).any():
        lacking = listing([f"{column} ({count})" for column, count in gaps])
        notes.append(f"Rows were dropped for values missing in: {lacking}.")
    if (group < 0).any():
        notes.append(f"Dropped for no label: {counted(int((group < 0).sum()), 'row')}.")

    codes, clustered = None if units is None else units.codes[keep], False
    if clusters is not None:
        larger = Units.of(clusters[keep], "clusters")
        if units is not None:
            _require_nested(Units(units.codes[keep], units.ids), larger)
        # Clusters of one row, or of one subject, tie nothing more together.
        if len(larger.ids) < keep.sum() // (1 if units is None else len(levels)):
            codes, clustered = larger.codes, True
    return Kept(keep, codes, clustered, tuple((before - after).tolist()), notes)


def _complete_pairs(
    subjects: Units, group: Indices, usable: Mask, levels: Levels, least: int
) -> tuple[Mask, list[str]]:
    """The rows of the subjects with a usable one in each group; a note on the rest."""
    for g, level in enumerate(levels):
        if (twice := subjects.tally(group == g) > 1).any():
            raise ValueError(
                f"pairs must match each subject once in each group, but group "
                f"{level!r} has more than one row for {listing(subjects.ids[twice])}. "
                "If a subject has several, give the IDs as clusters (--clusters)."
            )
    whole = subjects.tally(usable) == len(levels)
    if whole.all():
        return usable, []
    if whole.sum() < least:
        for g, level in enumerate(levels):
            if (absent := subjects.tally(group == g) == 0).any():
                raise ValueError(
                    f"pairs must match {least} subjects or more in each group, but "
                    f"group {level!r} has no row for {listing(subjects.ids[absent])}"
                )
    left = counted(int((~whole).sum()), "subject")
    note = f"Left out {left} without values in every group: "
    names = subjects.ids[pd.unique(subjects.codes[~whole[subjects.codes]])]
    return whole[subjects.codes], [f"{note}{every(names)}."]


def _require_nested(subjects: Units, clusters: Units) -> None:
    """A subject's rows move together, so they must lie in one cluster."""
    own = np.empty(len(subjects.ids), np.intp)
    own[subjects.codes] = clusters.codes
    if (split := own[subjects.codes] != clusters.codes).any():
        names = subjects.ids[np.unique(subjects.codes[split])]
        raise ValueError(
            f"each pair must lie in one cluster, but {listing(names)} lie in several"
        )


def require_clusters(study: Study, levels: Levels) -> None:
    """One cluster's difference from the rest could be its own, and not its group's."""
    for level, count in zip(levels, study.exchange.sizes, strict=True):
        if count < 2:
            raise ValueError(
                f"group {level!r} has all its rows in one cluster, so the group cannot "
                "be told from that cluster. Each group needs two clusters or more."
            )


def constant_within(study: Study) -> Mask:
    """Which columns of the covariates have one value in each unit."""
    units, Z = study.exchange.units, study.Z - study.Z[:1]
    means = summing(units) @ Z / np.bincount(units)[:, None]
    return is_rounding(squares(Z - means[units]), squares(Z))


def acting_terms(study: Study, terms: dict[str, int]) -> tuple[list[str], list[str]]:
    """The covariates that a comparison within units adjusts for; a note on the rest.

    ``terms`` has the number of columns of each.
    """
    constant, ends = constant_within(study), np.cumsum([0, *terms.values()])
    acting = [
        t for k, t in enumerate(terms) if not constant[ends[k] : ends[k + 1]].all()
    ]
    if not (idle := [term for term in terms if term not in acting]):
        return acting, []
    unit = "cluster" if study.clustered else "subject"
    return acting, [
        f"{listing(idle, 20)}: constant within each {unit}, so it drops out of the "
        f"differences. To compare the changes between its levels, take each {unit}'s "
        "change as the variable, and this covariate as the group."
    ]
