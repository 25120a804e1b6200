"""The vignettes print what they show. The paper's has its own tests."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "vignettes"
PAGES = sorted(path.name for path in FOLDER.glob("*.md") if path.name != "README.md")
FLAGS = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS


@pytest.mark.parametrize("name", PAGES)
def test_a_page_shows_its_real_output(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    # doctest would take a closing fence for output.
    text = re.sub(r"(?m)^```.*", "", (FOLDER / name).read_text(encoding="utf-8"))
    page = doctest.DocTestParser().get_doctest(text, {}, name, name, 0)
    outcome = doctest.DocTestRunner(verbose=False, optionflags=FLAGS).run(page)
    assert outcome.attempted
    assert not outcome.failed


def test_the_plugin_prints_what_its_docstring_shows():
    script = FOLDER / "writing_a_plugin.py"
    shown = script.read_text(encoding="utf-8").split('"""')[1].split("prints:")[1]
    # In a process of its own, so that its solvers are not left registered.
    printed = subprocess.check_output([sys.executable, script], text=True)
    assert doctest.OutputChecker().check_output(shown, printed, FLAGS), printed


def test_the_index_lists_every_vignette():
    index = (FOLDER / "README.md").read_text(encoding="utf-8")
    scripts = [path.name for path in FOLDER.glob("*.py")]
    assert set(re.findall(r"\]\((\w+\.\w+)\)", index)) == {*PAGES, *scripts}
