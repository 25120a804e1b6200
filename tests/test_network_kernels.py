"""The kernels of the network test against plain NumPy twins, in every build."""

from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import diffstat as ds
from diffstat import _ext
from diffstat.estimators.scores import normal_scores
from diffstat.solvers.glasso import SparsePrecision, sparse_path

each_build = pytest.mark.parametrize("build", _ext.USABLE)
each_type = pytest.mark.parametrize(("dtype", "tol"), [("f4", 1e-4), ("f8", 1e-11)])


def kernel(build, name):
    return import_module(f"diffstat._ext.{build}.{name}")


def padded(n):
    return -(-n // 16) * 16


def upper(matrix):
    return matrix[np.triu_indices(len(matrix), 1)]


def pairs(vector):
    return upper(np.outer(vector, vector))


@each_build
@each_type
@pytest.mark.parametrize("p", [2, 16, 37])
@pytest.mark.parametrize("ranked", [False, True])
def test_standardise(build, dtype, tol, p, ranked):
    rng = np.random.default_rng(p)
    values, member = rng.standard_normal((p, 50)), rng.permutation(50) < 21
    scores = np.sort(rng.standard_normal((p, 22)))
    values[1, member] = scores[1] = 3
    design = np.column_stack([np.ones(21), rng.standard_normal(21)])
    directions = np.linalg.qr(design)[0].T.copy()
    X, S = np.full((p, 32), np.nan, dtype), np.zeros(2 * [padded(p)], dtype)
    given = (scores, np.argsort(values).astype(np.intc)) if ranked else (values, None)
    deviation, loadings = kernel(build, "network").standardise(
        *given, member.view(np.uint8), directions, X, S
    )

    rows = values[:, member]
    if ranked:
        rows = np.take_along_axis(scores, rows.argsort().argsort(), 1)
    assert_allclose(loadings, directions @ rows.T / 21**0.5, atol=1e-12)
    rows -= rows @ directions.T @ directions
    varying = np.arange(p) != 1
    assert_allclose(deviation, rows.std(axis=1) * varying, atol=1e-12)
    expected = np.eye(p)
    expected[np.ix_(varying, varying)] = np.corrcoef(rows[varying])
    assert_allclose(S[:p, :p], expected, atol=tol)
    assert_allclose(X @ X.T / 21 + np.diag(~varying), expected, atol=tol)


@each_build
@each_type
@pytest.mark.parametrize("alpha", [0.001, 0.2])
@pytest.mark.parametrize("unbiased", [0, 0.9])
def test_debias(build, dtype, tol, alpha, unbiased):
    rng, network, (p, n) = np.random.default_rng(0), kernel(build, "network"), (19, 60)
    rows = stats.zscore(rng.standard_t(4, (p, n)) + rng.standard_normal(n), axis=1)
    S, deviation = rows @ rows.T / n, rng.uniform(1, 2, p)
    ((compressed, *_),) = sparse_path(S.astype(dtype), [alpha], None, 1e-8)
    theta = compressed.dense()
    assert_allclose(theta, ds.graphical_lasso(S, alpha).precision, atol=1e-3)
    X, U = np.zeros((2, p, padded(n)), dtype)
    X[:, :n] = rows
    network.multiply(compressed, X, U)
    assert_allclose(U[:, :n], theta @ rows, atol=tol)

    out, scratch = np.empty((2, p * (p - 1) // 2), dtype), np.zeros((2, 32, 32), dtype)
    diagonal, strength = network.debias(
        compressed, U, n, None, deviation, unbiased, 50, scratch, out
    )
    C, own = theta @ S @ theta, theta.diagonal()
    T, squares, overlap = 2 * theta - C, (theta @ rows) ** 2, upper(C) ** 2
    sizes = [abs(upper(M) / pairs(M.diagonal() ** 0.5)) for M in (T, theta)]
    assert_allclose(strength, np.dot(sizes, upper(theta) != 0), rtol=tol)
    tails = upper(squares @ squares.T / n) / (pairs(C.diagonal()) + 2 * overlap)
    tails, noise = tails.clip(1), C.diagonal() * np.sqrt(own / C.diagonal())
    if unbiased:
        units = unbiased / pairs(deviation)
        tested = upper(T) * units
        variance = (tails * (pairs(noise) + 2 * overlap) - overlap) * units**2
    else:
        tested = np.arctanh(-upper(T) / pairs(T.diagonal() ** 0.5))
        variance = tails * pairs(noise / own)
    assert_allclose(diagonal, T.diagonal(), rtol=tol)
    assert_allclose(out, [tested, variance / 50], atol=tol)


@each_build
@pytest.mark.parametrize("r", [-0.9999, -0.6, -0.17, 1e-9, 0.2, 0.5, 0.9, 0.999])
def test_fisher_transform_is_exact_to_rounding(build, r):
    theta, out = np.array([[1, -r], [-r, 1]]), np.empty((2, 1))
    kernel(build, "network").debias(
        SparsePrecision.of(theta),
        np.ones((2, 16)),
        16,
        theta,
        np.ones(2),
        0,
        1,
        np.zeros((2, 16, 16)),
        out,
    )
    assert_allclose(out[0], np.arctanh(r), rtol=1e-13, atol=2e-16)


@each_build
@pytest.mark.parametrize("p", [2, 300])
@pytest.mark.parametrize("weighting", [0, 0.4])
def test_compare(build, p, weighting):
    rng, m = np.random.default_rng(p), p * (p - 1) // 2
    (a, b), (va, vb) = rng.standard_normal((2, m)), rng.uniform(1, 2, (2, m))
    diagonals, error, z = rng.uniform(1, 2, (4, p)), np.empty(m), np.empty(m)
    groups = np.array([a, va]), np.array([b, vb])
    kernel(build, "network").compare(*groups, diagonals, weighting, False, error)
    kernel(build, "network").compare(*groups, diagonals, weighting, True, z)
    u, v, root_u, root_v = map(pairs, diagonals)
    share = np.clip(b / (b - a), 0, 1)
    weighted = np.sqrt(u * va + v * vb)
    weighted /= (1 - share) * root_u + share * root_v
    assert_allclose(error, (1 - weighting) * np.sqrt(va + vb) + weighting * weighted)
    assert_allclose(z, (b - a) / error)


@each_build
@pytest.mark.parametrize(("nodes", "m"), [(0, 1), (0, 1300), (2, 1), (600, 179_700)])
@pytest.mark.parametrize("replaced", [False, True])
def test_tally(build, nodes, m, replaced):
    rng = np.random.default_rng(m)
    z, evidence = rng.standard_t(2, (2, 3, m)).astype("f4")
    centre, width = rng.uniform(0.5, 2, (2, m))
    bins = np.empty(m, np.intp)
    counts, overall, by_node = kernel(build, "tally").tally(
        z,
        evidence if replaced else None,
        centre,
        0.7,
        width,
        0.01,
        100,
        16,
        nodes,
        bins,
    )
    size = abs(z - centre) * 0.7
    size /= np.maximum(width - 0.01 * size**4, 1) ** 0.25
    expected = (100 * size / (size + 16)).astype(int)
    assert_array_equal(counts, np.bincount(expected.ravel(), minlength=100))
    assert_array_equal(bins, expected[-1])
    squares = (evidence.astype(float) if replaced else size) ** 2
    summaries = [squares.max(1), (squares - 4).clip(0).sum(1), squares.sum(1)]
    assert_allclose(overall.T**2, summaries)
    for row, norms in zip(squares, by_node, strict=True) if nodes else ():
        ends = np.triu_indices(nodes, 1)
        assert_allclose(norms**4, sum(np.bincount(e, row**2, nodes) for e in ends))


@each_build
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_tally_refuses_a_score_that_is_not_finite(build, value):
    z, ones = np.array([[0, value]], "f4"), np.ones(2)
    with pytest.raises(FloatingPointError):
        kernel(build, "tally").tally(z, None, ones, 1, None, 0, 100, 16, 0, None)


@each_build
def test_add_powers(build):
    z = 2 * np.random.default_rng(0).standard_normal((5, 37), "f4")
    expected = [1 + (z.astype(float) ** k).sum(axis=0) for k in (1, 2, 4)]
    assert_allclose(kernel(build, "tally").add_powers(z, np.ones((3, 37))), expected)


def test_tied_scores_are_means_of_the_normal_over_their_quantiles():
    column = np.array([3.0, 1, 1, 7, 3, 3, 9, 1, 1, 8])
    shares = {v: ((column < v).mean(), (column <= v).mean()) for v in column}
    means = [stats.truncnorm.mean(*stats.norm.ppf(shares[v])) for v in column]
    assert_allclose(normal_scores(column[:, None])[:, 0], stats.zscore(means))
