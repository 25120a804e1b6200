"""The one engine for folds, shuffles and subsamples."""

from diffstat.resampling.engine import Seed, as_entropy, run_tasks
from diffstat.resampling.process_wide import one_blas_thread

__all__ = ["Seed", "as_entropy", "one_blas_thread", "run_tasks"]
