"""The modules compiled from pyx/, in the widest build that this processor runs."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from numpy._core._multiarray_umath import (  # type: ignore[import-not-found]
    __cpu_features__,
)

_NEEDS = {
    "avx512": ("AVX512F", "AVX512VL", "AVX512BW", "AVX512DQ"),
    "avx2": ("AVX2", "FMA3"),
    "baseline": (),
}

USABLE = [
    build
    for build, features in _NEEDS.items()
    if all(__cpu_features__.get(feature) for feature in features)
    and find_spec(f"{__name__}.{build}.logistic")
]
if not USABLE:
    raise ImportError("diffstat is not compiled: run `pip install .` in its folder")

BUILD = os.environ.get("DIFFSTAT_KERNELS", USABLE[0])
if BUILD not in USABLE:
    raise ImportError(f"DIFFSTAT_KERNELS is {BUILD!r}; this machine runs {USABLE}")

if TYPE_CHECKING:
    from . import (
        dtrace,
        fused,
        glasso_blocks,
        glasso_gap,
        glasso_sweep,
        latent,
        logistic,
        means,
    )
else:
    dtrace = import_module(f"{__name__}.{BUILD}.dtrace")
    fused = import_module(f"{__name__}.{BUILD}.fused")
    glasso_blocks = import_module(f"{__name__}.{BUILD}.glasso_blocks")
    glasso_gap = import_module(f"{__name__}.{BUILD}.glasso_gap")
    glasso_sweep = import_module(f"{__name__}.{BUILD}.glasso_sweep")
    latent = import_module(f"{__name__}.{BUILD}.latent")
    logistic = import_module(f"{__name__}.{BUILD}.logistic")
    means = import_module(f"{__name__}.{BUILD}.means")

__all__ = [
    "dtrace",
    "fused",
    "glasso_blocks",
    "glasso_gap",
    "glasso_sweep",
    "latent",
    "logistic",
    "means",
]
