"""Networks from two covariance matrices."""

import numpy as np
import pandas as pd
import pytest
from tables import chain, split, table, words

import diffstat as ds
from diffstat.cli import main


def matrices(sizes=(200, 150), p=6):
    y, X = split(table(sizes, p))
    return y, X, X[y == "a"].cov(), X[y == "b"].cov()


@pytest.mark.parametrize("sizes", [(200, 150), (15, 18)])
@pytest.mark.parametrize("target", ["partial_correlation", "precision"])
def test_estimates_are_those_of_the_rows(target, sizes):
    y, X, a, b = matrices(sizes, 20)
    model = ds.DiffNetwork.from_covariance(a, b.iloc[::-1, ::-1], sizes, target=target)
    rows = ds.DiffNetwork(y, X, target=target, transform="none")
    for options in ({"threshold": 0}, {"method": "fused"}):
        ours, expected = (
            m.fit_regularized(alpha=0.1, **options) for m in (model, rows)
        )
        np.testing.assert_allclose(ours.params, expected.params, atol=1e-3)


def test_fit_finds_the_change_and_says_what_it_assumes():
    _, _, a, b = matrices()
    results = ds.DiffNetwork.from_covariance(
        a.round(2), b.round(2), (200, 150), labels=("a", "b")
    ).fit()
    assert ("x5", "x6") in results.support
    assert "b minus a" in words(results)
    assert "assumes independent, Gaussian rows" in words(results)


def test_tests_hold_their_level_on_gaussian_data():
    rng, alarms = np.random.default_rng(0), []
    for _ in range(40):
        a, b = (np.cov(chain(rng, n, 12).T) for n in (25, 100))
        alarms.append(
            len(
                ds.DiffNetwork.from_covariance(a, b, (25, 100))
                .fit(n_permutations=79)
                .support
            )
            > 0
        )
    assert np.mean(alarms) <= 0.15


def test_what_needs_the_rows_is_refused():
    _, X, a, b = matrices()
    model = ds.DiffNetwork.from_covariance(a, b, (200, 150), target="precision")
    for call in (
        lambda: model.fit_regularized(alpha="cv"),
        lambda: model.fit_regularized(method="logistic"),
        lambda: model.fit_regularized().predict(X),
        lambda: model.fit_regularized().predict(),
        model.stability_selection,
    ):
        with pytest.raises(ValueError, match="needs the rows"):
            call()


def test_bad_matrices_name_the_cause():
    _, _, a, b = matrices()
    impossible = [[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]]
    for first, second, nobs, message in [
        (a, b.rename(columns={"x2": "y"}), (50, 50), "only one .* x2, y"),
        (a, b.where(np.tri(6, dtype=bool)), (50, 50), "both triangles"),
        (a, b * np.tri(6), (50, 50), "not symmetric"),
        (a, b[1:], (50, 50), "square"),
        (a, b, (50, 5), "no 5 rows"),
        (a, b, 50, "nobs"),
        (np.eye(3), impossible, (50, 50), "negative eigenvalues"),
    ]:
        with pytest.raises(ValueError, match=message):
            ds.DiffNetwork.from_covariance(first, second, nobs)


def test_the_command_reads_matrices_with_row_names(tmp_path):
    _, _, a, b = matrices()
    paths = [str(tmp_path / name) for name in ("a.csv", "b.csv", "out.csv")]
    a.to_csv(paths[0])
    b.iloc[::-1].to_csv(paths[1])
    main(["network", *paths[:2], "--covariance", "200,150", "--out", paths[2]])
    expected = ds.DiffNetwork.from_covariance(a, b, (200, 150)).fit()
    np.testing.assert_allclose(
        pd.read_csv(paths[2])["estimate"], expected.params, atol=1e-8
    )
