"""Logistic regression on products, against the same products written out."""

import sys
import tracemalloc
from concurrent.futures import CancelledError
from pathlib import Path
from threading import Event, Thread

import numpy as np
import pandas as pd
import pytest
from checks import certify
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import entr
from statsmodels.discrete.discrete_model import Logit
from statsmodels.tools.sm_exceptions import ConvergenceWarning

from diffstat._ext import logistic
from diffstat._interrupt import stopped_by
from diffstat.solvers.contract import DifferenceProblem, NoOptimumError
from diffstat.solvers.products import solve

REFERENCE = Path(__file__).parent / "reference"


def centred(*groups):
    return tuple(rows - rows.mean(axis=0) for rows in groups)


def noise(n, p):
    return centred(*np.random.default_rng(0).standard_normal((2, n, p)))


def written_out(rows):
    X, (i, j) = np.vstack(rows), np.triu_indices(rows[0].shape[1])
    return X[:, i] * X[:, j], np.repeat([0.0, 1.0], [len(group) for group in rows])


def slopes(fit):
    i, j = np.triu_indices(len(fit.estimate))
    return -fit.estimate[i, j] / (1 + (i == j))


def symmetric(triangle, p):
    matrix = np.zeros((p, p))
    matrix[np.triu_indices(p)] = matrix.T[np.triu_indices(p)] = triangle
    return matrix


def assert_certified(rows, shares, weights=None):
    X, y = written_out(rows)
    flat = 1 if weights is None else weights[np.triu_indices(len(weights))]
    largest = abs((X / flat).T @ (y - y.mean())).max() / len(y)
    alphas = [share * max(largest, 1e-6) for share in sorted(shares, reverse=True)]
    target = 1e-6 * entr([y.mean(), 1 - y.mean()]).sum()
    path = solve(DifferenceProblem(rows, weights), alphas)
    for alpha, fit in zip(alphas, path, strict=True):
        assert fit.converged
        assert fit.gap <= target
        assert_array_equal(fit.estimate, fit.estimate.T)
        answer = slopes(fit) * flat, fit.intercept
        assert certify.logistic_gap(X / flat, y, alpha, *answer) <= target


@pytest.mark.parametrize("name", ["plain", "weighted"])
def test_matches_glmnet(name):
    data = pd.read_csv(REFERENCE / "glmnet_products_data.csv").to_numpy()
    rows = data[data[:, 0] == 0, 1:], data[data[:, 0] == 1, 1:]
    table = pd.read_csv(REFERENCE / "glmnet_products.csv").query("name == @name")
    weights = table.filter(like="weight").to_numpy()[0]
    X, y = written_out(rows)

    def objective(alpha, coef, intercept):
        loss = certify.logistic_objective(X, y, 0, coef, intercept)
        return loss + alpha * weights @ abs(coef)

    path = solve(DifferenceProblem(rows, symmetric(weights, 4)), list(table.alpha))
    coefs = table.filter(like="coef").to_numpy()
    for fit, alpha, coef, intercept in zip(
        path, table.alpha, coefs, table.intercept, strict=True
    ):
        ours = objective(alpha, slopes(fit), fit.intercept)
        excess = ours - objective(alpha, coef, intercept)
        assert abs(excess) <= 1e-6
        assert excess <= fit.gap + 1e-12
        assert_array_equal(slopes(fit) != 0, coef != 0)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.integers(0, 2**32),
    st.tuples(st.integers(2, 60), st.integers(2, 60)),
    st.integers(1, 25),
    st.sampled_from(["normal", "heavy", "factor", "discrete", "repeated", "units"]),
    st.booleans(),
    st.lists(st.floats(1e-3, 1.2), min_size=1, max_size=4),
)
def test_any_path_is_certified(seed, sizes, p, kind, weighted, shares):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((sum(sizes), p))
    X = {
        "normal": X,
        "heavy": rng.standard_t(2, X.shape),
        "factor": 0.2 * X + X[:, :1],
        "discrete": np.trunc(X),
        "repeated": X[:, rng.integers(p, size=p)],
        "units": X * 10 ** rng.uniform(-2, 2, p),
    }[kind]
    weights = symmetric(rng.uniform(0.2, 5, p * (p + 1) // 2), p) if weighted else None
    assert_certified(centred(*np.split(X, sizes[:1])), shares, weights)


@pytest.mark.parametrize(("n", "p"), [(20, 150), (600, 20)])
def test_crowds_of_violators_and_batches_of_rows(n, p):
    assert_certified(noise(n, p), [0.5, 0.02])


def test_estimate_is_the_difference_of_precisions():
    rng = np.random.default_rng(0)
    difference = np.array([[0.8, 0, 0.5], [0, 0, -0.3], [0.5, -0.3, 0]])
    rows = tuple(
        rng.multivariate_normal(np.zeros(3), np.linalg.inv(precision), 30_000)
        for precision in (np.eye(3), np.eye(3) + difference)
    )
    (fit,) = solve(DifferenceProblem(rows), [1e-4])
    assert_allclose(fit.estimate, difference, atol=0.06)  # four standard errors


def test_no_penalty_is_maximum_likelihood():
    rows = noise(60, 3)
    X, y = written_out(rows)
    expected = Logit(y, np.column_stack([np.ones(len(y)), X])).fit(disp=0).params
    _, fit = solve(DifferenceProblem(rows), [0.1, 0], tol=1e-10)
    assert_allclose([fit.intercept, *slopes(fit)], expected, atol=1e-5)


def test_zero_weights_free_products_and_infinite_ones_drop_them():
    weights = symmetric([0, np.inf, 1, 1, 0, 1], 3)
    large, small = solve(DifferenceProblem(noise(60, 3), weights), [10, 1e-5])
    assert_array_equal(large.estimate != 0, weights == 0)
    assert_array_equal(small.estimate != 0, weights < np.inf)


@pytest.mark.parametrize("weight", [0, 1])
def test_constant_products_stay_out(weight):
    constants = np.tile([[0.0, 0.3], [0.0, -0.3]], (20, 1))
    rows = tuple(np.hstack([constants, group]) for group in noise(40, 2))
    (fit,) = solve(DifferenceProblem(rows, np.full((4, 4), weight)), [1e-3])
    assert fit.converged
    assert fit.estimate[2:, 2:].any()
    assert not fit.estimate[0].any()
    assert fit.estimate[1, 1] == 0


def test_path_is_yielded_until_it_has_no_optimum():
    path = solve(DifferenceProblem(noise(10, 30)), [0.1, 0])
    assert next(path).converged
    with pytest.raises(NoOptimumError, match="465 unpenalised products"):
        next(path)


def test_separating_products_are_refused():
    rows = np.array([[-1.0], [1], [-0.5], [0.5]]), np.array([[-2.0], [2]])
    with pytest.raises(NoOptimumError, match="separate"):
        next(solve(DifferenceProblem(rows, np.zeros((1, 1))), [0.1]))


def test_unconverged_fit_warns_and_its_gap_still_holds():
    rows = noise(30, 40)
    with pytest.warns(ConvergenceWarning, match="products did not converge"):
        (rough,) = solve(DifferenceProblem(rows), [0.005], maxiter=1)
    (best,) = solve(DifferenceProblem(rows), [0.005])
    high, low = (
        certify.logistic_objective(*written_out(rows), 0.005, slopes(f), f.intercept)
        for f in (rough, best)
    )
    assert not rough.converged
    assert 0 < high - low <= rough.gap < np.inf


@pytest.mark.parametrize(
    ("second", "weights", "message"),
    [
        (np.ones((3, 3)), None, "equally wide"),
        (np.ones((0, 2)), None, "non-empty"),
        (np.full((3, 2), np.nan), None, "NaN"),
        (np.full((3, 2), 1e200), None, "too large"),
        (np.ones((3, 2)), np.ones(3), "shape"),
        (np.ones((3, 2)), np.tri(2), "symmetric"),
    ],
)
def test_bad_input_is_refused(second, weights, message):
    with pytest.raises(ValueError, match=message):
        next(solve(DifferenceProblem((np.eye(2), second), weights), [0.1]))


def test_products_are_never_all_stored():
    n, p = 200, 400
    problem = DifferenceProblem(noise(n // 2, p))
    tracemalloc.start()
    try:
        (fit,) = solve(problem, [0.01])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert fit.converged
    assert peak < 8 * n * (p * p / 2) / 4


def test_scan_releases_the_gil_and_polls():
    X, y = np.vstack(noise(1000, 300)), np.arange(2000.0) % 2
    columns = logistic.ProductColumns(X, *np.triu_indices(300))
    solver, go, stop = logistic.Solver(columns, y, np.ones(columns.p)), Event(), Event()
    other = Thread(target=lambda: go.wait() and stop.set())
    interval = sys.getswitchinterval()
    # Now the other thread can run only if the kernel itself gives up the GIL.
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        with stopped_by(stop), pytest.raises(CancelledError):
            solver.solve(1e-4, 0, 1e-10, 100, np.zeros(columns.p))
    finally:
        sys.setswitchinterval(interval)
        other.join()
