"""The comparison of routes: no leaks, honest intervals and earned recommendations."""

import numpy as np
import pandas as pd
import pytest
import regimes

import diffstat as ds
from diffstat.cli import main
from diffstat.comparison import ROUTES, Route
from diffstat.comparison.uncertainty import mean_loss


def quickly(formula, data, **options):
    return ds.compare(formula, data, **{"alpha": "theory", "n_folds": 5, **options})


def errors(comparison):
    return comparison.scores.set_index(["measure", "route"]).loc["error"]


@pytest.fixture(scope="module")
def data():
    return ds.simulate.means((50, 40), 8, 3, 1.5).data


@pytest.fixture(scope="module")
def tuned(data):
    return quickly("group ~ .", data, alpha="cv", n_jobs=1)


def test_scores_are_those_of_refitting_by_hand(data):
    comparison = quickly("group ~ .", data)
    for route in ROUTES:
        chance = pd.concat(
            route.model.from_formula("group ~ .", data.drop(held.index))
            .fit_regularized()
            .predict(held)
            for _, held in data.groupby(comparison.folds)
        ).sort_index()
        right = chance.where(data["group"] == 1, 1 - chance)
        scores = comparison.scores[comparison.scores["route"] == route.name]
        expected = [(right < 0.5).mean(), -np.log(right).mean()]
        np.testing.assert_allclose(scores["estimate"], expected)
    assert errors(comparison).loc["majority class", "estimate"] == 40 / 90


def test_tuning_never_sees_the_held_out_rows(data, tuned):
    fold = tuned.folds.index[tuned.folds == 0]
    spoilt = data.copy()
    spoilt.loc[fold[1:], "x1":] *= -5
    odds = quickly("group ~ .", spoilt, alpha="cv", n_jobs=1).log_odds
    assert odds.loc[fold[0]].equals(tuned.log_odds.loc[fold[0]])
    assert not odds.drop(fold).equals(tuned.log_odds.drop(fold))


def test_threads_change_nothing(data, tuned):
    again = quickly("group ~ .", data, alpha="cv", n_jobs=2)
    assert again.learning_curve.equals(tuned.learning_curve)
    assert again.supports.equals(tuned.supports)


def test_frames_agree_with_each_other(tuned):
    curve = tuned.learning_curve.set_index("nobs")
    assert curve.index.unique().tolist() == [18, 36, 72]
    assert curve.loc[72].reset_index(drop=True).equals(tuned.scores)
    first, second, _ = errors(tuned)["estimate"]
    assert tuned.differences["estimate"][0] == pytest.approx(first - second)
    a, b = (set(fit.support) for fit in tuned.fits.values())
    assert tuned.overlap.iloc[0, 2:5].tolist() == [len(a & b), len(a - b), len(b - a)]
    expected = 90 / np.log(8) / np.array([1, len(b) ** 2])
    np.testing.assert_allclose(tuned.rates["ratio"], expected)
    text = tuned.summary().as_text()
    assert "marginal" in text
    assert "conditional" in text
    assert max(map(len, text.splitlines())) <= 78


def test_equally_good_routes_are_not_told_apart(tuned):
    assert tuned.recommendation is None
    assert "cannot tell" in tuned.reason


def test_noise_beats_no_baseline():
    comparison = quickly("group ~ .", ds.simulate.means(30, 200, 0).data, alpha=0.05)
    assert comparison.recommendation is None
    assert "No route clearly beats the majority class" in comparison.reason


def test_shared_noise_calls_for_the_discriminative_route():
    rng, group = np.random.default_rng(0), np.repeat([0, 1], 300)
    shared = 3 * rng.standard_normal((600, 1))
    X = shared + np.outer(group, [3, 1]) + 0.3 * rng.standard_normal((600, 2))
    data = pd.DataFrame(X, columns=["a", "b"]).assign(group=group)
    comparison = quickly("group ~ .", data, alpha=0.005)
    assert comparison.recommendation == "discriminative"
    assert "its error is below" in comparison.reason
    assert comparison.overlap["opposite_signs"].tolist() == [1]


def test_many_small_shifts_call_for_the_generative_route():
    data = ds.simulate.means(50, 1000, 1000, 0.3).data
    assert quickly("group ~ .", data, alpha=0.1).recommendation == "generative"


def test_a_covariate_earns_neither_route_any_credit():
    data, rng = ds.simulate.means(100, 5, 0).data, np.random.default_rng(1)
    data["age"] = 2 * data["group"] + rng.standard_normal(200)
    data["x1"] += data["age"]
    comparison = quickly("group ~ . | age", data)
    error = errors(comparison)["estimate"]
    assert error["covariates only"] < 0.25
    assert np.ptp(error.drop("majority class")) < 0.02
    assert "No route clearly beats the covariates alone" in comparison.reason


def test_a_rare_covariate_level_may_be_missing_from_a_fold(data):
    site = np.where(np.arange(90) % 2, "a", "b")
    site[[3, 60]] = "c"
    comparison = quickly("group ~ . | site", data.assign(site=site), alpha="cv")
    assert "site (3 categories)" in comparison.summary().as_text()
    assert np.isfinite(comparison.log_odds).all(axis=None)
    assert errors(comparison)["estimate"][:2].max() < 0.3


def test_pairs_stay_together_and_count_once():
    data = ds.simulate.means(30, 5, 2).data.assign(subject=np.tile(np.arange(30), 2))
    fold = quickly("group ~ .", data, pairs="subject", alpha="cv").folds
    assert (fold.groupby(data["subject"]).nunique() == 1).all()
    losses, fold = np.tile([0.0, 1], 15), np.arange(30) % 5
    twice = mean_loss(np.tile(losses, 2), np.tile(fold, 2), data["subject"].to_numpy())
    assert twice == pytest.approx(mean_loss(losses, fold, np.arange(len(losses))))


def test_routes_share_the_complete_rows_and_the_formula(data):
    def doubled(x):
        return 2 * x

    gappy = data.assign(x2=data["x2"].mask(data.index < 4), flat=1.0)
    comparison = quickly("group ~ flat + x2 + x3", gappy, reference=1, missing="drop")
    assert comparison.folds.index.tolist() == list(range(4, 90))
    for results in comparison.fits.values():
        assert (results.nobs, results.model.layout.levels) == (86, (1, 0))
    comparison = ds.compare("group ~ doubled(x1) + x3", data, alpha=0.01, n_folds=2)
    for results in comparison.fits.values():
        np.testing.assert_allclose(results.predict(data), results.predict())


def test_a_network_route_can_join():
    routes = [*ROUTES, Route("networks", ds.DiffNetwork, generative=True)]
    data = ds.simulate.network(400, 6, 3, 0.5).data
    comparison = quickly("group ~ .", data, routes=routes)
    assert comparison.recommendation == "networks"
    assert "d^2 log p" in comparison.summary().as_text()


def test_no_mistakes_still_leave_room_for_some():
    *_, upper = mean_loss(np.zeros(100), np.arange(100) % 10, np.arange(100))
    assert 1 - 0.05 ** (1 / 100) < upper < 0.05


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_folds": 1}, "n_folds must be"),
        ({"alpha": "best"}, "alpha must be"),
        ({"rng": "a"}, "rng must be"),
        ({"routes": ROUTES[:1]}, "two or more"),
        ({"routes": 2 * ROUTES}, "names of their own"),
        ({"subset": np.arange(55)}, "groups of 50 and 5 rows are too small"),
    ],
)
def test_bad_input_names_its_cause(data, options, cause):
    with pytest.raises(ValueError, match=cause):
        quickly("group ~ .", data, **options)


def test_command_gives_the_same_answer(data, tmp_path, capsys):
    source, out = tmp_path / "data.csv", tmp_path / "curve.csv"
    data.to_csv(source, index=False)
    main(["compare", str(source), "--alpha=theory", "--folds=5", f"--out={out}"])
    expected = quickly("group ~ .", data)
    assert capsys.readouterr().out == expected.summary().as_text() + "\n"
    pd.testing.assert_frame_equal(pd.read_csv(out), expected.learning_curve)


@pytest.mark.parametrize("changes", [0, 4])
def test_intervals_cover_the_exact_errors(changes):
    covered = []
    for seed in range(60):
        study = ds.simulate.means(30, 50, changes, rng=seed)
        found = ds.compare("group ~ .", study.data, alpha=0.15, rng=seed, n_jobs=1)
        first, second = map(study.error_rate, found.fits.values())
        limits = pd.concat([found.scores[:2], found.differences[:1]])
        exact = np.array([first, second, first - second])
        covered.append((limits["ci_lower"] <= exact) & (exact <= limits["ci_upper"]))
    assert np.mean(covered, axis=0).min() >= 0.9


@pytest.mark.parametrize(
    ("networks", "finding"),
    [
        (regimes.dense_networks, "few changes"),
        (regimes.sparse_networks, "many changes"),
    ],
)
def test_network_routes_report_the_regime(networks, finding):
    rng = np.random.default_rng(0)
    rows = [
        rng.multivariate_normal(np.zeros(40), np.linalg.inv(T), 1500)
        for T in networks(rng)
    ]
    data = pd.DataFrame(np.vstack(rows)).assign(group=np.repeat([0, 1], 1500))
    comparison = ds.compare(
        "group ~ .", data, routes="network", alpha="theory", n_folds=3
    )
    assert finding in comparison.regime
    assert comparison.regime in comparison.summary().extra_txt
    errors = comparison.scores.query("measure == 'error'").set_index("route")[
        "estimate"
    ]
    assert errors["discriminative"] < 0.45


def test_a_nominal_column_is_no_node_of_a_compared_network():
    data = ds.simulate.network(30, 3, changes=1).data.assign(site=20 * list("abc"))
    with pytest.raises(ValueError, match="'site' has 3 categories"):
        ds.compare("group ~ .", data, routes="network")
