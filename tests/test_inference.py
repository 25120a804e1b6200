"""fit(), against classical answers where those are right."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.iolib.summary2 import summary_col
from tables import MODELS, chain, split, table, words

import diffstat as ds
from diffstat.estimators.association import Target
from diffstat.estimators.network import Networks


def test_means_are_welch_tests():
    y, X = split(table((40, 90)))
    results = ds.DiffMeans(y, X).fit()
    welch = stats.ttest_ind(X[y == "b"], X[y == "a"], equal_var=False)
    np.testing.assert_allclose(results.tvalues, welch.statistic, rtol=1e-9)
    np.testing.assert_allclose(results.pvalues, welch.pvalue, atol=0.03)


def test_adjusted_means_are_robust_least_squares_on_available_rows():
    rng, data = np.random.default_rng(0), table()
    data["age"], data["site"] = rng.normal(50, 9, 150), rng.choice(list("pqr"), 150)
    data.loc[:20, "x1"] = data.loc[100:, "x2"] = np.nan
    results = ds.DiffMeans.from_formula("group ~ . | age + site", data).fit()
    assert results.nobs == 150
    for name in ("x1", "x2", "x3"):
        ols = sm.OLS.from_formula(f"{name} ~ group + age + site", data).fit(
            cov_type="HC2"
        )
        assert results.params[name] == pytest.approx(ols.params["group[T.b]"])
        assert results.bse[name] == pytest.approx(ols.bse["group[T.b]"])


def test_logit_agrees_with_statsmodels_when_rows_abound():
    rng = np.random.default_rng(1)
    X = chain(rng, 5000, 6)
    y = X @ [1.5, -0.5, 0, 0, 0.1, 0.7] + rng.logistic(size=5000) > 1
    results = ds.DiffLogit(y, X[:, :5], covariates=X[:, 5]).fit(n_permutations=50)
    expected = sm.Logit(y, sm.add_constant(X)).fit(disp=0)
    np.testing.assert_allclose(results.params, expected.params[1:6], atol=0.01)
    np.testing.assert_allclose(results.bse, expected.bse[1:6], rtol=0.01)
    np.testing.assert_allclose(results.predict(), expected.predict(), atol=0.005)


@pytest.mark.parametrize("transform", ["none", "normal_scores"])
def test_network_agrees_with_plain_partial_correlations(transform):
    y, X = split(table((3000, 2000)))
    inverses = [np.linalg.inv(X[y == g].cov()) for g in "ab"]
    a, b = (
        (-T / np.sqrt(np.outer(T.diagonal(), T.diagonal())))[np.triu_indices(6, 1)]
        for T in inverses
    )
    results = ds.DiffNetwork(y, X, transform=transform).fit()
    np.testing.assert_allclose(results.params, b - a, atol=0.005)
    error = np.sqrt((1 - a**2) ** 2 / 3000 + (1 - b**2) ** 2 / 2000)
    np.testing.assert_allclose(results.bse, error, rtol=0.2)


def test_precision_target_is_in_the_users_units():
    y, X = split(table((3000, 2000)))
    X = X * [1, 10, 100, 1, 0.1, 5]
    a, b = (np.linalg.inv(X[y == g].cov())[np.triu_indices(6, 1)] for g in "ab")
    results = ds.DiffNetwork(y, X, target="precision").fit()
    assert (np.abs(results.params - (b - a)) < 0.2 * results.bse).all()
    assert ("x5", "x6") in results.support


def test_ties_are_undone():
    rng = np.random.default_rng(2)
    latent = chain(rng, 40_000, 4, -0.6)
    X = np.c_[
        latent[:, 0] > 0.5,
        latent[:, 1].clip(0),
        latent[:, 2].round().clip(-1, 1),
        latent[:, 3],
    ]
    networks = Networks(ds.DiffNetwork(np.arange(40_000) % 2, X).study, Target())
    np.testing.assert_allclose(networks.covariance(0), np.corrcoef(latent.T), atol=0.03)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.sampled_from(MODELS),
    st.integers(8, 60),
    st.integers(8, 60),
    st.integers(2, 14),
    st.floats(0.005, 0.5),
    st.integers(0, 99),
)
def test_intervals_pvalues_and_support_agree(model, n0, n1, p, alpha, seed):
    results = model(*split(table((n0, n1), p, seed))).fit(fdr=0.1, n_permutations=59)
    lower, upper = results.conf_int(alpha).to_numpy().T
    np.testing.assert_array_equal((lower > 0) | (upper < 0), results.pvalues <= alpha)
    assert ((lower <= results.params) & (results.params <= upper)).all()
    assert results.support.equals(results.params.index[results.qvalues <= 0.1])
    expected = np.maximum(stats.false_discovery_control(results.pvalues), 1 / 60)
    np.testing.assert_allclose(results.qvalues, expected)
    np.testing.assert_allclose(results.tvalues, results.params / results.bse)


@pytest.mark.parametrize("model", MODELS)
def test_threads_do_not_change_the_result_and_the_seed_does(model):
    model = model(*split(table((60, 50), 70 if model is ds.DiffNetwork else 3000)))
    one, two = (model.fit(n_jobs=jobs, n_permutations=60) for jobs in (1, 2))
    pd.testing.assert_frame_equal(
        one.summary_frame(), two.summary_frame(), check_exact=True
    )
    assert one.global_test() == two.global_test()
    assert not one.pvalues.equals(model.fit(rng=1, n_permutations=60).pvalues)


@pytest.mark.parametrize("model", MODELS)
def test_the_reference_only_flips_the_sign(model):
    y, X = split(table())
    forward, backward = model(y, X).fit(), model(y, X, reference="b").fit()
    np.testing.assert_allclose(forward.params, -backward.params, atol=1e-6)
    assert "a minus b" in words(backward)


@pytest.mark.parametrize(("n", "p"), [(80, 500), (400, 4)])
def test_logit_finds_what_separates_the_groups(n, p):
    X = np.random.default_rng(3).standard_normal((n, p))
    results = ds.DiffLogit(X[:, 1] > 0, X).fit()
    assert "x2" in results.support
    assert len(results.support) <= 2
    assert np.isfinite(results.summary_frame().drop(columns="selected")).all().all()


def test_logit_does_not_claim_a_near_copy_of_the_cause():
    rng = np.random.default_rng(4)
    X = rng.standard_normal((200, 100))
    X[:, 1] = X[:, 0] + 0.01 * rng.standard_normal(200)
    results = ds.DiffLogit(2 * X[:, 0] + rng.logistic(size=200) > 0, X).fit()
    assert results.pvalues[["x1", "x2"]].min() > 0.01
    assert results.global_test().pvalue < 0.01


@pytest.mark.parametrize(("changes", "effect"), [(1, 1.2), (400, 0.13)])
def test_global_test_sees_one_large_or_many_small_differences(changes, effect):
    data = ds.simulate.means(50, 400, changes, effect).data
    assert ds.DiffMeans(*split(data)).fit().global_test().pvalue < 0.01


def test_node_test_names_the_rewired_variables():
    results = ds.DiffNetwork(*split(table((200, 200), 12))).fit()
    nodes = results.node_test()
    assert list(nodes.index[nodes.adjusted_pvalue <= 0.01]) == ["x11", "x12"]
    assert (nodes.adjusted_pvalue >= nodes.pvalue).all()
    assert results.strength_test().pvalue > 0.01  # a reversed edge is as strong


def test_strength_test_sees_a_denser_network():
    rng = np.random.default_rng(5)
    X = np.vstack([chain(rng, 100, 30, 0.15), chain(rng, 100, 30, 0.5)])
    statistic, pvalue = ds.DiffNetwork(np.repeat([0, 1], 100), X).fit().strength_test()
    assert statistic > 0
    assert pvalue <= 0.01


def test_permutations_suffice_for_the_rate_and_small_groups_are_told():
    assert ds.DiffLogit(*split(table(p=60))).fit(fdr=0.01).n_permutations >= 999
    y, X = split(table((3, 3), 49))  # too few to borrow variance from
    results = ds.DiffMeans(y, X + 100 * (y == "b").to_numpy()[:, None]).fit()
    assert results.support.empty
    assert "groups are too small for any discovery" in words(results)
    assert "too few permutations" in words(
        ds.DiffMeans(*split(table())).fit(n_permutations=5)
    )


def test_results_work_with_summary_col():
    fits = [model(*split(table())).fit() for model in MODELS]
    text = summary_col(fits, stars=True).as_text()
    assert f"{fits[0].params['x1']:.4f}***" in text
    assert "x5 -- x6" in text
