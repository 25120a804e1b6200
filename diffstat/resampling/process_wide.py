"""Settings of the whole process, which the tasks of several threads hold together."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

Warned = tuple[str, type[Warning], str, int]  # text, category, file and line

_recording: ContextVar[list[Warned]] = ContextVar("recording")


class _Shared:
    """A context that its first user enters, and its last user leaves."""

    def __init__(self, make: Callable[[], AbstractContextManager[Any]]) -> None:
        self.make, self.users = make, 0
        self.lock, self.entered = threading.Lock(), ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.entered.enter_context(self.make())
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.entered.close()


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def _divert_warnings() -> Iterator[None]:
    show = warnings.showwarning

    def divert(message: Any, category: Any, file: str, line: int, *rest: Any) -> None:
        if (record := _recording.get(None)) is None:
            show(message, category, file, line, *rest)
        else:
            record.append((str(message), category, file, line))

    with warnings.catch_warnings(action="always"):
        warnings.showwarning = divert  # type: ignore[assignment]
        yield


_blas_limit = _Shared(lambda: _thread_pools().limit(limits=1, user_api="blas"))
_diversion = _Shared(_divert_warnings)


def one_blas_thread() -> AbstractContextManager[None]:
    """Hold BLAS to one thread."""
    return _blas_limit


@contextmanager
def recorded_warnings() -> Iterator[list[Warned]]:
    """Collect this thread's warnings, which ``catch_warnings`` alone cannot do."""
    record: list[Warned] = []
    token = _recording.set(record)
    try:
        with _diversion:
            yield record
    finally:
        _recording.reset(token)
