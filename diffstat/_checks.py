"""Argument checks that the layers share. Each raises ``ValueError``."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from diffstat._typing import Array


def as_floats(values: ArrayLike, name: str) -> Array:
    """``values`` as a float array, copied only if they must be."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        # The kernels read doubles through pointers, which must be aligned.
        return array.astype(np.float64, copy=not array.flags.aligned)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from error


def refuse_non_finite(array: Any, name: str) -> None:
    """Name the first NaN or infinite entry of a dense or sparse array, if any."""
    if isinstance(array, np.ndarray):
        bad = np.argwhere(~np.isfinite(array))
    elif np.isfinite(array.data).all():
        return
    else:
        entries = array.tocoo()
        bad = np.transpose(entries.coords)[~np.isfinite(entries.data)]
    if len(bad):
        kind = "NaN" if np.isnan(array[tuple(bad[0])]) else "infinite"
        raise ValueError(
            f"{name}{bad[0].tolist()} is {kind}; all values must be finite"
        )


def is_symmetric(X: Array) -> bool:
    """Whether a table is a square, symmetric matrix, or one triangle of it.

    Such a table summarises data. Its halves may have been rounded apart.
    """
    if not 2 < len(X) == X.shape[1]:
        return False
    above = ~np.tri(len(X), dtype=bool)
    upper, lower = X[above], X.T[above]
    if np.isnan(upper).all() or np.isnan(lower).all():
        return len(X) > 3 and not np.isnan(np.fmax(upper, lower)).any()
    known = upper[np.isfinite(upper)]
    # A handful of ratings can be symmetric by chance.
    if len(X) < 6 and (known % 1 == 0).all() and len(np.unique(known)) < len(X):
        return False
    slack = 0.02 * known.std()
    mirrored = np.allclose(upper, lower, rtol=0, atol=slack, equal_nan=True)
    return bool(mirrored and (slack > 0 or known[0] != X[0, 0]))


def as_penalties(alphas: ArrayLike) -> list[float]:
    """A path of penalties, as a list."""
    array = as_floats(alphas, "alpha")
    if array.ndim > 1 or array.size == 0:
        raise ValueError(f"alphas must be a non-empty list, not of shape {array.shape}")
    penalties: list[float] = array.ravel().tolist()
    for alpha in penalties:
        if not 0 <= alpha < math.inf:
            raise ValueError(f"alpha must be finite and not negative, but is {alpha}")
    return penalties


def as_weights(
    weights: ArrayLike, shape: tuple[int, ...], name: str = "weights"
) -> Array:
    """Penalty weights: zero leaves an entry free, infinity holds it at zero."""
    array = as_floats(weights, name)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    if not (array >= 0).all():
        raise ValueError(f"{name} must not be negative or NaN")
    return np.ascontiguousarray(array)


def check_stopping(tol: float, maxiter: int) -> None:
    """Refuse a tolerance or an iteration limit that makes no sense."""
    if not (isinstance(tol, numbers.Real) and 0 < tol < math.inf):
        raise ValueError(f"tol must be a positive number, not {tol!r}")
    require_count("maxiter", maxiter)


def require_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but an integer of at least ``least``."""
    if not (isinstance(value, numbers.Integral) and int(value) >= least):
        raise ValueError(
            f"{name} must be an integer of at least {least}, not {value!r}"
        )


def require_fraction(name: str, value: object, above: float = 0) -> None:
    """Refuse anything but a number strictly between ``above`` and one."""
    if not (isinstance(value, numbers.Real) and above < float(value) < 1):
        raise ValueError(f"{name} must be between {above} and 1, not {value!r}")


def require_sizes(nobs: Any, least: int) -> None:
    """Refuse anything but two group sizes."""
    if np.shape(nobs) != (2,) or not all(
        isinstance(n, numbers.Integral) and int(n) >= least for n in nobs
    ):
        raise ValueError(
            f"nobs must be two group sizes of at least {least}, not {nobs!r}"
        )


def as_generator(rng: Any) -> np.random.Generator:
    """The generator that a user's ``rng`` stands for."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise ValueError(f"rng must be a seed or a NumPy Generator: {error}") from error
