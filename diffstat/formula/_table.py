"""Find the columns of a data frame by name, and read them as numbers or levels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from diffstat._typing import Array, Indices, Mask
from diffstat._words import nearest
from diffstat.columns.numbers import parse_numbers

Kind = Literal["number", "other"] | pd.CategoricalDtype

NUMBER_KINDS = "biuf"
_LEVEL_TYPES = {"string", "bytes", "mixed", "mixed-integer", "interval"}


class DataView:
    """A read-only view of a data frame, with every column name as a string."""

    def __init__(self, data: pd.DataFrame) -> None:
        if not isinstance(data, pd.DataFrame):
            raise ValueError(
                f"The data must be a pandas DataFrame, not {type(data).__name__}."
            )
        self.data = data
        self._dtypes = data.dtypes.tolist()
        self.names = [str(label) for label in data.columns.tolist()]
        self._positions = {name: i for i, name in enumerate(self.names)}
        self._repeated = {name for name, n in Counter(self.names).items() if n > 1}

    def __contains__(self, name: str) -> bool:
        return name in self._positions

    def __len__(self) -> int:
        return len(self.data)

    def require(self, name: str) -> None:
        """Refuse a name that no column has, and suggest the nearest."""
        if name not in self._positions:
            near = nearest(name, self.names)
            hint = f" Did you mean {quote(near, always=True)}?" if near else ""
            raise ValueError(f"The data have no column {name!r}.{hint}")

    def position(self, name: str) -> int:
        """Return the position of the one column called `name`."""
        self.require(name)
        if name in self._repeated:
            raise ValueError(
                f"More than one column is named {name!r}. Rename or remove the copies."
            )
        return self._positions[name]

    def column(self, name: str) -> pd.Series[Any]:
        """Return a column unchanged."""
        return self.data.iloc[:, self.position(name)]

    def present(self, name: str) -> Mask:
        """Tell which cells of a column are not missing."""
        column = self.column(name)
        if column.dtype.kind == "f":  # Arrow's floats can hold NaN as well as null.
            return ~np.isnan(column.to_numpy(np.float64, na_value=np.nan))
        return column.notna().to_numpy()

    def row(self, position: int) -> str:
        """Describe a row for an error message."""
        label = self.data.index[[position]].tolist()[0]
        if self.data.index.is_unique:
            return f"row {label!r}"
        return f"row {label!r} (position {position})"

    def numeric(self, names: Sequence[str]) -> set[str]:
        """Return those of `names` that hold only numbers, whatever their dtype."""
        dtypes = {name: self._dtypes[self._positions[name]] for name in names}
        found = {name for name in names if dtypes[name].kind in NUMBER_KINDS}
        text = [name for name in names if name not in found and is_text(dtypes[name])]
        if text:
            block = self.data.take([self._positions[name] for name in text], axis=1)
            for name, cells in zip(text, block.to_numpy(object).T, strict=True):
                if not parse_numbers(cells)[1].any():
                    found.add(name)
        return found

    def numbers(self, names: Sequence[str | None]) -> Array:
        """Return columns as a new float matrix, with NaN in the missing cells.

        Where a name is None, the column is left for the caller to fill.
        """
        matrix = np.empty((len(self), len(names)), order="F")
        found = {j: self.position(n) for j, n in enumerate(names) if n is not None}
        places = list(found)
        # A few million cells at a time, as pandas makes a copy of its own.
        step = 2**21 // max(len(self), 1) + 1
        for part in (places[k : k + step] for k in range(0, len(places), step)):
            positions = [found[j] for j in part]
            block = self.data.take(positions, axis=1)
            if all(self._dtypes[i].kind in NUMBER_KINDS for i in positions):
                matrix[:, part] = block.to_numpy(np.float64, na_value=np.nan)
                continue
            for j, cells in zip(part, block.to_numpy(object).T, strict=True):
                matrix[:, j] = self._require_numbers(self.names[found[j]], cells)
        return matrix

    def kind(self, name: str) -> Kind:
        """Decide how to read a column, refusing numbers with stray words in them."""
        dtype = self._dtypes[self.position(name)]
        if isinstance(dtype, pd.CategoricalDtype):
            return dtype
        if not is_text(dtype):
            return "number" if dtype.kind in NUMBER_KINDS else "other"
        cells = self.column(name).to_numpy(object)
        words = parse_numbers(cells)[1]
        if not words.any():
            return "number"
        if 2 * words.sum() < pd.notna(cells).sum():
            first = int(words.argmax())
            raise ValueError(
                f"Column {name!r} is mostly numbers but has {cells[first]!r} in "
                f"{self.row(first)}. Correct that cell or mark it as missing; if the "
                f"values are categories, write C({quote(name)})."
            )
        return "other"

    def read(self, name: str, kind: Kind, rows: Indices) -> pd.Series[Any]:
        """Return a column as `kind`, at `rows`, none of which may be missing."""
        column = self.column(name)
        if isinstance(kind, pd.CategoricalDtype):
            self.require_levels(f"Column {name!r}", column.iloc[rows], rows, kind)
            return pd.Series(column.iloc[rows].to_numpy(), dtype=kind)
        if column.dtype.kind in NUMBER_KINDS:
            values = column.iloc[rows].to_numpy()
        elif kind == "number":
            values = self._require_numbers(name, column.to_numpy(object))[rows]
        else:
            present = column.iloc[rows].reset_index(drop=True)
            return present.astype(object) if is_text(column.dtype) else present
        if values.dtype.kind in "iu" and values.dtype.itemsize < 8:
            values = values.astype(np.int64)  # Squaring an int8 would wrap around.
        if values.dtype.kind == "f" and np.isinf(values).any():
            row = self.row(rows[np.isinf(values).argmax()])
            raise ValueError(f"Column {name!r} is infinite in {row}.")
        return pd.Series(values)

    def require_levels(
        self,
        subject: str,
        values: pd.Series[Any],
        rows: Indices,
        dtype: pd.CategoricalDtype,
    ) -> None:
        """Refuse `values`, found at `rows`, that are not categories of `dtype`."""
        unseen = ~values.astype(object).isin(dtype.categories).to_numpy()
        if unseen.any():
            first = int(unseen.argmax())
            levels = dtype.categories.tolist()
            is_number = dtype.categories.dtype.kind == "i" and "(" not in subject
            known = ", ".join(map(repr, levels[:10])) + ", ..." * (len(levels) > 10)
            advice = " For a slope, write the covariate inside I()." * is_number
            raise ValueError(
                f"{subject} has the unknown level {values.tolist()[first]!r} in "
                f"{self.row(rows[first])}. The known levels are {known}.{advice}"
            )

    def _require_numbers(self, name: str, cells: NDArray[Any]) -> NDArray[Any]:
        numbers, words = parse_numbers(cells)
        if words.any():
            first = int(words.argmax())
            raise ValueError(
                f"Column {name!r} must hold numbers but has {cells[first]!r} in "
                f"{self.row(first)}."
            )
        return numbers


def quote(name: str, *, always: bool = False) -> str:
    """Show a name the way it is written in a formula; for messages only."""
    if not name.isprintable():
        return repr(name)
    if name.isidentifier():
        return repr(name) if always else name
    return f"`{name}`"


def require_categories(subject: str, values: pd.Series[Any]) -> None:
    """Refuse values that are neither numbers nor usable as levels, such as dates."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return
    found = infer_dtype(values)
    if found not in _LEVEL_TYPES:
        raise ValueError(
            f"{subject} holds {found} values, which are neither real numbers nor "
            "categories. Convert them, or leave them out of the formula."
        )


def is_text(dtype: Any) -> bool:
    return dtype.kind in "OSU" and not isinstance(dtype, pd.CategoricalDtype)
