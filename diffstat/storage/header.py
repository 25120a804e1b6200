"""The file's header: a `Fit` as plain values, with its diagnostics in place of rows.

So the names of the fields of `Fit`, and of the records in it, are in users' files.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import cattrs

from diffstat.diagnostics.power import LogitPlan, MeansPlan, NetworkPlan, Plan
from diffstat.estimators import classifiers
from diffstat.formula.design import Encoder
from diffstat.formula.recipe import Learnt, Polynomial, Scaling, Spline
from diffstat.inputs.coder import RowCoder
from diffstat.record.fit import Fit, Rows
from diffstat.storage.values import from_plain, register, register_kinds, to_plain

VERSION = 3

# Where a field holds one of several records, these are all that a file can ask for.
KINDS: dict[Any, dict[str, type]] = {
    classifiers.Classifier: {
        "linear": classifiers.LinearClassifier,
        "naive": classifiers.NaiveClassifier,
        "quadratic": classifiers.QuadraticClassifier,
        "difference": classifiers.DifferenceClassifier,
    },
    Plan: {"means": MeansPlan, "logit": LogitPlan, "network": NetworkPlan},
    Learnt: {"scaling": Scaling, "polynomial": Polynomial, "spline": Spline},
}


def header_of(fit: Fit) -> dict[str, Any]:
    """Dicts, lists and JSON's own values, with arrays still among them."""
    estimate = replace(fit.estimate, scale=fit.scale)
    header = to_plain(replace(fit, estimate=estimate, saved_adequacy=fit.adequacy))
    header["diagnostics"] = header.pop("saved_adequacy")
    del header["rows"]
    if fit.inference:
        del header["inference"]["estimate"]  # it is the fit's own
    return header


def fit_of(header: dict[str, Any]) -> Fit:
    """The reverse, with every field checked."""
    plain = header | {"rows": None}
    plain["saved_adequacy"] = plain.pop("diagnostics") or {}  # it may not be null
    if plain["inference"] is not None:
        plain["inference"] = plain["inference"] | {"estimate": plain["estimate"]}
    try:
        fit = from_plain(plain, Fit)
    except cattrs.BaseValidationError as error:
        first = cattrs.transform_error(error, "header", lambda fault, _: str(fault))[0]
        fault, _, where = first.rpartition(" @ ")
        raise ValueError(f"{where}: {fault}") from error
    if (fit.inference is None) == (fit.tuning is None):
        raise ValueError("it must have either an inference or a tuning")
    return fit


@dataclass(frozen=True)
class SavedCoder:
    """`RowCoder`'s fields with real types: it only names `Encoder`, a slow import."""

    columns: list[Hashable]
    analysed: list[int]
    formula: Encoder | None
    covariate_columns: list[Hashable]
    covariates: Encoder | None


def _write_coder(coder: RowCoder) -> Any:
    formula, covariates = (
        e and e.portable() for e in (coder.formula, coder.covariates)
    )
    return to_plain(replace(coder, formula=formula, covariates=covariates), SavedCoder)


def _read_coder(saved: Any, _: Any) -> RowCoder:
    return RowCoder(**vars(from_plain(saved, SavedCoder)))


register(RowCoder, _write_coder, _read_coder)
register(Rows, lambda _: None, lambda *_: None)
for _base, _kinds in KINDS.items():
    register_kinds(_base, _kinds)
