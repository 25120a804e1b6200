"""Each step that makes the null right, on data where it cannot be done without."""

import calibration_studies as studies
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from tables import MODELS, chain, split, table

import diffstat as ds
from diffstat.estimators.association import Association, Target
from diffstat.inference import pooling
from diffstat.inference.edges import EdgeContrasts


def fit(model, y, X, **options):
    return model(y, X, **options).fit(n_permutations=199, n_jobs=1)


def contrasts(y, X, copies, **options):
    association = Association(ds.DiffNetwork(y, X, **options).study, Target())
    return EdgeContrasts(association, copies, np.random.default_rng(0))


def ordered_scores(association, g, member, order):
    X = np.empty((len(association.values), member.sum()))
    association.standardise(g, member, order, X, None)
    return X


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.sampled_from(["gaussian", "ordinal", "floored", "binary"]),
    st.booleans(),
    st.integers(0, 1000),
)
def test_the_observed_labels_give_back_the_data(values, adjusted, seed):
    rng, y = np.random.default_rng(seed), np.arange(90) < 35
    X = studies.cut(chain(rng, 90, 5) - 0.5 * y[:, None], values)
    statistic = contrasts(y, X, 3, covariates=rng.random(90) if adjusted else None)
    association = statistic.association
    for orders in statistic.orders:
        for g, member in enumerate(association.members):
            scores = ordered_scores(association, g, member, orders[g])
            assert scores == pytest.approx(association.rows[member].T)


def test_shuffled_groups_keep_their_own_margins():
    rng, y = np.random.default_rng(0), np.arange(90) < 35
    statistic = contrasts(y, (chain(rng, 90, 5) - y[:, None]).clip(0), 2)
    association, shuffled = statistic.association, rng.permutation(y)
    for g, member in enumerate(association.members):
        scores = ordered_scores(association, g, shuffled == g, statistic.orders[1][g])
        assert np.sort(scores) == pytest.approx(np.sort(association.rows[member].T))


def test_latent_values_are_as_correlated_as_those_behind_the_ties():
    y, latent = np.arange(400) % 2, chain(np.random.default_rng(0), 400, 30, rho=0.7)
    orders = contrasts(y, latent > 0.8, 10).orders
    drawn = stats.norm.ppf((np.argsort(orders[-1][0]) + 0.5) / 400)
    assert np.corrcoef(drawn).diagonal(1).mean() == pytest.approx(0.7, abs=0.04)


@pytest.mark.parametrize("model", MODELS)
def test_draws_that_are_made_again_equal_those_kept(model, monkeypatch):
    y, X = split(table())
    kept = fit(model, y, X.round()).summary_frame()
    monkeypatch.setattr(pooling, "_MOST_KEPT", 0)
    pd.testing.assert_frame_equal(fit(model, y, X.round()).summary_frame(), kept)


def test_unequal_sizes_do_not_bias_the_edges():
    """Uncentred, the chain's own edges have a mean score of -3.4."""
    y, X = np.arange(540) < 40, chain(np.random.default_rng(0), 540, 60, rho=0.8)
    first, second = np.triu_indices(60, 1)
    assert abs(fit(ds.DiffNetwork, y, X).tvalues[second == first + 1].mean()) < 1


def test_the_noise_of_ties_is_not_taken_for_edges():
    y, X = np.arange(200) % 2, np.random.default_rng(0).random((200, 60)) < 0.5
    for group in contrasts(y, X, 1).groups(y):
        assert len(group.theta.values) / 2 < 0.01 * 60 * 59 / 2


def test_heavy_tails_widen_an_edges_error():
    rng, y = np.random.default_rng(0), np.arange(4000) % 2
    X = rng.standard_normal((4000, 8))
    X[:, :2] *= rng.choice([1, 3], (4000, 1), p=[0.8, 0.2])
    errors = fit(ds.DiffNetwork, y, X, transform="none").bse.to_numpy()
    # The variance of a correlation grows by E[s^4] / E[s^2]^2 for a shared scale s.
    assert errors[0] / errors[-1] == pytest.approx(17**0.5 / 2.6, rel=0.15)


def test_centres_that_are_noise_shrink_and_real_ones_hardly_do():
    noise, variances = np.random.default_rng(0).standard_normal(2000), np.ones(2000)
    assert pooling.limited_translation(noise, variances).std() < 0.15
    noise[0] = 10
    assert pooling.limited_translation(noise, variances)[0] == pytest.approx(8)


def test_a_copy_of_a_variable_is_no_discovery():
    y = np.arange(260) < 40
    for seed in range(4):
        X = chain(np.random.default_rng(seed), 260, 20).clip(0)
        results = fit(ds.DiffNetwork, y, np.column_stack([X[:, 0], X]))
        assert results.params.iloc[0] == pytest.approx(0, abs=1e-9)


def test_the_unit_of_one_group_does_not_change_a_raw_network():
    y, X = split(table())
    scaled = X.mul(np.where(y == "b", 7.0, 1.0), axis=0)
    plain, other = (fit(ds.DiffNetwork, y, x, transform="none") for x in (X, scaled))
    assert other.pvalues.to_numpy() == pytest.approx(plain.pvalues, rel=0.01)


def test_curves_take_out_most_of_a_skewed_covariate():
    """Its straight line alone leaves an edge of 0.55."""
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    dose = np.exp(np.where(y, 1.2, 0.2) * rng.standard_normal(2000))
    X = rng.standard_normal((2000, 5)) + np.outer(dose, [1, 1, 0, 0, 0])
    assert abs(fit(ds.DiffNetwork, y, X, covariates=dose).params.iloc[0]) < 0.2


def test_intervals_reach_a_strong_edge_that_the_penalty_shrinks():
    rng, y = np.random.default_rng(0), np.arange(120) % 2 == 1
    X = rng.standard_normal((120, 80))
    X[y, 1::2] = 0.85 * X[y, ::2] + np.sqrt(1 - 0.85**2) * X[y, 1::2]
    first, second = np.triu_indices(80, 1)
    upper = fit(ds.DiffNetwork, y, X).conf_int().to_numpy()[:, 1]
    assert (upper[(second == first + 1) & (first % 2 == 0)] >= 0.85).mean() >= 0.9


def test_a_plain_difference_has_welchs_interval():
    rng, y = np.random.default_rng(0), np.arange(220) < 20
    X = rng.standard_normal((220, 3)) + 50 * y[:, None]
    low, high = stats.ttest_ind(X[y], X[~y], equal_var=False).confidence_interval()
    widths = np.diff(ds.DiffMeans(y, X).fit().conf_int())[:, 0]
    assert widths == pytest.approx(high - low, rel=0.15)


def test_wide_nulls_do_not_raise_the_bar_for_other_variables():
    rng, y = np.random.default_rng(0), np.arange(220) < 20
    X = rng.standard_normal((220, 200))
    X[:, 100:] = np.exp(1.5 * X[:, 100:])
    X[y, :10] += 1
    mixed, alone = (ds.DiffMeans(y, x).fit().pvalues[:10] for x in (X, X[:, :100]))
    assert np.median(mixed / alone) < 8  # 25 on one scale for all


def test_no_pvalue_of_a_mean_is_below_welchs():
    rng, y = np.random.default_rng(0), np.arange(30) < 15
    X = rng.standard_cauchy((30, 100))
    welch = stats.ttest_ind(X[y], X[~y], equal_var=False).pvalue
    assert (fit(ds.DiffMeans, y, X).pvalues > 0.98 * welch).all()


def test_noise_does_not_pass_for_a_variable_that_separates():
    """Without the prior on the slopes, it is missed in one study of five."""
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((40, 100))
        y = 50 * X[:, 0] + rng.logistic(size=40) > 0
        assert list(fit(ds.DiffLogit, y, X).support) == ["x1"]
