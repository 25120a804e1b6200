"""Results from a saved file."""

import os
from collections.abc import Hashable
from dataclasses import dataclass

from diffstat.inputs.coder import RowCoder
from diffstat.record.layout import Layout
from diffstat.results.base import Named, Results
from diffstat.results.results import (
    InferenceResults,
    RegularizedResults,
    StabilityResults,
)
from diffstat.storage.archive import read


@dataclass(frozen=True, repr=False)
class SavedModel(Named):
    """The ``model`` of loaded results: its labels and coding, without any rows."""

    layout: Layout
    formula: str | None
    coder: RowCoder | None
    set_aside: dict[Hashable, str]
    study = None


def load(path: str | os.PathLike[str]) -> Results:
    """Read results that `Results.save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Results
        Of the class that was saved. Its ``model`` has the labels but no rows, so it
        cannot be fitted again, and ``predict`` must be given rows.

    Raises
    ------
    ValueError
        If the file is of another kind, is damaged, or is in a newer format.
    """
    fit = read(path)
    model = SavedModel(fit.layout, fit.formula, fit.coder, fit.set_aside)
    if fit.inference:
        return InferenceResults(model, fit)
    return (StabilityResults if fit.stability else RegularizedResults)(model, fit)
