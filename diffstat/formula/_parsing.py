"""Split a formula into its sides, check its names and expand its dot."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd

from diffstat.formula._formulaic import COLUMN, Tokens, Tree, Word, keys_of
from diffstat.formula._learning import Part, learn
from diffstat.formula._sources import FactorSource, SourceBuilder, as_value_error
from diffstat.formula._table import DataView, quote

_QUOTED = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'""")
_WORD = re.compile(r"[\w.]+")


class Side:
    """The left side, the variables or the covariates, with `.` not yet expanded."""

    def __init__(self, tree: Tree, sources: Mapping[str, FactorSource]) -> None:
        self._tree = tree
        self._sources = sources
        dots = list(_find_dots(tree))
        self.has_dot = bool(dots)
        self._dot_is_multiplied = any(dots)

    def named_columns(self) -> list[str]:
        """Return the columns that are written out and not subtracted."""
        terms = self._terms([2 * COLUMN])  # A stand-in keeps the age of `.:age`.
        keys = [key for term in terms for key in keys_of(term) if key in self._sources]
        return [name for key in keys for name in self._sources[key].columns]

    def expression_inputs(self) -> dict[str, bool]:
        """Return the columns in the formula's expressions, and if they are as text."""
        sources = [s for s in self._sources.values() if s.code is not None]
        return dict(given for source in sources for given in source.inputs.values())

    def as_part(self, table: DataView, available: Sequence[str]) -> Part:
        """Learn the terms, with `.` standing for the `available` columns."""
        available = available if self.has_dot else []
        written = {s.text for s in self._sources.values() if s.code is None}
        numeric = table.numeric([*available, *written])
        runs = {COLUMN + name: [name] for name in written & numeric}
        # Adding and subtracting cannot separate neighbouring numeric columns that
        # the formula never names, so formulaic need see only the first of each run.
        alike = set() if self._dot_is_multiplied else numeric - written
        dot = []
        for is_run, group in groupby(available, alike.__contains__):
            for run in [list(group)] if is_run else [[name] for name in group]:
                dot.append(COLUMN + run[0])
                if run[0] in numeric:
                    runs[dot[-1]] = run
        return learn(self._terms(dot), self._sources, runs, table)

    def as_labels(self, table: DataView) -> pd.Series[Any]:
        """Return the values of the one column or expression, without coding them."""
        source = self._sources.get(self._tree.key or "")
        if source is None:
            raise ValueError(
                "The left side of the formula must be one column, or one expression "
                "such as I(age > 50). Put a name that is a number in back-quotes."
            )
        if source.code is None:
            return table.column(source.text).copy()
        rows = source.complete_rows(table)
        labels = source.evaluate(table, rows, C=_ordered_labels)
        if not isinstance(labels, pd.Series):
            raise ValueError(f"The left side, {source.text}, must give one column.")
        undefined = labels.isna() | labels.isin([np.inf, -np.inf])
        source.require_defined(undefined.to_numpy(), table, rows)
        if len(rows) < len(table) and labels.dtype.kind in "biu":
            labels = labels.convert_dtypes()  # So that True and 1 survive the gaps.
        padded: pd.Series[Any] = labels.set_axis(rows).reindex(range(len(table)))
        return padded.set_axis(table.data.index).rename(source.text)

    def _terms(self, dot: list[str]) -> list[Any]:
        with as_value_error("read the formula"):
            return self._tree.terms(dot)


def parse(
    formula: str, table: DataView, context: Mapping[str, Any], restricted: bool = False
) -> tuple[Side, Side, Side | None]:
    """Split a formula into label, variables and covariates, and check its names.

    Nothing is evaluated. If `restricted`, only the listed transforms are accepted.
    """
    _refuse_unquoted_names(formula, table)
    with as_value_error(f"read the formula {formula!r}"):
        tokens = Tokens(formula)
    operators = "".join(text for kind, text in tokens.words if kind == "operator")
    if operators.count("~") != 1:
        raise ValueError(
            f"The formula {formula!r} needs one '~' after the label, as in 'group ~ .'."
        )
    if operators.count("|") > 1:
        raise ValueError(
            f"The formula {formula!r} has more than one '|'. Join covariates with '+', "
            "as in 'group ~ . | age + sex'."
        )
    _refuse_stray_literals(tokens.words, table)
    with as_value_error(f"read the formula {formula!r}"):
        tree = tokens.tree()
    if tree.symbol != "~" or len(tree.operands) != 2:
        raise ValueError(
            f"The formula {formula!r} needs a label before the '~', as in 'group ~ .'."
        )

    sources = {}
    for kind, text in tokens.words:
        if kind == "name":
            table.require(text)
            sources[COLUMN + text] = FactorSource.of_column(text)
        elif kind == "python":
            sources[text] = SourceBuilder(text, table, context).build(restricted)

    left, right = tree.operands
    if left.symbol == "|":
        raise ValueError("Covariates go at the end, as in 'group ~ . | age'.")
    if right.symbol != "|":
        return Side(left, sources), Side(right, sources), None
    variables, covariates = right.operands
    return Side(left, sources), Side(variables, sources), Side(covariates, sources)


def _refuse_unquoted_names(formula: str, table: DataView) -> None:
    """Refuse a name such as NKX2-1, which would be read as NKX2 and no intercept."""
    # Most of what lies between quoted names repeats, and is searched only once.
    unquoted = "``".join(dict.fromkeys(_QUOTED.split(formula)))
    found = [n for n in table.names if not _WORD.fullmatch(n) and n in unquoted]
    for name in sorted(found, key=len, reverse=True):
        if name != name.strip() or not re.search(r"\w", name):
            continue
        if re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", unquoted):
            if any(word in table for word in _WORD.findall(name)):
                raise ValueError(
                    f"{name!r} is ambiguous in the formula. Write {quote(name)} for "
                    "that column, or change the spacing to mean its parts."
                )
            raise ValueError(
                f"Write the column {name!r} in back-quotes: {quote(name)}."
            )


def _refuse_stray_literals(words: Sequence[Word], table: DataView) -> None:
    """Refuse `- 7` and `- "id"`, which formulaic would ignore."""
    for (_, before), (kind, text) in pairwise([Word("operator", "+"), *words]):
        if kind != "value" or text == "1":
            continue
        name = text.strip("'\"")
        if name in table and before not in ("**", "^"):
            raise ValueError(f"Write the column {name!r} in back-quotes: `{name}`.")
        if name != text or before == "-":
            table.require(name)


def _find_dots(root: Tree) -> Iterator[bool]:
    """Yield, for each `.`, whether it is inside an operator other than + and -."""
    pending = [(root, False)]  # No recursion: a long sum is a deep tree.
    while pending:
        node, is_multiplied = pending.pop()
        if node.symbol == ".":
            yield is_multiplied
        elif node.symbol:
            is_multiplied = is_multiplied or node.symbol not in ("+", "-")
            pending += [(child, is_multiplied) for child in node.operands]


def _ordered_labels(
    values: Any, contrasts: Any = None, *, levels: Sequence[Any] | None = None
) -> Any:
    """Stand in for C() on the left side, where labels are ordered but not coded."""
    if contrasts is not None:
        raise ValueError("labels take no contrasts; choose the level with reference=.")
    if levels is None:
        return values
    return pd.Categorical(values).set_categories(pd.Index(levels))
