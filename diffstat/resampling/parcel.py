"""A task packed for another process, with what it needs in order to behave as here."""

import contextlib
import os
import pickle
import threading
import uuid
import warnings
from collections.abc import Callable
from typing import Any

from diffstat.resampling.process_wide import Warned, one_blas_thread, recorded_warnings
from diffstat.solvers.registry import borrowed_solvers, registered_solvers

Outcome = tuple[Any, list[Warned]]

_IMPORT = uuid.uuid4()  # process IDs alone repeat between machines
_shown: dict[Any, Any] = {}  # lets the default filter show each warning once


def pack(run: Callable[[Any], Any]) -> bytes:
    """Pickle a closure, with its data and the solvers that it may ask for by name."""
    import cloudpickle

    solvers = []
    for solver in registered_solvers():
        # A solver that cannot travel must not fail the tasks that do not use it.
        with contextlib.suppress(Exception):
            solvers.append(cloudpickle.dumps(solver))
    try:
        return cloudpickle.dumps((run, solvers, _this_process()))
    except (pickle.PicklingError, TypeError) as error:
        raise ValueError(
            f"this work cannot be sent to other processes: {error}. Use threads, or "
            "keep such objects out of the solver and the formula."
        ) from error


class Parcel:
    """What `pack` gave, opened by the first task that needs it."""

    def __init__(self, packed: Any) -> None:
        self.packed, self.lock = packed, threading.Lock()

    def __call__(self, argument: Any) -> Outcome:
        with self.lock:
            if self.packed is not None:
                self._open()
        with one_blas_thread(), borrowed_solvers(self.solvers):
            if self.at_home:  # where warnings reach the user unaided
                return self.run(argument), []
            with recorded_warnings() as warned:
                return self.run(argument), warned

    def _open(self) -> None:
        self.run, solvers, sender = pickle.loads(self.packed)
        self.solvers, self.at_home = [], sender == _this_process()
        for solver in solvers:
            with contextlib.suppress(Exception):  # as in `pack`
                self.solvers.append(pickle.loads(solver))
        self.packed = None


def received(outcome: Outcome) -> Any:
    """A task's result, after giving its warnings to this process's filters."""
    result, warned = outcome
    for warning in warned:
        warnings.warn_explicit(*warning, registry=_shown)
    return result


def _this_process() -> tuple[uuid.UUID, int]:
    return _IMPORT, os.getpid()
