"""Compile the kernels in pyx/, once for each instruction set.

The wheel stays portable: diffstat._ext picks the best build that the processor runs.
For checks, DIFFSTAT_ONLY names the one build to compile, or "none", and
DIFFSTAT_SANITIZE=1 adds bounds checks and the sanitizers.
"""

import os
import shutil
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PLATFORM = sysconfig.get_platform()
if PLATFORM.startswith("win"):
    COMMON = ["/O2"]
    WIDE = {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
else:
    # The last two let loops with comparisons vectorise; neither changes a result.
    COMMON = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math"]
    AVX2 = ["-mavx2", "-mfma"]
    WIDE = {
        "avx2": AVX2,
        "avx512": [*AVX2, *(f"-mavx512{part}" for part in ("f", "vl", "bw", "dq"))],
    }
BUILDS = {"baseline": [], **(WIDE if PLATFORM.endswith(("x86_64", "amd64")) else {})}
if only := os.environ.get("DIFFSTAT_ONLY"):
    BUILDS = {} if only == "none" else {only: BUILDS[only]}

SANITIZE = os.environ.get("DIFFSTAT_SANITIZE") == "1"
LINK = ["-fsanitize=address,undefined,float-cast-overflow"] if SANITIZE else []
if SANITIZE:
    # Python's own flags include -fwrapv, which would hide overflows.
    COMMON += [*LINK, "-O1", "-g1", "-fno-wrapv", "-fno-sanitize-recover=all"]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": SANITIZE,
    "wraparound": False,
    "cdivision": True,
    "cpow": True,
    "initializedcheck": SANITIZE,
    "auto_pickle": False,
}
# Cython's code for memory views is compiled once, not into every module.
SHARED = "diffstat._ext._views"
FOLDER = Path("build/sanitize" if SANITIZE else "build")


def extension(name, source, flags=()):
    return Extension(
        name,
        [source.as_posix()],
        extra_compile_args=[*COMMON, *flags],
        extra_link_args=LINK,
    )


def variant(kernel, build):
    """Each build compiles its own copy of the C, as objects are named after it."""
    source = Path(kernel.sources[0])
    copy = FOLDER / build / source.name
    copy.parent.mkdir(exist_ok=True)
    shutil.copy2(source, copy)
    return extension(f"diffstat._ext.{build}.{source.stem}", copy, BUILDS[build])


sources = sorted(Path("pyx").glob("*.pyx")) if BUILDS else []
translated = cythonize(
    [extension(SHARED, Path("_views.c"))] * bool(sources)
    + [extension(f"diffstat._ext.{source.stem}", source) for source in sources],
    build_dir=FOLDER.as_posix(),
    include_path=["pyx"],
    compiler_directives=DIRECTIVES,
    shared_utility_qualified_name=SHARED,
)
modules = [module for module in translated if module.name == SHARED]
kernels = [module for module in translated if module.name != SHARED]
modules += [variant(kernel, build) for build in BUILDS for kernel in kernels]

setup(ext_modules=modules, options={"build_ext": {"parallel": os.cpu_count()}})
