"""Marginal correlations, and tests of whole sets of variables."""

from functools import partial
from itertools import combinations

import calibration_studies as studies
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from tables import average, chain, split, table, words

import diffstat as ds
import diffstat.formula.api as dsf
from diffstat.inference import tiled


def correlations(data, formula="group ~ .", **options):
    model = dsf.diffnetwork(formula, data, target="correlation", **options)
    return model.fit(n_permutations=199)


@pytest.mark.parametrize("share", [0, 0.1])
def test_estimates_and_errors_are_pearsons_and_fishers(share):
    data = table((600, 600))
    absent = np.random.default_rng(0).random(data.shape) < share
    data = data.mask(absent & (data.columns != "group"))
    results, pairs = correlations(data, transform="none"), np.triu_indices(6, 1)
    a, b = (
        split(rows)[1].corr().to_numpy()[pairs] for _, rows in data.groupby("group")
    )
    np.testing.assert_allclose(results.params, b - a, atol=0.01)
    z = (np.arctanh(b) - np.arctanh(a)) / np.sqrt(2 / (600 * (1 - share) ** 2 - 3))
    np.testing.assert_allclose(results.tvalues, z, rtol=0.12, atol=0.15)
    assert results.networks["a"].loc["x1", "x3"] == pytest.approx(a[1], abs=0.01)


def test_ties_and_covariates_give_the_latent_correlation_of_the_residuals():
    rng = np.random.default_rng(0)
    age, y = rng.standard_normal(4000), np.arange(4000) % 2
    X = chain(rng, 4000, 3, rho=0.6) + np.outer(age * y, [1, 1, 0])
    data = pd.DataFrame(X.round().clip(-1, 2)).add_prefix("x").assign(group=y, age=age)
    values = correlations(data, "group ~ . | age").summary_frame().filter(like="value_")
    np.testing.assert_allclose(values.T, 2 * [[0.6, 0.36, 0.6]], atol=0.07)


def test_correlations_are_of_ranks_unless_all_variables_look_gaussian():
    X, y = np.random.default_rng(0).standard_normal((60, 50)), np.arange(60) % 2
    model = partial(ds.DiffNetwork, y, target="correlation")
    first, second = (np.corrcoef(X[y == g].T)[np.triu_indices(50, 1)] for g in (0, 1))
    results = model(X).fit(n_permutations=199)
    np.testing.assert_allclose(results.params, second - first, atol=0.03)
    assert "normal scores" not in words(results)
    outlier, rounded = X.copy(), X.round()
    outlier[0, 0] = 12
    assert {model(t).transform for t in (outlier, rounded, 2**X)} == {"normal_scores"}


@pytest.mark.parametrize(("nobs", "size"), [(100, 0.45), (30, 0.8)])
def test_power_for_a_module_is_near_fishers(nobs, size):
    rates = average(partial(studies.module, nobs, size, p=30), 15, 999)
    assert rates["fdr"] <= 0.08
    assert rates["power"] >= 0.9 * rates["rival_power"] > 0.4


def test_a_module_that_vanishes_is_pointed_to_and_then_found(tmp_path):
    rng, y = np.random.default_rng(0), np.repeat([0, 1], 80)
    X = rng.standard_normal((160, 40))
    X[:80, :30] += rng.standard_normal((80, 1))
    data = pd.DataFrame(X).add_prefix("g").assign(group=y)
    partial_fit = dsf.diffnetwork("group ~ .", data).fit(n_permutations=199)
    assert "try target='correlation'" in words(partial_fit)
    results = correlations(data)
    assert len(results.support) > 300
    assert results.node_test()["adjusted_pvalue"][:30].max() <= 0.05
    assert results.strength_test().statistic == pytest.approx(-435 * 0.41, rel=0.3)
    results.save(tmp_path / "saved")
    assert words(ds.load(tmp_path / "saved")) == words(results)
    assert "difference in correlation" in results.to_html()
    with pytest.raises(ValueError, match="no rule to predict by"):
        results.predict()
    with pytest.raises(ValueError, match="no sparse estimate"):
        results.model.fit_regularized()


@pytest.mark.parametrize("decimals", [0, 9])
def test_tiles_give_what_the_whole_matrix_does(decimals, monkeypatch, tmp_path):
    rng, y = np.random.default_rng(0), np.repeat([0, 1], 80)
    X = rng.standard_normal((160, 83))
    X[:80, :20] += 1.2 * rng.standard_normal((80, 1))
    data = pd.DataFrame(X.round(decimals)).add_prefix("g").assign(group=y)
    whole = correlations(data)
    monkeypatch.setattr(tiled, "FEWEST_VARIABLES", 50)
    monkeypatch.setattr(tiled, "_BLOCK", 25)
    tiles = correlations(data)
    assert "in tiles" in tiles.method
    # The whole matrix also loses the mean of its draws, which has Monte Carlo error.
    assert (tiles.params - whole.params).std() < 0.015
    assert (tiles.pvalues - whole.pvalues).std() < 0.05
    if decimals:
        a, b = (np.corrcoef(X[y == g].T) for g in (0, 1))
        np.testing.assert_allclose(
            tiles.params, (b - a)[np.triu_indices(83, 1)], atol=1e-6
        )
    assert len(tiles.support) == pytest.approx(len(whole.support), rel=0.1)
    assert tiles.global_test().pvalue == 0.005
    assert tiles.node_test()["pvalue"][:20].median() <= 0.01
    tiles.save(tmp_path / "saved")
    assert words(ds.load(tmp_path / "saved")) == words(tiles)


def test_tiles_hold_the_rate_of_false_alarms(monkeypatch):
    monkeypatch.setattr(tiled, "FEWEST_VARIABLES", 20)
    X = split(ds.datasets.load("parkinson"))[1].to_numpy()[::6, 22:400]
    run = partial(studies.shuffled, X, 1 / 3, "network-correlation")
    assert average(run, 20)["any"] <= 0.15


def test_correlations_take_clusters_and_several_groups():
    data = pd.concat([table((200, 200)), table((200, 0), seed=1).assign(group="c")])
    data = data.reset_index(drop=True).assign(school=np.arange(600) // 5)
    results = correlations(data, clusters="school")
    assert ("x5", "x6") in results.support
    assert results.contrast("b", "c").params["x5", "x6"] == pytest.approx(1, abs=0.2)


def test_a_set_test_is_the_exact_permutation_test():
    X = np.random.default_rng(0).standard_normal((10, 3)) + np.arange(10)[:, None] / 7
    found = (
        ds.DiffMeans(np.arange(10) >= 5, X).fit().set_test({"all": ["x1", "x2", "x3"]})
    )

    def size(rows):
        pvalues = stats.ttest_ind(
            X[rows], np.delete(X, rows, 0), equal_var=False
        ).pvalue
        return np.mean(stats.norm.isf(pvalues / 2) ** 2) ** 0.5

    sizes = np.array([size(list(rows)) for rows in combinations(range(10), 5)])
    assert found.loc["all", "statistic"] == pytest.approx(sizes[0], rel=0.01)
    exact = np.mean(sizes >= sizes[0] - 1e-9)
    assert found.loc["all", "pvalue"] == pytest.approx(exact, abs=0.015)


def test_copies_of_a_variable_count_as_one():
    data = table().assign(**{f"c{k}": lambda d: d["x3"] for k in range(9)})
    sets = {"one": ["x3"], "copies": ["x3", *data.columns[7:], "absent"], "none": []}
    found = dsf.diffmeans("group ~ .", data).fit().set_test(sets)
    assert found["size"].tolist() == [1, 10, 0]
    assert found.loc["copies", "pvalue"] == found.loc["one", "pvalue"]
    assert np.isnan(found.loc["none", "qvalue"])


@pytest.mark.parametrize("model", ["means", "network-correlation"])
def test_correlated_real_sets_hold_their_level(model):
    X = split(ds.datasets.load("wdbc"))[1].to_numpy()[::6]
    assert average(partial(studies.shuffled_sets, X, model), 60, 99)["level"] <= 0.09


def test_a_networks_set_holds_the_pairs_among_its_members(run, tmp_path):
    table().to_csv("data.csv", index=False)
    gmt = "first\tna\tx1\tx2\tx3\t\r\n\r\n=last\t\tx5\tx6\r\nalone\tna\tx6\r\n"
    (tmp_path / "sets.gmt").write_bytes(gmt.encode("utf-8-sig"))
    answer = run("network data.csv --sets sets.gmt --sets-out sets.csv", "text")
    assert "1 of 2 sets with a difference" in answer.text
    written = pd.read_csv("sets.csv", index_col="set")
    assert (written["qvalue"] <= 0.05).to_dict() == {
        "first": False,
        "'=last": True,
        "alone": False,
    }
    (tmp_path / "sets.gmt").write_text("first\tna\tx1\nsecond,na,x2\n")
    assert "sets.gmt, line 2" in run("means data.csv --sets sets.gmt", "text").err


def test_sets_that_cannot_be_tested_are_refused():
    results = dsf.diffmeans("group ~ .", table()).fit(n_permutations=19)
    with pytest.raises(ValueError, match="names are like x1, x2"):
        results.set_test({"a": ["TP53"]})
    with pytest.raises(ValueError, match="the set 'a' must be a list"):
        results.set_test({"a": "x1"})
    with pytest.raises(ValueError, match="not for log-odds"):
        dsf.difflogit("group ~ .", table()).fit().set_test({"a": ["x1"]})
