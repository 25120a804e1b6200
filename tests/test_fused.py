"""The fused graphical lasso against its optimality conditions, limits and gglasso."""

from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from statsmodels.tools.sm_exceptions import ConvergenceWarning

from diffstat import _ext, graphical_lasso
from diffstat._interrupt import stopped_by
from diffstat.solvers.contract import DifferenceProblem, NoOptimumError
from diffstat.solvers.fused import solve


def simulate(sizes, p, network_alpha, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    loadings = rng.standard_normal((2, p))
    rows = [
        rng.standard_normal((n, 2)) @ loadings + noise * rng.standard_normal((n, p))
        for n in sizes
    ]
    return DifferenceProblem(tuple(X - X.mean(0) for X in rows), None, network_alpha)


def shares(problem):
    return np.array([len(X) for X in problem.rows]) / sum(map(len, problem.rows))


def fusion(problem, alpha):
    ones = np.ones_like(problem.S[0])
    return alpha * (ones if problem.weights is None else problem.weights)


def objective(problem, alpha, networks):
    T = np.array(networks)
    loss = (T * problem.S).sum(axis=(1, 2)) - np.linalg.slogdet(T)[1]
    penalty = problem.network_alpha * abs(T).sum(axis=0)
    penalty += fusion(problem, alpha) * abs(T[1] - T[0])
    return shares(problem) @ loss + penalty.sum() - penalty.trace()


def subgradients(values, penalty):
    """The least and the greatest, off the diagonal."""
    penalty = np.where(np.eye(len(values)), 0, penalty)
    low, high = np.where(values > 0, 1, -1), np.where(values < 0, -1, 1)
    return low * penalty, high * penalty


def violation(problem, alpha, networks):
    """Z0 = u0 - v and Z1 = u1 + v for subgradients, so three ranges for v meet."""
    Z = shares(problem)[:, None, None] * (np.linalg.inv(networks) - problem.S)
    (low0, high0), (low1, high1) = (
        subgradients(T, problem.network_alpha) for T in networks
    )
    low, high = subgradients(networks[1] - networks[0], fusion(problem, alpha))
    low = np.max([low, low0 - Z[0], Z[1] - high1], axis=0)
    high = np.min([high, high0 - Z[0], Z[1] - low1], axis=0)
    deviation = np.sqrt(np.diag(sum(problem.S)))
    return ((low - high) / np.outer(deviation, deviation)).max()


def assert_well_formed(fit):
    assert_array_equal(fit.estimate, fit.networks[1] - fit.networks[0])
    for T in fit.networks:
        assert_array_equal(T, T.T)
        assert np.linalg.eigvalsh(T)[0] > 0


def assert_optimal(problem, alphas, tol=1e-12, limit=1e-4):
    fits = list(solve(problem, alphas, tol=tol))
    for alpha, fit in zip(alphas, fits, strict=True):
        assert_well_formed(fit)
        assert fit.converged
        assert 0 <= fit.gap <= tol * len(fit.estimate)
        assert violation(problem, alpha, fit.networks) < limit
    return fits


@pytest.mark.parametrize("case", ["tall", "singular"])
def test_matches_gglasso(case):
    table = pd.read_csv(Path(__file__).parent / "reference/gglasso_fused.csv")
    table = table[table.case == case]
    S = table[table.name == "S"].to_numpy()[:, :8].astype(float).reshape(2, 8, 8)
    answers = table.groupby(["network_alpha", "alpha"])
    assert answers.ngroups == 3
    for (network_alpha, alpha), rows in answers:
        expected = rows.to_numpy()[:, :8].astype(float).reshape(2, 8, 8)
        problem = DifferenceProblem((S[0], S[0]), None, network_alpha, tuple(S))
        (fit,) = solve(problem, [alpha])
        assert objective(problem, alpha, fit.networks) == pytest.approx(
            objective(problem, alpha, expected), abs=1e-7
        )
        assert_array_equal(np.array(fit.networks) != 0, expected != 0)
        assert_array_equal(fit.estimate != 0, expected[0] != expected[1])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    sizes=st.tuples(st.integers(3, 80), st.integers(3, 80)),
    p=st.integers(1, 25),
    network_alpha=st.sampled_from([0.02, 0.1, 0.5]),
    noise=st.sampled_from([0.05, 1.0]),
    weighted=st.booleans(),
)
def test_paths_meet_the_conditions(seed, sizes, p, network_alpha, noise, weighted):
    problem = simulate(sizes, p, network_alpha, seed, noise)
    if weighted:
        weights = np.random.default_rng(seed).choice([0, 0.5, 2, np.inf], (p, p))
        problem = replace(problem, weights=np.minimum(weights, weights.T))
    assert_optimal(problem, [0.5, 0.1, 0.01])


def test_no_fusion_gives_two_graphical_lassos():
    problem = simulate((20, 60), 12, 0.1)
    fit = assert_optimal(problem, [0.1, 0])[-1]
    for S, share, T in zip(problem.S, shares(problem), fit.networks, strict=True):
        expected = graphical_lasso(S, 0.1 / share, tol=1e-12).precision
        assert_allclose(T, expected, atol=1e-4)


def test_no_penalty_gives_the_inverses():
    problem = simulate((30, 60), 8, 0)
    fit = assert_optimal(problem, [0.1, 0])[-1]
    assert_allclose(fit.networks, np.linalg.inv(problem.S), atol=1e-5)


@pytest.mark.parametrize("alpha", [0.1, 0])
def test_infinite_weights_fuse_every_pair(alpha):
    problem = replace(simulate((20, 60), 10, 0.05), weights=np.full((10, 10), np.inf))
    (fit,) = solve(problem, [alpha])
    assert np.triu(fit.networks[0], 1).any()
    assert not np.triu(fit.estimate, 1).any()


def test_blocks_are_solved_apart_and_merge_along_a_path():
    parts = [simulate((30, 50), p, 0.1, seed=p) for p in (6, 1, 9)]
    S = [block_diag(*(part.S[g] for part in parts)) for g in (0, 1)]
    # Opposite signs cancel in the pooled matrix, so only weak fusion lets this in.
    S[0][0, 6] = S[0][6, 0] = 0.4
    S[1][0, 6] = S[1][6, 0] = -0.24
    strong, weak = assert_optimal(replace(parts[0], given=tuple(S)), [0.2, 0.01])
    expected = block_diag(*(next(solve(part, [0.2])).estimate for part in parts))
    assert_allclose(strong.estimate, expected, atol=1e-3)
    assert strong.estimate[0, 6] == 0 != weak.estimate[0, 6]


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_units_do_not_matter(unit):
    problem = simulate((20, 60), 10, 0.1)
    rows = tuple(unit * X for X in problem.rows)
    (fit,) = solve(DifferenceProblem(rows, None, 0.1 * unit**2), [0.05 * unit**2])
    expected = next(solve(problem, [0.05])).estimate
    assert_allclose(fit.estimate * unit**2, expected, atol=1e-6)


def test_fusion_can_make_up_for_one_singular_group():
    assert_optimal(simulate((8, 60), 12, 0), [0.2, 0.05])


@pytest.mark.parametrize(("sizes", "alpha"), [((5, 6), 0.1), ((8, 60), 0)])
def test_singular_data_need_a_network_penalty(sizes, alpha):
    with pytest.raises(NoOptimumError, match="network_alpha"):
        next(solve(simulate(sizes, 12, 0), [alpha]))


@pytest.mark.parametrize("maxiter", [1, 2, 4])
def test_an_unfinished_answer_is_definite_and_its_gap_is_true(maxiter):
    problem = simulate((15, 40), 30, 0.02, noise=0.1)
    with pytest.warns(ConvergenceWarning, match="fused graphical lasso"):
        (fit,) = solve(problem, [0.02], maxiter=maxiter)
    (best,) = assert_optimal(problem, [0.02])
    assert not fit.converged
    assert_well_formed(fit)
    error = np.subtract(*(objective(problem, 0.02, f.networks) for f in (fit, best)))
    assert 0 < error <= fit.gap < np.inf


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"network_alpha": -1}, "network_alpha"),
        ({"weights": np.ones((2, 2))}, "weights must have shape"),
        ({"given": (np.eye(3), np.diag([1, 0, 1.0]))}, "constant"),
        ({"given": (np.eye(3), np.full((3, 3), np.nan))}, "NaN"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        next(solve(replace(simulate((9, 9), 3, 0.1), **change), [0.1]))


def test_path_is_lazy_and_obeys_a_stop_request():
    path, stop = solve(simulate((20, 20), 10, 0.1), [0.2, 0.1]), Event()
    with stopped_by(stop):
        assert next(path).converged
        stop.set()
        with pytest.raises(CancelledError):
            next(path)


def test_kernel_polls_within_a_sweep():
    S, stop = np.array(simulate((400, 400), 200, 0).S), Event()
    bounds, T = np.full((200, 200), 1e-3), np.zeros_like(S)
    ascent = _ext.fused.Ascent(S, np.full(2, 0.5), bounds, bounds, S.copy(), T)
    stop.set()
    with stopped_by(stop), pytest.raises(CancelledError):
        ascent.sweep(1e-6, 1)
