"""Every build of the kernels, and single kernels against plain NumPy."""

import os
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import connected_components

from diffstat import _ext

CERTIFY_HARD_CASES = """
import numpy as np
from scipy import sparse, special
import diffstat as ds
from checks import certify, hard_cases
from diffstat import _ext

for name, S, alpha in hard_cases.glasso_cases():
    fit = ds.graphical_lasso(S, alpha)
    assert certify.glasso_gap(S, alpha, fit.precision) <= 1e-8 * len(S), name
for name, X, y, alpha in hard_cases.logistic_cases():
    target = 1e-6 * special.entr([y.mean(), 1 - y.mean()]).sum()
    for form in np.asarray, sparse.csc_array:
        path = ds.logistic_lasso_path(form(X), y, [alpha])
        gap = certify.logistic_gap(X, y, alpha, path.coef[0], path.intercept[0])
        assert gap <= target, name
print(_ext.logistic.__name__)
"""

each_build = pytest.mark.parametrize("build", _ext.USABLE)


def run(build, code):
    settings = {"DIFFSTAT_KERNELS": build, "PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.run(
        [sys.executable, "-W", "error", "-c", code],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=300,
    )


@each_build
def test_build_certifies_the_hard_cases(build):
    child = run(build, CERTIFY_HARD_CASES)
    assert child.returncode == 0, child.stderr
    assert child.stdout.strip() == f"diffstat._ext.{build}.logistic"


def test_unknown_build_is_refused():
    child = run("avx1024", "import diffstat._ext")
    assert "ImportError: DIFFSTAT_KERNELS is 'avx1024'" in child.stderr


@each_build
@pytest.mark.parametrize("p", [1, 7, 8, 16, 17, 100])
@pytest.mark.parametrize("alpha", [0, 1.5, 2.5])
def test_blocks_are_the_connected_components(build, p, alpha):
    S = np.triu(np.random.default_rng(p).standard_normal((p, p)), 1)
    S += S.T
    count, labels = connected_components(abs(S) > alpha)
    expected = [np.flatnonzero(labels == k).tolist() for k in range(count)]
    kernel = import_module(f"diffstat._ext.{build}.symmetric")
    found = [block.tolist() for block in kernel.find_blocks(S, alpha, None)]
    assert found == [block for block in expected if len(block) > 1]


def test_blocks_need_contiguous_rows():
    with pytest.raises(ValueError, match="contiguous"):
        _ext.symmetric.find_blocks(np.eye(6)[::2, ::2], 0.1, None)


@each_build
@pytest.mark.parametrize("p", [1, 63, 64, 65, 150])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_log_determinant(build, p, dtype):
    X = np.random.default_rng(p).standard_normal((3 * p, p))
    matrix = (X.T @ X).astype(dtype)
    kernel = import_module(f"diffstat._ext.{build}.symmetric")
    assert_allclose(
        kernel.log_determinant(matrix.copy()),
        np.linalg.slogdet(matrix.astype(float))[1],
        rtol=100 * np.finfo(dtype).eps,
    )
    matrix[-1, -1] = 0
    assert np.isnan(kernel.log_determinant(matrix))
