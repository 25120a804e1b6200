"""The file's header: a `Fit` as plain values, with its diagnostics in place of rows.

So the names of the fields of `Fit`, and of the records in it, are in users' files.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import cattrs
import numpy as np
from scipy import sparse

from diffstat._typing import Array, Indices
from diffstat.diagnostics.power import LogitPlan, MeansPlan, NetworkPlan, Plan
from diffstat.estimators import classifiers
from diffstat.estimators.precisions import Matrix, edges
from diffstat.estimators.triangle import edge_of, place_of
from diffstat.formula.design import Encoder
from diffstat.formula.recipe import Learnt, Polynomial, Scaling, Spline
from diffstat.inference.record import Inference, Screen, Tests
from diffstat.inputs.coder import RowCoder
from diffstat.record.fit import Contrast, Fit, Rows
from diffstat.storage.values import from_plain, register, register_kinds, to_plain
from diffstat.study.normalization import Normalizer

VERSION = 3
_WORKED_OUT = ("contrasts", "signals", "edges", "centrality")  # from a live fit's rows

# Where a field holds one of several records, these are all that a file can ask for.
KINDS: dict[Any, dict[str, type]] = {
    classifiers.Classifier: {
        "linear": classifiers.LinearClassifier,
        "naive": classifiers.NaiveClassifier,
        "quadratic": classifiers.QuadraticClassifier,
        "difference": classifiers.DifferenceClassifier,
        "none": classifiers.NoClassifier,
    },
    Plan: {"means": MeansPlan, "logit": LogitPlan, "network": NetworkPlan},
    Learnt: {"scaling": Scaling, "polynomial": Polynomial, "spline": Spline},
}


def header_of(fit: Fit) -> dict[str, Any]:
    """Dicts, lists and JSON's own values, with arrays still among them."""
    estimate, contrasts = replace(fit.estimate, scale=fit.scale), None
    if fit.is_screen:
        contrasts = [_saved(fit.contrast(*pair)) for pair in fit.group_pairs]
    header = to_plain(
        replace(
            fit, estimate=estimate, saved_contrasts=contrasts,
            saved_adequacy=None if contrasts else fit.adequacy,
            saved_signals=fit.signals, saved_edges=fit.edges if fit.is_small else None,
            saved_centrality=fit.centrality if fit.has_centrality else None,
        )
    )  # fmt: skip
    header["diagnostics"] = header.pop("saved_adequacy")
    header |= {name: header.pop(f"saved_{name}") for name in _WORKED_OUT}
    del header["rows"]
    if fit.inference:
        del header["inference"]["estimate"]  # it is the fit's own
    return header


def _saved(contrast: Fit) -> Contrast:
    assert isinstance(contrast.inference, Inference)
    estimate = replace(contrast.estimate, scale=contrast.scale)
    tests = replace(contrast.inference, estimate=estimate)
    return Contrast(tests, contrast.layout.clusters, contrast.adequacy)


def fit_of(header: dict[str, Any]) -> Fit:
    """The reverse, with every field checked."""
    plain = header | {"rows": None}
    plain |= {f"saved_{name}": plain.pop(name, None) for name in _WORKED_OUT}
    contrasts = plain["saved_contrasts"]
    # Only a file with contrasts, which have their own, may lack diagnostics.
    plain["saved_adequacy"] = plain.pop("diagnostics") or (None if contrasts else {})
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
    groups, layout = len(fit.layout.levels), fit.layout
    if {len(layout.sizes), len(layout.dropped), len(layout.units)} != {groups}:
        raise ValueError("its layout must have a size for each level")
    expected = len(fit.group_pairs) if fit.is_screen else 0
    if fit.is_screen != (groups != 2) or len(fit.saved_contrasts or ()) != expected:
        raise ValueError(f"its tests and contrasts are not those of {groups} levels")
    if fit.saved_edges and len(fit.saved_edges.freedom) != groups:
        raise ValueError("its edges must have a freedom for each level")
    found = fit.saved_centrality
    if found and len(found.measures) != len(found.pvalues):
        raise ValueError("its centrality must name each measure")
    if any(j >= layout.count for own in fit.signals or () for j in own.variables):
        raise ValueError("a signal names a variable that it does not have")
    return fit


@dataclass(frozen=True)
class SavedCoder:
    """`RowCoder`'s fields with real types: it only names `Encoder`, a slow import."""

    columns: list[Hashable]
    analysed: list[int]
    formula: Encoder | None
    covariate_columns: list[Hashable]
    covariates: Encoder | None
    normalizer: Normalizer | None = field(default=None, metadata={"optional": True})


def _write_coder(coder: RowCoder) -> Any:
    formula, covariates = (
        e and e.portable() for e in (coder.formula, coder.covariates)
    )
    return to_plain(replace(coder, formula=formula, covariates=covariates), SavedCoder)


def _read_coder(saved: Any, _: Any) -> RowCoder:
    return RowCoder(**vars(from_plain(saved, SavedCoder)))


def _read_tests(saved: Any, _: Any) -> Tests | None:
    if saved is None:
        return None
    if "statistic" in saved:
        return from_plain(saved, Screen)
    return from_plain(saved, Inference)


@dataclass(frozen=True)
class SavedMatrix:
    """A sparse symmetric matrix: its edges' ``places`` among the pairs, and values."""

    diagonal: Array
    places: Indices
    values: Array


def _write_matrix(matrix: Matrix) -> Any:
    if isinstance(matrix, np.ndarray):
        return to_plain(matrix, Array)
    i, j, values = edges(matrix)
    places = place_of(i, j, matrix.shape[0])
    return to_plain(SavedMatrix(matrix.diagonal(), places, values))


def _read_matrix(saved: Any, _: Any) -> Matrix:
    if not isinstance(saved, dict):
        return from_plain(saved, Array)
    own = from_plain(saved, SavedMatrix)
    p = len(own.diagonal)
    above = sparse.csr_array((own.values, edge_of(own.places, p)), (p, p))
    return above + above.T + sparse.diags_array(own.diagonal, format="csr")


register(Matrix, _write_matrix, _read_matrix)
register(Tests | None, lambda tests: tests and to_plain(tests), _read_tests)
register(RowCoder, _write_coder, _read_coder)
register(Rows, lambda _: None, lambda *_: None)
for _base, _kinds in KINDS.items():
    register_kinds(_base, _kinds)
