"""The report: one HTML page that needs no other file."""

import base64
import io
import json
import math
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import jinja2
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from diffstat._checks import require_count
from diffstat._typing import Indices
from diffstat._words import brief, every
from diffstat.record.fit import Fit
from diffstat.report import (
    choosing,
    curves,
    estimates,
    methods,
    networks,
    path,
    remarks,
    samples,
    summary,
)
from diffstat.report.canvas import SIZES, USUAL_SIZE
from diffstat.report.choosing import MOST_EDGES, MOST_ROWS, MOST_VARIABLES

_CAPTIONS = {
    "network": "The pairs that differ. A wider line is a larger difference.",
    "networks": "The same pairs in each group: the strongest of those that differ, and "
    "the strongest of the rest.",
    "heatmap": "The estimated difference for each pair of variables.",
    "estimates": "The strongest results, from the top. Intervals are for one estimate "
    "at a time, so one may leave out zero and still not be in the support.",
    "volcano": "The size of each estimate against the evidence for it.",
    "components": "The samples, on the most varied variables. One that lies far from "
    "its group may be an outlier, or mislabelled.",
    "depths": "Each sample's total count, before normalisation.",
    "path": "The estimates as the penalty falls, and the criterion that chose it.",
    "power": "What these data, and larger studies like them, could detect.",
}
_PLOTS: dict[str, Callable[[Fit, Axes], Axes]] = {
    "network": partial(networks.network, max_edges=MOST_EDGES),
    "networks": partial(networks.networks, max_edges=MOST_EDGES),
    "heatmap": partial(networks.heatmap, max_variables=MOST_VARIABLES),
    "estimates": partial(estimates.estimates, max_rows=MOST_ROWS, standardize=True),
    "volcano": partial(estimates.volcano, standardize=True),
    "components": samples.components,
    "depths": samples.depths,
    "path": path.path,
    "power": partial(curves.power, variable=None),
}


def _kinds(fit: Fit) -> list[str]:
    """The plots that have something to show."""
    found, on_edges = bool(len(fit.selected)), fit.layout.estimand.on_edges
    tested = fit.inference is not None
    wanted = {
        "network": on_edges and found,
        "networks": on_edges,
        "heatmap": on_edges and (found or tested),
        "estimates": found or tested,
        "volcano": tested,
        "components": bool(fit.rows and fit.layout.normalization),
        "depths": fit.rows is not None and fit.rows.depths is not None,
        # A path costs many fits, which only a search for the penalty has paid already.
        "path": fit.tuning is not None and fit.tuning.criterion is not None,
        "power": True,
    }
    return [kind for kind, shown in wanted.items() if shown]


def _picture(fit: Fit, kind: str) -> str:
    """A plot as SVG in base 64."""
    out = io.BytesIO()
    # Text is left to the browser, whose fonts have the scripts that matplotlib's lack.
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": kind}
    # The user's own settings could link to other files, or call for TeX.
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(SIZES.get(kind, USUAL_SIZE), layout="constrained")
        _PLOTS[kind](fit, figure.add_subplot())
        figure.savefig(
            out, format="svg", dpi=150, bbox_inches="tight", metadata={"Date": None}
        )
    return base64.b64encode(out.getvalue()).decode()


def _table(fit: Fit, places: Indices) -> dict[str, Any]:
    layout, columns = fit.layout, fit.table(places)
    # Each cell sorts by its exact value, spelt as JavaScript reads it.
    exact = np.column_stack(list(columns.values())).tolist()
    shown = zip(*summary.cells(fit, places).values(), strict=True)
    cells = map(zip, shown, (map(json.dumps, row) for row in exact))
    found, marks = np.isin(places, fit.selected), summary.marks(fit, places)
    subject = layout.estimand.subject
    return {
        "headings": [subject, *(name.replace("_", " ", 1) for name in columns)],
        "rows": list(zip(layout.names(places), cells, found, marks, strict=True)),
        "total": layout.count,
        "subject": subject,
    }


def _contrasts(fit: Fit, max_rows: int) -> list[tuple[str, str, dict[str, Any]]]:
    """Each one's name, its finding, and the head of its support."""
    fits = [fit.contrast(*pair) for pair in fit.group_pairs if fit.is_screen]
    most = math.ceil(max_rows / max(len(fits), 1))
    return [
        (
            choosing.direction(c),
            summary.finding(c),
            _table(c, choosing.strongest(c, most)),
        )
        for c in fits
    ]


def _caption(fit: Fit, kind: str) -> str:
    if fit.is_screen and kind == "estimates":
        return "The strongest results, from the top: each group against the average."
    return _CAPTIONS[kind]


def _lists(fit: Fit) -> list[tuple[str, str]]:
    """The lists that the remarks cut short, each as it is shown and in full."""
    by_cause = defaultdict(list)
    for name, cause in fit.set_aside.items():
        by_cause[cause].append(name)
    aside = [f"Set aside ({cause}): {every(n)}." for cause, n in by_cause.items()]
    notes = [*fit.layout.notes, *aside]
    return [(brief(note), note) for note in notes if brief(note) != note]


def render(fit: Fit, max_rows: int) -> str:
    require_count("max_rows", max_rows)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("diffstat.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return templates.get_template("page.html").render(
        title=fit.layout.estimand.title,
        verdict=summary.finding(fit),
        converged=fit.estimate.converged,
        remarks=[remarks.sensitivity(fit), *remarks.notes(fit)],
        facts=summary.header(fit),
        plots=[(_picture(fit, k), _caption(fit, k)) for k in _kinds(fit)],
        table=_table(fit, choosing.leading(fit, max_rows)),
        presence=(summary.presence_title(fit.layout), fit.layout.presence[:max_rows]),
        levels=fit.layout.levels,
        contrasts=_contrasts(fit, max_rows),
        quantities=summary.quantities(fit),
        theory=fit.adequacy.theory.verdict,
        lists=_lists(fit),
        methods=methods.paragraph(fit),
    )
