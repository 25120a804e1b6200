"""The report: one HTML page that needs no other file."""

import base64
import io
import json
import warnings
from collections import defaultdict
from typing import Any

import jinja2
import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from diffstat._checks import require_count
from diffstat._words import brief, every
from diffstat.report import choosing, methods
from diffstat.report.canvas import SIZES, USUAL_SIZE
from diffstat.results import summary
from diffstat.results.results import InferenceResults, RegularizedResults, Results

_CAPTIONS = {
    "network": "The pairs that differ. A wider line is a larger difference.",
    "networks": "The same pairs in each group: the strongest of those that differ, and "
    "the strongest of the rest.",
    "heatmap": "The estimated difference for each pair of variables.",
    "estimates": "The strongest results, from the top. Intervals are for one estimate "
    "at a time, so one may leave out zero and still not be in the support.",
    "volcano": "The size of each estimate against the evidence for it.",
    "path": "The estimates as the penalty falls, and the criterion that chose it.",
    "power": "What these data, and larger studies like them, could detect.",
}


def _kinds(results: Results) -> list[str]:
    """The plots that have something to show."""
    found, pairwise = bool(len(results._selected)), results._layout.pairwise
    tested = isinstance(results, InferenceResults)
    wanted = {
        "network": pairwise and found,
        "networks": pairwise,
        "heatmap": pairwise and (found or tested),
        "estimates": found or tested,
        "volcano": tested,
        # A path costs many fits, which only a search for the penalty has paid already.
        "path": isinstance(results, RegularizedResults)
        and results.tuning.criterion is not None,
        "power": True,
    }
    return [kind for kind, shown in wanted.items() if shown]


def _picture(results: Results, kind: str) -> str:
    """A plot as SVG in base 64."""
    out = io.BytesIO()
    # Text is left to the browser, whose fonts have the scripts that matplotlib's lack.
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": kind}
    # The user's own settings could link to other files, or call for TeX.
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(SIZES.get(kind, USUAL_SIZE), layout="constrained")
        getattr(results, f"plot_{kind}")(figure.add_subplot())
        figure.savefig(
            out, format="svg", dpi=150, bbox_inches="tight", metadata={"Date": None}
        )
    return base64.b64encode(out.getvalue()).decode()


def _table(results: Results, max_rows: int) -> dict[str, Any]:
    layout, places = results._layout, choosing.leading(results, max_rows)
    columns = results._table(places)
    # Each cell sorts by its exact value, spelt as JavaScript reads it.
    cells = [
        [(summary.number(value), json.dumps(value)) for value in row]
        for row in np.column_stack(list(columns.values())).tolist()
    ]
    found = np.isin(places, results._selected)
    return {
        "headings": [layout.unit, *(name.replace("_", " ", 1) for name in columns)],
        "rows": list(zip(layout.names(places), cells, found, strict=True)),
        "total": layout.count,
        "unit": layout.unit,
    }


def _lists(results: Results) -> list[tuple[str, str]]:
    """The lists that the remarks cut short, each as it is shown and in full."""
    by_cause = defaultdict(list)
    for name, cause in results.model.set_aside.items():
        by_cause[cause].append(name)
    aside = [f"Set aside ({cause}): {every(n)}." for cause, n in by_cause.items()]
    notes = [*results._layout.notes, *aside]
    return [(brief(note), note) for note in notes if brief(note) != note]


def render(results: Results, max_rows: int) -> str:
    require_count("max_rows", max_rows)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("diffstat.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    diagnostics = results.diagnostics
    return templates.get_template("page.html").render(
        title=results._layout.title,
        verdict=summary.finding(results),
        converged=results.converged,
        remarks=[summary.sensitivity(diagnostics), *summary.notes(results)],
        facts=summary.header(results),
        plots=[(_picture(results, k), _CAPTIONS[k]) for k in _kinds(results)],
        table=_table(results, max_rows),
        quantities=summary.quantities(diagnostics),
        theory=diagnostics.theory.verdict,
        lists=_lists(results),
        methods=methods.paragraph(results),
    )
