"""A network's differences as a matrix."""

import numpy as np
from matplotlib.axes import Axes

from diffstat._checks import require_count
from diffstat.estimators.triangle import place_of
from diffstat.record.fit import Fit
from diffstat.report import choosing
from diffstat.report.canvas import axes, label, plain, say
from diffstat.report.summary import finding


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
    matrix[i, j] = matrix[j, i] = fit.params(places) * factors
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
