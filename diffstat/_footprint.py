"""What each request needs, for its refusal or its number of jobs."""

import math

from diffstat._memory import NotEnoughMemoryError, available, jobs_that_fit

# Peak bytes for each of the p x p entries, when the solution is sparse.
# fmt: off
_SOLVERS = {
    #            at one penalty, along a path
    "glasso":    (43, 80),
    "dtrace":    (80, 96),
    "logistic":  (112, 128),
    "fused":     (152, 208),
}
# fmt: on
_HELD = 36  # by the estimator of all the rows, while jobs fit parts of them
_KEPT = 80  # by two routes' results, while they are compared
_ROWS = 32  # bytes for each of the n x p values, in each job


def table_jobs(
    shape: tuple[int, ...], shared: float, per_job: float = 0, n_jobs: int | None = 1
) -> int | None:
    """As `network_jobs`, for work that needs so many more copies of a table."""
    n, p = shape
    return jobs_that_fit(
        n_jobs, 8 * n * p * shared, 8 * n * p * per_job,
        f"analysing a table of {n:,} rows and {p:,} variables",
        "Use a machine or job with more memory, or fewer rows or variables.",
    )  # fmt: skip


def network_jobs(
    request: str,
    n: int,
    p: int,
    method: str = "glasso",
    n_jobs: int | None = 1,
    groups: int = 2,
) -> int | None:
    """``n_jobs``, or as many as fit in memory. Refuse the request if none does."""
    what, shared, per_job = _needs(request, method)
    shared, per_job = shared * groups // 2, per_job * groups // 2
    try:
        jobs = jobs_that_fit(
            n_jobs if per_job else 1,
            shared * p * p,
            per_job * p * p + _ROWS * n * p,
            f"{what} of {p:,} variables",
            "Use a machine or job with more memory, or fewer variables",
        )
    except NotEnoughMemoryError as error:
        # The root of (shared + per_job) * p^2 + _ROWS * n * p = available.
        half = _ROWS * n / (shared + per_job) / 2
        most = math.sqrt(half**2 + available() / (shared + per_job)) - half
        most = int(most - most % 10 ** max(len(str(int(most))) - 2, 0))
        raise NotEnoughMemoryError(f"{error}: about {most:,} would fit.") from None
    return jobs if per_job else n_jobs


def _needs(request: str, method: str) -> tuple[str, int, int]:
    """A request in words, and its bytes for each entry: shared, and for each job."""
    # A plugin's needs are unknown, so it is taken to be as lean as the leanest.
    once, path = _SOLVERS.get(method, _SOLVERS["glasso"])
    return {
        "fit": ("testing a network", 90, 60),
        "tiled": ("testing the correlations", 15, 1),
        "any": ("even the leanest analysis of a network", once, 0),
        "sparse": ("a sparse estimate for a network", once, 0),
        "weighted": ("a penalty for each pair in a network", once, 0),
        "ebic": ("choosing the penalty for a network", path, 0),
        "path": ("the path of a network", once, 0),
        "cv": ("cross-validating a network", _HELD, path),
        "stability": ("stability selection for a network", _HELD, path),
        "compare": ("comparing routes for a network", _KEPT, _HELD + path),
        "matrices": ("checking the matrices for a network", 48, 0),
        "simulation": ("simulating a network", 72, 0),
        "truth": ("listing the pairs in a network", 48, 0),
    }[request]
