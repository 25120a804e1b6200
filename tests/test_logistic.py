"""The l1 logistic path against certificates, closed forms and R's glmnet."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from checks import certify, hard_cases
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from scipy.special import entr, expit, logit
from statsmodels.discrete.discrete_model import Logit
from statsmodels.tools.sm_exceptions import ConvergenceWarning

import diffstat as ds

HARD = {name: case for name, *case in hard_cases.logistic_cases()}
CONTROL = HARD["control"][:2]
REFERENCE = Path(__file__).parent / "reference"

dense_and_sparse = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


def null_loss(y):
    return entr(y.mean()) + entr(1 - y.mean())


def objective(X, y, path):
    fit = path.alphas[0], path.coef[0], path.intercept[0]
    return certify.logistic_objective(X, y, *fit)


def assert_certified(X, y, path):
    assert path.converged.all()
    assert path.gap.max() <= 1e-6 * null_loss(y)
    for fit in zip(path.alphas, path.coef, path.intercept, strict=True):
        assert certify.logistic_gap(X, y, *fit) <= 1e-6 * null_loss(y)


@dense_and_sparse
@pytest.mark.parametrize("name", HARD)
def test_hard_case_is_certified(name, form):
    X, y, alpha = HARD[name]
    assert_certified(X, y, ds.logistic_lasso_path(form(X), y, [alpha]))


@dense_and_sparse
@pytest.mark.parametrize("name", ["wdbc", "parkinson"])
def test_collinear_data_are_certified(name, form):
    data = ds.datasets.load(name)
    y = pd.factorize(data.pop("group"))[0]
    X = ((data - data.mean()) / data.std()).to_numpy()[:, :300]
    assert_certified(X, y, ds.logistic_lasso_path(form(X), y, [1e-2, 1e-3, 1e-5]))


def test_large_sparse_problem_is_certified():
    # So many sparse columns join that descent takes the place of the Hessian.
    rng = np.random.default_rng(0)
    X = rng.standard_normal((600, 1000)) * (rng.random((600, 1000)) < 0.005)
    y = X @ rng.standard_normal(1000) + rng.logistic(size=600) > 0
    path = ds.logistic_lasso_path(sparse.csc_array(X), y, [1e-3, 2e-4])
    assert_certified(X, 1.0 * y, path)


@dense_and_sparse
@pytest.mark.parametrize("name", ["plain", "weighted"])
def test_agrees_with_r(name, form):
    data = pd.read_csv(REFERENCE / "glmnet_data.csv")
    table = pd.read_csv(REFERENCE / "glmnet.csv", index_col=0).loc[name]
    y, weights = data.pop("y"), table.filter(like="weight").iloc[0]
    path = ds.logistic_lasso_path(
        form(data.to_numpy()), y, table.alpha, weights=weights, tol=1e-13
    )
    assert_allclose(path.coef, table.filter(like="coef"), rtol=1e-4)
    assert_allclose(path.intercept, table.intercept, rtol=1e-4)


@dense_and_sparse
@pytest.mark.parametrize("alpha", [0, 0.05, 0.12, 0.2])
def test_one_binary_column_pulls_two_rates_together(alpha, form):
    x = np.repeat([0.0, 1.0], 10)
    y = np.r_[np.arange(10) < 2, np.arange(10) < 7]
    path = ds.logistic_lasso_path(form(x[:, None]), y, [alpha], tol=1e-13)
    low, high = logit([min(0.2 + 2 * alpha, 0.45), max(0.7 - 2 * alpha, 0.45)])
    assert_allclose([path.intercept[0], path.coef[0, 0]], [low, high - low], atol=1e-6)


@dense_and_sparse
@pytest.mark.parametrize("alpha", [0, 10])
def test_weights_of_zero_and_infinity_give_maximum_likelihood(alpha, form):
    X, y = CONTROL
    free = np.arange(30) % 7 == 0
    weights = np.where(free, 0, np.inf)
    path = ds.logistic_lasso_path(form(X), y, [alpha], weights=weights, tol=1e-12)
    expected = Logit(y, np.c_[np.ones(len(y)), X[:, free]]).fit(disp=False).params
    assert_allclose(np.r_[path.intercept, path.coef[0, free]], expected, atol=1e-5)
    assert not path.coef[0, ~free].any()


@dense_and_sparse
def test_redundant_unpenalised_columns_are_no_error(form):
    group = np.repeat(np.arange(4), 10)
    y = np.tile(np.arange(10), 4) <= 2 * group
    X = np.c_[np.eye(4)[group], np.eye(4)[group], np.ones(40), np.zeros(40)]
    path = ds.logistic_lasso_path(form(X), y, [0], tol=1e-12)
    rates = expit(X @ path.coef[0] + path.intercept[0])
    assert_allclose(rates, (2 * group + 1) / 10, atol=1e-5)


@dense_and_sparse
def test_a_far_point_is_not_separation(form):
    X = np.array([[-1.0], [-1], [-1], [1], [1], [1], [1e4]])
    path = ds.logistic_lasso_path(form(X), [0, 0, 1, 0, 1, 1, 1], [0], tol=1e-12)
    assert_allclose(path.coef, np.log(2), atol=1e-5)


@dense_and_sparse
@pytest.mark.parametrize(
    "alphas", [[0.5, 0.1, 0.01, 1e-3], [1e-3, 0.1, 0.5], [0.02, 0, 0.3, 0.02, 0]]
)
def test_path_equals_single_fits(alphas, form):
    X, y = CONTROL
    path = ds.logistic_lasso_path(form(X), y, alphas, tol=1e-12)
    single = [ds.logistic_lasso_path(X, y, [a], tol=1e-12).coef[0] for a in alphas]
    assert_array_equal(path.alphas, alphas)
    assert_allclose(path.coef, single, atol=1e-4)


@dense_and_sparse
@pytest.mark.parametrize("name", ["control", "separable", "ar_0.99", "rare_binary"])
@pytest.mark.parametrize("tol", [1e-1, 1e-4])
def test_gap_bounds_the_error(name, tol, form):
    X, y, alpha = HARD[name]
    rough = ds.logistic_lasso_path(form(X), y, [alpha], tol=tol)
    best = ds.logistic_lasso_path(X, y, [alpha], tol=1e-12)
    error = objective(X, y, rough) - objective(X, y, best)
    assert error <= rough.gap[0] <= tol * null_loss(y)


@dense_and_sparse
def test_long_steps_do_not_spoil_the_gap(form):
    # A near duplicate and a tiny penalty make one Newton step here enormous.
    columns = [
        [25.36, -7.5, 8.84, 7.85, -3.37, -2.15, 11.67, -1.62, -0.58, -22.88],
        [22.64, -10.08, 9.82, 9.17, -3.48, -2.25, 10.81, -2.76, -1.16, -22.32],
        [23.91, -8.63, 10.02, 8.51, -3.7, -1.55, 11.25, -1.68, -0.83, -23.07],
        [24.19, -6.56, 8.87, 9.98, -3.0, -2.56, 11.17, -1.49, -1.45, -23.96],
        [0.6, 0.5, -0.7, 0.0, -1.4, 1.7, 0.1, 2.0, 0.0, -3.2],
    ]
    X, y = np.transpose(columns), np.array([0.0, 1, 1, 1, 0, 0, 1, 0, 0, 0])
    X[:, 4] = X[:, 0] + 1e-4 * X[:, 4]
    assert_certified(X, y, ds.logistic_lasso_path(form(X), y, [1e-6, 1e-7, 1e-8]))


@dense_and_sparse
def test_maxiter_warns_with_a_true_gap(form):
    X, y, alpha = HARD["wide_small_alpha"]
    with pytest.warns(ConvergenceWarning) as caught:
        path = ds.logistic_lasso_path(form(X), y, [alpha], tol=1e-12, maxiter=1)
    best = ds.logistic_lasso_path(X, y, [alpha], tol=1e-12, maxiter=10**12)
    assert not path.converged[0]
    assert f"gap is {path.gap[0]:.2g}" in str(caught[0].message)
    assert objective(X, y, path) - objective(X, y, best) <= path.gap[0] < np.inf


@dense_and_sparse
@pytest.mark.parametrize(
    ("X", "y", "alpha", "weights"),
    [
        (*HARD["separable"][:2], 0, None),
        (*HARD["separable"][:2], 0.1, [0, 0] + [1] * 18),
        (*HARD["wide_small_alpha"][:2], 0, None),
        (*HARD["rare_binary"][:2], 0, None),
        (np.c_[[1.0, 2, 3]], [0, 1, 1], 0, None),
        (np.c_[[1.0, 2, 2, 3]] + 1e8, [0, 0, 1, 1], 0, None),
    ],
)
def test_separation_is_an_error(X, y, alpha, weights, form):
    with pytest.raises(ValueError, match="separate the two classes"):
        ds.logistic_lasso_path(form(X), y, [alpha], weights=weights)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.ones(2)}, "matrix"),
        ({"X": np.ones((2, 0))}, "non-empty"),
        ({"X": [[1, 2], [np.nan, 0]]}, r"X\[1, 0\] is NaN"),
        ({"X": sparse.csr_array([[1, np.inf], [0, 0]])}, r"X\[0, 1\] is infinite"),
        ({"X": [[1, 1e200], [0, 0]]}, "column 1 of X is too large"),
        ({"X": sparse.csr_array([[1, 1e200], [0, 0]])}, "column 1 of X is too large"),
        ({"X": [[1, 1e-200], [0, 0]]}, "column 1 of X is too small"),
        ({"X": sparse.csr_array([[1, 1e-200], [0, 0]])}, "column 1 of X is too small"),
        ({"X": [["a"], ["b"]]}, "real numbers"),
        ({"y": [0, 1, 1]}, "X has 2 rows"),
        ({"y": [1, 1]}, "both 0 and 1"),
        ({"y": [1, 2]}, "holds 1, 2"),
        ({"y": [0, np.nan]}, r"y\[1\] is NaN"),
        ({"alphas": []}, "non-empty"),
        ({"alphas": [0.1, -1]}, "not negative"),
        ({"weights": [1]}, "weights must have shape"),
        ({"weights": [1, np.nan]}, "NaN"),
        ({"tol": -1}, "tol"),
        ({"maxiter": 0}, "maxiter"),
    ],
)
def test_malformed_input_names_the_cause(change, message):
    arguments = {"X": np.eye(2), "y": [0, 1], "alphas": [0.1]} | change
    with pytest.raises(ValueError, match=message):
        ds.logistic_lasso_path(**arguments)


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: np.broadcast_to(a, a.shape),  # read-only
        lambda a: a.repeat(2, axis=1)[:, ::2],
        lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
        np.asfortranarray,
        lambda a: a.astype(np.float32),
        lambda a: a.astype(int),
        pd.DataFrame,
        sparse.coo_matrix,
        sparse.lil_array,
        lambda a: sparse.csc_array(a.astype(np.int8)),
    ],
)
def test_array_layout_does_not_matter(convert):
    X, y = np.round(CONTROL[0]), CONTROL[1]
    expected = ds.logistic_lasso_path(X, y, [0.02], tol=1e-12)
    path = ds.logistic_lasso_path(convert(X), y == 1, [0.02], tol=1e-12)
    assert_allclose(path.coef, expected.coef, atol=1e-5)
    assert_array_equal(X, np.round(CONTROL[0]))


@dense_and_sparse
def test_all_zero_columns_leave_the_intercept(form):
    path = ds.logistic_lasso_path(form(np.zeros((4, 3))), [0, 1, 1, 1], [0.1, 0])
    assert not path.coef.any()
    assert_allclose(path.intercept, np.log(3))


def test_concurrent_calls_match_serial_ones():
    def solve(case):
        return ds.logistic_lasso_path(*case).coef

    cases = list(HARD.values())
    with ThreadPoolExecutor(4) as pool:
        for case, coef in zip(cases, pool.map(solve, cases), strict=True):
            assert_array_equal(coef, solve(case))


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, p = draw(st.integers(2, 80)), draw(st.integers(1, 40))
    X = rng.standard_normal((n, p)) + draw(st.floats(0, 5)) * rng.normal(size=(n, 1))
    X *= rng.random((n, p)) < draw(st.sampled_from([0.05, 0.3, 1]))
    y = 1.0 * (X[:, 0] + rng.logistic(size=n) > draw(st.floats(0, 4)))
    y[:2] = 0, 1
    return X, y


seeded = settings(max_examples=100, deadline=None, derandomize=True, database=None)


@dense_and_sparse
@seeded
@given(problems(), st.lists(st.floats(1e-4, 1), min_size=1, max_size=4))
def test_any_path_is_certified(form, problem, alphas):
    X, y = problem
    assert_certified(X, y, ds.logistic_lasso_path(form(X), y, alphas))


@dense_and_sparse
@seeded
@given(problems(), st.integers(1, 8))
def test_separation_agrees_with_a_linear_program(form, problem, p):
    X, y = problem[0][:, :p], problem[1]
    # An optimum exists just when positive weights on the rows balance every column.
    signed = (2 * y - 1) * np.c_[np.ones(len(y)), X].T
    balance = optimize.linprog(
        np.ones(len(y)), A_eq=signed, b_eq=np.zeros(len(signed)), bounds=(1, None)
    )
    if balance.success:
        assert ds.logistic_lasso_path(form(X), y, [0]).converged.all()
    else:
        with pytest.raises(ValueError, match="separate"):
            ds.logistic_lasso_path(form(X), y, [0])
