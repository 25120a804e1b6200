"""The tables that follow a test: edges, centrality and equivalence."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from diffstat._typing import Array
from diffstat._words import listing
from diffstat.inference.record import Inference
from diffstat.record.communities import by_name, communities_of
from diffstat.record.fit import Fit


def qvalues_of(pvalues: Array) -> Array:
    """Benjamini and Hochberg's."""
    from scipy.stats import false_discovery_control  # slow to import

    return np.atleast_1d(false_discovery_control(pvalues))


def edge_table(fit: Fit, group: Any) -> pd.DataFrame:
    """See `InferenceResults.edges`."""
    g = fit.layout.group_of(group)
    values, errors, freedom = (by_group[g] for by_group in fit.edges)
    reach = -stdtrit(freedom, 0.025) * errors
    columns = np.array([values, values - reach, values + reach])
    if fit.layout.estimand.units == "none":
        np.tanh(columns, out=columns)
    names = ["estimate", "ci_lower", "ci_upper"]
    table = pd.DataFrame(columns.T, fit.layout.index, names)
    table["pvalue"] = pvalues = 2 * stdtr(freedom, -np.abs(values / errors))
    table["qvalue"] = qvalues_of(pvalues)
    return table.assign(selected=table["qvalue"] <= fit.fdr)


def centrality_table(fit: Fit, communities: Any) -> pd.DataFrame:
    """See `InferenceResults.centrality`."""
    if communities is None:
        found = fit.centrality
    else:
        codes, names = communities_of(fit, communities)
        if len(names) < 2:
            raise ValueError(f"bridges need two communities, not only {names[0]!r}")
        found = fit.centrality_given(codes)
    levels, p = fit.layout.levels, len(fit.layout.variables)
    first, second = values = found.values.reshape(2, -1)
    stability = found.stability.repeat(p, axis=1)
    columns = {
        **{f"value_{level}": values[g] for g, level in enumerate(levels)},
        "estimate": second - first,
        "pvalue": found.pvalues.ravel(),
        "qvalue": found.qvalues.ravel(),
        **{f"stability_{level}": stability[g] for g, level in enumerate(levels)},
    }
    count = len(found.measures)
    # Codes in ascending order spare users pandas' warning about unsorted indices.
    index = pd.MultiIndex(
        [found.measures, fit.layout.columns],  # type: ignore[list-item]
        np.divmod(np.arange(count * p), p),  # type: ignore[arg-type]
        names=["measure", "variable"],
    )
    return pd.DataFrame(columns, index, copy=True)


def equivalence_table(fit: Fit, margin: Any) -> pd.DataFrame:
    """See `InferenceResults.equivalence`."""
    margins, pvalues, least = _margins(fit, margin), np.zeros(fit.layout.count), 0.0
    # All of several groups are alike only if every two are (Berger 1982).
    for pair in fit.group_pairs:
        tests = fit.contrast(*pair).inference
        assert isinstance(tests, Inference)
        pvalues = np.maximum(pvalues, tests.equivalence(margins))
        least = max(least, tests.calibration.least_qvalue)
    qvalues = np.maximum(qvalues_of(pvalues), least)
    verdicts = np.where(qvalues <= fit.fdr, 1, 2)
    verdicts[fit.selected] = 0
    columns = {
        "estimate": fit.params(),
        "pvalue": pvalues,
        "qvalue": qvalues,
        "equivalent": qvalues <= fit.fdr,
        "verdict": pd.Categorical.from_codes(
            verdicts, pd.Index(["differs", "equivalent", "undecided"])
        ),
    }
    return pd.DataFrame(columns, fit.layout.index, copy=True)


def _margins(fit: Fit, margin: Any) -> Array:
    count, subject = fit.layout.count, fit.layout.estimand.subject
    if (
        np.ndim(margin) == 1
        and subject == "variable"
        and not isinstance(margin, pd.Series)
    ):
        margin = by_name(fit, margin, "margin")
    if isinstance(margin, Mapping | pd.Series):
        given, index = dict(margin.items()), fit.layout.index
        if subject == "pair":  # in either order
            given = {
                k[::-1]: v for k, v in given.items() if isinstance(k, tuple)
            } | given
        if absent := [repr(label) for label in index if label not in given]:
            raise ValueError(f"margin gives none for the {subject} {listing(absent)}")
        margin = [given[label] for label in index]
    margins = np.asarray(margin)
    if margins.dtype.kind not in "iuf" or margins.shape not in ((), (count,)):
        raise ValueError(
            f"margin must be a number, or one for each of the {count:,} {subject}s, "
            f"not {reprlib.repr(margin)}"
        )
    if (bad := ~(np.isfinite(margins) & (margins > 0))).any():
        where = f" for {fit.layout.names(np.flatnonzero(bad)[:1])[0]}" * margins.ndim
        raise ValueError(
            f"margin must be positive and finite{where}: {margins[bad][0]}"
        )
    return margins.astype(float)
