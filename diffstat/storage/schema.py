"""The format, field by field; docs/saving.md says what each means.

The keywords are the names in users' files, and must never change. If an attribute is
renamed, write ``old_name=("new_name", codec)``. To add a field, raise `VERSION` and
have the reader fill it in for older files. The axes are ``p`` for the variables,
``k`` for the parameters and ``q`` for the covariates' columns.
"""

from typing import Any

from diffstat.diagnostics.plug_in import Assessment
from diffstat.diagnostics.power import LogitPlan, MeansPlan, NetworkPlan
from diffstat.diagnostics.rates import Rate
from diffstat.estimators import classifiers
from diffstat.estimators.base import Estimate
from diffstat.formula import recipe
from diffstat.formula.design import Encoder
from diffstat.inference.calibration import Calibration, TestResult
from diffstat.inference.record import Inference
from diffstat.models.coder import RowCoder
from diffstat.results.layout import Layout
from diffstat.storage.codecs import (
    COUNT,
    FLAG,
    NUMBER,
    TEXT,
    Floats,
    Label,
    Many,
    Maybe,
    OneOf,
    Record,
)
from diffstat.storage.contents import Contents, Penalised, Tested
from diffstat.tuning.rules import Tuning
from diffstat.tuning.stability import Stability

VERSION = 2

_LABELS, _TWO_COUNTS = Many(Label()), Many(COUNT, pair=True)
_VECTOR = Maybe(Floats(None))

_LAYOUT = Record(
    Layout,
    title=TEXT,
    estimand=TEXT,
    value_name=TEXT,
    pairwise=FLAG,
    label_name=TEXT,
    levels=Many(Label(), pair=True),
    sizes=_TWO_COUNTS,
    dropped=_TWO_COUNTS,
    variables=_LABELS,
    covariates=Many(TEXT),
    paired=FLAG,
    notes=Many(TEXT),
)

_INPUT = Record(
    recipe.Input,
    symbol=TEXT,
    column=TEXT,
    numeric=FLAG,
    levels=Maybe(_LABELS),
    ordered=FLAG,
)
_LEARNT = OneOf(
    scaling=Record(recipe.Scaling, center=_VECTOR, scale=_VECTOR),
    polynomial=Record(
        recipe.Polynomial, alpha=_VECTOR, squared_norms=("norms2", _VECTOR)
    ),
    spline=Record(
        recipe.Spline, lower_bound=NUMBER, upper_bound=NUMBER, knots=Floats(None)
    ),
)
_FACTOR = Record(
    recipe.Factor,
    text=TEXT,
    expression=Maybe(TEXT),
    inputs=Many(_INPUT),
    learnt=Many(_LEARNT),
    width=COUNT,
    levels=Maybe(_LABELS),
    coding=Maybe(Floats(None, None)),
)
_PRODUCT = Record(
    recipe.Product, position=COUNT, multiplier=NUMBER, parts=Many(_TWO_COUNTS)
)
_RECIPE = Record(
    recipe.Recipe,
    names=Many(TEXT),
    factors=Many(_FACTOR),
    products=Many(_PRODUCT),
    precoded=FLAG,
)
_ENCODER = Record(
    Encoder, terms=("_variables", _RECIPE), after_bar=("_covariates", Maybe(_RECIPE))
)
_CODER = Record(
    RowCoder,
    columns=_LABELS,
    analysed=Many(COUNT),
    formula=Maybe(_ENCODER),
    covariate_columns=_LABELS,
    covariates=Maybe(_ENCODER),
)

_MARGINS = Record(
    classifiers.Margins,
    knots=Floats(None, "knots"),
    scores=Floats(None, "knots"),
    centre=Floats(2, "p"),
    adjustment=Floats(2, "q", "p"),
    scale=Floats(2, "p"),
)
_CLASSIFIER = OneOf(
    linear=Record(
        classifiers.LinearClassifier,
        intercept=NUMBER,
        centre=Floats("p"),
        slopes=Floats("p"),
        covariate_slopes=Floats("q"),
    ),
    naive=Record(
        classifiers.NaiveClassifier,
        intercept=NUMBER,
        centre=Floats("p"),
        adjustment=Floats("q", "p"),
        slopes=Floats("p"),
    ),
    quadratic=Record(
        classifiers.QuadraticClassifier,
        intercept=NUMBER,
        margins=_MARGINS,
        precisions=Many(Floats("p", "p"), pair=True),
    ),
    difference=Record(
        classifiers.DifferenceClassifier,
        intercept=NUMBER,
        margins=_MARGINS,
        shared=Floats("p", "p"),
        difference=Floats("p", "p"),
    ),
)
_ESTIMATE = Record(
    Estimate,
    params=Floats("k"),
    values=Floats(2, "k"),
    classifier=_CLASSIFIER,
    penalty=NUMBER,
    gap=NUMBER,
    converged=FLAG,
    diagonal=Maybe(Floats("p")),
    scale=Maybe(Floats("p")),
    value_name=Maybe(TEXT),
)

_TEST = Record(TestResult, statistic=NUMBER, pvalue=NUMBER)
_CALIBRATION = Record(
    Calibration,
    tail=Floats(8000),
    pvalues=Floats("k"),
    qvalues=Floats("k"),
    n_permutations=COUNT,
    least_qvalue=NUMBER,
    overall=_TEST,
    strength=Maybe(_TEST),
    nodes=Maybe(Floats(3, "p")),
)
_INFERENCE = Record(
    Inference,
    method=TEXT,
    estimate=_ESTIMATE,
    bse=Floats("k"),
    calibration=_CALIBRATION,
    freedom=_VECTOR,
    spread=_VECTOR,
    far_params=Maybe(Floats("k")),
    far_bse=Maybe(Floats("k")),
    limit=NUMBER,
)
_TUNING = Record(
    Tuning,
    rule=TEXT,
    alpha=NUMBER,
    alphas=_VECTOR,
    criterion=_VECTOR,
    standard_error=_VECTOR,
    raised=FLAG,
)
_STABILITY = Record(
    Stability,
    frequencies=Floats("k"),
    cutoff=NUMBER,
    expected_false=NUMBER,
    n_subsamples=COUNT,
    alpha=NUMBER,
)
_FIT = OneOf(
    tested=Record(Tested, inference=_INFERENCE, fdr=NUMBER),
    penalised=Record(
        Penalised,
        method=TEXT,
        estimate=_ESTIMATE,
        tuning=_TUNING,
        stability=Maybe(_STABILITY),
    ),
)

_RATE = Record(
    Rate, n=COUNT, p=COUNT, symbol=TEXT, sparsity=COUNT, formula=TEXT, ratio=NUMBER
)
_THEORY = Record(
    Assessment,
    theorem=COUNT,
    a=NUMBER,
    beta=NUMBER,
    gamma=NUMBER,
    kappa=NUMBER,
    incoherence=NUMBER,
    exact=FLAG,
    nobs=COUNT,
    gradient=NUMBER,
    penalty=NUMBER,
    error_bound=NUMBER,
    conditions_met=FLAG,
    smallest_nobs=NUMBER,
    verdict=TEXT,
)
_PILOT: dict[str, Any] = {
    "p": COUNT,
    "sizes": _TWO_COUNTS,
    "spread": Floats(2, None),
    "fdr": NUMBER,
    "found": COUNT,
    "excess": NUMBER,
    "paired": FLAG,
}
_PLAN = OneOf(
    means=Record(MeansPlan, **_PILOT),
    logit=Record(LogitPlan, **_PILOT, signal=NUMBER),
    network=Record(NetworkPlan, **_PILOT, precision=FLAG, tied=FLAG, gain=NUMBER),
)

RESULTS = Record(
    Contents,
    layout=_LAYOUT,
    formula=Maybe(TEXT),
    coder=Maybe(_CODER),
    set_aside=Many(Many(Label(), pair=True)),
    seed=Maybe(COUNT),
    settings=Many(Many(Label(), pair=True)),
    fit=_FIT,
    rate=_RATE,
    theory=_THEORY,
    plan=_PLAN,
)
