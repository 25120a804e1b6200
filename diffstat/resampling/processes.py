"""Run numbered tasks in other processes, through joblib: on loky, or on Dask."""

import sys
from collections.abc import Callable, Generator
from contextlib import ExitStack
from functools import partial
from typing import Any

from joblib import Parallel, delayed

from diffstat.resampling.parcel import Parcel, received

_CHUNK = 8  # tasks for each worker in one call of joblib


def on_processes[T](
    run: Callable[[int], T], count: int, jobs: int, backend: Any
) -> Generator[T]:
    """Yield ``run(k)`` in order."""
    client = None
    if "distributed" in sys.modules:  # Dask is optional, and slow to import
        from diffstat.resampling import dask_cluster

        if dask_cluster.worker_address():
            # The caller's own loop, such as a simulation, is what fills the cluster.
            yield from map(run, range(count))
            return
        client = dask_cluster.client_behind_joblib(jobs)
    parcel, done = Parcel.of(run), 0
    with ExitStack() as stack:
        if client:
            backend = dask_cluster.ClusterBackend(backend, client)
            call = stack.enter_context(dask_cluster.held_by_cluster(client, parcel))
            # Dask spreads tasks that need the same data only if it sees many at once.
            parallel = Parallel(jobs, backend, batch_size=1, pre_dispatch="all")
        else:
            call = partial(delayed(Parcel.run), parcel)
            parallel = Parallel(jobs, backend)
        stack.enter_context(parallel)
        # joblib never waits for the consumer, so it is given a chunk at a time.
        while done < count:
            chunk = range(done, count)[: _CHUNK * backend.effective_n_jobs(jobs)]
            yield from map(received, parallel(map(call, chunk)))
            done = chunk.stop
