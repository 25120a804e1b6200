"""Hessians as operators, so that a large one is never formed."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from diffstat._typing import Array, Indices

Action = Callable[[Array], Array]
_BAND = 256  # rows taken at a time, where a whole copy could be gigabytes


class Hessian:
    """A symmetric positive semi-definite matrix, known by its action on vectors.

    The action is all that the theory needs. Subclasses override the other methods
    where their structure offers a shortcut.

    Parameters
    ----------
    action : callable
        Maps a flat vector ``v`` to ``H @ v``.
    size : int
        The length of those vectors.
    """

    def __init__(self, action: Action, size: int) -> None:
        self.action, self.size = action, size

    def spread(self, values: Array, places: Indices) -> Array:
        """The action on the vector that has ``values`` at ``places``, else zero."""
        vector = np.zeros(self.size)
        vector[places] = values
        return self.action(vector)

    def block(self, rows: Indices, columns: Indices) -> Array:
        """These rows and columns of the matrix."""
        return np.array([self.spread(np.ones(1), k)[rows] for k in columns[:, None]]).T

    def rough_inverse(self, support: Indices) -> Action:
        """Something like the inverse of the support's block, to speed up solves."""
        return np.copy

    def known_kappa(self, support: Indices) -> float | None:
        """Kappa, where it has a closed form and nothing outside the support leaks."""
        return None

    def likely_rows(self, support: Indices) -> tuple[Array, Array] | None:
        """Each parameter's promise as the row that sets kappa, and incoherence."""
        return None


class IdentityHessian(Hessian):
    def __init__(self, size: int) -> None:
        super().__init__(np.copy, size)

    def known_kappa(self, support: Indices) -> float:
        return 1.0


class GramHessian(Hessian):
    """``X.T @ diag(weights) @ X``."""

    def __init__(self, X: Array, weights: Array) -> None:
        super().__init__(lambda v: (weights * (X @ v)) @ X, X.shape[1])
        self.X, self.weights = X, weights

    def block(self, rows: Indices, columns: Indices) -> Array:
        whole: Array = self.X.T @ (self.X[:, columns] * self.weights[:, None])
        return whole[rows]

    def rough_inverse(self, support: Indices) -> Action:
        if len(support) > len(self.X):
            raise np.linalg.LinAlgError("More columns than rows.")
        X = self.X[:, support] * np.sqrt(self.weights)[:, None]
        return well_posed_inverse(X.T @ X).dot


class KroneckerHessian(Hessian):
    """The Kronecker square of ``covariance``, acting on flattened matrices."""

    def __init__(self, covariance: Array, precision: Array) -> None:
        super().__init__(_sandwich(covariance), covariance.size)
        self.covariance, self.precision = covariance, precision

    def block(self, rows: Indices, columns: Indices) -> Array:
        (i, j), (k, m) = (np.divmod(at, len(self.precision)) for at in (rows, columns))
        block: Array = self.covariance[:, k][i]
        block *= self.covariance[:, m][j]
        return block

    def rough_inverse(self, support: Indices) -> Action:
        whole = Hessian(_sandwich(self.precision), self.size)
        return lambda v: whole.spread(v, support)[support]

    def known_kappa(self, support: Indices) -> float | None:
        return row_norm(self.precision) ** 2 if len(support) == self.size else None

    def likely_rows(self, support: Indices) -> tuple[Array, Array]:
        # Absolute row sums over the support, of the whole inverse and of the Hessian.
        inner, outer = (
            Hessian(_sandwich(np.abs(A)), self.size).spread(np.ones(1), support)
            for A in (self.precision, self.covariance)
        )
        return inner, outer


def _sandwich(A: Array) -> Action:
    return lambda v: (A @ v.reshape(A.shape) @ A).ravel()


def row_sums(A: Array) -> Array:
    """Of absolute values."""
    sums = np.empty(len(A))
    for k in range(0, len(A), _BAND):
        sums[k : k + _BAND] = np.abs(A[k : k + _BAND]).sum(axis=1)
    return sums


def row_norm(A: Array) -> float:
    """The largest absolute row sum."""
    return float(row_sums(A).max(initial=0))


def inverse(A: Array, overwrite: bool = False) -> Array:
    """The inverse of a positive definite matrix; `LinAlgError` for any other."""
    root, failed = lapack.dpotrf(A.T, overwrite_a=overwrite)  # A.T is in its order
    if failed:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    result: Array = lapack.dpotri(root, overwrite_c=True)[0].T
    for k in range(0, len(A), _BAND):
        result[k : k + _BAND, k:] += np.tril(result[k:, k : k + _BAND], -1).T
    return result


def well_posed_inverse(A: Array) -> Array:
    """`inverse`, which also refuses a matrix that is singular but for rounding."""
    result = inverse(A)
    if not (result.diagonal() * A.diagonal()).max() < 1e12:
        raise np.linalg.LinAlgError("The matrix is singular to working precision.")
    return result
