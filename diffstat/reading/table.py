"""A table on its way from a file, and the wording of messages about it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from diffstat import _words

ROW_NAMES = "(row names)"


@dataclass
class Table:
    """Cells that remember where they came from, so that messages can say so."""

    source: str
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)  # indexed by line
    unit: str = "line"
    decimal: str = "."
    # Only the user's word on the decimal mark makes the other mark safe to remove.
    allow_thousands: bool = False
    notes: list[str] = field(default_factory=list)

    def error(self, problem: str, line: object = None) -> ValueError:
        place = "" if line is None else f", {self.unit} {line}"
        return ValueError(f"{self.source}{place}: {problem}")

    def note(self, sentence: str) -> None:
        self.notes.append(f"{self.source}: {sentence}")


def listing(items: Iterable[object], limit: int = 5) -> str:
    """Quote the first few items and count the rest."""
    texts = [t if len(t) <= 50 else t[:47] + "..." for t in map(str, items)]
    return _words.listing(list(map(repr, texts)), limit)


def suggestion(name: str, choices: Iterable[object]) -> str:
    """Offer the choice nearest to a wrong name, or else list the choices."""
    texts = [str(choice) for choice in choices]
    if near := _words.nearest(name, texts):
        return f"did you mean {near!r}?"
    return f"choose from {listing(texts, 10)}."


def require_columns(source: str, names: Iterable[str], columns: pd.Index) -> None:
    for name in names:
        if name not in columns:
            hint = suggestion(name, columns)
            raise ValueError(f"{source}: there is no column {name!r}; {hint}")


def text_columns(frame: pd.DataFrame) -> list[str]:
    kinds = zip(frame.columns.tolist(), frame.dtypes, strict=True)
    return [name for name, dtype in kinds if dtype.kind not in "biuf"]
