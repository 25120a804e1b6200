"""A fitted formula as plain values, which encode its own rows and new ones.

A column of the design is a copy of one in the data, or a product of factors' columns.
Nothing here depends on how formulaic would parse the formula or choose its contrasts.
"""

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from diffstat._typing import Array
from diffstat._words import listing
from diffstat.formula._expressions import learning_calls, require_listed
from diffstat.formula._formulaic import unwrapped
from diffstat.formula._sources import Evaluated, FactorSource, as_value_error
from diffstat.formula._table import DataView, Kind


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


Learnt = Scaling | Polynomial | Spline


@dataclass(frozen=True)
class Factor:
    """A column or an expression, and its coding as `width` numeric columns."""

    text: str
    expression: str | None
    inputs: list[Input]
    learnt: list[Learnt]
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

    def encode(self, table: DataView, known: Evaluated | None = None) -> Array:
        """Return the columns, with NaN in the rows where an input is missing."""
        source = self._source()
        columns = np.full((len(table), self.width), np.nan, order="F")
        rows, values = known or source.on_complete_rows(table)
        if not len(rows):
            return columns
        if self.levels is not None and self.coding is not None:
            found = pd.Series(unwrapped(values))
            codes, seen = pd.factorize(found)
            source.require_defined(codes < 0, table, rows)
            places = {level: k for k, level in enumerate(self.levels)}
            if not all(level in places for level in seen):
                table.require_levels(
                    source.subject, found, rows, _categories(self.levels)
                )
            parts: Iterable[Array] = (
                column[codes] for column in self.coding[[places[k] for k in seen]].T
            )
        else:
            with as_value_error(f"encode {self.text!r}"):
                parts = self._numbers(values)
        for column, part in zip(columns.T, parts, strict=True):
            source.require_defined(~np.isfinite(part), table, rows)
            column[rows] = part
        return columns

    def _source(self) -> FactorSource:
        return FactorSource(
            self.text,
            self.expression,
            inputs={given.symbol: (given.column, False) for given in self.inputs},
            kinds={given.symbol: given.kind for given in self.inputs},
            state={k: dict(vars(learnt)) for k, learnt in enumerate(self.learnt)},
        )

    def _numbers(self, values: Any) -> list[Array]:
        values = unwrapped(values)
        parts = list(values.values()) if isinstance(values, dict) else [values]
        columns = list(np.column_stack(parts).astype(float).T)
        # A basis that spans the intercept may have lost its first column.
        return columns[len(columns) - self.width :]


@dataclass(frozen=True)
class LiveFactor(Factor):
    """A factor that needs more than the listed transforms, and so cannot be saved."""

    source: FactorSource  # with the caller's functions, and what they learnt
    to_columns: Callable[[Any], list[Array]]

    def __post_init__(self) -> None:
        """Its expression may be any Python."""

    def _source(self) -> FactorSource:
        return self.source

    def _numbers(self, values: Any) -> list[Array]:
        return self.to_columns(values)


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

    def encode(self, table: DataView, known: Sequence[Evaluated] = ()) -> pd.DataFrame:
        """Return the columns of the terms; the factors' values may be `known`."""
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
        factors = [
            f.encode(table, values) for f, values in zip_longest(self.factors, known)
        ]
        for product in self.products:
            parts = [factors[k][:, column] for k, column in product.parts]
            matrix[:, product.position] = product.multiplier * np.prod(parts, axis=0)
        return pd.DataFrame(matrix, table.data.index, self.names, copy=False)


def _categories(levels: list[Any], ordered: bool = False) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(levels, tupleize_cols=False), ordered)
