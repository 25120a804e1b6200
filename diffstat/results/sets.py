"""From a user's named sets of variables to the table of their tests."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from diffstat._typing import Indices
from diffstat._words import listing
from diffstat.estimators.triangle import place_of
from diffstat.record.answers import qvalues_of
from diffstat.record.fit import Fit


def set_table(fit: Fit, sets: Any) -> pd.DataFrame:
    """See `InferenceResults.set_test`."""
    if fit.rows is None:
        raise ValueError(
            "a saved file holds no rows, and set_test needs to shuffle them"
        )
    if fit.rows.sets is None:
        raise ValueError("sets are tested for means and for networks, not for log-odds")
    if isinstance(sets, str | os.PathLike):
        from diffstat.reading.gene_sets import read_gmt

        sets = read_gmt(sets)
    if not isinstance(sets, Mapping | pd.Series):
        raise ValueError("sets must map each name to its variables, or be a GMT file")
    layout, p = fit.layout, len(fit.layout.variables)
    places = {str(name): j for j, name in enumerate(layout.variables)}
    members = {name: _known(name, own, places) for name, own in sets.items()}
    sizes = np.array(list(map(len, members.values())), int)
    if not (tested := sizes >= layout.estimand.order).any():
        raise ValueError(
            f"no set has {layout.estimand.order} or more of the variables that were "
            f"analysed, whose names are like {listing(layout.variables, 3)}"
        )
    chosen = [own for own, used in zip(members.values(), tested, strict=True) if used]
    if layout.estimand.on_edges:
        chosen = [_pairs_among(own, p) for own in chosen]
    columns = np.full((3, len(sizes)), np.nan)
    columns[:2, tested] = fit.rows.sets(chosen)
    columns[2, tested] = qvalues_of(columns[1, tested])
    index = pd.Index(list(members), name="set", tupleize_cols=False)
    table = pd.DataFrame(columns.T, index, ["statistic", "pvalue", "qvalue"])
    table.insert(0, "size", sizes)
    return table


def _known(name: Any, members: Any, places: dict[str, int]) -> Indices:
    if isinstance(members, str) or not isinstance(members, Iterable):
        raise ValueError(
            f"the set {name!r} must be a list of variables, not {members!r}"
        )
    found = {places[text] for text in map(str, members) if text in places}
    return np.array(sorted(found), np.intp)


def _pairs_among(variables: Indices, p: int) -> Indices:
    first, second = np.triu_indices(len(variables), 1)
    return place_of(variables[first], variables[second], p)
