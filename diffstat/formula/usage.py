"""What a formula asks of the columns, before there is a table to evaluate it on."""

import re
from dataclasses import dataclass, field

import pandas as pd

from diffstat.formula._parsing import parse
from diffstat.formula._table import DataView

_NAME = re.compile(r"""`([^`]+)`|"([^"]+)"|'([^']+)'|([^\W\d][\w.]*)""")


@dataclass(frozen=True)
class Usage:
    """The columns that a formula names, by role."""

    mentioned: set[str]  # every word that may be a column, even if subtracted
    label: str | None = None  # if the left side is a plain column
    variables: list[str] = field(default_factory=list)
    covariates: list[str] = field(default_factory=list)  # and a label's inputs
    categories: set[str] = field(default_factory=set)  # as in C(site)
    has_dot: bool = True


def usage_of(formula: str) -> Usage:
    """Parse the formula as if each of its words were a column; nothing is run."""
    words = {"".join(found) for found in _NAME.findall(formula)}
    words |= {word.partition(".")[0] for word in words} - {""}  # as in x.abs()
    left = formula.partition("~")[0].strip()
    label = left.strip("`") if re.fullmatch(r"`[^`]+`|[\w.]+", left) else None
    try:
        sides = parse(formula, DataView(pd.DataFrame(columns=sorted(words))), {})
        labels, variables, covariates = (
            side.named_columns() if side else [] for side in sides
        )
    except ValueError:
        # The model will say what is wrong, and better, as it has the real columns.
        return Usage(words, label)
    return Usage(
        words,
        label,
        variables,
        [*labels, *covariates],
        {name for name, as_text in sides[0].expression_inputs().items() if as_text},
        any(side and side.has_dot for side in sides),
    )
