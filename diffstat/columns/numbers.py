"""Read cells as numbers, and tell the digits that are codes from those that measure."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from diffstat._typing import Mask

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
WITH_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([,' ]\d{3})+(\.\d+)?")
SWAP_MARKS = str.maketrans(".,", ",.")

_PADDED = re.compile(r"^0\d+$", re.MULTILINE)


def parse_numbers(
    cells: NDArray[Any],
    decimal: str = ".",
    thousands: bool = False,
    is_missing: Callable[[str], bool] = lambda _: False,
) -> tuple[NDArray[Any], Mask]:
    """The cells as numbers, and which are words: present, but no real number.

    ``thousands`` allows their separators. ``is_missing`` is asked about each word.
    """
    present = pd.notna(cells)
    given = plain = np.where(present, cells, np.nan)
    if decimal == ",":
        swapped = [c.translate(SWAP_MARKS) if isinstance(c, str) else c for c in given]
        plain = np.array(swapped, object)
    numbers = np.asarray(pd.to_numeric(plain, errors="coerce"))
    if numbers.dtype.kind == "c":
        return numbers.real, present
    # Few cells fail at first, or few distinct ones, so only they are tidied.
    failed = [
        i for i in np.flatnonzero(present & pd.isna(numbers)) if type(given[i]) is str
    ]
    if failed:
        tidy = {
            word: np.nan if is_missing(word) else _tidy(word, decimal, thousands)
            for word in set(given[failed])
        }
        tidied = [tidy[word] for word in given[failed]]
        plain[failed] = np.array(tidied, object)
        present = pd.notna(plain)
        numbers = np.asarray(pd.to_numeric(plain, errors="coerce"))
    return numbers, present & pd.isna(numbers)


def has_words(cells: NDArray[Any] | pd.Series[Any], decimal: str = ".") -> bool:
    """Whether any cell is a word. Most text shows one in its first cells."""
    given = np.asarray(cells, object)
    return any(parse_numbers(part, decimal)[1].any() for part in (given[:9], given[9:]))


def _tidy(text: str, decimal: str, thousands: bool) -> str:
    text = " ".join(text.replace("\N{MINUS SIGN}", "-").split())
    text = text.translate(SWAP_MARKS) if decimal == "," else text
    if thousands and WITH_THOUSANDS.fullmatch(text):
        return re.sub(r"[^-\d.]", "", text)
    return text


def spelling(cell: object) -> str:
    """A cell as text. A whole number has no point, even if gaps made it a float."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell).strip()


def by_value(cell: object) -> str:
    """One spelling for all that mean the same value: 1, 1.0 and "01"; TRUE and true."""
    text = spelling(cell)
    if text.lower() in ("true", "false"):
        return text.lower()
    if NUMBER.fullmatch(text) and "," not in text:
        return str(int(text)) if text.isdigit() else f"{float(text):.15g}"
    return text


def are_codes(cells: Collection[str]) -> bool:
    """Whether numbers would lose something: the zero of "01", or 1.1 beside 1.10.

    Measurements are typed both ways too, and can have more digits than a float
    keeps, but unlike codes they seldom repeat.
    """
    distinct = set(cells)
    if _PADDED.search("\n".join(distinct)):
        return True
    if 2 * len(distinct) > len(cells):
        return False
    if any(len(c) > 15 and c.isdecimal() for c in distinct):
        return True
    fractions = [c for c in distinct if re.fullmatch(r"\d+\.\d*[1-9]0*", c)]
    return len({c.rstrip("0") for c in fractions}) < len(fractions)


def are_whole(numbers: NDArray[Any]) -> Any:
    """Whether each column holds only whole numbers, apart from NaN."""
    return ((numbers == np.round(numbers)) | np.isnan(numbers)).all(axis=0)
