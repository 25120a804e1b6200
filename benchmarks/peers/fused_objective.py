"""The fused graphical lasso's objective for equal groups, by which both are judged."""

import numpy as np


def objective(S, network_alpha, alpha, T):
    try:
        roots = np.linalg.cholesky(T).diagonal(axis1=1, axis2=2)
    except np.linalg.LinAlgError:
        return np.inf
    penalty = network_alpha * np.abs(T).sum(axis=0) + alpha * np.abs(T[1] - T[0])
    return np.vdot(S, T) / 2 - np.log(roots).sum() + penalty.sum() - penalty.trace()
