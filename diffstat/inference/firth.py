"""Logistic regression with Firth's penalty, which removes most bias.

References
----------
Firth (1993), "Bias reduction of maximum likelihood estimates", Biometrika 80, 27-38.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from diffstat._arrays import squares
from diffstat._interrupt import checkpoint
from diffstat._typing import Array

RIDGE = 1e-8  # per row: duplicate columns get huge standard errors, not infinite ones


class FirthFit(NamedTuple):
    coef: Array
    root: Array  # root.T @ root is the coefficients' covariance
    weights: Array
    residual: Array  # with Firth's correction
    likelihood: float
    converged: bool


def firth(A: Array, y: Array, start: Array, prior: Array, tol: float) -> FirthFit:
    """Maximise the log-likelihood plus half the log-determinant of the information.

    ``prior`` holds the precisions of normal priors at zero. It stops when the next step
    is ``tol`` standard errors long.
    """
    ridge = np.diag(prior + RIDGE * len(A))
    coef, step, best, converged = start, 0 * start, -math.inf, False
    for _ in range(200):
        checkpoint()
        odds = A @ coef
        chance = expit(odds)
        weights = chance * (1 - chance)
        weighted = A * np.sqrt(weights)[:, None]
        factor = np.linalg.cholesky(weighted.T @ weighted + ridge)
        likelihood = float(y @ odds - np.logaddexp(0, odds).sum())
        objective = likelihood + np.log(factor.diagonal()).sum() - prior @ coef**2 / 2
        if objective < best - 1e-9 * abs(best):
            step = step / 2
            coef = coef - step
            continue
        best, root = objective, np.linalg.inv(factor)
        residual = y - chance + squares(root @ weighted.T) * (0.5 - chance)
        score = root @ (A.T @ residual - prior * coef)
        converged = bool(score @ score < tol * tol)
        fit = FirthFit(coef, root, weights, residual, likelihood, converged)
        if converged:
            break
        step = root.T @ score
        coef = coef + step
    return fit
