"""What the results of every kind of fit share."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit

from diffstat._typing import Array
from diffstat.columns.frames import annotated_frame, is_anndata
from diffstat.record.fit import Fit
from diffstat.record.layout import Layout
from diffstat.results.diagnostics import Diagnostics, Planning
from diffstat.results.showing import Showing

if TYPE_CHECKING:
    from statsmodels.iolib.summary import Summary


class NeedsTwoGroupsError(ValueError, AttributeError):
    """It is an ``AttributeError`` too, so that ``hasattr`` can ask."""


class Named:
    """The names that statsmodels' ``summary_col`` asks of a model."""

    layout: Layout

    @property
    def endog_names(self) -> str:
        """The name of the label column."""
        return self.layout.label_name

    @property
    def exog_names(self) -> list[str]:
        """One name for each parameter."""
        return self.layout.names(np.arange(self.layout.count))


class Results(Showing, Planning):
    """A fitted difference: the other group minus the reference.

    Attributes
    ----------
    model : DiffModel
    record : Fit
        The frozen record from which all else is made.
    method : str
    nobs : int
        Rows analysed, in all groups together.
    penalty : float
        The ``alpha`` used; zero if there was none, one if it was given per term.
    converged : bool
    seed : int or None
        The ``rng`` of the fit, if that was a number.
    """

    def __init__(self, model: Named, record: Fit) -> None:
        self.model, self.record = model, record
        self.method, self.seed = record.method, record.seed
        self.nobs, self.penalty = sum(record.layout.sizes), record.estimate.penalty
        self.converged = bool(record.estimate.converged)

    def __repr__(self) -> str:
        found, layout = len(self.record.selected), self.record.layout
        total = f"{layout.count:,} {layout.estimand.subject}s"
        return f"<{layout.estimand.title}: {found:,} of {total}; see summary()>"

    def _require_two_groups(self, what: str) -> None:
        if self.record.is_screen:
            first, second, *_ = self.record.layout.levels
            raise NeedsTwoGroupsError(
                f"{what} needs two groups. Pick them with contrast, as in "
                f"results.contrast({first!r}, {second!r})."
            )

    def _series(self, values: Array, name: str, copy: bool = True) -> pd.Series[float]:
        return pd.Series(values, self.record.layout.index, name=name, copy=copy)

    @cached_property
    def params(self) -> pd.Series[float]:
        """The estimates, by variable or by pair of variables."""
        params = self.record.params()
        return self._series(params, "estimate", params is self.record.estimate.params)

    @cached_property
    def support(self) -> pd.Index[Any]:
        """The part of the index of `params` that is reported as different."""
        return self.record.layout.labels(self.record.selected)

    @cached_property
    def presence(self) -> pd.DataFrame:
        """Variables that a group wholly lacks, with each group's number of values."""
        layout = self.record.layout
        names = [own.variable for own in layout.presence]
        return pd.DataFrame(
            [own.counts for own in layout.presence],
            pd.Index(names, name="variable", tupleize_cols=False),
            pd.Index(layout.levels, tupleize_cols=False),
        )

    @cached_property
    def difference(self) -> pd.DataFrame:
        """For networks, the estimates on the support as a symmetric p x p table."""
        fit, estimate = self.record, self.record.estimate
        if not fit.layout.estimand.on_edges:
            raise AttributeError("only a network has a difference matrix; see params")
        self._require_two_groups("difference")
        p = len(fit.layout.variables)
        diagonal = np.zeros(p) if estimate.diagonal is None else estimate.diagonal
        edges = fit.layout.variables_of(fit.selected)
        return self._symmetric(diagonal, edges, fit.params(fit.selected))

    @cached_property
    def networks(self) -> dict[Any, pd.DataFrame]:
        """Each group's network as a p x p table, by label, if the method gives it."""
        layout, estimate = self.record.layout, self.record.estimate
        if (diagonals := estimate.classifier.precision_diagonals()) is None:
            raise AttributeError(f"method {self.method!r} estimates no networks")
        if layout.estimand.units == "none":
            diagonals = np.ones(diagonals.shape)
        if estimate.places is None:
            edges: Any = ~np.tri(len(layout.variables), dtype=bool)
        else:
            edges = layout.variables_of(estimate.places)
        return {
            level: self._symmetric(diagonals[g], edges, estimate.values[g])
            for g, level in enumerate(layout.levels)
        }

    def _symmetric(self, diagonal: Array, edges: Any, values: Array) -> pd.DataFrame:
        matrix, names = np.diag(diagonal), self.record.layout.columns
        matrix[edges] = matrix.T[edges] = values
        return pd.DataFrame(matrix, names, names, copy=False)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Was there enough data? The theory's quantities, and numbers to plan with."""
        rate, theory, _ = self.record.adequacy
        return Diagnostics(rate, theory, self.record)

    def predict(self, exog: Any = None, covariates: Any = None) -> Any:
        """The probability that each row belongs to the non-reference group.

        Parameters
        ----------
        exog : array_like or pandas.DataFrame, optional
            New rows, with the model's columns; by default the rows that were analysed.
        covariates : array_like or pandas.DataFrame, optional
            Their covariates, unless ``exog`` is a data frame that holds them.

        Returns
        -------
        pandas.Series or ndarray
            An array for an array. It is NaN where a value that is needed is missing.
        """
        self._require_two_groups("predict")
        coder, rows = self.record.coder, self.record.rows
        if coder is None:
            raise ValueError("prediction needs the rows, not only their covariances")
        log_odds = self.record.estimate.classifier.log_odds
        if exog is not None:
            exog = annotated_frame(exog) if is_anndata(exog) else exog
            chance = expit(log_odds(*coder.encode(exog, covariates)))
            labelled = isinstance(exog, pd.DataFrame)
            return pd.Series(chance, exog.index) if labelled else chance
        if rows is None:
            raise ValueError("a saved file holds no rows, so give predict some")
        return pd.Series(expit(log_odds(rows.study.X, rows.study.Z)), rows.labels)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the results, without the rows, to one file that `diffstat.load` reads.

        Parameters
        ----------
        path : str or path-like
            A file of that name is replaced only once the new one is whole.
        """
        from diffstat.storage.archive import write

        write(self.record, path)

    def summary_frame(self) -> pd.DataFrame:
        """Every parameter, in the order of `params`.

        Returns
        -------
        pandas.DataFrame
            ``estimate``; after `fit`, ``std_err``, ``ci_lower``, ``ci_upper`` (95%),
            ``statistic``, ``pvalue`` and ``qvalue``; each group's own value, as
            ``value_<label>``; and ``selected``, which marks the support. With three or
            more groups there are no errors or intervals.
        """
        selected = np.zeros(self.record.layout.count, bool)
        selected[self.record.selected] = True
        # Copied column by column, or pandas would copy all of them twice to stack them.
        columns = {name: v.copy() for name, v in self.record.table().items()}
        return pd.DataFrame(
            {**columns, "selected": selected}, self.record.layout.index, copy=False
        )

    def summary(self, max_rows: int | None = 20) -> Summary:
        """The analysis on one page: a header, the support and diagnostics.

        Parameters
        ----------
        max_rows : int or None
            How much of the support to show, strongest first; None shows all.

        Returns
        -------
        statsmodels.iolib.summary.Summary
            Print it, or call ``as_html``, ``as_latex`` or ``as_csv``.
        """
        from diffstat.report.summary import summarise

        return summarise(self.record, max_rows)
