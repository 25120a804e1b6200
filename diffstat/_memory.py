"""How much memory this process can still get, and the refusal of what needs more."""

import contextlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from diffstat._cores import job_count

_SMALL = 64e6  # bytes; a request below this is not worth a look-up
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which version 2 leaves blank: the files of the limit and of the use,
# and the prefix of the statistics that include the groups below.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


class NotEnoughMemoryError(ValueError, MemoryError):
    """A request was refused before it began, because it would not fit in memory."""


def available() -> int:
    """The bytes that this process can still get, without swapping."""
    import psutil

    physical = psutil.virtual_memory().available
    return max(min([physical, *_left_by_rlimits(), *_left_by_cgroups()]), 0)


def fits(n_bytes: float) -> bool:
    """Whether ``n_bytes`` more can be had."""
    return n_bytes < _SMALL or n_bytes <= available()


def require(n_bytes: float, what: str, advice: str) -> None:
    """Refuse ``what`` unless ``n_bytes`` more can be had; ``advice`` is a sentence."""
    if not fits(n_bytes):
        raise NotEnoughMemoryError(
            f"{what} needs about {_size(n_bytes)} of memory, but only "
            f"{_size(available())} is available. {advice}"
        )


def jobs_that_fit(
    n_jobs: int | None, shared: float, per_job: float, what: str, advice: str
) -> int | None:
    """``n_jobs``, or fewer if memory is short. Refuse if not even one job fits."""
    wanted = job_count(n_jobs)
    if shared + wanted * per_job < _SMALL:
        return n_jobs
    require(shared + per_job, what, advice)
    room = max(int((available() - shared) / max(per_job, 1)), 1)
    return n_jobs if wanted <= room else room


def _left_by_rlimits() -> Iterator[int]:
    import psutil

    process = psutil.Process()
    if not hasattr(process, "rlimit"):  # macOS and Windows enforce neither
        return
    used = process.memory_info()
    for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            yield limit - taken


def _left_by_cgroups() -> Iterator[int]:
    try:
        lines = _MEMBERSHIP.read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controller, path = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        # Slurm limits an ancestor, and Docker mounts the container's group as the root.
        group = PurePosixPath(path.lstrip("/"))
        for level in (group, *group.parents):
            # A level may be hidden, or have "max" for its limit.
            with contextlib.suppress(OSError, ValueError):
                yield _left_in(_CGROUPS / controller / level, controller)


def _left_in(group: Path, controller: str) -> int:
    limit, use, prefix = _CGROUP_FILES[controller]
    left = int((group / limit).read_text()) - int((group / use).read_text())
    # The kernel drops cached files to make room.
    cache = (f"{prefix}active_file", f"{prefix}inactive_file")
    with contextlib.suppress(OSError):
        rows = map(str.split, (group / "memory.stat").read_text().splitlines())
        left += sum(int(value) for name, value in rows if name in cache)
    return left


def _size(n_bytes: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9)):
        if n_bytes >= size:
            return f"{n_bytes / size:,.1f} {unit}"
    return f"{n_bytes / 1e6:.0f} MB"
