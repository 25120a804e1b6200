"""Seeded two-group data whose true difference is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from diffstat._typing import Array
from diffstat.resampling import Seed

__all__ = ["GRAPHS", "Simulation", "means", "network"]

GRAPHS = ("banded", "random", "hub", "scale_free", "dense", "latent")


@dataclass(frozen=True)
class Simulation:
    """A table, and the two populations that it was drawn from.

    Attributes
    ----------
    data : pandas.DataFrame
        The label ``group``, which is 0 or 1, then the variables ``x1``, ``x2``, ...
    means : ndarray of shape (2, p)
    precisions : ndarray of shape (2, p, p), or None
        The inverse covariance matrices; None for independent, unit-variance variables.
    df : float or None
        Degrees of freedom of multivariate t rows; None for Gaussian ones.
    """

    data: pd.DataFrame
    means: Array
    precisions: Array | None
    df: float | None


def means(
    nobs: int | tuple[int, int],
    p: int,
    changes: int = 5,
    effect: float = 1.0,
    *,
    df: float | None = None,
    rng: Seed = 0,
) -> Simulation:
    """Independent variables of unit variance, a few of which differ in mean."""
    generator = np.random.default_rng(rng)
    shift = np.zeros(p)
    shift[generator.choice(p, changes, replace=False)] = effect * generator.choice(
        [-1, 1], changes
    )
    return _draw(nobs, np.outer([-0.5, 0.5], shift), None, df, generator)


def network(
    nobs: int | tuple[int, int],
    p: int,
    changes: int = 5,
    effect: float = 0.3,
    *,
    graph: str = "banded",
    df: float | None = None,
    rng: Seed = 0,
) -> Simulation:
    """Two networks whose partial correlations differ at a few pairs."""
    generator = np.random.default_rng(rng)
    base = _partial_correlations(graph, p, generator)
    pair = np.array([base, base])
    # Half of the changes remove or reverse an edge; the others add one.
    rows, columns = np.triu_indices(p, 1)
    order = generator.permutation(len(rows))
    linked = np.abs(base[rows, columns])[order] > 0.1
    queues, busy = [list(order[~linked]), list(order[linked])], np.zeros(p, int)
    for k in range(changes):
        queue = queues[k % 2] or queues[1 - k % 2]
        free = (
            t
            for t in range(len(queue) - 1, -1, -1)
            if busy[rows[queue[t]]] + busy[columns[queue[t]]] <= 2 * k // p
        )
        place = queue.pop(next(free, -1))
        i, j = rows[place], columns[place]
        busy[[i, j]] += 1
        sign = -np.sign(base[i, j]) or generator.choice([-1, 1])
        pair[generator.integers(2), [i, j], [j, i]] += sign * effect
    # Weaken the shared part, never the changes, until both networks exist.
    for _ in range(60):
        if np.linalg.eigvalsh(np.eye(p) - pair)[:, 0].min() > min(
            0.1, np.linalg.eigvalsh(np.eye(p) - base)[0] / 2
        ):
            return _draw(nobs, np.zeros((2, p)), np.eye(p) - pair, df, generator)
        pair -= 0.05 * base
        base = 0.95 * base
    raise ValueError(
        f"no network of {p} variables has {changes} changes as large as {effect}"
    )


def _partial_correlations(graph: str, p: int, rng: np.random.Generator) -> Array:
    edges, nodes = np.zeros((p, p)), np.arange(1, p)
    if graph == "banded":
        edges = 0.35 * np.eye(p, k=-1) + 0.1 * np.eye(p, k=-2)
    elif graph == "random":
        edges = np.tril(rng.random((p, p)) < 3 / p, -1) * rng.choice(
            [-0.25, 0.25], (p, p)
        )
    elif graph == "hub":
        edges[nodes, nodes - nodes % 10] = 0.25 * (nodes % 10 > 0)
    elif graph == "scale_free":
        ends = [0]
        for node in range(1, p):
            other = ends[rng.integers(len(ends))]
            edges[node, other] = rng.choice([-0.25, 0.25])
            ends += [node, other]
    elif graph == "dense":
        edges = np.tril(rng.choice([-0.4, 0.4], (p, p)), -1) / np.sqrt(p)
    elif graph == "latent":
        loadings = 0.7 * rng.standard_normal((p, 3))
        precision = np.linalg.inv(np.eye(p) + loadings @ loadings.T)
        scale = np.sqrt(precision.diagonal())
        edges = np.tril(-precision / np.outer(scale, scale), -1)
    else:
        raise ValueError(f"graph must be one of {GRAPHS}, not {graph!r}")
    both: Array = edges + edges.T
    return (
        both if graph == "latent" else both / max(np.linalg.eigvalsh(both)[-1] / 0.9, 1)
    )


def _draw(
    nobs: int | tuple[int, int],
    centres: Array,
    precisions: Array | None,
    df: float | None,
    rng: np.random.Generator,
) -> Simulation:
    group, p = np.repeat([0, 1], nobs), centres.shape[1]
    X = rng.standard_normal((len(group), p))
    for g, precision in enumerate(() if precisions is None else precisions):
        X[group == g] = np.linalg.solve(
            np.linalg.cholesky(precision).T, X[group == g].T
        ).T
    if df is not None:
        X *= np.sqrt((df - 2) / rng.chisquare(df, (len(X), 1)))
    data = pd.DataFrame(X + centres[group], columns=[f"x{j + 1}" for j in range(p)])
    data.insert(0, "group", group)
    return Simulation(data, centres, precisions, df)
