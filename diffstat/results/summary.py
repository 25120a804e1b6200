"""What a summary says."""

import math

from diffstat._checks import (
    require_count,
)
from diffstat._words import brief, counted, listing
from diffstat.diagnostics.power import MeansPlan
from diffstat.results.diagnostics import Diagnostics
from diffstat.results.results import (
    InferenceResults,
    RegularizedResults,
    Results,
    StabilityResults,
)
from diffstat.results.tables import TextSummary, TextTable, facts_table

_HEADINGS = {
    "estimate": "estimate",
    "ci_lower": "[0.025",
    "ci_upper": "0.975]",
    "pvalue": "p-value",
    "qvalue": "q-value",
    "frequency": "frequency",
}
_RULES = {"cv": "cross-validated", "ebic": "extended BIC", "weights": "times weights"}


def summarise(results: Results, max_rows: int | None) -> TextSummary:
    """A header, the strongest part of the support, diagnostics and notes."""
    if max_rows is not None:
        require_count("max_rows", max_rows)
    layout, diagnostics = results._layout, results.diagnostics
    tables = [
        facts_table(layout.title, header(results)),
        _support(results, max_rows),
        facts_table("Diagnostics", quantities(diagnostics)),
    ]
    remarks = [*notes(results), sensitivity(diagnostics), diagnostics.theory.verdict]
    if max_rows is not None and (hidden := len(results._selected) - max_rows) > 0:
        remarks.insert(0, f"{hidden:,} more not shown; summary_frame() has them all.")
    return TextSummary(tables, remarks)


def describe(diagnostics: Diagnostics) -> str:
    """The diagnostics' part of a summary, as text."""
    remarks = [sensitivity(diagnostics), diagnostics.theory.verdict]
    return TextSummary(
        [facts_table("Diagnostics", quantities(diagnostics))], remarks
    ).as_text()


def number(value: float) -> str:
    """About three significant digits, with an exponent only where it helps."""
    value = float(f"{value:.12g}")  # or the last bit could round 0.7875 either way
    if value == 0:
        return "0"
    if 0.01 <= abs(value) < 1:
        return f"{value:.3f}"
    return f"{value:.0f}" if 100 <= abs(value) < 1e6 else f"{value:#.3g}"


def header(results: Results) -> dict[str, str]:
    """What was compared, and how."""
    layout = results._layout
    first, second = layout.levels

    def by_group(counts: tuple[int, int], prefix: str = "") -> str:
        return f"{first} ({prefix}{counts[0]:,}), {second} ({prefix}{counts[1]:,})"

    sizes = by_group(layout.sizes, "n = ") + layout.paired * ", paired"
    facts = {
        "Groups": f"{layout.label_name}: {sizes}",
        "Difference": f"{second} minus {first} (the reference)",
        "Estimate": layout.estimand,
        "Method": results.method,
    }
    if layout.covariates:
        facts["Adjusted for"] = listing(layout.covariates, 20)
    facts["Penalty"] = number(results.penalty) if results.penalty else "none"
    facts["Converged"] = "yes" if results.converged else "NO"
    if not results.converged and results._estimate.gap:
        facts["Converged"] += f" (gap {results._estimate.gap:.2g})"
    facts["Rows dropped"] = by_group(layout.dropped) if any(layout.dropped) else "none"
    if isinstance(results, RegularizedResults):
        facts["Penalty"] += f" ({_RULES.get(results.tuning.rule, results.tuning.rule)})"
    if isinstance(results, InferenceResults):
        facts["Method"] += f", {counted(results.n_permutations, 'permutation')}"
        facts["Any difference"] = f"p = {number(results.global_test().pvalue)}"
        if layout.pairwise:
            change, pvalue = results.strength_test()
            facts["Overall strength"] = (
                "not comparable, as one group has more ties"
                if math.isnan(pvalue)
                else f"difference = {number(change)}, p = {number(pvalue)}"
            )
    return facts


def finding(results: Results) -> str:
    """The size of the support, in a sentence."""
    layout, found = results._layout, len(results._selected)
    total = counted(layout.count, layout.unit)
    verb, level = "selected", "at this penalty"
    if isinstance(results, InferenceResults):
        verb = "differs" if found == 1 else "differ"
        level = f"at a false discovery rate of {results.fdr:g}"
    if isinstance(results, StabilityResults):
        level = (
            f"in {results.cutoff:.0%} of {results._stability.n_subsamples} half-samples"
        )
    if found:
        return f"{found:,} of {total} {verb} {level}"
    return f"No difference was found in {total} {level}"


def sensitivity(diagnostics: Diagnostics) -> str:
    """What these data could have detected, in a sentence."""
    layout, plan = diagnostics._layout, diagnostics._plan
    size, tests = diagnostics.detectable_difference(), counted(layout.count, "test")
    if size == math.inf:
        return (
            f"Allowing for {tests}, these data had less than an 80% chance to detect "
            "even the largest difference, so finding none says little."
        )
    what = f"{layout.estimand.removesuffix(' (normal scores)')} of about {size:.2g}"
    if not layout.pairwise:
        what += f" in {layout.variables[plan.typical]}, a variable of median spread"
    if isinstance(plan, MeansPlan) and not layout.paired:
        what += f" ({size / plan.spread[:, plan.typical].mean():.2g} of its SD)"
    return (
        f"These data could have detected a {what}, with 80% power and allowing for "
        f"{tests}. Smaller ones may well have been missed."
    )


def quantities(diagnostics: Diagnostics) -> dict[str, str]:
    """The sample size beside the paper's rate, and its theorem at plug-in values."""
    rate, theory = diagnostics.rate, diagnostics.theory
    rows, sparsity = "n", "s (variables selected)"
    if rate.symbol == "d":
        rows, sparsity = "n (smaller group)", "d (most non-zeros in a row)"
    estimated = "" if theory.exact else " (norm estimate)"
    separability = ", ".join(f"{v:.3g}" for v in (theory.a, theory.beta, theory.gamma))
    met = "met" if theory.conditions_met else "not met"
    return {
        rows: f"{rate.n:,}",
        "p (variables)": f"{rate.p:,}",
        sparsity: f"{rate.sparsity:,}",
        f"n / ({rate.formula}), the paper's rate": number(rate.ratio),
        "Separability (a, beta, gamma)": separability,
        f"Kappa{estimated}": number(theory.kappa),
        f"Incoherence{estimated}": number(theory.incoherence),
        f"Theorem {theory.theorem}'s sufficient conditions": met,
        "Its bound on the standardised error": (
            number(theory.error_bound) if theory.conditions_met else "does not apply"
        ),
    }


def notes(results: Results) -> list[str]:
    """What a reader must know to read the tables."""
    remarks = list(map(brief, results._layout.notes))
    if isinstance(results, StabilityResults):
        remarks.append(
            f"At most {results.expected_false:.2g} false selections are expected, if "
            f"unchanged {results._layout.unit}s are selected about equally often."
        )
    if type(results) is RegularizedResults and results.method == "glasso":
        first, second = results._estimate.values
        if not len(results._selected) and (hidden := int((first != second).sum())):
            remarks.append(
                f"The two networks differ at {counted(hidden, 'pair')}, but by less "
                "than the threshold; threshold=0 gives the raw difference."
            )
    if isinstance(results, RegularizedResults) and results.tuning.raised:
        remarks.append("The rule's penalty was raised, as at it the loss is unbounded.")
    if not isinstance(results, InferenceResults):
        remarks.append("A penalised fit is shrunk and has no p-values; fit() tests.")
    elif (least := results._calibration.least_qvalue) > results.fdr:
        few = least == 1 / (results.n_permutations + 1)
        cause = "There are too few permutations" if few else "The groups are too small"
        remarks.append(
            f"{cause} for any discovery at this rate: no q-value can be below "
            f"{number(least)}, however large the difference."
        )
    return remarks


def _support(results: Results, max_rows: int | None) -> TextTable:
    layout = results._layout
    places = results._strongest_first(results._selected)[:max_rows]
    if not len(places):
        return TextTable([[f"{finding(results)}."]], None, "Support", "l")
    table = results._table(places)
    titles = {f"value_{level}": str(level) for level in layout.levels}
    titles.update({key: title for key, title in _HEADINGS.items() if key in table})

    def cell(key: str, value: float) -> str:
        # Partial correlations share one scale, so they line up best at fixed decimals.
        fixed = layout.value_name == "partial correlation" and not key.endswith("value")
        return f"{value:.3f}" if fixed else number(value)

    rows = [
        [name, *(cell(key, table[key][k]) for key in titles)]
        for k, name in enumerate(layout.names(places))
    ]
    heading = [
        f"{results._estimate.value_name or layout.value_name} of",
        *titles.values(),
    ]
    return TextTable(rows, heading, finding(results), "l" + "r" * len(titles))
