"""Formats 1 and 2, rearranged as format 3. The result is then checked like any file."""

from typing import Any

import numpy as np

from diffstat.record.estimand import LOG_ODDS, MEAN, PARTIAL_CORRELATION, PRECISION
from diffstat.storage.values import to_plain


def upgrade(document: dict[str, Any], version: int) -> dict[str, Any]:
    """The header of an old file, whose arrays have been read into it.

    Fields that it does not know are passed on, so that they are refused.
    """
    old = document.pop("results")
    fit, layout, plan = old.pop("fit"), old["layout"], old["plan"]
    if {"tested": True, "penalised": False}[fit.pop("kind")]:
        tests, null = fit["inference"], fit["inference"]["calibration"]
        fit |= {"estimate": tests.pop("estimate"), "method": tests["method"]}
        fit |= {"tuning": None, "stability": None}
        # These formats had one grid, and did not record which results were in doubt.
        null["grid"] = 16.0 * np.arange(8000) / (8000 - np.arange(8000))
        null["bounded"] = null["borderline"] = np.zeros(np.shape(null["pvalues"]), bool)
    else:
        fit |= {"inference": None, "fdr": 0.05}
    fit["subtracted"] = fit["method"] == "glasso" and not fit["stability"]
    # Only the plan named the model, and only the wording told of normal scores.
    network = PRECISION if plan.get("precision") else PARTIAL_CORRELATION
    estimand = {"means": MEAN, "logit": LOG_ODDS, "network": network}[plan["kind"]]
    layout["estimand"] = to_plain(estimand) | {
        "title": layout.pop("title"),
        "value_noun": layout.pop("value_name"),
        "on_edges": layout.pop("pairwise"),
        "normal_scores": layout["estimand"].endswith("(normal scores)"),
    }
    old["diagnostics"] = {name: old.pop(name) for name in ("rate", "theory", "plan")}
    old["settings"] = dict(old["settings"]) if version > 1 else {}
    _rename_norms(old["coder"])
    return document | old | fit


def _rename_norms(value: Any) -> None:
    """A polynomial's ``squared_norms`` are its ``norms2``, wherever it is nested."""
    if isinstance(value, dict):
        if "squared_norms" in value:
            value["norms2"] = value.pop("squared_norms")
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        _rename_norms(part)
