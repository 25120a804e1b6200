"""Draw a study in which the means differ, or one in which the networks do."""

import math
import numbers
from typing import Any

import numpy as np
import pandas as pd

from diffstat._checks import as_generator, require_count
from diffstat._footprint import network_jobs
from diffstat._memory import require
from diffstat._typing import Array
from diffstat.resampling import Seed
from diffstat.simulate.graphs import two_precisions
from diffstat.simulate.simulation import Simulation


def means(
    nobs: int | tuple[int, int],
    p: int,
    changes: int = 5,
    effect: float = 1.0,
    *,
    df: float | None = None,
    rng: Seed = 0,
) -> Simulation:
    """Uncorrelated variables of unit variance, a few of which differ in mean.

    Parameters
    ----------
    nobs : int or (int, int)
        Rows in each group.
    p : int
        Variables.
    changes : int
        How many of them differ. Their places and signs are random.
    effect : float
        The size of each difference, in standard deviations.
    df : float, optional
        Draw multivariate t rows, of the same covariance, with this many degrees of
        freedom (above 2). The default is Gaussian.
    rng : int or numpy.random.Generator
        The seed. It gives the same populations for any ``nobs`` and ``df``.

    Returns
    -------
    Simulation

    Examples
    --------
    >>> means((30, 20), 8, changes=2).data.shape
    (50, 9)
    """
    require_count("p", p, 1)
    _check(nobs, changes, p, "variables", effect, df)
    _require_table(nobs, p)
    generator = as_generator(rng)
    signs, shift = generator.choice([-1, 1], changes), np.zeros(p)
    shift[generator.choice(p, changes, replace=False)] = effect * signs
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
    """Two networks, with zero means, whose partial correlations differ at a few pairs.

    Parameters
    ----------
    nobs, p, df, rng
        As for `means`.
    changes : int
        How many pairs differ. In turn, a change adds an edge to one group or pushes an
        edge towards the opposite sign.
    effect : float
        The size of each difference in partial correlation. If need be, the shared
        network is weakened to keep both positive definite.
    graph : {"banded", "random", "hub", "scale_free", "dense", "latent"}
        The shared network. ``"latent"`` is that of three hidden factors.

    Returns
    -------
    Simulation

    Examples
    --------
    >>> study = network(100, 20, changes=2, graph="hub")
    >>> study.difference()[study.support()].abs().round(2).tolist()
    [0.3, 0.3]
    """
    require_count("p", p, 2)
    _check(nobs, changes, math.comb(p, 2), "pairs", effect, df)
    network_jobs("simulation", 0, int(p))
    _require_table(nobs, p)
    generator = as_generator(rng)
    precisions = two_precisions(graph, p, changes, effect, generator)
    return _draw(nobs, np.zeros((2, p)), precisions, df, generator)


def _check(nobs: Any, changes: int, most: int, unit: str, effect: Any, df: Any) -> None:
    if np.shape(nobs) not in ((), (2,)):
        raise ValueError(f"nobs must be one group size or two, not {nobs!r}")
    for size in nobs if np.ndim(nobs) else [nobs]:
        require_count("nobs", size, 1)
    require_count("changes", changes, 0)
    if changes > most:
        raise ValueError(f"changes is {changes}, but there are only {most} {unit}")
    if not (isinstance(effect, numbers.Real) and math.isfinite(effect)):
        raise ValueError(f"effect must be a finite number, not {effect!r}")
    if not (df is None or (isinstance(df, numbers.Real) and 2 < float(df) < math.inf)):
        raise ValueError(
            f"df must be finite and above 2, for the variance to exist, not {df!r}"
        )


def _require_table(nobs: Any, p: int) -> None:
    n = sum(map(int, nobs)) if np.ndim(nobs) else 2 * int(nobs)
    # Three copies of the values, and a label for each row and each column.
    require(
        24 * n * int(p) + 24 * n + 100 * int(p),
        f"simulating {n:,} rows of {p:,} variables",
        "Ask for fewer rows or variables.",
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
    if precisions is not None:
        for g, root in enumerate(np.linalg.cholesky(precisions)):
            X[group == g] = np.linalg.solve(root.T, X[group == g].T).T
    if df is not None:
        X *= np.sqrt((df - 2) / rng.chisquare(df, (len(X), 1)))
    data = pd.DataFrame(X + centres[group], columns=[f"x{j + 1}" for j in range(p)])
    data.insert(0, "group", group)
    return Simulation(data, centres, precisions, df)
