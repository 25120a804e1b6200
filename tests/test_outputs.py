"""Results reach pipes, narrow encodings and other programs whole."""

import base64
import io
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import diffstat as ds
from diffstat.cli import main

NAME = "TNF-\N{GREEK SMALL LETTER ALPHA}"
posix = pytest.mark.skipif(os.name != "posix", reason="needs named pipes and /dev/fd")


@pytest.fixture(scope="module")
def data():
    X, y = np.random.default_rng(0).standard_normal((80, 3)), np.arange(80) % 2
    X[:, 0] += y * (3 + 3 * X[:, 1])
    return pd.DataFrame(X, columns=[NAME, "v", "w"]).assign(group=y)


@pytest.fixture(scope="module")
def study(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "study.csv"
    data.to_csv(path, index=False)
    return str(path)


@pytest.fixture(scope="module")
def network(data):
    return ds.DiffNetwork.from_formula("group ~ .", data).fit(n_permutations=99)


def printed_in_cp1252(arguments, monkeypatch, terminal=False):
    stdout = io.TextIOWrapper(io.BytesIO(), "cp1252")
    stdout.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stdout", stdout)
    main(arguments)
    return stdout.buffer.getvalue().decode("cp1252" if terminal else "utf-8")


@pytest.mark.parametrize("style", ["text", "csv", "json"])
def test_a_name_outside_the_encoding_is_printed(style, study, monkeypatch):
    text = printed_in_cp1252(["means", study, "--format", style], monkeypatch)
    assert NAME in (json.loads(text)[0].values() if style == "json" else text)


def test_a_terminal_escapes_what_it_cannot_show(study, monkeypatch):
    assert r"TNF-\u03b1" in printed_in_cp1252(["means", study], monkeypatch, True)


@posix
@pytest.mark.parametrize("option", ["--out", "--save", "--report", "--graphml"])
def test_a_named_pipe_is_written_through(option, study, tmp_path):
    pipe, copy = tmp_path / "pipe", tmp_path / "copy"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(reader, True)
    # With a writer of its own, the test ends even if the command never opens the pipe.
    with open(reader, "rb") as source, ThreadPoolExecutor() as pool, open(pipe, "wb"):
        received = pool.submit(source.read)
        main(["network", study, "--permutations", "99", option, str(pipe)])
    copy.write_bytes(received.result())
    assert pipe.is_fifo()
    if option == "--out":
        assert pd.read_csv(copy).iloc[0, :2].tolist() == [NAME, "v"]
    elif option == "--save":
        assert ds.load(copy).params.index[0] == (NAME, "v")
    elif option == "--graphml":
        assert nx.read_graphml(copy).has_edge(NAME, "v")
    else:
        assert copy.read_text("utf-8").rstrip().endswith("</html>")


@posix
def test_a_redirected_output_keeps_what_it_has(study, tmp_path):
    log, link = tmp_path / "log", tmp_path / "stdout"
    log.write_text("earlier\n")
    link.symlink_to("/dev/fd/1")  # as /dev/stdout is, but ours to risk
    with log.open("ab") as stdout:
        command = [sys.executable, "-m", "diffstat", "means", study, "--out", link]
        subprocess.run(command, stdout=stdout, check=True, timeout=60)
    lines = log.read_text("utf-8").splitlines()
    assert lines[0] == "earlier"
    assert lines[2].startswith(f"{NAME},")
    assert any("Differences in means" in line for line in lines[5:])


def test_the_report_ignores_the_users_plot_settings(network, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"svg.image_inline": False, "text.usetex": True, "figure.facecolor": "k"}
    with matplotlib.rc_context(settings):
        page = network.to_html()
        assert {key: matplotlib.rcParams[key] for key in settings} == settings
    assert page == network.to_html()
    pictures = map(base64.b64decode, re.findall(r"base64,([\w+/=]+)", page))
    assert any(b"data:image/png" in picture for picture in pictures)
    assert not list(tmp_path.iterdir())


def test_graphml_starts_with_the_graphs_own_data(network, tmp_path):
    network.to_graphml(tmp_path / "graph")
    graph = ElementTree.parse(tmp_path / "graph").find("{*}graph")
    tags = [child.tag.partition("}")[2] for child in graph]
    assert tags == 2 * ["data"] + 3 * ["node"] + max(len(tags) - 5, 1) * ["edge"]


def test_latex_spells_out_symbols_and_leaves_scripts_to_the_engine(data):
    name = "Белок CO₂ ≥ 10⁻³\x01e\N{COMBINING ACUTE ACCENT}"
    model = ds.DiffMeans(data["group"], data[NAME].rename(name))
    assert (
        r"Белок CO\ensuremath{{}_2} \ensuremath{\geq} "
        r"10\ensuremath{{}^-}\ensuremath{{}^3} é"
    ) in model.fit().summary().as_latex()
