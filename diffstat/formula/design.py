"""Turn a formula and a data frame into labels, variables and covariates."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from diffstat.columns.covariates import as_categories, independent_values
from diffstat.formula._formulaic import Tree
from diffstat.formula._parsing import Side, parse
from diffstat.formula._table import DataView
from diffstat.formula.recipe import LiveFactor, Recipe


@dataclass(frozen=True, eq=False)
class Encoder:
    """Builds the columns of a design for new rows.

    It keeps the category levels and the state of transforms, but no data. Get one
    from :attr:`Design.encoder`.
    """

    terms: Recipe
    after_bar: Recipe | None

    def portable(self) -> Encoder:
        """Return an equivalent made of plain values, which can be saved.

        If any term needs the caller's code, it takes columns that are already coded.
        """
        sides = [side for side in (self.terms, self.after_bar) if side]
        if not any(isinstance(f, LiveFactor) for side in sides for f in side.factors):
            return self
        variables, *covariates = (Recipe(s.names, [], [], precoded=True) for s in sides)
        return Encoder(variables, covariates[0] if covariates else None)

    def encode(
        self, new_data: pd.DataFrame
    ) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """Encode new rows as the original rows were encoded.

        Parameters
        ----------
        new_data : pandas.DataFrame
            The columns that the right side of the formula uses, in any order.

        Returns
        -------
        exog : pandas.DataFrame
            The columns of :attr:`Design.exog`, with the index of `new_data`.
        covariates : pandas.DataFrame or None
            The columns of :attr:`Design.covariates`.

        Raises
        ------
        ValueError
            If a column is absent, or has a value that the original could not have
            had: a new level, or text in place of a number.
        """
        table = DataView(new_data)
        exog = self.terms.encode(table)
        if self.after_bar is None:
            return exog, None
        covariates = self.after_bar.encode(table)
        return exog, covariates if covariates.shape[1] else None


@dataclass(frozen=True, eq=False)
class Design:
    """The inputs of a model, with one row for each row of the data.

    Attributes
    ----------
    endog : pandas.Series
        The labels as they are in the data, or the values of the left side if that
        is an expression.
    exog : pandas.DataFrame
        The variables as floats, without an intercept. Categories are coded as if
        there were one.
    covariates : pandas.DataFrame or None
        The same for the terms after ``|``; None if they give no column.
    adjusted_for : dict
        Each of those terms, with whether it was taken as categories or as a slope, and
        its number of columns.
    encoder : Encoder
        Builds `exog` and `covariates` for new rows.
    """

    endog: pd.Series[Any]
    exog: pd.DataFrame
    covariates: pd.DataFrame | None
    adjusted_for: dict[str, int]
    encoder: Encoder


def build_design(
    formula: str,
    data: pd.DataFrame,
    *,
    exclude: Collection[Hashable] = (),
    context: Mapping[str, Any] | None = None,
    units: pd.Series[Any] | None = None,
) -> Design:
    """Evaluate ``label ~ variables | covariates`` on a data frame.

    No row is dropped. A missing cell gives NaN in its row of the columns derived
    from it, and transforms such as ``scale(x)`` learn from the other rows.

    Parameters
    ----------
    formula : str
        A formula in formulaic's syntax, in which ``.`` is every column that has no
        other role. Formulas are run as Python code, so use only those you trust.
    data : pandas.DataFrame
        One row for each observation. It is not modified.
    exclude : collection, optional
        Columns that ``.`` leaves out. The formula may still name them.
    context : mapping, optional
        Functions and values that the formula may use, beside formulaic's transforms
        and ``np``. An array with one value for each row counts as a column, which
        new data must then supply.
    units : pandas.Series, optional
        Each row's subject or cluster. Their number limits how many whole values of a
        covariate are taken as categories.

    Returns
    -------
    Design

    Raises
    ------
    ValueError
        If the formula is malformed or ambiguous, or does not suit the data.

    Examples
    --------
    >>> data = pd.DataFrame({"group": ["a", "b"], "x": [1, 2], "age": [30, 40]})
    >>> design = build_design("group ~ . | age", data)
    >>> list(design.exog), list(design.covariates)
    (['x'], ['age'])
    """
    if not isinstance(formula, str):
        raise ValueError(f"The formula must be a string, not {type(formula).__name__}.")
    context = context or {}
    table = DataView(data)
    if not len(table):
        raise ValueError("The data have no rows.")
    vectors = _row_vectors(formula, table, context)
    if vectors:
        table = DataView(pd.concat([data, pd.DataFrame(vectors, data.index)], axis=1))

    left, right, after_bar = parse(formula, table, context)
    endog = left.as_labels(table)
    label_columns = left.named_columns()
    named = _named_columns(label_columns, right, after_bar)
    taken = {*label_columns, *named, *vectors, *map(str, exclude)}
    available = [name for name in table.names if name not in taken]
    if after_bar:
        plain = {*after_bar.named_columns(), *(available if after_bar.has_dot else [])}
        plain -= after_bar.expression_inputs().keys()  # I(dose) asks for a slope
        table = DataView(_with_categories(table.data, plain, units))
    variables = right.as_part(table, available)
    adjusters = after_bar.as_part(table, available) if after_bar else None

    encoder = Encoder(variables.recipe, adjusters.recipe if adjusters else None)
    exog = variables.coded
    covariates = adjusters.coded if adjusters and adjusters.coded.shape[1] else None
    if not exog.shape[1]:
        raise ValueError(
            f"The formula {formula!r} leaves no variables to compare. Name columns "
            "after the '~', or write '.' for all that have no other role."
        )
    _require_unique_names(exog, covariates)
    terms = adjusters.describe() if adjusters else {}
    return Design(endog, exog, covariates, terms, encoder)


def check_formula(formula: str, data: pd.DataFrame) -> None:
    """Refuse a formula that could run anything but the listed transforms.

    Parameters
    ----------
    formula : str
        It is parsed as `build_design` parses it with no context, but not evaluated.
    data : pandas.DataFrame
        Its column names decide which words of the formula are columns.

    Raises
    ------
    ValueError
        With the list of transforms; or if the formula is malformed.
    """
    parse(formula, DataView(data), {}, restricted=True)


def code_columns(
    data: pd.DataFrame, units: pd.Series[Any] | None = None
) -> tuple[pd.DataFrame, dict[str, int], Encoder]:
    """Code every column as a covariate; also say how, and give new rows' encoder."""
    names = list(map(str, data.columns))
    table = DataView(_with_categories(data, set(names), units))
    part = Side(Tree.of_dot(), {}).as_part(table, names)
    _require_unique_names(part.coded, None)
    return part.coded, part.describe(), Encoder(part.recipe, None)


def _with_categories(
    data: pd.DataFrame, covariates: Collection[str], units: pd.Series[Any] | None
) -> pd.DataFrame:
    """Make categories of the covariates that may be codes, such as batches 1, 2 and 3.

    Adjusting for codes as numbers would leave most of their effect in place.
    """
    data = data.copy(deep=False)
    for place, label in enumerate(data.columns.tolist()):
        if str(label) in covariates:
            column = data.iloc[:, place]
            categories = as_categories(column, independent_values(column, units))
            if categories is not None:
                data.isetitem(place, categories)
    return data


def _row_vectors(
    formula: str, table: DataView, context: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the caller's arrays that the formula uses as if they were columns."""
    vectors = {}
    # Quoted text, attributes, functions and keyword arguments are not variables.
    for name in re.findall(r"""(?<![.'"])\b\w+\b(?!['"(]|=[^=])""", formula):
        value = context.get(name)
        is_array = isinstance(value, np.ndarray | pd.Series | pd.Categorical)
        if name in table or not is_array or np.shape(value) != (len(table),):  # type: ignore[arg-type]
            continue
        if isinstance(value, pd.Series) and not value.index.equals(table.data.index):
            raise ValueError(
                f"The Series {name!r} has a different index from the data."
            )
        vectors[name] = value
    return vectors


def _named_columns(labels: list[str], right: Side, after_bar: Side | None) -> list[str]:
    """Check that no column has two roles, and return those that `.` must leave."""
    variables = right.named_columns()
    covariates = after_bar.named_columns() if after_bar else []
    for name in labels:
        if name in variables or name in covariates:
            raise ValueError(
                f"Column {name!r} gives the labels, so it cannot also be on the right "
                "side of the formula."
            )
    written = set(variables)
    for name in covariates:
        if name in written:
            raise ValueError(
                f"Column {name!r} is named both as a variable and as a covariate. "
                "Keep it on one side of the '|'."
            )
    if after_bar is None or not after_bar.has_dot:
        return covariates
    if right.has_dot:
        raise ValueError("The formula can have '.' on only one side of the '|'.")
    return variables


def _require_unique_names(exog: pd.DataFrame, covariates: pd.DataFrame | None) -> None:
    names = exog.columns
    if covariates is not None:
        names = names.append(covariates.columns)
    if not names.is_unique:
        raise ValueError(
            f"Two terms of the formula give a column named "
            f"{names[names.duplicated()][0]!r}. Rename that column of the data."
        )
