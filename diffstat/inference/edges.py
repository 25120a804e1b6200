"""The network statistic: each group's debiased edges, and their contrast."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from diffstat._ext import network as kernel
from diffstat._typing import Array, Indices, Labels, Mask
from diffstat.diagnostics.power import NETWORK_ROWS_PER_VARIABLE, network_penalty
from diffstat.estimators.association import Association, padded
from diffstat.estimators.scores import clip_spectrum, correlation, latent_correlations
from diffstat.estimators.triangle import upper
from diffstat.inference.draws import Scores
from diffstat.inference.latent import latent_orders
from diffstat.solvers.contract import PrecisionProblem, SparsePrecision
from diffstat.solvers.ordering import first_copies
from diffstat.solvers.registry import Method, get_solver

_RIDGE = 1e-7  # a shuffled group's correlations can be singular
_TOL = 1e-5  # debiasing removes the solver's error to first order
_FULL_WEIGHTING = 0.35  # the penalty from which an error is wholly the weighted one


class Edges(NamedTuple):
    """One group's network, from the debiased matrix ``T = 2 Theta - Theta S Theta``."""

    table: Array  # by edge: on the scale of the contrast, and that value's variance
    theta: SparsePrecision
    debiased_diagonal: Array
    deviation: Array  # of each variable's residuals
    strength: (
        Array  # sums of absolute partial correlations on Theta's edges: T's, Theta's
    )
    penalty: float
    gap: float
    converged: bool


class _Workspace:
    """Matrices that one thread reuses for both groups of many shuffles."""

    def __init__(self, p: int, dtype: type) -> None:
        side = padded(p)
        self.products: NDArray[Any] = np.empty((2, side, side + 16), dtype)
        self.tables: NDArray[Any] = np.empty((2, 2, math.comb(p, 2)), dtype)


class EdgeContrasts:
    """The `Statistic` of a network: association, then edges, then their contrast."""

    def __init__(
        self, association: Association, copies: int, rng: np.random.Generator
    ) -> None:
        self.association, self.glasso = association, Method(get_solver("glasso"))
        p, n = association.values.shape
        self.light = p < 60 and n * p * p < 4e6
        self.batch = max(20_000 // (p * p), 10 if p < 300 else 4 if p < 1500 else 1)
        self.penalised = not all(can_be_inverted(association, g) for g in (0, 1))
        # Rounding to single precision is far below the solver's tolerance, but would
        # ruin a plain inverse, and gains nothing on a few variables.
        self.dtype = np.float32 if self.penalised and p >= 60 else np.float64
        self.spare: list[_Workspace] = []  # fresh memory is slow to touch
        self.duplicates = duplicate_edges(association)
        self.orders: list[Any] = [(None, None)]
        if association.target.ranks:
            self.orders = latent_orders(association, self.glasso, copies, rng)

    def groups(
        self, labels: Labels, copy: int = 0, space: _Workspace | None = None
    ) -> list[Edges]:
        """Both groups' edges, for one set of labels and one copy of the latent data."""
        space = space or _Workspace(len(self.association.values), np.float64)
        first, second = (
            self._edges(g, labels == g, order, space)
            for g, order in enumerate(self.orders[copy])
        )
        second.table[0, self.duplicates] = first.table[0, self.duplicates]
        return [first, second]

    def __call__(self, labels: Labels, rng: np.random.Generator) -> Scores:
        try:
            space = self.spare.pop()
        except IndexError:
            space = _Workspace(len(self.association.values), self.dtype)
        z, strength = np.empty((len(labels), space.tables.shape[2]), self.dtype), []
        copies = rng.integers(len(self.orders), size=len(labels))
        for row, codes, copy in zip(z, labels, copies, strict=True):
            first, second = self.groups(codes, copy, space)
            self.contrast(first, second, row, studentised=True)
            strength.append(second.strength - first.strength)
        self.spare.append(space)
        return Scores(z, strength=np.array(strength))

    def contrast(self, a: Edges, b: Edges, out: Any, *, studentised: bool) -> None:
        """Write each edge's standard error, or its difference over that."""
        precision = self.association.target.precision
        weighting = (
            0 if precision else min(max(a.penalty, b.penalty) / _FULL_WEIGHTING, 1)
        )
        roots = np.sqrt(a.debiased_diagonal), np.sqrt(b.debiased_diagonal)
        diagonals = np.array(
            [a.theta.diagonal, b.theta.diagonal, *roots], a.table.dtype
        )
        kernel.compare(a.table, b.table, diagonals, weighting, studentised, out)

    def _edges(self, g: int, member: Mask, order: Any, space: _Workspace) -> Edges:
        association, table = self.association, space.tables[g]
        p, n = len(association.values), association.study.sizes[g]
        X, U = np.empty((2, p, padded(n)), table.dtype)
        deviation, loadings = association.standardise(
            g, member, order, X, space.products[0]
        )
        S = space.products[0, :p, :p]
        if association.series is not None:
            X /= association.reliability[g, :, None]
            latent = latent_correlations(
                S.astype(float), association.series[g], loadings
            )
            latent = clip_spectrum(latent, n, table.dtype)
            S = correlation(latent)

        penalty, gap, converged = 0.0, 0.0, True
        if self.penalised:
            penalty = network_penalty(n, p)
            problem = PrecisionProblem(S, association.penalty_weights)
            theta, gap, converged = self.glasso.sparse(problem, penalty, tol=_TOL)
            kernel.multiply(theta, X, U)
        else:
            inverse = np.linalg.inv(S + _RIDGE * np.eye(p))
            theta = SparsePrecision.of((inverse + inverse.T) / 2)
            np.matmul(inverse, X, out=U)

        sandwich = None
        if association.series is not None:
            # Rescaling to a unit diagonal weakens correlations much as the ties did, so
            # a penalised estimate is debiased towards those from before.
            np.fill_diagonal(latent, 1)
            S, sandwich = latent if self.penalised else S, np.empty((p, p))
            kernel.multiply(theta, S, sandwich)
            kernel.multiply(theta, sandwich.T.copy(), sandwich)
        freedom = max(n - len(loadings) - 1 - (2 if self.penalised else p), 1)
        unbiased = 1 if self.penalised else max(freedom - 1, 1) / n
        diagonal, strength = kernel.debias(
            theta, U, n, sandwich, deviation,
            unbiased if association.target.precision else 0,
            freedom, space.products, table,
        )  # fmt: skip
        return Edges(
            table,
            theta,
            diagonal,
            deviation,
            np.array(strength),
            penalty,
            gap,
            converged,
        )


def duplicate_edges(association: Association) -> Indices:
    """The edges between two copies of a variable, which are perfect in every group."""
    if association.target.precision:
        return np.empty(0, np.intp)
    originals = first_copies(association.rows)
    return np.flatnonzero(upper(np.equal.outer(originals, originals)))


def can_be_inverted(association: Association, g: int) -> bool:
    """Whether a group has rows enough to need no penalty."""
    p = len(association.values)
    n = association.study.sizes[g] - association.covariates.shape[1]
    if n < NETWORK_ROWS_PER_VARIABLE * p / 3:
        return False
    # Ties add noise of their own, which must not swamp the smallest eigenvalue.
    added = np.mean(association.reliability[g] ** -4 - 1)
    least = np.linalg.eigvalsh(association.correlations(g))[0]
    if least <= max(1e-6, 3 * math.sqrt(added * p / n)):
        return False
    # A penalty buys power, but distorts variables that are collinear beside it.
    collinear = least < network_penalty(n, p) / 5
    return bool(collinear or n >= NETWORK_ROWS_PER_VARIABLE * p)
