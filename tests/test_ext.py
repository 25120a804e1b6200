"""The stubs of the compiled modules, and the choice among their builds."""

import ast
import inspect
import platform
import subprocess
import sys
from enum import Enum
from pathlib import Path

import pytest

from diffstat import _ext


def declared(body):
    """A stub's public names, with their statements."""
    named = {}
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            named[node.name] = node
        elif isinstance(node, ast.AnnAssign):
            named[node.target.id] = node
        elif isinstance(node, ast.Assign):
            named[node.targets[0].id] = node
    return {name: node for name, node in named.items() if not name.startswith("_")}


def public(owner):
    if isinstance(owner, type) and issubclass(owner, Enum):
        return set(owner.__members__)
    return {name for name in vars(owner) if not name.startswith("_")}


def compare(node, compiled):
    if isinstance(node, ast.ClassDef):
        members = declared(node.body)
        assert set(members) == public(compiled), node.name
        for name, member in members.items():
            compare(member, getattr(compiled, name))
    elif isinstance(node, ast.FunctionDef) and not node.decorator_list:
        names = [argument.arg for argument in node.args.args]
        # A function of fused types has a version for each.
        for version in getattr(compiled, "__signatures__", {"": compiled}).values():
            assert names == list(inspect.signature(version).parameters), node.name


@pytest.mark.parametrize("name", _ext.__all__)
def test_stub_matches_its_module(name):
    module = getattr(_ext, name)
    stub = Path(_ext.__file__).with_name(f"{name}.pyi").read_text(encoding="utf-8")
    members = declared(ast.parse(stub).body)
    for member, node in members.items():
        compare(node, getattr(module, member))
    # What is left are imports, and classes that only compiled code can use.
    for member in public(module) - set(members):
        found = getattr(module, member)
        if getattr(found, "__module__", None) == module.__name__:
            assert isinstance(found, type | Enum), member
            assert isinstance(found, Enum) or not public(found), member


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="reads /proc"
)
def test_numpy_still_reports_the_processor_features():
    """Its name for them is private; losing it would only slow diffstat, unnoticed."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    for feature in (*_ext._NEEDS["avx512"], *_ext._NEEDS["avx2"]):
        assert _ext._FEATURES[feature] == (feature.lower().rstrip("3") in flags)


def test_the_baseline_serves_if_numpy_does_not_report_them(monkeypatch):
    monkeypatch.delenv("DIFFSTAT_KERNELS", raising=False)
    code = (
        "import numpy, scipy.linalg; "
        "del numpy._core._multiarray_umath.__cpu_features__; "
        "from diffstat._ext import BUILD; print(BUILD)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], timeout=60)
    assert printed.strip() == b"baseline"
