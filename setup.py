"""Compile the kernels in pyx/, once for each instruction set.

The wheel stays portable: diffstat._ext picks the best build that the processor runs.
"""

import os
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

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "cpow": True,
    "initializedcheck": False,
    "auto_pickle": False,
}


def extensions(build, flags):
    modules = [
        Extension(
            f"diffstat._ext.{build}.{source.stem}",
            [source.as_posix()],
            depends=[path.as_posix() for path in Path("pyx").glob("*.px[di]")],
            extra_compile_args=COMMON + flags,
        )
        for source in sorted(Path("pyx").glob("*.pyx"))
    ]
    return cythonize(
        modules,
        build_dir=f"build/{build}",
        include_path=["pyx"],
        compiler_directives=DIRECTIVES,
    )


setup(
    ext_modules=[module for item in BUILDS.items() for module in extensions(*item)],
    options={"build_ext": {"parallel": os.cpu_count()}},
)
