"""Writes dtrace.json. Run it in this folder, in an environment that has cvxpy."""

import json
from pathlib import Path

import cvxpy as cp
import numpy as np

P = 8
rng = np.random.default_rng(0)
uneven = np.array([1, 0.5, 2, np.inf, 1, 1, 0])[np.add.outer(range(P), range(P)) % 7]


def minimum(terms, constraints):
    problem = cp.Problem(cp.Minimize(terms), constraints)
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    assert problem.status == cp.OPTIMAL
    return problem.value


cases = []
for sizes in [(30, 20), (20, 6), (6, 7)]:
    for weights in [np.ones((P, P)), uneven]:
        # Whole numbers keep the file short.
        mixing = np.eye(P) + 0.3 * rng.standard_normal((P, P))
        rows = [np.rint(3 * rng.standard_normal((n, P)) @ mixing) for n in sizes]
        A, B = ((X - X.mean(axis=0)) / np.sqrt(len(X)) for X in rows)
        difference, held = A.T @ A - B.T @ B, np.isinf(weights)
        D = cp.Variable((P, P), symmetric=True)
        gain = cp.sum(cp.multiply(difference, D))
        penalty = cp.sum(cp.multiply(np.where(held, 0, weights), cp.abs(D)))
        zeros = [cp.multiply(held, D) == 0]
        # The objective is unbounded below this penalty.
        boundary = -minimum(-gain, [*zeros, A @ D @ B.T == 0, penalty <= 1])
        alphas = [max(boundary, 0) + extra for extra in (4, 1, 0.05)]
        loss = cp.sum_squares(A @ D @ B.T) / 2 - gain
        case = {
            "rows": [X.astype(int).tolist() for X in rows],
            "weights": np.where(held, None, weights).tolist(),
            "boundary": boundary,
            "alphas": alphas,
            "objectives": [minimum(loss + alpha * penalty, zeros) for alpha in alphas],
        }
        cases.append(json.dumps(case, separators=(",", ":")))
Path("dtrace.json").write_text("[\n" + ",\n".join(cases) + "\n]\n")
