"""The routes that spare copies agree with the plain ones, and do spare them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from checks import certify
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from statsmodels.regression.linear_model import OLS

import diffstat as ds
from diffstat import solvers
from diffstat.diagnostics import LogisticLoss, curvature
from diffstat.diagnostics.standardised import StandardisedLogisticLoss
from diffstat.estimators.logit import LogisticLasso
from diffstat.solvers.registry import Method, get_solver
from diffstat.tuning.rules import choose_penalty


def rows(n, p, order="C"):
    rng = np.random.default_rng(p)
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1)) / 2
    y = (X[:, 0] - X[:, 1] + rng.logistic(size=n) > 0).astype(int)
    return y, np.asarray(X * rng.uniform(0.5, 3, p) + 5, order=order)


def build(model, form, y, X):
    """The model, from an input that shares its memory with X."""
    frame = pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])], copy=False)
    if form == "formula":
        frame["y"] = y  # before pandas 3, assign would copy
        return model.from_formula("y ~ .", frame)
    return model(y, frame if form == "frame" else X)


@pytest.mark.parametrize("model", [ds.DiffMeans, ds.DiffLogit, ds.DiffNetwork])
@pytest.mark.parametrize("form", ["array", "frame", "formula"])
@pytest.mark.parametrize("order", "CF")
def test_overwriting_the_input_changes_no_result(model, form, order):
    y, X = rows(80, 5, order)
    expected = build(model, form, y, X.copy(order)).fit_regularized()
    results = build(model, form, y, X).fit_regularized()
    X[:] = 1
    assert_array_equal(results.predict(), expected.predict())
    assert results.detectable_difference() == expected.detectable_difference()


@pytest.mark.parametrize("form", ["array", "frame", "formula"])
@pytest.mark.parametrize("order", "CF")
def test_dropping_rows_and_columns_leaves_the_input_alone(form, order):
    y, X = rows(3000, 70, order)
    X[[0, 700], [5, 69]], X[:, [2, 40]] = np.nan, 1
    before = X.copy()

    class Dropping(ds.DiffLogit):
        def __init__(self, *args, **options):
            super().__init__(*args, **options | {"missing": "drop"})

    kept = np.delete(np.delete(X, [0, 700], axis=0), [2, 40], axis=1)
    assert_array_equal(build(Dropping, form, y, X).exog, kept)
    assert_array_equal(X, before)


@pytest.mark.parametrize(
    ("model", "shape", "form", "fit"),
    [
        (ds.DiffLogit, (100_000, 100), "array", {}),
        (ds.DiffLogit, (100_000, 100), "formula", {}),
        (ds.DiffLogit, (50_000, 100), "frame", {"alpha": "cv", "n_folds": 2}),
        (ds.DiffLogit, (1000, 10_000), "array", {"n_permutations": 3}),
        (ds.DiffMeans, (1000, 10_000), "array", {"n_permutations": 3}),
    ],
)
def test_a_large_fit_and_its_summary_make_one_copy(model, shape, form, fit):
    def analyse(y, X):
        method = model.fit if "n_permutations" in fit else model.fit_regularized
        return str(method(build(model, form, y, X), n_jobs=1, **fit).summary())

    analyse(*rows(100, 4))  # its imports
    y, X = rows(*shape)
    tracemalloc.start()
    try:
        analyse(y, X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.7 * X.nbytes


@pytest.mark.parametrize("p", [1, 4, 7, 30])
def test_columns_read_in_place_are_certified(p):
    y, X = rows(9001, 30, "F")
    X, alphas = X[:, :p], np.geomspace(0.3, 1e-4, 12)
    X[:, -1] += 1e4
    path = ds.logistic_lasso_path(X, y, alphas)
    target = 1e-6 * special.entr([y.mean(), 1 - y.mean()]).sum()
    for answer in zip(alphas, path.coef, path.intercept, strict=True):
        assert certify.logistic_gap(X, y, *answer) <= target


@pytest.mark.parametrize("tol", [1e-6, 1e-11])
def test_sparse_descent_reaches_below_single_precision(tol):
    rng = np.random.default_rng(0)
    X = sparse.random_array((600, 1500), density=0.02, format="csc", rng=rng)
    y = (X @ rng.standard_normal(1500) + rng.logistic(size=600) > 0).astype(float)
    alphas = np.geomspace(4e-3, 1e-4, 15)
    path = ds.logistic_lasso_path(X, y, alphas, tol=tol)
    assert path.converged.all()
    answer = alphas[-1], path.coef[-1], path.intercept[-1]
    assert certify.logistic_gap(X.toarray(), y, *answer) <= tol


@pytest.mark.parametrize("shape", [(90, 200), (5000, 9)])
def test_masked_folds_equal_refitted_ones(shape):
    y, X = rows(*shape)
    X[:, 2], X[3, 2], X[4, 5] = 0, 1, 1e3  # one fold has all of these spreads
    Z = np.column_stack([X[:, 0] + np.sin(np.arange(len(y))), np.arange(len(y)) == 7])
    study, lasso = ds.DiffLogit(y, X, covariates=Z).study, get_solver("lasso")

    def tune(solver):
        def prepare(part):
            return LogisticLasso(part, Method(solver, {"tol": 1e-10}), None)

        options = {"n_folds": 4, "one_se": False, "entropy": 0, "n_jobs": 1}
        return choose_penalty("cv", prepare(study), prepare, **options)

    masked = tune(lasso)
    refitted = tune(solvers.Solver("copy", lasso.kind, lasso.solve, lasso.capabilities))
    assert masked.alpha == refitted.alpha
    assert_allclose(masked.criterion, refitted.criterion, rtol=1e-3)


@pytest.mark.parametrize("covariates", [0, 2])
def test_scattered_gaps_give_each_variable_its_own_regression(covariates):
    y, X = rows(70, 45)
    rng = np.random.default_rng(0)
    X[:, 35:][rng.random((70, 10)) < 0.15] = np.nan
    Z = rng.standard_normal((70, covariates))
    model = ds.DiffMeans(y, X, covariates=Z if covariates else None, missing="drop")
    results = model.fit(n_permutations=9)
    unpenalised = model.fit_regularized(alpha=0).params
    design = np.column_stack([np.ones(70), y, Z])
    for j, name in enumerate(results.params.index):
        own = OLS(X[:, j], design, missing="drop").fit(cov_type="HC2")
        found = results.params[name], unpenalised[name], results.bse[name]
        assert_allclose(found, [own.params[1], own.params[1], own.bse[1]], rtol=1e-9)


@pytest.mark.parametrize("shape", [(40, 90), (3000, 50)])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_unstored_design_has_the_stored_one_s_loss(shape, offset):
    y, X = rows(*shape)
    model = ds.DiffLogit(y, X + offset, covariates=np.cos(np.arange(len(y))))
    lazy, X = StandardisedLogisticLoss(model.study), model.exog - offset
    design = np.hstack([lazy.design.fixed, (X - X.mean(axis=0)) / X.std(axis=0)])
    stored, support = LogisticLoss(design, y, free=2), np.arange(shape[1] + 2) < 7
    theta = support / 3

    def facts(loss):
        shape = curvature(loss.hessian(theta), support)
        beta = loss.separability(theta, support).beta
        bound = loss.gradient_bound(theta, 100, 0.05)
        return [*loss.gradient(theta), shape.kappa, shape.incoherence, beta, bound]

    assert_allclose(facts(lazy), facts(stored), rtol=1e-8, atol=1e-12)
