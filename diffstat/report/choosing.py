"""Which parameters to show when there are too many, and on what common scale."""

import numpy as np

from diffstat._typing import Array, Indices
from diffstat.diagnostics.power import MeansPlan
from diffstat.estimators.triangle import pair_of
from diffstat.results.results import InferenceResults, Results, StabilityResults
from diffstat.solvers.ordering import largest


def require_network(results: Results, what: str) -> None:
    if not results._layout.pairwise:
        raise ValueError(f"only a network has {what}")


def strongest(results: Results, most: int) -> Indices:
    """The head of the support, in the summary's order."""
    return results._strongest_first(results._selected)[:most]


def leading(results: Results, most: int) -> Indices:
    """The support, followed by what came nearest to it."""
    if isinstance(results, InferenceResults):
        evidence = 2 - results._calibration.pvalues
    elif isinstance(results, StabilityResults):
        evidence = results._stability.frequencies.copy()
    else:
        return strongest(results, most)
    evidence[results._selected] = 0
    rest = results._strongest_first(largest(evidence, most))
    return np.concatenate([strongest(results, most), rest])[:most]


def _scale(results: Results) -> Array | None:
    """What frees each variable of its units; None if it has none or is unknown."""
    layout, study = results._layout, results.model.study
    if results._estimate.scale is not None:
        return results._estimate.scale
    if layout.value_name == "precision entry":
        return np.mean(results._diagonals(), axis=0) ** -0.5
    if layout.pairwise or study is None:
        return None
    if isinstance(results.diagnostics._plan, MeansPlan):
        variances = [np.nanvar(study.X[rows], 0) for rows in (~study.y, study.y)]
        return np.average(variances, axis=0, weights=layout.sizes) ** -0.5
    return study.X.std(axis=0)


def common_scale(
    results: Results, places: Indices, standardize: bool = True
) -> tuple[Array, str]:
    """These parameters' factors to a scale that all share, and that scale's name."""
    layout, scale = results._layout, _scale(results) if standardize else None
    if scale is None:
        return np.ones(len(places)), layout.estimand
    name = f"{layout.estimand.removesuffix(' per unit')}, standardised"
    if not layout.pairwise:
        return scale[places], name
    rows, columns = pair_of(places, len(scale))
    return scale[rows] * scale[columns], name


def group_names(results: Results) -> list[str]:
    """The reference and the other; a code such as 1 says little without its column."""
    layout = results._layout
    return [
        level if isinstance(level, str) else f"{layout.label_name} = {level}"
        for level in layout.levels
    ]


def direction(results: Results) -> str:
    reference, other = group_names(results)
    return f"{other} minus {reference}"


def cut(shown: int, total: int) -> str:
    """Own up, at the end of a title, to what a plot leaves out."""
    return f" (strongest {shown:,} of {total:,})" if shown < total else ""
