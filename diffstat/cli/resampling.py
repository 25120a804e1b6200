"""The options about resampling: its seed, its threads, and a Dask cluster for it."""

import functools
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

_PATIENCE = 5  # seconds for the scheduler to answer

seed_option = click.option(
    "--seed", "rng", type=click.IntRange(0), default=0, help="Seeds the random steps."
)
jobs_option = click.option(
    "--jobs", "n_jobs", type=click.IntRange(1), help="Threads; by default all cores."
)


def scheduler_option(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the option, and run it on the cluster if one is named."""

    @click.option(
        "--scheduler",
        metavar="ADDRESS",
        help="Resample on this Dask cluster, such as tcp://head:8786.",
    )
    @functools.wraps(command)
    def placed(*arguments: Any, scheduler: str | None, **options: Any) -> None:
        run = command if scheduler is None else _on_cluster(scheduler)(command)
        run(*arguments, **options)

    return placed


@contextmanager
def _on_cluster(address: str) -> Iterator[None]:
    if not address.strip():  # Dask would start a cluster of its own
        raise click.UsageError("--scheduler needs an address, such as tcp://head:8786")
    try:
        from distributed import KilledWorker
        from distributed.comm.core import CommClosedError
    except ImportError as error:
        raise ImportError(
            "--scheduler needs Dask: pip install 'diffstat[dask]'"
        ) from error
    from joblib import parallel_config

    # Dask would log, with tracebacks, each failure that is reported in one line here.
    logging.disable(logging.CRITICAL)
    try:
        with _connect(address), parallel_config(backend="dask"):
            yield
    except KilledWorker as error:
        raise OSError(
            "the same task ended one Dask worker after another; they may need more "
            "memory for each thread"
        ) from error
    except (CancelledError, CommClosedError) as error:
        raise OSError(f"lost the Dask scheduler at {address}") from error
    finally:
        logging.disable(logging.NOTSET)


def _connect(address: str) -> Any:
    import asyncio

    dask: Any = import_module("distributed")  # most of it has no annotations

    async def greet() -> None:
        security = dask.Security().get_connection_args("client")
        await (await dask.comm.connect(address, **security)).close()

    try:
        # A client's own timeout does not cover a port that accepts and stays silent.
        asyncio.run(asyncio.wait_for(greet(), _PATIENCE))
        return dask.Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        reason = str(error) or f"no answer in {_PATIENCE} s"
        raise OSError(
            f"cannot reach a Dask scheduler at {address}: {reason}"
        ) from error
