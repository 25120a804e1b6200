"""Formats 1 and 2, rearranged as format 3. The result is then checked like any file."""

from typing import Any

import numpy as np

from diffstat.record import estimand
from diffstat.record.fit import NODE_COLUMNS
from diffstat.storage.values import to_plain

# Where each array went: the old record and field, then the table and column.
_MOVES = (
    ("estimate", "params", "parameters", "estimate"),
    ("estimate", "values", "parameters", "values"),
    ("estimate", "diagonal", "variables", "diagonal"),
    ("estimate", "scale", "variables", "scale"),
    ("inference", "bse", "parameters", "std_err"),
    ("inference", "freedom", "parameters", "freedom"),
    ("inference", "spread", "parameters", "spread"),
    ("inference", "far_params", "parameters", "far_estimate"),
    ("inference", "far_bse", "parameters", "far_std_err"),
    ("calibration", "pvalues", "parameters", "pvalue"),
    ("calibration", "qvalues", "parameters", "qvalue"),
    ("calibration", "tail", "null", "tail"),
    ("stability", "frequencies", "parameters", "frequency"),
    ("tuning", "alphas", "path", "alpha"),
    ("tuning", "criterion", "path", "criterion"),
    ("tuning", "standard_error", "path", "std_err"),
)


def upgrade(document: dict[str, Any], version: int) -> dict[str, Any]:
    """The header of an old file, whose arrays have been read into it.

    Fields that it does not know are passed on, so that they are refused.
    """
    old = document.pop("results")
    settings = dict(old.pop("settings")) if version > 1 else {}
    fit = old.pop("fit")
    tested = {"tested": True, "penalised": False}[fit.pop("kind")]
    inference = fit.pop("inference") if tested else {}
    records = {
        "estimate": (inference or fit).pop("estimate"),
        "inference": inference,
        "calibration": inference.pop("calibration") if tested else None,
        "tuning": None if tested else fit.pop("tuning"),
        "stability": None if tested else fit.pop("stability"),
    }
    tables: dict[str, dict[str, Any]] = {}
    for record, field, table, column in _MOVES:
        if records[record] and (array := records[record].pop(field)) is not None:
            tables.setdefault(table, {})[column] = array
    if tests := records["calibration"]:
        tests["fdr"] = fit.pop("fdr")
        del inference["limit"]  # the estimand has it
        if (nodes := tests.pop("nodes")) is not None:
            tables["nodes"] = dict(zip(NODE_COLUMNS, nodes, strict=True))
        # These formats had one grid, and did not record which results were in doubt.
        tables["null"]["score"] = 16.0 * np.arange(8000) / (8000 - np.arange(8000))
        unmarked = np.zeros(np.shape(tables["parameters"]["pvalue"]), bool)
        tables["parameters"] |= {"bounded": unmarked, "borderline": unmarked}
    _gather_estimand(old["layout"], old["plan"])
    _rename_norms(old["coder"])
    return {
        **document, **old, **fit, **inference, **records["estimate"],
        "settings": settings, "tables": tables, "tests": tests,
        "tuning": records["tuning"], "stability": records["stability"],
        "subtracted": fit.get("method") == "glasso" and not records["stability"],
    }  # fmt: skip


def _gather_estimand(layout: dict[str, Any], plan: dict[str, Any]) -> None:
    """Only the plan named the model; only the wording told of normal scores."""
    edges = (
        estimand.PRECISION if plan.get("precision") else estimand.PARTIAL_CORRELATION
    )
    by_plan = {"means": estimand.MEAN, "logit": estimand.LOG_ODDS, "network": edges}
    layout["estimand"] = to_plain(by_plan[plan["kind"]]) | {
        "title": layout.pop("title"),
        "value_noun": layout.pop("value_name"),
        "on_edges": layout.pop("pairwise"),
        "normal_scores": layout["estimand"].endswith("(normal scores)"),
    }


def _rename_norms(value: Any) -> None:
    """A polynomial's ``squared_norms`` are its ``norms2``, wherever it is nested."""
    if isinstance(value, dict):
        if "squared_norms" in value:
            value["norms2"] = value.pop("squared_norms")
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        _rename_norms(part)
