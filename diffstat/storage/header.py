"""The file's header, field by field; docs/saving.md says what each means.

The names of these fields, and of those of the records in them, are in users' files.
"""

from collections.abc import Hashable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from diffstat.diagnostics.plug_in import Assessment
from diffstat.diagnostics.power import LogitPlan, MeansPlan, NetworkPlan, Plan
from diffstat.diagnostics.rates import Rate
from diffstat.estimators import classifiers
from diffstat.estimators.base import Estimate
from diffstat.formula.design import Encoder
from diffstat.formula.recipe import Polynomial, Recipe, Scaling, Spline
from diffstat.inference.calibration import Calibration, TestResult
from diffstat.inference.record import Inference
from diffstat.inputs.coder import RowCoder
from diffstat.record.fit import NODE_COLUMNS, Adequacy, Fit
from diffstat.record.layout import Layout
from diffstat.storage.tables import Tables, tables_of, take_arrays
from diffstat.tuning.rules import Tuning
from diffstat.tuning.stability import Stability

VERSION = 3


@dataclass(frozen=True)
class SavedTest:
    statistic: float
    pvalue: float


@dataclass(frozen=True)
class SavedTests:
    fdr: float
    n_permutations: int
    least_qvalue: float
    overall: SavedTest
    strength: SavedTest | None

    @classmethod
    def of(cls, null: Calibration, fdr: float) -> "SavedTests":
        overall, strength = (
            _part_of(t, SavedTest) for t in (null.overall, null.strength)
        )
        return cls(fdr, null.n_permutations, null.least_qvalue, overall, strength)

    def calibration(self, tables: Tables) -> Calibration:
        nodes = tables.pop("nodes", None)
        return Calibration(
            n_permutations=self.n_permutations, least_qvalue=self.least_qvalue,
            overall=TestResult(**vars(self.overall)),
            strength=TestResult(**vars(self.strength)) if self.strength else None,
            nodes=np.array([nodes[name] for name in NODE_COLUMNS]) if nodes else None,
            **take_arrays(Calibration, tables),
        )  # fmt: skip


@dataclass(frozen=True)
class SavedTuning:
    rule: str
    alpha: float
    raised: bool


@dataclass(frozen=True)
class SavedStability:
    cutoff: float
    expected_false: float
    n_subsamples: int
    alpha: float


@dataclass(frozen=True)
class SavedEncoder:
    terms: Recipe
    after_bar: Recipe | None


@dataclass(frozen=True)
class SavedCoder:
    columns: list[Hashable]
    analysed: list[int]
    formula: SavedEncoder | None
    covariate_columns: list[Hashable]
    covariates: SavedEncoder | None

    @classmethod
    def of(cls, coder: RowCoder) -> "SavedCoder":
        def recipes(encoder: Encoder | None) -> SavedEncoder | None:
            plain: Any = encoder and encoder.portable()
            return plain and SavedEncoder(plain._variables, plain._covariates)

        return cls(
            coder.columns, coder.analysed, recipes(coder.formula),
            coder.covariate_columns, recipes(coder.covariates),
        )  # fmt: skip

    def coder(self) -> RowCoder:
        formula, covariates = (
            Encoder(saved.terms, saved.after_bar) if saved else None
            for saved in (self.formula, self.covariates)
        )
        return RowCoder(
            self.columns, self.analysed, formula, self.covariate_columns, covariates
        )


@dataclass(frozen=True)
class Header:
    """All that a file holds. The diagnostics are kept, as they need the rows."""

    layout: Layout
    formula: str | None
    set_aside: list[tuple[Hashable, str]]
    seed: int | None
    settings: dict[str, Hashable]
    method: str
    penalty: float
    gap: float
    converged: bool
    subtracted: bool
    value_name: str | None
    tests: SavedTests | None
    tuning: SavedTuning | None
    stability: SavedStability | None
    tables: Tables
    classifier: classifiers.Classifier
    coder: SavedCoder | None
    rate: Rate
    theory: Assessment
    plan: Plan

    @classmethod
    def of(cls, fit: Fit) -> "Header":
        estimate, inference = fit.estimate, fit.inference
        null = inference.calibration if inference else None
        scaled = replace(estimate, scale=fit.scale)
        tables = tables_of(scaled, inference, null, fit.tuning, fit.stability)
        if null and null.nodes is not None:
            tables["nodes"] = dict(zip(NODE_COLUMNS, null.nodes, strict=True))
        rate, theory, plan = fit.adequacy
        return cls(
            layout=fit.layout, formula=fit.formula, seed=fit.seed, method=fit.method,
            set_aside=list(fit.set_aside.items()), settings=fit.settings,
            penalty=estimate.penalty, gap=estimate.gap, converged=estimate.converged,
            subtracted=fit.subtracted, value_name=estimate.value_name,
            tests=SavedTests.of(null, fit.fdr) if null else None,
            tuning=_part_of(fit.tuning, SavedTuning),
            stability=_part_of(fit.stability, SavedStability),
            coder=SavedCoder.of(fit.coder) if fit.coder else None, tables=tables,
            classifier=estimate.classifier, rate=rate, theory=theory, plan=plan,
        )  # fmt: skip

    def fit(self) -> Fit:
        if (self.tests is None) == (self.tuning is None):
            raise ValueError("it must have either tests or a tuning")
        tables = {name: dict(columns) for name, columns in self.tables.items()}
        estimate = Estimate(
            classifier=self.classifier, penalty=self.penalty, gap=self.gap,
            converged=self.converged, value_name=self.value_name,
            **take_arrays(Estimate, tables),
        )  # fmt: skip
        found: dict[str, Any] = {}
        if self.tests:
            found["fdr"] = self.tests.fdr
            found["inference"] = Inference(
                self.method, estimate, calibration=self.tests.calibration(tables),
                limit=self.layout.estimand.limit, **take_arrays(Inference, tables),
            )  # fmt: skip
        if self.tuning:
            found["tuning"] = Tuning(**vars(self.tuning), **take_arrays(Tuning, tables))
        if self.stability:
            arrays = take_arrays(Stability, tables)
            found["stability"] = Stability(**vars(self.stability), **arrays)
        if left := [name for columns in tables.values() for name in columns]:
            raise ValueError(f"the column {left[0]!r} belongs to another kind of fit")
        return Fit(
            layout=self.layout, formula=self.formula, set_aside=dict(self.set_aside),
            coder=self.coder.coder() if self.coder else None, method=self.method,
            estimate=estimate, seed=self.seed, settings=self.settings,
            saved_adequacy=Adequacy(self.rate, self.theory, self.plan),
            subtracted=self.subtracted, **found,
        )  # fmt: skip


def _part_of(record: object, cls: Any) -> Any:
    """The fields of a record that ``cls`` has too, if there is a record."""
    if record is None:
        return None
    return cls(**{field.name: getattr(record, field.name) for field in fields(cls)})


# A field with a default may be added to these, and files that lack it will still open.
EXTENSIBLE = (Header, Layout)
# Where a field holds one of several records, these are all that a file can ask for.
KINDS: dict[Any, dict[str, type]] = {
    classifiers.Classifier: {
        "linear": classifiers.LinearClassifier,
        "naive": classifiers.NaiveClassifier,
        "quadratic": classifiers.QuadraticClassifier,
        "difference": classifiers.DifferenceClassifier,
    },
    Plan: {"means": MeansPlan, "logit": LogitPlan, "network": NetworkPlan},
    Scaling | Polynomial | Spline: {
        "scaling": Scaling,
        "polynomial": Polynomial,
        "spline": Spline,
    },
}
