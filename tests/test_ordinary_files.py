"""The files in tests/inputs, each of a kind that is easily misread or refused."""

import pytest
from files import assert_refused

SHEET = "--samples sheet12.csv"


@pytest.mark.parametrize(
    ("command", "variable", "estimate"),
    [
        ("key_a.csv --samples key_a_sheet.csv", "G1", 4.43),
        ("key_a.csv --samples key_a_sheet.csv --key sample", "G1", 4.43),
        ("labels_a.csv --levels 1.1,2.1", "u", 5.66),
        ("hidden_a.xlsx", "u", 4.71),
        ("hidden_a.xlsx --sheet Old", "u", -5.57),
        ("sentinel_a.csv --na=-99,-88", "q1", 1.98),
        ("scale_a.csv", "IDS", 21.0),
        ("unused_a.csv --formula 'group ~ u + v'", "u", 4.78),
        ("unused_a.csv --formula 'group ~ . - dose_note'", "u", 4.78),
        ("plain12.csv --samples unused_c_sheet.tsv", "G1", 4.88),
        ("plain12.csv --samples lanes_sheet.csv", "G1", 4.88),
        (f"dupname_a.tsv {SHEET}", "G1", 4.88),
        (f"dupname_a.tsv {SHEET} --drop TRNA-X", "G1", 4.88),
        (f"rowsheet_a.csv {SHEET}", "G1", 4.88),
        (f"names_a.tsv {SHEET}", "G1", 4.88),
        ("labelrow_a.csv --group Label", "G1", 4.86),
        (f"labelrow_b.gct {SHEET}", "G1", 4.86),
        ("labelrow_b.gct --group Label", "G1", 4.86),
        ("geo_a_series_matrix.txt --samples geo_sheet.csv", "p0_at", 4.24),
        ("geo_a_series_matrix.txt --group arm", "p0_at", 4.24),
        ("geo_b.soft --samples geo_sheet.csv", "G1", 5.76),
        ("headers_a.csv", "Q2", 2.17),
        ("twosheets.xlsx", "u", 5.50),
        ("binary_a.dta", "u", 4.88),
        ("par1_a.csv", "PAR1", 4.77),
    ],
)
def test_the_right_difference(run, command, variable, estimate):
    answer = run(f"means {command}")
    assert variable in answer.found
    assert answer.table["estimate"][variable] == pytest.approx(estimate, abs=0.0051)


@pytest.mark.parametrize(
    "command",
    [
        "codes_a.csv --adjust site,age",
        "codes_a.csv --formula 'group ~ . | site + age'",
        "batch_a.csv --adjust batch",
        "numid_a.csv",
        f"tally_a.tsv {SHEET}",
    ],
)
def test_no_false_difference(run, command):
    assert run(f"means {command}").found == []


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("means uncalculated_a.xlsx", ["cell B3", "no value"]),
        ("means sentinel_a.csv", ["-99, -88", "--na=-99,-88"]),
        ("means sentinel_a.csv --na=-99", ["--na=-88"]),
        ("means average_a_ctl.csv average_a_trt.csv", ["line 8", "the mean"]),
        ("network matrix_a_first.csv matrix_a_second.csv", ["--covariance"]),
        ("means matrix_a_first.csv", ["symmetric"]),
        ("means unused_a.csv", ["line 5", "'see chart'"]),
    ],
)
def test_refused_with_the_cause(run, command, words):
    assert_refused(run(command), *words)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("codes_a.csv --adjust site,age", "site (6 categories), age (slope)"),
        ("batch_a.csv --adjust batch", "batch (3 categories)"),
        ("batch_a.csv --formula 'group ~ . | I(batch)'", "I(batch) (slope)"),
        ("labels_a.csv --levels 1.1,2.1", "1.1 (n = 6), 2.1 (n = 6)"),
        ("merged_a.xlsx --adjust age", "ctl (n = 6), trt (n = 6)"),
        ("hidden_a.xlsx", "left out the hidden sheets 'Old'"),
        ("numid_a.csv", "row numbers or IDs: 'SEQN'"),
        (f"dupname_a.tsv {SHEET}", "'TRNA-X (2)'"),
        (f"tally_a.tsv {SHEET}", "'__no_feature', '__ambiguous'"),
        ("headers_a.csv", "Which arm?"),
        ("subjects_a.csv --samples subjects_a_sheet.csv", "4 independent clusters"),
        ("subjects_c_before.csv subjects_c_after.csv", "took 'subject' as the unit"),
        ("dropout_a.csv --pairs subject", "ctl (n = 5), trt (n = 5), paired"),
        (
            "dropout_a.csv --pairs subject",
            "1 subject without values in every group: 'p",
        ),
    ],
)
def test_the_summary_says_what_was_done(run, command, words):
    assert words in run(f"means {command}", "text").text


def test_matrices_are_read_as_matrices_when_asked(run):
    answer = run("network matrix_a_first.csv matrix_a_second.csv --covariance 200")
    assert len(answer.table) == 45
