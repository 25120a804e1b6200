"""What more rows would bring: power curves and learning curves."""

from collections.abc import Collection, Hashable
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from diffstat.record.fit import Fit
from diffstat.report.canvas import COLOURS, GREY, MARKERS, axes, label, legend, say
from diffstat.report.choosing import direction

_STYLES = ("-", "--", "-.", ":")
_MEASURES = {"error": "held-out error rate", "log_loss": "held-out log-loss"}


def power(fit: Fit, ax: Axes | None, variable: Hashable | None) -> Axes:
    layout, plan = fit.planned.layout, fit.plan
    place, (first, second) = layout.planned_place(variable), plan.sizes
    designs = [(k * first, k * second) for k in (1, 2, 4)]
    least = [plan.detectable_difference(0.8, place, sizes=sizes) for sizes in designs]
    ax, reach = axes(ax), max((size for size in least if size < np.inf), default=0)
    if not reach:
        return say(ax, "Even four times these rows give no difference 80% power")
    effects, entries = np.linspace(0, min(1.5 * reach, plan.largest), 81)[1:-1], []
    for sizes, colour, style in zip(designs, COLOURS, _STYLES, strict=False):
        chances = [plan.power(effect, sizes, place) for effect in effects]
        (line,) = ax.plot(effects, chances, style, color=colour, lw=2)
        text = f"n = {sizes[0]:,} and {sizes[1]:,}" + " clusters" * bool(
            layout.clusters
        )
        entries.append((line, text + " (these data)" * (sizes == designs[0])))
    ax.axhline(0.8, color=GREY, lw=0.8)
    ax.set(xlim=(0, None), ylim=(0, 1.02))
    name = layout.estimand.describe()
    if not layout.estimand.on_edges:
        name += f", for {layout.variables[plan.typical if place is None else place]}"
    title = f"Power of the tests at a false discovery rate of {plan.fdr:g}"
    if fit.is_screen:
        title += f", for {direction(fit.planned)}"
    label(ax, title, f"true {name}", "chance of finding it")
    legend(ax, entries, columns=3)
    return ax


def learning_curves(
    table: pd.DataFrame, routes: Collection[str], ax: Axes | None, measure: str
) -> Axes:
    if measure not in _MEASURES:
        raise ValueError(f"measure must be 'error' or 'log_loss', not {measure!r}")
    ax, entries = axes(ax), []
    looks = cycle(zip(COLOURS, MARKERS, strict=True))
    baselines = cycle(_STYLES[1:])
    for route, rows in table[table["measure"] == measure].groupby("route", sort=False):
        nobs, loss = rows["nobs"], rows["estimate"]
        if route in routes:
            colour, marker = next(looks)
            (line,) = ax.plot(nobs, loss, marker=marker, color=colour)
            lower, upper = rows["ci_lower"], rows["ci_upper"]
            ax.fill_between(nobs, lower, upper, color=colour, alpha=0.15, lw=0)
        else:
            (line,) = ax.plot(nobs, loss, marker=".", ls=next(baselines), color=GREY)
        entries.append((line, str(route)))
    ax.set_ylim(bottom=0)
    title = "Learning curves, with 95% intervals"
    label(ax, title, "training rows", _MEASURES[measure])
    legend(ax, entries, columns=3)
    return ax
