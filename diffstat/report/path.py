"""The penalty path, with the criterion that chose a point on it."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from diffstat._typing import Array, Indices
from diffstat.record.fit import Fit
from diffstat.report import choosing
from diffstat.report.canvas import COLOURS, axes, label, legend
from diffstat.resampling import one_blas_thread
from diffstat.solvers.ordering import largest
from diffstat.tuning.rules import Tuning, while_bounded

_STEPS, _LINES = 20, 150
_CRITERIA = {"cv": "cross-validated loss", "ebic": "extended BIC"}


def _solve(fit: Fit) -> tuple[Array, Indices, Array]:
    """Descending penalties, what is selected along them, and its estimates at each."""
    tuning, rebuild = fit.tuning, fit.rows and fit.rows.estimator
    assert tuning is not None
    assert rebuild is not None
    with one_blas_thread():
        estimator = rebuild()
        if tuning.alphas is None:
            span = estimator.largest_alpha() or tuning.alpha, tuning.alpha
            ends = max(span), min(span) / 1.5
        else:
            ends = tuning.alphas[0], tuning.alphas[-1]
        alphas = np.unique([*np.geomspace(*ends, _STEPS), tuning.alpha])[::-1]
        solutions, steps = while_bounded(estimator, alphas.tolist()), []
        for alpha, solution in zip(alphas, solutions, strict=False):
            params = estimator.estimate(solution, alpha).params
            used = np.flatnonzero(params != 0)
            steps.append((used, params[used]))
    places = np.unique(np.concatenate([fit.selected, *(used for used, _ in steps)]))
    table = np.zeros((len(steps), len(places)))
    for row, (used, values) in zip(table, steps, strict=True):
        row[np.searchsorted(places, used)] = values
    return alphas[: len(steps)], places, table


def _draw_estimates(fit: Fit, ax: Axes) -> list[tuple[Artist, str]]:
    alphas, places, params = _solve(fit)
    factors, name = choosing.common_scale(fit, places)
    params *= factors
    sizes = abs(params).sum(axis=0)
    best, rest = choosing.strongest(fit, 5), largest(sizes, _LINES)
    ax.plot(alphas, 0 * alphas, c="0.8", lw=0.7)  # all that is never selected
    if len(rest):
        ax.plot(alphas, params[:, rest], c="0.8", lw=0.7)
    entries: list[tuple[Artist, str]] = []
    for k, text, colour in zip(best, fit.layout.names(best), COLOURS, strict=False):
        (line,) = ax.plot(alphas, params[:, np.searchsorted(places, k)], c=colour, lw=2)
        entries.append((line, text))
    title = "Penalty path" + choosing.cut(len(rest), int(np.count_nonzero(sizes)))
    label(ax, title, "penalty (alpha)", name)
    return entries


def _draw_criterion(tuning: Tuning, ax: Axes) -> list[tuple[Artist, str]]:
    assert tuning.alphas is not None
    assert tuning.criterion is not None
    alphas, mean, name = tuning.alphas, tuning.criterion, _CRITERIA[tuning.rule]
    (line,) = ax.plot(alphas, mean, "k.--", lw=1, ms=4)
    ax.set_ylabel(name, fontsize=9)
    if (error := tuning.standard_error) is not None:
        ax.fill_between(alphas, mean - error, mean + error, color="k", alpha=0.08, lw=0)
        name += " ± 1 standard error"
    return [(line, name)]


def path(fit: Fit, ax: Axes | None) -> Axes:
    if not (fit.tuning and fit.tuning.alpha):
        raise ValueError("only a penalised fit has a path; use fit_regularized()")
    tuning, solvable = fit.tuning, fit.rows is not None
    if not solvable and tuning.criterion is None:
        raise ValueError(
            "the path is solved from the rows, which saved results do not hold; "
            "fit the model again to draw it"
        )
    ax, entries = axes(ax), []
    if solvable:
        entries += _draw_estimates(fit, ax)
    else:
        title = "The criterion alone: the path needs the rows, which are not saved"
        label(ax, title, "penalty (alpha)")
    if tuning.criterion is not None:
        entries += _draw_criterion(tuning, ax.twinx() if solvable else ax)
    chosen = ax.axvline(tuning.alpha, color="black", ls=":")
    ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    ax.xaxis.set_major_formatter("{x:g}")
    low, high = sorted(ax.get_xlim())
    ax.xaxis.set_minor_formatter("{x:g}" if high < 10 * low else "")
    legend(ax, [*entries, (chosen, f"the penalty used, {tuning.alpha:.3g}")])
    return ax
