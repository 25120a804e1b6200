"""Learn a formula's `Recipe` from the fitted rows: its levels, contrasts and scales."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from diffstat.columns.identifiers import names_pairs, names_rows
from diffstat.formula import _formulaic, recipe
from diffstat.formula._formulaic import COLUMN, Coded, Contrasts, keys_of
from diffstat.formula._sources import Evaluated, FactorSource, as_value_error
from diffstat.formula._table import NUMBER_KINDS, DataView, quote, require_categories
from diffstat.formula.recipe import Factor, Input, Learnt, LiveFactor, Product, Recipe


@dataclass(frozen=True)
class Part:
    """The terms on one side of `|`, and their columns for the fitted rows."""

    recipe: Recipe
    coded: pd.DataFrame
    # Each term's texts (several for a run of copies), their width, and any levels.
    terms: list[tuple[list[str], int, list[Any] | None]]

    def describe(self) -> dict[str, int]:
        """Say how each term was taken, as categories or as a slope; with its width."""
        found: dict[str, int] = {}
        place = 0
        terms = [(text, n, levels) for texts, n, levels in self.terms for text in texts]
        for text, width, levels in terms:
            how = "slope" if width == 1 else f"{width} columns"
            if levels is not None:
                how = f"{len(levels)} categories"
            elif width == 1 and self.coded.iloc[:, place].nunique() == 2:
                how = "2 categories"
            found |= {f"{text} ({how})": width} if width else {}
            place += width
        return found


def learn(
    terms: Sequence[Any],
    written: Mapping[str, FactorSource],
    runs: Mapping[str, list[str]],
    table: DataView,
) -> Part:
    """A term that is a key of `runs` stands for those columns, which are copied."""
    keys = [keys_of(term, constants=True) for term in terms]
    # formulaic codes the levels in x:g according to whether it also sees x.
    interacting = {key for term in keys if len(term) > 1 for key in term}
    copies = [None if key in interacting else runs.get(key) for key, *_ in keys]
    coded = [term for term, run in zip(terms, copies, strict=True) if not run]
    sources = {
        key: written.get(key) or FactorSource.of_column(key.removeprefix(COLUMN))
        for term in coded
        for key in keys_of(term)
    }
    factors = _Factors(sources, table)
    structures = factors.contrasts.products(coded)

    names: list[str] = []
    products: list[Product] = []
    described: list[tuple[list[str], int, list[Any] | None]] = []
    for term, run in zip(terms, copies, strict=True):
        if run:
            names += run
            described.append((run, 1, None))
            continue
        start = len(names)
        for multiplier, members in next(structures):
            # The first factor's columns vary fastest.
            for chosen in product(*reversed(list(map(factors.columns, members)))):
                labels, parts = zip(*reversed(chosen), strict=True)
                products.append(Product(len(names), multiplier, list(parts)))
                names.append(":".join(labels))
        key = ":".join(keys_of(term))
        levels = factors.contrasts.levels(key)
        described.append(([key.replace(COLUMN, "")], len(names) - start, levels))
    learnt = Recipe(names, factors.found, products)
    return Part(learnt, learnt.encode(table, factors.known), described)


class _Factors:
    """Evaluates each source on the rows where it is known, and records its codings.

    Given the other rows, formulaic would code a missing level as the reference level,
    and let one NaN spread through a centred column.
    """

    def __init__(self, sources: Mapping[str, FactorSource], table: DataView) -> None:
        self.sources = sources
        self.found: list[Factor] = []
        self.known: list[Evaluated] = []  # For each of those.
        self._columns: dict[Coded, list[tuple[str, tuple[int, int]]]] = {}
        self._evaluated = {key: _evaluate(s, table) for key, s in sources.items()}
        values = {key: found for key, (_, found) in self._evaluated.items()}
        self.contrasts = Contrasts(values)
        for key, evaluated in values.items():
            plain = _formulaic.unwrapped(evaluated)
            if isinstance(getattr(plain, "dtype", None), pd.CategoricalDtype):
                # Levels that no row has would give empty or collinear columns.
                used = pd.Series(plain).cat.remove_unused_categories()
                self.contrasts.fix_levels(key, used.cat.categories.tolist())

    def columns(self, coded: Coded) -> list[tuple[str, tuple[int, int]]]:
        """Return each column's name, and its place as a `Product` has it."""
        if coded not in self._columns:
            source = self.sources[coded[0]]
            with as_value_error(f"encode {source.text!r}"):
                columns = self.contrasts.columns(*coded)
            if any(c.dtype.kind not in NUMBER_KINDS for c in columns.values()):
                raise ValueError(f"{source.subject} does not give real numbers.")
            k = len(self.found)
            self.found.append(self._factor(coded, len(columns)))
            self.known.append(self._evaluated[coded[0]])
            self._columns[coded] = [(name, (k, j)) for j, name in enumerate(columns)]
        return self._columns[coded]

    def _factor(self, coded: Coded, width: int) -> Factor:
        source, levels = self.sources[coded[0]], self.contrasts.levels(coded[0])
        coding = None
        if levels is not None:
            coding = (
                self.contrasts.coding(*coded) if width else np.empty((len(levels), 0))
            )
        states = source.state.values() if source.is_listed else []
        learnt = list(map(_formulaic.plain_state, states))
        if not source.is_listed or None in learnt:
            return LiveFactor(
                source.text, source.code, [], [], width, levels, coding,
                source, self.contrasts.repeater(*coded),
            )  # fmt: skip
        inputs = [
            Input.of(symbol, column, source.kinds[symbol])
            for symbol, (column, _) in source.inputs.items()
        ]
        records = [_record(state) for state in learnt if state]
        return Factor(source.text, source.code, inputs, records, width, levels, coding)


def _record(state: dict[str, Any]) -> Learnt:
    if "knots" in state:
        return recipe.Spline(**state)
    return recipe.Scaling(**state) if "center" in state else recipe.Polynomial(**state)


def _evaluate(source: FactorSource, table: DataView) -> Evaluated:
    """Evaluate a source, which fixes its state; mark and check any categories."""
    rows, values = source.on_complete_rows(table)
    if not len(rows):
        raise ValueError(f"{source.subject} is missing in every row.")
    is_marked = _formulaic.is_marked(values)
    if not is_marked and (
        not isinstance(values, pd.Series) or values.dtype.kind in NUMBER_KINDS
    ):
        return rows, values
    with as_value_error(f"encode {source.text!r}"):
        levels = pd.Series(_formulaic.unwrapped(values))
        n_levels = levels.nunique()
    source.require_defined(levels.isna().to_numpy(), table, rows)
    if not is_marked:
        require_categories(source.subject, levels)
    _refuse_identifier(source, n_levels, len(rows), is_marked)
    return rows, values if is_marked else _formulaic.marked(values)


def _refuse_identifier(
    source: FactorSource, n_levels: int, n_rows: int, is_marked: bool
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
