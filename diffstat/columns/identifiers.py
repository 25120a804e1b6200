"""Recognise columns that name or count the rows, and measure nothing."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from diffstat._typing import Array
from diffstat.columns.numbers import are_whole, has_words, parse_numbers

ROW_NAMES = "(row names)"
# What we, pandas and readr call the first column, if it came without a name.
SAVED_ROW_NAMES = (ROW_NAMES, "Unnamed: 0", "...1")

_NUMBERED = r"(ids?|no|nr|num|number|code|name)"
_MEASURED = (
    r"(?<![a-z])(age|dose|time|hour|day|week|month|year|score|rank|count|level|total"
    r"|weight|height|length|size|income)s?(?![a-z])"
)
# "id" must be a word of its own: BID and ID2 are genes, and IDS is a rating scale.
_ID_NAME = re.compile(
    rf"(?i:(.*[\W_])?id|id[\W_]+(?!{_MEASURED})[a-z]+|u?subjid|identifier|row.?names?"
    r"|(subject|subj|sample|patient|participant|respondent|pair)"
    rf"[\W_]*{_NUMBERED}?\W*"
    rf"|(case|record|row|study|user|person|animal|mouse|pat|pt)[\W_]*{_NUMBERED}\W*)"
    r"|.*[a-z](ID|Id)"
)
# These could also be measured, so their values must be distinct.
_SERIAL_NAME = re.compile(
    r"(?i:index|idx|row|case|obs|record|nr\.?|seqn?|serial|mrn|accession|barcode"
    r"|[efiprsu]id)|No\.?|no\.?|#|ids|IDs"
)
_UNIT_NAME = re.compile(r"(?i)(donor|individual|person|mouse|animal)\W*")
# These could also be a rating, or years of schooling.
_CLUSTER_NAME = re.compile(
    rf"(?i)(cluster|school|classroom|clinic|hospital|family|household|litter|cage)"
    rf"[\W_]*{_NUMBERED}?\W*"
)
_TALLY = re.compile(
    r"__?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)"
)
_FEW_ROWS = 8  # with fewer, the values alone prove nothing


def is_row_names(name: str) -> bool:
    """Whether this is a column that R or pandas wrote without a name."""
    return name in SAVED_ROW_NAMES or name.startswith("Unnamed: ")


def is_tally(name: str) -> bool:
    """Whether this counts the reads that HTSeq or STAR could give to no gene."""
    return _TALLY.fullmatch(name) is not None


def named_like_id(name: str) -> bool:
    return is_row_names(name) or _ID_NAME.fullmatch(name) is not None


def named_like_unit(name: str) -> bool:
    return bool(_UNIT_NAME.fullmatch(name) or _CLUSTER_NAME.fullmatch(name))


def names_units(name: str, column: pd.Series[Any], labels: pd.Series[Any]) -> bool:
    """Whether a column that is `named_like_unit` holds IDs, and ones that repeat.

    Under a name that could be a measure's, they must lie in runs of rows, or each in
    one group.
    """
    values = column.dropna()
    if values.dtype.kind == "f" and not are_whole(values.to_numpy()):
        return False
    codes, ids = pd.factorize(values)
    if not 2 < len(ids) < len(values):
        return False
    runs = np.count_nonzero(np.diff(codes)) + 1
    in_runs = runs <= min(labels.nunique() * len(ids), len(values) / 3)
    nested = (labels[column.notna().to_numpy()].groupby(codes).nunique() <= 1).all()
    by_values = in_runs or (nested and len(values) >= 3 * len(ids))
    return bool(_UNIT_NAME.fullmatch(name) or by_values)


def names_rows(n_values: int, n_rows: int) -> bool:
    """Whether text has too many values to be categories."""
    return n_values > 2 and n_values >= 0.8 * n_rows


def names_pairs(n_values: int, n_rows: int) -> bool:
    """Whether text has as many values as subjects who were each seen twice."""
    return n_values > 10 and 2 * n_values >= n_rows


def is_row_number(name: str, column: pd.Series[Any]) -> bool:
    """Whether a column only numbers the lines of the table that it was saved from."""
    if has_words(column):
        return False
    numbers = parse_numbers(column.to_numpy(object))[0]
    if not are_whole(numbers):
        return False
    in_order = numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
    own_name = named_like_id(name) and not name.lower().startswith("row")
    return is_row_names(name) or (bool(in_order) and not own_name)


def find_identifiers(frame: pd.DataFrame) -> list[str]:
    """Name the identifier columns, in the frame's order."""
    names = frame.columns.tolist()
    numbers = frame.select_dtypes(["number", "bool"], exclude="timedelta")
    found, numeric = _serial_numbers(numbers, names[:1]), set(numbers.columns.tolist())
    for name in names:
        if is_row_names(name):
            found.add(name)
        elif name not in numeric or named_like_id(name) or _SERIAL_NAME.fullmatch(name):
            values = frame[name].dropna()
            if values.dtype.kind == "f" and not are_whole(values.to_numpy()):
                continue
            count = values.nunique()
            if named_like_id(name):
                # With two values, "patient" is an indicator.
                is_id = count > 2 or 0 < count == len(values)
            elif name in numeric:
                is_id = 2 < count == len(values)
            else:
                # Ages may be padded, as in 05.
                measured = re.search(_MEASURED, name, re.IGNORECASE)
                amounts = (
                    measured and values.dtype.kind == "O" and not has_words(values)
                )
                is_id = names_rows(count, len(values)) and not amounts
            if is_id:
                found.add(name)
    return [name for name in names if name in found]


def _serial_numbers(numbers: pd.DataFrame, first: list[str]) -> set[str]:
    """The columns that their values alone show to be IDs."""
    if len(numbers) < 3 or numbers.empty:
        return set()
    values = numbers.to_numpy(float)
    leads = numbers.columns.isin(first)
    rising = (values[1:] > values[:-1]).all(axis=0)
    # Beside other large counts, a first column of close values is one more count.
    large = values[:, values.min(axis=0) >= 100]
    alone = np.count_nonzero(are_whole(large)) == 1
    return {
        numbers.columns[j]
        for j in np.flatnonzero(leads | rising).tolist()
        if not re.search(_MEASURED, numbers.columns[j], re.IGNORECASE)
        and _is_serial(values[:, j], bool(leads[j]), bool(alone), values.shape[1])
    }


def _is_serial(values: Array, leads: bool, alone: bool, n_columns: int) -> bool:
    """Whole numbers that never repeat, and are too orderly to have been measured."""
    n, low, high = len(values), float(values.min()), float(values.max())
    if not (low >= 0 and high < math.inf and are_whole(values)):
        return False
    if len(np.unique(values)) < n:
        return False
    rising = bool((np.diff(values) > 0).all())
    counts = rising and low <= 1 and high - low == n - 1
    if n < _FEW_ROWS:
        return leads and counts
    if not leads:
        # A table may be sorted by a variable, and 1 column in n! rises by chance.
        issued = low >= 100 and len(f"{low:.0f}") == len(f"{high:.0f}")
        no_chance = math.lgamma(n + 1) > math.log(1000 * n_columns)
        return counts or (issued and no_chance)
    # The birthday problem: the chance that n draws from this range all differ.
    all_differ = float(np.prod(1 - np.arange(n) / (high - low + 1)))
    return rising or all_differ < 0.01 or (alone and low >= 1000 and high < 1.1 * low)
