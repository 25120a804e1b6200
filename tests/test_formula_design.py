"""What a formula means: its terms, its roles and its names."""

import pickle

import numpy as np
import pandas as pd
import pytest
from formulaic.parser.types import Term
from formulas import N, assert_refused, from_formulaic, make_data
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

from diffstat.formula.design import build_design


@pytest.fixture
def data():
    return make_data()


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
    original = Term.__init__

    def counting(self, *args, **kwargs):
        created.append(self)
        original(self, *args, **kwargs)

    monkeypatch.setattr(Term, "__init__", counting)
    assert_array_equal(build_design("y ~ . - id | C(site)", wide).exog, values)
    assert len(created) < 100


def test_covariates_and_excluded_columns_leave_the_dot(data):
    design = build_design("y ~ . - u | age + C(site)", data, exclude=["v", "stage"])
    assert_frame_equal(design.exog, from_formulaic("a + b + dose + flag", data))
    assert_frame_equal(design.covariates, from_formulaic("age + C(site)", data))
    used = data[["a", "b", "dose", "flag", "age", "site"]]
    assert_frame_equal(design.encoder.encode(used)[0], design.exog)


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
    assert design.adjusted_for == {"C(site) (3 categories)": 2, "np.log(b) (slope)": 1}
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
    new = data[["a"]].assign(w=w)
    assert_frame_equal(design.encoder.encode(new)[0], design.exog)
    with pytest.raises(ValueError, match="no column 'w'"):
        design.encoder.encode(data)
    assert_refused("y ~ w", data, "different index", context={"w": pd.Series(w)})
