"""diffstat's solvers beside glassoFast, glmnet and adelie, on one thread each.

    python benchmarks/solvers.py [glasso] [logistic] [--data FOLDER] [--only WORD]

It installs nothing: `make benchmark` sets the peers up first. The rules are in
docs/performance.md.
"""

import argparse
import os
import sys
from pathlib import Path

# These must be settled before any BLAS loads, here and in the peers.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
sys.path.append(str(Path(__file__).parents[1] / "tests"))

import inputs  # noqa: E402
import numpy as np  # noqa: E402
import peers  # noqa: E402
from checks import certify  # noqa: E402
from peers.timing import timed  # noqa: E402
from scipy import sparse, stats  # noqa: E402

import diffstat as ds  # noqa: E402

DEFAULT_THRESHOLD = 1e-4
LARGEST_CERTIFIED = (
    2500  # the independent certificate takes several eigenvalue problems
)


def glassofast_at_equal_accuracy(S, alpha, optimum):
    """Its time at its default, or at a looser threshold that reaches the optimum."""

    def attempt(threshold):
        seconds, precision = peers.glassofast(S, [alpha], threshold)
        error = (certify.glasso_objective(S, alpha, precision) - optimum) / len(S)
        return seconds, threshold, error

    best = attempt(DEFAULT_THRESHOLD)
    for threshold in (3e-4, 1e-3, 3e-3, 1e-2, 3e-2) if best[2] <= 1e-8 else ():
        if (looser := attempt(threshold))[2] > 1e-8:
            break
        best = looser
    return best


def glasso(options):
    print(
        f"{'graphical lasso':26} {'p':>5} {'alpha':>5} {'seconds':>9} {'gap/p':>7}"
        "   glassoFast: seconds, thr, error/p; ratio"
    )
    for name, make, alpha in inputs.glasso_inputs(options.data):
        if options.only not in name:
            continue
        S = np.corrcoef(make(), rowvar=False)
        S = (S + S.T) / 2
        seconds, fit = timed(lambda S=S, alpha=alpha: ds.graphical_lasso(S, alpha))
        checked = len(S) <= LARGEST_CERTIFIED
        gap = certify.glasso_gap(S, alpha, fit.precision) if checked else fit.gap
        optimum = certify.glasso_objective(S, alpha, fit.precision)
        theirs, threshold, error = glassofast_at_equal_accuracy(S, alpha, optimum)
        print(
            f"{name:26} {len(S):5} {alpha:5} {seconds:9.6f} {gap / len(S):7.0e}"
            f"{' *'[not checked]} {theirs:10.6f} {threshold:6.0e} {error:7.0e} "
            f"{theirs / seconds:7.1f}x",
            flush=True,
        )
        yield theirs / seconds


def objectives(X, y, alphas, intercept, coef):
    margins = (2 * y - 1)[:, None] * (X @ coef.T + intercept)
    return np.logaddexp(0, -margins).mean(axis=0) + alphas * np.abs(coef).sum(axis=1)


def logistic(options):
    print(
        f"{'logistic path':28} {'seconds':>9} {'gap':>7}"
        "   glmnet, adelie: seconds and error; ratio"
    )
    for name, make in inputs.logistic_inputs(options.data):
        if options.only not in name:
            continue
        X, y, alphas = problem = inputs.logistic_problem(*make())
        seconds, path = timed(lambda problem=problem: ds.logistic_lasso_path(*problem))
        gap = path.gap.max()
        if not sparse.issparse(X):
            checks = zip(
                alphas[::11], path.coef[::11], path.intercept[::11], strict=True
            )
            gap = max(certify.logistic_gap(X, y, *check) for check in checks)
        ours, line, times = objectives(*problem, path.intercept, path.coef), "", []
        for peer in (peers.glmnet, peers.adelie):
            theirs, answer = peer(*problem)
            error = (objectives(*problem, answer[:, 0], answer[:, 1:]) - ours).max()
            line, times = f"{line} {theirs:9.6f} {error:7.0e}", [*times, theirs]
        mark = " *"[sparse.issparse(X)]
        print(
            f"{name:28} {seconds:9.6f} {gap:7.0e}{mark}{line} "
            f"{min(times) / seconds:7.1f}x",
            flush=True,
        )
        yield min(times) / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("solvers", nargs="*", help="glasso, logistic or both")
    parser.add_argument("--data", type=Path, help="a folder of NAME.csv.gz tables")
    parser.add_argument(
        "--only", default="", help="a word that an input's name must have"
    )
    options = parser.parse_args()
    for name in options.solvers or ("glasso", "logistic"):
        ratios = list({"glasso": glasso, "logistic": logistic}[name](options))
        if ratios:
            print(
                f"geometric mean {stats.gmean(ratios):.1f}x, least {min(ratios):.1f}x\n"
            )
    print("Gaps are from tests/checks/certify.py, or with a *, diffstat's own.")


if __name__ == "__main__":
    main()
