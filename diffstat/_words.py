"""Helpers for messages."""

import difflib
from collections.abc import Collection, Iterable


def listing(items: Collection[object], most: int = 8) -> str:
    """The first few items, and a count of the rest."""
    shown = ", ".join(str(item) for item, _ in zip(items, range(most), strict=False))
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def nearest(name: object, options: Iterable[object]) -> str | None:
    """The option that a mistyped name most likely means, if any is close."""
    folded = {str(option).casefold(): str(option) for option in options}
    near = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    return folded[near[0]] if near else None


def suggestion(name: object, options: Iterable[object]) -> str:
    near = nearest(name, options)
    return f" Did you mean {near!r}?" if near else ""
