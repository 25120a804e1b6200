"""Settings of the whole process, which the tasks of several threads hold together."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

Warned = tuple[str, type[Warning], str, int]  # text, category, file and line


class _Shared:
    """A context that its first user enters, and its last user leaves."""

    def __init__(self, make: Callable[[], AbstractContextManager[Any]]) -> None:
        self.make, self.users = make, 0
        self.lock, self.entered = threading.Lock(), ExitStack()

    def __enter__(self) -> Any:
        with self.lock:
            if not self.users:
                self.value = self.entered.enter_context(self.make())
            self.users += 1
            return self.value

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.entered.close()


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _limit_from_this_thread() -> AbstractContextManager[Any]:
    """Limit the libraries that need it. The others are not ours to restore."""
    pools = _thread_pools()
    wide = [pool.filepath for pool in pools.lib_controllers if pool.num_threads != 1]
    return pools.select(filepath=wide).limit(limits=1) if wide else nullcontext()


@contextmanager
def _limit_from_a_keeper() -> Iterator[None]:
    """Set and restore the limits on a thread that does nothing else.

    threadpoolctl lets only the thread that limited OpenBLAS restore it, but of fits
    that overlap, the first to start need not be the last to end.
    """
    held, released = threading.Event(), threading.Event()

    def keep() -> None:
        try:
            with _limit_from_this_thread():
                held.set()
                released.wait()
        finally:
            held.set()  # even after a failure, which must not leave the caller waiting

    _thread_pools()  # its imports belong on the caller's thread
    keeper = threading.Thread(target=keep, name="diffstat-blas", daemon=True)
    try:
        keeper.start()
        held.wait()
        yield
    finally:
        released.set()
        if keeper.is_alive():
            keeper.join()


_blas_limit = _Shared(_limit_from_a_keeper)
_warning_log = _Shared(lambda: warnings.catch_warnings(record=True, action="always"))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. Each thread that computes must enter this itself.

    Some libraries have one limit for the process, and others, such as MKL, one for each
    thread that calls them.
    """
    with _blas_limit, _limit_from_this_thread():
        yield


@contextmanager
def recorded_warnings() -> Iterator[list[Warned]]:
    """On leaving, the list holds the process's warnings that no other task has taken.

    The threads share one ``catch_warnings``, as several would undo each other.
    """
    taken: list[Warned] = []
    with _warning_log as log:
        try:
            yield taken
        finally:
            with _warning_log.lock:
                while log:
                    w = log.pop(0)
                    taken.append((str(w.message), w.category, w.filename, w.lineno))
