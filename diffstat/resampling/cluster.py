"""Run numbered tasks on the Dask cluster that joblib's backend names.

`joblib.Parallel` would send a closure's data with every batch, or else scatter them,
and what is scattered dies with its worker. So the tasks go straight to the backend's
client, and the data go as a worker plugin: the scheduler keeps it, and gives it once to
each worker, including those that join later.
"""

import contextlib
import threading
import uuid
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Any, TypeVar

from distributed import Future, SchedulerPlugin, WorkerPlugin, get_worker

from diffstat._interrupt import stopped_by
from diffstat.resampling.parcel import Outcome, Parcel, pack, received
from diffstat.resampling.threads import in_order, on_threads

T = TypeVar("T")

_LARGEST = 4e9  # bytes in one of Dask's messages


def on_cluster(run: Callable[[int], T], count: int, backend: Any) -> Generator[T]:
    """Yield ``run(k)`` in order, from all of the cluster's threads."""
    if _on_a_worker():
        # The caller's own loop, such as a simulation, is what fills the cluster.
        yield from on_threads(run, count, 1)
        return
    client = backend.client

    def submit(k: int) -> Any:
        return client.submit(_run, name, k, key=f"{name}-{k}", **backend.submit_kwargs)

    def ahead() -> int:
        return 4 * max(sum(client.nthreads().values()), 1)  # workers come and go

    with (
        _delivered(backend, run) as name,
        contextlib.closing(in_order(submit, Future.release, count, ahead)) as outcomes,
    ):
        yield from map(received, outcomes)


@contextlib.contextmanager
def left_on_cluster(
    function: Callable[[Any], T], backend: Any
) -> Iterator[Callable[[Any], T]]:
    """A stand-in that tasks can call, while the workers hold the real function."""
    if _on_a_worker():
        yield function
        return
    with _delivered(backend, function) as name:
        yield partial(_call, name)


class _Delivery(WorkerPlugin):
    """Holds the data on a worker. Its removal stops the tasks under way."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed

    def setup(self, worker: Any) -> None:
        self.parcel, self.stop = Parcel(self.packed), threading.Event()
        del self.packed

    def teardown(self, worker: Any) -> None:
        self.stop.set()


class _Sweeper(SchedulerPlugin):
    """Removes the data if their client dies, which Dask does only for futures."""

    def __init__(self, name: str, owner: str) -> None:
        self.name, self.owner = name, owner

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.owner:
            scheduler.remove_plugin(self.name)
            if self.name in scheduler.worker_plugins:
                remove = scheduler.unregister_worker_plugin
                scheduler.loop.add_callback(remove, None, self.name)


@contextlib.contextmanager
def _delivered(backend: Any, run: Callable[[Any], Any]) -> Iterator[str]:
    client, name = backend.client, f"diffstat-{uuid.uuid4().hex}"
    backend.effective_n_jobs(-1)  # waits for a first worker, or says that there is none
    delivery = _Delivery(pack(run))
    if len(delivery.packed) > _LARGEST:
        raise ValueError(
            f"these data take {len(delivery.packed) / 1e9:.1f} GB, and Dask can send "
            f"at most {_LARGEST / 1e9:.0f} GB to its workers. Use threads."
        )
    try:
        client.register_plugin(_Sweeper(name, client.id), name)
        try:
            client.register_plugin(delivery, name)
        except OSError:  # a worker died as the data went out
            client.register_plugin(delivery, name)
        del delivery
        yield name
    finally:
        # A lost worker or scheduler, or a plugin never added, leaves nothing to remove.
        for remove in (
            client.unregister_worker_plugin,
            client.unregister_scheduler_plugin,
        ):
            if client.status == "running":
                with contextlib.suppress(OSError, ValueError, KeyError):
                    remove(name)


def _call(name: str, argument: Any) -> Any:
    return received(_run(name, argument))


def _run(name: str, argument: Any) -> Outcome:
    delivery: Any = get_worker().plugins[name]
    with stopped_by(delivery.stop):
        return delivery.parcel(argument)


def _on_a_worker() -> bool:
    try:
        get_worker()
    except ValueError:
        return False
    return True
