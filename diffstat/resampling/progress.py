"""Say on standard error how far a long run has got."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET = 2.0  # seconds before anything is said
_LONGEST_SILENCE = 60.0


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], object]]:
    """Give a function to call after each task: a bar for people, lines for a log."""
    if sys.stderr is None:
        yield lambda: None
    elif sys.stderr.isatty() or "ipykernel" in sys.modules:
        from tqdm import tqdm

        with tqdm(
            total=total, desc=label, unit="batch",
            delay=_QUIET, mininterval=1, leave=False,
        ) as bar:  # fmt: skip
            yield bar.update
    else:
        yield _lines(label, total)


def _lines(label: str, total: int) -> Callable[[], None]:
    start, done, due = time.monotonic(), 0, _QUIET

    def advance() -> None:
        nonlocal done, due
        done += 1
        if (elapsed := time.monotonic() - start) >= due:
            print(f"{label}: {done}/{total} in {elapsed:.0f} s", file=sys.stderr)
            due = elapsed + min(elapsed, _LONGEST_SILENCE)

    return advance
