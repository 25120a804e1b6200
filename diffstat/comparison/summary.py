"""What a comparison's summary says."""

import pandas as pd

from diffstat._words import brief, counted, listing
from diffstat.comparison.tables import RouteTables
from diffstat.report.numbers import number
from diffstat.report.summary import groups
from diffstat.report.tables import TextSummary, TextTable, facts_table


def summarise(comparison: RouteTables) -> TextSummary:
    """Scores, their differences, the learning curve, the fits and the advice."""
    names, gaps = list(comparison.fits), comparison.differences
    gaps = gaps[
        gaps["route"].isin(names) & gaps["minus"].isin([*names, comparison.baseline])
    ]
    tables = [
        _header(comparison),
        _intervals(comparison.scores, "On held-out rows, with 95% intervals"),
        _intervals(
            gaps.assign(route=gaps["route"] + " - " + gaps["minus"]),
            "Differences; negative favours the first",
        ),
        _learning_curve(comparison),
        _fits(comparison),
    ]
    return TextSummary(
        tables,
        [comparison.reason, *filter(None, [comparison.regime]), *_notes(comparison)],
    )


def _header(comparison: RouteTables) -> TextTable:
    layout = comparison.layout
    facts = groups(layout) | {
        "Variables": f"{len(layout.variables):,}",
        "Normalised": layout.normalization or "",
        "Adjusted for": listing(layout.covariates, 20),
        "Rows dropped": f"{sum(layout.dropped):,}" if any(layout.dropped) else "none",
        "Folds": f"{comparison.folds.nunique()}, with any tuning inside each",
        "Recommended": comparison.recommendation or "none",
    }
    stated = {key: value for key, value in facts.items() if value}
    return facts_table("Comparison of routes", stated)


def _intervals(table: pd.DataFrame, title: str) -> TextTable:
    cells: dict[str, list[str]] = {}
    for row in table.to_dict("records"):
        cell = "{estimate:.3f} [{ci_lower:.2f}, {ci_upper:.2f}]".format_map(row)
        cells.setdefault(row["route"], []).append(cell)
    rows = [[name, *numbers] for name, numbers in cells.items()]
    return TextTable(rows, ["", "error", "log-loss"], title, "lrr")


def _learning_curve(comparison: RouteTables) -> TextTable:
    curve = comparison.learning_curve
    errors = curve[curve["measure"] == "error"]
    rows = [
        [str(name), *(f"{error:.3f}" for error in part["estimate"])]
        for name, part in errors.groupby("route", sort=False)
    ]
    sizes = [f"{nobs:,}" for nobs in errors["nobs"].unique()]
    aligns = "l" + "r" * len(sizes)
    return TextTable(rows, ["training rows", *sizes], "Learning curve of error", aligns)


def _fits(comparison: RouteTables) -> TextTable:
    rows = [
        [
            name,
            f"{type(fit.model).__name__}, {fit.method}",
            f"{len(fit.support):,}",
            f"n / ({rate['formula']})",
            number(rate["ratio"]),
        ]
        for (name, fit), rate in zip(
            comparison.fits.items(), comparison.rates.to_dict("records"), strict=True
        )
    ]
    header = ["", "model", "selected", "the paper's rate", "ratio"]
    return TextTable(rows, header, "Fitted to all rows", "lrrrr")


def _notes(comparison: RouteTables) -> list[str]:
    layouts = {name: fit.model.layout for name, fit in comparison.fits.items()}
    estimands = (
        f"the {route} route estimates a {layout.estimand.describe()}"
        for route, layout in layouts.items()
    )
    notes = [f"The supports answer different questions: {'; '.join(estimands)}."]
    if len({layout.estimand for layout in layouts.values()}) == 1:
        notes.clear()
    for row in comparison.overlap.to_dict("records"):
        subject = layouts[row["route"]].estimand.subject
        notes.append(
            f"Selected by both: {counted(row['both'], subject)} "
            f"({row['opposite_signs']:,} with opposite signs); only {row['route']}: "
            f"{row['route_only']:,}; only {row['other']}: {row['other_only']:,}."
        )
    notes.append(
        "The rates leave out their constants, so a ratio is only a rough guide; the "
        "recommendation rests on the held-out rows."
    )
    notes += map(brief, comparison.layout.notes)
    for name, layout in layouts.items():
        notes += [f"In the {name} route: {note}" for note in layout.notes]
    return notes
