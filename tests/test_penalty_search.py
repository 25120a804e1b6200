"""A search that stops early chooses what the whole grid would."""

import numpy as np
import pytest

import diffstat as ds
from diffstat.tuning.rules import _ebic


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["dtrace", "logistic"])
def test_the_ebic_stops_early_only_past_its_minimum(method, seed):
    data = ds.simulate.network(300, 20, 4, 0.4, rng=seed).data
    model = ds.DiffNetwork.from_formula("group ~ .", data, target="precision")
    fit = model.fit_regularized(method=method, alpha="ebic").record
    estimator = fit.rows.estimator()
    grid = estimator.search_alphas()[:30]
    early = _ebic(estimator, grid)
    estimator.least_loss = -np.inf
    whole = _ebic(estimator, grid)
    assert np.isfinite(early).sum() < np.isfinite(whole).sum()
    assert fit.tuning.alpha == pytest.approx(grid[whole.argmin()])
