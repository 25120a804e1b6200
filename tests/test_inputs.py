"""The forms in which pandas holds a user's data, and what results share with it."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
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
    model = ds.DiffMeans(y, X, covariates=covariates)
    assert model.layout.covariates == [f"{name} (slope)", "x3 (slope)"]


TEXT = ["group", "site"]


def as_dictionaries(data):
    arrays = {c: pa.array(data[c].astype(object), from_pandas=True) for c in TEXT}
    return data.assign(
        **{
            name: pd.arrays.ArrowExtensionArray(array.dictionary_encode())
            for name, array in arrays.items()
        }
    )


def as_decimals(data):
    counts = [None if np.isnan(v) else Decimal(v) for v in data["count"]]
    return data.assign(count=pd.array(counts, pd.ArrowDtype(pa.decimal128(5, 2))))


def with_nan_for_null(data):
    return data.assign(
        x2=pd.arrays.ArrowExtensionArray(pa.array(data["x2"].to_numpy()))
    )


STORAGE = {
    "object": lambda data: data.astype(object),
    "categorical": lambda data: data.astype(dict.fromkeys(TEXT, "category")),
    "nullable": lambda data: data.convert_dtypes(),
    "arrow": lambda data: data.convert_dtypes(dtype_backend="pyarrow"),
    "dictionary": as_dictionaries,
    "decimal": as_decimals,
    "arrow with NaN": with_nan_for_null,
}


def from_formula(data):
    return ds.DiffMeans.from_formula("group ~ x1 + count | site + scale(x2)", data)


def from_columns(data):
    return ds.DiffMeans(
        data["group"],
        data[["x1", "count"]],
        covariates=data[["site", "x2"]],
        missing="drop",
    )


@pytest.mark.parametrize("build", [from_formula, from_columns])
@pytest.mark.parametrize("storage", STORAGE)
def test_how_columns_are_stored_changes_nothing(build, storage):
    data = table(p=2).assign(site=["01", "02", "03"] * 50, count=np.arange(150.0) % 7)
    for row, name in enumerate(data):
        data.loc[row, name] = None
    stored = STORAGE[storage](data)
    expected, found = (build(d).fit_regularized(alpha=0.01) for d in (data, stored))
    assert found.model.layout == expected.model.layout
    assert_allclose(found.params, expected.params)
    assert_allclose(found.predict(stored), expected.predict(data))


def test_editing_a_result_leaves_the_fit_as_it_was():
    results = ds.DiffNetwork(*split(table())).fit()
    frame, nodes = results.summary_frame(), results.node_test().copy()
    for values in (results.params, results.bse, results.pvalues, results.node_test()):
        values.iloc[0] = 7
    assert results.summary_frame().equals(frame)
    assert results.node_test().equals(nodes)


def test_a_function_can_choose_the_subset_of_pairs():
    data = table((20, 20)).assign(id=[*range(20)] * 2)
    model = ds.DiffMeans.from_formula(
        "group ~ .", data, subset=lambda rows: rows["id"] < 12, pairs="id"
    )
    assert model.layout.sizes == (12, 12)


def test_a_dropped_column_is_not_silently_adjusted_for():
    with pytest.raises(ValueError, match="'x2' is both in drop_cols and a covariate"):
        ds.DiffMeans.from_formula("group ~ x1 | x2", table(), drop_cols="x2")


@pytest.mark.parametrize(
    ("model", "alpha", "absent"),
    [
        (ds.DiffLogit, {"x1": 0.1, "x2": 0.1}, "x3"),
        (ds.DiffNetwork, {("x1", "x2"): 0.1, ("x1", "x3"): 0.1}, r"\('x2', 'x3'\)"),
        (ds.DiffNetwork, pd.DataFrame(0.1, ["x1", "x2"], ["x1", "x2", "x3"]), "x3"),
    ],
)
def test_a_term_without_a_penalty_is_named(model, alpha, absent):
    with pytest.raises(ValueError, match=f"alpha has no penalty for {absent}$"):
        model(*split(table(p=3))).fit_regularized(alpha=alpha)


@pytest.mark.parametrize("names", [["a", "b", "c"], [("a", 1), ("a", 2), ("b", 1)]])
def test_penalties_by_name_match_those_by_position(names):
    y, X = split(table(p=3))
    model = ds.DiffLogit(y, X.set_axis(pd.Index(names), axis=1))
    alphas = [0.01, 0.2, 0.03]
    named = dict(zip(names[::-1], alphas[::-1], strict=True))
    first, second = (model.fit_regularized(alpha=a).params for a in (alphas, named))
    assert_array_equal(first, second)
