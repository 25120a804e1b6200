import gc
import math
import pickle
import weakref
from decimal import Decimal

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

from diffstat.formula import _formulaic
from diffstat.formula.design import build_design

pytestmark = pytest.mark.filterwarnings("error")

N = 24


def make_data():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "a": rng.normal(size=N),
            "u": rng.normal(size=N),
            "v": rng.normal(size=N),
            "y": np.tile([0, 1], N // 2),
            "b": rng.uniform(1, 2, size=N),
            "site": np.tile(["north", "south", "east"], N // 3),
            "age": rng.integers(20, 80, size=N),
            "stage": pd.Categorical(np.repeat(["lo", "hi"], N // 2), ["lo", "hi"]),
            "dose": np.repeat([1, 2, 5], N // 3),
            "flag": rng.random(N) < 0.5,
        },
        index=range(100, 100 + N),
    )


@pytest.fixture
def data():
    return make_data()


def from_formulaic(terms, data):
    matrix = formulaic.model_matrix(f"y ~ {terms}", data, context={}).rhs
    return pd.DataFrame(matrix).drop(columns="Intercept").astype(float)


def assert_refused(formula, data, *parts, **options):
    with pytest.raises(ValueError, match=r"\A[^\n\x1b\0]+\Z") as caught:
        build_design(formula, data, **options)
    for part in parts:
        assert part in str(caught.value)


ORDINARY = [
    ".",
    ".-a",
    ". - u - site",
    "v + .",
    ". - u + u",
    ". + a:b",
    ". + u:site",
    ". - (a + v)",
    ".:age",
    ". * stage",
    "(. - site - stage)**2",
    "b + a",
    "a:b + age",
    "a * site",
    "a:site",
    "site:stage",
    "site * stage * a",
    "site / a",
    "a %in% site",
    "2:a + b",
    "flag + flag:a",
    "C(dose) + C(flag)",
    "C(site, contr.treatment('south'))",
    "C(site, Treatment('north')):a + a",
    "C(site, contr.sum) + C(dose, contr.poly)",
    "C(site, levels=['south', 'north', 'east'])",
    "np.log(b) + log(age) + I(a**2) + {a + b}",
    "center(a) + scale(b) + standardize(age)",
    "scale(log(b)):site",
    "poly(a, 3) + bs(b, df=4) * site",
    "cr(a, df=3)",
    "I(age > 50) + I(site == 'east') + I(~flag)",
    "Q('a') + `b` + a.abs()",
    "hashed(site, levels=4)",
]


@pytest.mark.parametrize("terms", ORDINARY)
def test_matches_formulaic(terms, data):
    design = build_design(f"y ~ {terms}", data)
    assert_frame_equal(design.exog, from_formulaic(terms, data))
    assert design.covariates is None
    assert_frame_equal(data, make_data())


@pytest.mark.parametrize("terms", ORDINARY)
def test_pickled_encoder_repeats_the_fit_on_a_few_rows(terms, data):
    design = build_design(f"y ~ {terms}", data)
    encoder = pickle.loads(pickle.dumps(design.encoder))
    exog, _ = encoder.encode(data.drop(columns="y").iloc[[4, 1], ::-1])
    assert_frame_equal(exog, design.exog.iloc[[4, 1]])


FACTORS = [".", "a", "u", "b", "site", "stage", "flag", "C(dose)", "log(b)", "scale(a)"]
STEPS = st.tuples(st.sampled_from("++-:*"), st.sampled_from(FACTORS))


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(st.sampled_from(FACTORS), st.lists(STEPS, max_size=3))
def test_random_formulas_match_formulaic(first, steps):
    data = make_data()
    terms = " ".join([first, *(" ".join(step) for step in steps)])
    expected = from_formulaic(terms, data)
    if expected.shape[1]:
        assert_frame_equal(build_design(f"y ~ {terms}", data).exog, expected)
    else:
        assert_refused(f"y ~ {terms}", data, "no variables")


def test_formulaic_never_sees_the_bulk_of_a_wide_frame(monkeypatch):
    values = np.random.default_rng(0).normal(size=(6, 2000))
    wide = pd.DataFrame(values).assign(y=[0, 1] * 3, id=list("abcdef"), site=[1, 2] * 3)
    created = []
    original = _formulaic.Term.__init__

    def counting(self, *args, **kwargs):
        created.append(self)
        original(self, *args, **kwargs)

    monkeypatch.setattr(_formulaic.Term, "__init__", counting)
    assert_array_equal(build_design("y ~ . - id | C(site)", wide).exog, values)
    assert len(created) < 100


def test_covariates_and_excluded_columns_leave_the_dot(data):
    design = build_design("y ~ . - u | age + C(site)", data, exclude=["v", "stage"])
    assert_frame_equal(design.exog, from_formulaic("a + b + dose + flag", data))
    assert_frame_equal(design.covariates, from_formulaic("age + C(site)", data))
    assert design.columns == ["y", "a", "b", "dose", "flag", "age", "site"]


def test_roles_that_do_not_conflict(data):
    data = data[["y", "a", "b", "age"]]
    assert list(build_design("y ~ . - age - y | age", data).exog) == ["a", "b"]
    assert list(build_design("y ~ a | .", data).covariates) == ["b", "age"]
    assert list(build_design("y ~ . + a", data, exclude=["a", "b"]).exog) == [
        "age",
        "a",
    ]
    assert build_design("y ~ a | 1", data).covariates is None


@pytest.mark.parametrize("form", ["{} - 1", "0 + {}", "-1 + {}", "1 + {}"])
def test_the_intercept_changes_nothing(form, data):
    design = build_design(f"y ~ {form.format('site')} | {form.format('stage')}", data)
    assert list(design.exog) == ["site[T.north]", "site[T.south]"]
    assert list(design.covariates) == ["stage[T.hi]"]


@pytest.mark.parametrize("label", ["y", "site", "stage", "flag"])
def test_labels_are_kept_as_they_are(label, data):
    assert_series_equal(build_design(f"`{label}` ~ a", data).endog, data[label])
    coded = build_design(f"C({label}) ~ a", data).endog
    assert coded.tolist() == data[label].tolist()


def test_label_expression(data):
    data["age"] = data["age"].mask(data.index == 101)
    design = build_design("I(age > 50) ~ .", data)
    expected = (data["age"] > 50).astype("boolean").mask(data["age"].isna())
    assert_series_equal(design.endog, expected.rename("I(age > 50)"))
    assert "age" not in design.exog


@pytest.mark.parametrize(
    ("label", "order"),
    [("C(stage)", ["lo", "hi"]), ("C(y, levels=[1, 0])", [1, 0])],
)
def test_order_of_labels(label, order, data):
    assert list(build_design(f"{label} ~ a", data).endog.cat.categories) == order


@pytest.mark.parametrize(
    ("formula", "part"),
    [
        ("y ~ . - sitee", "Did you mean 'site'"),
        ("y ~ a + agee", "Did you mean 'age'"),
        ("y ~ a | log(AGE)", "Did you mean 'age'"),
        ("y ~ . - C(sitee)", "Did you mean 'site'"),
        ("stag ~ .", "Did you mean 'stage'"),
        ("y ~ . - 'age'", "`age`"),
        ("y ~ `.`", "no column '.'"),
        ("y ~ . - 7", "no column '7'"),
        ("y ~ a + age | age", "'age' is named both"),
        ("y ~ .:age | log(age)", "'age' is named both"),
        ("y ~ . + y", "'y' gives the labels"),
        ("I(age > 50) ~ a | age", "'age' gives the labels"),
        ("y ~ . | .", "only one side"),
        ("y ~ 1", "no variables"),
        ("y ~", "no variables"),
        ("y ~ a - a | b", "no variables"),
        ("a + b", "needs one '~'"),
        ("", "needs one '~'"),
        ("y ~ a ~ b", "needs one '~'"),
        ("~ a", "needs a label"),
        ("y + a ~ b", "left side"),
        (". ~ b", "left side"),
        ("y | a ~ b", "Covariates go at the end"),
        ("poly(a, 2) ~ b", "one column"),
        ("C(y, Treatment(1)) ~ a", "reference="),
        ("y ~ a | b | age", "more than one '|'"),
        ("y ~ a b", "Missing operator"),
        ("y ~ (a + b", "Cannot read"),
        ("y ~ `a", "Cannot read"),
        ("y ~ a + 2", "Cannot read"),
        ("y ~ I(a +)", "Cannot read"),
        ("y ~ nosuch(a)", "nosuch"),
        ("y ~ log(site)", "log(site)"),
        ("y ~ I(a.mean())", "one value for each row"),
        ("y ~ I(3)", "uses no column"),
        ("y ~ I(a * 1j)", "complex"),
        ("y ~ C(site, Treatment('west'))", "west"),
        ("y ~ C(site, levels=['north', 'south'])", "'east' in row 102"),
        (None, "must be a string"),
    ],
)
def test_bad_formulas(formula, part, data):
    assert_refused(formula, data, part)


def test_data_must_be_a_frame_with_rows(data):
    assert_refused("y ~ .", data.iloc[:0], "no rows")
    assert_refused("y ~ .", data.to_numpy(), "DataFrame")


ODD_NAMES = ["HLA-A", "Sepal.Length", "1", "Intercept", "<b>", "=A1", "a b", "a:b"]
ODD_NAMES += ["C", "np", "ba`ck", "größe", 7, 0, "log(x)", "{x}", ".", "", "class"]


def test_odd_names_work_through_the_dot(data):
    values = np.random.default_rng(1).normal(size=(N, len(ODD_NAMES)))
    odd = pd.DataFrame(values, data.index, ODD_NAMES).join(data[["y", "site", "b"]])
    design = build_design("y ~ . - 1 | C(site) + np.log(b)", odd)
    assert list(design.exog) == [str(name) for name in ODD_NAMES]
    assert_array_equal(design.exog, values)
    assert design.columns == ["y", *ODD_NAMES, "site", "b"]
    assert_frame_equal(design.encoder.encode(odd)[0], design.exog)
    products = build_design("y ~ (. - site - b):b", odd).exog
    assert list(products) == [f"{name}:b" for name in ODD_NAMES]
    assert_array_equal(products, values * odd[["b"]].to_numpy())


@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_text_columns_work_through_the_dot(name, data):
    odd = data[["y", "stage"]].rename(columns={"stage": name})
    assert list(build_design("y ~ .", odd).exog) == [f"{name}[T.hi]"]


@pytest.mark.parametrize(
    ("name", "term"),
    [
        ("HLA-A", "log(`HLA-A`)"),
        ("Sepal.Length", "log(Sepal.Length)"),
        ("np", "np.log(np)"),
        ("log", "log(log)"),
        (1, "log(`1`)"),
        ("class", "log(Q('class'))"),
        ("\N{MICRO SIGN}g", "log(\N{MICRO SIGN}g)"),
    ],
)
def test_odd_names_in_transforms(name, term, data):
    exog = build_design(f"y ~ {term}", data.rename(columns={"b": name})).exog
    assert_allclose(exog, np.log(data[["b"]]))


def test_numbers_as_names_need_back_quotes():
    numbered = pd.DataFrame(np.eye(4))
    design = build_design("`0` ~ . - `1`", numbered)
    assert (design.endog.name, list(design.exog)) == (0, ["2", "3"])
    assert_refused("`0` ~ . - 2", numbered, "`2`")
    assert_refused("0 ~ .", numbered, "back-quotes")


@pytest.mark.parametrize("terms", ["NKX2-1", ". - NKX2-1", "log(NKX2-1)"])
def test_ambiguous_name(terms, data):
    genes = data.rename(columns={"a": "NKX2", "b": "NKX2-1"})
    assert_refused(f"y ~ {terms}", genes, "ambiguous", "`NKX2-1`")
    assert list(build_design("y ~ `NKX2-1`", genes).exog) == ["NKX2-1"]
    assert list(build_design("y ~ NKX2 - 1", genes).exog) == ["NKX2"]


@pytest.mark.parametrize("name", ["HLA-A", "mean radius", "weight (kg)", "CD4+"])
@pytest.mark.parametrize("formula", ["y ~ {}", "{} ~ a", "y ~ a | scale({})"])
def test_unquoted_name(name, formula, data):
    assert_refused(formula.format(name), data.rename(columns={"b": name}), f"`{name}`")


def test_duplicate_names_matter_only_when_used(data):
    doubled = pd.concat([data, data[["b"]]], axis=1)
    for formula in ["y ~ .", "y ~ b", "b ~ a", "y ~ a | log(b)"]:
        assert_refused(formula, doubled, "More than one column is named 'b'")
    assert list(build_design("y ~ a", doubled).exog) == ["a"]
    assert "b" not in build_design("y ~ . - b", doubled).exog
    assert_refused("y ~ .", data.rename(columns={"a": 1, "b": "1"}), "named '1'")


def test_a_term_cannot_take_the_name_of_a_column(data):
    assert_refused("y ~ . + a : b", data.rename(columns={"u": "a:b"}), "named 'a:b'")


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("repeats", [1, 2])
def test_identifier(dtype, repeats, data):
    data["id"] = pd.Series([f"s{i // repeats}" for i in range(N)], data.index, dtype)
    assert_refused("y ~ .", data, "'id'", "identifier", ". - id")
    assert "id" not in build_design("y ~ . - id", data).columns
    assert "id" not in build_design("y ~ .", data, exclude=["id"]).columns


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


def test_context(data):
    context = {"half": lambda x: x / 2, "k": 3, "a": 0, "scale": 10}
    exog = build_design("y ~ half(a) + I(k * a) + scale(a)", data, context=context).exog
    a = data["a"]
    assert_allclose(exog, np.column_stack([a / 2, 3 * a, (a - a.mean()) / a.std()]))
    assert_refused("y ~ . - k", data, "no column 'k'", context=context)


def test_an_array_in_the_context_acts_as_a_column(data):
    w = np.arange(N)
    data.loc[103, "a"] = np.nan
    design = build_design("y ~ w + I(a * w)", data, context={"w": w})
    assert_allclose(design.exog, np.column_stack([w, data["a"] * w]))
    assert design.columns == ["y", "a"]
    with pytest.raises(ValueError, match="no column 'w'"):
        design.encoder.encode(data)
    assert_refused("y ~ w", data, "different index", context={"w": pd.Series(w)})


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
