"""The manual says what the product does."""

import inspect
import re
from pathlib import Path

import pytest

import diffstat as ds

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("vignettes/*.md")]
README, API = (
    (ROOT / name).read_text("utf-8") for name in ("README.md", "docs/api.md")
)


@pytest.fixture(scope="module")
def example():
    """The names that the README's example defines."""
    names = {}
    exec(re.search(r"```python\n(.*?)```", README, re.DOTALL)[1], names)
    return names


def test_readme_shows_real_output(example):
    shown = re.search(r"```text\n(.*?)```", README, re.DOTALL)[1]
    summary = str(example["results"].summary())
    for line in shown.splitlines():
        assert line.strip() in summary


def test_api_page_has_the_real_signatures(example):
    names = example | {"model": example["results"].model}
    calls = re.findall(r"`((?:ds|model|results)\.[\w.]+)(\(.*?\))`", API)
    for name, shown in calls:
        parameters = inspect.signature(eval(name, names)).parameters.values()
        bare = [
            parameter.replace(annotation=parameter.empty) for parameter in parameters
        ]
        assert shown == str(inspect.Signature(bare)), name


def test_api_page_is_complete(example):
    names = [*ds.__all__, *dir(example["results"])]
    assert [n for n in names if n[0] != "_" and not re.search(rf"\b{n}\b", API)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            slugs = [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ]
            assert anchor in slugs, link


def test_readme_lists_every_page():
    assert [
        p.name for p in ROOT.glob("docs/*.md") if f"docs/{p.name}" not in README
    ] == []
