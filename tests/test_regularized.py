"""fit_regularized, against closed forms and the public solvers."""

import numpy as np
import pandas as pd
import pytest
from checks import certify
from scipy import stats
from scipy.special import expit
from tables import MODELS, chain, split, table

import diffstat as ds
from diffstat.solvers import registry
from diffstat.solvers.contract import Solution


def pooled_spread(y, X):
    return np.sqrt(((X - X.groupby(y).transform("mean")) ** 2).mean())


def test_means_are_soft_thresholded_in_standard_units():
    y, X = split(table())
    X = X * [1, 10, 100, 1e3, 1e-3, 1]
    difference, bound = (
        X[y == "b"].mean() - X[y == "a"].mean(),
        0.2 * pooled_spread(y, X),
    )
    expected = difference - difference.clip(-bound, bound)
    results = ds.DiffMeans(y, X).fit_regularized(alpha=0.2)
    np.testing.assert_allclose(results.params, expected, rtol=1e-9)
    assert list(results.support) == list(expected.index[expected != 0])


def test_logit_is_certified_on_standardised_variables():
    y, X = split(table())
    X = X * [1, 10, 100, 1e3, 1e-3, 1] + 5
    results = ds.DiffLogit(y, X).fit_regularized(alpha=0.02)
    spread, w = X.std(ddof=0).to_numpy(), results.params.to_numpy()
    chance = results.predict(X).iloc[0]
    intercept = np.log(chance / (1 - chance)) - X.iloc[0] @ w
    labels = (y == "b").to_numpy(float)
    assert (
        certify.logistic_gap(X.to_numpy() / spread, labels, 0.02, w * spread, intercept)
        < 1e-6
    )


def test_precision_target_subtracts_two_graphical_lassos_on_one_scale():
    y, X = split(table())
    X = X * [1, 10, 100, 1e3, 1e-3, 1]
    spread = pooled_spread(y, X).to_numpy()
    a, b = (
        ds.graphical_lasso((X[y == g] / spread).cov(ddof=0), 0.1).precision
        for g in "ab"
    )
    results = ds.DiffNetwork(y, X, target="precision").fit_regularized(
        alpha=0.1, threshold=0
    )
    np.testing.assert_allclose(
        results.difference * np.outer(spread, spread), b - a, atol=1e-4
    )
    assert results.params["x5", "x6"] == results.difference.loc["x6", "x5"]


def test_default_threshold_keeps_the_change_and_drops_the_noise():
    model = ds.DiffNetwork(*split(table((300, 300), 10)))
    assert list(model.fit_regularized().support) == [("x9", "x10")]
    assert len(model.fit_regularized(threshold=0).support) > 5


@pytest.mark.parametrize("target", ["partial_correlation", "precision"])
def test_shuffled_real_labels_leave_no_network_difference(target):
    y, X = split(ds.datasets.load("wdbc"))
    rng = np.random.default_rng(0)
    models = [ds.DiffNetwork(rng.permutation(y), X, target=target) for _ in range(9)]
    assert np.median([len(m.fit_regularized().support) for m in models]) == 0


@pytest.mark.parametrize("model", [ds.DiffMeans, ds.DiffLogit])
def test_theory_penalty_rarely_selects_noise(model):
    rng, y = np.random.default_rng(1), np.arange(60) < 25
    fits = [
        model(y, rng.standard_normal((60, 80))).fit_regularized() for _ in range(200)
    ]
    assert 0 < np.mean([len(fit.support) > 0 for fit in fits]) <= 0.09


@pytest.mark.parametrize("rule", ["theory", "cv", "ebic"])
@pytest.mark.parametrize("model", MODELS)
def test_every_rule_finds_the_planted_difference(model, rule):
    results = model(*split(table((200, 200)))).fit_regularized(alpha=rule)
    assert (("x5", "x6") if model is ds.DiffNetwork else "x1") in results.support
    assert results.converged
    assert results.penalty > 0


@pytest.mark.parametrize("model", MODELS)
def test_cross_validation_is_seeded_and_one_se_is_sparser(model):
    model = model(*split(table()))
    one, two = (model.fit_regularized(alpha="cv", n_jobs=jobs) for jobs in (1, 2))
    np.testing.assert_array_equal(one.tuning.criterion, two.tuning.criterion)
    assert model.fit_regularized(alpha="cv", one_se=True).penalty > one.penalty


def test_cross_validation_preprocesses_inside_the_folds():
    y, X = split(table())
    X.iloc[0, 1] = 1e4  # would set the scale of every fold if it leaked
    model = ds.DiffLogit(y, X)
    tuning = model.fit_regularized(alpha="cv", n_folds=3, rng=5).tuning
    entropy = np.random.default_rng(5).integers(2**63)
    fold, k = (
        model.study.exchange.folds(3, np.random.default_rng(entropy)),
        len(tuning.alphas) // 2,
    )
    losses = []
    for held in (fold == f for f in range(3)):
        fit = ds.DiffLogit(y[~held], X[~held]).fit_regularized(
            alpha=tuning.alphas[k] * 1.5**0.5
        )
        chance = fit.predict(X[held])
        losses.append(-np.log(np.where(y[held] == "b", chance, 1 - chance)).mean())
    assert tuning.criterion[k] == pytest.approx(np.mean(losses), rel=1e-2)


def test_per_term_penalties_by_position_or_name():
    y, X = split(table())
    penalties = pd.Series([10.0, 10, 0, 10, 10, 10], X.columns)
    for model in (ds.DiffMeans(y, X), ds.DiffLogit(y, X)):
        for alpha in (penalties.to_numpy(), penalties[::-1], penalties.to_dict()):
            assert list(model.fit_regularized(alpha=alpha).support) == ["x3"]
    square = np.full((6, 6), 10.0)
    square[0, 2] = square[2, 0] = 0
    fit = ds.DiffNetwork(y, X).fit_regularized(alpha=square, threshold=0)
    assert list(fit.support) == [("x1", "x3")]


def test_covariates_are_never_penalised():
    rng = np.random.default_rng(2)
    age = rng.normal(50, 10, 2000)
    y = (age - 50) / 10 + rng.logistic(size=2000) > 0
    model = ds.DiffLogit(y, rng.standard_normal((2000, 3)), covariates=age)
    chance = model.fit_regularized(alpha=5).predict(np.zeros((2, 3)), [50, 60])
    np.testing.assert_allclose(chance, expit([0, 1]), atol=0.04)


def test_unpenalised_network_predicts_as_quadratic_discriminant_analysis():
    y, X = split(table())
    a, b = (
        stats.multivariate_normal(X[y == g].mean(), X[y == g].cov(ddof=0)) for g in "ab"
    )
    expected = expit(b.logpdf(X) - a.logpdf(X) + np.log(70 / 80))
    for options in ({"transform": "none"}, {"target": "precision"}):
        fit = ds.DiffNetwork(y, X, **options).fit_regularized(alpha=0)
        np.testing.assert_allclose(fit.predict(X), expected, atol=1e-8)


def test_network_prediction_uses_each_groups_margins():
    rng, y = np.random.default_rng(3), np.arange(800) % 2
    X = np.exp(chain(rng, 800, 5) * (1 + 2 * y[:, None]))
    fit = ds.DiffNetwork(y[:400], X[:400]).fit_regularized()
    assert np.mean((fit.predict(X[400:]) > 0.5) == y[400:]) > 0.9


@pytest.mark.parametrize("fit", ["fit", "fit_regularized"])
@pytest.mark.parametrize("model", MODELS)
def test_prediction_is_the_same_through_every_interface(model, fit):
    train, test = table((150, 150)), table(seed=1)
    y, X = split(train)
    by_formula = getattr(model.from_formula("group ~ .", train), fit)().predict(test)
    by_frame = getattr(model(y, X), fit)().predict(test.iloc[:, ::-1])
    by_array = getattr(model(y.to_numpy(), X.to_numpy()), fit)().predict(
        split(test)[1].to_numpy()
    )
    np.testing.assert_allclose(by_formula, by_array)
    np.testing.assert_allclose(by_frame, by_array)
    assert np.mean((by_array > 0.5) == (test["group"] == "b")) > 0.68


def test_a_penalised_fit_invents_no_pvalues():
    results = ds.DiffMeans(*split(table())).fit_regularized()
    with pytest.raises(AttributeError, match=r"use fit\(\)"):
        _ = results.pvalues
    assert "pvalue" not in results.summary_frame()


def test_models_reach_solvers_by_name(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    calls = []

    def hard_threshold(problem, alphas):
        calls.append(alphas)
        return [
            Solution(problem.difference * (abs(problem.difference) > a)) for a in alphas
        ]

    ds.register_solver(ds.Solver("hard", "means", hard_threshold))
    y, X = split(table())
    with pytest.warns(Warning, match="'hard' claimed"):  # it is not the lasso
        results = ds.DiffMeans(y, X).fit_regularized(alpha=0.8, method="hard")
    assert not results.converged
    assert calls == [[0.8]]
    assert results.params["x1"] == pytest.approx(
        X.x1[y == "b"].mean() - X.x1[y == "a"].mean()
    )
    with pytest.raises(ValueError, match="already"):
        ds.register_solver(ds.Solver("glasso", "means", hard_threshold))
    with pytest.raises(ValueError, match=r"'hard' is not one of.*lasso"):
        ds.DiffLogit(y, X).fit_regularized(method="hard")
    with pytest.raises(ValueError, match="unpenalised"):
        ds.DiffMeans(y, X).fit_regularized(alpha=np.zeros(6), method="hard")


def test_a_covariate_level_in_one_group_costs_only_its_own_rows():
    data = table().assign(site=["only a"] * 10 + ["shared"] * 140)
    whole = ds.DiffLogit.from_formula("group ~ . | site", data).fit_regularized(
        alpha=1e-4
    )
    shared = ds.DiffLogit.from_formula("group ~ . - site", data[10:]).fit_regularized(
        alpha=1e-4
    )
    np.testing.assert_allclose(whole.params, shared.params, atol=0.01)
    assert whole.predict()[:10].max() < 1e-3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 0}, "only a network takes threshold"),
        ({"network_alpha": 0.1}, "only a network takes network_alpha"),
        ({"method": ["lasso"]}, "is not one of this model's"),
    ],
)
def test_options_that_suit_no_logit_are_refused(options, message):
    model = ds.DiffLogit.from_formula("group ~ .", ds.simulate.means(20, 5).data)
    with pytest.raises(ValueError, match=message):
        model.fit_regularized(**options)
