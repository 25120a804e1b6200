"""Saved results come back the same, hold no rows, and refuse what is not theirs."""

import dataclasses
import datetime
import io
import json
import typing
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from saved.make import FORMULA, NEW_ROWS, study, values
from statsmodels.iolib.summary2 import summary_col

import diffstat as ds
import diffstat.formula.api as dsf
from diffstat.cli.analyse import COMMANDS
from diffstat.formula.design import build_design
from diffstat.inputs.coder import RowCoder
from diffstat.record.fit import Fit, Rows
from diffstat.storage import header, tables
from diffstat.storage.values import from_plain

SAVED = Path(__file__).with_name("saved")
DATA = study().rename(index="subject {}".format)
X = DATA[["a", "b", "c", "d"]]
FITS = {
    "tested": lambda model: model.fit(n_permutations=39, n_jobs=1),
    "theory": lambda model: model.fit_regularized(),
    "cv": lambda model: model.fit_regularized(alpha="cv", n_folds=2, n_jobs=1),
    "stable": lambda model: model.stability_selection(n_subsamples=4, n_jobs=1),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results.diffstat"


def reloaded(results, path):
    results.save(path)
    return ds.load(path)


def assert_same(loaded, results):
    assert type(loaded) is type(results)
    assert loaded.summary(None).as_text() == results.summary(None).as_text()
    frames = loaded.summary_frame(), results.summary_frame()
    pd.testing.assert_frame_equal(*frames, check_exact=True)
    assert loaded.diagnostics.theory == results.diagnostics.theory
    assert loaded.required_nobs(0.3) == results.required_nobs(0.3)
    assert loaded.model.study is None
    assert loaded.record.rows is None
    assert loaded.record.settings == results.record.settings
    for name in ("layout", "formula", "endog_names", "exog_names", "set_aside"):
        assert getattr(loaded.model, name) == getattr(results.model, name)
    for name, value in vars(results).items():
        if isinstance(value, str | int | float):
            assert getattr(loaded, name) == value


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("kind", [ds.DiffMeans, ds.DiffLogit, ds.DiffNetwork])
@pytest.mark.parametrize("source", ["arrays", "paired frames", "formula"])
def test_round_trip(source, kind, fit, path):
    rows = DATA
    if source == "arrays":
        model, rows = kind(DATA.arm.to_numpy(), X.to_numpy()), X.to_numpy()
    elif source == "formula":
        model = kind.from_formula(FORMULA, DATA)
    else:
        extras = {"covariates": DATA[["age", "site"]], "pairs": np.arange(120) // 2}
        model = kind(DATA.arm, X.assign(constant=1), **extras)
    results = FITS[fit](model)
    loaded = reloaded(results, path)
    assert_same(loaded, results)
    np.testing.assert_allclose(loaded.predict(rows), results.predict(rows), atol=1e-12)


@pytest.mark.parametrize("method", ["glasso", "fused", "dtrace", "logistic"])
def test_every_network_method(method, path):
    model = ds.DiffNetwork(DATA.arm, X, target="precision")
    results = model.fit_regularized(method=method)
    loaded = reloaded(results, path)
    assert_same(loaded, results)
    assert loaded.difference.equals(results.difference)
    assert loaded.predict(X).equals(results.predict(X))


def test_tests_and_summary_col(path):
    results = FITS["tested"](ds.DiffNetwork(DATA.arm, X))
    loaded = reloaded(results, path)
    assert loaded.global_test() == results.global_test()
    assert loaded.strength_test() == results.strength_test()
    assert loaded.node_test().equals(results.node_test())
    assert loaded.conf_int(0.2).equals(results.conf_int(0.2))
    assert loaded.networks["treated"].equals(results.networks["treated"])
    assert str(summary_col([loaded])) == str(summary_col([results]))


def test_from_covariances(path):
    matrices = [part.cov() for _, part in X.groupby(DATA.arm)]
    results = FITS["tested"](ds.DiffNetwork.from_covariance(*matrices, (60, 60)))
    loaded = reloaded(results, path)
    assert_same(loaded, results)
    with pytest.raises(ValueError, match="only their covariances"):
        loaded.predict(X)


@pytest.mark.parametrize(
    "levels",
    [
        (0, 1),
        (False, True),
        (1.0, np.inf),
        ("0", "β<b>"),
        (("a", 1), ("a", 2.0)),
        (datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)),
        (pd.Timestamp("2020-01-01"), pd.Timestamp("2021-01-01")),
    ],
)
def test_labels_keep_their_types(levels, path):
    names = pd.Index([7, 2.5, "7", ("x", True)], tupleize_cols=False)
    table = X.set_axis(names, axis=1)
    labels = pd.Series([levels[k % 2] for k in range(120)], DATA.index)
    results = ds.DiffMeans(labels, table).fit_regularized()
    loaded = reloaded(results, path)
    assert repr(loaded.model.layout.levels) == repr(levels)
    assert repr(loaded.model.layout.variables) == repr(list(names))
    assert loaded.predict(table).equals(results.predict(table))


@pytest.mark.parametrize(
    "terms",
    [
        ". - site",
        "a * site + site:band",
        "a:site + 2:c + band",
        "C(site, Treatment('south')) * poly(a, 3) + poly(c, 2, raw=True)",
        "C(site, Helmert) + C(band, Poly) + C(a > 0)",
        "C(site, levels=['west', 'north', 'south', 'east'])",
        "bs(age, df=4, include_intercept=True) + bs(a, knots=[0]):site",
        "scale(center(a) * center(a)) + standardize(c) + scale(d, center=3)",
        "I(site == 'west') + np.where(a > 0, 'up', 'down') + sqrt(b) | age + band",
    ],
)
def test_formulas_code_new_rows_alike(terms, path):
    data = DATA.assign(band=pd.cut(DATA.age, 3))
    results = dsf.diffmeans(f"arm ~ {terms}", data).fit_regularized(alpha=0.001)
    rows = data.iloc[:9].copy()
    rows.iloc[0, 1] = rows.iloc[1, 6] = np.nan
    first = reloaded(results, path)
    for loaded in (first, reloaded(first, path)):
        for found, expected in zip(
            loaded.model.coder.encode(rows, None),
            results.model.coder.encode(rows, None),
            strict=True,
        ):
            np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("name", ["double", "log"])
def test_own_functions_need_coded_columns(name, path):
    formula, context = f"arm ~ {name}(a) + c | site", {name: lambda x: 2 * x}
    results = dsf.difflogit(formula, DATA, context=context).fit_regularized()
    loaded = reloaded(results, path)
    assert_same(loaded, results)
    with pytest.raises(ValueError, match=rf"already coded.*{name}\(a\)"):
        loaded.predict(DATA)
    design = build_design(formula, DATA, context=context)
    coded = design.exog.join(design.covariates)
    np.testing.assert_allclose(loaded.predict(coded), results.predict(DATA))


def test_predict_refuses_no_rows_and_new_levels():
    loaded = ds.load(SAVED / "format1_logit.diffstat")
    with pytest.raises(ValueError, match="holds no rows"):
        loaded.predict()
    with pytest.raises(ValueError, match="unknown level 'east'"):
        loaded.predict(NEW_ROWS.assign(site="east"))


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("kind", [ds.DiffMeans, ds.DiffLogit, ds.DiffNetwork])
def test_no_rows_are_saved(kind, path):
    ids = [f"subject pair {k // 2}" for k in range(120)]
    FITS["tested"](kind(DATA.arm, X, covariates=DATA.age, pairs=ids)).save(path)
    content = members(path)
    assert b"subject" not in content.pop("diffstat.json")
    for name, data in content.items():
        array = np.load(io.BytesIO(data))
        if name.endswith(("knots.npy", "scores.npy")):
            assert (np.diff(array) >= 0).all()
        assert not {60, 120} & set(array.shape)
        assert not np.isin(array, DATA[[*X, "age"]]).any()


@pytest.mark.parametrize("name", ["network", "direct", "logit", "means"])
@pytest.mark.parametrize("version", range(1, header.VERSION + 1))
def test_old_files_give_their_frozen_values(name, version):
    found = values(ds.load(SAVED / f"format{version}_{name}.diffstat"))
    frozen = json.loads((SAVED / f"format{version}_{name}.json").read_text())
    assert found.pop("support") == frozen.pop("support")
    for key, numbers in frozen.items():
        np.testing.assert_allclose(found[key], numbers, rtol=1e-7, err_msg=key)


@pytest.mark.parametrize("name", ["network", "direct", "logit", "means"])
@pytest.mark.parametrize("version", [1, 2])
def test_old_files_can_be_shown_and_saved_again(name, version, path):
    old = ds.load(SAVED / f"format{version}_{name}.diffstat")
    again = reloaded(old, path)
    assert_same(again, old)
    assert again.predict(NEW_ROWS).equals(old.predict(NEW_ROWS))
    new = ds.load(SAVED / f"format{header.VERSION}_{name}.diffstat")
    assert old.record.layout.estimand == new.record.layout.estimand


def test_an_old_file_may_withhold_its_strength_test(path):
    content = members(SAVED / "format2_network.diffstat")
    document = json.loads(content["diffstat.json"])
    null = document["results"]["fit"]["inference"]["calibration"]
    null["strength"]["pvalue"] = "nan"
    rewrite(path, {**content, "diffstat.json": json.dumps(document)})
    assert "not comparable" in ds.load(path).summary().as_text()
    assert ds.load(path).borderline.empty


def test_the_tables_open_with_numpy_and_hold_the_grid(path):
    results = FITS["tested"](ds.DiffMeans(DATA.arm, X))
    results.save(path)
    with np.load(path) as file:
        assert file["parameters/qvalue"].tolist() == results.qvalues.tolist()
        np.save(buffer := io.BytesIO(), 2 * file["null/score"])
    rewrite(path, {**members(path), "null/score.npy": buffer.getvalue()})
    before, after = (r.conf_int(0.2).diff(axis=1)[1] for r in (results, ds.load(path)))
    assert (after > 1.9 * before).all()


def test_loaded_results_keep_their_common_scale(path):
    results = FITS["tested"](ds.DiffLogit(DATA.arm, X))
    np.testing.assert_allclose(reloaded(results, path).record.scale, X.std(ddof=0))


def fields_of(cls):
    """A record's fields and their types; nothing for any other type."""
    if dataclasses.is_dataclass(cls):
        hints = typing.get_type_hints(cls)
        return {field.name: hints[field.name] for field in dataclasses.fields(cls)}
    return typing.get_type_hints(cls) if hasattr(cls, "_fields") else {}


def records(cls):
    """The types that a saved field of this type can hold, at any depth."""
    cls = {RowCoder: header.SavedCoder, Rows: None}.get(cls, cls)
    if cls not in header.KINDS:
        yield cls
    inner = header.KINDS.get(cls) or fields_of(cls)
    for part in inner.values() or typing.get_args(cls):
        yield from records(part)


def test_every_field_is_documented():
    page = (SAVED.parents[1] / "docs" / "saving.md").read_text(encoding="utf-8")
    names = {f for cls in records(Fit) for f in fields_of(cls)}
    names |= {name.partition("/")[2] for name, _ in tables.COLUMNS.values()}
    names = {name.removeprefix("saved_") for name in names} - {"rows"}
    assert "norms2" in names
    assert [name for name in names if f"`{name}`" not in page] == []


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("kind", [ds.DiffMeans, ds.DiffLogit, ds.DiffNetwork])
def test_every_field_is_saved(kind, fit, path):
    results = FITS[fit](kind(DATA.arm, X))
    loaded = reloaded(results, path)

    def fields(record):
        estimate = dataclasses.replace(record.estimate, scale=record.scale)
        tests = record.inference and dataclasses.replace(
            record.inference, estimate=None
        )
        plain = {"estimate": estimate, "inference": tests, "rows": None}
        plain |= {
            "saved_signals": record.signals,
            "saved_edges": record.edges if record.is_small else None,
            "saved_centrality": record.centrality if record.has_centrality else None,
        }
        whole = dataclasses.replace(record, saved_adequacy=None, **plain)
        return dataclasses.asdict(whole), list(map(dataclasses.asdict, record.adequacy))

    np.testing.assert_equal(fields(loaded.record), fields(results.record))


def test_a_field_marked_optional_may_be_absent():
    @dataclasses.dataclass
    class Grown:
        old: int = 0
        new: int = dataclasses.field(default=2, metadata={"optional": True})

    assert from_plain({"old": 1}, Grown) == Grown(1, 2)
    with pytest.raises(ValueError, match="'old' is missing"):
        from_plain({"new": 1}, Grown)


def rewrite(path, content):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in content.items():
            archive.writestr(name, data)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": ', '"format_version": 1', "newer format 1.*upgrade"),
        ('"format_version": ', '"format_version": "2", "x": ', "no format_version"),
        ('"paired": false,', "", "layout: 'paired' is missing"),
        ('"excess": 0.0,', "", "plan: 'excess' is missing"),
        ('"raised": false', '"raised": false, "odd": 1', "tuning: Extra field.*odd"),
        ('"paired": false,', '"paired": false, "odd": 1,', "layout: Extra field.*odd"),
        ('"paired": false', '"paired": 0', "paired: it is not of type bool"),
        ('"seed": 0', '"seed": -1', "seed: it is negative"),
        ('"notes": []', '"notes": "text"', "notes: it is not of type list"),
        ('"kind": "linear"', '"kind": "os.system"', "not one of"),
        ('"variables": [', '"variables": ["more", ', "wrong shape"),
        ('"position": 1', '"position": 99', "not there"),
        ('"log(_column_0)"', '"print(_column_0)"', "only these transforms"),
        ('"log(_column_0)"', '"_column_0.to_csv()"', "only these transforms"),
        ('"log(_column_0)"', '"scale(_column_0)"', "do not match"),
        ('"log(_column_0)"', '"log("', "cannot load"),
    ],
)
@pytest.mark.parametrize("version", [2, 3])
def test_edited_documents_are_refused(old, new, message, version, path):
    content = members(SAVED / f"format{version}_logit.diffstat")
    text = content["diffstat.json"].decode()
    rewrite(path, {**content, "diffstat.json": text.replace(old, new)})
    with pytest.raises(ValueError, match=message):
        ds.load(path)


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("values.npy", None, "values.npy is missing"),
        ("values.npy", np.zeros((2, 3)), "wrong shape"),
        ("values.npy", np.zeros((2, 5), bool), "holds bool, not float64"),
        ("values.npy", np.array([{}]), "Object arrays"),
        ("extra.npy", np.zeros(1), "'extra.npy' is unknown"),
        ("diffstat.json", None, "not a file of saved results"),
    ],
)
@pytest.mark.parametrize("version", [2, 3])
def test_wrong_members_are_refused(name, array, message, version, path):
    content = members(SAVED / f"format{version}_logit.diffstat")
    name = next((member for member in content if member.endswith(name)), name)
    if array is None:
        del content[name]
    else:
        np.save(buffer := io.BytesIO(), array)
        content[name] = buffer.getvalue()
    rewrite(path, content)
    with pytest.raises(ValueError, match=message):
        ds.load(path)


@pytest.mark.parametrize(
    ("name", "lost", "message"),
    [
        ("format3_means", "stability", "frequency.npy' is unknown"),
        ("format3_network", "inference", "either an inference or a tuning"),
        ("format3_network", "diagnostics", "adequacy"),
    ],
)
def test_a_fit_cannot_lose_a_section(name, lost, message, path):
    content = members(SAVED / f"{name}.diffstat")
    document = json.loads(content["diffstat.json"]) | {lost: None}
    rewrite(path, {**content, "diffstat.json": json.dumps(document)})
    with pytest.raises(ValueError, match=message):
        ds.load(path)


@pytest.mark.parametrize("version", [1, 3])
def test_truncated_and_foreign_files(version, path):
    whole = (SAVED / f"format{version}_network.diffstat").read_bytes()
    for data in (
        b"",
        b"a,b\n1,2\n",
        whole[:100],
        whole[:-1],
        whole[:300] + whole[400:],
    ):
        path.write_bytes(data)
        with pytest.raises(ValueError, match="cannot load"):
            ds.load(path)
    with pytest.raises(FileNotFoundError):
        ds.load(path.with_name("absent"))


def test_a_failed_save_keeps_the_old_file(path):
    path.write_text("old")
    results = ds.DiffMeans(DATA.arm, X.rename(columns={"a": 1j})).fit_regularized()
    with pytest.raises(ValueError, match="1j is a complex"):
        results.save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_save_option(command, path):
    table = path.with_name("study.csv")
    DATA.to_csv(table, index=False)
    options = [str(table), "--formula", FORMULA, "--alpha", "0.1", "--save"]
    run = CliRunner().invoke(command, [*options, str(path)])
    assert run.stdout == ds.load(path).summary().as_text() + "\n"
    assert "is an input" in CliRunner().invoke(command, [*options, str(table)]).stderr
