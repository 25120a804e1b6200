"""Networks of partial correlations, and the changes planted in them."""

from collections.abc import Callable

import numpy as np

from diffstat._typing import Array
from diffstat._words import counted

# Each shape is the lower triangle of its partial correlations.


def _banded(p: int, _: np.random.Generator) -> Array:
    return 0.35 * np.eye(p, k=-1) + 0.1 * np.eye(p, k=-2)


def _random(p: int, rng: np.random.Generator) -> Array:
    linked = np.tril(rng.random((p, p)) < 3 / p, -1)
    return linked * rng.choice([-0.25, 0.25], (p, p))


def _hub(p: int, _: np.random.Generator) -> Array:
    edges, spokes = np.zeros((p, p)), np.flatnonzero(np.arange(p) % 10)
    edges[spokes, spokes - spokes % 10] = 0.25
    return edges


def _scale_free(p: int, rng: np.random.Generator) -> Array:
    edges, ends = np.zeros((p, p)), [0]
    for node in range(1, p):
        other = ends[rng.integers(len(ends))]  # in proportion to its degree
        edges[node, other] = rng.choice([-0.25, 0.25])
        ends += [node, other]
    return edges


def _dense(p: int, rng: np.random.Generator) -> Array:
    return np.tril(rng.choice([-0.4, 0.4], (p, p)), -1) / np.sqrt(p)


def _latent(p: int, rng: np.random.Generator) -> Array:
    loadings = 0.7 * rng.standard_normal((p, 3))
    precision = np.linalg.inv(np.eye(p) + loadings @ loadings.T)
    scale = np.sqrt(precision.diagonal())
    return np.tril(-precision / np.outer(scale, scale), -1)


_SHAPES: dict[str, Callable[[int, np.random.Generator], Array]] = {
    "banded": _banded,
    "random": _random,
    "hub": _hub,
    "scale_free": _scale_free,
    "dense": _dense,
    "latent": _latent,
}
GRAPHS = tuple(_SHAPES)


def two_precisions(
    graph: str, p: int, changes: int, effect: float, rng: np.random.Generator
) -> Array:
    """Both groups' precision matrices, which have unit diagonals."""
    if graph not in GRAPHS:
        raise ValueError(f"graph must be one of {GRAPHS}, not {graph!r}")
    lower = _SHAPES[graph](p, rng)
    shared = lower + lower.T
    if graph != "latent":  # which is positive definite as it stands
        shared /= max(np.linalg.eigvalsh(shared)[-1] / 0.9, 1)
    both, identity = _plant(shared, changes, effect, rng), np.eye(p)
    # Weaken the shared part, never the changes, until both networks exist.
    for _ in range(60):
        margin = min(0.1, np.linalg.eigvalsh(identity - shared)[0] / 2)
        if np.linalg.eigvalsh(identity - both).min() > margin:
            return identity - both
        both -= 0.05 * shared
        shared = 0.95 * shared
    raise ValueError(
        f"no network of {p} variables has {counted(changes, 'change')} as large as "
        f"{effect}; lower the effect or the number of changes"
    )


def _plant(
    shared: Array, changes: int, effect: float, rng: np.random.Generator
) -> Array:
    """Two copies of a network. Changes in turn add an edge and oppose one."""
    p, both = len(shared), np.array([shared, shared])
    edges = np.transpose(np.triu_indices(p, 1))
    edges = edges[rng.permutation(len(edges))][::-1]
    linked = np.abs(shared[*edges.T]) > 0.1
    pools, load = [edges[~linked], edges[linked]], np.zeros(p, int)
    for k in range(changes):
        pool = k % 2 if len(pools[k % 2]) else 1 - k % 2
        # Spread the changes over the variables; if no edge is free, take the first.
        place = np.argmax(load[pools[pool]].sum(axis=1) <= 2 * k // p)
        i, j = pools[pool][place]
        pools[pool] = np.delete(pools[pool], place, axis=0)
        load[[i, j]] += 1
        sign = -np.sign(shared[i, j]) or rng.choice([-1, 1])
        both[rng.integers(2), [i, j], [j, i]] += sign * effect
    return both
