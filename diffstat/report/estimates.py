"""Plots of the estimates: with their intervals, and against their p-values."""

import numpy as np
from matplotlib.axes import Axes

from diffstat._checks import require_count
from diffstat.report import choosing
from diffstat.report.canvas import (
    BLUE,
    GREY,
    MARKERS,
    RED,
    axes,
    label,
    legend,
    plain,
    say,
)
from diffstat.results.results import InferenceResults, Results
from diffstat.results.summary import finding

_GRID = 400  # points nearer than this share of the picture would be drawn as one


def estimates(
    results: Results, ax: Axes | None, max_rows: int, standardize: bool
) -> Axes:
    require_count("max_rows", max_rows)
    ax, places = axes(ax), choosing.leading(results, max_rows)
    if not len(places):
        return say(ax, finding(results))
    factors, name = choosing.common_scale(results, places, standardize)
    table = results._table(places)
    values, rows = table["estimate"] * factors, np.arange(len(places))
    found, tested = np.isin(places, results._selected), "ci_lower" in table
    ax.axvline(0, color="black", lw=0.8)
    entries = []
    for part, colour, face, text in (
        (found, BLUE, BLUE, "in the support"),
        (~found, GREY, "white", "not in the support"),
    ):
        if part.any():
            (dots,) = ax.plot(values[part], rows[part], "o", color=colour, mfc=face)
            entries.append((dots, text))
    if tested:
        limits = np.array([table["ci_lower"], table["ci_upper"]]) * factors
        ax.update_datalim([(x, 0) for x in limits[np.isfinite(limits)]])
        ax.autoscale_view()
        # An unbounded interval runs to the edge.
        lower, upper = limits.clip(*ax.set_xlim(ax.get_xlim()))
        ax.hlines(rows, lower, upper, [BLUE if f else GREY for f in found], zorder=1)
    names = [plain(text, 52) for text in results._layout.names(places)]
    ax.set_yticks(rows, names, fontsize=np.clip(200 / len(rows), 4, 9))
    ax.grid(axis="y", color="0.93")
    ax.set_axisbelow(True)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    title = "Estimates with 95% intervals" if tested else "Penalised estimates"
    title += choosing.cut(len(places), results._layout.count)
    label(ax, title, f"{name}: {choosing.direction(results)}")
    legend(ax, entries)
    return ax


def volcano(results: Results, ax: Axes | None, standardize: bool) -> Axes:
    if not isinstance(results, InferenceResults):
        raise ValueError("a volcano plot needs p-values; use fit() for them")
    ax, every = axes(ax), np.arange(results._layout.count)
    factors, name = choosing.common_scale(results, every, standardize)
    x = results._estimate.params * factors
    y = -np.log10(np.maximum(results._calibration.pvalues, 1e-300))
    found = np.zeros(len(x), bool)
    found[results._selected] = True
    # Of millions of pairs nearly all coincide, so keep one in each cell of a fine grid.
    across, up = (np.round(_GRID * (v - v.min()) / (np.ptp(v) or 1)) for v in (x, y))
    cells, entries = (across * (_GRID + 1) + up).astype(np.intp), []
    for part, colour, size, text in (
        (~found, GREY, 10, "not in the support"),
        (found, RED, 22, "in the support"),
    ):
        first = np.full((_GRID + 1) ** 2, len(x))
        np.minimum.at(first, cells[part], every[part])
        places = first[first < len(x)]
        dots = ax.scatter(
            x[places], y[places], size, colour, lw=0, rasterized=len(places) > 1000
        )
        entries.append((dots, f"{text} ({part.sum():,})"))
    # The strongest often share the least p-value, where written names would collide.
    best = choosing.strongest(results, 4)
    for k, text, marker in zip(
        best, results._layout.names(best), MARKERS, strict=False
    ):
        ring = ax.scatter(x[k], y[k], 90, "none", marker=marker, edgecolors="black")
        entries.append((ring, text))
    ax.axvline(0, color="black", lw=0.8, zorder=0)
    across_name = f"{name}: {choosing.direction(results)}"
    label(ax, finding(results), across_name, "\N{MINUS SIGN}log10 p-value")
    legend(ax, entries)
    return ax
