"""Workbooks, statistical packages' files, encodings, and other libraries' tables."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from files import assert_estimates, assert_refused, differences, study
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from tables import MODELS, split, table

import diffstat as ds
import diffstat.formula.api as dsf

EXPECTED = differences(study())


def workbook(**frames):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, frame in frames.items():
        sheet = book.create_sheet(title)
        for row in [list(frame), *frame.to_numpy(object).tolist()]:
            sheet.append(row)
    return book


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_hidden_sheets_are_not_read(run, state):
    book = workbook(Backup=study(30, seed=5), Data=study())
    book["Backup"].sheet_state, book.active = state, 1
    book.save("book.xlsx")
    assert_estimates(run("means book.xlsx"), EXPECTED)


def test_the_sheet_with_the_labels_is_read(run):
    codebook = pd.DataFrame(np.ones((40, 5))).add_prefix("item")
    workbook(Codebook=codebook, Data=study(), Means=study()[:2]).save("book.xlsx")
    assert_estimates(run("means book.xlsx"), EXPECTED)


def test_two_sheets_that_could_be_the_data_need_a_choice(run):
    workbook(Raw=study(9, seed=5), Clean=study()).save("book.xlsx")
    assert_refused(run("means book.xlsx"), "'Raw', 'Clean'", "set sheet")
    assert_estimates(run("means book.xlsx --sheet Clean"), EXPECTED)
    assert_refused(run("means book.xlsx --group grop"), "'Raw', 'Clean'")


def test_a_sheet_to_a_group(run):
    data, notes = study().drop(columns="group"), pd.DataFrame({"About": ["A trial"]})
    workbook(Notes=notes, wt=data[:8], ko=data[8:][list("cab")]).save("book.xlsx")
    assert_estimates(run("means book.xlsx"), EXPECTED)
    assert_estimates(run("means book.xlsx --levels ko,wt"), -EXPECTED)


def test_merged_cells_fill_their_range_but_a_title_does_not(run):
    book = workbook(Data=study())
    sheet = book["Data"]
    sheet.insert_rows(1, 2)
    sheet["A1"], sheet["A2"], sheet["D2"] = "Trial 3", "Blood", "group"
    for area in ("A1:D1", "A2:C2", "D2:D3", "D4:D11", "D12:D19"):
        sheet.merge_cells(area)
    book.save("book.xlsx")
    assert_estimates(run("means book.xlsx"), EXPECTED)


def test_merged_labels_in_a_row(run):
    book = workbook(Data=study().T.add_prefix("s").reset_index(names="gene"))
    book["Data"].merge_cells("B5:I5")
    book["Data"].merge_cells("J5:Q5")
    book.save("book.xlsx")
    assert_estimates(run("means book.xlsx"), EXPECTED)


def test_formulas_without_values_matter_only_where_they_are_used(run):
    ratios = [f"=A{row}/B{row}" for row in range(2, 18)]
    workbook(Data=study().assign(ratio=ratios)).save("book.xlsx")
    assert_refused(run("means book.xlsx"), "cell E2", "no value")
    assert_estimates(run("means book.xlsx --drop ratio"), EXPECTED)


def test_a_number_format_keeps_a_code(run):
    book = workbook(Data=study().assign(site=[7, 12] * 8))
    for cell in book["Data"]["E"]:
        cell.number_format = "000"
    book.save("book.xlsx")
    assert ds.read_table("book.xlsx")["site"].tolist() == ["007", "012"] * 8


def test_numbers_that_are_all_stored_as_text_are_numbers(run):
    frame = study().assign(age=np.arange(16) // 2 * 3 + 20)
    workbook(Data=frame.astype(str)).save("book.xlsx")
    assert_frame_equal(ds.read_table("book.xlsx"), frame)


def test_parquet_keeps_its_types(run):
    frame = study().assign(
        group=["2", "10"] * 8,
        country=["NA", "ZA"] * 8,
        visit=pd.to_datetime(["2020-01-01", "2020-03-01"] * 8),
        smoker=[True, False] * 8,
    )
    frame.to_parquet("data")
    read = ds.read_table("data", group="group")
    assert read["group"].cat.categories.tolist() == ["2", "10"]
    assert_frame_equal(read.astype({"group": frame["group"].dtype}), frame)


LABELS = {
    "group": {1: "placebo", 2: "active"},
    "site": {1: "York", 2: "Leeds", 7: "Hull"},
    "mood": {1: "low", 2: "fair", 3: "high"},
}


@pytest.mark.parametrize("kind", ["sav", "zsav", "dta", "old dta"])
def test_value_labels_and_missing_codes(run, kind):
    frame = study().assign(
        group=[1] * 8 + [2] * 8,
        site=[1, 2, 7, 7] * 4,
        mood=[1, 2, 3, 3, 1, 3, 2, 1] * 2,
    )
    saved = frame.astype({"b": object})
    frame.loc[0, "b"] = np.nan
    if "sav" in kind:
        saved.loc[0, "b"] = 55
        options = {"missing_ranges": {"b": [55]}, "compress": kind == "zsav"}
        write, saved = pyreadstat.write_sav, saved.infer_objects()
    else:
        saved.loc[0, "b"] = "a"
        options = {"missing_user_values": {"b": ["a"]}}
        write, options["version"] = pyreadstat.write_dta, 10 if "old" in kind else 15
    write(saved, "data", variable_value_labels=LABELS, **options)

    expected = differences(frame, levels=(1, 2)).drop("site")
    assert_estimates(run("means data --drop site"), expected)
    for levels in ("active,placebo", "2,1"):
        assert_estimates(run(f"means data --drop site --levels {levels}"), -expected)
    text = run("means data --adjust site", "text").text
    assert "active minus placebo" in text
    assert "site (3 categories)" in text
    read = ds.read_table("data", keep="site")
    assert read["site"].cat.categories.tolist() == ["York", "Leeds", "Hull"]


def test_sas_with_its_catalogue_of_labels(run):
    # reference/sas_files.md wrote them: u is 0.5, 1.5, ..., but the first is .A
    command = "means trial.sas7bdat --group arm"
    assert_estimates(run(command), {"u": 9 - 3.5})
    assert "active minus placebo" in run(command, "text").text
    Path("trial.sas7bcat").unlink()
    assert "2 minus 1" in run(command, "text").text


def test_sas_transport(run):
    pyreadstat.write_xport(study(), "data.xpt")
    assert_estimates(run("means data.xpt"), EXPECTED)


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_a_damaged_file_is_named(run, write):
    write(study(), "data")
    Path("data").write_bytes(Path("data").read_bytes()[:300])
    assert_refused(run("means data"), "data: not a readable")


@pytest.mark.parametrize("name", ["PAR1", "PK", "$FL2", "HEADER RECORD"])
def test_text_may_begin_like_another_format(run, name):
    study().rename(columns={"a": name}).to_csv("data", index=False)
    assert_estimates(run("means data"), EXPECTED.rename({"a": name}))


@pytest.mark.parametrize(
    ("written", "named"),
    [
        ("utf-8-sig", "utf-8-sig"),
        ("utf-8-sig", "utf-8"),
        ("utf-8", "utf-8-sig"),
        ("utf-16-le", "utf-16-le"),
        ("latin-1", "latin-1"),
        ("mac_roman", "mac_roman"),
    ],
)
def test_a_named_encoding_is_used(run, written, named):
    frame = study().rename(columns={"a": "Größe"})
    frame.to_csv("data.csv", index=False, encoding=written)
    assert_frame_equal(ds.read_table("data.csv", encoding=named), frame)


def test_a_named_delimiter_is_used(run):
    study().to_csv("data.txt", index=False, sep=" ", decimal=",")
    assert_estimates(run("means data.txt --delimiter space"), EXPECTED)


@pytest.mark.parametrize(
    "failure",
    [MemoryError(), pd.errors.ParserError("C error: out of memory")],
)
def test_lack_of_memory_is_said_to_be_that(run, monkeypatch, failure):
    def exhausted(*_, **__):
        raise failure

    monkeypatch.setattr(pd, "read_csv", exhausted)
    assert_refused(run("means par1_a.csv"), "par1_a.csv", "not enough memory")


FOREIGN = {
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "arrow batch": pa.RecordBatch.from_pandas,
    "records": lambda frame: np.asarray(frame.to_records(index=False)),
}


@pytest.mark.parametrize("convert", FOREIGN.values(), ids=FOREIGN)
@pytest.mark.parametrize("model", MODELS)
def test_other_tables_are_matched_by_name(model, convert):
    data = table()
    y, X = split(data)
    Z, X = X[["x2", "x3"]], X.drop(columns=["x2", "x3"])
    expected = model(y, X, covariates=Z).fit_regularized(alpha=0.02)
    for built in (
        model(y, convert(X), covariates=convert(Z)),
        model.from_formula("group ~ . | x2 + x3", convert(data)),
    ):
        results = built.fit_regularized(alpha=0.02)
        assert results.params.index.equals(expected.params.index)
        turned = convert(data[data.columns[::-1]])
        assert_allclose(results.predict(turned), expected.predict(), atol=1e-9)


def test_other_libraries_labels_keep_their_name_and_order():
    y, X = split(table())
    enum = pl.Series("arm", y.tolist(), pl.Enum(["b", "a"]))
    text = str(ds.DiffMeans(enum, X, pairs=None).fit().summary())
    assert "arm: b (n = 70), a (n = 80)" in text
    gaps = pl.from_pandas(table().mask(np.eye(150, 7, dtype=bool)))
    assert dsf.diffnetwork("group ~ .", gaps).fit_regularized().nobs == 149
    assert len(dsf.diffnetwork("group ~ .", gaps, missing="drop").endog) == 143


def test_a_series_is_one_row_matched_by_name():
    y, X = split(table())
    for model in (ds.DiffLogit(y, X), dsf.difflogit("group ~ .", table())):
        results = model.fit_regularized(alpha=0.02)
        row, expected = X.iloc[100], results.predict().iloc[[100]]
        for given in (row[::-1], table().iloc[100], row[::-1].to_dict()):
            assert_allclose(results.predict(given), expected)
        with pytest.raises(ValueError, match="x1"):
            results.predict(row.rename({"x1": "X1"}))
    single = ds.DiffLogit(y, X["x1"]).fit_regularized()
    assert_allclose(single.predict(X["x1"]), single.predict())


def test_a_font_in_the_last_cell_of_a_sheet_costs_nothing(run):
    with pd.ExcelWriter("data.xlsx", engine="openpyxl") as writer:
        study().to_excel(writer, index=False)
        sheet = writer.book.active
        sheet["XFD1048576"].font = openpyxl.styles.Font(bold=True)
        sheet.merge_cells("D10:D17")
        sheet.merge_cells("F2:G3")
    assert_estimates(run("means data.xlsx"), differences(study()))


def test_an_empty_file_and_an_impossible_delimiter_get_one_line(run, caplog):
    Path("data.csv").write_text("")
    assert_refused(run("means data.csv"), "data.csv", "empty")
    assert not caplog.records
    assert_refused(run("means plain12.csv --delimiter §"), "ASCII")
