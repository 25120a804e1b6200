"""What is kept of results, and the results that it gives back."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

from diffstat.diagnostics.plug_in import Assessment
from diffstat.diagnostics.power import Plan
from diffstat.diagnostics.rates import Rate
from diffstat.estimators.base import Estimate
from diffstat.inference.record import Inference
from diffstat.models.coder import RowCoder
from diffstat.models.data import Named
from diffstat.results.base import Provenance
from diffstat.results.diagnostics import Diagnostics
from diffstat.results.layout import Layout
from diffstat.results.results import (
    InferenceResults,
    RegularizedResults,
    Results,
    StabilityResults,
)
from diffstat.tuning.rules import Tuning
from diffstat.tuning.stability import Stability


@dataclass(frozen=True, repr=False)
class SavedModel(Named):
    """The ``model`` of loaded results: its labels and coding, without any rows."""

    layout: Layout
    formula: str | None
    coder: RowCoder | None
    set_aside: dict[Hashable, str]
    study = None


@dataclass(frozen=True)
class Tested:
    inference: Inference
    fdr: float


@dataclass(frozen=True)
class Penalised:
    method: str
    estimate: Estimate
    tuning: Tuning
    stability: Stability | None


@dataclass(frozen=True)
class Contents:
    """All that a file holds. The diagnostics are kept, as they need the rows."""

    layout: Layout
    formula: str | None
    coder: RowCoder | None
    set_aside: list[tuple[Any, Any]]
    seed: int | None
    settings: list[tuple[Any, Any]]
    fit: Tested | Penalised
    rate: Rate
    theory: Assessment
    plan: Plan

    def __post_init__(self) -> None:
        fit, layout = self.fit, self.layout
        estimate = fit.inference.estimate if isinstance(fit, Tested) else fit.estimate
        classifier = estimate.classifier
        centre = getattr(classifier, "margins", classifier).centre  # type: ignore[union-attr]
        if (len(estimate.params), centre.shape[-1]) != (
            layout.count,
            len(layout.variables),
        ):
            raise ValueError("the estimates do not match the list of variables")

    @classmethod
    def of(cls, results: Results) -> "Contents":
        model: Any = results.model
        fit: Tested | Penalised
        if isinstance(results, InferenceResults):
            fit = Tested(results._inference, results.fdr)
        else:
            assert isinstance(results, RegularizedResults)
            stability = getattr(results, "_stability", None)
            fit = Penalised(
                results.method, results._estimate, results.tuning, stability
            )
        if (coder := model.coder) is not None:
            coder = replace(
                coder,
                formula=coder.formula and coder.formula.portable(),
                covariates=coder.covariates and coder.covariates.portable(),
            )
        found = results.diagnostics
        return cls(
            model.layout, model.formula, coder, list(model.set_aside.items()),
            results.seed, list(results._provenance.settings), fit,
            found.rate, found.theory, found._plan,
        )  # fmt: skip

    def results(self) -> Results:
        fit, provenance = self.fit, Provenance(self.seed, tuple(self.settings))
        model: Any = SavedModel(
            self.layout, self.formula, self.coder, dict(self.set_aside)
        )
        results: Results
        if isinstance(fit, Tested):
            results = InferenceResults(model, fit.inference, fit.fdr, provenance)
        elif fit.stability is None:
            results = RegularizedResults(
                model, fit.estimate, fit.method, fit.tuning, provenance
            )
        else:
            results = StabilityResults(
                model, fit.estimate, fit.method, fit.tuning, fit.stability, provenance
            )
        results.diagnostics = Diagnostics(
            self.rate, self.theory, self.plan, self.layout
        )
        return results
