"""The ways to a difference that can be compared, and the rules that they must beat."""

import copy
import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from diffstat._arrays import basis, nonzero
from diffstat._typing import Array, Indices
from diffstat.inputs.tables import Designed
from diffstat.models.base import DiffModel
from diffstat.models.logit import DiffLogit
from diffstat.models.means import DiffMeans
from diffstat.models.network import DiffNetwork
from diffstat.results.results import RegularizedResults
from diffstat.solvers.contract import LogisticProblem
from diffstat.solvers.registry import Method, get_solver
from diffstat.study import Study

MAJORITY, COVARIATES = "majority class", "covariates only"
_INNER_FOLDS = 5


@dataclass(frozen=True)
class Route:
    """A named model and method.

    Attributes
    ----------
    name : str
    model : type
        Such as `DiffMeans`.
    method : str, optional
        The solver; by default the model's own.
    generative : bool
        Whether it models the variables given the group, rather than the reverse.
    target : str, optional
        For `DiffNetwork`.
    """

    name: str
    model: type[DiffModel]
    method: str | None = None
    generative: bool = dataclasses.field(kw_only=True)
    target: str | None = dataclasses.field(default=None, kw_only=True)

    def on_rows_of(self, base: DiffModel) -> DiffModel:
        """This route's model of the rows and variables that ``base`` analyses."""
        study, layout = base.study, base.layout
        labels = pd.Categorical.from_codes(study.y.astype(int), pd.Index(layout.levels))
        variables = pd.DataFrame(
            study.X.copy(order="F"), columns=layout.columns, copy=False
        )
        options: dict[str, Any] = {"target": self.target} if self.target else {}
        model = self.model(
            pd.Series(labels, name=layout.label_name),
            Designed(variables, base.covariate_terms, [], encoder=base.coder.formula),
            covariates=pd.DataFrame(study.Z),
            pairs=None if study.clustered else study.units,
            clusters=study.units if study.clustered else None,
            missing="available",
            normalize="none",  # it has been done
            **options,
        )
        # Its results must read new rows as the user's formula does.
        kept = [base.coder.analysed[k] for k in model.coder.analysed]
        model.coder = dataclasses.replace(base.coder, analysed=kept)
        model.row_labels, model.formula = base.row_labels, base.formula
        own = [note for note in model.layout.notes if note not in layout.notes]
        model.layout = dataclasses.replace(
            model.layout,
            dropped=layout.dropped,
            paired=layout.paired,
            notes=own,
            normalization=layout.normalization,
        )
        return model

    def fit(self, model: DiffModel, **options: Any) -> RegularizedResults:
        """The sparse estimate, with any tuning done inside the model's own rows."""
        return model.fit_regularized(
            method=self.method, n_folds=_INNER_FOLDS, **options
        )

    def held_out_odds(
        self, model: DiffModel, train: Indices, unseen: Study, **options: Any
    ) -> Array:
        """The log-odds of the ``unseen`` rows, from a fit that saw only ``train``."""
        part = copy.copy(model)
        part.study = model.study.take(train)
        part.layout = dataclasses.replace(model.layout, sizes=part.study.sizes)
        classifier = self.fit(part, n_jobs=1, **options).record.estimate.classifier
        odds = classifier.log_odds(unseen.X, unseen.Z)
        if self.generative or model.layout.estimand.on_edges:
            # It only adjusts for the covariates. Bayes' rule adds what they say
            # themselves, which a logistic regression has already.
            odds += covariate_odds(part.study, unseen) - prior_odds(part.study)
        return odds


ROUTES = (
    Route("generative", DiffMeans, "threshold", generative=True),
    Route("discriminative", DiffLogit, "lasso", generative=False),
)
_NETWORK_ROUTES = (
    Route("generative", DiffNetwork, "glasso", generative=True, target="precision"),
    Route(
        "discriminative", DiffNetwork, "logistic", generative=False, target="precision"
    ),
)


def checked_routes(routes: Any) -> Sequence[Route]:
    """The routes to a difference in ``"means"`` or in ``"network"``, or those given."""
    if isinstance(routes, str):
        routes = {"means": ROUTES, "network": _NETWORK_ROUTES}.get(routes, ())
    if not (
        isinstance(routes, Sequence)
        and len(routes) >= 2
        and all(isinstance(route, Route) for route in routes)
    ):
        raise ValueError(
            "routes must be 'means', 'network', or two or more comparison.Route"
        )
    names = [MAJORITY, COVARIATES, *(route.name for route in routes)]
    if len(set(names)) < len(names):
        raise ValueError(f"the routes need names of their own, not {names[2:]}")
    return routes


def prior_odds(train: Study) -> float:
    """The log-odds of the second group, knowing nothing about a row."""
    return math.log(train.sizes[1] / train.sizes[0])


def covariate_odds(train: Study, test: Study) -> Array:
    """The log-odds of the ``test`` rows, from their covariates alone."""
    if basis(train.Z).shape[1] == 1:
        return np.full(len(test.y), prior_odds(train))
    centre, scale = train.Z.mean(axis=0), nonzero(train.Z.std(axis=0))
    # A slight penalty keeps the fit finite if a rare level is all in one group.
    rows, y = (train.Z - centre) / scale, train.y.astype(float)
    problem = LogisticProblem(rows, y, np.ones(len(scale)))
    (fit,) = Method(get_solver("lasso")).path(problem, [0.1 / len(y)])
    return fit.intercept + (test.Z - centre) / scale @ fit.estimate
