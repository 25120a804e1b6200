"""Three or more groups: the test of any difference, and the contrasts."""

from functools import partial
from itertools import combinations, permutations

import design_studies as studies
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.oneway import anova_oneway
from tables import average, chain, words

import diffstat as ds
import diffstat.formula.api as dsf
from diffstat.inference.means import statistic_of
from diffstat.inference.normal import to_normal
from diffstat.inference.stages import second_stage
from diffstat.study.linear import BlockModel, LinearModel

both_models = pytest.mark.parametrize("model", [ds.DiffMeans, ds.DiffNetwork])


def arms(sizes=(90, 80, 100), seed=0):
    """In the last group, x1 is shifted and x6 reverses its link."""
    group = np.repeat(list("abcde")[: len(sizes)], sizes)
    X = chain(np.random.default_rng(seed), len(group), 6)
    X[-sizes[-1] :] = X[-sizes[-1] :] * [1, 1, 1, 1, 1, -1] + [1.5, 0, 0, 0, 0, 0]
    return pd.DataFrame(X, columns=[f"x{j + 1}" for j in range(6)]).assign(group=group)


def fit(model, data, **options):
    return model.from_formula("group ~ .", data, **options).fit(n_permutations=199)


@pytest.mark.parametrize("sizes", [(9, 20, 14), (8, 9, 30, 12, 10)])
def test_the_statistic_is_welchs(sizes):
    data = arms(sizes)
    data.loc[::7, "x2"] = np.nan
    study, k = dsf.diffmeans("group ~ .", data).study, len(sizes) - 1
    t, _, freedom = statistic_of(LinearModel(study)).observed()
    for j, name in enumerate(data.columns[:6]):
        rows = data.dropna(subset=name)
        expected = anova_oneway(rows[name], rows["group"], use_var="unequal")
        assert (t[j] ** 2 / k, freedom[j]) == pytest.approx(
            (expected.statistic, expected.df_denom)
        )
        pvalue = 2 * stats.norm.sf(to_normal(t, freedom, k)[j])
        assert pvalue == pytest.approx(expected.pvalue, rel=0.05)


def test_with_covariates_it_is_walds_with_hc2_errors():
    data = arms().assign(age=np.sin(np.arange(270)))
    study = dsf.diffmeans("group ~ . | age", data).study
    t = statistic_of(LinearModel(study)).observed()[0]
    expected = sm.formula.ols("x2 ~ group + age", data).fit(cov_type="HC2")
    wald = expected.wald_test(np.eye(4)[1:3], scalar=True).statistic
    assert t[1] ** 2 == pytest.approx(wald, rel=0.005)


def test_few_subjects_at_three_times_get_the_repeated_measures_test():
    data = arms((5, 5, 5)).assign(subject=[*range(5)] * 3)
    study = dsf.diffmeans("group ~ .", data, pairs="subject").study
    t, _, freedom = statistic_of(BlockModel(study)).observed()
    expected = AnovaRM(data, "x2", "subject", ["group"]).fit().anova_table.iloc[0]
    assert (t[1] ** 2 / 2, freedom[1]) == pytest.approx(expected[["F Value", "Den DF"]])


@both_models
def test_the_screen_finds_what_differs_and_contrasts_say_where(model):
    data = arms()
    results, changed = fit(model, data), "x1" if model is ds.DiffMeans else ("x5", "x6")
    assert results.summary_frame()["statistic"].idxmax() == changed
    assert results.global_test().pvalue <= 0.01
    values = results.summary_frame()[["value_a", "value_b", "value_c"]]
    np.testing.assert_allclose(results.params, np.ptp(values.to_numpy(), axis=1))
    if model is ds.DiffMeans:
        np.testing.assert_allclose(values.T, data.groupby("group").mean())
    else:
        np.testing.assert_allclose(values.loc[changed], [0.45, 0.45, -0.45], atol=0.2)
    for first, second in permutations("abc", 2):
        contrast = results.contrast(first, second)
        assert (changed in contrast.support) == ("c" in (first, second))
        assert (contrast.qvalues >= results.qvalues).all()


@both_models
def test_a_contrast_is_the_fit_of_its_two_groups(model):
    data = arms()
    results, rows = fit(model, data), data[data["group"] != "b"]
    forward, alone = results.contrast("a", "c"), fit(model, rows)
    columns = forward.summary_frame().columns.drop(["qvalue", "selected"])
    pd.testing.assert_frame_equal(
        forward.summary_frame()[columns], alone.summary_frame()[columns]
    )
    pd.testing.assert_series_equal(forward.predict(), alone.predict())
    backward = results.contrast("c", "a")
    np.testing.assert_allclose(backward.conf_int(), -forward.conf_int()[[1, 0]])
    np.testing.assert_allclose(backward.predict(data), 1 - forward.predict(data))
    assert backward.required_nobs(0.3)[::-1] == forward.required_nobs(0.3)
    assert "a minus c (the reference)" in words(backward)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(3, 6), st.floats(0.001, 0.9))
def test_the_second_stage_is_a_bar_that_rises_with_the_screen(seed, groups, rate):
    pvalues, screened = np.random.default_rng(seed).random((2, 30)) ** 6
    bar = rate * np.mean(screened <= rate) / ((groups - 1) * (groups - 2) / 2)
    passed = second_stage(pvalues, screened, groups) <= rate
    np.testing.assert_array_equal(passed, pvalues <= bar)


def test_error_rates_hold_over_both_stages():
    rates = average(partial(studies.group_means, (20, 20, 30, 30, 40), 2, p=100), 20)
    assert max(rates["fdr"], rates["contrast_fdr"]) <= 0.08
    assert rates["power"] >= 0.9 * rates["rival_power"]
    rates = average(
        partial(studies.group_networks, (80, 150, 300), "gaussian", p=10), 20
    )
    assert max(rates["any"], rates["fdr"], rates["contrast_fdr"]) <= 0.1
    assert rates["power"] > 0.6


def test_a_small_and_varied_group_gives_no_excess_of_tiny_pvalues():
    y = np.repeat(range(5), (8, 10, 20, 30, 60))
    X = np.random.default_rng(0).standard_normal((128, 40_000)) * (3 - y[:, None] / 2)
    pvalues = ds.DiffMeans(y, X).fit(n_permutations=19).pvalues
    assert np.mean(pvalues <= 0.001) <= 0.0016


@pytest.mark.parametrize("model", ["means", "network"])
def test_clusters_covariates_gaps_and_groups_combine(model):
    rates = average(partial(studies.combined, "between", 18, model), 60, 99)
    assert rates["any"] <= 0.12


@both_models
def test_what_needs_two_groups_says_how_to_pick_them(model):
    built = model.from_formula("group ~ .", arms())
    for call in (built.fit_regularized, built.stability_selection):
        with pytest.raises(ValueError, match=r"needs two groups.*--levels.*subset="):
            call()
    results = built.fit(n_permutations=19)
    for call in (results.conf_int, results.predict, lambda: results.bse):
        with pytest.raises(ValueError, match=r"results.contrast\('a', 'b'\)"):
            call()
    with pytest.raises(ValueError, match="'z' is not a level of 'group'"):
        results.contrast("a", "z")
    with pytest.raises(ValueError, match=r"exactly two levels.*--levels"):
        ds.compare("group ~ .", arms())


def test_groups_that_cannot_be_compared_are_named():
    with pytest.raises(ValueError, match="from two to 20 levels, but has 270"):
        dsf.diffmeans("x1 ~ x2", arms())
    with pytest.raises(ValueError, match=r"group 'b' has 1 rows.*'a', 'b', 'c'"):
        dsf.diffmeans("group ~ .", arms((9, 1, 9)))
    data = arms().assign(batch=lambda d: d["group"] == "c")
    with pytest.raises(ValueError, match=r"confounded.*\(a or c\)"):
        dsf.diffmeans("group ~ . | batch", data)


@both_models
def test_saved_results_keep_their_contrasts(model, tmp_path):
    data = arms().assign(school=np.arange(270) // 5)
    results = fit(model, data, clusters="school", reference="b")
    results.save(tmp_path / "saved")
    loaded = ds.load(tmp_path / "saved")
    assert words(loaded) == words(results)
    for pair in permutations("abc", 2):
        old, new = results.contrast(*pair), loaded.contrast(*pair)
        assert words(new) == words(old)
        pd.testing.assert_frame_equal(new.summary_frame(), old.summary_frame())
        np.testing.assert_allclose(new.predict(data), old.predict(data))
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "saved").read_bytes()


def test_plots_and_the_report_show_every_group():
    results = fit(ds.DiffNetwork, arms((60,) * 5))
    ax = results.plot_networks(Figure().add_subplot())
    assert set("abcde") <= {text.get_text() for text in ax.texts}
    legend = results.plot_estimates(Figure().add_subplot()).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == list("abcde")
    page = results.to_html()
    assert all(f"<h3>{b} minus {a}</h3>" in page for a, b in combinations("abcde", 2))
    assert "value_e" in results.to_networkx().edges["x5", "x6"]


def test_the_command_writes_the_contrasts(run):
    (data := arms()).to_csv("arms.csv", index=False)
    table, means = run("means arms.csv").table, data.groupby("group").mean()
    np.testing.assert_allclose(table["estimate_c_minus_a"], means.T["c"] - means.T["a"])
    assert table.loc["x1", ["selected_b_minus_a", "selected_c_minus_b"]].tolist() == [
        False,
        True,
    ]
    assert "estimate_a_minus_c" in run("means arms.csv --levels c,a,b").table
