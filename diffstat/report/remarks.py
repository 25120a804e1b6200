"""The sentences at the foot of a summary."""

import numpy as np

from diffstat._words import brief, counted
from diffstat.record.estimand import PARTIAL_CORRELATION
from diffstat.record.fit import Fit
from diffstat.report.numbers import number

BORDERLINE = "?"
_MODERATED = (
    "The groups are small, so each variable borrows variance from the others, worth "
    "{:.3g} degrees of freedom. The tests assume variables on a common scale, and "
    "Gaussian errors, whose variance in one group is the same multiple of that in "
    "another for all variables. They report nothing unless the test of any difference "
    "agrees."
)
_ROTATIONS = (
    "The units are too few to shuffle, so the tests assume that their means are "
    "Gaussian, with one ratio between the groups' variances for all variables."
)


def notes(fit: Fit) -> list[str]:
    """What a reader must know to read the tables."""
    remarks, subject = list(map(brief, fit.layout.notes)), fit.layout.estimand.subject
    if fit.stability:
        remarks.append(
            f"At most {fit.stability.expected_false:.2g} false selections are "
            f"expected, if unchanged {subject}s are selected about equally often."
        )
    if fit.subtracted and not len(fit.selected):
        first, second = fit.estimate.values
        if hidden := int((first != second).sum()):
            remarks.append(
                f"The two networks differ at {counted(hidden, 'pair')}, but by less "
                "than the threshold; threshold=0 gives the raw difference."
            )
    if fit.tuning and fit.tuning.raised:
        remarks.append("The rule's penalty was raised, as at it the loss is unbounded.")
    if not fit.inference:
        remarks.append("A penalised fit is shrunk and has no p-values; fit() tests.")
    elif (least := fit.inference.calibration.least_qvalue) > fit.fdr:
        few = fit.inference.calibration.at_floor(least)
        cause = "There are too few permutations" if few else "The groups are too small"
        remarks.append(
            f"{cause} for any discovery at this rate: no q-value can be below "
            f"{number(least)}, however large the difference."
        )
    if fit.inference and fit.inference.borrowed:
        remarks.append(_MODERATED.format(fit.inference.borrowed))
    elif fit.inference and fit.inference.draw == "rotation":
        remarks.append(_ROTATIONS)
    if _is_diffuse(fit):
        remarks.append(
            "The networks differ, though no one partial correlation shows it. A change "
            "that is spread over many pairs, as when a module falls apart, shows in "
            "the correlations: try target='correlation' (--target correlation)."
        )
    if any(len(own.variables) > 1 for own in fit.signals or ()):
        remarks.append(
            "A signal is a set of correlated variables that can stand in for each "
            "other, likeliest first. The attribute signals, and the report, list them "
            "in full."
        )
    if fit.is_screen:
        remarks.append(
            "To see which groups differ, use contrast(reference, other); on the "
            "command line, --out or --report."
        )
    if len(fit.borderline):
        remarks.append(_borderline(fit))
    return remarks


def _is_diffuse(fit: Fit) -> bool:
    if not fit.inference or fit.layout.estimand.key != PARTIAL_CORRELATION.key:
        return False
    null = fit.inference.calibration
    tests = filter(None, [null.overall, null.strength])
    return not len(fit.selected) and any(test.pvalue <= fit.fdr for test in tests)


def _borderline(fit: Fit) -> str:
    total, subject = len(fit.borderline), fit.layout.estimand.subject
    inside = int(np.isin(fit.borderline, fit.selected).sum())
    which = f"{counted(total, subject)} just outside the support"
    if inside:
        which = f"{counted(inside, subject)} in the support (marked {BORDERLINE})"
        which += f" and {total - inside:,} just outside it" * (inside < total)
    return (
        f"Borderline: {which}. {'Its' if total == 1 else 'Their'} place is within "
        "Monte Carlo error; more permutations would settle it."
    )
