"""One table: however it was saved, the clean result or an error naming the place."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from diffstat.reading import read_table
from diffstat.reading.rows import split_rows

CLEAN = """\
group,Größe,count,drug
contrôle,171.5,1200,None
traité,-0.25,7,Low
contrôle,,31,None
traité,1e-07,450,High
"""
HEADER, *ROWS = CLEAN.splitlines()


def clean():
    return pd.read_csv(io.StringIO(CLEAN), keep_default_na=False, na_values=[""])


def lines(*rows):
    return "\n".join(rows) + "\n"


def notes(frame):
    return " ".join(frame.attrs["notes"])


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": clean().to_csv(index=False, decimal=","),
    "gzip": gzip.compress(CLEAN.encode()),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n \n"),
    "empty columns": lines(*(f",{row},," for row in [HEADER, *ROWS])),
    "rows end in a comma": lines(HEADER, *(f"{row}," for row in ROWS)),
    "header ends in a comma": lines(f"{HEADER},", *ROWS),
    "title": "Trial 3; final\n\n" + CLEAN,
    "title with commas": "Trial 3, wave 2, final\n" + CLEAN,
    "padded title": "Trial 3,,,\nExported,2024,,\n" + CLEAN,
    "footnote": CLEAN + "\nSource: clinic\n",
    "spaces": CLEAN.replace(",", " , "),
    "no-break spaces": CLEAN.replace(",", "\xa0,"),
    "minus sign": CLEAN.replace("-0", "\N{MINUS SIGN}0"),
    "pandas index": clean().to_csv(),
    "pandas index twice": clean().reset_index(names="Unnamed: 0").to_csv(),
    "R short header": lines(HEADER, *(f'"{i}",{r}' for i, r in enumerate(ROWS, 5))),
    "R write.table": clean().to_csv(sep=" ", index_label=False, na_rep="NA"),
    **{
        f"missing as {word}": CLEAN.replace(",,", f",{word},")
        for word in [
            "NA",
            "n/a",
            "#N/A",
            "NaN",
            ".",
            "-",
            "?",
            "None",
            "null",
            "#DIV/0!",
        ]
    },
}


@pytest.mark.parametrize("kind", SAME)
def test_same_as_clean(read, kind):
    assert_frame_equal(read(SAME[kind], group="group"), clean(), check_exact=True)


@pytest.mark.parametrize(
    ("kind", "note"),
    [
        ("title", "Trial 3; final"),
        ("footnote", "Source: clinic"),
        ("decimal commas", "decimal marks"),
        ("Windows", "Windows-1252"),
        ("pandas index", "row names"),
        ("missing as None", "'None' as missing in 'Größe'"),
    ],
)
def test_interpretations_are_noted(read, kind, note):
    assert note in notes(read(SAME[kind]))
    assert read(CLEAN).attrs["notes"] == []


REFUSED = {
    "line 3: 'seven' in column 'count'": CLEAN.replace(",7,", ",seven,"),
    "line 5: '<5' in column 'count'": "Title\n\n" + CLEAN.replace(",7,", ",<5,"),
    "line 2: '5%' in column 'x'": "group,x\na,5%\nb,6%\na,7%\n",
    "line 2: '1,200' .* set decimal": CLEAN.replace("1200", '"1,200"'),
    "line 4: '2.5' .* one decimal mark": "group;x\na;1,5\nb;3,5\na;2.5\n",
    "'1,200' may separate decimals or thousands": "group\tx\na\t1,200\nb\t7\n",
    "'1.200' may separate decimals or thousands": "group;x\na;1.200\nb;7\n",
    "line 3: expected 4 cells but found 3": CLEAN.replace(",Low", ""),
    "line 2: expected 4 cells but found 5": CLEAN.replace("171.5", "171,5"),
    "line 1: the header has 3 cells": CLEAN.replace(",drug", ""),
    "line 2: column 3 holds '1200' but has no name": CLEAN.replace("count", ""),
    "line 1: the header .* looks like data": "a,1.5,2\nb,2.5,3\na,0.5,4\n",
    "line 3: close the open quote": CLEAN.replace("Low", '"Low'),
    "named 'count'": CLEAN.replace("drug", " count"),
    "line 6: 'Total' looks like a summary": CLEAN + "Total,171.25,1688,\n",
    "line 6: this is the sum": CLEAN + ",171.25,1688,\n",
    "line 6: 'Traité' and 'traité'": CLEAN + "Traité,1,2,Low\n",
    "line 3: 'wild type' and 'wildtype'": "group,x\nwildtype,1\nwild type,2\n",
    "did you mean 'Groups'": CLEAN.replace("group", "Groups"),
    "expected a header and rows": "",
    "every value is missing": "group,x\nNA,NA\n",
    "gzip file is damaged": gzip.compress(CLEAN.encode())[:-9],
    "not a readable xlsx": b"PK\x03\x04 cut short",
    "save it as xlsx": b"\xd0\xcf\x11\xe0",
    "set encoding": CLEAN.encode("utf-16-le"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused_in_one_line(read, message):
    with pytest.raises(ValueError, match=rf"^[^\n]*data\.csv.*{message}[^\n]*$"):
        read(REFUSED[message], group="group")


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [
        ("1,200", ",", 1.2),
        ("1,200", ".", 1200),
        ("1.200", ",", 1200),
        ("-1 200,5", ",", -1200.5),
    ],
)
def test_decimal_settles_ambiguity(read, cell, decimal, value):
    assert read(f"g;x\na;{cell}\nb;7\n", decimal=decimal)["x"].tolist() == [value, 7]


@pytest.mark.parametrize("name", ["β2M", "µg/m³", "°C", "±", "体重", "<b>", "=A1", "1"])
def test_names_survive(read, name):
    assert list(read(f"g,{name}\na,5\nb,3\n")) == ["g", name]


def test_named_encoding(read):
    assert list(read("g,вес\na,5\nb,3\n".encode("cp1251"), encoding="cp1251")) == [
        "g",
        "вес",
    ]
    with pytest.raises(ValueError, match="set encoding"):
        read(CLEAN, encoding="no-such-encoding")


def test_labels_that_resemble_missing_values_or_totals(read):
    frame = read("g,x\nNone,5\n1,3\n2,8\nNA,1\n", group="g")
    assert frame["g"].tolist()[:3] == ["None", "1", "2"]
    assert "'g' is missing in 1" in notes(frame)
    assert len(read("g,x\ntotal,5\npartial,3\ntotal,8\n")) == 3


def test_row_of_missing_values(read):
    frame = read(CLEAN + "NA,-,-,NA\n")
    assert_frame_equal(frame, clean(), check_dtype=False)
    assert "line '6'" in notes(frame)


def test_missing_code_is_pointed_out(read):
    with pytest.raises(ValueError, match="-999 in 'x' may be real, or mean missing"):
        read("g,x\na,5\nb,-999\na,2\n")


@pytest.mark.parametrize(
    ("name", "values", "is_variable"),
    [
        ("subject", [7, 7, 9, 9, 4, 4, 2, 2], False),
        ("Patient no.", [17, 3, 9, 40, 5, 6, 2, 8], False),
        ("SampleID", [17, 3, 9, 40, 5, 6, 2, "8b"], False),
        ("who", list("abcdefgh"), False),
        ("X", range(1, 9), False),
        ("n", [3, 1, 0, 2, 7, 6, 5, 4], False),
        ("dose", range(1, 9), True),
        ("patient", [0, 1] * 4, True),
        ("BID", [17, 3, 9, 40, 5, 6, 2, 8], True),
        ("ID2", [17, 3, 9, 40, 5, 6, 2, 8], True),
        ("lipid", [17, 3, 9, 40, 5, 6, 2, 8], True),
        ("index", np.linspace(0.5, 3, 8), True),
    ],
)
def test_identifiers(read, name, values, is_variable):
    text = pd.DataFrame({name: values, "g": ["a", "b"] * 4}).to_csv(index=False)
    frame = read(text, group="g")
    assert (name in frame) == is_variable
    assert (name in notes(frame)) != is_variable
    assert name in read(text, group="g", keep=[name])


def test_id_becomes_the_index(read):
    frame = read("id,g,x\np1,a,5\np2,b,3\np3,c,4\n", group="g", levels=("c", "a"))
    assert frame["x"].to_dict() == {"p1": 5, "p3": 4}


@pytest.mark.parametrize(
    ("labels", "levels", "categories"),
    [
        (["a", "b", "c"], ("b", "a"), ["b", "a"]),
        (["1", "2", ""], ("2", "1"), [2, 1]),
        (["FALSE", "TRUE"], ("true", "False"), [True, False]),
        (["AA", "aa", "Aa"], ("aa", "AA"), ["aa", "AA"]),
    ],
)
def test_levels(read, labels, levels, categories):
    text = lines("x,g", *(f"{i}.5,{label}" for i, label in enumerate(labels)))
    frame = read(text, group="g", levels=levels)
    assert frame["g"].cat.categories.tolist() == categories
    assert frame["g"].cat.codes.tolist() == [1, 0]
    assert ("left out 1 of 3" in notes(frame)) == (len(labels) == 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "drug", "levels": ("Low", "high")}, "did you mean 'High'"),
        ({"group": "drug", "levels": ("Low", "Low")}, "two different"),
        ({"group": "drug", "levels": "ab"}, "reference, other"),
        ({"levels": ("Low", "High")}, "needs group"),
        ({"keep": "cuont"}, "did you mean 'count'"),
        ({"decimal": ";"}, "decimal must be"),
    ],
)
def test_wrong_arguments(read, options, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, **options)


def test_xlsx(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"About": ["A trial"]}).to_excel(book, sheet_name="Cover")
        clean().to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
        book.sheets["Data"]["A1"] = "Trial 3"
        book.sheets["Data"]["C6"] = "#DIV/0!"
        typo = pd.DataFrame({"x": [1, "two", 3]})
        typo.to_excel(book, sheet_name="Typo", startrow=2, index=False)
    for sheet in (None, 1, "Data"):
        assert_frame_equal(read_table(path, sheet=sheet), clean())
    assert "'Cover', 'Typo'" in notes(read_table(path))
    assert "#DIV/0!" in notes(read_table(path))
    with pytest.raises(ValueError, match="row 5: 'two' in column 'x'"):
        read_table(path, sheet="Typo")
    with pytest.raises(ValueError, match="did you mean 'Data'"):
        read_table(path, sheet="data")


def test_parquet(read):
    pytest.importorskip("pyarrow")
    assert_frame_equal(read(clean().to_parquet()), clean())
    assert_frame_equal(read(clean().convert_dtypes().to_parquet()), clean())
    order = pd.CategoricalDtype(["traité", "contrôle"])
    frame = clean().astype({"group": order}).set_axis(list("abcd"))
    assert_frame_equal(read(frame.to_parquet()), frame)
    with pytest.raises(ValueError, match="damaged"):
        read(frame.to_parquet()[:-20])


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(st.floats(-1e30, 1e30), st.none() | st.integers(-50, 10**6)),
        min_size=2,
        max_size=8,
    ),
    name=st.sampled_from(["x", "a,b", "a;b", 'say "x"', "β2M", "50%_x"]),
    delimiter=st.sampled_from(",;\t"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["", "Trial 3\n", "Trial 3\n\n"]),
    index=st.booleans(),
)
def test_round_trip(
    tmp_path_factory,
    rows,
    name,
    delimiter,
    decimal,
    encoding,
    newline,
    quoting,
    title,
    index,
):
    frame = pd.DataFrame([(0.5, 9), *rows], columns=[name, "score"])
    frame["group"] = np.resize(["None", "drug"], len(frame))
    expected = pd.read_csv(
        io.StringIO(frame.to_csv(index=False)), keep_default_na=False, na_values=[""]
    )
    text = frame.to_csv(
        sep=delimiter,
        decimal=decimal,
        lineterminator=newline,
        quoting=quoting,
        index=index,
    )
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    path.write_bytes((title + text).encode(encoding))
    assert_frame_equal(read_table(path, group="group"), expected, check_exact=True)


def test_long_table_separated_by_spaces(read):
    long = pd.concat([clean()] * 40, ignore_index=True)
    spaced = read(long.to_csv(sep=" ", index_label=False, na_rep="NA"))
    pd.testing.assert_frame_equal(spaced, read(long.to_csv(index=False)))


@pytest.mark.parametrize(
    "start", ["a,", '"a",', '"a,""b",', ",,,", '5" nail,', '"a' + ",1" * 150 + '\nb",']
)
def test_a_long_row_has_the_cells_that_the_csv_module_finds(start):
    lines = (start + ",".join(map(str, range(300))) + "\nnext,row").split("\n")
    expected = list(csv.reader(lines))
    rows = list(split_rows(None, lines, ","))
    assert [row.width for row in rows] == list(map(len, expected))
    assert [row.cells() for row in rows] == expected
