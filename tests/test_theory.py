"""The paper's lemmas and theorems, on problems whose truth is known."""

import itertools
import math

import numpy as np
import pytest
from scipy.optimize import root
from scipy.special import expit
from scipy.stats import wishart

import diffstat as ds
from diffstat import diagnostics as dx

SEEDS = range(8)
ESTIMATE = dx.Effort(exact_work=0)


def largest(values):
    return np.abs(values).max()


def chain(rng, p=6):
    theta = np.diag(rng.uniform(0.1, 0.25, p - 1) * rng.choice([-1, 1], p - 1), 1)
    return theta + theta.T + np.diag(rng.uniform(1, 1.2, p))


def isotropic(rng, n=10**5):
    theta = np.append(rng.uniform(1, 2, 3), np.zeros(17))
    return dx.IsotropicLoss(theta + rng.normal(0, n**-0.5, 20), n), theta


def logistic(rng, n=10**12):
    corners = np.array(list(itertools.product([-1, 1], repeat=4)))
    X = np.column_stack([np.ones(16), corners + rng.normal(0, 0.1, (16, 4))])
    theta, trials = np.append(rng.uniform(0.2, 0.5, 3), [0, 0]), n // 16
    y = rng.binomial(trials, expit(X @ theta)) / trials
    return dx.LogisticLoss(X, y, free=1, trials=trials), theta


def graphical(rng, n=10**12):
    theta = chain(rng)
    S = wishart.rvs(n, np.linalg.inv(theta), random_state=rng) / n
    return dx.GraphicalLoss(S, n), theta


class Poisson(dx.Loss):
    """Log-rates of independent counts: a loss that the package does not know."""

    def __init__(self, mean, nobs):
        self.mean, self.nobs = mean, nobs

    def value(self, theta):
        return np.sum(np.exp(theta) - self.mean * theta)

    def gradient(self, theta):
        return np.exp(theta) - self.mean

    def hessian(self, theta):
        return dx.Hessian(lambda v: np.exp(theta) * v, theta.size)

    def separability(self, theta, support=None):
        return dx.Separability(2, 1 / np.exp(theta).max(), 1)

    def gradient_bound(self, theta, nobs, risk):
        level = math.log(2 * theta.size / risk) / nobs
        return math.sqrt(2 * np.exp(theta).max() * level) + level


def poisson(rng, n=10**9):
    theta = np.append(rng.uniform(0.5, 1, 2), np.zeros(4))
    return Poisson(rng.poisson(n * np.exp(theta)) / n, n), theta


PROBLEMS = [isotropic, logistic, graphical, poisson]
every_problem = pytest.mark.parametrize("problem", PROBLEMS)


def minimise(loss, theta, penalty):
    """The unrestricted solution, by other means than the witness's."""
    if isinstance(loss, dx.GraphicalLoss):
        if not penalty:
            return np.linalg.inv(loss.S)
        return ds.graphical_lasso(loss.S, penalty, tol=1e-14).precision
    if not penalty:
        return root(loss.gradient, 0 * theta).x
    cut, fit = 0.3 * penalty * ~loss.unpenalised(theta), 0 * theta
    for _ in range(1000):
        fit = fit - 0.3 * loss.gradient(fit)
        fit = np.sign(fit) * np.maximum(np.abs(fit) - cut, 0)
    return fit


def perturbation(rng, support, size):
    """Half the time a corner of the cube, where the remainder is largest."""
    delta = rng.uniform(-1, 1, support.shape)
    delta = (delta + delta.T) * support
    return size * (np.sign(delta) if rng.random() < 0.5 else delta / largest(delta))


@every_problem
def test_gradient_and_hessian_are_the_derivatives(problem):
    rng = np.random.default_rng(0)
    loss, theta = problem(rng, 160)
    step = perturbation(rng, np.ones(theta.shape, bool), 1e-5)
    rise = loss.value(theta + step) - loss.value(theta - step)
    assert rise / 2 == pytest.approx(np.vdot(loss.gradient(theta), step), rel=1e-5)
    assert largest(dx.remainder(loss, theta, step)) < 1e-8


@every_problem
@pytest.mark.parametrize("restricted", [True, False])
@pytest.mark.parametrize("seed", SEEDS)
def test_lemmas_bound_the_remainder(problem, restricted, seed):
    rng = np.random.default_rng(seed)
    loss, theta = problem(rng, 160)
    support = (theta != 0) | (not restricted)
    bound = loss.separability(theta, support if restricted else None)
    for size in min(bound.gamma, 5) * np.geomspace(1e-3, 1, 20):
        left = dx.remainder(loss, theta, perturbation(rng, support, size))
        assert largest(left) <= size**bound.a / bound.beta + 1e-14


def test_constants_are_the_lemmas():
    theta = np.array([[2.0, -1, 0], [-1, 2, 0], [0, 0, 4]])  # its inverse has norm 1
    loss = dx.GraphicalLoss(np.eye(3), 10)
    for support, d in [(theta != 0, 2), (None, 3)]:
        found = loss.separability(theta, support)
        assert (found.beta, found.gamma) == pytest.approx((2 / (3 * d), 1 / (3 * d)))
    loss = dx.LogisticLoss([[1, -3], [1, 3]], [0, 1])
    assert loss.separability(np.zeros(2)).beta == pytest.approx(1 / (2 * 3 * 9))
    assert loss.separability(np.zeros(2), np.array([True, False])).beta == 1 / 3


@every_problem
@pytest.mark.parametrize("seed", SEEDS)
def test_theorem_1(problem, seed):
    loss, theta = problem(np.random.default_rng(seed))
    found = dx.theorem1(loss, theta)
    assert found.conditions_met
    assert 0 < largest(minimise(loss, theta, 0) - theta) <= found.error_bound


@every_problem
@pytest.mark.parametrize("seed", SEEDS)
def test_theorem_2_and_its_witness(problem, seed):
    loss, theta = problem(np.random.default_rng(seed))
    found = dx.theorem2(loss, theta)
    assert found.conditions_met
    fit = minimise(loss, theta, found.penalty)
    assert largest(fit - theta) <= found.error_bound < np.abs(theta[theta != 0]).min()
    assert np.array_equal(np.sign(fit), np.sign(theta))
    witness = dx.witness(loss, theta, found.penalty)
    assert witness.certified
    assert witness.dual_norm <= 1 - found.curvature.incoherence / 2
    assert largest(witness.estimate - fit) < found.error_bound / 100


@every_problem
def test_witness_fails_when_noise_is_selected(problem):
    loss, theta = problem(np.random.default_rng(0), 160)
    witness = dx.witness(loss, theta, 1e-3)
    assert witness.converged
    assert not witness.certified
    assert minimise(loss, theta, 1e-3)[theta == 0].any()
    assert not dx.theorem2(loss, theta, 1e-3).conditions_met


@every_problem
def test_tail_bound_holds_and_is_not_vacuous(problem):
    rng, ratios = np.random.default_rng(0), []
    for _ in range(200):
        loss, theta = problem(rng, 800)
        bound = loss.gradient_bound(theta, loss.nobs, 0.05)
        ratios.append(largest(loss.gradient(theta)) / bound)
    assert 0.3 < np.quantile(ratios, 0.95) < 1


@pytest.mark.parametrize("problem", [logistic, graphical, poisson])
@pytest.mark.parametrize("theorem", [dx.theorem1, dx.theorem2])
def test_smallest_nobs_is_where_the_stated_conditions_begin(problem, theorem):
    loss, theta = problem(np.random.default_rng(0))
    found = theorem(loss, theta)
    kappa, psi = found.curvature.kappa, found.curvature.incoherence
    beta, gamma = found.separability.beta, found.separability.gamma
    limit = min(gamma / (2 * kappa), beta / (2 * kappa) ** 2)
    for n, expected in [(found.smallest_nobs, True), (found.smallest_nobs - 1, False)]:
        g = loss.gradient_bound(theta, n, 0.05)
        met, penalty = g <= limit, 8 * g / psi
        if found.theorem == 2:
            radius = 2 * kappa * (g + penalty)
            met = g + penalty <= limit and radius**2 / beta <= psi * penalty / 8
        loss.nobs = n
        assert met == theorem(loss, theta, plug_in=True).conditions_met == expected


def test_no_sample_is_enough_without_incoherence():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((50, 2))
    loss = dx.LogisticLoss(np.column_stack([X, X.sum(axis=1)]), rng.random(50) < 0.5)
    found = dx.theorem2(loss, [1, 1, 0])
    assert found.curvature.incoherence == pytest.approx(-1)
    assert (found.conditions_met, found.smallest_nobs) == (False, math.inf)


def assert_matches(H, hessian, support):
    S = support.ravel()
    inverse = np.linalg.inv(H[S][:, S])
    leak = np.abs(H[~S][:, S] @ inverse).sum(axis=1).max(initial=0)
    norms = np.array([np.linalg.norm(inverse, np.inf), leak])
    found = dx.curvature(hessian, support)
    assert found.exact
    assert [found.kappa, 1 - found.incoherence] == pytest.approx(norms)
    near = dx.curvature(hessian, support, ESTIMATE)
    estimates = np.array([near.kappa, 1 - near.incoherence])
    assert S.all() or not near.exact
    assert np.all((0.7 * norms <= estimates) & (estimates <= 1.001 * norms))


@pytest.mark.parametrize("alpha", [0, 0.1, 0.3])
@pytest.mark.parametrize("seed", SEEDS)
def test_curvature_matches_the_kronecker_product(alpha, seed):
    rng = np.random.default_rng(seed)
    S = np.corrcoef(rng.standard_normal((12, 60)) + 0.7 * rng.standard_normal(60))
    theta = ds.graphical_lasso(S, alpha).precision
    H = np.kron(*2 * [np.linalg.inv(theta)])
    assert_matches(H, dx.GraphicalLoss(S, 60).hessian(theta), theta != 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_curvature_matches_a_formed_logistic_hessian(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((100, 30)) + rng.standard_normal((100, 1))
    theta = rng.normal(0, 0.3, 30) * (np.arange(30) < 8)
    H = X.T * expit(X @ theta) * expit(-X @ theta) @ X / 100
    assert_matches(H, dx.LogisticLoss(X, np.ones(100)).hessian(theta), theta != 0)
    assert_matches(H, dx.Hessian(H.dot, 30), theta != 0)


@pytest.mark.parametrize("effort", [None, ESTIMATE])
@pytest.mark.parametrize("rows", [3, 40])
def test_a_singular_block_is_reported(effort, rows):
    X = np.random.default_rng(0).standard_normal((rows, 5))
    X[:, 3] = X[:, 2]
    loss = dx.LogisticLoss(X, np.ones(rows))
    found = dx.theorem2(loss, [0.1, 0.1, 0.1, 0.1, 0], effort=effort)
    assert found.curvature.kappa == found.error_bound == found.smallest_nobs == math.inf
    assert not found.conditions_met
    assert dx.curvature(dx.Hessian((X.T @ X).dot, 5), None, effort).kappa == math.inf


MEANS = dx.IsotropicLoss([1, 0], 10)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: dx.theorem1(MEANS, [1, 2, 3]), "shape"),
        (lambda: dx.theorem1(MEANS, [1, np.nan]), "finite"),
        (lambda: dx.theorem1(MEANS, [1, 0], risk=1), "risk"),
        (lambda: dx.theorem2(MEANS, [1, 0], -1), "penalty"),
        (lambda: dx.witness(MEANS, [1, 0], 1, support=[0, 1]), "booleans"),
        (lambda: dx.remainder(MEANS, [1, 0], [1]), "delta"),
        (lambda: dx.Separability(a=1), "a > 1"),
        (lambda: dx.Effort(rounds=0), "rounds"),
        (lambda: dx.LogisticLoss([[1]], [2]), "between 0 and 1"),
        (lambda: dx.GraphicalLoss([[1, 0], [1, 1]], 5), "symmetric"),
        (lambda: dx.theorem1(dx.GraphicalLoss([[1]], 5), [[-1]]), "positive definite"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
