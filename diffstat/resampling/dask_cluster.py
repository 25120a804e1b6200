"""What a Dask cluster needs beyond `joblib.Parallel`: data that outlive a worker.

joblib would scatter the data, and what is scattered dies with its worker. Here they are
the result of a task, which the scheduler can run again.
"""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import joblib

from diffstat._interrupt import stopped_by
from diffstat.resampling.parcel import Outcome, Parcel

dask: Any = import_module("dask")  # most of it has no annotations
distributed: Any = import_module("distributed")

_LARGEST = 4e9  # bytes in one of Dask's messages
_LARGE_GRAPH = "distributed.admin.large-graph-warning-threshold"


def worker_address() -> str | None:
    """The Dask worker that this thread belongs to, if any."""
    try:
        return distributed.get_worker().address
    except ValueError:
        return None


def client_behind_joblib(jobs: int) -> Any:
    """Dask's current client, if joblib sends its work to that cluster; else None."""
    try:
        client = distributed.get_client()
    except ValueError:
        return None
    (address,) = joblib.Parallel(jobs)([joblib.delayed(worker_address)()])
    return client if address in client.nthreads() else None


@contextmanager
def held_by_cluster(client: Any, parcel: Parcel) -> Iterator[Callable[[int], Any]]:
    """Send the parcel once, and give a function that makes joblib's call for a task."""
    if (size := parcel.packed.nbytes) > _LARGEST:
        raise ValueError(
            f"these data take {size / 1e9:.1f} GB, and Dask can send at most "
            f"{_LARGEST / 1e9:.0f} GB to its workers. Use threads."
        )
    name = f"diffstat-{uuid.uuid4().hex}"
    with dask.config.set({_LARGE_GRAPH: 2 * _LARGEST}):
        held = client.submit(Parcel, parcel.packed, key=name)
    wanted = distributed.Event(name)
    try:
        wanted.set()
        yield lambda k: joblib.delayed(_run_while_wanted)(held, name, k)
    finally:
        if client.status == "running":
            held.cancel()  # and with it every task that has not started
            wanted.clear()


def _run_while_wanted(parcel: Parcel, name: str, k: int) -> Outcome:
    with stopped_by(_Abandoned(name)):
        return parcel.run(k)


class _Abandoned(threading.Event):
    """Set once the caller has given up. It asks the scheduler once a second."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name, self.asked = name, time.monotonic()

    def is_set(self) -> bool:
        if time.monotonic() > self.asked + 1:
            self.asked = time.monotonic()
            if not distributed.Event(self.name).is_set():
                self.set()
        return super().is_set()


class ClusterBackend(joblib.ParallelBackendBase):  # type: ignore[misc]
    """joblib's Dask backend, which alone would wait for ever on a `KilledWorker`."""

    supports_retrieve_callback = True

    def __init__(self, backend: Any, client: Any) -> None:
        super().__init__(nesting_level=0)
        self.backend, self.client = backend, client
        self.start_call, self.stop_call = backend.start_call, backend.stop_call
        self.abort_everything = backend.abort_everything
        self.retrieve_result_callback = backend.retrieve_result_callback

    def effective_n_jobs(self, n_jobs: int) -> int:
        # With fewer than two, joblib would not wait for lost workers to be replaced.
        return max(sum(self.client.nthreads().values()), 2)

    def submit(self, func: Any, callback: Callable[[Any], object]) -> Future[Any]:
        future: Future[Any] = self.backend.submit(func, callback)
        future.add_done_callback(lambda f: f.exception() and callback(f.exception()))
        return future
