"""Every variable's regression on the groups and the covariates, on its own rows."""

from collections.abc import Iterator

import numpy as np

from diffstat._arrays import inverse_root, is_rounding, pieces
from diffstat._typing import Array, Mask

_RIDGE = 1e-9  # a variable may lack every row of one level of a covariate


class OwnRows:
    """Regressions on orthonormal ``directions``, each without a variable's gaps.

    Arrays run by variable, then by vector, then by row. Without the rows ``E`` of the
    directions, their Gram matrix is ``I - E'E``. Its inverse is
    ``I + E'(I - EE')^-1 E`` (Woodbury's identity), so a few gaps cost little however
    many directions there are.
    """

    def __init__(self, directions: Array, present: Mask) -> None:
        self.directions, self.present = directions, present[:, None]
        gaps = present.shape[1] - np.count_nonzero(present, axis=1)
        most, q = int(gaps.max(initial=0)), directions.shape[1]
        self.complete = not most
        # The inverse is `identity` times I, plus root'root.
        self.identity, self.root = 1.0, np.empty((1, 0, q))
        if self.complete or not q:
            return
        rows = np.argsort(present, axis=1, kind="stable")[:, :most]
        E = directions[rows] * (np.arange(most) < gaps[:, None])[..., None]
        self.identity = float(most < q) / (1 + _RIDGE)
        if most < q:
            gram = (1 + _RIDGE) * np.eye(most) - E @ E.swapaxes(1, 2)
            self.root = np.linalg.inv(np.linalg.cholesky(gram * (1 + _RIDGE))) @ E
        else:
            gram = (1 + _RIDGE) * np.eye(q) - E.swapaxes(1, 2) @ E
            self.root = np.linalg.inv(np.linalg.cholesky(gram))

    def _solve(self, products: Array) -> Array:
        reduced = products @ self.root.swapaxes(1, 2)
        return self.identity * products + reduced @ self.root

    def fit(self, values: Array) -> tuple[Array, Array]:
        """The coefficients and the residuals, which are zero in the gaps."""
        if not self.complete:
            values = np.where(self.present, values, 0)
        coef = _times(values, self.directions)
        if not self.complete:
            coef = self._solve(coef)
            coef += _RIDGE * self._solve(coef)  # this undoes the ridge, to rounding
        left = values - _times(coef, self.directions.T)
        if not self.complete:
            left *= self.present
        return coef, left

    def leverage(self) -> Array:
        """Each row's, by variable; one in the gaps."""
        whole = self.identity * np.einsum("ij,ij->i", self.directions, self.directions)
        more = _times(self.root, self.directions.T)
        leverage = whole + np.einsum("jki,jki->ji", more, more)
        return leverage if self.complete else np.where(self.present[:, 0], leverage, 1)


def _times(vectors: Array, matrix: Array) -> Array:
    """As ``@``, but in one product, not one for each variable."""
    count, width, length = vectors.shape
    product: Array = np.dot(vectors.reshape(count * width, length), matrix)
    return product.reshape(count, width, matrix.shape[1])


def filled_by_fit(X: Array, directions: Array) -> Array:
    """``X`` with fitted values in its gaps, which leaves the regression as it is."""
    X = X.copy("F")
    for part in pieces(X.shape[1], len(X)):
        block = X.T[part]
        if not (present := ~np.isnan(block)).all():
            coef = OwnRows(directions, present).fit(block[:, None])[0][:, 0]
            np.copyto(block, coef @ directions.T, where=~present)
    return X


class LeastSquares:
    """Fits ``X - origin = directions @ loadings + indicators @ effects``.

    Attributes
    ----------
    effects, loadings : ndarray
        A row for each variable.
    null_loadings : ndarray
        Those without the indicators.
    squares, null_squares : ndarray
        The residual sums of squares, with and without them; zero if only rounding.
    information : ndarray
        For each variable, the Gram matrix of what the directions leave of them.
    counts : ndarray
        Each variable's rows.
    """

    def __init__(
        self, X: Array, directions: Array, indicators: Array, intercept: bool
    ) -> None:
        self.X, self.directions, self.indicators = X, directions, indicators
        p, q, k = X.shape[1], directions.shape[1], indicators.shape[1]
        self.effects, self.information = np.empty((p, k)), np.empty((p, k, k))
        self.loadings, self.null_loadings = np.empty((2, p, q))
        self.origin, self.counts, self.squares, self.null_squares = np.empty((4, p))
        for part, own, overlap, labels in self.by_piece():
            block, present = X.T[part], own.present[:, 0]
            # Taking off one value first makes a constant column exactly zero.
            first = block[np.arange(len(block)), present.argmax(axis=1)]
            self.origin[part] = np.nan_to_num(first) * intercept
            coef, left = own.fit((block - self.origin[part, None])[:, None])
            self.information[part] = information = labels @ labels.swapaxes(1, 2)
            root = inverse_root(information)
            effects = left @ labels.swapaxes(1, 2) @ root @ root
            self.effects[part], self.null_loadings[part] = effects[:, 0], coef[:, 0]
            self.loadings[part] = (coef - effects @ overlap)[:, 0]
            self.null_squares[part] = _squares(left)
            left -= np.einsum("jk,jki->ji", effects[:, 0], labels)[:, None]
            self.squares[part] = _squares(left)
            self.counts[part] = np.count_nonzero(present, axis=1)
        # The directions are orthonormal, so their loadings hold the rest of the sum.
        whole = self.null_squares + (self.null_loadings**2).sum(axis=1)
        self.squares[is_rounding(self.squares, whole)] = 0
        self.null_squares[is_rounding(self.null_squares, whole)] = 0
        self.effects[self.null_squares == 0] = 0

    def by_piece(self) -> Iterator[tuple[slice, OwnRows, Array, Array]]:
        """Some variables at a time, and the indicators' `OwnRows.fit` to them."""
        n, p = self.X.shape
        indicators, shared = np.ascontiguousarray(self.indicators.T)[None], None
        for part in pieces(p, n, least=4):
            own = OwnRows(self.directions, ~np.isnan(self.X.T[part]))
            if own.complete:
                shared = shared or own.fit(indicators)
            yield (
                part,
                own,
                *(shared if shared and own.complete else own.fit(indicators)),
            )

    @property
    def error(self) -> Array:
        """The first effect's standard error, for residuals of variance one."""
        return np.linalg.norm(inverse_root(self.information)[:, 0], axis=1)


def _squares(left: Array) -> Array:
    return np.einsum("jki,jki->j", left, left)
