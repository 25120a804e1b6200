"""Plots, the HTML report and graph export."""

import base64
import pickle
import re
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from tables import MODELS, split, table

import diffstat as ds
from diffstat.cli import main

NAMES = ["<b>x</b>", "=A1", "a,b", "50%_x β2M", "$a$_$", "_基因"]


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def awkward():
    group, X = split(table())
    labels = group.map({"a": "$5$", "b": "_<i>"})
    return ds.DiffNetwork(labels, X.set_axis(NAMES, axis=1)).fit(n_permutations=39)


@pytest.fixture(scope="module")
def validated():
    return ds.DiffLogit(*split(table())).fit_regularized(alpha="cv", n_folds=3)


def edges(ax):
    return [c for c in ax.collections if isinstance(c, LineCollection)]


def keys(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def pictures(page):
    """Each picture's pieces of text."""
    return [
        list(ElementTree.fromstring(base64.b64decode(svg)).itertext())
        for svg in re.findall('base64,([^"]+)', page)
    ]


def test_a_plot_makes_its_own_figure_only_if_given_none(awkward, ax):
    pyplot.switch_backend("agg")
    assert awkward.plot_network(ax) is ax
    assert not pyplot.get_fignums()
    figure = awkward.plot_network().figure
    assert pyplot.get_fignums() == [figure.number]
    pyplot.close(figure)


def test_the_network_has_an_edge_for_each_pair_that_differs(awkward, ax):
    awkward.plot_network(ax)
    assert len(edges(ax)[0].get_segments()) == len(awkward.support) > 0


def test_both_networks_share_a_layout(awkward, ax):
    awkward.plot_networks(ax, max_edges=5)
    left, right = (np.array(lines.get_segments()) for lines in edges(ax))
    assert len(left) == 5
    assert np.ptp(right - left, axis=(0, 1)) == pytest.approx([0, 0], abs=1e-9)


def test_a_wide_network_is_cut_to_its_strongest_part_and_says_so(ax):
    results = ds.DiffNetwork(*split(table(p=200))).fit_regularized(threshold=0)
    results.plot_network(ax, max_edges=7)
    assert f"7 of {len(results.support)}" in ax.get_title()
    ax.clear()
    results.plot_heatmap(ax, max_variables=10)
    names = [text.get_text() for text in ax.get_yticklabels()]
    assert len(names) == 10
    assert set(results.params.abs().idxmax()) <= set(names)
    shown = np.asarray(ax.images[0].get_array())
    assert shown == pytest.approx(results.difference.loc[names, names].to_numpy())


def test_intervals_are_those_of_conf_int(ax):
    results = ds.DiffMeans(*split(table())).fit(n_permutations=99)
    results.plot_estimates(ax, standardize=False)
    names = [text.get_text() for text in ax.get_yticklabels()]
    assert names[0] == "x1"
    drawn = np.array(edges(ax)[0].get_segments())[:, :, 0]
    assert drawn == pytest.approx(results.conf_int().loc[names].to_numpy())


@pytest.mark.parametrize("model", [*MODELS[:2], "precision"])
def test_standardised_estimates_do_not_depend_on_units(model):
    group, X = split(table())

    def drawn(X):
        built = (
            ds.DiffNetwork(group, X, target=model)
            if model == "precision"
            else model(group, X)
        )
        ax = built.fit(n_permutations=39).plot_estimates(Figure().add_subplot())
        return np.concatenate([line.get_xdata() for line in ax.lines])

    assert drawn(X * 10.0 ** np.arange(6)) == pytest.approx(drawn(X), rel=1e-4)


def test_the_volcano_marks_the_support(awkward, ax):
    awkward.plot_volcano(ax, standardize=False)
    found = awkward.summary_frame().query("selected").sort_values("estimate")
    points = np.array(sorted(ax.collections[1].get_offsets().tolist()))
    assert points == pytest.approx(np.c_[found["estimate"], found["statistic"].abs()])


def test_the_path_passes_through_the_fit(validated, ax):
    pickle.loads(pickle.dumps(validated)).plot_path(ax)
    assert keys(ax)[0] == "x1"
    alphas, values = next(x for x in ax.lines if x.get_linewidth() == 2).get_data()
    expected = validated.params["x1"] * table()["x1"].std(ddof=0)
    assert values[alphas == validated.penalty] == pytest.approx([expected], rel=0.01)
    assert ax.figure.axes[1].lines[0].get_ydata() == pytest.approx(
        validated.tuning.criterion
    )


def test_without_the_rows_the_path_says_what_it_cannot_draw(validated, ax, tmp_path):
    validated.save(tmp_path / "saved")
    assert "needs the rows" in ds.load(tmp_path / "saved").plot_path(ax).get_title()
    validated.model.fit_regularized().save(tmp_path / "saved")
    results = ds.load(tmp_path / "saved")
    with pytest.raises(ValueError, match="fit the model again"):
        results.plot_path(ax)


def test_the_power_curve_reaches_80_percent_at_the_detectable_difference(awkward, ax):
    curve = awkward.plot_power(ax).lines[0].get_data()
    chance = np.interp(awkward.detectable_difference(), *curve)
    assert chance == pytest.approx(0.8, abs=0.01)


def test_learning_curves_show_every_route_and_baseline(ax):
    comparison = ds.compare("group ~ .", table(), alpha="theory", n_folds=3)
    comparison.plot_learning_curves(ax, measure="log_loss")
    rows = comparison.learning_curve.query("measure == 'log_loss'")
    assert set(keys(ax)) == set(rows["route"])
    first = rows[rows["route"] == keys(ax)[0]]
    assert list(ax.lines[0].get_ydata()) == list(first["estimate"])


def test_an_empty_support_is_put_in_words(ax):
    results = ds.DiffNetwork(*split(table())).fit_regularized(alpha=0.99)
    assert "No difference was found" in results.plot_network(ax).texts[0].get_text()
    assert "Nothing was selected" in results.to_html()
    assert results.to_networkx().number_of_edges() == 0


def test_what_cannot_be_drawn_is_refused(awkward, validated):
    for call, message in [
        (validated.plot_network, "only a network"),
        (validated.to_networkx, "only a network"),
        (validated.plot_volcano, "needs p-values"),
        (awkward.plot_path, "only a penalised fit"),
        (lambda: awkward.plot_network(max_edges=0), "max_edges"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_the_page_is_self_contained_and_keeps_names_as_text(awkward):
    page = awkward.to_html(max_rows=4)
    parts = ["pairs differ", *(f"<h2>{h}" for h in ("Plots", "Table", "Diag", "Meth"))]
    assert sorted(parts, key=page.index) == parts
    assert "<b>" not in page
    assert "<i>" not in page
    assert "_&lt;i&gt;" in page
    assert not re.search(r'href=|src="(?!data:)|https?:', page)
    assert str(Path(ds.__file__).parent) not in page
    assert page.split("<table")[1].count("<tr") == 1 + 4
    assert max(rows.count("<tr") for rows in page.split("<table")) == 1 + 4
    assert "4 of 15" in page
    assert "39 permutations" in page
    network, _, heatmap, *_ = pictures(page)
    assert {*NAMES, "higher in $5$", "higher in _<i>"} <= set(network)
    assert set(NAMES) <= set(heatmap)


def test_the_methods_state_each_fit_and_its_settings(validated):
    page = validated.to_html()
    assert "chosen by cross-validation" in page
    assert "n_folds = 3" in page
    assert f"diffstat {ds.__version__}" in page
    assert any("Penalty path" in texts for texts in pictures(page))
    model = ds.DiffMeans(*split(table()))
    page = model.stability_selection(n_subsamples=10, rng=7).to_html()
    assert "75% of 10 half-samples" in page
    assert "random steps was 7." in page
    assert model.fit_regularized(rng=np.random.default_rng(1)).seed is None


def test_a_failed_report_leaves_the_old_one(awkward, tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(ValueError, match="max_rows"):
        awkward.to_html(path, max_rows=0)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_graphml_gives_back_the_names_and_the_table(awkward, tmp_path):
    awkward.to_graphml(tmp_path / "network.graphml")
    found = awkward.summary_frame().query("selected").drop(columns="selected")
    for graph in nx.read_graphml(tmp_path / "network.graphml"), awkward.to_networkx():
        assert list(graph) == NAMES
        assert graph.number_of_edges() == len(found)
        assert dict(graph.degree) == dict(graph.nodes(data="changed_edges"))
        for pair, row in found.iterrows():
            assert graph.edges[pair] == row.to_dict()


def test_the_command_checks_its_paths_and_then_writes_both(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    table().to_csv("study.csv", index=False)
    command = ["network", str(tmp_path / "study.csv"), "--permutations", "39"]
    for option, path, message in [
        ("--report", "absent/r.html", "cannot write"),
        ("--graphml", "study.csv", "is an input"),
    ]:
        with pytest.raises(SystemExit):
            main([*command, option, path])
        assert message in capsys.readouterr().err
    main([*command, "--report", "r.html", "--graphml", "g.graphml"])
    assert nx.read_graphml("g.graphml").has_edge("x5", "x6")
    page = Path("r.html").read_text(encoding="utf-8")
    assert "x5 -- x6" in page
    assert str(tmp_path) not in page


def test_coded_groups_are_named_with_their_column():
    group, X = split(table())
    page = ds.DiffNetwork((group == "b").astype(int).rename("sick"), X).fit().to_html()
    assert {"higher in sick = 1", "higher in sick = 0"} <= set(pictures(page)[0])
    assert "We compared sick = 1 (n = 70)" in page
