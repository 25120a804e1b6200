"""Counts, compositions and intensities; and designs too small to shuffle."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats
from tables import MODELS, counts, words

import diffstat as ds
import diffstat.formula.api as dsf
from diffstat.inference.spreads import restoring
from diffstat.study.normalization import thinned_log

REFERENCE = Path(__file__).with_name("reference")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 3000), st.floats(0.002, 1))
def test_the_log_is_its_mean_under_thinning(count, share):
    kept = np.arange(count + 1)
    expected = stats.binom.pmf(kept, count, share) @ np.log(kept + 0.5)
    assert thinned_log(np.array([count]), share)[0] == pytest.approx(expected, abs=2e-3)


def test_counts_give_log2_fold_changes_whatever_the_depth_and_composition():
    y, X = counts(10, changed=80, depths=(1, 0.3))
    results = ds.DiffMeans(y, X).fit(n_permutations=199)
    changes = results.params.reindex(X.columns)[X.mean() > 30]
    high = changes.index.isin(X.columns[:80])
    assert changes[high].median() == pytest.approx(2, abs=0.15)
    assert changes[~high].median() == pytest.approx(0, abs=0.15)
    assert "log2 fold change" in words(results)
    assert "Normalised: log2 counts at a common depth" in words(results)


@pytest.mark.parametrize("normalize", ["counts", "clr"])
def test_more_zeros_in_shallow_samples_are_no_difference(normalize):
    rng, y = np.random.default_rng(0), np.repeat([0, 1], 100)
    X = rng.poisson(np.outer(np.where(y, 0.25, 1), np.exp(rng.normal(1, 1, 100))))
    results = ds.DiffMeans(y, X, normalize=normalize).fit(n_permutations=199)
    assert np.mean(results.tvalues**2) < 1.4


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.integers(1, 8, (20, 60)),  # ratings
        lambda rng: (
            rng.integers(0, 256, (20, 784)) * (np.arange(784) % 9 > 0)
        ),  # pixels
        lambda rng: rng.normal(600, 80, (20, 60)).round(),  # reaction times
        lambda rng: rng.poisson(np.geomspace(5, 900, 25), (100, 25)),  # a clinic's
        lambda rng: rng.poisson(np.geomspace(5, 900, 60), (20, 60)) + 0.5,
        lambda rng: (
            rng.integers(1, 6, (30, 41)) * np.append(np.ones(40), 9000)
        ),  # income
        lambda rng: rng.poisson(np.geomspace(1e5, 1e9, 60), (20, 60)),  # intensities
    ],
)
def test_other_values_are_left_alone(make):
    X = make(np.random.default_rng(0))
    model = ds.DiffMeans(np.arange(len(X)) % 2, X)
    np.testing.assert_array_equal(model.exog, X[:, X.any(axis=0)])


def test_single_cells_and_a_stray_decimal_are_still_counts():
    y, X = counts()
    assert ds.DiffMeans(y, X.assign(rin=np.linspace(7.1, 9, 6))).layout.normalization
    assert "not normalised" in ds.DiffMeans(y, X * 0.7).layout.notes[0]
    rng = np.random.default_rng(0)
    cells = rng.poisson(np.exp(rng.normal(-2, 1.5, 800)), (200, 800))
    assert cells.max() < 256
    assert ds.DiffMeans(np.arange(200) % 2, cells).layout.normalization


def test_a_variable_in_other_units_borrows_no_variance():
    y, X = np.repeat([0, 1], 5), np.random.default_rng(0).standard_normal((10, 200))
    X[5:, 0] += 20
    for units in (np.append(1e-4, np.ones(199)), np.geomspace(1e-4, 1e4, 200)):
        results = ds.DiffMeans(y, X * units).fit(n_permutations=999)
        assert "x1" in results.support
    assert results.method == "Welch t"


def test_low_counts_and_tallies_are_set_aside():
    y, X = counts()
    X = X.assign(rare=[0, 0, 0, 0, 0, 90], __no_feature=10**6)
    aside = ds.DiffMeans(y, X).set_aside
    assert (aside["rare"], aside["__no_feature"]) == (
        "low counts",
        "a counter's tallies",
    )
    assert ds.DiffMeans(y, X, normalize="none").layout.normalization is None


def test_logs_and_log_ratios_are_the_textbooks():
    y, X = np.arange(10) % 2, np.random.default_rng(0).dirichlet(np.ones(5), 10)
    logs = np.log2(X)
    clr = ds.DiffMeans(y, X, normalize="clr").exog
    np.testing.assert_allclose(clr, logs - logs.mean(axis=1, keepdims=True))
    X[0, 0], logs[0, 0] = 0, np.nan
    model = ds.DiffMeans(y, X, normalize="log")
    np.testing.assert_allclose(model.exog, logs)
    assert "no log: 1 zero" in model.layout.notes[0]


def test_what_cannot_be_normalised_is_named():
    y, X = counts()
    with pytest.raises(
        ValueError, match="cannot take -1, which column 'g0' has in row"
    ):
        ds.DiffMeans(y, X.assign(g0=-1), normalize="counts")
    with pytest.raises(ValueError, match="row 2 has no counts"):
        ds.DiffMeans(y, X.mul(X.index != 2, axis=0))
    with pytest.raises(ValueError, match="row 0 has no counts, or far too few"):
        ds.DiffMeans(y, X // np.array([[1000], [1], [1], [1], [1], [1]]))
    results = ds.DiffMeans(y, X).fit(n_permutations=19)
    with pytest.raises(ValueError, match="row 1 cannot be normalised"):
        results.predict(X.mul(X.index != 1, axis=0))
    with pytest.raises(ValueError, match="normalize must be"):
        ds.DiffMeans(y, X, normalize="tpm")


@pytest.mark.parametrize("model", MODELS)
def test_new_rows_are_normalised_alike_also_after_saving(model, tmp_path):
    y, X = counts(15, 60, changed=10)
    results = model.from_formula("y ~ .", X.assign(y=y)).fit(n_permutations=199)
    results.save(tmp_path / "saved")
    expected = results.predict()
    for fitted in (results, ds.load(tmp_path / "saved")):
        np.testing.assert_allclose(fitted.predict(X), expected)
        np.testing.assert_allclose(fitted.predict(X[3:4]), expected[3:4])
        np.testing.assert_allclose(fitted.predict(3 * X), expected, atol=0.1)


def test_depth_alone_is_no_difference(run):
    assert run("means depth_a.tsv --samples sheet12.csv").found == []
    assert (
        len(run("means depth_a.tsv --samples sheet12.csv --normalize none").found) == 30
    )


@pytest.mark.parametrize("design", ["plain", "paired", "adjusted"])
def test_moderated_tests_are_limmas(design):
    table = pd.read_csv(REFERENCE / "limma.csv")
    X, y, places = table.filter(regex=r"^s\d").T, np.repeat([0, 1], 4), np.arange(8)
    options = {
        "paired": {"pairs": places % 4},
        "adjusted": {"covariates": np.sin(places)},
    }
    if design == "paired":
        table = table.dropna()  # limma's blocks lose other degrees of freedom
        X = X.loc[:, table.index]
    results = ds.DiffMeans(y, X, missing="available", **options.get(design, {})).fit()
    np.testing.assert_allclose(results.tvalues, table[f"{design}_t"], rtol=1e-5)
    np.testing.assert_allclose(
        results.pvalues, table[f"{design}_p"], rtol=0.1, atol=1e-4
    )
    assert "borrows variance from the others" in words(results)


def test_three_against_three_find_most_changes():
    y, X = counts()
    found = ds.DiffMeans(y, X).fit(n_permutations=199).support.isin(X.columns[:40])
    assert found.sum() >= 34
    assert found.mean() >= 0.85


def test_the_trend_keeps_low_counts_from_passing_for_changes():
    y, X = counts(p=4000, changed=0)
    scores = ds.DiffMeans(y, X).fit(n_permutations=19).tvalues
    low = X[scores.index].mean() < 25
    assert scores[low].std() == pytest.approx(scores[~low].std(), rel=0.15)


def test_a_factor_that_all_variables_share_gives_no_more_false_alarms():
    def alarms(seed):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((6, 500)) + rng.standard_normal((6, 1))
        results = ds.DiffMeans(np.arange(6) % 2, X).fit(n_permutations=199, n_jobs=1)
        alone = stats.false_discovery_control(results.pvalues).min() <= 0.05
        return len(results.support) > 0, alone

    gated, alone = np.mean(list(map(alarms, range(200))), axis=0)
    assert gated <= 0.08 < alone


def test_groups_that_vary_unalike_get_weighted_least_squares():
    rng, y = np.random.default_rng(0), np.arange(16) < 4
    sd, age = np.where(y, 2, 1), rng.standard_normal(16)
    X = rng.standard_normal((16, 2000)) * sd[:, None]
    results = ds.DiffMeans(y, X + 50, covariates=age).fit(n_permutations=19)
    design = np.column_stack([y, age, np.ones(16)]) / sd[:, None]
    slopes = np.linalg.lstsq(design, X / sd[:, None])[0][0]
    np.testing.assert_allclose(results.params, slopes, atol=0.03)
    error = np.linalg.inv(design.T @ design)[0, 0] ** 0.5
    assert results.bse.mean() == pytest.approx(error, rel=0.03)
    first, second = results.summary_frame().filter(like="value_").to_numpy().T
    np.testing.assert_allclose(second - first, results.params)


@pytest.mark.parametrize(("sizes", "p"), [((4, 12), 200), ((3, 5), 200), ((4, 12), 40)])
def test_a_small_group_that_varies_more_gives_no_more_false_alarms(sizes, p):
    rng, y = np.random.default_rng(0), np.repeat([0, 1], sizes)
    tables = rng.standard_normal((150, len(y), p)) * (2 - y)[:, None]
    fits = (ds.DiffMeans(y, X).fit(n_permutations=99, n_jobs=1) for X in tables)
    assert np.mean([len(results.support) > 0 for results in fits]) <= 0.1


def test_a_constant_larger_group_lends_no_variance():
    X = np.random.default_rng(0).standard_normal((12, 200))
    X[3:] = 0
    results = ds.DiffMeans(np.arange(12) < 3, X).fit(n_permutations=99)
    np.testing.assert_allclose(
        results.tvalues, stats.ttest_1samp(X[:3], 0).statistic, rtol=1e-5
    )
    assert not len(results.support)


def test_shuffled_means_are_given_the_covariance_of_unlike_groups():
    sizes, spreads = np.array([4, 9, 30]), np.array([3, 1, 0.5])
    shuffled = np.diag(1 / sizes) - 1 / sizes.sum()
    contrasts = np.diff(np.eye(3), axis=0)
    mixed = contrasts @ restoring(spreads, sizes)
    np.testing.assert_allclose(
        mixed @ shuffled @ mixed.T, contrasts * (spreads**2 / sizes) @ contrasts.T
    )


def test_several_small_groups_are_moderated_too():
    X = np.random.default_rng(0).standard_normal((9, 100))
    X[6:, :10] += 6
    results = ds.DiffMeans(np.repeat(list("abc"), 3), X).fit(n_permutations=999)
    assert results.method == "moderated F"
    assert results.contrast("a", "c").qvalues[:10].max() <= 0.05
    assert not len(results.contrast("a", "b").support)


def test_few_variables_are_not_moderated_and_the_headline_says_so():
    X = np.random.default_rng(0).standard_normal((6, 10))
    text = words(ds.DiffMeans(np.arange(6) % 2, X).fit())
    assert "Welch t" in text
    assert "No discovery is possible among 10 variables" in text


def test_variables_present_in_one_group_only_get_a_table(tmp_path):
    X = pd.DataFrame(
        np.random.default_rng(0).standard_normal((8, 4)), columns=[*"abcd"]
    )
    X.loc[:3, "b"] = X.loc[3:, "a"] = X.loc[1:, "c"] = np.nan
    results = dsf.diffmeans("y ~ .", X.assign(y=np.repeat(["ctl", "bait"], 4))).fit()
    results.save(tmp_path / "saved")
    for fitted in (results, ds.load(tmp_path / "saved")):
        assert fitted.presence.to_dict("index") == {
            "b": {"bait": 4, "ctl": 0},
            "a": {"bait": 0, "ctl": 3},
        }
        assert "Present in one group only, and not tested: 2" in words(fitted)
    assert "Present in one group only" in results.to_html()


def test_the_volcano_shows_fold_changes_and_names_that_do_not_collide():
    results = ds.DiffMeans(*counts()).fit(n_permutations=199)
    ax = results.plot_volcano(Figure(layout="constrained").add_subplot())
    drawn = np.vstack([dots.get_offsets() for dots in ax.collections])
    assert drawn[:, 0].max() == pytest.approx(results.params.max())
    ax.figure.draw_without_rendering()
    boxes = [super(type(text), text).get_window_extent() for text in ax.texts]
    assert len(boxes) == 10
    assert [box.count_overlaps(boxes) for box in boxes] == 10 * [1]


def test_samples_and_one_variable_are_plotted_by_group():
    results = ds.DiffMeans(*counts()).fit(n_permutations=199)
    first, second = results.plot_samples(Figure().add_subplot()).lines
    assert first.get_xdata().mean() * second.get_xdata().mean() < 0
    first, second = results.plot_variable("g1", Figure().add_subplot()).lines
    change = second.get_ydata().mean() - first.get_ydata().mean()
    assert change == pytest.approx(results.params["g1"])
    assert "total count" in results.to_html()
