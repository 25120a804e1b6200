"""Imports point only downwards, in the order of the table in docs/architecture.md."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

import networkx as nx

import diffstat

ROOT = Path(diffstat.__file__).parent
PAGE = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text("utf-8")
TABLE = re.search(r"^\| Layer \|.*?\n\n", PAGE, re.MULTILINE | re.DOTALL)[0]


def layers_in(table):
    cells = " ".join(row.split("|")[1] for row in table.splitlines() if "|" in row)
    paths = re.findall(r"`(.+?)`", cells)
    return [path.removesuffix(".py").strip("/").replace("/", ".") for path in paths]


LAYERS = layers_in(TABLE)
ARRAY_LAYERS = layers_in(TABLE.partition("arrays only")[2])


class Import(NamedTuple):
    source: str
    target: str  # with the name that is imported, which may be a module's


def name_of(path):
    parts = path.relative_to(ROOT.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


def layer_of(name):
    """The most specific entry of the table that holds a module, if any does."""
    holding = [layer for layer in LAYERS if f"{name}.".startswith(f"diffstat.{layer}.")]
    return max(holding, key=len, default=None)


def imports_in(path):
    """All of them, also those inside functions and under TYPE_CHECKING."""
    tree = ast.parse(path.read_text("utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = ""
            if isinstance(node, ast.ImportFrom):
                module = "." * node.level + (node.module or "")
                prefix = resolve_name(module, name_of(path.with_stem("__init__"))) + "."
            for alias in node.names:
                yield Import(name_of(path), prefix + alias.name)


FILES = [path for path in ROOT.rglob("*.py") if path != ROOT / "__init__.py"]
IMPORTS = [found for path in FILES for found in imports_in(path)]
OWN = [found for found in IMPORTS if found.target.split(".")[0] == "diffstat"]


def importers_of(library):
    return {i.source for i in IMPORTS if i.target.split(".")[0] == library}


def test_the_table_lists_every_module_and_nothing_else():
    assert [path for path in FILES if layer_of(name_of(path)) is None] == []
    assert sorted({layer_of(name_of(path)) for path in FILES}) == sorted(LAYERS)


def test_imports_point_downwards():
    upward = [
        found
        for found in OWN
        if layer_of(found.target) in LAYERS[: LAYERS.index(layer_of(found.source))]
    ]
    assert upward == []


def test_there_is_no_import_circle():
    paths = list(ROOT.rglob("*.py"))
    modules = set(map(name_of, paths))

    def module_of(name):
        return name if name in modules else module_of(name.rpartition(".")[0])

    graph = nx.DiGraph(
        (found.source, module_of(found.target))
        for path in paths
        for found in imports_in(path)
        if found.target.split(".")[0] == "diffstat"
    )
    assert graph.has_edge("diffstat.results.showing", "diffstat.report.page")
    assert [c for c in nx.strongly_connected_components(graph) if len(c) > 1] == []


def test_only_the_command_line_goes_through_the_public_namespace():
    assert {layer_of(i.source) for i in OWN if layer_of(i.target) is None} == {"cli"}


def private_attributes(path):
    """Each ``owner._name`` in a file, as the owner's code and the name."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
            yield ast.unparse(node.value), node.attr


def test_only_their_own_classes_read_private_parts_of_models_and_results():
    owners = {"models", "results", "record", "comparison"}
    inside = {"self", "cls", "super()"}
    private = {
        name
        for path in FILES
        if layer_of(name_of(path)) in owners
        for owner, name in private_attributes(path)
        if owner in inside
    }
    assert {"_plan", "_inference", "_default_method"} <= private
    assert [
        f"{name_of(path)}: {owner}.{name}"
        for path in FILES
        for owner, name in private_attributes(path)
        if owner not in inside
        and (name in private or re.search("results|model|diagnostics", owner))
    ] == []


def test_private_names_stay_in_their_package():
    def package(name):
        return name.split(".")[1]

    private = re.compile(r"\._(?!_version__)")
    crossing = [i for i in OWN if private.search(i.target.removeprefix("diffstat."))]
    assert [i for i in crossing if package(i.source) != package(i.target)] == []


def test_the_array_layers_know_no_labels():
    assert "solvers" in ARRAY_LAYERS
    assert not set(map(layer_of, importers_of("pandas"))) & set(ARRAY_LAYERS)


def test_only_one_module_knows_formulaic():
    assert importers_of("formulaic") == {"diffstat.formula._formulaic"}


def test_a_fit_to_arrays_loads_no_heavy_library():
    code = (
        "import sys, diffstat as ds;"
        "ds.DiffMeans([0, 0, 0, 1, 1, 1], [1.0, 2, 4, 3, 7, 9]).fit().summary_frame();"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = {
        "formulaic",
        "statsmodels",
        "matplotlib",
        "networkx",
        "distributed",
        "cattrs",
    }
    assert not heavy & set(loaded)
