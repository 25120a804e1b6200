"""What a summary says."""

import numbers

from diffstat._words import counted, listing
from diffstat.results.results import InferenceResults, RegularizedResults, Results
from diffstat.results.tables import TextSummary, TextTable

_HEADINGS = {
    "ci_lower": "[0.025",
    "ci_upper": "0.975]",
    "pvalue": "p-value",
    "qvalue": "q-value",
}
_RULES = {
    "theory": "theory",
    "cv": "cross-validated",
    "ebic": "extended BIC",
    "given": "given",
    "weights": "times the given weights",
}


def summarise(results: Results, max_rows: int | None) -> TextSummary:
    """A header, the strongest part of the support, diagnostics and notes."""
    if not (
        max_rows is None or (isinstance(max_rows, numbers.Integral) and max_rows > 0)
    ):
        raise ValueError(
            f"max_rows must be a positive integer or None, not {max_rows!r}"
        )
    layout, found = results._layout, len(results._selected)
    tables = [
        _facts(layout.title, header(results)),
        _support(results, max_rows),
        _facts("Diagnostics", diagnostics(results)),
    ]
    remarks = notes(results)
    if max_rows is not None and found > max_rows:
        remarks.insert(
            0,
            f"{found - max_rows:,} more not shown; summary_frame() has every {layout.unit}.",
        )
    return TextSummary(tables, remarks)


def number(value: float) -> str:
    """Three significant digits, or more where an exponent would be harder to read."""
    if 1000 <= abs(value) < 1e6:
        return f"{value:.0f}"
    return (
        f"{value:.3f}"
        if 0.01 <= abs(value) < 1
        else f"{value:#.3g}".rstrip(".")
        if value
        else "0"
    )


def header(results: Results) -> dict[str, str]:
    """What was compared, and how."""
    layout = results._layout
    first, second = layout.levels

    def by_group(counts: tuple[int, int], prefix: str = "") -> str:
        return f"{first} ({prefix}{counts[0]:,}), {second} ({prefix}{counts[1]:,})"

    facts = {
        "Groups": f"{layout.label_name}: {by_group(layout.sizes, 'n = ')}"
        + layout.paired * ", paired",
        "Difference": f"{second} minus {first} (the reference)",
        "Estimate": layout.estimand,
        "Method": results.method,
    }
    if layout.covariates:
        facts["Adjusted for"] = listing(layout.covariates, 4)
    facts["Penalty"] = number(results.penalty) if results.penalty else "none"
    if isinstance(results, RegularizedResults):
        facts["Penalty"] += f" ({_RULES[results.tuning.rule]})"
    facts["Converged"] = "yes" if results.converged else "NO"
    if not results.converged and results._estimate.gap:
        facts["Converged"] += f" (duality gap {results._estimate.gap:.2g})"
    facts["Rows dropped"] = by_group(layout.dropped) if any(layout.dropped) else "none"
    if isinstance(results, InferenceResults):
        facts["Method"] += f", {counted(results.n_permutations, 'permutation')}"
        facts["Any difference"] = f"p = {number(results.global_test().pvalue)}"
        if layout.pairwise:
            strength = results.strength_test()
            facts["Overall strength"] = (
                f"differs by {number(strength.statistic)}, p = {number(strength.pvalue)}"
            )
    return facts


def finding(results: Results) -> str:
    """The size of the support, in a sentence."""
    layout, found = results._layout, len(results._selected)
    total = counted(layout.count, layout.unit)
    if isinstance(results, InferenceResults):
        level = f"at a false discovery rate of {results.fdr:g}"
        if found:
            return (
                f"{found:,} of {total} {'differs' if found == 1 else 'differ'} {level}"
            )
        return f"No difference was found among {total} {level}"
    return (
        f"{found:,} of {total} selected"
        if found
        else f"No difference was selected among {total} at this penalty"
    )


def diagnostics(results: Results) -> dict[str, str]:
    """The sample size beside what the theory asks for."""
    rate = results.diagnostics
    network = rate.symbol == "d"
    return {
        "n (smaller group)" if network else "n": f"{rate.n:,}",
        "p (variables)": f"{rate.p:,}",
        "d (most non-zeros in a row)"
        if network
        else "s (variables selected)": f"{rate.sparsity:,}",
        f"n / ({rate.formula}), the paper's rate": number(rate.ratio),
    }


def notes(results: Results) -> list[str]:
    """What a reader must know to read the tables."""
    remarks = list(results._layout.notes)
    if not isinstance(results, InferenceResults):
        return [
            *remarks,
            "A penalised fit is shrunk and has no p-values; fit() gives tests.",
        ]
    calibration = results._calibration
    if calibration.least_qvalue > results.fdr:
        few = calibration.least_qvalue == 1 / (results.n_permutations + 1)
        cause = "There are too few permutations" if few else "The groups are too small"
        remarks.insert(
            0,
            f"{cause} for any discovery at this rate: no q-value can be below "
            f"{number(calibration.least_qvalue)}, however large the difference.",
        )
    return remarks


def _facts(title: str, facts: dict[str, str]) -> TextTable:
    return TextTable(
        [[f"{key}:", value] for key, value in facts.items()], None, title, "lr"
    )


def _support(results: Results, max_rows: int | None) -> TextTable:
    layout = results._layout
    places = results._strongest_first(results._selected)[:max_rows]
    if not len(places):
        return TextTable([[f"{finding(results)}."]], None, "Support", "l")
    *statistics, first, second = results._table(places).items()
    shown = [
        (_HEADINGS.get(k, k), v)
        for k, v in statistics
        if k not in ("std_err", "statistic")
    ]
    columns = [
        (str(layout.levels[0]), first[1]),
        (str(layout.levels[1]), second[1]),
        *shown,
    ]
    # Partial correlations share one scale, so they line up best at fixed decimals.
    fixed = layout.value_name == "partial correlation"
    rows = [
        [
            name,
            *(
                f"{v[k]:.3f}" if fixed and "-value" not in title else number(v[k])
                for title, v in columns
            ),
        ]
        for k, name in enumerate(layout.names(places))
    ]
    heading = [f"{layout.value_name} of", *(name for name, _ in columns)]
    return TextTable(rows, heading, finding(results), "l" + "r" * len(columns))
