"""A network's nodes, and names that cover neither each other nor another node.

All sizes are in the data's units, those of the names too. So names that are clear of
each other stay so at any size of the figure.
"""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import TextToPath

from diffstat._typing import Array, Indices
from diffstat.report.canvas import GREY, plain

REACH = 1.25  # of a panel from its centre; the nodes reach to one
_SMALLEST, _LARGEST = 0.034, 0.06  # of a name's font
_ANGLES = np.pi / 8 * np.array([4, 12, 0, 8, 2, 6, 10, 14, 1, 3, 5, 7, 9, 11, 13, 15])


class _Name(Text):
    """Text whose font has a size in the data's units."""

    def __init__(self, *place: Any, em: float, **style: Any) -> None:
        super().__init__(*place, ha="center", va="center", zorder=6, **style)
        self.em = em
        self.set_in_layout(False)

    def fit_axes(self) -> None:
        low, high = self.get_transform().transform([(0, 0), (self.em, self.em)])
        size = max(float((high - low).min()) * 72 / self.figure.dpi, 1)
        if size != self.get_fontsize():  # or an open window would redraw without end
            self.set_fontsize(size)

    def draw(self, renderer: Any) -> None:
        self.fit_axes()
        super().draw(renderer)


def _half_size(name: str) -> tuple[float, float]:
    """Half its width and height, in a font of size one, with a little room around."""
    font, lines = FontProperties(size=100), name.split("\n")
    # The font may lack other letters, which a browser has. None is wider than a W.
    plain_lines = ("".join(c if c < "\u0400" else "W" for c in line) for line in lines)
    measure = TextToPath().get_text_width_height_descent
    widths = [measure(line, font, ismath=False)[0] / 100 for line in plain_lines]
    return 0.53 * max(widths) + 0.15, 0.62 * len(lines) + 0.05


class Nodes:
    """Short names go inside their nodes. Others go beside them, where there is room.

    ``order`` says which are placed first. ``unnamed`` counts those that found no room.
    """

    def __init__(self, points: Array, names: list[Any], order: Indices) -> None:
        self.points, self.names = points, [plain(name, 30) for name in names]
        distances = np.linalg.norm(points[:, None] - points, axis=2)
        nearest = distances[np.triu_indices(len(points), 1)].min()
        self.radius = min(0.36 * nearest, 0.1)
        halves = np.array(list(map(_half_size, self.names)))
        self.em = min(
            self.radius / np.linalg.norm(halves - 0.1, axis=1).max(), _LARGEST
        )
        self.inside, self.centres = self.em >= _SMALLEST, points.copy()
        if not self.inside:
            self.radius = float(np.clip(0.2 * nearest, 0.015, 0.05))
            self.em = float(np.clip(0.25 / np.sqrt(len(points)), _SMALLEST, _LARGEST))
            self.names = [
                textwrap.fill(name, 14, break_long_words=False) for name in self.names
            ]
            self._place(order, self.em * np.array(list(map(_half_size, self.names))))
        self.unnamed = int(np.isnan(self.centres[:, 0]).sum())

    def _place(self, order: Indices, halves: Array) -> None:
        """Give each name the nearest free box, in rings of them round its node."""
        taken, extents = self.points, np.full(self.points.shape, self.radius)
        directions = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
        directions /= np.abs(directions).max(axis=1, keepdims=True)
        rings = 0.001 + self.em * np.arange(8 if len(order) <= 60 else 2)
        self.centres[:] = np.nan
        for k in order:
            reach = halves[k] + self.radius + rings[:, None, None]
            boxes = (self.points[k] + directions * reach).reshape(-1, 2)
            apart = np.abs(boxes[:, None] - taken) >= extents + halves[k]
            free = apart.any(axis=2).all(axis=1)
            free &= (np.abs(boxes) + halves[k] <= REACH).all(axis=1)
            if free.any():
                self.centres[k] = boxes[free.argmax()]
                taken = np.vstack([taken, self.centres[k]])
                extents = np.vstack([extents, halves[k]])
        # A name that is not next to its node gets a line to it.
        gaps = np.abs(self.centres - self.points) - halves - self.radius
        self.distant = gaps.max(axis=1) > self.em / 2
        self.anchors = self.points.clip(self.centres - halves, self.centres + halves)

    def draw(self, ax: Axes, colours: list[Any], centre: Any) -> None:
        width = np.full(len(self.points), 2 * self.radius)
        circles = EllipseCollection(
            width, width, 0 * width, units="xy", offsets=self.points + centre,
            offset_transform=ax.transData, facecolors=colours, edgecolors="0.25",
            linewidths=0.8 if self.inside else 0.5, zorder=5,
        )  # fmt: skip
        ax.add_collection(circles, autolim=False)
        for k in np.flatnonzero(~np.isnan(self.centres[:, 0])):
            name = _Name(*self.centres[k] + centre, self.names[k], em=self.em)
            ax.add_artist(name)
            name.fit_axes()
            if self.inside:
                continue
            name.set_bbox({"fc": "white", "ec": "none", "alpha": 0.7, "pad": 0})
            if self.distant[k]:
                x, y = (np.array([self.points[k], self.anchors[k]]) + centre).T
                ax.plot(x, y, ":", color=GREY, lw=0.8, zorder=4)
