"""The false discovery rate over a screen of several groups and its contrasts together.

References
----------
Heller, Manduchi, Grant and Ewens (2009), "A flexible two-stage procedure for
identifying gene sets that are differentially expressed", Bioinformatics 25, 1019-1025.

Shaffer (1986), "Modified sequentially rejective multiple test procedures", Journal of
the American Statistical Association 81, 826-831.
"""

import math
from dataclasses import replace

import numpy as np

from diffstat._typing import Array
from diffstat.inference.calibration import Calibration


def after_screen(
    own: Calibration, screen: Calibration, groups: int, fdr: float
) -> Calibration:
    """A contrast's calibration, with q-values that count all the other tests too.

    A discovery must pass three tests at the rate: the screen; the second stage; and
    Benjamini and Hochberg's within the contrast, so that it can be read alone.
    """
    staged = second_stage(own.pvalues, screen.qvalues, groups)
    qvalues = np.maximum(np.maximum(own.qvalues, screen.qvalues), staged)
    open_to_doubt = [c.borderline | (c.qvalues <= fdr) for c in (own, screen)]
    borderline = (own.borderline | screen.borderline) & np.all(open_to_doubt, axis=0)
    return replace(
        own, qvalues=qvalues, borderline=borderline & (staged <= fdr),
        least_qvalue=max(own.least_qvalue, screen.least_qvalue),
    )  # fmt: skip


def second_stage(pvalues: Array, screened: Array, groups: int) -> Array:
    """The least rate ``a`` with ``c p <= a R(a) / m``; the screen passes R of m.

    That holds each passed parameter's chance of any false contrast to ``a R / m``
    (Heller et al.). Where some group differs, at most ``c`` contrasts are null: those
    among all the others (Shaffer).
    """
    needed = pvalues * math.comb(groups - 1, 2) * len(pvalues)
    rates = np.append(np.sort(screened), 1)  # at rates[r], R is at least r + 1
    r = np.searchsorted(rates[:-1] * np.arange(1, len(rates)), needed)
    least: Array = np.minimum(rates[r], np.where(r, needed / np.maximum(r, 1), 1))
    return least
