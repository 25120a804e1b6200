"""Helpers for messages."""

import difflib
from collections.abc import Collection, Iterable


def listing(items: Collection[object], most: int = 8) -> str:
    """The first few items, and a count of the rest."""
    shown = ", ".join(str(item) for item, _ in zip(items, range(most), strict=False))
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: object, options: Iterable[object]) -> str:
    near = difflib.get_close_matches(str(name), list(map(str, options)), 1)
    return f" Did you mean {near[0]!r}?" if near else ""
