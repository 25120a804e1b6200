"""The logistic loss of a sample's standardised variables, without a copy of them."""

import math
from typing import Any

import numpy as np

from diffstat._arrays import basis, pieces
from diffstat._typing import Array, Indices, Mask
from diffstat.diagnostics.hessians import Action, GramHessian, well_posed_inverse
from diffstat.diagnostics.loss import Separability
from diffstat.diagnostics.losses import LogisticLoss
from diffstat.study import Study
from diffstat.study.adjusted import Adjusted


class _Design:
    """The intercept and covariates, then the variables; all of mean square one."""

    __array_ufunc__ = None  # so that an array leaves `array @ design` to __rmatmul__

    def __init__(self, study: Study) -> None:
        X, (n, p) = study.X, study.X.shape
        self.fixed = basis(study.Z) * math.sqrt(n)
        self.free = self.fixed.shape[1]
        self.shape = n, self.free + p
        self.variables = Adjusted(X, study.Z[:, :0])
        self.spread, self.factor = self.variables.spread, self.variables.factor
        self.X, self.mean = X, self.variables.loadings[0] / math.sqrt(n)
        # Centring after multiplying would lose the digits of a column far from zero.
        if (np.abs(X[0]) * self.factor).max() > 1e6:
            self.X = X - X[0]
        else:
            self.mean += X[0]

    def __matmul__(self, theta: Array) -> Array:
        slopes = theta[self.free :] * self.factor
        return self.fixed @ theta[: self.free] + self.X @ slopes - self.mean @ slopes

    def __rmatmul__(self, v: Array) -> Array:
        centred = v @ self.X - v.sum(axis=-1, keepdims=True) * self.mean
        return np.concatenate([v @ self.fixed, centred * self.factor], axis=-1)

    def read(self, columns: Indices, rows: slice = slice(None)) -> Array:
        """Ascending columns, on these rows."""
        fixed = self.fixed[rows, columns[columns < self.free]]
        variables = self.variables.read(columns[fixed.shape[1] :] - self.free, rows)
        return np.vstack([fixed.T, variables.T]).T

    def gram(self, left: Indices, right: Indices, weights: Array) -> Array:
        """``design[:, left].T @ diag(weights) @ design[:, right]``."""
        n, width = self.shape
        if n < width and len(left) > len(right):
            whole: Array = (self.read(right).T * weights) @ self
            return whole[:, left].T
        gram, same = np.zeros((len(left), len(right))), np.array_equal(left, right)
        for rows in pieces(n, len(left) + len(right), least=512):
            root = np.sqrt(weights[rows, None])
            block = self.read(right, rows) * root
            gram += (block if same else self.read(left, rows) * root).T @ block
        return gram

    def peak(self) -> float:
        """The largest size of an entry."""
        reach = np.maximum(
            self.X.max(axis=0) - self.mean, self.mean - self.X.min(axis=0)
        )
        return float(max((reach * self.factor).max(), np.abs(self.fixed).max()))


class _Hessian(GramHessian):
    X: Any

    def block(self, rows: Indices, columns: Indices) -> Array:
        return self.X.gram(rows, columns, self.weights)

    def rough_inverse(self, support: Indices) -> Action:
        if len(support) > len(self.weights):
            raise np.linalg.LinAlgError("More columns than rows.")
        return well_posed_inverse(self.block(support, support)).dot


class StandardisedLogisticLoss(LogisticLoss):
    """`LogisticLoss` on the intercept, the covariates and standardised variables."""

    X: Any

    def __init__(self, study: Study) -> None:
        self.X = self.design = _Design(study)
        self.y, self.free = study.y.astype(float), self.design.free
        self.nobs, self._mean_square = len(self.y), np.float64(1)

    def hessian(self, theta: Array) -> GramHessian:
        return _Hessian(self.X, super().hessian(theta).weights)

    def separability(self, theta: Array, support: Mask | None = None) -> Separability:
        (n, width), design = self.design.shape, self.design
        used = np.arange(width) if support is None else np.flatnonzero(support)
        if len(used) <= n:
            gram = design.gram(used, used, np.ones(n))
        else:
            columns = design.read(used)
            gram = columns @ columns.T
        top = np.linalg.eigvalsh(gram).max() / n
        return Separability(beta=1 / float(len(used) * design.peak() * top))
