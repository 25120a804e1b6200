"""Inputs that break other tools. Those of solvers and formulas are with them."""

import numpy as np
import pandas as pd
import pytest
from calibration_studies import cut
from scipy import stats
from statsmodels.tools.sm_exceptions import ConvergenceWarning
from tables import MODELS, chain, split, table, words

import diffstat as ds
import diffstat.formula.api as dsf

every_model = pytest.mark.parametrize("model", MODELS)


def alarm_rate(make_model, runs=30):
    """The share of null data sets with any discovery; it should be about 0.05."""
    fits = (
        make_model(np.random.default_rng(k)).fit(n_permutations=79) for k in range(runs)
    )
    return np.mean([len(fit.support) > 0 for fit in fits])


@pytest.mark.parametrize("p", [6, 30])
@pytest.mark.parametrize(
    "model", [*MODELS, lambda y, X: ds.DiffNetwork(y, X, target="precision")]
)
def test_units_and_offsets_change_nothing(model, p):
    y, X = split(table(p=p))
    expected = model(y, X).fit(n_permutations=99)
    for changed in (X * 1e-6, X * 1e6, X + 1e8):
        results = model(y, changed).fit(n_permutations=99)
        assert results.support.equals(expected.support)
        np.testing.assert_allclose(results.pvalues, expected.pvalues, atol=2e-3)
        assert (
            model(y, changed)
            .fit_regularized()
            .support.equals(model(y, X).fit_regularized().support)
        )


def test_a_stopped_solver_shows_in_the_summary():
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        results = ds.DiffNetwork(*split(ds.datasets.load("wdbc"))).fit_regularized(
            alpha=0.01, maxiter=1
        )
    assert not results.converged
    assert "Converged: NO (gap" in words(results)


@every_model
def test_constant_columns_are_set_aside_and_named(model):
    data = table()
    expected = model(*split(data)).fit()
    results = model(*split(data.assign(flat=0.1))).fit()
    pd.testing.assert_series_equal(results.pvalues, expected.pvalues)
    assert "Set aside (constant): flat." in words(results)
    assert results.predict(data).equals(expected.predict(data))


@every_model
def test_a_column_constant_in_one_group_stays_where_its_statistic_is_defined(model):
    data = table()
    data.loc[data.group == "a", "x3"] = 0
    results = model(*split(data)).fit()
    assert ("constant in a): x3" in words(results)) == (model is ds.DiffNetwork)
    assert np.isfinite(results.tvalues).all()


@pytest.mark.parametrize("sizes", [(20, 20), (100, 100)])
@pytest.mark.parametrize(
    "model", [*MODELS, lambda y, X: ds.DiffNetwork(y, X, transform="none")]
)
def test_a_binary_column_with_three_ones(model, sizes):
    data = table(sizes)
    data["rare"] = data.index.isin([0, 1, len(data) - 1])
    results = model(*split(data)).fit()
    assert not results.model.set_aside
    assert results.pvalues.between(0, 1, "right").all()
    assert np.isfinite(results.bse).all()
    assert "rare" not in str(list(results.support))
    assert results.model.fit_regularized(alpha="cv").converged


@every_model
def test_a_huge_difference_has_a_pvalue_above_zero(model):
    data = table()
    second = data.group == "b"
    data.loc[second, "x1"] += 1e6
    data["x6"] = np.where(second, 1, -1) * data.x5 + 1e-3 * data.x6
    results = model(*split(data)).fit()
    assert 0 < results.pvalues.min() < 0.002
    assert len(results.support)


@every_model
def test_a_correlation_matrix_is_not_data(model):
    matrix = split(table(p=12))[1].corr()
    with pytest.raises(ValueError, match="look like a correlation matrix"):
        model(np.arange(12) % 2, matrix)


def test_two_tables_are_aligned_by_name(tmp_path):
    y, X = split(table())
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    X[y == "a"].to_csv(paths[0], index=False)
    X[y == "b"].iloc[:, ::-1].to_csv(paths[1], index=False)
    results = dsf.diffmeans("group ~ .", ds.read_table(paths)).fit()
    np.testing.assert_allclose(results.params, ds.DiffMeans(y, X).fit().params)
    X[y == "b"].rename(columns={"x2": "X2"}).to_csv(paths[1], index=False)
    with pytest.raises(ValueError, match=r"'x2'.*'X2'"):
        ds.read_table(paths)
    with pytest.raises(ValueError, match="x2"):
        results.predict(X.rename(columns={"x2": "X2"}))


@every_model
def test_an_uneven_split_of_one_population(model):
    y = np.arange(1650) < 150
    assert alarm_rate(lambda rng: model(y, np.exp(chain(rng, 1650, 8)))) <= 0.17


@pytest.mark.parametrize("transform", ["normal_scores", "none"])
def test_a_rescaled_group_has_the_same_partial_correlations(transform):
    y = np.arange(160) < 80
    scale = np.where(y, 1.5, 1)[:, None]
    assert (
        alarm_rate(
            lambda rng: ds.DiffNetwork(
                y, chain(rng, 160, 10) * scale, transform=transform
            )
        )
        <= 0.17
    )


@pytest.mark.parametrize("values", ["ordinal", "floored"])
def test_a_group_nearer_the_floor_is_not_rewired(values):
    y = np.arange(1200) < 600
    assert (
        alarm_rate(
            lambda rng: ds.DiffNetwork(
                y, cut(chain(rng, 1200, 10) - y[:, None], values)
            )
        )
        <= 0.2
    )


@every_model
def test_a_covariate_explains_a_difference_away(model):
    def make(rng, adjust):
        y = np.arange(500) < 250
        age = rng.standard_normal(500) * np.where(y, 2, 0.7) + y
        X = rng.standard_normal((500, 6)) + np.outer(age, [1, 1, 0, 0, 0, 0])
        return model(y, X, covariates=age if adjust else None)

    assert alarm_rate(lambda rng: make(rng, False), 10) >= 0.7
    assert alarm_rate(lambda rng: make(rng, True)) <= 0.17


@every_model
def test_a_covariate_confounded_with_the_group(model):
    data = table().assign(age=np.arange(150.0) % 17)
    data["batch"] = np.where(
        data.group == "a", "one", np.where(data.index % 2, "two", "three")
    )
    with pytest.raises(ValueError, match=r"covariate 'batch.*confounded with 'group'"):
        model.from_formula("group ~ . | age + batch", data)


def repeated_measures():
    rng = np.random.default_rng(0)
    subject = 3 * chain(rng, 40, 5)
    X = (
        np.vstack([subject, subject + np.eye(5)[0]])
        + rng.standard_normal((80, 5)) / 1.5
    )
    data = pd.DataFrame(X, columns=list("abcde"))
    return data.assign(time=np.repeat([1, 2], 40), id=[f"s{k}" for k in range(40)] * 2)


@every_model
def test_pairs_are_matched_by_id(model):
    data = repeated_measures()
    ordered = model.from_formula("time ~ .", data, pairs="id").fit()
    shuffled = model.from_formula(
        "time ~ .", data.sample(frac=1, random_state=0), pairs="id"
    ).fit()
    np.testing.assert_allclose(shuffled.params, ordered.params, atol=1e-4)
    assert ("a" in shuffled.support) == (model is not ds.DiffNetwork)
    assert shuffled.model.fit_regularized(alpha="cv").converged
    unmatched = model.from_formula("time ~ .", data[:-1], pairs="id").fit()
    assert unmatched.nobs == 78
    assert "1 subject without values in every group: 's39'" in words(unmatched)
    with pytest.raises(ValueError, match="group 1 has no row for"):
        model.from_formula("time ~ a + b", data, pairs=np.arange(80))


def test_paired_means_are_paired_t_tests_and_a_gap_costs_the_pair():
    data = repeated_measures()
    results = dsf.diffmeans("time ~ .", data, pairs="id").fit()
    expected = stats.ttest_rel(data.iloc[40:, :5], data.iloc[:40, :5])
    np.testing.assert_allclose(results.tvalues, expected.statistic)
    data.loc[3, "a"] = np.nan
    assert "Rows dropped: 1 (1), 2 (1)" in words(
        dsf.diffnetwork("time ~ .", data, pairs="id", missing="drop").fit()
    )


@every_model
def test_only_columns_in_use_cost_rows(model):
    data = table().assign(unused=np.nan)
    assert model.from_formula("group ~ x1 + x2", data).fit().nobs == 150
    data.loc[[0, 1, 149], "x2"] = np.nan
    dropped = "none" if model is ds.DiffMeans else "a (2), b (1)"
    assert f"Rows dropped: {dropped}" in words(
        model.from_formula("group ~ x1 + x2", data, missing="drop").fit()
    )
    assert model.from_formula("group ~ x1 + x2", data).fit().nobs == 150


@pytest.mark.parametrize("model", [ds.DiffLogit, ds.DiffNetwork])
def test_wide_data_with_few_complete_rows(model):
    data = table(p=100)
    data.loc[5:140, "x7"] = data.loc[::3, "x9"] = np.nan
    with pytest.raises(ValueError, match=r"most rows are 'x7' \(136\), 'x9' \(50\)"):
        model.from_formula("group ~ .", data, missing="drop")


@pytest.mark.parametrize(
    "labels", [(1, 2), (False, True), ("case", "control"), (0.5, 10.0)]
)
def test_any_two_labels(labels):
    y, X = split(table())
    results = ds.DiffMeans(y.map(dict(zip("ab", labels, strict=True))), X).fit()
    assert results.params["x1"] > 1
    assert f"{labels[1]} minus {labels[0]}" in words(results)


def test_categorical_order_sets_the_reference():
    y, X = split(table())
    assert (
        ds.DiffMeans(pd.Categorical(y, ["unused", "b", "a"]), X).fit().params["x1"] < -1
    )


@every_model
def test_one_or_three_levels_are_listed(model):
    y, X = split(table())
    with pytest.raises(ValueError, match="has 3: 'a', 'b', 'c'"):
        model(y.mask(y.index < 5, "c"), X).fit_regularized()
    with pytest.raises(ValueError, match="has 1: 'a'"):
        model(["a"] * 150, X)


@every_model
def test_awkward_names_work_through_the_dot(model):
    names = ["HLA-A", "Sepal.Length", "1", "Intercept", "<b>", "=A1"]
    data = table().set_axis(["group", *names], axis=1)
    results = model.from_formula("group ~ .", data).fit()
    assert results.model.layout.variables == names
    np.testing.assert_allclose(results.params, model(*split(table())).fit().params)


def test_formula_mistakes_are_explained():
    data = table().rename(columns={"x1": "NKX2", "x2": "NKX2-1"})
    data["id"] = [f"s{k}" for k in range(150)]
    for formula, message in [
        ("group ~ NKX2-1", "`NKX2-1`"),
        ("group ~ . - idd", "'id'"),
        ("group ~ .", "- id"),
    ]:
        with pytest.raises(ValueError, match=message):
            dsf.diffmeans(formula, data)


@every_model
def test_a_small_study_is_told_what_it_could_detect(model):
    results = model(np.arange(77) < 41, chain(np.random.default_rng(0), 77, 30)).fit()
    size = results.diagnostics.detectable_difference()
    assert words(results).count("could have detected") == 1
    assert f"of about {size:.2g}" in words(results)


@every_model
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda y, X: (y, X.mask(X.iloc[3, 1] == X)),
            "'x2' has a missing value .* row 3",
        ),
        (
            lambda y, X: (y, X.mask(X.iloc[3, 1] == X, np.inf)),
            "'x2' is infinite in row 3",
        ),
        (
            lambda y, X: (y.mask(y.index == 4), X),
            "'group' has a missing value .* row 4",
        ),
        (lambda y, X: (y[1:], X), "endog has 149 rows, but exog has 150"),
        (lambda y, X: (y.set_axis(y.index + 1), X), "index of endog differs"),
        (lambda y, X: (y, X.assign(note="text")), "'note' has 'text'"),
        (lambda y, X: (y, X[["x1", "x2", "x1"]]), "more than one column named x1"),
        (lambda y, X: (y, np.zeros((150, 2, 2))), "shape"),
        (lambda y, X: (y[79:], X[79:]), "group 'a' has 1 rows"),
        (lambda y, X: (y, 0 * X), "constant"),
    ],
)
def test_bad_data_name_the_cause(model, change, message):
    with pytest.raises(ValueError, match=message):
        model(*change(*split(table())))


@every_model
def test_bad_options_name_the_cause(model):
    y, X = split(table())
    for call, message in [
        (lambda: model(y, X, reference="c"), "reference 'c'"),
        (lambda: model(y, X, missing="none"), "missing must"),
        (lambda: model(y, X).fit(fdr=5), "fdr must"),
        (lambda: model(y, X).fit(n_jobs=0), "n_jobs"),
        (lambda: model(y, X).fit_regularized(alpha="aic"), "'aic'"),
        (lambda: model(y, X).fit_regularized(alpha=-1), "negative"),
        (lambda: model(y, X).fit_regularized(alpha=[1, 2]), "shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="aplha"):
        model(y, X).fit_regularized(aplha=1)
    with pytest.raises(TypeError, match="refrence"):
        model.from_formula("group ~ .", table(), refrence="a")


def test_labelled_rows_are_aligned_and_subsets_apply():
    data = table()
    y, X = split(data)
    expected = ds.DiffMeans(y, X).fit_regularized().params
    pd.testing.assert_series_equal(
        ds.DiffMeans(y[::-1], X).fit_regularized().params, expected
    )
    model = dsf.diffmeans("group ~ .", data, subset=data.index >= 10, drop_cols=["x2"])
    assert model.layout.sizes == (70, 70)
    assert "x2" not in model.exog_names


def test_a_skewed_covariate_leaves_no_edge():
    def make(rng):
        y = np.arange(2000) < 1000
        age = 18 + rng.gamma(2, np.where(y, 10, 4))
        X = rng.standard_normal((2000, 5)) + np.outer(age, [0.15, 0.15, 0, 0, 0])
        return ds.DiffNetwork(y, X, covariates=age)

    assert alarm_rate(make) <= 0.17


def test_totals_and_copies_do_not_upset_a_network():
    def with_total(rng):
        X = rng.standard_normal((600, 4))
        return ds.DiffNetwork(np.arange(600) % 2, np.c_[X, X[:, :3].sum(axis=1)])

    assert alarm_rate(with_total, 60) <= 0.12
    y, X = split(table((300, 300), 4))
    results = ds.DiffNetwork(y, X.assign(copy=np.exp(X.x4))).fit()
    assert {("x3", "x4"), ("x3", "copy")} <= set(results.support)
    assert results.params["x3", "x4"] < -0.1  # the copies share the change
    assert (results.params["x4", "copy"], results.pvalues["x4", "copy"]) == (0, 1)


def test_a_large_precision_change_is_found_despite_ties():
    y, X = np.arange(1200) % 2, np.random.default_rng(0).standard_normal((1200, 4))
    X[:, 1] += 3 * y * X[:, 0]
    X[:, 0] = (2 * X[:, 0]).round()
    model = ds.DiffNetwork(y, X, target="precision", transform="normal_scores")
    assert ("x1", "x2") in model.fit().support


def test_text_codes_are_categorical_covariates():
    rng, y = np.random.default_rng(0), np.arange(300) < 150
    site = np.where(
        rng.random(300) < 0.15 + 0.6 * y, "02", rng.choice(["01", "03"], 300)
    )
    data = pd.DataFrame(
        {"y": y, "site": site, "x": rng.standard_normal(300) + 2 * (site == "02")}
    )
    expected = dsf.diffmeans("y ~ x | C(site)", data).fit()
    for model in (
        dsf.diffmeans("y ~ x | site", data),
        ds.DiffMeans(y, data[["x"]], covariates=site),
    ):
        assert model.fit().params["x"] == pytest.approx(expected.params["x"])


def test_default_penalties_follow_unequal_spreads_and_pairs():
    rng, y = np.random.default_rng(0), np.arange(220) < 20
    noise = (rng.standard_normal((220, 50)) * (1 + y[:, None]) for _ in range(60))
    assert (
        np.mean([len(ds.DiffMeans(y, X).fit_regularized().support) > 0 for X in noise])
        <= 0.12
    )
    for model in (ds.DiffMeans, ds.DiffLogit):
        paired = model.from_formula("time ~ .", repeated_measures(), pairs="id")
        assert paired.fit_regularized().summary().tables[1].data[1][0] == "a"


def test_missing_values_that_confound_one_variable():
    site, X = (
        np.repeat([0, 1, 0, 1], [20, 10, 10, 20]),
        chain(np.random.default_rng(0), 60, 3),
    )
    X[20:40, 0] = X[:3, 1] = np.nan
    results = ds.DiffMeans(np.arange(60) < 30, X, covariates=site, missing="drop").fit()
    assert "confounded with a covariate): x1" in words(results)
    assert "x2 (3)" in words(results)


def test_a_formula_in_the_order_of_a_t_test_is_explained():
    with pytest.raises(ValueError, match="The group comes first"):
        dsf.diffmeans("x1 ~ group", table())


def test_whole_float_labels_are_shown_as_integers():
    data = table().assign(group=np.repeat([0.0, 1.0], 75))
    assert "Difference: 1 minus 0 (" in words(dsf.diffmeans("group ~ .", data).fit())


@every_model
def test_saved_row_numbers_are_no_discovery(model):
    data = table().reset_index(names="Unnamed: 0")
    results = model.from_formula("group ~ .", data).fit()
    assert results.support.equals(model(*split(table())).fit().support)
    assert "Set aside (row numbers): Unnamed: 0." in words(results)


def test_the_columns_that_cost_rows_are_named():
    data = table()
    data.loc[:9, "x4"] = data.loc[9:11, "x2"] = np.nan
    assert "missing in: x4 (10), x2 (3)." in words(
        dsf.difflogit("group ~ .", data, missing="drop").fit()
    )


def test_adjusted_means_are_called_so():
    model = dsf.diffmeans("group ~ . | x2", table())
    assert "adjusted mean of" in words(model.fit())
    assert "adjusted mean of" in words(model.fit_regularized())
    assert "adjusted mean" not in words(dsf.diffmeans("group ~ .", table()).fit())
