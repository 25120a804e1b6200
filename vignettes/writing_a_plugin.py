"""Write a solver, check it, and use it in a model.

    python vignettes/writing_a_plugin.py

The solver is l1 logistic regression by accelerated proximal gradient steps (FISTA).
It passes the checks and selects what the built-in solver does, whereas a version that
stops early is caught. The script prints:

    Passed: declaration, path, single penalty, more variables than rows, ...
    fista selects: ['mean concave points', 'worst radius', 'worst texture',
        'worst concave points']
    lasso selects: ['mean concave points', 'worst radius', 'worst texture',
        'worst concave points']
    converged is False: plugin 'hasty' claimed to converge at alpha = 0.0637, but
        diffstat finds a duality gap of ...
"""

import warnings

import numpy as np
from scipy.special import expit

import diffstat as ds
import diffstat.formula.api as dsf
from diffstat.solvers import Solution, Solver


# 1. A solver takes a problem and descending penalties, and yields a Solution for each.
def fista(problem, alphas, tol=1e-6, maxiter=20_000):
    # The problem's arrays are read-only, and its columns are in the user's units.
    mean, spread = problem.X.mean(axis=0), problem.X.std(axis=0)
    spread[spread == 0] = 1
    A = np.column_stack([np.ones(len(problem.y)), (problem.X - mean) / spread])
    weights = np.append(0, problem.weights / spread)  # the intercept is free
    rate = 4 / np.linalg.norm(A, 2) ** 2
    b = np.zeros(A.shape[1])
    for alpha in alphas:
        bound = rate * len(A) * max(alpha, 1e-300) * weights  # 0 * inf would be NaN
        ahead, run = b, 0
        for _ in range(maxiter):
            moved = ahead - rate * (expit(A @ ahead) - problem.y) @ A
            previous, b = b, moved - np.clip(moved, -bound, bound)
            converged = np.abs(b - ahead).max() <= tol / 10
            if converged:
                break
            # Drop the momentum whenever it points uphill.
            run = 0 if (ahead - b) @ (b - previous) > 0 else run + 1
            ahead = b + run / (run + 3) * (b - previous)
        slopes = b[1:] / spread
        # There is no need to give a gap: diffstat computes its own.
        yield Solution(slopes, converged=converged, intercept=b[0] - mean @ slopes)


# 2. Name it, and say what it solves. "unpenalised" lets it take covariates.
solver = Solver("fista", "logistic", fista, {"unpenalised"})

# 3. Check it. This raises an error that lists any failures, so it also makes a test.
print("Passed:", ", ".join(ds.check_solver(solver)))

# 4. Use it. With replace=True, a notebook's cell can be run again.
ds.register_solver(solver, replace=True)
model = dsf.difflogit("group ~ .", ds.datasets.load("wdbc"))
ours, built_in = model.fit_regularized(method="fista"), model.fit_regularized()
print("fista selects:", list(ours.support))
print("lasso selects:", list(built_in.support))


# 5. diffstat does not take a plugin's word. This one stops early, and hides it.
def hasty(problem, alphas, **options):
    for solution in fista(problem, alphas, maxiter=3):
        yield solution._replace(converged=True)


ds.register_solver(Solver("hasty", "logistic", hasty), replace=True)
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    doubted = model.fit_regularized(method="hasty")
print(f"converged is {doubted.converged}: {caught[0].message}")

# 6. To share a solver, name it in your package's pyproject.toml, as
# examples/diffstat-admm does. Once installed, it also works on the command line.
#
#     [project.entry-points."diffstat.solvers"]
#     fista = "my_package:solver"
