"""Sample sheets, label rows, and the layouts that genomics tools write."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from files import assert_estimates, assert_refused, differences, study

import diffstat as ds

EXPECTED = differences(study())
NAMES = [f"m{k}" for k in range(1, 17)]
NUMBERS = [*range(9, 17), *range(1, 9)]
JOIN = "means data.tsv --samples sheet.csv"


def in_rows(names=NAMES):
    return study()[list("abc")].set_axis(names).T.rename_axis("gene")


def sheet(names=NAMES, **columns):
    return pd.DataFrame({**columns, "sample": names, "group": study()["group"]})


def write(data, about):
    data.to_csv("data.tsv", sep="\t")
    about.to_csv("sheet.csv", index=False)


@pytest.mark.parametrize("name", ["", "X", "row", "index"])
@pytest.mark.parametrize("start", [0, 1])
def test_row_numbers_are_no_key(run, name, start):
    write(in_rows(NUMBERS), sheet(NUMBERS, **{name: range(start, start + 16)}))
    assert_estimates(run(JOIN), EXPECTED)


def test_two_keys_that_disagree_need_a_choice(run):
    write(in_rows(NUMBERS), sheet(NUMBERS, mouse_id=range(1, 17)))
    assert_refused(run(JOIN), "'mouse_id' and 'sample'", "--key")
    assert_estimates(run(f"{JOIN} --key sample"), EXPECTED)
    assert_estimates(run(f"{JOIN} --key mouse_id"), -EXPECTED)
    assert_refused(run(f"{JOIN} --key sampel"), "did you mean 'sample'")
    write(in_rows(NUMBERS), sheet(NUMBERS, copy=NUMBERS, batch=[1, 2] * 8))
    assert_estimates(run(JOIN), EXPECTED)


@pytest.mark.parametrize(
    "form",
    [
        "/data/run 4/{}.sorted.bam",
        "star/{}_Aligned.sortedByCoord.out.bam",
        "{}Aligned.out.bam",
        "tophat/{}/accepted_hits.bam",
        "C:\\arrays\\{}.CEL",
    ],
)
def test_featurecounts(run, form):
    data = in_rows([form.format(name) for name in NAMES]).rename_axis("Geneid")
    for k, name in enumerate(["Chr", "Start", "End", "Strand"]):
        data.insert(k, name, [";".join(["1"] * exons) for exons in (40, 3, 17)])
    data.insert(4, "Length", [1200, 350, 980])
    write(data, sheet()[::-1])
    title = '# Program:featureCounts v2.0.6; Command:"featureCounts" "-a" "g.gtf"\n'
    Path("data.tsv").write_text(title + Path("data.tsv").read_text())
    assert_estimates(run(JOIN), EXPECTED)


def test_names_that_r_or_capitals_changed(run):
    write(in_rows([f"X{k}.A" for k in NUMBERS]), sheet([f"{k}-a" for k in NUMBERS]))
    answer = run(JOIN)
    assert_estimates(answer, EXPECTED)
    assert "'9-a' to 'X9.A'" in answer.err


def test_names_that_do_not_match_show_the_nearest(run):
    write(in_rows([f"lib_{name}_R1" for name in NAMES]), sheet())
    assert_refused(run(JOIN), "The nearest are 'm1' here and 'lib_m1_R1' there")


def test_lanes_agree_on_the_columns_in_use(run):
    write(in_rows(), pd.concat([sheet(lane=1), sheet(lane=2)]))
    assert_estimates(run(JOIN), EXPECTED)
    assert list(ds.read_table("data.tsv", samples="sheet.csv")) == ["group", *"abc"]
    assert_refused(run(f"{JOIN} --adjust lane"), "line 18", "'m1'", "'lane' differs")


def test_unused_rows_and_columns_are_not_checked(run):
    data = in_rows().astype(object)
    data.loc["c", "m3"] = "failed"
    write(data, sheet(age=["?!", *range(30, 45)]))
    assert_refused(run(JOIN), "line 4", "'failed' in column 'm3'")
    assert_estimates(run(f"{JOIN} --drop c"), EXPECTED[:2])
    assert_estimates(run(f"{JOIN} --formula 'group ~ a + b'"), EXPECTED[:2])
    assert_refused(run(f"{JOIN} --drop c --adjust age"), "sheet.csv, line 2")


def test_repeated_symbols_and_tallies(run):
    data = pd.concat([in_rows()[:1] * 9, in_rows()])
    write(data.set_axis(["N_unmapped", "SNORD3", "b", "SNORD3"]), sheet())
    assert_estimates(run(JOIN), EXPECTED.set_axis(["SNORD3", "b", "SNORD3 (2)"]))


@pytest.mark.parametrize("names", [NAMES, NUMBERS])
@pytest.mark.parametrize("header", ["sample", "tube", None])
def test_samples_in_rows_join_a_sheet(run, names, header):
    data = in_rows(names).T.rename_axis(header).sample(frac=1, random_state=0)
    data.loc["blank" if names is NAMES else 50] = 0
    write(data, sheet(names))
    answer = run(JOIN)
    assert_estimates(answer, EXPECTED)
    assert "left out samples not in sheet.csv" in answer.err


def test_a_column_in_both_files_must_agree(run):
    data = in_rows().T.rename_axis("sample").assign(group=sheet()["group"].array)
    write(data, sheet())
    assert_estimates(run(JOIN), EXPECTED)
    write(data.assign(group=data["group"].array[::-1]), sheet())
    assert_refused(run(JOIN), "'group' is also", "other values")


@pytest.mark.parametrize("labels", [("ctl", "trt"), ("0", "1"), ("1.1", "1.10")])
@pytest.mark.parametrize("last", [False, True])
def test_labels_in_a_row(run, labels, last):
    about = pd.DataFrame(
        [np.repeat(labels, 8), ["F", "M"] * 8], ["Class", "sex"], NAMES
    )
    parts = [about[1:], in_rows(), about[:1]] if last else [about, in_rows()]
    pd.concat(parts).to_csv("data.csv", index_label="name")
    assert_estimates(run("means data.csv --group Class"), EXPECTED)
    answer = run("means data.csv --group Class --adjust sex", "text")
    assert "sex (2 categories)" in answer.text


def test_gct(run):
    data = in_rows()
    data.insert(0, "Description", "na")
    Path("v2.gct").write_text("#1.2\n3\t16\n" + data.to_csv(sep="\t"))
    sheet().to_csv("sheet.csv", index=False)
    assert_estimates(run("means v2.gct --samples sheet.csv"), EXPECTED)

    # Numbers that describe rows or columns are no data.
    about = pd.DataFrame([range(30, 46), study()["group"]], ["age", "group"], NAMES)
    data = pd.concat([about, in_rows()])
    data.insert(0, "length", [-666, -666, 1200, 350, 980])
    Path("v3.gct").write_text("#1.3\n3\t16\t1\t2\n" + data.to_csv(sep="\t"))
    assert_estimates(run("means v3.gct"), EXPECTED)
    assert_estimates(run("means v3.gct --samples sheet.csv"), EXPECTED)


def series_matrix(table):
    def line(field, cells):
        return "\t".join([field, *(f'"{cell}"' for cell in cells)])

    facts = [f"disease state: {label}" for label in study()["group"]]
    lines = [
        line("!Series_summary", ["Mice, rats; and 5' ends | more"]),
        line("!Sample_title", NAMES),
        line("!Sample_characteristics_ch1", facts),
        line(
            "!Sample_characteristics_ch1",
            [f"age: {30 + k * 7 % 16}" for k in range(16)],
        ),
        "!series_matrix_table_begin",
        table.to_csv(sep="\t", na_rep="null", quoting=2) + "!series_matrix_table_end",
    ]
    Path("GSE1.txt.gz").write_bytes(gzip.compress("\n".join(lines).encode()))


def test_geo_series_matrix(run):
    data = in_rows([f"GSM{k}" for k in range(16)]).rename_axis("ID_REF")
    data.iloc[2, 0] = np.nan
    series_matrix(data)
    expected = differences(study().assign(c=data.loc["c"].array))
    assert_estimates(run("means GSE1.txt.gz --group 'disease state'"), expected)
    sheet().to_csv("titles.csv", index=False)
    assert_estimates(run("means GSE1.txt.gz --samples titles.csv"), expected)
    assert_refused(run("means GSE1.txt.gz"), "'disease state'")
    read = ds.read_table("GSE1.txt.gz")
    assert list(read) == ["title", "disease state", "age", *"abc"]
    assert read["age"]["GSM1"] == 37
    series_matrix(data[:0])
    assert_refused(run("means GSE1.txt.gz"), "supplementary files")


@pytest.mark.parametrize("kind", ["from column B", "first note empty"])
def test_a_sheet_of_text_may_start_with_an_empty_cell(run, kind):
    write(in_rows(), sheet(note=["", "", *["redone"] * 14]))
    if kind == "from column B":
        with open("sheet.csv", "wb") as file:
            sheet().to_excel(file, index=False, startcol=1, engine="openpyxl")
    assert_estimates(run(JOIN), EXPECTED)


def test_tallies_can_be_dropped_or_kept_in_either_layout(run):
    counts = in_rows().rename({"c": "__no_feature"})
    for table in (counts, counts.T):
        write(table, sheet())
        assert_estimates(run(JOIN), EXPECTED[:2])
        assert_estimates(run(f"{JOIN} --drop __no_feature"), EXPECTED[:2])
        kept = EXPECTED.rename({"c": "__no_feature"})
        assert_estimates(run(f"{JOIN} --keep __no_feature"), kept)


def test_the_nearest_name_may_hold_the_sample_among_other_words(run):
    data = in_rows([f"LFQ intensity {name}" for name in NAMES]).rename({"a": "G1"})
    write(data, sheet(batch=[1, 2] * 8))
    assert_refused(run(JOIN), "'m1' here and 'LFQ intensity m1' there")


def test_a_row_of_labels_may_be_named_above_a_column_of_kinds(run):
    data = pd.concat([in_rows(), in_rows().rename(str.upper)])
    data.insert(0, "kind", ["coding", "other"] * 3)
    header, *rows = data.to_csv().splitlines()
    labels = ",".join(["", "group", *study()["group"]])
    Path("data.csv").write_text("\n".join([header, labels, *rows]))
    expected = pd.concat([EXPECTED, EXPECTED.rename(str.upper)])
    assert_estimates(run("means data.csv"), expected)


def test_controls_without_a_number_are_samples(run):
    write(in_rows(), sheet(dose=["vehicle"] * 8 + [10, 20] * 4))
    assert_estimates(run(JOIN), EXPECTED)
