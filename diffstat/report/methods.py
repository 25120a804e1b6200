"""A paragraph on what was done, for the methods section of a paper."""

import platform
from importlib.metadata import version

from diffstat._version import __version__
from diffstat._words import brief, counted, listing
from diffstat.record.fit import Fit
from diffstat.report.choosing import group_names
from diffstat.report.numbers import number

_RULES = {
    "theory": "set so that pure noise selects anything about once in twenty",
    "cv": "chosen by cross-validation",
    "ebic": "chosen by the extended BIC with gamma = 0.5",
    "given": "set by the analyst",
    "weights": "times a weight for each term, set by the analyst",
}


def _design(fit: Fit) -> list[str]:
    layout, estimand = fit.layout, fit.layout.estimand
    first, *others = map("{} (n = {:,})".format, group_names(fit), layout.sizes)
    compared = f"{others[0]} with the reference group, {first},"
    if fit.is_screen:
        compared = f"the groups {', '.join([first, *others[:-1]])} and {others[-1]}"
    sentences = [
        f"We compared {compared} on {counted(len(layout.variables), 'variable')}"
        + f", with each subject in {'all' if fit.is_screen else 'both'} groups"
        * layout.paired
        + ".",
        f"For each {estimand.subject}{' of variables' * estimand.on_edges} we "
        f"estimated the {estimand.describe()}.",
    ]
    if layout.normalization:
        sentences.append(f"The variables were analysed as {layout.normalization}.")
    if layout.clusters:
        sentences.append(
            f"The rows came in {layout.clusters.total:,} clusters, which were taken as "
            "the independent units."
        )
    if covariates := layout.covariates:
        sentences.append(f"We adjusted for {listing(covariates, len(covariates))}.")
    if dropped := sum(layout.dropped):
        sentences.append(f"We left out {counted(dropped, 'incomplete row')}.")
    return sentences + list(map(brief, layout.notes))


def _procedure(fit: Fit) -> str:
    method, penalty = fit.method, number(fit.estimate.penalty)
    if (tests := fit.inference) and tests.borrowed:
        draws = counted(tests.calibration.n_permutations, tests.draw)
        return (
            f"We used {method} tests (Smyth, 2004), and held the false discovery rate "
            f"at {fit.fdr:g} by Benjamini and Hochberg's procedure. Discoveries were "
            f"reported only if a test of any difference, on {draws} (Langsrud, 2005), "
            "was significant too."
        )
    if fit.inference:
        draws = counted(fit.inference.calibration.n_permutations, fit.inference.draw)
        return (
            f"The method was '{method}'"
            + f" at a penalty of {penalty}" * bool(fit.estimate.penalty)
            + ". Two-sided p-values and 95% intervals were calibrated on "
            f"{draws}, and the false "
            f"discovery rate was held at {fit.fdr:g} by Benjamini and Hochberg's "
            "procedure."
            + " We tested for any difference between the groups, and then each two of "
            "them, with that rate held over both stages (Heller et al., 2009)."
            * fit.is_screen
        )
    if halves := fit.stability:
        return (
            "We used stability selection (Meinshausen and Bühlmann, 2010) with the "
            f"sparse method '{method}', keeping what was selected in at least "
            f"{halves.cutoff:.0%} of {halves.n_subsamples} half-samples. "
            f"At most {halves.expected_false:.2g} false selections are expected. "
            f"Estimates are from all the rows, at a penalty of {penalty}."
        )
    assert fit.tuning
    return (
        f"We used the sparse method '{method}' on standardised variables. Its "
        f"penalty on the mean loss was {penalty}, {_RULES[fit.tuning.rule]}"
        + ", then raised until the loss had a minimum" * fit.tuning.raised
        + ". The estimates are shrunk, and no tests were made."
    )


def paragraph(fit: Fit) -> str:
    """The design, the fit, its settings and seed, and the software's versions."""
    sentences = [*_design(fit), _procedure(fit)]
    if settings := fit.settings:
        given = ", ".join(f"{key} = {value}" for key, value in settings.items())
        sentences.append(f"Other settings were {given}.")
    if not fit.estimate.converged:
        sentences.append("The solver did not converge.")
    seed = "not recorded" if fit.seed is None else fit.seed
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("NumPy", "SciPy", "pandas")
    )
    # Saved results may have been fitted by another version than the one at hand.
    saved = fit.rows is None
    work = (
        "This report was made from saved results" if saved else "The analysis was run"
    )
    return " ".join([
        *sentences,
        f"The seed for random steps was {seed}.",
        f"{work} with diffstat {__version__} "
        f"(Python {platform.python_version()}, {libraries}).",
    ])  # fmt: skip
