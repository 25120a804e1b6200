"""Decide what cells mean: numbers, missing values, text, or a mistake."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .table import Table, listing, text_columns

MISSING = {"", ".", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "#N/A", "#NULL!", "<NA>"}
# Among text these can be labels: a treatment "None", a genotype "null", a test "-".
MISSING_AMONG_NUMBERS = {
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "na", "n.a.", "n/a", "#na"),
    *("nan", "-nan", "none", "null", "missing"),
}
MISSING_CODES = [-99, -999, -9999]

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
WITH_THOUSANDS = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,' ]\d{3})+(\.\d+)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.' ]\d{3})+(,\d+)?"),
}
# Meant as a quantity though not a number as it stands: <0.01, 5%, $3, 1,234.5.
QUANTITY = re.compile(
    r"[-+<>≤≥=~$€£(' ]*(\d+([.,' \N{RIGHT SINGLE QUOTATION MARK}]\d{2,3})*[.,]\d+"
    r"|\d+([' ]\d{3})*)([eE][-+]?\d+)?[-%$€£)* ]*"
)
DATE = re.compile(r"\d\d?\.\d\d?\.\d\d(\d\d)?")
TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average|median):?", re.IGNORECASE)


def guess_decimal(table: Table, cells: list[str], delimiter: str) -> str:
    """Go by the numbers that can be read in only one way."""
    votes = {".": 0, ",": 0}
    doubtful = []
    for cell in cells:
        for mark, other in (".,", ",."):
            if mark not in cell:
                continue
            if not (NUMBER.fullmatch(cell) or WITH_THOUSANDS[mark].fullmatch(cell)):
                continue
            if not WITH_THOUSANDS[other].fullmatch(cell):
                votes[mark] += 1
            elif mark == "," or delimiter == ";":  # where 1.234 is often a thousand
                doubtful.append(cell)
    if doubtful and not any(votes.values()):
        raise table.error(
            f"the mark in {doubtful[0]!r} may separate decimals or thousands; "
            "set decimal to ',' or '.'."
        )
    if votes[","] <= votes["."]:
        return "."
    table.note("read commas in numbers as decimal marks.")
    return ","


def convert_text(table: Table, labels: Collection[str]) -> None:
    """Strip text and make numbers of it; only `labels` may mix numbers and words."""
    frame = table.frame
    converted: dict[str, Any] = {}
    blanked: dict[str, set[str]] = {}
    for name in text_columns(frame):
        column = frame[name]
        cells = _stripped(column)
        present = [cell for cell in cells if cell is not None]
        if isinstance(column.dtype, pd.CategoricalDtype) and all(
            str(label) in present for label in column.dropna().unique()
        ):
            continue  # its order picks the reference group
        numbers = _as_numbers(table, name, cells, name in labels)
        if numbers is not None:
            converted[name] = numbers
            if words := {c for c in present if c.lower() in MISSING_AMONG_NUMBERS}:
                blanked[name] = words
        elif {str(cell).lower() for cell in cells} <= {"true", "false"}:
            converted[name] = [cell.lower() == "true" for cell in present]
        else:
            converted[name] = [np.nan if cell is None else cell for cell in cells]
    if blanked:
        spellings = listing(sorted(set().union(*blanked.values())))
        table.note(f"read {spellings} as missing in {listing(blanked)}.")
    if converted:
        parts = [
            frame.drop(columns=list(converted)),
            pd.DataFrame(converted, index=frame.index),
        ]
        table.frame = pd.concat(parts, axis=1)[frame.columns]


def _stripped(column: pd.Series) -> list[str | None]:
    cells = column.astype(object).to_numpy(na_value="")
    texts = (str(cell).strip() for cell in cells)
    return [None if text in MISSING else text for text in texts]


def _as_numbers(
    table: Table, name: str, cells: list[str | None], is_label: bool
) -> NDArray[Any] | None:
    """Return the column as numbers, or None if it is text."""
    absent = () if is_label else MISSING_AMONG_NUMBERS
    texts = [
        " ".join(cell.replace("\N{MINUS SIGN}", "-").split())
        if cell and cell.lower() not in absent
        else ""
        for cell in cells
    ]
    plain = np.array([_plain_number(table, text) for text in texts], dtype=object)
    numbers: NDArray[Any] = pd.to_numeric(plain, errors="coerce")
    n_numbers = int(pd.notna(numbers).sum())
    words = [int(row) for row in np.flatnonzero(pd.isna(numbers)) if texts[row]]
    if not words:
        # Digits too many for an integer are a code, which a float would round.
        is_code = is_label and (np.abs(numbers) > 2**53).any()
        return None if is_code or (any(cells) and not n_numbers) else numbers

    quantities = [
        texts[row]
        for row in words
        if QUANTITY.fullmatch(texts[row]) and not DATE.fullmatch(texts[row])
    ]
    mostly_words = n_numbers + len(quantities) < len(words) - len(quantities)
    bands = not n_numbers and 2 * len(set(quantities)) <= len(quantities)  # "<50"
    if is_label or mostly_words or bands:
        return None
    word = texts[words[0]]
    advice = "correct it, or empty the cell if the value is missing"
    if any(pattern.fullmatch(word) for pattern in (NUMBER, *WITH_THOUSANDS.values())):
        advice = "use one decimal mark, and set decimal if thousands are separated"
    raise table.error(
        f"{listing([word])} in column {name!r} is not a number; {advice}.",
        table.frame.index[words[0]],
    )


def _plain_number(table: Table, text: str) -> str:
    if table.allow_thousands and WITH_THOUSANDS[table.decimal].fullmatch(text):
        text = re.sub(rf"[^-\d{table.decimal}]", "", text)
    if table.decimal == ",":
        return "" if "." in text else text.replace(",", ".")
    return text


def check_totals(table: Table) -> None:
    """Refuse a row of totals, known by its label or by adding up."""
    frame = table.frame
    advice = "delete the row, which would be analysed as data."
    cells = frame[text_columns(frame)].to_numpy(dtype=object, na_value="")
    for column in cells.T[:2]:
        for row in range(len(column))[-5:]:
            word = str(column[row]).strip()
            # A word that recurs is a label, as in total and partial resections.
            if TOTAL.fullmatch(word) and (column == column[row]).sum() == 1:
                problem = f"{word!r} looks like a summary; {advice}"
                raise table.error(problem, frame.index[row])

    if ((cells[:-1] == cells[-1]) & (cells[-1] != "")).any():
        return  # the last row has a label like any other sample
    values = frame.select_dtypes("number").to_numpy(dtype=float)
    values = np.where(np.isfinite(values), values, 0)
    telling = np.count_nonzero(values[:-1], axis=0) >= 3
    adds_up = np.isclose(values[:-1].sum(axis=0), values[-1], rtol=1e-4, atol=0)
    if (adds_up & telling).sum() > max(1, telling.sum() / 2):
        problem = f"this is the sum of the rows above; {advice}"
        raise table.error(problem, frame.index[-1])


def note_missing_codes(table: Table) -> None:
    """Point out the likes of -999 in a column that is otherwise never negative."""
    numbers = table.frame.select_dtypes("number")
    values = numbers.to_numpy(dtype=float)
    coded = np.isin(values, MISSING_CODES)
    suspect = coded.any(axis=0) & (coded == (values < 0)).all(axis=0)
    # Where other columns go below zero freely, such a value is chance.
    if (values < 0).any(axis=0).sum() > 2 * suspect.sum() + 10:
        return
    if suspect.any():
        codes = listing(np.unique(values[coded & suspect]).astype(int))
        table.note(
            f"read {codes} as a number in {listing(numbers.columns[suspect])}; "
            "empty those cells if it means missing."
        )
