"""Check group labels and pick the two that are compared."""

from collections.abc import Sequence

import pandas as pd

from .cells import NUMBER
from .table import Table, listing, suggestion, text_columns


def match_key(value: object) -> str:
    """Spell a label so that typed text meets what was parsed: 1, 1.0 and "01"."""
    text = str(value).strip()
    if text.lower() in ("true", "false"):
        return text.lower()
    if NUMBER.fullmatch(text) and "," not in text:
        return str(int(text)) if text.isdigit() else f"{float(text):.15g}"
    return text


def _folded(label: object) -> str:
    return "".join(str(label).split()).casefold()


def check_spellings(
    table: Table, group: str | None, levels: Sequence[object] | None
) -> None:
    """Refuse labels that differ only by case or spaces, unless both were asked for."""
    if levels and _folded(levels[0]) == _folded(levels[1]):
        return
    for name in text_columns(table.frame):
        seen: dict[str, object] = {}
        for line, label in table.frame[name].dropna().drop_duplicates().items():
            first = seen.setdefault(_folded(label), label)
            if first == label:
                continue
            problem = (
                f"{label!r} and {first!r} in column {name!r} differ only by case "
                "or spaces"
            )
            if group in (None, name):
                raise table.error(f"{problem}; spell them alike.", line)
            table.note(f"{problem}, and were kept apart.")  # genotypes AA and Aa do
            break


def pick_levels(table: Table, group: str, levels: Sequence[object]) -> None:
    labels = table.frame[group]
    found = {match_key(label): label for label in labels.dropna().unique().tolist()}
    for level in levels:
        if match_key(level) not in found:
            hint = suggestion(str(level), found)
            raise table.error(f"column {group!r} has no label {level!r}; {hint}")
    chosen = [found[match_key(level)] for level in levels]
    wanted = labels.isin(chosen)
    if not wanted.all():
        others = labels[~wanted].astype(object).fillna("(missing)").unique()
        table.note(
            f"left out {(~wanted).sum():,} of {len(labels):,} samples, whose "
            f"{group!r} is {listing(map(match_key, others))}."
        )
    # Missing labels turn the codes 1 and 2 into floats.
    categories = [int(c) if isinstance(c, float) and c % 1 == 0 else c for c in chosen]
    codes = (labels[wanted] == chosen[1]).to_numpy(dtype=int)
    table.frame = table.frame[wanted].copy()
    table.frame[group] = pd.Categorical.from_codes(codes, pd.Index(categories))
