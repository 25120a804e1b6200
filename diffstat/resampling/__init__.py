"""The one engine for folds, shuffles and subsamples, and the draws that it runs."""

from diffstat.resampling.draws import Permuter, Seed, as_entropy, folds, strata
from diffstat.resampling.engine import run_tasks, shared
from diffstat.resampling.process_wide import one_blas_thread

__all__ = [
    "Permuter",
    "Seed",
    "as_entropy",
    "folds",
    "one_blas_thread",
    "run_tasks",
    "shared",
    "strata",
]
