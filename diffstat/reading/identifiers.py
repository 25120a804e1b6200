"""Recognise columns that name or count the rows and measure nothing."""

import re

import numpy as np
import pandas as pd

from .table import ROW_NAMES, text_columns

NUMBERED = r"(id|no|nr|num|number|code|name)"
# "id" must be a word of its own: BID and ID2 are genes, and lipid is measured.
ID_NAME = re.compile(
    r"(?i:(.*[\W_])?ids?|id[\W_]+[a-z]+|u?subjid|identifier|row.?names?"
    rf"|(subject|subj|sample|patient|participant|respondent|pair)[\W_]*{NUMBERED}?\W*"
    rf"|(case|record|row|study|user|person|animal|mouse)[\W_]*{NUMBERED}\W*)"
    r"|.*[a-z](ID|Id)"
)
# These could also be measured, so their values must be distinct.
SERIAL_NAME = re.compile(r"(?i:index|idx|row|case|obs|record|nr\.?)|No\.?|no\.?|#")
MEASUREMENT = re.compile(
    r"(?i)(?<![a-z])(age|dose|time|hour|day|week|month|year|score|rank|count|level)s?"
    r"(?![a-z])"
)
# Fewer values than this fall into a run by chance.
LONG_RUN = 8


def is_row_names(name: str) -> bool:
    return name in (ROW_NAMES, "...1") or name.startswith("Unnamed: ")


def named_like_id(name: str) -> bool:
    return is_row_names(name) or ID_NAME.fullmatch(name) is not None


def find_identifiers(frame: pd.DataFrame) -> list[str]:
    """Name the identifier columns, in the frame's order."""
    names = frame.columns.tolist()
    found = set(find_counters(frame))
    text = set(text_columns(frame))
    for name in names:
        if is_row_names(name):
            found.add(name)
        elif name in text or ID_NAME.fullmatch(name) or SERIAL_NAME.fullmatch(name):
            values = frame[name].dropna()
            if values.dtype.kind == "f" and (values % 1 != 0).any():
                continue
            distinct = len(values) > 2 and values.is_unique
            # With two values, "patient" is an indicator rather than an ID.
            many = values.nunique() > 2 or (len(values) > 0 and values.is_unique)
            if distinct or (many and ID_NAME.fullmatch(name)):
                found.add(name)
    return [name for name in names if name in found]


def find_counters(frame: pd.DataFrame) -> list[str]:
    """Name the columns that count up in steps of one."""
    numbers = frame.select_dtypes("number")
    if len(frame) < 3 or numbers.empty:
        return []
    values = numbers.to_numpy(dtype=float)
    run = values[0] + np.arange(len(frame))[:, None]
    counts = (values == run).all(axis=0) & np.isin(values[0], (0, 1))
    counts &= len(frame) >= LONG_RUN
    if numbers.columns[0] == frame.columns[0]:
        # A leading column is suspect even if short, sorted anew or continued.
        first = values[:, 0]
        if len(frame) >= LONG_RUN:
            counts[0] = np.array_equal(
                np.sort(first), first.min() + np.arange(len(run))
            )
        else:
            counts[0] = first[0] in (0, 1) and np.array_equal(first, run[:, 0])
    return [name for name in numbers.columns[counts] if not MEASUREMENT.search(name)]
