"""A formula on the command line can call only the listed transforms."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from saved.make import study

from diffstat.formula._expressions import FUNCTIONS
from diffstat.formula.design import build_design, check_formula

DATA = study(30).assign(**{"HLA-A": lambda d: d.b, "leaf.size": lambda d: d.b})


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("log(b)", np.log(DATA.b)),
        ("np.log1p(`HLA-A`)", np.log1p(DATA.b)),
        ("sqrt(leaf.size)", np.sqrt(DATA.b)),
        ("abs(-Q('a'))", DATA.a.abs()),
        ("{a ** 2 / 3 - np.pi % 2}", DATA.a**2 / 3 - np.pi % 2),
        ("I((a > 0) & ~(site == 'west'))", (DATA.a > 0) & (DATA.site != "west")),
        ("center(a)", DATA.a - DATA.a.mean()),
        ("scale(a, ddof=0)", (DATA.a - DATA.a.mean()) / DATA.a.std(ddof=0)),
        ("C(site, Treatment('south'))", DATA.site == "north"),
    ],
)
def test_listed_transforms(term, expected):
    check_formula(f"arm ~ {term}", DATA)
    np.testing.assert_allclose(
        build_design(f"arm ~ {term}", DATA).exog.iloc[:, 0], expected.astype(float)
    )


@pytest.mark.parametrize(
    "term",
    [
        "print(a)",
        "__import__('math')",
        "eval('a')",
        "I(a.values)",
        "I(a.__class__)",
        "I(math.sin(a))",
        "np.cumsum(a)",
        "np.log.outer(a, a)",
        "I(a[0])",
        "I((lambda: a)())",
        "I([v for v in a])",
        "I((v := a))",
        "I(f'{a}')",
        "I(a if c else d)",
        "C(a, print)",
        "log(*a)",
        "log(a, **c)",
        "scale(a, _state=1)",
        "Q('a' + '')",
        "I(a)(a)",
        "\uff50rint(a)",  # Python reads the full-width letter as a p.
    ],
)
@pytest.mark.parametrize(
    "formula", ["arm ~ {}", "{} ~ b", "arm ~ . - {}", "arm ~ b | {}"]
)
def test_anything_else_is_refused(formula, term):
    with pytest.raises(ValueError, match=r"only these transforms: Q, C, I.*log1p"):
        check_formula(formula.format(term), DATA)


def test_a_column_does_not_lend_its_name_to_a_function():
    with pytest.raises(ValueError, match="only these transforms"):
        check_formula("arm ~ print(a)", DATA.assign(print=1))


def test_text_stays_text_inside_a_learning_transform(capsys):
    level = '"+str(print(1))+"'
    data = DATA.assign(site=DATA.site.replace("west", level))
    found = build_design(f"arm ~ center(site == {level!r})", data).exog.iloc[:, 0]
    west = DATA.site == "west"
    np.testing.assert_allclose(found, west - west.mean())
    assert capsys.readouterr().out == ""


def test_library_formulas_stay_code():
    found = build_design("arm ~ sqrt(b.clip(1, 2))", DATA).exog.iloc[:, 0]
    np.testing.assert_allclose(found, np.sqrt(DATA.b.clip(1, 2)))


def test_the_command_refuses_before_evaluating(tmp_path):
    DATA.to_csv(tmp_path / "study.csv", index=False)
    command = ["means", "study.csv", "--formula", "arm ~ I(a.to_csv('ran'))"]
    run = subprocess.run(
        [sys.executable, "-m", "diffstat", *command],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1
    assert "only these transforms" in run.stderr
    assert not (tmp_path / "ran").exists()


def test_the_list_is_documented():
    page = (Path(__file__).parents[1] / "docs" / "command-line.md").read_text("utf-8")
    assert [n for n in FUNCTIONS if f"`{n.removeprefix('np.')}`" not in page] == []
