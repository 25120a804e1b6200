"""How every Python call is timed; timing.R does the same."""

import time


def timed(call):
    """Least time of at least one run and at most a second's worth, and the value."""
    seconds = []
    while sum(seconds) < 1 and len(seconds) < 30:
        start = time.perf_counter()
        value = call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), value
