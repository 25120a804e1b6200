"""Fixtures for the tests of files: write a table, run a command, read its answer."""

import io
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from diffstat.cli import main

INPUTS = Path(__file__).with_name("inputs")


class Answer(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), index_col=0)

    @property
    def found(self):
        return self.table.index[self.table["selected"]].tolist()

    @property
    def text(self):
        return " ".join(self.out.split())


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in a folder that holds tests/inputs; by default for its table."""
    shutil.copytree(INPUTS, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(command, style="csv"):
        try:
            main([*shlex.split(command), "--format", style])
        except SystemExit as stop:
            return Answer(stop.code, *capsys.readouterr())
        return Answer(0, *capsys.readouterr())

    return run


def study(n=8, seed=1):
    """Groups ctl and trt, where only `a` differs."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(20, 1, (2 * n, 3)).round(2), columns=list("abc"))
    frame.loc[n:, "a"] += 6
    return frame.round(2).assign(group=np.repeat(["ctl", "trt"], n))


def differences(frame, group="group", levels=("ctl", "trt")):
    means = frame.groupby(group).mean(numeric_only=True)
    return means.loc[levels[1]] - means.loc[levels[0]]


def assert_estimates(answer, expected):
    """The command analysed just these variables, and found these differences."""
    estimates = answer.table["estimate"].to_dict()
    assert estimates == pytest.approx(dict(expected), abs=1e-6)


def assert_refused(answer, *words):
    assert answer.status == 1
    assert not answer.out
    for word in words:
        assert word in answer.err
