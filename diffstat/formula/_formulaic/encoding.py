"""Turn terms into columns, and keep what new rows need to be coded alike."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.errors import DataMismatchWarning
from formulaic.materializers import FactorValues, NAAction, PandasMaterializer
from formulaic.materializers.types import EvaluatedFactor
from formulaic.parser.types import Factor, Term
from numpy.typing import NDArray

from diffstat.columns.identifiers import names_pairs, names_rows
from diffstat.formula._formulaic.sources import (
    COLUMN,
    Source,
    as_value_error,
)
from diffstat.formula._table import NUMBER_KINDS, Table, quote, require_categories

Coded = tuple[str, bool]  # A factor's key, and whether it is coded at reduced rank.


class Part:
    """The terms on one side of `|`, and what was learnt in first encoding them."""

    def __init__(
        self,
        terms: Sequence[Term],
        sources: Mapping[str, Source],
        runs: Mapping[str, list[str]],
    ) -> None:
        keys = [[f.expr for f in term.factors] for term in terms]
        # formulaic codes the levels in x:g according to whether it also sees x.
        interacting = {key for term in keys if len(term) > 1 for key in term}
        self._layout: list[list[str] | None] = []  # Columns to copy, or None.
        self.sources: dict[str, Source] = {}
        self.columns: list[str] = []  # Of the data.
        self.names: list[str] = []  # Of the design, once it has been encoded.
        encoded_terms = [Term([Factor("1", eval_method="literal")])]
        for term, (first, *_) in zip(terms, keys, strict=True):
            if first in runs and first not in interacting:
                self._layout.append(runs[first])
                self.columns += runs[first]
                continue
            self._layout.append(None)
            encoded_terms.append(term)
            for key in factor_keys([term]):
                source = sources.get(key) or Source.of_column(key[1:])
                self.sources[key] = source
                self.columns += source.columns
        self._spec = ModelSpec(
            SimpleFormula(encoded_terms), na_action=NAAction.IGNORE, output="numpy"
        )
        self._factor_columns: dict[Coded, list[str]] = {}

    def encode(self, table: Table) -> pd.DataFrame:
        """Return the columns of the terms. The first call fixes levels and state."""
        names = [name for run in self._layout if run for name in run]
        if not self.sources:
            matrix = table.numbers(names)
        else:
            materializer = _Materializer(table, self.sources, self._factor_columns)
            encoded, self._spec = materializer.run(self._spec)
            # Both the first term and the first column are the intercept.
            structures = iter((self._spec.structure or [])[1:])
            copied: list[str | None] = []
            names = []
            for run in self._layout:
                block = run or [n.replace(COLUMN, "") for n in next(structures).columns]
                names += block
                copied += run or [None] * len(block)
            matrix = table.numbers(copied)
            matrix[:, [name is None for name in copied]] = encoded[:, 1:]
        self.names = names
        return pd.DataFrame(matrix, table.data.index, names, copy=False)

    def describe(self, coded: pd.DataFrame) -> list[str]:
        """Say how each term was taken in `coded`: as categories or as a slope."""
        structures, found, place = iter((self._spec.structure or [])[1:]), [], 0
        for run in self._layout:
            terms = [(name, 1, None) for name in run or []]
            if not run:
                structure = next(structures)
                key = ":".join(factor_keys([structure.term]))
                state = self._spec.encoder_state.get(key, (None, {}))[1]
                width, levels = len(structure.columns), state.get("categories")
                terms = [(key.replace(COLUMN, ""), width, levels)]
            for text, width, levels in terms:
                how = "slope" if width == 1 else f"{width} columns"
                if levels is not None:
                    how = f"{len(levels)} categories"
                elif width == 1 and coded.iloc[:, place].nunique() == 2:
                    how = "2 categories"
                found += [f"{text} ({how})"] if width else []
                place += width
        return found

    def codings(self) -> dict[Coded, tuple[Source, int, Any, Any]]:
        """Return each factor's source and width, and any levels with their codes."""
        found = {}
        for (key, reduced), names in self._factor_columns.items():
            state = self._spec.encoder_state.get(key, (None, {}))[1]
            levels, codes = state.get("categories"), None
            if levels is not None:
                codes = np.empty((len(levels), 0))
                if names:
                    contrasts = state["contrasts"].contrasts
                    codes = np.asarray(contrasts.get_coding_matrix(levels, reduced))
            found[key, reduced] = (self.sources[key], len(names), levels, codes)
        return found

    def products(self) -> Iterator[tuple[int, float, list[tuple[Coded, int]]]]:
        """Yield each coded column's position, multiplier and columns of factors."""
        positions = {name: j for j, name in enumerate(self.names)}
        for structure in (self._spec.structure or [])[1:]:
            for term in structure.scoped_terms:
                keys = [(f.factor.expr, f.reduced) for f in term.factors]
                for chosen in product(
                    *(enumerate(self._factor_columns[k]) for k in keys)
                ):
                    columns, names = zip(*chosen, strict=True)
                    position = positions[":".join(names).replace(COLUMN, "")]
                    yield position, term.scale, list(zip(keys, columns, strict=True))


class _Materializer(PandasMaterializer):  # type: ignore[misc]
    """Encode each factor on the rows where it is known, and put NaN in the rest.

    Left alone, formulaic codes a missing level as the reference level, and lets one
    NaN spread through a centred column.
    """

    INTERFACE_EXPLICIT_OVERRIDES = False

    def __init__(
        self,
        table: Table,
        sources: Mapping[str, Source],
        factor_columns: dict[Coded, list[str]],
    ) -> None:
        self.table = table
        self.sources = sources
        self.factor_columns = factor_columns
        self.rows = {
            key: source.complete_rows(table) for key, source in sources.items()
        }

    def run(self, spec: ModelSpec) -> tuple[NDArray[np.float64], ModelSpec]:
        values = {key: self._evaluate_source(key, spec) for key in self.sources}
        super().__init__(pd.DataFrame(index=range(len(self.table))), values)
        matrix: Any = self.get_model_matrix(spec)
        return np.asarray(matrix.__wrapped__), matrix.model_spec

    def _evaluate_source(self, key: str, spec: ModelSpec) -> Any:
        source, rows = self.sources[key], self.rows[key]
        is_fitted = spec.structure is not None
        if not len(rows):
            if is_fitted:
                return np.empty(0)
            raise ValueError(f"{source.subject} is missing in every row.")
        values = source.evaluate(self.table, rows)
        is_marked = isinstance(values, FactorValues) and self._is_marked(values)
        if not is_marked and (
            not isinstance(values, pd.Series) or values.dtype.kind in NUMBER_KINDS
        ):
            return values
        with as_value_error(f"encode {source.text!r}"):
            levels = pd.Series(getattr(values, "__wrapped__", values))
            n_levels = levels.nunique()
        source.require_defined(levels.isna().to_numpy(), self.table, rows)
        if not is_fitted:
            if not is_marked:
                require_categories(source.subject, levels)
            _refuse_identifier(source, n_levels, len(rows), is_marked)
            if isinstance(levels.dtype, pd.CategoricalDtype):
                # Levels that no row has would give empty or collinear columns.
                used = levels.cat.remove_unused_categories().cat.categories.tolist()
                spec.encoder_state[key] = (
                    Factor.Kind.CATEGORICAL,
                    {"categories": used},
                )
        if is_marked:
            return values
        return FactorValues(values, kind="categorical", spans_intercept=True)

    @staticmethod
    def _is_marked(values: FactorValues[Any]) -> bool:
        """Tell whether the user asked for categories, as with C()."""
        return values.__formulaic_metadata__.kind is Factor.Kind.CATEGORICAL

    def _encode_evaled_factor(
        self,
        factor: EvaluatedFactor,
        spec: ModelSpec,
        drop_rows: Sequence[int],
        reduced_rank: bool = False,
    ) -> dict[str, Any]:
        source, rows = self.sources[factor.expr], self.rows[factor.expr]
        if not len(rows):
            names = self.factor_columns[factor.expr, reduced_rank]
            return {name: np.full(len(self.table), np.nan) for name in names}
        with (
            as_value_error(f"encode {source.text!r}"),
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always")
            columns = super()._encode_evaled_factor(
                factor, spec, drop_rows, reduced_rank
            )
        if any(warning.category is DataMismatchWarning for warning in caught):
            known = pd.CategoricalDtype(
                spec.encoder_state[factor.expr][1]["categories"]
            )
            levels = pd.Series(factor.values.__wrapped__)
            self.table.require_levels(source.subject, levels, rows, known)
        self.factor_columns[factor.expr, reduced_rank] = list(columns)
        padded = {}
        for name, column in columns.items():
            numbers = np.asarray(getattr(column, "__wrapped__", column))
            if numbers.dtype.kind not in NUMBER_KINDS:
                raise ValueError(f"{source.subject} does not give real numbers.")
            source.require_defined(~np.isfinite(numbers), self.table, rows)
            padded[name] = np.full(len(self.table), np.nan)
            padded[name][rows] = numbers
        return padded


def _refuse_identifier(
    source: Source, n_levels: int, n_rows: int, is_marked: bool
) -> None:
    # C(subject) says that dummies for subjects who were seen twice are wanted.
    if names_rows(n_levels, n_rows) or (
        names_pairs(n_levels, n_rows) and not is_marked
    ):
        term = quote(source.text) if source.code is None else source.text
        raise ValueError(
            f"{source.subject} has {n_levels} different values in {n_rows} rows, so it "
            f"looks like an identifier. Leave it out of the formula ('. - {term}'), "
            f"or make it the index of the data. If it is a number, write I({term})."
        )


def factor_keys(terms: Iterable[Term]) -> list[str]:
    return [
        factor.expr
        for term in terms
        for factor in term.factors
        if factor.eval_method is not Factor.EvalMethod.LITERAL
    ]
