"""Which variables tell the groups apart, given the others?"""

from diffstat._typing import Array
from diffstat.diagnostics.power import Plan
from diffstat.estimators.base import Estimate
from diffstat.estimators.logit import LogisticLasso
from diffstat.inference.draws import Sampler
from diffstat.inference.logit import infer_logit
from diffstat.inference.pilot import plan_logit
from diffstat.inference.record import Inference
from diffstat.models.base import DiffModel
from diffstat.record.estimand import LOG_ODDS
from diffstat.solvers.registry import Method
from diffstat.study import Study


class DiffLogit(DiffModel):
    """Log-odds ratios, each given the other variables: the discriminative route.

    `fit` tests every variable, also when there are more of them than rows or the groups
    are separable. `fit_regularized` is l1 logistic regression.

    Parameters
    ----------
    endog, exog, covariates, pairs, reference, missing
        See `diffstat.models.base.DiffModel`.

    Examples
    --------
    >>> import diffstat as ds
    >>> data = ds.datasets.load("wdbc")
    >>> results = ds.DiffLogit.from_formula("group ~ .", data).fit_regularized()
    >>> "worst radius" in results.support
    True
    """

    _estimand = LOG_ODDS
    _default_method, _kinds = "lasso", ("logistic",)

    def _estimator(
        self, study: Study, method: Method, weights: Array | None
    ) -> LogisticLasso:
        return LogisticLasso(study, method, weights)

    def _infer(self, sampler: Sampler) -> Inference:
        return infer_logit(self.study, sampler)

    def _plan(
        self, estimate: Estimate, inference: Inference | None, fdr: float
    ) -> Plan:
        return plan_logit(self.study, estimate, inference, fdr)
