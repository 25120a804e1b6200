"""The shortcuts for wide inputs give the plain answers, in little memory."""

import csv
import io
import json
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import linalg

import diffstat as ds
from diffstat.diagnostics.hessians import row_norm
from diffstat.diagnostics.plug_in import _inverse_on
from diffstat.estimators import precisions, wide
from diffstat.estimators.triangle import edge_of, place_of
from diffstat.results import export


def chain(p):
    return 1.5 * np.eye(p) + 0.4 * (np.eye(p, k=1) + np.eye(p, k=-1))


def shuffled_chains(sizes):
    order = np.random.default_rng(0).permutation(sum(sizes))
    return linalg.block_diag(*map(chain, sizes))[np.ix_(order, order)]


def wide_model(p, tied=False, **options):
    X = np.random.default_rng(0).normal(size=(60, p))
    X[:, 1::3] += 2 * X[:, :-1:3]
    return ds.DiffNetwork(np.arange(60) % 2, X.round() if tied else X, **options)


@pytest.fixture
def traced():
    tracemalloc.start()
    yield
    tracemalloc.stop()


def extra_memory(work):
    tracemalloc.reset_peak()
    before = tracemalloc.get_traced_memory()[0]
    work()
    return tracemalloc.get_traced_memory()[1] - before


@pytest.mark.parametrize(
    "matrix",
    [
        chain(20),
        chain(600),
        chain(300) + 0.01,
        shuffled_chains([1] * 300),
        shuffled_chains([1] * 90 + [300, 2, 7, 80] + [3] * 40),
    ],
    ids=["narrow", "connected", "dense", "diagonal", "mixed"],
)
@pytest.mark.parametrize("form", [np.asarray, precisions.compact])
def test_sparse_arithmetic_equals_dense(matrix, form):
    rows, kept = np.random.default_rng(1).normal(size=(5, len(matrix))), matrix.copy()
    assert row_norm(matrix) == pytest.approx(np.linalg.norm(kept, np.inf))
    matrix, inverse, core = form(matrix), np.linalg.inv(kept), np.array([17, 3, 11])
    np.testing.assert_allclose(precisions.times(rows, matrix), rows @ kept, atol=1e-12)
    assert precisions.log_determinant(matrix) == pytest.approx(
        np.linalg.slogdet(kept)[1]
    )
    assert precisions.inner(inverse, matrix) == pytest.approx(len(kept))
    covariance, variances, reach = _inverse_on(matrix, core)
    np.testing.assert_allclose(covariance, inverse[np.ix_(core, core)], atol=1e-12)
    np.testing.assert_allclose(variances, inverse.diagonal())
    assert reach == pytest.approx(np.linalg.norm(inverse, np.inf))
    i, j = np.triu(kept, 1).nonzero()
    np.testing.assert_array_equal(precisions.edges(matrix), (i, j, kept[i, j]))
    np.testing.assert_array_equal(precisions.dense(matrix), kept)


def modules(p, floor=-np.inf):
    """Scattered modules of ten, of which the first falls apart in the second group."""
    rng, y = np.random.default_rng(p), np.arange(120) % 2
    factors = rng.normal(size=(120, p // 10)).repeat(10, axis=1)
    factors[y == 1, :10] = 0
    X = 1.5 * factors + rng.normal(size=(120, p))
    return y, np.maximum(rng.permutation(X, axis=1), floor) * rng.uniform(1, 3, p)


@pytest.mark.parametrize(
    ("floor", "options"),
    [
        (-np.inf, {}),
        (-np.inf, {"target": "precision"}),
        (-0.5, {}),
        (-0.5, {"covariates": np.sin(np.arange(120))}),
    ],
    ids=["plain", "precision", "ties", "ties and a covariate"],
)
def test_a_network_in_parts_is_the_whole_one(floor, options, monkeypatch, tmp_path):
    model = ds.DiffNetwork(*modules(1100, floor), **options)
    assert wide.applies(model.study)
    found = model.fit_regularized(threshold=0.05)
    found.save(tmp_path / "wide.diffstat")
    loaded = ds.load(tmp_path / "wide.diffstat")
    monkeypatch.setattr(wide, "FEWEST_VARIABLES", 10**9)
    whole = model.fit_regularized(threshold=0.05)
    assert len(whole.support) > 100
    np.testing.assert_allclose(
        *(r.summary_frame().astype(float) for r in (found, whole)), atol=1e-6
    )
    rows = {"exog": modules(1100)[1], "covariates": options.get("covariates")}
    np.testing.assert_allclose(found.predict(**rows), whole.predict(**rows), atol=1e-5)
    np.testing.assert_array_equal(loaded.predict(**rows), found.predict(**rows))
    assert loaded.summary_frame().equals(found.summary_frame())
    assert loaded.networks[0].equals(found.networks[0])


def test_a_vast_penalty_leaves_a_wide_network_empty():
    results = ds.DiffNetwork(*modules(1100)).fit_regularized(alpha=1e300)
    assert not results.summary_frame().to_numpy().any()


def test_a_wide_network_makes_no_square_matrix(tmp_path, traced):
    p = 8000

    def analyse():
        results = ds.DiffNetwork(*modules(p)).fit_regularized(threshold=0.05)
        assert len(results.support) > 1000
        assert str(results.summary())
        results.save(tmp_path / "wide.diffstat")

    assert extra_memory(analyse) < 2 * p * p  # one such matrix takes 8 p^2 bytes


def test_one_indefinite_part_leaves_no_determinant():
    assert np.isnan(precisions.log_determinant(linalg.block_diag(chain(400), -1)))


@pytest.mark.parametrize("p", [2, 126, 127, 128, 129])
def test_pairs_are_labelled_in_order_where_their_codes_widen(p):
    layout, expected = wide_model(p).layout, np.triu_indices(p, 1)
    np.testing.assert_array_equal(layout.index.codes, expected)
    np.testing.assert_array_equal(edge_of(place_of(*expected, p), p), expected)
    assert layout.index.equals(layout.labels(np.arange(layout.count)))


def test_wide_prediction_is_the_ratio_of_the_densities():
    results = wide_model(300, target="precision").fit_regularized()
    study, densities = results.model.study, []
    for member, network in zip(
        (~study.y, study.y), results.networks.values(), strict=True
    ):
        rows, theta = study.X - study.X[member].mean(axis=0), network.to_numpy()
        assert np.count_nonzero(np.triu(theta, 1))
        densities.append(
            np.linalg.slogdet(theta)[1] - (rows @ theta * rows).sum(axis=1)
        )
    expected = 1 / (1 + np.exp((densities[0] - densities[1]) / 2))
    np.testing.assert_allclose(results.predict(), expected, rtol=1e-8)


def test_a_wide_network_needs_few_whole_matrices(tmp_path, traced):
    p = 2000
    wide_model(10).fit_regularized().save(tmp_path / "imports")
    model, matrix, fits = wide_model(p), 8 * p * p, []
    assert extra_memory(lambda: fits.append(model.fit_regularized())) < matrix
    (results,) = fits
    assert extra_memory(lambda: results.diagnostics) < 2 * matrix
    assert extra_memory(lambda: results.params) < matrix
    assert extra_memory(results.predict) < matrix / 2
    assert extra_memory(lambda: results.save(tmp_path / "saved")) < matrix
    assert extra_memory(lambda: ds.load(tmp_path / "saved")) < 3.75 * matrix


@pytest.mark.parametrize("covariates", [None, np.sin(np.arange(60))])
def test_little_is_held_while_tied_correlations_are_clipped(
    covariates, traced, monkeypatch
):
    p, held, eigh = 700, [], np.linalg.eigh
    model = wide_model(p, tied=True, covariates=covariates)
    wide_model(10).fit_regularized()  # imports

    def spy(matrix):
        held.append(tracemalloc.get_traced_memory()[0])
        return eigh(matrix)

    monkeypatch.setattr(np.linalg, "eigh", spy)
    before = tracemalloc.get_traced_memory()[0]
    model.fit_regularized()
    # The matrix itself, and the first group's network.
    assert max(held) - before < 2.5 * 8 * p * p


def test_only_arrays_that_shrink_are_deflated(tmp_path):
    model = wide_model(200, target="precision")
    model.fit_regularized(method="dtrace").save(tmp_path / "saved")
    with zipfile.ZipFile(tmp_path / "saved") as archive:
        params = archive.getinfo("parameters/estimate.npy")
        knots = archive.getinfo("estimate/classifier/margins/knots.npy")
    assert params.compress_size < params.file_size / 10
    assert knots.compress_type == zipfile.ZIP_STORED


TABLE = pd.DataFrame(
    {
        'a,"b': ["plain", "two\nlines", 'é\t,"', None, "plain"],
        "x": [0.0, -0.0, np.nan, np.inf, 1e-7],
        "y": [1e16, 0.1, 0.1, 1 / 3, -np.inf],
        "count": [1, -2, 3, 3, 5],
        "selected": [True, False, True, False, False],
    }
)


@pytest.mark.parametrize("rows", [0, 2, 5])
@pytest.mark.parametrize("separator", [",", "\t"])
def test_tables_in_pieces_are_what_pandas_writes(rows, separator, monkeypatch):
    monkeypatch.setattr(export, "_CELLS", 4)
    table = TABLE[:rows]
    expected = table.to_csv(sep=separator, index=False, lineterminator="\n")
    assert "".join(export.delimited(table, separator)) == expected
    records = json.loads("".join(export.json_records(table)))
    known = table.replace([np.inf, -np.inf], np.nan)
    assert records == known.astype(object).where(known.notna(), None).to_dict("records")


def test_awkward_text_and_floats_survive_export():
    text = ["a\r=1+1", 'b"\r\n', "=SUM(A1)", "-2"]
    numbers = [0.1 + 0.2, 5e-324, np.finfo(float).max, -np.nextafter(1, 2)]
    table = pd.DataFrame({"@name": text, "x": numbers})
    written = io.StringIO("".join(export.delimited(table, ",")), newline="")
    header, *rows = csv.reader(written)
    assert header == ["'@name", "x"]
    assert [row[0] for row in rows] == [*text[:2], "'=SUM(A1)", "-2"]
    assert [float(row[1]) for row in rows] == numbers
    assert json.loads("".join(export.json_records(table))) == table.to_dict("records")
