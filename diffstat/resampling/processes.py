"""Run numbered tasks on a joblib backend of processes, such as loky."""

from collections.abc import Callable, Generator
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed

from diffstat.resampling.parcel import Outcome, Parcel, pack, received

T = TypeVar("T")


def on_processes(run: Callable[[int], T], count: int, jobs: int) -> Generator[T]:
    """Yield ``run(k)`` in order."""
    # joblib shares a large array through one mapped file.
    packed = np.frombuffer(pack(run), np.uint8)
    with Parallel(jobs) as parallel:
        # joblib never waits for the consumer, so it is given a few tasks at a time.
        for start in range(0, count, 4 * jobs):
            part = range(start, min(start + 4 * jobs, count))
            yield from map(received, parallel(delayed(_run)(packed, k) for k in part))


def _run(packed: Any, k: int) -> Outcome:
    return Parcel(packed)(k)
