"""A fitted formula as plain values, which can be saved and applied to new rows.

A column of the design is a copy of one in the data, or a product of factors' columns.
Nothing here depends on how formulaic would parse the formula or choose its contrasts.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from diffstat._typing import Array
from diffstat._words import listing
from diffstat.formula._expressions import learning_calls, require_listed
from diffstat.formula._formulaic import Part, Source
from diffstat.formula._table import Kind, Table


@dataclass(frozen=True)
class Input:
    """A column of the data, under the symbol that an expression has for it."""

    symbol: str
    column: str
    numeric: bool
    levels: list[Any] | None  # if it had a categorical dtype
    ordered: bool

    @classmethod
    def of(cls, symbol: str, column: str, kind: Kind) -> Input:
        if isinstance(kind, pd.CategoricalDtype):
            return cls(symbol, column, False, list(kind.categories), bool(kind.ordered))
        return cls(symbol, column, kind == "number", None, False)

    @property
    def kind(self) -> Kind:
        if self.levels is not None:
            return _categories(self.levels, self.ordered)
        return "number" if self.numeric else "other"


@dataclass(frozen=True)
class Scaling:
    """What `center`, `scale` or `standardize` learnt."""

    center: Array | None
    scale: Array | None


@dataclass(frozen=True)
class Polynomial:
    """The three-term recurrence that `poly` learnt; None for raw powers."""

    alpha: Array | None = None
    norms2: Array | None = None


@dataclass(frozen=True)
class Spline:
    """What `bs` learnt."""

    lower_bound: float
    upper_bound: float
    knots: Array


@dataclass(frozen=True)
class Factor:
    """A column or an expression, and its coding as `width` numeric columns."""

    text: str
    expression: str | None
    inputs: list[Input]
    learnt: list[Scaling | Polynomial | Spline]
    width: int
    levels: list[Any] | None
    coding: Array | None  # a row for each level

    def __post_init__(self) -> None:
        symbols = [given.symbol for given in self.inputs]
        if self.expression is None:
            whole = symbols == [self.text]
        else:
            tree = ast.parse(self.expression, mode="eval").body
            require_listed(tree, symbols, self.text)
            whole = len(learning_calls(tree)) == len(self.learnt)
        shape = () if self.levels is None else (len(self.levels), self.width)
        if not whole or np.shape(self.coding) != shape:  # type: ignore[arg-type]
            raise ValueError(f"the parts of the term {self.text!r} do not match")

    def encode(self, table: Table) -> Array:
        """Return the columns, with NaN in the rows where an input is missing."""
        source = Source(
            self.text,
            self.expression,
            inputs={given.symbol: (given.column, False) for given in self.inputs},
            kinds={given.symbol: given.kind for given in self.inputs},
            state={k: dict(vars(learnt)) for k, learnt in enumerate(self.learnt)},
        )
        columns = np.full((len(table), self.width), np.nan)
        rows = source.complete_rows(table)
        if not len(rows):
            return columns
        values = source.evaluate(table, rows)
        values = getattr(values, "__wrapped__", values)
        if self.levels is not None and self.coding is not None:
            known, found = _categories(self.levels), pd.Series(values).astype(object)
            table.require_levels(source.subject, found, rows, known)
            places = {level: k for k, level in enumerate(self.levels)}
            columns[rows] = self.coding[[places[level] for level in found]]
        else:
            parts = list(values.values()) if isinstance(values, dict) else [values]
            # A basis that spans the intercept may have lost its first column.
            columns[rows] = np.column_stack(parts)[:, -self.width :]
        source.require_defined(~np.isfinite(columns[rows]).all(axis=1), table, rows)
        return columns


@dataclass(frozen=True)
class Product:
    """A design's column: `multiplier` times one column of each of some factors."""

    position: int
    multiplier: float
    parts: list[tuple[int, int]]  # the factor, and its column


@dataclass(frozen=True)
class Recipe:
    """The terms on one side of `|`. A name that is no product is copied."""

    names: list[str]
    factors: list[Factor]
    products: list[Product]
    precoded: bool = False

    def __post_init__(self) -> None:
        widths = dict(enumerate(factor.width for factor in self.factors))
        for product in self.products:
            found = all(column < widths.get(k, 0) for k, column in product.parts)
            if not found or product.position >= len(self.names):
                raise ValueError("a product refers to a column that is not there")

    def encode(self, table: Table) -> pd.DataFrame:
        """Return the columns of the terms."""
        if self.precoded and (absent := [n for n in self.names if n not in table]):
            raise ValueError(
                "This model's formula used functions or values that a saved file "
                "cannot hold, so predict needs the columns already coded, under their "
                f"names in the results. The data lack {listing(absent)}."
            )
        made = {product.position for product in self.products}
        matrix = table.numbers(
            [None if j in made else name for j, name in enumerate(self.names)]
        )
        factors = [factor.encode(table) for factor in self.factors]
        for product in self.products:
            parts = [factors[k][:, column] for k, column in product.parts]
            matrix[:, product.position] = product.multiplier * np.prod(parts, axis=0)
        return pd.DataFrame(matrix, table.data.index, self.names, copy=False)


def recipes(parts: list[Part]) -> list[Recipe]:
    """Describe a formula's parts; by names alone if any needs the caller's code."""
    if all(_is_portable(source) for part in parts for source in part.sources.values()):
        return [_recipe(part) for part in parts]
    return [Recipe(part.names, [], [], precoded=True) for part in parts]


def _is_portable(source: Source) -> bool:
    # A transform of a spline basis keeps a state for each column, under its number.
    return source.is_listed and all(
        isinstance(key, str) for state in source.state.values() for key in state
    )


def _recipe(part: Part) -> Recipe:
    factors: list[Factor] = []
    places = {}
    for key, (source, width, levels, coding) in part.codings().items():
        inputs = [
            Input.of(symbol, column, source.kinds[symbol])
            for symbol, (column, _) in source.inputs.items()
        ]
        learnt = [_learnt(state) for state in source.state.values()]
        places[key] = len(factors)
        factors.append(
            Factor(source.text, source.code, inputs, learnt, width, levels, coding)
        )
    products = [
        Product(position, multiplier, [(places[key], j) for key, j in columns])
        for position, multiplier, columns in part.products()
    ]
    return Recipe(part.names, factors, products)


def _learnt(state: dict[str, Any]) -> Scaling | Polynomial | Spline:
    """The records' attributes are named as the keys of formulaic's state."""

    def numbers(key: str) -> Any:
        value = state.get(key)
        if isinstance(value, dict):
            value = [value[k] for k in range(len(value))]
        return None if value is None else np.atleast_1d(value).astype(float)

    if "knots" in state:
        return Spline(state["lower_bound"], state["upper_bound"], numbers("knots"))
    if "center" in state:
        return Scaling(numbers("center"), numbers("scale"))
    return Polynomial(numbers("alpha"), numbers("norms2"))


def _categories(levels: list[Any], ordered: bool = False) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(levels, tupleize_cols=False), ordered)
