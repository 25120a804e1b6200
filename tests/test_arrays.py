"""Awkward arrays and concurrent calls, through every solver and model."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import diffstat as ds


def study(n, p):
    """Eighths, which single precision holds exactly, and which often tie."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    y = np.arange(n) % 2.0
    X[:, 0] += y * (1 + X[:, 1])
    return np.round(8 * X) / 8, y


def unaligned(array):
    room = np.empty(array.nbytes + 1, np.uint8)[1:]
    out = room.view(float).reshape(array.shape, order="F")
    out[...] = array
    assert not out.flags.aligned
    return out


LAYOUTS = {
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "read-only columns": lambda a: np.broadcast_to(np.asfortranarray(a), a.shape),
    "strided": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "float32": lambda a: a.astype(np.float32),
    "unaligned": unaligned,
}

X, Y = study(90, 17)
TALL = study(4100, 3)  # read in place, if stored by columns
Z = study(90, 19)[0][:, -2:]
S0, S1 = (X[k::2].T @ X[k::2] / 64 for k in (0, 1))
WEIGHTS = 1.0 + (S0 > 0)


def glasso(S, weights):
    return ds.graphical_lasso(S, 0.05, weights=weights).precision


def logistic(X, y):
    return ds.logistic_lasso_path(X, y, [0.05, 0.01], tol=1e-12).coef


def p_values(model):
    def call(X, y, covariates=None):
        built = model(y, X, covariates=covariates)
        return built.fit(n_permutations=199, n_jobs=1).pvalues

    return call


def regularized(method):
    def call(X, y):
        model = ds.DiffNetwork(y, X, target="precision")
        return model.fit_regularized(method=method, alpha=0.05, n_jobs=1).params

    return call


def from_covariance(first, second):
    model = ds.DiffNetwork.from_covariance(first, second, (45, 45), target="precision")
    return model.fit_regularized(method="dtrace", alpha=0.05, n_jobs=1).params


CALLS = {
    "glasso": (glasso, S0, WEIGHTS),
    "logistic": (logistic, X, Y),
    "tall logistic": (logistic, *TALL),
    "means": (p_values(ds.DiffMeans), X, Y),
    "adjusted means": (p_values(ds.DiffMeans), X, Y, Z),
    "logit": (p_values(ds.DiffLogit), X, Y, Z),
    "network": (p_values(ds.DiffNetwork), X, Y, Z),
    "dtrace": (regularized("dtrace"), X, Y),
    "fused": (regularized("fused"), X, Y),
    "products": (regularized("logistic"), X, Y),
    "covariances": (from_covariance, S0, S1),
}
each_call = pytest.mark.parametrize("name", CALLS)


@each_call
def test_layout_changes_neither_the_result_nor_the_input(name):
    call, *arrays = CALLS[name]
    expected = call(*arrays)
    assert np.any(expected)
    for layout, convert in LAYOUTS.items():
        converted = [convert(array) for array in arrays]
        assert_allclose(call(*converted), expected, atol=1e-6, err_msg=layout)
        for after, before in zip(converted, arrays, strict=True):
            assert_array_equal(after, before, err_msg=layout)


@each_call
@pytest.mark.parametrize("axis", [0, 1], ids=["no rows", "no columns"])
def test_empty_arrays_are_refused(name, axis):
    call, first, *others = CALLS[name]
    emptied = [first[:, :0], *others] if axis else [a[:0] for a in (first, *others)]
    with pytest.raises(ValueError, match=r"empty|square|variable|group|rows"):
        call(*emptied)


@each_call
def test_concurrent_calls_on_shared_arrays_match_a_lone_one(name):
    call, *arrays = CALLS[name]
    expected = call(*arrays)
    with ThreadPoolExecutor(4) as pool:
        for future in [pool.submit(call, *arrays) for _ in range(4)]:
            assert_array_equal(future.result(), expected)
