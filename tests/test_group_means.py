"""Each group's mean is exact, whatever the size of the other's."""

import numpy as np
import pytest

import diffstat as ds

Y = np.repeat([0, 1], 6)
PAIRS, AGE = np.tile(np.arange(6), 2), np.tile([31, 47, 52, 38, 64, 29], 2)
DESIGNS = {
    "plain": {},
    "paired": {"pairs": PAIRS},
    "balanced": {"covariates": AGE},
    "paired and balanced": {"pairs": PAIRS, "covariates": AGE},
}


def means(results):
    return results.summary_frame()[["value_0", "value_1"]].to_numpy()


@pytest.mark.parametrize("fit", ["fit", "fit_regularized"])
@pytest.mark.parametrize("design", DESIGNS)
def test_a_mean_of_zeros_is_zero(design, fit):
    u = np.array([0, 0, 0, 0, 0, 0, 13, 17, 11, 19, 23, 14])
    X = np.column_stack([u, u[::-1] / 7, np.where(Y, u * 1e6, 3e-9)])
    found = means(getattr(ds.DiffMeans(Y, X, **DESIGNS[design]), fit)())
    np.testing.assert_allclose(
        found, [[0, 97 / 6], [97 / 42, 0], [3e-9, 97e6 / 6]], 1e-12
    )


@pytest.mark.parametrize("design", ["plain", "paired"])
def test_means_with_gaps_are_of_the_rows_that_were_compared(design):
    u = np.array([0, 0, np.nan, 0, 0, 0, 13, 17, 11, 19, 23, np.nan])
    results = ds.DiffMeans(Y, u, missing="drop", **DESIGNS[design]).fit()
    np.testing.assert_allclose(
        means(results), [[0, 83 / 5 if design == "plain" else 18]]
    )


@pytest.mark.parametrize("pairs", [None, PAIRS])
def test_adjusted_means_differ_by_the_estimate(pairs):
    X, z = np.random.default_rng(0).standard_normal((2, 12, 1))
    results = ds.DiffMeans(Y, X, covariates=z, pairs=pairs).fit()
    np.testing.assert_allclose(np.diff(means(results))[0], results.params)
    np.testing.assert_allclose(means(results).mean(), X.mean())
