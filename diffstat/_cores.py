"""How many jobs to run at once."""

import numbers


def job_count(n_jobs: int | None) -> int:
    """``n_jobs`` as a positive number; None and -1 are all cores, -2 all but one."""
    if not (n_jobs is None or (isinstance(n_jobs, numbers.Integral) and n_jobs)):
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    from joblib import cpu_count  # it knows a container's quota

    return max(cpu_count() + 1 + int(n_jobs or -1), 1)
