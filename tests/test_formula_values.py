"""How a formula reads cells: their types, their gaps, and those of new rows."""

import gc
import math
import pickle
import weakref
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from formulas import N, assert_refused, from_formulaic, make_data
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

from diffstat.formula.design import build_design


@pytest.fixture
def data():
    return make_data()


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("repeats", [1, 2])
def test_identifier(dtype, repeats, data):
    data["id"] = pd.Series([f"s{i // repeats}" for i in range(N)], data.index, dtype)
    assert_refused("y ~ .", data, "'id'", "identifier", ". - id")
    expected = build_design("y ~ .", data.drop(columns="id")).exog
    assert_frame_equal(build_design("y ~ . - id", data).exog, expected)
    assert_frame_equal(build_design("y ~ .", data, exclude=["id"]).exog, expected)


def test_dummies_for_pairs_can_be_asked_for(data):
    data["id"] = [f"s{i // 2}" for i in range(N)]
    assert build_design("y ~ a | C(id)", data).covariates.shape[1] == N // 2 - 1
    assert_refused("y ~ C(a)", data, "identifier")


@pytest.mark.parametrize("terms", [".", "log(dose)", "a:dose"])
@pytest.mark.parametrize("dtype", [object, str])
def test_stray_word_among_numbers(terms, dtype, data):
    data["dose"] = data["dose"].astype(dtype)
    data.loc[105, "dose"] = "n.d."
    assert_refused(f"y ~ {terms}", data, "'dose'", "'n.d.'", "row 105")


def test_digits_stay_text_where_the_formula_treats_them_so(data):
    data["code"] = ["01", "02", "02", "X"] * (N // 4)
    exog = build_design("y ~ C(code) + I(code == '01')", data).exog
    assert list(exog)[:2] == ["C(code)[T.02]", "C(code)[T.X]"]
    assert_array_equal(exog.iloc[:, 2], data["code"] == "01")


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([1, 0, None, 1], dtype=dtype)
        for dtype in [object, "Int8", "Float64", "boolean", "float32", "Sparse[float]"]
    ]
    + [
        pd.Series([True, False, None, True]),
        pd.Series([Decimal(1), 0.0, pd.NA, np.int8(1)]),
        pd.Series(["1", "0.0", None, "1e0"], dtype="string"),
    ],
)
def test_numbers_of_any_dtype(column):
    frame = pd.DataFrame({"y": [0, 1, 0, 1], "x": column, "z": 2})
    exog = build_design("y ~ . + I(x * z)", frame).exog
    assert_array_equal(exog["x"], [1, 0, np.nan, 1])
    assert_array_equal(exog["I(x * z)"], [2, 0, np.nan, 2])
    assert set(exog.dtypes) == {np.dtype(float)}


def test_small_integers_do_not_overflow(data):
    exog = build_design("y ~ I(age**2)", data.astype({"age": "int8"})).exog
    assert_array_equal(exog, data[["age"]] ** 2)


DATES = pd.date_range("2020-01-01", periods=N)


@pytest.mark.parametrize(
    "column",
    [DATES, DATES.date, DATES - DATES[0], DATES.to_period("M"), [1j] * N, [[1]] * N],
)
def test_unusable_column(column, data):
    assert_refused("y ~ .", data.assign(when=column), "'when'")


def test_dates_can_be_converted_in_the_formula(data):
    exog = build_design("y ~ I(when.dt.day)", data.assign(when=DATES)).exog
    assert_array_equal(exog.iloc[:, 0], DATES.day)


def test_unused_categories_get_no_column(data):
    data["stage"] = data["stage"].cat.set_categories(["none", "lo", "hi"])
    assert list(build_design("y ~ stage", data).exog) == ["stage[T.hi]"]
    assert list(build_design("y ~ C(stage)", data).exog) == ["C(stage)[T.hi]"]


@pytest.mark.parametrize(
    ("name", "dtype", "terms"),
    [
        ("a", float, "a + center(a) + scale(a) + poly(a, 2) + bs(a, df=4) + I(a > 0)"),
        ("a", "Float64", "a:site"),
        ("dose", "Int64", "C(dose)"),
        ("site", object, "site + I(site == 'east')"),
        ("site", "string", "C(site, contr.sum)"),
        ("site", "category", "site"),
    ],
)
def test_a_missing_cell_affects_only_its_own_row_and_terms(name, dtype, terms, data):
    complete = build_design(f"y ~ {terms}", data.drop(index=103)).exog
    holed = data.astype({name: dtype})
    holed.loc[103, name] = None
    design = build_design(f"y ~ {terms} + scale(b)", holed)
    derived = design.exog.drop(columns="scale(b)")
    assert derived.loc[103].isna().all()
    assert_frame_equal(derived.drop(index=103), complete)
    assert_allclose(design.exog[["scale(b)"]], from_formulaic("scale(b)", data))
    for rows in ([103], [103, 104], []):
        assert_frame_equal(
            design.encoder.encode(holed.loc[rows])[0],
            design.exog.loc[rows],
            check_index_type=False,
        )


def test_a_column_with_no_values(data):
    data["a"] = None
    assert build_design("y ~ .", data).exog["a"].isna().all()
    assert_refused("y ~ center(a)", data, "center(a)", "every row")


@pytest.mark.parametrize("value", [0, -1])
@pytest.mark.parametrize("formula", ["y ~ log(b)", "y ~ a | log(b):site", "log(b) ~ a"])
def test_a_transform_cannot_make_a_cell_missing(value, formula, data):
    data.loc[[101, 107], "b"] = [np.nan, value]
    assert_refused(formula, data, "log(b)", "row 107")


def test_an_infinite_cell_is_blamed_for_a_failed_transform(data):
    data.loc[107, "b"] = np.inf
    assert_refused("y ~ center(b)", data, "'b' is infinite in row 107")


def test_duplicate_index(data):
    data.loc[103, ["a", "site"]] = None
    formula = "I(age > 50) ~ . + center(a) | C(site)"
    expected = build_design(formula, data)
    data.index = ["p", "q"] * (N // 2)
    design = build_design(formula, data)
    assert_series_equal(design.endog, expected.endog.set_axis(data.index))
    assert_frame_equal(design.exog, expected.exog.set_axis(data.index))
    assert_frame_equal(design.covariates, expected.covariates.set_axis(data.index))
    assert_refused("y ~ log(dose - 1)", data, "row 'p' (position 0)")


def test_the_design_is_a_copy():
    frame = pd.DataFrame(np.eye(3), columns=["y", "a", "b"])
    design = build_design("y ~ .", frame)
    design.exog.iloc[:, :] = 5.0
    design.endog.iloc[:] = 5.0
    assert_array_equal(frame, np.eye(3))


def test_the_encoder_keeps_no_data():
    data = pd.concat([make_data()] * 200)
    context = {"data": data, "math": math, "np": np}
    formula = "y ~ . + scale(a) + np.add(b, math.pi) | C(site)"
    encoder = build_design(formula, data, context=context).encoder
    reference = weakref.ref(data)
    del data, context
    gc.collect()
    assert reference() is None
    assert len(pickle.dumps(encoder)) < 8000


def test_a_fit_calls_the_callers_function_once(data):
    calls = []
    context = {"noted": lambda x: calls.append(len(x)) or x}
    build_design("y ~ noted(a) * site", data, context=context)
    assert calls == [N]


def test_a_repeated_transform_keeps_its_state(data):
    design = build_design("y ~ I(center(a) * center(a)) | scale(age)", data)
    exog, covariates = design.encoder.encode(data.iloc[:3])
    assert_frame_equal(exog, design.exog.iloc[:3])
    assert_frame_equal(covariates, design.covariates.iloc[:3])


def test_new_rows_are_read_as_in_the_fit(data):
    data["dose"] = pd.Categorical(data["dose"], [5, 2, 1], ordered=True)
    design = build_design("y ~ a + dose + I(dose > 2) + site", data)
    new = data.iloc[-2:].astype({"a": str, "dose": float, "site": "category"})
    assert_frame_equal(design.encoder.encode(new)[0], design.exog.iloc[-2:])


@pytest.mark.parametrize(
    ("name", "value"),
    [("site", "west"), ("stage", "mid"), ("dose", 9), ("a", "x"), ("b", "x")],
)
def test_bad_value_in_new_rows(name, value, data):
    encoder = build_design("y ~ . + log(b) - b | C(dose)", data).encoder
    with pytest.raises(ValueError, match=f"{name}.*{value!r} in row 100"):
        encoder.encode(data.assign(**{name: value}))
    with pytest.raises(ValueError, match=f"no column '{name}'"):
        encoder.encode(data.drop(columns=name))


def test_the_callers_own_functions_code_new_rows(data):
    context = {
        "side": lambda x: np.where(x > 0, "up", "down"),
        "powers": lambda x: pd.DataFrame({"two": x**2, "three": x**3}),
    }
    formula = "y ~ side(a) * powers(b) + scale(bs(u, df=4)) | C(side(v), contr.sum)"
    design = build_design(formula, data, context=context)
    assert_allclose(design.exog["powers(b)[three]"], data["b"] ** 3)
    assert_array_equal(design.exog["side(a)[T.up]"], data["a"] > 0)
    exog, covariates = design.encoder.encode(data.iloc[[5]])
    assert_frame_equal(exog, design.exog.iloc[[5]])
    assert_frame_equal(covariates, design.covariates.iloc[[5]])
