"""A task packed for another process, with what it needs in order to behave as here."""

import contextlib
import os
import pickle
import threading
import uuid
import warnings
from collections.abc import Callable
from typing import Any, Self

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from diffstat.resampling.process_wide import Warned, recorded_warnings
from diffstat.solvers.registry import borrowed_solvers, registered_solvers

Outcome = tuple[Any, list[Warned]]

_IMPORT = uuid.uuid4()  # process IDs alone repeat between machines
_shown: dict[Any, Any] = {}  # lets the default filter show each warning once


class Parcel:
    """A pickled task, which is opened by the first thread that needs it."""

    def __init__(self, packed: NDArray[np.uint8]) -> None:
        self.packed = packed  # as an array, which loky shares through one mapped file
        self.lock = threading.Lock()
        self.task: Callable[[int], Any] | None = None

    @classmethod
    def of(cls, task: Callable[[int], Any]) -> Self:
        """Pack a closure, with its data and the solvers that it may ask for by name."""
        solvers = _each_that_works(cloudpickle.dumps, registered_solvers())
        try:
            packed = cloudpickle.dumps((task, solvers, _this_process()))
        except (pickle.PicklingError, TypeError) as error:
            raise ValueError(
                f"this work cannot be sent to other processes: {error}. Use threads, "
                "or keep such objects out of the solver and the formula."
            ) from error
        return cls(np.frombuffer(packed, np.uint8))

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.packed,)

    def __sizeof__(self) -> int:
        return self.packed.nbytes  # Dask plans its transfers by this

    def run(self, k: int) -> Outcome:
        """Task ``k``'s result, and the warnings that its caller has yet to see."""
        with self.lock:
            if self.task is None:
                self.task, solvers, self.sender = pickle.loads(self.packed.data)
                self.solvers = _each_that_works(pickle.loads, solvers)
        with borrowed_solvers(self.solvers):
            if self.sender == _this_process():  # where warnings reach the user unaided
                return self.task(k), []
            with recorded_warnings() as warned:
                return self.task(k), warned


def received(outcome: Outcome) -> Any:
    """A task's result, after giving its warnings to this process's filters."""
    result, warned = outcome
    for warning in warned:
        warnings.warn_explicit(*warning, registry=_shown)
    return result


def _each_that_works(convert: Callable[[Any], Any], solvers: list[Any]) -> list[Any]:
    """A solver that cannot travel must not fail the tasks that do not use it."""
    converted = []
    for solver in solvers:
        with contextlib.suppress(Exception):
            converted.append(convert(solver))
    return converted


def _this_process() -> tuple[uuid.UUID, int]:
    return _IMPORT, os.getpid()
