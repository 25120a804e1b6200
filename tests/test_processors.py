"""The same data give the same result on every processor."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import portable_fits
import pytest

import diffstat as ds
from diffstat import _ext
from diffstat.solvers import ordering


def processors():
    """Settings that mimic this processor, one without AVX-512, and the plainest."""
    found = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found", [])
    widest = [name for name in found if name.startswith(("AVX512", "X86_V4"))]
    narrower = next(build for build in _ext.USABLE if build != "avx512")
    already = os.environ.get("NPY_DISABLE_CPU_FEATURES", "").replace(",", " ").split()
    choices = ([], _ext.USABLE[0]), (widest, narrower), (found, "baseline")
    return dict.fromkeys((" ".join(already + off), build) for off, build in choices)


def fits_on(processor):
    disabled, build = processor
    env = os.environ | {"NPY_DISABLE_CPU_FEATURES": disabled, "DIFFSTAT_KERNELS": build}
    env.pop("NPY_ENABLE_CPU_FEATURES", None)  # NumPy refuses the two together
    command = [sys.executable, portable_fits.__file__]
    return json.loads(subprocess.check_output(command, env=env, timeout=300))


def test_fits_agree_across_processors():
    with ThreadPoolExecutor() as pool:
        first, *others = pool.map(fits_on, processors())
    if not others:
        pytest.skip("this processor has no features to turn off")
    for other in others:
        for name, expected in first.items():
            assert other[name]["summary"] == expected["summary"], name
            for column, values in expected["columns"].items():
                # A score can round into the next bin of the null's histogram.
                binned = column in ("pvalue", "qvalue")
                np.testing.assert_allclose(
                    other[name]["columns"][column], values,
                    rtol=0.02 if binned else 1e-4, atol=0 if binned else 1e-4,
                    err_msg=f"{name}: {column}",
                )  # fmt: skip


def test_values_within_rounding_are_tied_and_keep_their_order():
    rng = np.random.default_rng(0)
    exact = rng.integers(-3, 4, (5, 200))
    blurred = exact + 1e-15 * rng.standard_normal(exact.shape)
    assert (ordering.tied_ranks(blurred, unit=1) == exact + 3).all()
    assert (ordering.ascending(blurred, unit=1) == exact.argsort(stable=True)).all()
    assert ordering.first_largest(blurred[0]) == exact[0].argmax()
    assert (
        ordering.largest(blurred[0], 40) == (-exact[0]).argsort(stable=True)[:40]
    ).all()


def test_small_and_infinite_values_keep_their_order():
    values = np.array([np.inf, 2e-30, 1e-30, -np.inf, 0, np.inf, 1 + 1e-7, 1])
    assert ordering.ascending(values).tolist() == [3, 4, 2, 1, 7, 6, 0, 5]
    assert ordering.largest(values, 3).tolist() == [0, 5, 6]
    assert ordering.first_largest(values) == 0


def test_only_copies_are_taken_for_copies():
    X = np.random.default_rng(0).standard_normal((20, 20_000))
    X[:, 5], X[:, 6] = 3 - 2 * X[:, 1], X[:, 2] + 1e-6 * X[:, 3]
    first = ordering.first_copies(X, X.std(axis=0))
    assert first[5] == 1
    assert np.flatnonzero(first != np.arange(20_000)).tolist() == [5]


@pytest.mark.parametrize("alpha", [0.02, "cv"])
def test_the_first_copy_gets_the_whole_slope(alpha):
    y, X, _ = portable_fits.study("copied", 240, 10)
    fit = ds.DiffLogit(y, X).fit_regularized(alpha=alpha)
    without = ds.DiffLogit(y, X[:, :7]).fit_regularized(alpha=fit.penalty)
    assert not fit.params.iloc[7:].any()
    np.testing.assert_allclose(fit.params.iloc[:7], without.params, atol=1e-3)


def test_a_copy_with_a_lighter_penalty_gets_the_slope():
    y, X, _ = portable_fits.study("copied", 240, 10)
    weights = np.where(np.arange(10) == 7, 0.01, 0.02)
    slopes = ds.DiffLogit(y, X).fit_regularized(alpha=weights).params
    assert slopes.iloc[0] == 0 < slopes.iloc[7]
