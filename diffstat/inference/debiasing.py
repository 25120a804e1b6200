"""Debias both groups' networks and studentise their difference, for any labels."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from diffstat._ext import network as kernel
from diffstat._typing import Array, Mask
from diffstat.diagnostics.power import NETWORK_ROWS_PER_VARIABLE, network_penalty
from diffstat.estimators.network import Networks
from diffstat.estimators.scores import Ties, clip_spectrum, correlation, normal_scores
from diffstat.inference.calibration import Scores
from diffstat.sample import basis, nonzero, residuals, squares
from diffstat.solvers.contract import Solution
from diffstat.solvers.glasso import GlassoFit, SparsePrecision, solve_correlations
from diffstat.solvers.ordering import ascending

_RIDGE = 1e-7  # a shuffled group's correlations can be singular
_TOL = 1e-5  # debiasing removes the solver's error to first order


class Debiased(NamedTuple):
    """One group's network, from ``T = 2 Theta - Theta S Theta``."""

    pairs: Array  # on the scale on which the groups are subtracted; and the variances
    own: Array  # Theta's diagonal
    diagonal: Array  # T's
    strength: float
    penalty: float

    @property
    def tested(self) -> Array:
        return self.pairs[0]

    @property
    def variance(self) -> Array:
        return self.pairs[1]

    @property
    def shrinkage(self) -> Array:
        """By variable: about the share of a difference that survives."""
        return 2 * self.own / self.diagonal - 1


class _Inverse(NamedTuple):
    """Stands in for a graphical lasso where no penalty is needed."""

    precision: Array
    alpha: float = 0.0
    gap: float = 0.0
    converged: bool = True


class _Workspace:
    """Matrices that one thread reuses for both groups of many shuffles."""

    def __init__(self, p: int, dtype: type) -> None:
        side = _padded(p)
        self.products: NDArray[Any] = np.empty((2, side, side + 16), dtype)
        self.pairs: NDArray[Any] = np.empty((2, 2, math.comb(p, 2)), dtype)


class Comparison:
    """The `Statistic` of a network test."""

    def __init__(self, networks: Networks) -> None:
        # Only what shuffles need is kept, as workers get a copy.
        self.precision = networks.target.precision
        self.members, self.ties = networks.members, networks.ties
        self.values = np.ascontiguousarray(_aligned_rows(networks).T)
        self.covariates = networks.covariates
        p, n = self.values.shape
        self.light = p < 60 and n * p * p < 4e6
        self.batch = max(20_000 // (p * p), 10 if p < 300 else 4 if p < 1500 else 1)
        first, second = networks.ties
        share = float(networks.sample.y.mean())
        self.mixed_ties = first and second and first.mixed_with(second, share)
        self.weights = None
        if first and second:
            # Ties add noise, which calls for a larger penalty. Both groups get the
            # worse one's, or their networks would be shrunk unalike.
            worse = np.minimum(first.reliability, second.reliability)
            self.weights = 1 / np.outer(worse, worse)
        self.penalised = not all(_needs_no_penalty(networks, g) for g in (0, 1))
        # Rounding to single precision is far below the solver's tolerance, but would
        # ruin a plain inverse, and gains nothing on a few variables.
        self.dtype = np.float32 if self.penalised and p >= 60 else np.float64
        self.spare: list[_Workspace] = []  # fresh memory is slow to touch
        self.ranked, self.order = _pooled_order(networks)
        self.scores = {
            size: np.append(normal_scores(np.arange(float(size))[:, None]), 0)
            for size in networks.sample.sizes
        }

    def observed(self) -> tuple[list[Debiased], list[Solution]]:
        """Both groups, and their penalised precision matrices in the rows' units."""
        space = _Workspace(len(self.values), np.float64)
        groups, fits, unranked = [], [], np.zeros_like(self.ranked)
        for member, ties, out in zip(self.members, self.ties, space.pairs, strict=True):
            group, fit, deviation = self._debias(member, ties, unranked, space, out)
            scale = (
                1 / nonzero(deviation) if self.precision else np.ones(len(deviation))
            )
            groups.append(group)
            precision = fit.precision * np.outer(scale, scale)
            fits.append(Solution(precision, fit.gap, fit.converged))
        return groups, fits

    def __call__(self, labels: Mask) -> Scores:
        try:
            space = self.spare.pop()
        except IndexError:
            space = _Workspace(len(self.values), self.dtype)
        z, strength = np.empty((len(labels), space.pairs.shape[2])), []
        for y, row in zip(labels, z, strict=True):
            first, second = (
                self._debias(member, self.mixed_ties, self.ranked, space, out)[0]
                for member, out in zip((~y, y), space.pairs, strict=True)
            )
            self._compare(first, second, True, row)
            strength.append(second.strength - first.strength)
        self.spare.append(space)
        return Scores(z, strength=np.array(strength))

    def error(self, first: Debiased, second: Debiased) -> Array:
        """The standard error of the difference, up to the factor that shuffles give."""
        error = np.empty(len(first.tested))
        self._compare(first, second, False, error)
        return error

    def _compare(self, a: Debiased, b: Debiased, studentised: bool, out: Array) -> None:
        fade = 0 if self.precision else min(max(a.penalty, b.penalty) / 0.35, 1)
        roots = np.sqrt(a.diagonal), np.sqrt(b.diagonal)
        diagonals = np.array([a.own, b.own, *roots], a.pairs.dtype)
        kernel.compare(a.pairs, b.pairs, diagonals, fade, studentised, out)

    def _solve(self, S: Array, n: int) -> tuple[GlassoFit | _Inverse, SparsePrecision]:
        if not self.penalised:
            inverse = np.linalg.inv(S + _RIDGE * np.eye(len(S)))
            inverse = (inverse + inverse.T) / 2
            return _Inverse(inverse), SparsePrecision.of(inverse)
        return solve_correlations(S, network_penalty(n, len(S)), self.weights, _TOL)

    def _debias(
        self,
        member: Mask,
        ties: Ties | None,
        ranked: Mask,
        space: _Workspace,
        out: Array,
    ) -> tuple[Debiased, GlassoFit | _Inverse, Array]:
        directions = np.ascontiguousarray(basis(self.covariates[member]).T)
        p, (terms, n) = len(self.values), directions.shape
        X, U = np.empty((2, p, _padded(n)), out.dtype)
        deviation = kernel.standardise(
            self.values, self.order, ranked.view(np.uint8), self.scores[n],
            member.view(np.uint8), directions, X, space.products[0],
        )  # fmt: skip
        S, sandwich = space.products[0, :p, :p], None
        if ties is None:
            fit, theta = self._solve(S, n)
        else:
            X /= ties.reliability[:, None]
            tied = S.astype(float)
            S = clip_spectrum(ties.latent(tied), n, out.dtype)
            fit, theta = self._solve(rescaled := correlation(S), n)
            # Rescaling to a unit diagonal weakens correlations much as the ties did, so
            # a penalised estimate is debiased towards those from before.
            np.fill_diagonal(S, 1)
            S, sandwich = S if self.penalised else rescaled, np.empty((p, p))
            kernel.multiply(theta, S, sandwich)
            kernel.multiply(theta, sandwich.T.copy(), sandwich)
        if self.penalised:
            kernel.multiply(theta, X, U)
        else:
            np.matmul(fit.precision, X, out=U)

        freedom = max(n - terms - (2 if self.penalised else p), 1)
        unbiased = 1 if self.penalised else max(freedom - 1, 1) / n
        diagonal, strength = kernel.debias(
            theta, U, n, sandwich, deviation, unbiased if self.precision else 0,
            freedom, space.products, out,
        )  # fmt: skip
        if ties is not None:
            kernel.widen_for_ties(tied, S, ties.reliability, n**-0.5 / 2, out[1])
        group = Debiased(out, theta.diagonal, diagonal, strength, fit.alpha)
        return group, fit, deviation


def _padded(n: int) -> int:
    return -(-n // 16) * 16


def _aligned_rows(networks: Networks) -> Array:
    """The rows, with the bulk of both groups on one scale, so that they can be mixed.

    A raw variable's standard deviation would not do: one outlier shrinks all the other
    values of its group, and shuffles would mix two scales where the data have one.
    """
    if networks.target.ranks or networks.target.precision:
        return networks.rows
    groups = [networks.rows[member] for member in networks.members]
    first, second = (np.subtract(*np.quantile(X, [0.85, 0.15], axis=0)) for X in groups)
    # A variable that is mostly one value has no bulk, and keeps its own units.
    ratio = networks.scale[1] / networks.scale[0]
    np.divide(first, second, out=ratio, where=np.minimum(first, second) > 1e-9)
    return np.where(networks.members[1][:, None], networks.rows * ratio, networks.rows)


def _needs_no_penalty(networks: Networks, group: int) -> bool:
    ties, p = networks.ties[group], networks.rows.shape[1]
    n = networks.sample.sizes[group] - networks.covariates.shape[1]
    if n < NETWORK_ROWS_PER_VARIABLE * p / 3:
        return False
    # Ties add noise of their own, which must not swamp the smallest eigenvalue.
    added = 0 if ties is None else np.mean(ties.reliability**-4 - 1)
    least = np.linalg.eigvalsh(correlation(networks.covariance(group)))[0]
    if least <= max(1e-6, 3 * math.sqrt(added * p / n)):
        return False
    # A penalty buys power, but distorts variables that are collinear beside it.
    collinear = least < network_penalty(n, p) / 5
    return bool(collinear or n >= NETWORK_ROWS_PER_VARIABLE * p)


def _pooled_order(networks: Networks) -> tuple[Mask, NDArray[np.intc]]:
    """Which variables a shuffled group ranks afresh, and one order of all the rows.

    Ranking within a group adds noise, the more so the smaller the group. Between nearly
    collinear variables that noise outweighs the data's own, so shuffles must repeat it.
    """
    ranked = np.full(networks.rows.shape[1], networks.target.ranks)
    for ties in filter(None, networks.ties):
        ranked &= ties.reliability == 1
    if not ranked.any():
        return ranked, np.empty((0, 0), np.intc)
    # Aligning the groups by location and spread alone adds no rank noise.
    pooled = normal_scores(networks.sample.X)
    for member in networks.members:
        left = residuals(pooled[member], basis(networks.covariates[member]))
        pooled[member] = left / nonzero(np.sqrt(squares(left) / len(left)))
    return ranked, ascending(pooled.T, unit=1).astype(np.intc, order="C")
