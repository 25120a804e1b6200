"""gglasso's ADMM at its defaults, timed until its objective first reaches a target.

That favours it: no tolerance of its own could stop it sooner, and neither the checks
nor the compilation are timed.
"""

import contextlib
import io
import sys
import time
from pathlib import Path

import numpy as np
from fused_objective import objective
from gglasso.solver import admm_solver

folder = Path(sys.argv[1])
S = np.fromfile(folder / "S")
S = np.ascontiguousarray(S.reshape(2, round((len(S) / 2) ** 0.5), -1, order="F"))
network_alpha, alpha, target, limit = np.fromfile(folder / "settings")
identity = np.array([np.eye(S.shape[1])] * 2)


def run(iterations):
    # gglasso adds the two likelihoods where diffstat averages them.
    with contextlib.redirect_stdout(io.StringIO()):
        admm_solver.ADMM_MGL(
            S, 2 * network_alpha, 2 * alpha, "FGL", identity,
            tol=0.0, rtol=0.0, max_iter=iterations,
        )  # fmt: skip


def watch(Omega, previous, Theta, *rest):
    """Stands in for the stopping rule, which sees each iterate."""
    global seconds, start
    residuals = stopping_rule(Omega, previous, Theta, *rest)
    seconds += time.perf_counter() - start
    if objective(S, network_alpha, alpha, Theta) <= target or seconds > limit:
        np.array(seconds).tofile(folder / "seconds")
        Theta.tofile(folder / "answer")
        sys.exit()
    start = time.perf_counter()
    return residuals


run(1)
stopping_rule = admm_solver.ADMM_stopping_criterion
admm_solver.ADMM_stopping_criterion = watch
seconds, start = 0.0, time.perf_counter()
run(10**6)
