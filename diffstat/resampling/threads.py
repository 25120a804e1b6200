"""Run numbered tasks on threads, only a little ahead of whoever takes the results."""

import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from queue import SimpleQueue

from diffstat._interrupt import stopped_by


def on_threads[T](run: Callable[[int], T], count: int, jobs: int) -> Generator[T]:
    """Yield ``run(k)`` in order. Closing the generator stops the tasks under way."""
    if jobs <= 1:
        yield from map(run, range(count))
        return
    stop = threading.Event()
    queue: SimpleQueue[tuple[int, Future[T]] | None] = SimpleQueue()
    waiting: deque[Future[T]] = deque()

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
        for k in range(count):
            for unsent in range(k + len(waiting), min(k + 2 * jobs, count)):
                waiting.append(Future())
                queue.put((unsent, waiting[-1]))
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
        stop.set()
        for _ in range(jobs):
            queue.put(None)
