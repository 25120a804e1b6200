"""Which variables tell the groups apart, given the others?"""

from functools import partial

from diffstat.diagnostics.power import LOGIT_ROWS_PER_VARIABLE
from diffstat.estimators.logit import LogisticLasso
from diffstat.inference.draws import Sampler
from diffstat.inference.logit import infer_logit, logit_signals
from diffstat.inference.pilot import plan_logit
from diffstat.inference.record import Tests
from diffstat.models.base import DiffModel, Options
from diffstat.record.estimand import LOG_ODDS
from diffstat.study import Study


class DiffLogit(DiffModel):
    """Log-odds ratios, each given the other variables: the discriminative route.

    `fit` tests every variable, also when there are more of them than rows or the groups
    are separable. `fit_regularized` is l1 logistic regression.

    Parameters
    ----------
    endog, exog, covariates, pairs, clusters, reference, missing, normalize
        See `diffstat.models.base.DiffModel`.

    References
    ----------
    Firth (1993), Biometrika 80, 27-38.

    Examples
    --------
    >>> import diffstat as ds
    >>> data = ds.datasets.load("wdbc")
    >>> results = ds.DiffLogit.from_formula("group ~ .", data).fit_regularized()
    >>> "worst radius" in results.support
    True
    """

    _estimand, _most_groups = LOG_ODDS, 2
    _default_method, _kinds = "lasso", ("logistic",)
    _estimator = LogisticLasso
    _infer, _plan = staticmethod(infer_logit), staticmethod(plan_logit)

    def _later(self, sampler: Sampler, tests: Tests) -> Options:
        return {
            "signals": partial(logit_signals, self.study, tests.calibration, sampler)
        }

    def _compares_within_units(self, study: Study) -> bool:
        return study.exchange.paired

    def _copies(self, tested: bool) -> float:
        if self.study.has_gaps:
            return 9
        all_at_once = (
            min(self.study.sizes) >= LOGIT_ROWS_PER_VARIABLE * self.layout.count
        )
        return 4.5 if tested and all_at_once else 0.7
