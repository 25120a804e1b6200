"""Helpers for messages."""

import difflib
import re
from collections.abc import Collection, Iterable

_QUOTED = re.compile(r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
_LONG_LIST = re.compile(rf"\B{_QUOTED.pattern}(?:, {_QUOTED.pattern}){{6,}}")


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


def every(items: Iterable[object]) -> str:
    """All the items, quoted, for a note that `brief` can shorten."""
    return ", ".join(repr(str(item)) for item in items)


def brief(note: str) -> str:
    """The note, with each long list of `every` cut to a few items and a count."""
    return _LONG_LIST.sub(lambda found: listing(_QUOTED.findall(found[0]), 5), note)
