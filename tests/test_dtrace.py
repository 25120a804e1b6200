"""The D-trace solver, against a generic convex solver and its own conditions."""

import json
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from threading import Event

import numpy as np
import pytest
from statsmodels.tools.sm_exceptions import ConvergenceWarning

from diffstat._interrupt import stopped_by
from diffstat.solvers import dtrace
from diffstat.solvers.contract import DifferenceProblem, NoOptimumError

REFERENCE = json.loads((Path(__file__).parent / "reference/dtrace.json").read_text())
SINGULAR = [case for case in REFERENCE if case["boundary"] > 1e-9]


def centred(groups, weights=None):
    return DifferenceProblem(tuple(X - np.mean(X, axis=0) for X in groups), weights)


def noise(sizes, p):
    rng = np.random.default_rng(0)
    return [rng.standard_normal((n, p)) for n in sizes]


def frozen(case):
    weights = np.array(case["weights"], float)
    return centred(case["rows"], np.where(np.isnan(weights), np.inf, weights))


def violation(problem, alpha, delta):
    """The certificate, from its definition."""
    S0, S1 = problem.S
    weights = np.ones_like(S0) if problem.weights is None else problem.weights
    free = np.isfinite(weights)
    assert not delta[~free].any()
    assert (delta == delta.T).all()
    gradient = (S0 @ delta @ S1 + S1 @ delta @ S0) / 2 - S0 + S1
    penalty = alpha * np.where(free, weights, 0)
    misses = np.abs(gradient + penalty * np.sign(delta)) - penalty * (delta == 0)
    deviation = np.sqrt((S0 + S1).diagonal() / 2)
    return (misses / np.outer(deviation, deviation))[free].max(initial=0)


def assert_solves(problem, alphas):
    fits = list(dtrace.solve(problem, alphas))
    for alpha, fit in zip(alphas, fits, strict=True):
        assert fit.converged
        assert fit.gap <= 1e-8
        assert violation(problem, alpha, fit.estimate) <= fit.gap + 1e-10
    return [fit.estimate for fit in fits]


@pytest.fixture(params=["exact finish", "gradient steps only"])
def _both_routes(request, monkeypatch):
    if request.param == "gradient steps only":
        monkeypatch.setattr(dtrace, "_MOST_EXACT", 0)


@pytest.mark.usefixtures("_both_routes")
@pytest.mark.parametrize("case", REFERENCE)
def test_objective_matches_cvxpy(case):
    problem, alphas = frozen(case), case["alphas"]
    (S0, S1), objectives = problem.S, []
    for alpha, D in zip(alphas, assert_solves(problem, alphas), strict=True):
        penalty = problem.weights[D != 0] @ np.abs(D[D != 0])
        loss = np.trace(D @ S0 @ D @ S1) / 2 - np.trace(D @ (S0 - S1))
        objectives.append(loss + alpha * penalty)
    np.testing.assert_allclose(objectives, case["objectives"], rtol=0, atol=1e-6)


@pytest.mark.parametrize("case", SINGULAR)
@pytest.mark.parametrize(
    ("margin", "exact"),
    [(0.9, True), (1e-2, True), (1e-4, True), (0.9, False), (1e-2, False)],
)
def test_path_ends_where_a_linear_programme_says(case, margin, exact, monkeypatch):
    if not exact:
        monkeypatch.setattr(dtrace, "_MOST_EXACT", 0)
    above, below = case["boundary"] * (1 + margin), case["boundary"] * (1 - margin)
    problem = frozen(case)
    path = dtrace.solve(problem, [above, below])
    assert violation(problem, above, next(path).estimate) < 1.01e-8
    with pytest.raises(NoOptimumError, match=r"alpha = .* is too small"):
        next(path)


@pytest.mark.filterwarnings("ignore:The D-trace solver did not converge")
@pytest.mark.parametrize("case", SINGULAR)
def test_gradient_steps_claim_nothing_false_at_the_boundary(case, monkeypatch):
    # This close, and with infinite weights, they can run out before they decide.
    monkeypatch.setattr(dtrace, "_MOST_EXACT", 0)
    problem, above = frozen(case), case["boundary"] * 1.0001
    path = dtrace.solve(problem, [above, case["boundary"] * 0.9999])
    fit = next(path)
    assert violation(problem, above, fit.estimate) <= fit.gap + 1e-10
    with suppress(NoOptimumError):
        assert not next(path).converged


@pytest.mark.parametrize("seed", range(40))
def test_random_paths_are_optimal_until_they_end(seed):
    rng = np.random.default_rng(seed)
    p, sizes = rng.integers(1, 25), rng.integers(3, 50, 2)
    mixing = (np.eye(p) + rng.random() * rng.random((p, p))) * rng.lognormal(size=p)
    weights = rng.choice([0, 0.5, 1, np.inf], (p, p), p=[0.002, 0.4, 0.5, 0.098])
    weights = np.minimum(weights, weights.T) if seed % 2 else None
    problem = centred([rng.standard_normal((n, p)) @ mixing for n in sizes], weights)
    alphas = np.abs(np.subtract(*problem.S)).max() * np.geomspace(1.1, 1e-3, 12)
    path = dtrace.solve(problem, list(alphas))
    for alpha in alphas:
        try:
            fit = next(path)
        except NoOptimumError:
            assert min(sizes) <= p
            break
        assert violation(problem, alpha, fit.estimate) < 1.01e-8


def test_no_penalty_gives_the_difference_of_inverses():
    problem = centred(noise((60, 40), 10))
    first, second = np.linalg.inv(problem.S)
    np.testing.assert_allclose(
        assert_solves(problem, [0])[0], second - first, atol=1e-6
    )


def test_wide_rows_are_solved_and_then_refused():
    problem = centred(noise((20, 15), 200))
    zero, *_, last = assert_solves(problem, [10, 1.2, 1.0])
    assert not zero.any()
    assert np.count_nonzero(last) > 100
    with pytest.raises(NoOptimumError):
        next(dtrace.solve(problem, [0.1]))


def test_singular_groups_with_one_null_space_have_a_minimum():
    groups = [np.c_[X, X[:, 0]] for X in noise((40, 30), 6)]
    assert assert_solves(centred(groups), [0.1, 1e-6, 0])[-1].any()


def test_variable_constant_in_one_group_or_both():
    first, second = noise((40, 30), 3)
    first[:, :2] = second[:, 0] = 0
    problem = centred([first, second])
    path = dtrace.solve(problem, list(problem.S[1][1, 1] * np.array([1.01, 0.99])))
    assert not next(path).estimate[0].any()
    with pytest.raises(NoOptimumError):
        next(path)


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_units_do_not_matter(unit):
    groups = noise((40, 30), 8)
    (plain,) = assert_solves(centred(groups), [0.1])
    (scaled,) = assert_solves(centred([X * unit for X in groups]), [0.1 * unit**2])
    np.testing.assert_allclose(scaled * unit**2, plain, atol=1e-6)


def test_running_out_of_steps_warns_with_the_true_violation():
    problem = centred(noise((60, 40), 20))
    with pytest.warns(ConvergenceWarning, match="D-trace"):
        (fit,) = dtrace.solve(problem, [0.01], maxiter=3)
    assert not fit.converged
    assert fit.gap == pytest.approx(violation(problem, 0.01, fit.estimate))


@pytest.mark.parametrize(
    ("rows", "weights", "message"),
    [
        ((np.eye(2), np.eye(3)), None, "same columns"),
        ((np.eye(2), np.full((2, 2), np.nan)), None, "NaN"),
        ((np.eye(2), np.eye(2)), -np.eye(2), "negative"),
    ],
)
def test_bad_input_is_refused(rows, weights, message):
    with pytest.raises(ValueError, match=message):
        next(dtrace.solve(DifferenceProblem(rows, weights), [0.1]))


def test_a_stop_request_is_obeyed():
    stop = Event()
    stop.set()
    with stopped_by(stop), pytest.raises(CancelledError):
        next(dtrace.solve(centred(noise((200, 200), 150)), [0.01]))
