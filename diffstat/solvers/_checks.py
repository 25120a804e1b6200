"""Argument checks and the warning that the solvers share."""

import math
import numbers
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from diffstat._typing import Array


class NoOptimumError(ValueError):
    """The objective has no minimum at this penalty."""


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
    if not (isinstance(maxiter, numbers.Integral) and maxiter >= 1):
        raise ValueError(f"maxiter must be a positive integer, not {maxiter!r}")


def warn_unconverged(
    solver: str, alpha: float, gap: float, target: float, measure: str = "duality gap"
) -> None:
    """Warn in statsmodels' category, which is slow to import, with the gap."""
    from statsmodels.tools.sm_exceptions import ConvergenceWarning

    warnings.warn(
        f"{solver} did not converge at alpha = {alpha:.3g}: its {measure} is "
        f"{gap:.2g}, above the target of {target:.2g}. Raise maxiter, tol or alpha.",
        ConvergenceWarning,
        stacklevel=4,
    )
