"""The graphical lasso against certificates, closed forms and R's glasso."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from checks import certify, hard_cases
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from statsmodels.tools.sm_exceptions import ConvergenceWarning

import diffstat as ds
from diffstat import _memory

HARD = {name: case for name, *case in hard_cases.glasso_cases()}
CONTROL = HARD["control"][0]
INDEFINITE = np.array([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]])


def correlation(seed, n, p, factors=2):
    rng = np.random.default_rng(seed)
    common = rng.standard_normal((n, factors)) @ rng.standard_normal((factors, p))
    return np.corrcoef(common + rng.standard_normal((n, p)), rowvar=False)


def assert_certified(S, fit):
    assert fit.converged
    assert fit.gap <= 1e-8 * len(S)
    assert certify.glasso_gap(S, fit.alpha, fit.precision) <= 1e-8 * len(S)
    assert_array_equal(fit.precision, fit.precision.T)


def weighted_gap(S, penalty, fit):
    """Primal minus dual, straight from their definitions."""
    penalty = np.where(np.eye(len(S)), 0, penalty)
    assert (abs(fit.covariance - S) <= penalty + 1e-14).all()
    used = fit.precision != 0
    paid = penalty[used] @ abs(fit.precision[used])
    dual = 2 * np.log(np.linalg.cholesky(fit.covariance).diagonal()).sum() + len(S)
    return certify.glasso_objective(S, 0, fit.precision) + paid - dual


@pytest.mark.parametrize("name", HARD)
def test_hard_case_is_certified(name):
    S, alpha = HARD[name]
    assert_certified(S, ds.graphical_lasso(S, alpha))


@pytest.mark.parametrize(
    ("name", "alpha"),
    [("wdbc", 0.01), ("wdbc", 1e-4), ("parkinson", 0.05), ("parkinson", 0.005)],
)
def test_collinear_data_are_certified(name, alpha):
    S = ds.datasets.load(name).drop(columns="group").iloc[:, :120].corr().to_numpy()
    assert_certified(S, ds.graphical_lasso(S, alpha))


def test_few_samples_of_three_factors():
    S = correlation(0, 20, 40, factors=3)
    assert_certified(S, ds.graphical_lasso(S, 0.01))


@pytest.mark.parametrize("name", ["plain", "weighted"])
@pytest.mark.parametrize("alpha", [0.6, 0.2, 0.02])
def test_agrees_with_r(name, alpha):
    table = pd.read_csv(Path(__file__).parent / "reference/glasso.csv", index_col=0)
    matrices, rows = table.drop(columns="alpha"), table.alpha == alpha
    weights = matrices.loc["weights"] if name == "weighted" else None
    expected = matrices[rows].loc[name].to_numpy()
    fit = ds.graphical_lasso(matrices.loc["S"], alpha, weights=weights, tol=1e-14)
    assert_allclose(fit.precision, expected, atol=1e-5)
    assert_array_equal(fit.precision != 0, expected != 0)


@pytest.mark.parametrize("r", [-0.6, 0.05, 0.999, 1.0])
@pytest.mark.parametrize("alpha", [0.1, 1e-3, 1e-5])
def test_two_variables_are_soft_thresholded(r, alpha):
    fit = ds.graphical_lasso([[1, r], [r, 1]], alpha, tol=1e-12)
    shrunk = np.sign(r) * max(abs(r) - alpha, 0)
    assert_allclose(fit.precision, np.linalg.inv([[1, shrunk], [shrunk, 1]]), rtol=1e-5)


def test_large_penalty_leaves_the_diagonal():
    S = np.array([[2.0, 0.5], [0.5, 4.0]])
    fit = ds.graphical_lasso(S, 0.5)
    assert_array_equal(fit.precision, np.diag([0.5, 0.25]))
    assert fit.gap == 0


@pytest.mark.parametrize(("alpha", "weights"), [(0, None), (0.3, np.zeros((30, 30)))])
def test_no_penalty_gives_the_inverse(alpha, weights):
    fit = ds.graphical_lasso(CONTROL, alpha, weights=weights, tol=1e-12)
    assert_allclose(fit.precision, np.linalg.inv(CONTROL), atol=1e-5)


@pytest.mark.parametrize("unit", [1, 1e-100, 1e100])
@pytest.mark.parametrize("alpha", [0, 0.2])
def test_weights_of_zero_and_infinity_fit_a_known_graph(alpha, unit):
    p = len(CONTROL)
    chain = abs(np.subtract.outer(range(p), range(p))) <= 1
    fit = ds.graphical_lasso(
        CONTROL * unit, alpha * unit, weights=np.where(chain, 0, np.inf), tol=1e-12
    )
    # On a tree: add the edges' inverses, and take off the nodes that they share.
    expected = -np.diag([0.0, *np.ones(p - 2), 0.0])
    for j in range(p - 1):
        edge = np.s_[j : j + 2, j : j + 2]
        expected[edge] += np.linalg.inv(CONTROL[edge])
    assert_allclose(fit.precision * unit, expected, rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-150, 1e-12, 1e12, 1e150])
def test_units_do_not_matter(unit):
    fit = ds.graphical_lasso(CONTROL * unit, 0.1 * unit)
    expected = ds.graphical_lasso(CONTROL, 0.1).precision
    assert_allclose(fit.precision * unit, expected, atol=1e-4)


def test_shuffled_blocks_are_solved_apart():
    parts = [correlation(p, 50, p) for p in (2, 17, 5)] + [np.array([[3.0]])]
    order = np.random.default_rng(0).permutation(25)
    shuffle = np.ix_(order, order)
    S = block_diag(*parts)[shuffle]
    S[S == 0] = 0.01
    fit = ds.graphical_lasso(S, 0.05)
    apart = block_diag(*(ds.graphical_lasso(part, 0.05).precision for part in parts))
    assert_certified(S, fit)
    assert_allclose(fit.precision, apart[shuffle], atol=2e-3)


@pytest.mark.parametrize(
    "alphas", [[0.9, 0.3, 0.1, 0.02], [0.02, 0.1, 0.9], [0.1, 0, 0.5, 0.1, 0]]
)
def test_path_equals_single_fits(alphas):
    path = ds.graphical_lasso_path(CONTROL, alphas)
    single = [ds.graphical_lasso(CONTROL, alpha).precision for alpha in alphas]
    assert_array_equal(path.alphas, alphas)
    assert_allclose(path.precision, single, atol=1e-3)
    for fit in path:
        assert_certified(CONTROL, fit)


@pytest.mark.parametrize("name", ["control", "one_factor", "exact_duplicates"])
@pytest.mark.parametrize("steps", [4, 30])
def test_every_point_of_a_path_has_a_true_gap(name, steps):
    S, alpha = HARD[name]
    for fit in ds.graphical_lasso_path(S, np.geomspace(1, alpha, steps)):
        assert_certified(S, fit)
        assert weighted_gap(S, np.full(S.shape, fit.alpha), fit) <= fit.gap + 1e-10


def test_fit_outlives_its_input_and_pickles():
    S = CONTROL.copy()
    fit, expected = ds.graphical_lasso(S, 0.1), ds.graphical_lasso(CONTROL, 0.1)
    S[:] = np.nan
    for copy in (pickle.loads(pickle.dumps(fit)), fit):
        assert_array_equal(copy.precision, expected.precision)
        assert_array_equal(copy.covariance, expected.covariance)


def test_path_too_large_for_memory_is_refused(monkeypatch):
    S = 0.5 ** abs(np.subtract.outer(range(600), range(600)))
    monkeypatch.setattr(_memory, "available", lambda: 100e6)
    with pytest.raises(MemoryError, match=r"600 variables needs about 145 MB"):
        ds.graphical_lasso_path(S, np.linspace(0.4, 0.1, 100))
    # Above every correlation there is nothing to keep.
    assert ds.graphical_lasso_path(S, np.linspace(0.9, 0.49, 100)).converged.all()


@pytest.mark.parametrize("name", ["control", "one_factor", "indefinite_kendall"])
@pytest.mark.parametrize("tol", [1e-2, 1e-5])
def test_gap_bounds_the_error(name, tol):
    S, alpha = HARD[name]
    rough, best = (ds.graphical_lasso(S, alpha, tol=t) for t in (tol, 1e-12))
    values = [certify.glasso_objective(S, alpha, f.precision) for f in (rough, best)]
    assert values[0] - values[1] <= rough.gap <= tol * len(S)


@pytest.mark.parametrize("name", ["wide_small_alpha", "ar_0.99", "indefinite_kendall"])
@pytest.mark.parametrize("maxiter", [1, 3])
def test_maxiter_leaves_a_definite_answer_and_warns(name, maxiter):
    S, alpha = HARD[name]
    with pytest.warns(ConvergenceWarning) as caught:
        fit = ds.graphical_lasso(S, alpha, maxiter=maxiter)
    best = ds.graphical_lasso(S, alpha)
    values = [certify.glasso_objective(S, alpha, f.precision) for f in (fit, best)]
    assert not fit.converged
    assert f"gap is {fit.gap:.2g}" in str(caught[0].message)
    assert np.linalg.eigvalsh(fit.precision)[0] > 0
    assert values[0] - values[1] <= fit.gap


# INDEFINITE becomes definite once its entries shrink below 0.5.
@pytest.mark.parametrize("alpha", [0.401, 0.5, 0.8])
def test_indefinite_matrix_with_an_optimum(alpha):
    assert_certified(INDEFINITE, ds.graphical_lasso(INDEFINITE, alpha))


@pytest.mark.parametrize(
    ("S", "alpha", "weights"),
    [
        (INDEFINITE, 0, None),
        (INDEFINITE, 0.01, None),
        (INDEFINITE, 0.399, None),
        (correlation(0, 5, 20), 0, None),
        (correlation(0, 5, 20), 0.1, np.zeros((20, 20))),
        (np.ones((3, 3)), 0.1, [[0, 0, 1], [0, 0, 1], [1, 1, 0]]),
    ],
)
def test_no_optimum_is_an_error(S, alpha, weights):
    with pytest.raises(ValueError, match=r"alpha = .* is too small"):
        ds.graphical_lasso(S, alpha, weights=weights)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"S": np.ones((2, 3))}, "square"),
        ({"S": np.ones((0, 0))}, "square"),
        ({"S": [[1, np.nan], [np.nan, 1]]}, r"S\[0, 1\] is NaN"),
        ({"S": [[1, 0], [0, np.inf]]}, r"S\[1, 1\] is infinite"),
        ({"S": [[1, 0], [0, 0]]}, "variable 1 constant"),
        ({"S": [[1, 0.5], [0.2, 1]]}, "symmetric"),
        ({"S": [["a", "b"], ["c", "d"]]}, "real numbers"),
        ({"S": np.eye(2) * 1j}, "real numbers"),
        ({"alpha": -1}, "not negative"),
        ({"alpha": np.nan}, "finite"),
        ({"alpha": [0.1, 0.2]}, "one number"),
        ({"weights": np.ones(2)}, "weights must have shape"),
        ({"weights": -np.ones((2, 2))}, "negative"),
        ({"weights": [[0, 1], [2, 0]]}, "weights must be symmetric"),
        ({"tol": 0}, "tol"),
        ({"maxiter": 0.5}, "maxiter"),
    ],
)
def test_malformed_input_names_the_cause(change, message):
    with pytest.raises(ValueError, match=message):
        ds.graphical_lasso(**{"S": np.eye(2), "alpha": 0.1} | change)


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: np.broadcast_to(a, a.shape),  # read-only
        lambda a: a.repeat(2, axis=1)[:, ::2],
        np.asfortranarray,
        lambda a: a.astype(np.float32),
        lambda a: a.astype(int),
        lambda a: a.astype(">f8"),
        np.ndarray.tolist,
    ],
)
def test_array_layout_does_not_matter(convert):
    S = np.round(100 * CONTROL)
    weights = 1.0 + (S > 10)
    expected = ds.graphical_lasso(S, 5, weights=weights)
    fit = ds.graphical_lasso(convert(S), 5, weights=convert(weights))
    assert_array_equal(fit.precision, expected.precision)
    assert_array_equal(S, np.round(100 * CONTROL))


def test_concurrent_calls_match_serial_ones():
    def solve(case):
        return ds.graphical_lasso(*case).precision

    cases = list(HARD.values())
    with ThreadPoolExecutor(4) as pool:
        for case, precision in zip(cases, pool.map(solve, cases), strict=True):
            assert_array_equal(precision, solve(case))


seeded = settings(max_examples=100, deadline=None, derandomize=True, database=None)
matrices = st.builds(
    correlation, st.integers(0, 2**32), st.integers(2, 40), st.integers(2, 34)
)


@seeded
@given(matrices, st.floats(1e-3, 1))
def test_any_correlation_matrix_is_certified(S, alpha):
    assert_certified(S, ds.graphical_lasso(S, alpha))


@seeded
@given(matrices, st.floats(1e-3, 1), st.integers(0, 2**32))
def test_any_weights_give_a_true_gap(S, alpha, seed):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.choice([0, 0.5, 2, np.inf], S.shape), 1)
    weights += weights.T
    # Noise within the penalties may make S indefinite, but leaves an optimum.
    noise = np.triu(rng.uniform(-1, 1, S.shape), 1)
    S = 0.9 * S + 0.1 * np.eye(len(S)) + alpha * weights.clip(0, 2) * (noise + noise.T)
    fit = ds.graphical_lasso(S, alpha, weights=weights)
    assert fit.converged
    assert weighted_gap(S, alpha * weights, fit) <= fit.gap + 1e-11
