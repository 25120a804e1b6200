"""One table per group, and variables in rows with a sample sheet."""

import pytest

from diffstat.reading import read_table

COUNTS = "gene,s2,s1,s3,s4\nHLA-A,20,10,30,40\nnan,2,1,3,4\n"
SHEET = "sample,arm,age,batch\ns1,a,31,x\ns2,b,45,x\ns3,a,52,y\ns4,c,28,y\n"


@pytest.fixture
def write(tmp_path):
    def write(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.csv").write_text(text)
        return [tmp_path / f"{name}.csv" for name in texts]

    return write


def test_files_are_aligned_by_name_and_labelled_in_order(write):
    paths = write(sick="x,y\n5,1.5\n3,2.5\n", healthy="y;x\n3,5;8\n4,5;6\n")
    frame = read_table(*paths)
    assert frame.to_dict("list") == {
        "group": ["sick", "sick", "healthy", "healthy"],
        "x": [5, 3, 8, 6],
        "y": [1.5, 2.5, 3.5, 4.5],
    }
    assert frame["group"].cat.categories.tolist() == ["sick", "healthy"]
    turned = read_table(paths, group="arm", levels=("healthy", "sick"))
    assert turned["arm"].cat.codes.tolist() == [1, 1, 0, 0]


def test_ids_that_restart_in_each_file(write):
    paths = write(
        pre=",n,who,x\n0,1,p,5\n1,2,q,3\n2,3,r,9\n",
        post="n,who,x\n1,r,4\n2,q,8\n3,p,2\n",
    )
    assert list(read_table(paths, keep=["n"])) == ["group", "n", "x"]
    assert read_table(paths, keep=["who"])["who"].tolist() == list("pqrrqp")


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("x,z\n1,2\n3,4\n", r"only .*a\.csv has 'y'; only .*b\.csv has 'z'"),
        ("x,y\n1,low\n3,low\n", r"b\.csv: column 'y' holds text"),
        ("x,y,group\n1,2,u\n3,4,v\n", "several labels"),
    ],
)
def test_files_that_do_not_fit(write, other, message):
    with pytest.raises(ValueError, match=message):
        read_table(write(a="x,y\n5,6\n7,8\n", b=other))


def test_same_file_twice(write):
    with pytest.raises(ValueError, match="rename"):
        read_table(write(a="x,y\n5,6\n7,8\n") * 2)


@pytest.mark.parametrize("corner", ["sample,", ",", ""])
@pytest.mark.parametrize("gene", ["gene,", ",", ""])
def test_samples_are_matched_by_name(write, corner, gene):
    data, sheet = write(
        data=COUNTS.replace("gene,", gene), sheet=SHEET.replace("sample,", corner)
    )
    frame = read_table(data, samples=sheet, group="arm", keep=["age"])
    assert list(frame) == ["arm", "age", "HLA-A", "nan"]
    assert frame.loc["s2"].tolist() == ["b", 45, 20, 2]
    assert frame["HLA-A"].to_dict() == {"s1": 10, "s2": 20, "s3": 30, "s4": 40}
    assert "'batch'" in frame.attrs["notes"][0]
    assert list(read_table(data, samples=sheet))[:3] == ["arm", "age", "batch"]


@pytest.mark.parametrize("header", [",arm", "arm", "Trial 3,\nsample,arm"])
def test_sheet_of_text_only(write, header):
    data, sheet = write(data=COUNTS, sheet=f"{header}\ns1,a\ns2,b\ns3,a\ns4,c\n")
    frame = read_table(data, samples=sheet, group="arm", levels=("c", "a"))
    assert frame["arm"].to_dict() == {"s1": "a", "s3": "a", "s4": "c"}


def test_unmatched_names_are_reported(write):
    data, sheet = write(data=COUNTS, sheet=SHEET.replace("s4", "s9"))
    frame = read_table(data, samples=sheet, group="arm")
    assert frame.index.tolist() == ["s1", "s2", "s3"]
    assert "'s9'" in frame.attrs["notes"][0] + frame.attrs["notes"][1]
    assert "'s4'" in frame.attrs["notes"][0] + frame.attrs["notes"][1]


def test_numeric_names(write):
    data, sheet = write(
        data="entrez,02,01\n7157,5.5,6\n672,7,8\n", sheet="id,arm\n01,a\n02,b\n"
    )
    frame = read_table(data, samples=sheet, group="arm")
    assert frame["7157"].to_dict() == {"01": 6, "02": 5.5}


@pytest.mark.parametrize(
    ("counts", "sheet", "message"),
    [
        (COUNTS.replace("s2", "s1"), SHEET, "more than one column is named 's1'"),
        (COUNTS + ",1,1,1,1\n", SHEET, "line 4: the variable has no name"),
        (COUNTS + "B2M,1,low,1,1\n", SHEET, "line 4: 'low' in column 's1'"),
        (COUNTS + "Total,22,11,33,44\n", SHEET, "line 4: 'Total'"),
        (COUNTS + "arm,1,1,1,1\n", SHEET, "'arm' is also a variable"),
        (COUNTS, SHEET + "s1,b,30,x\n", "line 6: sample 's1' is listed twice"),
        (COUNTS, SHEET.replace("\ns", "\nt"), "no column lists the samples"),
        (COUNTS, SHEET.replace("arm", "arms"), "did you mean 'arms'"),
    ],
)
def test_sheets_that_do_not_fit(write, counts, sheet, message):
    data, samples = write(data=counts, sheet=sheet)
    with pytest.raises(ValueError, match=message):
        read_table(data, samples=samples, group="arm")
