"""Split a formula into its sides, check its names and expand its dot."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Operator, OrderedSet, Term, Token

from diffstat.formula._formulaic.encoding import Part, factor_keys
from diffstat.formula._formulaic.sources import (
    COLUMN,
    Source,
    SourceBuilder,
    as_value_error,
)
from diffstat.formula._table import Table, quote

_PARSER = DefaultFormulaParser()
_QUOTED = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'""")
_WORD = re.compile(r"[\w.]+")

Node: TypeAlias = ASTNode[Any] | Token


class Side:
    """The left side, the variables or the covariates, with `.` not yet expanded."""

    def __init__(self, node: Node, sources: Mapping[str, Source]) -> None:
        self._node = node
        self._sources = sources
        dots = list(_find_dots(node))
        self.has_dot = bool(dots)
        self._dot_is_multiplied = any(dots)

    @classmethod
    def of_dot(cls) -> Side:
        """Return the side that is only `.`."""
        node: Any = _PARSER.get_ast(".", context={})
        return cls(node, {})

    def named_columns(self) -> list[str]:
        """Return the columns that are written out and not subtracted."""
        terms = self._terms([2 * COLUMN])  # A stand-in keeps the age of `.:age`.
        keys = [key for key in factor_keys(terms) if key in self._sources]
        return [name for key in keys for name in self._sources[key].columns]

    def expression_inputs(self) -> dict[str, bool]:
        """Return the columns in the formula's expressions, and if they are as text."""
        sources = [s for s in self._sources.values() if s.code is not None]
        return dict(given for source in sources for given in source.inputs.values())

    def as_part(self, table: Table, available: Sequence[str]) -> Part:
        """Return the terms, with `.` standing for the `available` columns."""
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
        return Part(self._terms(dot), self._sources, runs)

    def as_labels(self, table: Table) -> pd.Series[Any]:
        """Return the values of the one column or expression, without coding them."""
        source = None
        if isinstance(self._node, Token):
            source = self._sources.get(self._node.token)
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

    def _terms(self, dot: list[str]) -> list[Term]:
        context = {
            "__formulaic_variables_available__": dot,
            "__formulaic_variables_used_lhs__": [],
        }
        with as_value_error("read the formula"):
            terms = _PARSER.get_terms_from_ast(self._node, context=context).root
        return sorted((t for t in terms if t.degree), key=lambda term: term.degree)


def parse(
    formula: str, table: Table, context: Mapping[str, Any], restricted: bool = False
) -> tuple[Side, Side, Side | None]:
    """Split a formula into label, variables and covariates, and check its names.

    Nothing is evaluated. If `restricted`, only the listed transforms are accepted.
    """
    _refuse_unquoted_names(formula, table)
    with as_value_error(f"read the formula {formula!r}"):
        tokens = list(_PARSER.get_tokens(formula))
    for token in tokens:
        if token.token == "." and formula[token.source_start] == "`":
            token.kind = Token.Kind.NAME  # formulaic overlooks the back-quotes.
    operators = "".join(t.token for t in tokens if t.kind is Token.Kind.OPERATOR)
    if operators.count("~") != 1:
        raise ValueError(
            f"The formula {formula!r} needs one '~' after the label, as in 'group ~ .'."
        )
    if operators.count("|") > 1:
        raise ValueError(
            f"The formula {formula!r} has more than one '|'. Join covariates with '+', "
            "as in 'group ~ . | age + sex'."
        )
    _refuse_stray_literals(tokens, table)
    with as_value_error(f"read the formula {formula!r}"):
        tree: Any = _PARSER.get_ast_from_tokens(tokens, context={})
    if _symbol(tree) != "~" or len(tree.args) != 2:
        raise ValueError(
            f"The formula {formula!r} needs a label before the '~', as in 'group ~ .'."
        )

    sources = {}
    for token in tokens:
        if token.kind is Token.Kind.NAME:
            table.require(token.token)
            sources[COLUMN + token.token] = Source.of_column(token.token)
            token.token = COLUMN + token.token
        elif token.kind is Token.Kind.PYTHON:
            builder = SourceBuilder(token.token, table, context)
            sources[token.token] = builder.build(restricted)
            token.kind = Token.Kind.NAME  # We evaluate it; formulaic looks it up.

    _flatten_sums(tree)
    left, right = tree.args
    if _symbol(left) == "|":
        raise ValueError("Covariates go at the end, as in 'group ~ . | age'.")
    if _symbol(right) != "|":
        return Side(left, sources), Side(right, sources), None
    variables, covariates = right.args
    return Side(left, sources), Side(variables, sources), Side(covariates, sources)


def _refuse_unquoted_names(formula: str, table: Table) -> None:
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


def _refuse_stray_literals(tokens: Sequence[Token], table: Table) -> None:
    """Refuse `- 7` and `- "id"`, which formulaic would ignore."""
    for before, token in pairwise([Token("+"), *tokens]):
        if token.kind is not Token.Kind.VALUE or token.token == "1":
            continue
        name = token.token.strip("'\"")
        if name in table and before.token not in ("**", "^"):
            raise ValueError(f"Write the column {name!r} in back-quotes: `{name}`.")
        if name != token.token or before.token == "-":
            table.require(name)


def _symbol(node: Node | None) -> str | None:
    return node.operator.symbol if isinstance(node, ASTNode) else None


def _flatten_sums(root: Node) -> None:
    """Make each chain such as `a + b - c` one node, in place.

    formulaic would copy all the terms so far at each sign, in quadratic time.
    """
    pending = [root]
    while pending:
        node = link = pending.pop()
        if not isinstance(node, ASTNode):
            continue
        signs, operands = [], []
        while _symbol(link) in ("+", "-") and len(link.args) == 2:
            signs.append(link.operator.symbol)
            link, operand = link.args
            operands.append(operand)
        if signs:
            node.operator = _signed_sum(["+", *reversed(signs)])
            node.args = [link, *reversed(operands)]
        pending += node.args


def _signed_sum(signs: Sequence[str]) -> Operator:
    def to_terms(*operands: OrderedSet[Term]) -> OrderedSet[Term]:
        total: dict[Term, None] = {}
        for sign, terms in zip(signs, operands, strict=True):
            for term in terms:
                if sign == "+":
                    total.setdefault(term)
                else:
                    total.pop(term, None)
        return OrderedSet(total)

    return Operator("+", arity=len(signs), precedence=100, to_terms=to_terms)


def _find_dots(root: Node) -> Iterator[bool]:
    """Yield, for each `.`, whether it is inside an operator other than + and -."""
    pending = [(root, False)]  # No recursion: a long sum is a deep tree.
    while pending:
        node, is_multiplied = pending.pop()
        if _symbol(node) == ".":
            yield is_multiplied
        elif isinstance(node, ASTNode):
            is_multiplied = is_multiplied or _symbol(node) not in ("+", "-")
            pending += [(child, is_multiplied) for child in node.args]


def _ordered_labels(
    values: Any, contrasts: Any = None, *, levels: Sequence[Any] | None = None
) -> Any:
    """Stand in for C() on the left side, where labels are ordered but not coded."""
    if contrasts is not None:
        raise ValueError("labels take no contrasts; choose the level with reference=.")
    if levels is None:
        return values
    return pd.Categorical(values).set_categories(pd.Index(levels))
