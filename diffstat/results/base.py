"""What the results of every kind of fit share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd
from scipy.special import expit

from diffstat._typing import Array, Indices
from diffstat.diagnostics.plug_in import assess
from diffstat.diagnostics.power import Plan
from diffstat.diagnostics.rates import sample_rate
from diffstat.estimators.base import Estimate, Estimator
from diffstat.estimators.classifiers import QuadraticClassifier
from diffstat.estimators.triangle import pair_of
from diffstat.inference.record import Inference
from diffstat.resampling import one_blas_thread
from diffstat.results.diagnostics import Diagnostics
from diffstat.results.layout import Layout
from diffstat.results.showing import Showing
from diffstat.study import Study

if TYPE_CHECKING:
    from statsmodels.iolib.summary import Summary


class Fitted(Protocol):
    """What results need of their model."""

    layout: Layout
    study: Study
    row_labels: "pd.Index[Any]"
    coder: Any
    set_aside: dict[Hashable, str]

    def _plan(
        self, estimate: Estimate, inference: Inference | None, fdr: float
    ) -> Plan: ...


@dataclass(frozen=True)
class Provenance:
    """What it takes to repeat a fit. A saved file cannot keep ``rebuild``."""

    seed: int | None = None
    settings: tuple[tuple[str, Any], ...] = ()  # options that no attribute shows
    rebuild: Callable[[], Estimator] | None = None  # to solve at other penalties


class Results(Showing, ABC):
    """A fitted difference: the other group minus the reference.

    Attributes
    ----------
    model : DiffModel
    method : str
    nobs : int
        Rows analysed, in both groups together.
    penalty : float
        The ``alpha`` used; zero if there was none, one if it was given per term.
    converged : bool
    seed : int or None
        The ``rng`` of the fit, if that was a number.
    """

    _inference: Inference | None = None

    def __init__(
        self, model: Fitted, estimate: Estimate, method: str, provenance: Provenance
    ) -> None:
        self._provenance, self.seed = provenance, provenance.seed
        self.model, self.method = model, method
        self._layout, self._estimate = model.layout, estimate
        self.nobs = sum(model.layout.sizes)
        self.penalty, self.converged = estimate.penalty, bool(estimate.converged)

    def __repr__(self) -> str:
        found, layout = len(self._selected), self._layout
        total = f"{layout.count:,} {layout.unit}s"
        return f"<{layout.title}: {found:,} of {total}; see summary()>"

    @property
    @abstractmethod
    def _selected(self) -> Indices:
        """The places of the support, in column order."""

    @abstractmethod
    def _strongest_first(self, places: Indices) -> Indices: ...

    @abstractmethod
    def _statistics(self, places: Indices | slice) -> dict[str, Array]:
        """The columns that follow the estimate in a table."""

    def _series(self, values: Array, name: str) -> "pd.Series[float]":
        # pandas 2 would share the array, and let a user's edit change the fit.
        return pd.Series(values, self._layout.index, name=name, copy=True)

    @cached_property
    def params(self) -> "pd.Series[float]":
        """The estimates, by variable or by pair of variables."""
        return self._series(self._estimate.params, "estimate")

    @cached_property
    def support(self) -> "pd.Index[Any]":
        """The part of the index of `params` that is reported as different."""
        return self._layout.labels(self._selected)

    @cached_property
    def difference(self) -> pd.DataFrame:
        """For networks, the estimates on the support as a symmetric p x p table."""
        layout, estimate = self._layout, self._estimate
        if not layout.pairwise:
            raise AttributeError("only a network has a difference matrix; see params")
        p = len(layout.variables)
        matrix = np.diag(
            np.zeros(p) if estimate.diagonal is None else estimate.diagonal
        )
        rows, columns = pair_of(self._selected, p)
        matrix[rows, columns] = matrix[columns, rows] = estimate.params[self._selected]
        return pd.DataFrame(matrix, layout.columns, layout.columns, copy=False)

    @cached_property
    def networks(self) -> dict[Any, pd.DataFrame]:
        """Each group's network as a p x p table, by label, if the method gives it."""
        layout, tables = self._layout, {}
        for level, diagonal, values in zip(
            layout.levels, self._diagonals(), self._estimate.values, strict=True
        ):
            matrix, above = np.diag(diagonal), ~np.tri(len(diagonal), dtype=bool)
            matrix[above] = matrix.T[above] = values
            tables[level] = pd.DataFrame(
                matrix, layout.columns, layout.columns, copy=False
            )
        return tables

    def _diagonals(self) -> Array:
        """Those of `networks`, a row for each group."""
        classifier = self._estimate.classifier
        if not isinstance(classifier, QuadraticClassifier):
            raise AttributeError(f"method {self.method!r} estimates no networks")
        scale = classifier.margins.scale
        if self._layout.value_name != "precision entry":
            return np.ones(scale.shape)
        return (
            np.array([theta.diagonal() for theta in classifier.precisions]) / scale**2
        )

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Was there enough data? The theory's quantities, and numbers to plan with."""
        layout, estimate = self._layout, self._estimate
        with one_blas_thread():
            return Diagnostics(
                sample_rate(estimate, layout.sizes, len(layout.variables)),
                assess(self.model.study, estimate),
                self.model._plan(estimate, self._inference, getattr(self, "fdr", 0.05)),
                layout,
            )

    def detectable_difference(self, power: float = 0.8, **options: Any) -> float:
        """The least difference that `fit` finds with this power in data like these.

        Parameters
        ----------
        power, **options
            As for ``diagnostics.detectable_difference``.

        Returns
        -------
        float
        """
        return self.diagnostics.detectable_difference(power, **options)

    def required_nobs(
        self, effect: float, power: float = 0.8, **options: Any
    ) -> tuple[int, int]:
        """The group sizes at which `fit` finds a difference of this size.

        Parameters
        ----------
        effect, power, **options
            As for ``diagnostics.required_nobs``.

        Returns
        -------
        tuple of int
        """
        return self.diagnostics.required_nobs(effect, power, **options)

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
        model = self.model
        if model.coder is None:
            raise ValueError("prediction needs the rows, not only their covariances")
        if exog is None and model.study is None:
            raise ValueError("a saved file holds no rows, so give predict some")
        X, Z = (
            (model.study.X, model.study.Z)
            if exog is None
            else model.coder.encode(exog, covariates)
        )
        chance = expit(self._estimate.classifier.log_odds(X, Z))
        if exog is None or isinstance(exog, pd.DataFrame):
            return pd.Series(chance, model.row_labels if exog is None else exog.index)
        return chance

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the results, without the rows, to one file that `diffstat.load` reads.

        Parameters
        ----------
        path : str or path-like
            A file of that name is replaced only once the new one is whole.
        """
        from diffstat.storage import save

        save(self, path)

    def summary_frame(self) -> pd.DataFrame:
        """Every parameter, in the order of `params`.

        Returns
        -------
        pandas.DataFrame
            ``estimate``; after `fit`, ``std_err``, ``ci_lower``, ``ci_upper`` (95%),
            ``statistic``, ``pvalue`` and ``qvalue``; each group's own value, as
            ``value_<label>``; and ``selected``, which marks the support.
        """
        selected = np.zeros(self._layout.count, bool)
        selected[self._selected] = True
        # Copied column by column, or pandas would copy all of them twice to stack them.
        columns = {name: v.copy() for name, v in self._table(slice(None)).items()}
        return pd.DataFrame(
            {**columns, "selected": selected}, self._layout.index, copy=False
        )

    def _table(self, places: Indices | slice) -> dict[str, Array]:
        estimate = self._estimate
        names = [f"value_{level}" for level in self._layout.levels]
        values = dict(zip(names, estimate.values[:, places], strict=True))
        return {
            "estimate": estimate.params[places],
            **self._statistics(places),
            **values,
        }

    def summary(self, max_rows: int | None = 20) -> "Summary":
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
        from diffstat.results.summary import summarise

        return summarise(self, max_rows)
