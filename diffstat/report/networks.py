"""Networks, drawn on a circle so that no label can cover another."""

import math
import textwrap
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from diffstat._checks import require_count
from diffstat._typing import Array, Indices
from diffstat.estimators.triangle import place_of
from diffstat.record.fit import Fit
from diffstat.report import choosing
from diffstat.report.canvas import BLUE, RED, axes, label, legend, plain, say
from diffstat.report.summary import finding
from diffstat.solvers.ordering import largest

_FEW = 15  # with no more variables than this, those with no edge are drawn too
_LEVEL = 10  # with no more nodes than this, their names need not be turned
_WIDEST = 4.0
_SIGNS: dict[bool, tuple[str, Any]] = {True: (RED, "solid"), False: (BLUE, "dashed")}


class _Circle:
    """The ends of some edges, placed so that linked variables are near each other."""

    def __init__(self, fit: Fit, places: Indices) -> None:
        variables = fit.layout.variables
        ends = np.column_stack(fit.layout.variables_of(places)).tolist()
        graph = nx.Graph(ends)
        graph.add_nodes_from(range(len(variables) * (len(variables) <= _FEW)))
        order = list(nx.dfs_preorder_nodes(graph))
        self.names = [plain(variables[node], 24) for node in order]
        self.level = len(order) <= _LEVEL
        if self.level:
            self.names = [
                textwrap.fill(name, 14, break_long_words=False) for name in self.names
            ]
        self.angles = 2 * np.pi * (np.arange(len(order)) + 0.25) / len(order)
        self.points = np.column_stack([np.cos(self.angles), np.sin(self.angles)])
        seat = {node: k for k, node in enumerate(order)}
        self.ends = self.points[[[seat[node] for node in edge] for edge in ends]]
        self.font = float(np.clip(500 / len(order), 5, 9 + self.level))

    def frame(self, ax: Axes, across: int = 1, down: int = 1) -> Array:
        """Make room for labels; return half a panel's width and height, in radii."""
        box = ax.get_window_extent()
        half = 36 * min(box.width / across, box.height / down) / ax.figure.dpi
        margin = 8 + 0.55 * self.font * max(map(len, "\n".join(self.names).split("\n")))
        reach = 1 / max(1 - margin / half, 0.35)
        top = min(reach, 1 + 40 * reach / half) if self.level else reach
        top += (down > 1) * 10 * reach / half  # for the names of the lower panels
        ax.set(
            xlim=(-reach, (2 * across - 1) * reach), ylim=((1 - 2 * down) * top, top)
        )
        ax.set_aspect("equal")
        ax.set_axis_off()
        return np.array([reach, top])

    def draw(self, ax: Axes, sizes: Array, opacity: Array, centre: Any = 0) -> None:
        """Draw the nodes, and an edge for each signed size, which is at most one."""
        t = np.linspace(0, 1, 25)[:, None]
        drawn = np.flatnonzero(sizes)[::-1]  # the strongest go on top
        # Chords bend inwards, or those between neighbours would hide along the rim.
        curves = [
            centre + (1 - t) ** 2 * a + t * (1 - t) * 0.25 * (a + b) + t**2 * b
            for a, b in self.ends[drawn]
        ]
        if curves:
            colours, styles = zip(*(_SIGNS[s > 0] for s in sizes[drawn]), strict=True)
            edges = LineCollection(
                curves, colors=list(zip(colours, opacity[drawn], strict=True)),
                linestyles=list(styles), linewidths=0.3 + _WIDEST * abs(sizes[drawn]),
            )  # fmt: skip
            ax.add_collection(edges, autolim=False)
        x, y = (self.points + centre).T
        ax.scatter(x, y, s=3 * self.font, c="0.2", zorder=3)
        for name, point, angle in zip(
            self.names, self.points, np.degrees(self.angles), strict=True
        ):
            left, steep = point[0] < 0, self.level and abs(point[1]) > 0.7
            side, end = "right" if left else "left", "top" if point[1] < 0 else "bottom"
            ax.annotate(
                name, point + centre, 6 * point, textcoords="offset points",
                rotation=0 if self.level else angle + 180 * left,
                rotation_mode="anchor", fontsize=self.font,
                ha="center" if steep else side, va=end if steep else "center",
            )  # fmt: skip


def _key(ax: Axes, positive: str, negative: str, *more: tuple[Line2D, str]) -> None:
    lines = [Line2D([], [], color=c, linestyle=s, lw=2) for c, s in _SIGNS.values()]
    entries = [*zip(lines, (positive, negative), strict=True), *more]
    legend(ax, entries, drop=0, columns=len(entries))


def _widest(size: float) -> tuple[Line2D, str]:
    return Line2D([], [], color="0.3", lw=_WIDEST), f"size {size:.2g}"


def network(fit: Fit, ax: Axes | None, max_edges: int) -> Axes:
    choosing.require_network(fit, "edges to draw")
    require_count("max_edges", max_edges)
    ax, places = axes(ax, "network"), choosing.strongest(fit, max_edges)
    if not len(places):
        return say(ax, finding(fit))
    factors, name = choosing.common_scale(fit, places)
    sizes = fit.estimate.params[places] * factors
    circle, top = _Circle(fit, places), abs(sizes).max()
    circle.frame(ax)
    circle.draw(ax, sizes / (top or 1), np.full(len(places), 0.9))
    label(ax, name.capitalize() + choosing.cut(len(places), len(fit.selected)))
    if fit.is_screen:
        line = Line2D([], [], color=RED, lw=2), choosing.direction(fit)
        legend(ax, [line, _widest(top)], drop=0)
        return ax
    reference, other = choosing.group_names(fit)
    _key(ax, f"higher in {other}", f"higher in {reference}", _widest(top))
    return ax


def networks(fit: Fit, ax: Axes | None, max_edges: int) -> Axes:
    choosing.require_network(fit, "edges to draw")
    require_count("max_edges", max_edges)
    ax, layout, estimate = axes(ax, "networks"), fit.layout, fit.estimate
    # Values that have a name of their own are not the estimand's, and have no units.
    standardize = layout.estimand.units != "none" and estimate.value_name is None
    name = standardize * "standardised " + fit.value_noun

    def values_at(places: Indices) -> Array:
        factors = choosing.common_scale(fit, places, standardize)[0]
        return estimate.values[:, places] * factors

    # Up to half of the room goes to edges that differ, however weak they are.
    changed = choosing.strongest(fit, (max_edges + 1) // 2)
    linked = np.flatnonzero(estimate.values.any(axis=0))
    rest = linked[largest(abs(values_at(linked)).max(axis=0), max_edges)]
    places = np.concatenate([changed, rest[~np.isin(rest, changed)]])[:max_edges]
    if not len(places):
        return say(ax, "Neither group's network has an edge")
    circle, values = _Circle(fit, places), values_at(places)
    top = abs(values).max()
    names, differs = choosing.group_names(fit), np.isin(places, fit.selected)
    across = len(names) if len(names) < 4 else math.ceil(math.sqrt(len(names)))
    half = circle.frame(ax, across, math.ceil(len(names) / across))
    for g, level in enumerate(names):
        x, y = centre = 2 * half * [g % across, -(g // across)]
        circle.draw(ax, values[g] / (top or 1), 0.3 + 0.7 * differs, centre)
        side = "top" if across < len(names) else "bottom"
        ax.text(x, y + half[1], plain(level, 40), ha="center", va=side, weight="bold")
    shown = f"{len(places):,} of {layout.count:,} pairs"
    ax.set_title(f"Each group's {name} ({shown})", fontsize=11, pad=20)
    pale = Line2D([], [], color=RED, alpha=0.3, lw=2), "pale: not found to differ"
    _key(ax, "positive", "negative", pale, _widest(top))
    return ax


def heatmap(fit: Fit, ax: Axes | None, max_variables: int) -> Axes:
    choosing.require_network(fit, "a matrix to draw")
    require_count("max_variables", max_variables, 2)
    ax, variables = axes(ax, "heatmap"), fit.layout.variables
    p, kept = len(variables), np.arange(len(variables))
    if p > max_variables:
        best = choosing.leading(fit, max_variables**2)
        ends = np.column_stack(fit.layout.variables_of(best))
        kept = np.sort(list(dict.fromkeys(ends.ravel()))[:max_variables])
    if not len(kept):
        return say(ax, finding(fit))
    i, j = np.triu_indices(len(kept), 1)
    places = place_of(kept[i], kept[j], p)
    factors, name = choosing.common_scale(fit, places)
    matrix = np.zeros((len(kept), len(kept)))
    matrix[i, j] = matrix[j, i] = fit.estimate.params[places] * factors
    top, font = abs(matrix).max() or 1, np.clip(300 / len(kept), 4, 9)
    colours, low = ("Reds", 0) if fit.is_screen else ("RdBu_r", -top)
    image = ax.imshow(matrix, cmap=colours, vmin=low, vmax=top)
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0.15, 0.03, 0.7)))
    bar.set_label(name, fontsize=9)
    found = np.isin(places, fit.selected)
    x, y = np.append(i[found], j[found]), np.append(j[found], i[found])
    ax.scatter(x, y, s=2 * font, c="black", edgecolors="white", linewidths=0.5)
    names = [plain(variables[k], 24) for k in kept]
    ax.set_xticks(range(len(kept)), names, rotation=90, fontsize=font)
    ax.set_yticks(range(len(kept)), names, fontsize=font)
    some = f" ({len(kept)} of {p:,} variables)" * (len(kept) < p)
    label(ax, f"{choosing.direction(fit)}; dots mark the support{some}")
    return ax
