"""Imports point only downwards, as docs/architecture.md says."""

import ast
from pathlib import Path

import pytest

import diffstat

ROOT = Path(diffstat.__file__).parent
ARRAY_LAYERS = [
    "_ext",
    "solvers",
    "sample",
    "adjusted",
    "resampling",
    "estimators",
    "tuning",
    "diagnostics",
    "inference",
]


def imports(layer):
    for path in [*ROOT.glob(f"{layer}/**/*.py"), *ROOT.glob(f"{layer}.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield node.module or ""
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("layer", ARRAY_LAYERS)
def test_array_layers_know_no_labels_and_nothing_above_them(layer):
    allowed = ARRAY_LAYERS[: ARRAY_LAYERS.index(layer) + 1]
    modules = set(imports(layer))
    own = {name.split(".")[1] for name in modules if name.startswith("diffstat.")}
    assert {name for name in own if not name.startswith("_")} <= set(allowed)
    assert "pandas" not in modules
