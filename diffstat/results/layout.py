"""The labels of an analysis: what its variables, groups and parameters are called."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from diffstat._typing import Indices
from diffstat.estimators.triangle import pair_of


@dataclass(frozen=True)
class Layout:
    """Everything that a summary says about the data, without the data."""

    title: str
    estimand: str  # what one parameter is
    value_name: str  # what each group's own value is
    pairwise: bool
    label_name: str
    levels: tuple[Any, Any]  # the reference first
    sizes: tuple[int, int]
    dropped: tuple[int, int]
    variables: list[Hashable]
    covariates: list[str]  # each term, and how it was taken
    paired: bool
    notes: list[str]  # with their lists in full

    @property
    def count(self) -> int:
        """The number of parameters."""
        p = len(self.variables)
        return p * (p - 1) // 2 if self.pairwise else p

    @property
    def unit(self) -> str:
        return "pair" if self.pairwise else "variable"

    @cached_property
    def columns(self) -> "pd.Index[Any]":
        return pd.Index(self.variables, tupleize_cols=False)

    @cached_property
    def index(self) -> "pd.Index[Any]":
        p = len(self.variables)
        if not self.pairwise:
            return self.labels(np.arange(p))
        # Built in the narrow integers that pandas keeps: wide ones can take gigabytes.
        every = np.arange(p, dtype=np.min_scalar_type(-p - 1))
        second = np.concatenate([every[k + 1 :] for k in range(p)])
        return self._pairs((np.repeat(every, every[::-1]), second))

    def labels(self, places: Indices) -> "pd.Index[Any]":
        """The labels of some parameters, without building those of all."""
        if not self.pairwise:
            return self.columns[places].rename("variable")
        return self._pairs(pair_of(places, len(self.variables)))

    def _pairs(self, codes: Any) -> pd.MultiIndex:
        levels: Any = [self.columns, self.columns]
        return pd.MultiIndex(
            levels,
            codes,
            names=["var1", "var2"],
            verify_integrity=False,
        )

    def names(self, places: Indices) -> list[str]:
        """Those labels as text."""
        labels = self.labels(places)
        return (
            [f"{a} -- {b}" for a, b in labels]
            if self.pairwise
            else list(map(str, labels))
        )
