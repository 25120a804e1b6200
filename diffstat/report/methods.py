"""A paragraph on what was done, for the methods section of a paper."""

import platform
from importlib.metadata import version

from diffstat import __version__
from diffstat._words import brief, counted, listing
from diffstat.report.choosing import group_names
from diffstat.results.results import (
    InferenceResults,
    RegularizedResults,
    Results,
    StabilityResults,
)
from diffstat.results.summary import number

_RULES = {
    "theory": "set so that pure noise selects anything about once in twenty",
    "cv": "chosen by cross-validation",
    "ebic": "chosen by the extended BIC with gamma = 0.5",
    "given": "set by the analyst",
    "weights": "times a weight for each term, set by the analyst",
}


def _design(results: Results) -> list[str]:
    layout = results._layout
    (reference, other), (first, second) = group_names(results), layout.sizes
    sentences = [
        f"We compared {other} (n = {second:,}) with the reference group, {reference} "
        f"(n = {first:,}), on {counted(len(layout.variables), 'variable')}"
        + ", with each subject in both groups" * layout.paired
        + ".",
        f"For each {layout.unit}{' of variables' * layout.pairwise} we estimated the "
        f"{layout.estimand}.",
    ]
    if covariates := layout.covariates:
        sentences.append(f"We adjusted for {listing(covariates, len(covariates))}.")
    if dropped := sum(layout.dropped):
        sentences.append(f"We left out {counted(dropped, 'incomplete row')}.")
    return sentences + list(map(brief, layout.notes))


def _fit(results: Results) -> str:
    method, penalty = results.method, number(results.penalty)
    if isinstance(results, InferenceResults):
        return (
            f"The method was '{method}'"
            + f" at a penalty of {penalty}" * bool(results.penalty)
            + ". Two-sided p-values and 95% intervals were calibrated on "
            f"{counted(results.n_permutations, 'permutation')}, and the false "
            f"discovery rate was held at {results.fdr:g} by Benjamini and Hochberg's "
            "procedure."
        )
    if isinstance(results, StabilityResults):
        return (
            "We used stability selection (Meinshausen and Bühlmann, 2010) with the "
            f"sparse method '{method}', keeping what was selected in at least "
            f"{results.cutoff:.0%} of {results._stability.n_subsamples} half-samples. "
            f"At most {results.expected_false:.2g} false selections are expected. "
            f"Estimates are from all the rows, at a penalty of {penalty}."
        )
    assert isinstance(results, RegularizedResults)
    return (
        f"We used the sparse method '{method}' on standardised variables. Its "
        f"penalty on the mean loss was {penalty}, {_RULES[results.tuning.rule]}"
        + ", then raised until the loss had a minimum" * results.tuning.raised
        + ". The estimates are shrunk, and no tests were made."
    )


def paragraph(results: Results) -> str:
    """The design, the fit, its settings and seed, and the software's versions."""
    sentences = [*_design(results), _fit(results)]
    if settings := results._provenance.settings:
        given = ", ".join(f"{key} = {value}" for key, value in settings)
        sentences.append(f"Other settings were {given}.")
    if not results.converged:
        sentences.append("The solver did not converge.")
    seed = "not recorded" if results.seed is None else results.seed
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("NumPy", "SciPy", "pandas")
    )
    # Saved results may have been fitted by another version than the one at hand.
    saved = results.model.study is None
    work = (
        "This report was made from saved results" if saved else "The analysis was run"
    )
    return " ".join([
        *sentences,
        f"The seed for random steps was {seed}.",
        f"{work} with diffstat {__version__} "
        f"(Python {platform.python_version()}, {libraries}).",
    ])  # fmt: skip
