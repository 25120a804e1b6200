"""Read new rows as a model read its own."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from diffstat._typing import Array
from diffstat._words import listing
from diffstat.models._inputs import aligned, as_frame, as_numbers

if TYPE_CHECKING:
    from diffstat.formula.design import Encoder


@dataclass(frozen=True)
class RowCoder:
    """Turns new rows into the arrays that a classifier takes."""

    columns: list[Hashable]  # all that were given, analysed or not
    analysed: list[int]
    formula: "Encoder | None"
    covariate_columns: list[Hashable]
    covariates: "Encoder | None"

    def encode(self, exog: Any, covariates: Any) -> tuple[Array, Array]:
        coded = None
        if self.formula is not None:
            if not isinstance(exog, pd.DataFrame | dict):
                raise ValueError("a model from a formula predicts from a data frame")
            exog, coded = self.formula.encode(pd.DataFrame(exog))
        table = self._select(exog, self.columns, self.analysed, "exog")
        if self.covariates is not None:
            if covariates is None and not isinstance(exog, pd.DataFrame):
                raise ValueError(
                    f"predict needs the covariates {listing(self.covariate_columns)}"
                )
            names = self.covariate_columns
            given = exog if covariates is None else covariates
            chosen = self._select(given, names, list(range(len(names))), "covariates")
            chosen = aligned(
                chosen, given, table.index, isinstance(exog, pd.DataFrame), "covariates"
            )
            coded = self.covariates.encode(chosen)[0]
        elif covariates is not None:
            raise ValueError("this model takes no covariates apart from exog")
        Z = np.empty((len(table), 0)) if coded is None else as_numbers(coded)
        return as_numbers(table), Z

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
