"""The modules compiled from pyx/, in the widest build that this processor runs."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

try:
    _FEATURES = import_module("numpy._core._multiarray_umath").__cpu_features__
except ImportError, AttributeError:  # the name is private; the baseline runs anywhere
    _FEATURES = {}

_NEEDS = {
    "avx512": ("AVX512F", "AVX512VL", "AVX512BW", "AVX512DQ"),
    "avx2": ("AVX2", "FMA3"),
    "baseline": (),
}

USABLE = [
    build
    for build, features in _NEEDS.items()
    if all(_FEATURES.get(feature) for feature in features)
    and find_spec(f"{__name__}.{build}.logistic")
]
if not USABLE:
    raise ImportError("diffstat is not compiled: run `pip install .` in its folder")

BUILD = os.environ.get("DIFFSTAT_KERNELS", USABLE[0])
if BUILD not in USABLE:
    raise ImportError(f"DIFFSTAT_KERNELS is {BUILD!r}; this machine runs {USABLE}")

__all__ = [
    "dtrace",
    "fused",
    "glasso",
    "logistic",
    "means",
    "network",
    "scores",
    "symmetric",
    "tally",
]

if TYPE_CHECKING:
    from . import (
        dtrace,
        fused,
        glasso,
        logistic,
        means,
        network,
        scores,
        symmetric,
        tally,
    )
else:
    globals().update(
        {name: import_module(f"{__name__}.{BUILD}.{name}") for name in __all__}
    )
