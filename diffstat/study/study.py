"""Variables, groups, covariates and independent units, without their names."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from diffstat._arrays import rows_of
from diffstat._typing import Array, Indices, Mask
from diffstat.study.clusters import Clustered
from diffstat.study.exchange import Exchange, Independent, Paired


@dataclass(frozen=True)
class Study:
    """Variables ``X``, with NaN in absent cells, and each row's ``group``, from 0.

    The covariates ``Z`` have no intercept, and perhaps no columns. Rows that share a
    code in ``units`` are one subject, who has a row in each group; or, if the study is
    ``clustered``, one cluster of any rows. Without units, each row is its own.
    """

    X: Array
    group: Indices
    Z: Array
    units: Indices | None = None
    clustered: bool = False

    @cached_property
    def members(self) -> list[Mask]:
        """The rows of each group. Held-out rows may lack the second."""
        return [self.group == g for g in range(int(self.group.max(initial=1)) + 1)]

    @property
    def y(self) -> Mask:
        """The rows that a two-group estimate adds; the others it subtracts."""
        return self.members[1]

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(int(np.count_nonzero(rows)) for rows in self.members)

    @cached_property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.X.min(initial=0)))

    @cached_property
    def exchange(self) -> Exchange:
        if self.units is None:
            return Independent(self.group, self.Z)
        if self.clustered or len(self.members) > 2:
            return Clustered(self.group, self.Z, self.units)
        return Paired(self.group, self.units)

    def require_units(self, least: int, what: str) -> None:
        if (count := min(self.exchange.sizes)) < least:
            raise ValueError(
                f"{what} needs {least} {self.unit_noun} in each group, not {count}"
            )

    @property
    def unit_noun(self) -> str:
        return "clusters" if self.clustered else "rows"

    def take(self, rows: Mask | Indices) -> Study:
        units = None if self.units is None else self.units[rows]
        X = rows_of(self.X, rows)
        return Study(X, self.group[rows], self.Z[rows], units, self.clustered)

    def between(self, reference: int, other: int) -> Study:
        """The rows of two of the groups."""
        part = self.take(self.members[reference] | self.members[other])
        return replace(part, group=(part.group == other).astype(np.intp))

    def without_covariates(self) -> Study:
        return replace(self, Z=self.Z[:, :0])

    def without_variables(self) -> Study:
        return replace(self, X=self.X[:, :0])

    def contrasts(self) -> tuple[Array, Array]:
        """``X`` and ``Z`` as a regression takes them; see `Exchange.contrasts`."""
        return self.exchange.contrasts(self.X), self.exchange.contrasts(self.Z)
