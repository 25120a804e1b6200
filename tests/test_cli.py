"""The commands, as a user runs them."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from tables import MODELS, split, table

import diffstat as ds
from diffstat.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command beside study.csv; return its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    table().to_csv("study.csv", index=False)

    def run(*arguments):
        try:
            main(
                [word for part in arguments[:1] for word in part.split()]
                + list(arguments[1:])
            )
        except SystemExit as stop:
            return stop.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run


def test_the_demo_prints_partial_correlations_that_differ(run):
    status, out, _ = run("network --example wdbc")
    assert status == 0
    assert "of 435 pairs differ" in out
    assert "mean concavity -- worst concavity" in out


@pytest.mark.parametrize(
    ("name", "model"), list(zip(["means", "logit", "network"], MODELS, strict=True))
)
def test_commands_write_the_librarys_table(run, name, model):
    assert run(f"{name} study.csv --out table.csv")[0] == 0
    written, expected = (
        pd.read_csv("table.csv"),
        model(*split(table())).fit().summary_frame(),
    )
    for column in ("estimate", "pvalue", "qvalue"):
        np.testing.assert_allclose(written[column], expected[column], atol=1e-9)
    _, out, _ = run(f"{name} study.csv --alpha 0.1 --format json")
    assert [row["estimate"] for row in json.loads(out)] == pytest.approx(
        list(model(*split(table())).fit_regularized(alpha=0.1).params)
    )


def test_options_and_a_formula_say_the_same(run):
    data = table().rename(columns={"group": "arm", "x3": "age at entry"})
    data.assign(id=[f"s{k}" for k in range(150)]).to_csv("study.csv", index=False)
    by_options = run(
        "means study.csv --group arm --levels b,a --drop x2 --adjust", "age at entry"
    )
    by_formula = run(
        "means study.csv --levels b,a --formula", "arm ~ . - x2 - id | `age at entry`"
    )
    assert by_options[1] == by_formula[1]
    assert "a minus b" in by_options[1]
    assert "left out as row numbers or IDs: 'id'" in by_options[2]


def test_names_stay_text_in_a_spreadsheet(run):
    table().rename(columns={"x1": "=A1", "x2": "a,b"}).to_csv("study.csv", index=False)
    run("means study.csv --out table.csv")
    assert list(pd.read_csv("table.csv")["variable"][:2]) == ["'=A1", "a,b"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("means", "data file or --example"),
        ("means absent.csv", "absent.csv"),
        ("means study.csv --group grop", "did you mean 'group'"),
        ("means study.csv --drop x9", "no column 'x9'"),
        ("means study.csv --alpha big", "--alpha must be"),
        ("means study.csv --alpha cv --fdr 0.1", "no tests"),
        ("means study.csv --method glasso", "threshold"),
        ("means study.csv --out study.csv", "is an input"),
        ("means study.csv --out absent/table.csv", "cannot write"),
        ("power --model means", "pilot data or --variables"),
    ],
)
def test_errors_are_one_line(run, command, message):
    status, out, err = run(command)
    assert status != 0
    assert not out
    assert message in err
    assert err.count("\n") == 1


def test_power_from_a_pilot_or_a_design(run):
    assert (
        "needs groups of 64 and 64" in run("power --model means -p 1 --effect 0.5")[1]
    )
    size = ds.DiffMeans(*split(table())).fit().detectable_difference(variable="x2")
    assert f"{size:.3g} in x2" in run("power study.csv --model means --variable x2")[1]


@pytest.mark.parametrize("command", ["", "network", "power"])
def test_help_does_not_import_numpy(command):
    arguments = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "diffstat",
        *command.split(),
        "--help",
    ]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "Examples:" in done.stdout
    assert "numpy" not in done.stderr


def test_every_text_column_is_named_at_once(run):
    table().assign(site=["n", "s"] * 75, hand=["l", "r", "r"] * 50).to_csv("text.csv")
    status, _, err = run("means text.csv")
    assert status == 1
    assert "not numeric: 'site', 'hand'" in err
    assert "site[T.s]" in run("means text.csv --format csv --formula", "group ~ .")[1]


def test_an_id_that_repeats_is_the_unit(run):
    data = table((20, 20))
    data.assign(ID=[*range(20)] * 2).to_csv("paired.csv")
    assert "took 'ID' as the unit (--pairs)" in run("means paired.csv")[2]
    assert "'ID'" not in run("means paired.csv --pairs ID")[2]
    data.assign(ID=np.arange(40) // 2).to_csv("visits.csv")
    assert "took 'ID' as the unit (--clusters)" in run("means visits.csv")[2]
    data.assign(ID=range(40)).to_csv("once.csv")
    assert "repeats" not in run("means once.csv")[2]
