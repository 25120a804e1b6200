"""Variables, groups, covariates and independent units, without their names."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from diffstat._arrays import rows_of
from diffstat._typing import Array, Indices, Mask
from diffstat.study.exchange import Exchange, Independent, Paired


@dataclass(frozen=True)
class Study:
    """Variables ``X``, with NaN in absent cells, and each row's ``group``, from 0.

    The covariates ``Z`` have no intercept, and perhaps no columns. Rows that share a
    code in ``units`` are one subject; without units, each row is its own.
    """

    X: Array
    group: Indices
    Z: Array
    units: Indices | None = None

    @cached_property
    def members(self) -> list[Mask]:
        """The rows of each group. Held-out rows may lack the second."""
        return [self.group == g for g in range(max(self.group.max(initial=0) + 1, 2))]

    @property
    def y(self) -> Mask:
        """The rows that a two-group estimate adds; the others it subtracts."""
        return self.members[1]

    @property
    def sizes(self) -> tuple[int, int]:
        first, second = (int(np.count_nonzero(rows)) for rows in self.members)
        return first, second

    @cached_property
    def exchange(self) -> Exchange:
        if self.units is None:
            return Independent(self.group, self.Z)
        return Paired(self.group, self.units)

    def take(self, rows: Mask | Indices) -> "Study":
        units = None if self.units is None else self.units[rows]
        return Study(rows_of(self.X, rows), self.group[rows], self.Z[rows], units)

    def without_covariates(self) -> "Study":
        return replace(self, Z=self.Z[:, :0])

    def contrasts(self) -> tuple[Array, Array]:
        """``X`` and ``Z`` as independent rows; see `Exchange.contrasts`."""
        return self.exchange.contrasts(self.X), self.exchange.contrasts(self.Z)
