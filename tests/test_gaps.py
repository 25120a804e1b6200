"""Missing cells, and subjects who drop out."""

from functools import partial

import design_studies as studies
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from tables import MODELS, average, chain, split, table, words

import diffstat as ds
import diffstat.formula.api as dsf
from diffstat._arrays import basis
from diffstat.estimators.association import Association, Target
from diffstat.inference.edges import EdgeContrasts
from diffstat.inference.logit import OwnGaps
from diffstat.inference.selection import SelectedLogit
from diffstat.study import Study
from diffstat.study.imputation import Imputation

every_model = pytest.mark.parametrize("model", MODELS)


def gappy(share=0.15, seed=0, **shape):
    data = table(seed=seed, **shape)
    absent = np.random.default_rng(seed).random(data.shape) < share
    return data.mask(absent & (data.columns != "group"))


def study_of(data):
    y, X = split(data)
    return Study(X.to_numpy(), (y == "b").to_numpy(np.intp), np.empty((len(X), 0)))


@every_model
def test_formulas_use_every_row_and_say_what_they_assume(model):
    data = gappy()
    results = model.from_formula("group ~ .", data).fit(n_permutations=199)
    assert results.nobs == 150
    assert "missing for reasons unrelated to their values" in words(results)
    assert (("x5", "x6") if model is ds.DiffNetwork else "x1") in results.support
    with pytest.raises(ValueError, match="missing='available'"):
        model(*split(data))


@pytest.mark.parametrize("share", [0.03, 0.4])
def test_adjusted_means_are_least_squares_on_each_variables_rows(share):
    data = gappy(share).assign(site=np.arange(150) % 12, age=np.sin(np.arange(150)))
    results = dsf.diffmeans("group ~ . | C(site) + age", data).fit(n_permutations=19)
    for name in results.params.index:
        expected = sm.formula.ols(f"{name} ~ group + C(site) + age", data)
        expected = expected.fit(cov_type="HC2")
        assert results.params[name] == pytest.approx(expected.params.iloc[1])
        assert results.bse[name] == pytest.approx(expected.bse.iloc[1])


def test_correlations_are_pairwise_complete():
    data = gappy(sizes=(300, 300))
    association = Association(study_of(data), Target(ranks=False))
    for g, (_, rows) in enumerate(data.groupby("group")):
        np.testing.assert_allclose(association.correlations(g), split(rows)[1].corr())


@pytest.mark.parametrize("ranks", [True, False])
@pytest.mark.parametrize("decimals", [0, 9])
def test_a_networks_draws_give_back_the_observed_data(ranks, decimals):
    study = study_of(gappy().round(decimals))
    association = Association(study, Target(ranks=ranks))
    statistic = EdgeContrasts(association, 3, np.random.default_rng(0))
    first, last = (statistic.groups(study.exchange.group, copy) for copy in (0, 2))
    for g, member in enumerate(study.members):
        np.testing.assert_allclose(first[g].table, last[g].table)
        X = np.empty((6, member.sum()))
        association.standardise(g, member, statistic.orders[1][g], X, None)
        np.testing.assert_allclose(X.T, association.rows[member], atol=1e-9)


def test_a_logits_draws_keep_each_groups_gaps():
    study = study_of(gappy(np.repeat([0.05, 0.4], [80, 70])[:, None]))
    imputation, rng = Imputation(study.X, basis(study.Z)), np.random.default_rng(0)
    selection = SelectedLogit(imputation.filled, study.Z, study.exchange)
    statistic, labels = OwnGaps(selection, imputation, study, rng), study.exchange.group
    np.testing.assert_allclose(statistic(labels[None]).z, selection(labels[None]).z)
    shuffled, absent = rng.permutation(labels), np.zeros(study.X.size, bool)
    absent[statistic._gaps(shuffled)] = True
    for g in (0, 1):
        own = absent.reshape(6, -1).T[shuffled == g]
        np.testing.assert_array_equal(own, np.isnan(study.X[labels == g]))


def test_gaps_are_filled_with_conditional_means():
    X = chain(np.random.default_rng(0), 4000, 3, rho=0.8)
    given = X.copy()
    given[:200, 1] = given[100:200, 2] = np.nan
    filled = Imputation(given, basis(np.empty((4000, 0)))).filled
    between = 0.8 / 1.64 * (X[:100, 0] + X[:100, 2])
    np.testing.assert_allclose(filled[:100, 1], between, atol=0.1)
    np.testing.assert_allclose(filled[100:200, 2], 0.64 * X[100:200, 0], atol=0.12)
    np.testing.assert_allclose(filled[200:], X[200:])


def test_wide_tables_are_filled_from_their_factors():
    rng = np.random.default_rng(0)
    signal = rng.standard_normal((40, 2)) @ rng.standard_normal((2, 500))
    X = studies.with_gaps(signal + 0.3 * rng.standard_normal(signal.shape), 0.1, rng)
    errors = Imputation(X, basis(np.empty((40, 0)))).filled - signal
    assert errors[np.isnan(X)].std() < 0.3 * signal.std()


def test_a_small_group_that_lacks_most_cells_gives_no_false_alarms():
    assert average(partial(studies.sparse_group, "means"), 100)["any"] <= 0.1


@pytest.mark.parametrize("model", ["means", "logit", "network", "network-precision"])
def test_unequal_gaps_in_real_data_give_no_false_alarms(model):
    X = split(ds.datasets.load("wdbc"))[1].to_numpy()[::3, ::3]
    rates = average(partial(studies.unequal_gaps, X, 1 / 3, model), 30)
    assert max(rates["any"], rates["global"]) <= 0.14


def test_a_few_gaps_cost_a_network_little_power():
    rates = average(partial(studies.few_gaps, "gaussian", 150, 30), 15)
    assert rates["power"] >= 0.85 * rates["whole_power"] > 0.4


@every_model
def test_a_variable_with_too_few_values_is_named(model):
    data = table()
    data.loc[1:79, "x3"] = np.nan
    built = model.from_formula("group ~ .", data)
    assert list(built.set_aside) == ["x3"]
    assert "values in a): x3" in words(built.fit(n_permutations=19))


def test_a_pair_that_is_never_seen_together_is_named_and_not_tested():
    data = table((300, 300))
    data.loc[300:, "x6"] *= -1  # so that the networks are the same
    data.loc[:149, "x5"] = data.loc[150:299, "x6"] = np.nan
    model = dsf.diffnetwork("group ~ .", data)
    results = model.fit(n_permutations=199)
    assert "too few rows in common in a group): 'x5 -- x6'" in words(results)
    assert results.pvalues["x5", "x6"] > 0.9
    assert not len(results.support)
    assert not len(model.fit_regularized().support)


@pytest.mark.parametrize("method", ["glasso", "dtrace", "logistic", "fused"])
def test_every_sparse_network_takes_gaps(method):
    model = dsf.diffnetwork("group ~ .", gappy(sizes=(300, 300)), target="precision")
    assert list(model.fit_regularized(method=method).support) == [("x5", "x6")]
    assert ("x5", "x6") in model.fit_regularized(method=method, alpha="cv").support


def test_a_command_drops_rows_only_if_asked(run):
    gappy(0.03).to_csv("gaps.csv", index=False)
    assert "Rows dropped: none" in run("logit gaps.csv", "text").text
    assert "Rows dropped: a (" in run("logit gaps.csv --missing drop", "text").text


def test_routes_are_compared_on_every_row():
    comparison = ds.compare("group ~ .", gappy(), alpha="theory", n_folds=3)
    assert comparison.log_odds.notna().all(axis=None)
    assert len(comparison.folds) == 150


@pytest.mark.parametrize("times", [2, 3])
def test_two_subjects_with_the_same_change_are_no_discovery(times):
    subject, time = np.divmod(np.arange(6 * times), times)
    X = np.random.default_rng(0).standard_normal((len(time), 2))
    X[:, 0] = np.where(subject < 2, subject + time, np.nan)
    results = ds.DiffMeans(time, X, pairs=subject, missing="available").fit()
    assert results.pvalues["x1"] > 0.1


def trial():
    """Of 30 subjects, the ten who began worst have no second score."""
    rng = np.random.default_rng(0)
    before = np.sort(rng.normal(20, 5, 30))
    after = np.where(np.arange(30) < 20, before - 4 + rng.normal(0, 2, 30), np.nan)
    columns = {"subject": [*range(30)] * 2, "arm": ["x", "y"] * 30}
    return pd.DataFrame(
        {"time": np.repeat([0, 1], 30), "score": [*before, *after], **columns}
    )


@pytest.mark.parametrize("absent_rows", [False, True])
def test_dropouts_are_counted_and_the_means_are_those_tested(absent_rows):
    data = trial()
    before, after = data["score"].to_numpy().reshape(2, 30)[:, :20]
    data = data.dropna() if absent_rows else data
    results = dsf.diffmeans("time ~ score", data, pairs="subject").fit()
    row = results.summary_frame().iloc[0]
    assert row["statistic"] == pytest.approx(stats.ttest_rel(after, before).statistic)
    assert [row["value_0"], row["value_1"]] == pytest.approx(
        [before.mean(), after.mean()]
    )
    assert "0 (n = 20), 1 (n = 20), paired" in words(results)
    assert "Left out 10 subjects" in words(results)


@pytest.mark.parametrize("model", MODELS[:2])
def test_a_covariate_that_is_constant_in_pairs_is_said_to_drop_out(model):
    results = model.from_formula("time ~ score | arm", trial(), pairs="subject").fit()
    assert "Adjusted for" not in words(results)
    assert "arm (2 categories): constant within each subject" in words(results)
    plain = model.from_formula("time ~ score", trial(), pairs="subject").fit()
    np.testing.assert_allclose(results.params, plain.params, rtol=0.05)
