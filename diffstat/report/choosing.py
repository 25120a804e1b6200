"""Which parameters to show when there are too many, and on what common scale."""

import numpy as np

from diffstat._typing import Array, Indices
from diffstat.record.fit import Fit
from diffstat.solvers.ordering import largest

# What the plots show by default.
MOST_EDGES, MOST_VARIABLES, MOST_ROWS = 40, 40, 20


def require_network(fit: Fit, what: str) -> None:
    if not fit.layout.estimand.on_edges:
        raise ValueError(f"only a network has {what}")


def strongest(fit: Fit, most: int) -> Indices:
    """The head of the support, in the summary's order."""
    return fit.strongest_first(fit.selected)[:most]


def leading(fit: Fit, most: int) -> Indices:
    """The support, followed by what came nearest to it."""
    if fit.inference:
        evidence = 1 + fit.inference.scores()
    elif fit.stability:
        evidence = fit.stability.frequencies.copy()
    else:
        return strongest(fit, most)
    evidence[fit.selected] = 0
    rest = fit.strongest_first(largest(evidence, most))
    return np.concatenate([strongest(fit, most), rest])[:most]


def common_scale(
    fit: Fit, places: Indices, standardize: bool = True
) -> tuple[Array, str]:
    """These parameters' factors to a scale that all share, and that scale's name."""
    estimand = fit.layout.estimand
    # Fold changes share a scale as they are.
    folds = fit.layout.normalization and estimand.units == "own"
    if not standardize or fit.scale is None or folds:
        return np.ones(len(places)), estimand.describe()
    return estimand.factors(fit.scale, places), estimand.describe(standardised=True)


def group_names(fit: Fit) -> list[str]:
    """The reference first; a code such as 1 says little without its column."""
    layout = fit.layout
    return [
        level if isinstance(level, str) else f"{layout.label_name} = {level}"
        for level in layout.levels
    ]


def direction(fit: Fit) -> str:
    if fit.is_screen:
        return "highest group minus lowest"
    reference, other = group_names(fit)
    return f"{other} minus {reference}"


def cut(shown: int, total: int) -> str:
    """Own up, at the end of a title, to what a plot leaves out."""
    return f" (strongest {shown:,} of {total:,})" if shown < total else ""
