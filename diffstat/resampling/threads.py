"""Run numbered tasks on threads, only a little ahead of whoever takes the results."""

import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

from diffstat._interrupt import stopped_by

T = TypeVar("T")


def in_order(
    submit: Callable[[int], Any],
    drop: Callable[[Any], object],
    count: int,
    ahead: Callable[[], int],
) -> Generator[Any]:
    """The results of the futures ``submit(k)``; at most ``ahead()`` exist at once."""
    waiting: deque[Any] = deque()
    try:
        for k in range(count):
            unsent = range(k + len(waiting), min(k + ahead(), count))
            waiting.extend(map(submit, unsent))
            yield waiting[0].result()
            waiting.popleft()  # only now, so that a failed one is dropped too
    finally:
        for future in waiting:
            drop(future)


def on_threads(run: Callable[[int], T], count: int, jobs: int) -> Generator[T]:
    """Yield ``run(k)`` in order. Closing the generator stops the tasks under way."""
    if jobs <= 1:
        yield from map(run, range(count))
        return
    stop = threading.Event()
    queue: SimpleQueue[tuple[int, Future[T]] | None] = SimpleQueue()

    def submit(k: int) -> Future[T]:
        future: Future[T] = Future()
        queue.put((k, future))
        return future

    def settle(k: int, future: Future[T]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(run(k))
            except BaseException as error:
                future.set_exception(error)

    def work() -> None:
        with stopped_by(stop):
            for item in iter(queue.get, None):
                settle(*item)
                del item  # or an idle thread would keep its last result

    try:
        for _ in range(jobs):
            # Daemons, unlike ThreadPoolExecutor's threads, let Ctrl-C end the program
            # during a call that has no checkpoints.
            threading.Thread(target=work, name="diffstat", daemon=True).start()
        yield from in_order(submit, Future.cancel, count, lambda: 2 * jobs)
    finally:
        stop.set()
        for _ in range(jobs):
            queue.put(None)
