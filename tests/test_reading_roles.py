"""Labels, covariates, IDs and missing codes: each column is read for its role."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from files import assert_estimates, assert_refused, differences, study
from hypothesis import given, settings
from hypothesis import strategies as st

import diffstat as ds
import diffstat.formula.api as dsf
from diffstat.columns.identifiers import find_identifiers


def sites(codes, rows=6):
    """Sites with their own levels, which hold unequal shares of the groups."""
    rng = np.random.default_rng(2)
    site = np.repeat(range(len(codes)), rows)
    high = site % 2 == 1
    treated = np.tile(range(rows), len(codes)) < np.where(high, rows - 1, 1)
    return pd.DataFrame(
        {
            "x": (5 * high + rng.normal(size=len(site))).round(3),
            "z": rng.normal(size=len(site)).round(3),
            "site": np.array(codes)[site],
            "group": np.where(treated, "trt", "ctl"),
        }
    )


def least_squares(frame, term):
    return smf.ols(f"x ~ group + {term}", frame).fit().params["group[T.trt]"]


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "R": lambda frame, path: frame.to_csv(path, index=False, quoting=2),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, engine="openpyxl"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "dta": lambda frame, path: frame.to_stata(path, write_index=False),
}
PADDED, DIGITS = ([f"{k:0{w}}" for k in range(1, 31)] for w in (3, 1))


@pytest.mark.parametrize(
    ("kind", "codes"),
    [
        *((kind, PADDED) for kind in WRITERS),
        *((kind, DIGITS) for kind in WRITERS if kind != "csv"),
        *((kind, [101, 205, 310, 999, 1200]) for kind in ("csv", "xlsx")),
        ("csv", [1.0, 2.0, 3.0, 4.0]),
        ("csv", ["1", "2", "2b", "3"]),
        ("csv", [str(10**20 + k) for k in range(4)]),
        ("csv", ["1.1", "1.10", "1.2", "1.20"]),
    ],
)
def test_codes_are_categories(run, kind, codes):
    frame = sites(codes)
    WRITERS[kind](frame, "data")
    expected = pytest.approx(least_squares(frame, "C(site)"))
    assert run("means data --adjust site").table["estimate"]["x"] == expected
    # Nor need the file be told which column will be a covariate.
    if "2b" not in codes:
        results = dsf.diffmeans("group ~ . | site", ds.read_table("data")).fit()
        assert results.params["x"] == expected
        assert f"site ({len(codes)} categories)" in str(results.summary())


def test_few_whole_values_are_categories_unless_a_slope_is_asked_for(tmp_path):
    frame = sites([1, 2, 3, 4, 5])
    y, X = frame["group"], frame[["x", "z"]]
    for term, model in [
        ("C(site)", ds.DiffMeans(y, X, covariates=frame["site"].to_numpy())),
        ("C(site)", dsf.diffmeans("group ~ x + z | .", frame)),
        ("site", dsf.diffmeans("group ~ . | I(site)", frame)),
        ("site", ds.DiffMeans(y, X, covariates=frame["site"] - 0.5)),
        ("site + I(site**2)", dsf.diffmeans("group ~ . | site + I(site**2)", frame)),
    ]:
        assert model.fit().params["x"] == pytest.approx(least_squares(frame, term))
    results = dsf.difflogit("group ~ . | site", frame).fit()
    results.save(tmp_path / "fit")
    for fit in (results, ds.load(tmp_path / "fit")):
        assert fit.predict(frame).tolist() == pytest.approx(results.predict().tolist())
        with pytest.raises(ValueError, match=r"unknown level 6.*inside I\(\)"):
            fit.predict(frame.assign(site=6))


def test_ages_are_a_slope_also_when_each_subject_has_two_rows():
    frame = study(6).assign(who=[*"uvwxyz"] * 2, age=[20, 21, 23, 24, 25, 26] * 2)
    for pairs in ("who", None):
        model = dsf.diffmeans("group ~ a + b | age", frame, pairs=pairs)
        assert "age (slope)" in str(model.fit().summary())


def test_categories_that_give_the_group_away_name_the_other_reading():
    frame = study().assign(batch=np.repeat([1, 2, 3, 4], 4))
    with pytest.raises(ValueError, match=r"confounded.*categories.*I\(\).*slope"):
        dsf.diffmeans("group ~ . | batch", frame)


@pytest.mark.parametrize(
    "labels",
    [
        ["1", "01", "001"],
        ["2.5", "2.50", "2.500"],
        ["1E2", "100", "10E1"],
        ["12345678901234567891", "12345678901234567892", "12345678901234567893"],
    ],
)
def test_labels_stay_as_typed(run, labels):
    frame = study(9).assign(group=np.repeat(labels, 6))
    frame.to_csv("data.csv", index=False)
    answer = run(f"means data.csv --levels {labels[2]},{labels[0]}")
    assert_estimates(answer, differences(frame, levels=labels[::-2]))
    assert ds.read_table("data.csv")["group"].tolist() == frame["group"].tolist()
    assert_refused(run("logit data.csv"), "has 3")


def test_the_least_label_is_the_reference_however_it_is_typed(run):
    frame = study().assign(group=np.repeat(["9.50", "10.50"], 8))
    frame.to_csv("data.csv", index=False)
    assert_estimates(
        run("means data.csv"), differences(frame, levels=("9.50", "10.50"))
    )


def test_names_and_labels_in_other_forms(run):
    labels = ["e\N{COMBINING ACUTE ACCENT}", *"é" * 7, *"ü" * 8]
    study().assign(group=labels).rename(columns=str.upper).to_csv("data.csv")
    assert_estimates(
        run("means data.csv --drop c"), differences(study())[:2].rename(str.upper)
    )


def survey(code, rows=(3, 9, 30, 41, 50)):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.integers(1, 6, (60, 4)), columns=["q1", "q2", "q3", "q4"])
    frame = frame.astype(float).assign(group=["ctl", "trt"] * 30)
    frame.loc[rows, ["q2", "q4"]] = code
    return frame


@pytest.mark.parametrize("code", [-9, -1, 9, 77, 98, 99, -99, 999, -999, 9999, 99.9])
def test_missing_codes_are_refused_until_the_user_says(run, code):
    survey(code).to_csv("data.csv", index=False)
    assert_refused(run("means data.csv"), "'q2', 'q4'", f"--na={code}")
    assert_estimates(run(f"means data.csv --na={code}"), differences(survey(np.nan)))
    assert_estimates(run("means data.csv --na="), differences(survey(code)))
    assert run("means data.csv --formula 'group ~ q1 + q3'").status == 0


def test_missing_codes_by_column_and_as_words(run):
    frame = survey(99).assign(age=np.arange(60) // 2 + 75, id=np.arange(60) + 70)
    frame.astype(object).replace({"q1": {5: "refused"}}).to_csv("data.csv", index=False)
    codes = {"q1": "refused", "q2": 99, "q4": [99]}
    read = ds.read_table("data.csv", na_values=codes)
    gaps = {"q1": frame["q1"].eq(5).sum(), "q2": 5, "q3": 0, "q4": 5, "group": 0}
    assert read.isna().sum().to_dict() == {**gaps, "age": 0}
    read = ds.read_table("data.csv", na_values=[99, "refused"])
    assert read.isna().sum().to_dict() == {**gaps, "age": 2}
    assert 99 in read.index


@pytest.mark.parametrize("seed", range(5))
def test_counts_that_look_like_codes_are_values(run, seed):
    rng = np.random.default_rng(seed)
    counts = pd.DataFrame(rng.negative_binomial(0.15, 0.02, (16, 1500)))
    counts.add_prefix("g").assign(group=study()["group"]).to_csv("data.csv")
    assert counts.max().isin([77, 88, 97, 98, 99]).any()
    assert ds.read_table("data.csv", group="group").shape == (16, 1501)


ISSUED = [4103, 4111, 4112, 4130, 4147, 4150, 4162, 4169, *range(4301, 4325, 3)]


@pytest.mark.parametrize(
    ("name", "values", "place"),
    [
        ("entry", ISSUED, 0),
        ("entry", ISSUED, 3),
        ("entry", ISSUED[::-1], 0),
        ("entry", [v - 4100 for v in ISSUED], 0),
        ("MRN", np.random.default_rng(0).integers(10**6, 10**7, 16), 2),
        ("kit", [f"{v * 7 % 16:03}" for v in range(16)], 2),
    ],
)
def test_ids_are_left_out(run, name, values, place):
    frame = study()
    frame.insert(place, name, values)
    frame.to_csv("data.csv", index=False)
    answer = run("means data.csv")
    assert_estimates(answer, differences(study()))
    assert f"IDs: '{name}'" in answer.err
    assert name in run(f"means data.csv --keep {name}").table.index


@pytest.mark.parametrize("name", ["IDS", "total_IDS", "ID_score", "PID5", "weight"])
def test_scores_are_not_ids(run, name):
    scores = [8, 21, 3, 12, 17, 7, 1, 14, 31, 48, 35, 39, 26, 53, 44, 30]
    frame = study()
    frame.insert(0, name, sorted(scores) if name == "weight" else scores)
    frame.to_csv("data.csv", index=False)
    assert_estimates(run("means data.csv"), differences(frame))


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32), st.integers(8, 40))
def test_no_count_in_a_wide_table_is_an_id(seed, n):
    counts = np.random.default_rng(seed).integers(100, 1000, (n, 3000))
    assert find_identifiers(pd.DataFrame(counts).add_prefix("g")) == []


def test_only_the_columns_in_use_are_checked(run):
    lines = study().to_csv(index=False).splitlines()
    extra = ["dose,,note,note,sex,income", *["1,7,x,y,F,-99", "2,8,x,y,f,5"] * 8]
    extra[3] = 'lost,9,x,y,F,"1,200"'
    Path("data.csv").write_text(
        "\n".join(map(",".join, zip(lines, extra, strict=True)))
    )
    assert_estimates(
        run("means data.csv --formula 'group ~ a + b + c'"), differences(study())
    )
    assert_refused(run("means data.csv --formula 'group ~ a + dose'"), "line 4", "lost")
    assert_refused(run("means data.csv --formula 'group ~ a | note'"), "more than one")
    assert run("means data.csv --formula 'group ~ a | C(dose)'").status == 0


def test_variables_of_one_name_are_told_apart(run):
    study().set_axis(["a", "b", "a", "group"], axis=1).to_csv("data.csv", index=False)
    expected = differences(study()).rename({"c": "a (2)"})
    assert_estimates(run("means data.csv"), expected)
    assert_estimates(run("means data.csv --drop a"), expected[["b"]])


@pytest.mark.parametrize(
    ("label", "decimals"), [("", 1), ("", 12), ("M", 1), ("trt", 2), ("trt", 12)]
)
def test_a_closing_row_of_means_is_refused(run, decimals, label):
    frame = study()
    closing = (frame[8:] if label == "trt" else frame)[list("abc")].agg(["mean", "std"])
    rows = pd.concat([frame, closing.round(decimals).assign(group=label)])
    rows.to_csv("data.csv", index=False)
    assert_refused(run("means data.csv --levels ctl,trt"), "line 18", "the mean")


def test_a_last_respondent_at_the_midpoint_is_a_sample(run):
    items = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (80, 40)))
    items.iloc[-1] = 3
    items.add_prefix("q").assign(group=["ctl", "trt"] * 40).to_csv("data.csv")
    assert len(ds.read_table("data.csv", group="group")) == 80


@pytest.mark.parametrize("kind", ["covariance", "distance", "triangle", "reordered"])
def test_symmetric_tables_are_refused(run, kind):
    names, tables = list("abcdefg"), []
    for seed, path in enumerate(["ctl.csv", "trt.csv"]):
        X = np.random.default_rng(seed).normal(size=(7, 30))
        matrix = pd.DataFrame(np.cov(X), names, names).round(3)
        tables.append(
            {
                "covariance": matrix,
                "distance": 1 - pd.DataFrame(np.corrcoef(X), names, names).round(3),
                "triangle": matrix.where(np.tri(7, dtype=bool)),
                "reordered": matrix[::-1],
            }[kind]
        )
        tables[-1].to_csv(path)
    assert_refused(run("means ctl.csv trt.csv"), "ctl.csv", "--covariance")
    if kind != "reordered":
        with pytest.raises(ValueError, match="square and symmetric"):
            ds.DiffMeans([0] * 7 + [1] * 7, pd.concat(tables), missing="drop")


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ([], ["mg/dl,cm,,"]),
        ([], ['"How tall,\nin cm?",Sleep (1-5),Mood,Arm', "{q1},{q2},{q3},{q4}"]),
        (["Blood,Blood,Blood,Design"], []),
    ],
)
def test_text_beside_the_header_is_left_out(run, above, below):
    header, *rows = study().to_csv(index=False).splitlines()
    Path("data.csv").write_text("\n".join([*above, header, *below, *rows]))
    answer = run("means data.csv")
    assert_estimates(answer, differences(study()))
    assert "left out the text" in answer.err


def test_a_first_sample_of_words_is_not_a_header(run):
    header, *rows = study().to_csv(index=False).splitlines()
    Path("data.csv").write_text("\n".join([header, "n.d.,n.d.,n.d.,ctl", *rows]))
    assert_refused(run("means data.csv"), "line 2", "'n.d.'", "--na")
    assert_estimates(run("means data.csv --na n.d."), differences(study()))


def test_notes_are_brief_in_the_summary_and_whole_in_the_report(run, tmp_path):
    empty = pd.DataFrame(np.nan, range(16), [f"gene{k}" for k in range(300)])
    constant = pd.DataFrame(1, range(16), [f"flat{k}" for k in range(300)])
    pd.concat([study(), empty, constant], axis=1).to_csv("data.csv", index=False)
    answer = run(f"means {tmp_path}/data.csv --report page.html --save fit", "text")
    page = Path("page.html").read_text("utf-8")
    for text in (answer.text, " ".join(str(ds.load("fit").summary()).split())):
        assert "data.csv: left out as empty: 'gene0'," in text
        assert "and 295 more" in text
        assert "gene299" not in text
    assert "gene299" in page
    assert "flat299" in page
    assert str(tmp_path) not in page + answer.out
    assert "gene299" in ds.read_table("data.csv").attrs["notes"][0]


def test_notes_reach_a_model_of_the_frame(run):
    data = ds.read_table("numid_a.csv")
    for model in (
        dsf.diffmeans("group ~ .", data),
        ds.DiffMeans(data["group"], data.drop(columns="group")),
    ):
        assert "'SEQN'" in str(model.fit().summary())


def test_a_table_comes_with_every_note_once(run):
    study(2).to_csv("data.csv")
    answer = run("means data.csv")
    assert len(answer.table) == 3
    assert answer.err.count("row numbers or IDs") == 1
    assert "The groups are too small" in answer.err


@pytest.mark.parametrize(
    ("above", "names", "below"),
    [(["#made by x, y, z, w"], "abc", []), ([], "aaa", [",mg,g,kg"])],
)
def test_the_header_is_the_row_above_the_labels(run, above, names, below):
    rows = study()[["group", *"abc"]].to_csv(index=False, header=False).splitlines()
    header = ",".join(["group", *names])
    Path("data.csv").write_text("\n".join([*above, header, *below, *rows]))
    estimates = run("means data.csv").table["estimate"].sort_index()
    assert estimates.tolist() == pytest.approx(differences(study()).tolist())


@pytest.mark.parametrize(
    ("cells", "codes"),
    [
        (["01", "02", "03"] * 19 + ["-99"] * 3, "-99"),
        (["1.5", "1.50", "2.5"] * 19 + ["999"] * 3, "999"),
        ([*"12345"] * 11 + ["-66", "-66", "-77", "-99", "-99"], "-99,-77,-66"),
        ([*"12345"] * 11 + [*"88899"], "8,9"),
        ([*"12345"] * 11 + [*"77999"], "7,9"),
        ([*"12121"] * 11 + [*"99999"], "9"),
        ([str(k / 4) for k in range(59)] + ["-999.9"], "-999.9"),
    ],
)
def test_missing_codes_in_other_company(run, cells, codes):
    study(30).assign(q=cells).to_csv("data.csv", index=False)
    assert_refused(run("means data.csv"), "'q'", f"--na={codes} ")
    values = [np.nan if cell in codes.split(",") else float(cell) for cell in cells]
    expected = differences(study(30).assign(q=values))
    assert_estimates(run(f"means data.csv --na={codes}"), expected)


@pytest.mark.parametrize("cells", [[1, 3, 9] * 6, [3, 4, 5, 5, 4, 2, 7, 8, 9] * 2])
def test_doses_and_a_few_scores_may_reach_nine(run, cells):
    study(9).assign(q=cells).to_csv("data.csv", index=False)
    assert_estimates(run("means data.csv"), differences(study(9).assign(q=cells)))


@pytest.mark.parametrize("code", ["-99,5", -99.5])
def test_a_missing_code_with_either_decimal_mark(tmp_path, code):
    frame = study().assign(q=[-99.5, *[1.5, 2, 3] * 5])
    frame.to_csv(tmp_path / "data.csv", sep=";", decimal=",")
    assert ds.read_table(tmp_path / "data.csv", na_values=[code])["q"].mean() == 6.5 / 3


def test_padded_ages_are_not_ids(run):
    ages = [5, 7, 12, 33, 41, 9, 50, 61, 18, 22, 27, 3, 70, 45, 38, 16]
    study().assign(age=[f"{age:02}" for age in ages]).to_csv("data.csv", index=False)
    assert_estimates(run("means data.csv"), differences(study().assign(age=ages)))


def test_a_long_scale_does_not_hide_the_codes_of_short_ones(run):
    survey(9).assign(nps=np.arange(60) % 11).to_csv("data.csv", index=False)
    assert_refused(run("means data.csv"), "9 in 'q2', 'q4' may")


def test_large_counts_and_change_scores_are_variables(run):
    counts = np.random.default_rng(0).poisson(50_000, (16, 3))
    change = [3, 0, -7, 5, 12, 4, 8, 1, -9, 6, 2, 9, 4, 11, 3, 7]
    frame = pd.DataFrame(counts, columns=list("abc"))
    frame = frame.assign(change=change, group=study()["group"])
    frame.to_csv("data.csv", index=False)
    assert_estimates(run("means data.csv"), differences(frame))
