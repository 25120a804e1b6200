"""Seed numbered tasks, and run them wherever joblib's configuration says."""

from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import numpy as np

from diffstat._cores import job_count
from diffstat._interrupt import checkpoint
from diffstat.resampling.process_wide import one_blas_thread
from diffstat.resampling.progress import progress
from diffstat.resampling.threads import on_threads

T = TypeVar("T")

_in_task: ContextVar[bool] = ContextVar("in_task", default=False)


def run_tasks(
    task: Callable[[int, np.random.Generator], T],
    count: int,
    entropy: int,
    n_jobs: int | None,
    label: str,
    *,
    light: bool = False,
) -> Iterator[T]:
    """Yield ``task(k, generator)`` for each ``k`` in order.

    Tasks run on threads, unless the caller has chosen another joblib backend. A task's
    generator depends only on ``entropy`` and ``k``, and BLAS is held to one thread, so
    the results depend on neither the backend nor ``n_jobs``. Tasks that are ``light``
    spend their time in Python, where threads only get in each other's way.

    Only a few results for each job wait to be taken: two, on threads. A task may be a
    closure. In another process it works on a copy, so it must return all that it does.
    A call from within a task stays on that task's thread.
    """
    results = _start(partial(_run, task, entropy), count, n_jobs, light)
    shown = nullcontext(lambda: None) if _in_task.get() else progress(label, count)
    with one_blas_thread(), shown as advance, closing(results):
        for result in results:
            advance()
            yield result


def shared(function: Callable[[Any], T]) -> AbstractContextManager[Callable[[Any], T]]:
    """A stand-in for a function that holds data, for the tasks of several runs.

    A cluster's workers then get those data once.
    """
    from joblib.parallel import get_active_backend

    backend = get_active_backend(prefer="threads")[0]
    if _in_task.get() or not _is_dask(backend):
        return nullcontext(function)
    from diffstat.resampling.cluster import left_on_cluster

    return left_on_cluster(function, backend)


def _is_dask(backend: object) -> bool:
    # Dask is optional, so its backend's class cannot be imported to ask.
    return any(k.__name__ == "DaskDistributedBackend" for k in type(backend).mro())


def _run(task: Callable[[int, np.random.Generator], T], entropy: int, k: int) -> T:
    token = _in_task.set(True)
    try:
        checkpoint()
        with one_blas_thread():
            return task(k, np.random.default_rng([entropy, k]))
    finally:
        _in_task.reset(token)


def _start(
    run: Callable[[int], T], count: int, n_jobs: int | None, light: bool
) -> Generator[T]:
    from joblib.parallel import SequentialBackend, get_active_backend

    jobs = job_count(n_jobs)
    backend = get_active_backend(prefer="threads")[0]
    if _in_task.get() or isinstance(backend, SequentialBackend):
        return on_threads(run, count, 1)
    if getattr(backend, "uses_threads", False):
        return on_threads(run, count, 1 if light else min(jobs, count))
    if _is_dask(backend):
        from diffstat.resampling.cluster import on_cluster

        return on_cluster(run, count, backend)
    from diffstat.resampling.processes import on_processes

    return on_processes(run, count, jobs)
