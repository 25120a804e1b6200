"""Check what an sdist and a wheel hold: python check_archives.py SDIST WHEEL."""

import sys
import tarfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def sources(*folders):
    """The files in these folders of the checkout, less what building leaves there."""
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    return {
        path.relative_to(ROOT).as_posix()
        for path in paths
        if path.is_file() and path.suffix not in (".pyc", ".so")
    }


def check_sdist(path):
    with tarfile.open(path) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    # The tests also read the docs, and run the vignettes and the example plugin.
    needed = sources("diffstat", "pyx", "tests", "docs", "vignettes", "benchmarks")
    needed |= {"examples/diffstat-admm/pyproject.toml", "LICENSE", "Makefile"}
    assert needed <= names, needed - names
    built = [name for name in names if name.endswith((".c", ".so", ".pyc"))]
    assert not built, built


def check_wheel(path):
    with zipfile.ZipFile(path) as archive:
        names = {name for name in archive.namelist() if not name.endswith("/")}
    metadata = {name for name in names if ".dist-info/" in name}
    compiled = {name for name in names if name.endswith(".so")}
    difference = (names - metadata - compiled) ^ sources("diffstat")
    assert not difference, difference
    assert any(name.endswith("/LICENSE") for name in metadata), metadata
    builds = ["baseline", "avx2", "avx512"] if "x86_64" in path else ["baseline"]
    expected = {"diffstat/_ext/_views"} | {
        f"diffstat/_ext/{build}/{source.stem}"
        for build in builds
        for source in (ROOT / "pyx").glob("*.pyx")
    }
    difference = {name.partition(".")[0] for name in compiled} ^ expected
    assert not difference, difference


if __name__ == "__main__":
    sdist, wheel = sys.argv[1:]
    check_sdist(sdist)
    check_wheel(wheel)
    print("The sdist and the wheel hold what they should.")
