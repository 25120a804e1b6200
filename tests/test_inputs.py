"""The forms in which pandas holds a user's data, and what results share with it."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import split, table

import diffstat as ds


@pytest.mark.parametrize("columns", [{}, {"site": "north"}])
def test_covariates_that_give_no_column_adjust_for_nothing(columns, tmp_path):
    y, X = split(table())
    covariates = pd.DataFrame(columns, X.index)
    results = ds.DiffMeans(y, X, covariates=covariates).fit_regularized()
    expected = ds.DiffMeans(y, X).fit_regularized()
    assert_array_equal(results.params, expected.params)
    results.save(tmp_path / "fit")
    for fit in (results, ds.load(tmp_path / "fit")):
        assert_allclose(fit.predict(X.join(covariates)), expected.predict(X))


@pytest.mark.parametrize("name", ["_label_", ".", "1"])
def test_a_covariate_may_have_any_name(name):
    y, X = split(table())
    covariates = pd.DataFrame({name: X.pop("x2"), "x3": X.pop("x3")})
    assert ds.DiffMeans(y, X, covariates=covariates).layout.covariates == [name, "x3"]
