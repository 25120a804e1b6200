"""Read new rows as a model read its own."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from diffstat._typing import Array
from diffstat._words import listing
from diffstat.columns.frames import to_pandas
from diffstat.inputs.tables import aligned, as_frame, as_numbers
from diffstat.study.normalization import Normalizer

if TYPE_CHECKING:
    from diffstat.formula.design import Encoder


@dataclass(frozen=True)
class RowCoder:
    """Turns new rows into the arrays that a classifier takes."""

    columns: list[Hashable]  # all that were given, analysed or not
    analysed: list[int]
    formula: Encoder | None
    covariate_columns: list[Hashable]
    covariates: Encoder | None
    normalizer: Normalizer | None = field(default=None, metadata={"optional": True})

    def encode(self, exog: Any, covariates: Any) -> tuple[Array, Array]:
        coded, labelled = None, isinstance(exog, pd.DataFrame)
        exog = self._by_name(exog, self.columns)
        if self.formula is not None:
            if not isinstance(exog, pd.DataFrame | dict):
                raise ValueError("a model from a formula predicts from a data frame")
            exog, coded = self.formula.encode(pd.DataFrame(exog))
        read = self.normalizer.columns if self.normalizer else self.analysed
        table = self._select(exog, self.columns, read, "exog")
        if self.covariates is not None:
            if covariates is None and not isinstance(exog, pd.DataFrame):
                raise ValueError(
                    f"predict needs the covariates {listing(self.covariate_columns)}"
                )
            names = self.covariate_columns
            given = exog if covariates is None else self._by_name(covariates, names)
            chosen = self._select(given, names, list(range(len(names))), "covariates")
            chosen = aligned(chosen, covariates, table.index, labelled, "covariates")
            coded = self.covariates.encode(chosen)[0]
        elif covariates is not None:
            raise ValueError("this model takes no covariates apart from exog")
        Z = np.empty((len(table), 0)) if coded is None else as_numbers(coded)
        X = as_numbers(table)
        if self.normalizer:
            X = self.normalizer(X)
            if len(unread := table.index[np.flatnonzero(np.isnan(X).all(axis=1))]):
                raise ValueError(
                    f"row {listing(unread)} cannot be normalised: it has too few "
                    "counts, or a missing or negative one"
                )
            X = X[:, np.searchsorted(read, self.analysed)]
        return X, Z

    def _by_name(self, values: Any, columns: list[Hashable]) -> Any:
        """What has names of its own, as a data frame; a Series may be one row."""
        values = to_pandas(values)
        if isinstance(values, dict) and not any(map(np.ndim, values.values())):
            return pd.DataFrame([values])
        if not isinstance(values, pd.Series):
            return values
        labels = values.index
        # A model of arrays has no names to match, and positions are no names.
        unnamed = all(re.fullmatch(r"[xz]\d+", str(name)) for name in columns)
        foreign = labels.dtype.kind == "O" and len(columns) > 1 and not unnamed
        is_row = foreign or (values.name not in columns and labels.isin(columns).any())
        if is_row or (self.formula is not None and labels.dtype.kind == "O"):
            return values.to_frame().T.infer_objects()
        return values

    @staticmethod
    def _select(
        values: Any, columns: list[Hashable], used: list[int], name: str
    ) -> pd.DataFrame:
        """The columns in use: by name from a data frame, by position from an array."""
        wanted = pd.Index([columns[j] for j in used], tupleize_cols=False)
        if isinstance(values, pd.DataFrame | dict):
            frame = as_frame(values, name, "x")
            if len(absent := wanted.difference(frame.columns, sort=False)):
                raise ValueError(f"{name} lacks the columns {listing(absent)}")
            return frame[wanted]
        one_row = np.ndim(values) == 1 and len(columns) > 1
        frame = as_frame(np.asarray(values)[None] if one_row else values, name, "x")
        if frame.shape[1] != len(columns):
            raise ValueError(f"{name} has {frame.shape[1]} columns, not {len(columns)}")
        return frame.iloc[:, used].set_axis(wanted, axis=1)
