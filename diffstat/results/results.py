"""What `fit` and `fit_regularized` return."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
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
from diffstat.estimators.network import pair_of
from diffstat.inference.calibration import TestResult
from diffstat.inference.record import Inference
from diffstat.resampling import one_blas_thread
from diffstat.results.diagnostics import Diagnostics
from diffstat.results.layout import Layout
from diffstat.results.showing import Showing
from diffstat.sample import Sample
from diffstat.tuning.rules import Tuning
from diffstat.tuning.stability import Stability

if TYPE_CHECKING:
    from statsmodels.iolib.summary import Summary


class _Model(Protocol):
    layout: Layout
    sample: Sample
    row_labels: "pd.Index[Any]"
    coder: Any

    def _plan(
        self, estimate: Estimate, inference: Inference | None, fdr: float
    ) -> Plan: ...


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

    seed: int | None = None
    _settings: tuple[tuple[str, Any], ...] = ()  # options that no attribute shows
    _rebuild: Callable[[], Estimator] | None = None  # to solve at other penalties
    _inference: Inference | None = None

    def __init__(self, model: _Model, estimate: Estimate, method: str) -> None:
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
        return pd.Series(values, self._layout.index, name=name)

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
                assess(self.model.sample, estimate),
                self.model._plan(estimate, self._inference, getattr(self, "fdr", 0.05)),
                layout,
            )

    def detectable_difference(self, power: float = 0.8, **options: Any) -> float:
        """Short for ``diagnostics.detectable_difference``."""
        return self.diagnostics.detectable_difference(power, **options)

    def required_nobs(
        self, effect: float, power: float = 0.8, **options: Any
    ) -> tuple[int, int]:
        """Short for ``diagnostics.required_nobs``."""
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
        if exog is None and model.sample is None:
            raise ValueError("a saved file holds no rows, so give predict some")
        X, Z = (
            (model.sample.X, model.sample.Z)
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


class RegularizedResults(Results):
    """A sparse estimate, from `fit_regularized`. See `Results`.

    Attributes
    ----------
    tuning : Tuning
        The rule that chose the penalty, and its criterion along the path.
    gap : float
        The solver's duality gap.
    """

    def __init__(
        self, model: _Model, estimate: Estimate, method: str, tuning: Tuning
    ) -> None:
        super().__init__(model, estimate, method)
        self.tuning, self.gap = tuning, float(estimate.gap)

    def __getattr__(self, name: str) -> Any:
        if name in ("bse", "tvalues", "pvalues", "qvalues", "conf_int", "global_test"):
            raise AttributeError(
                f"a penalised fit has no valid {name}; use fit() for them"
            )
        return object.__getattribute__(self, name)

    @cached_property
    def _selected(self) -> Indices:
        return np.flatnonzero(self._estimate.params != 0)

    def _strongest_first(self, places: Indices) -> Indices:
        estimate, size = self._estimate, np.abs(self._estimate.params[places])
        if estimate.scale is not None and self._layout.pairwise:
            rows, columns = pair_of(places, len(estimate.scale))
            size *= estimate.scale[rows] * estimate.scale[columns]
        elif estimate.scale is not None:
            size *= estimate.scale[places]
        return places[np.argsort(-size, kind="stable")]

    def _statistics(self, places: Indices | slice) -> dict[str, Array]:
        return {}


class StabilityResults(RegularizedResults):
    """What `stability_selection` returns. See `RegularizedResults`.

    The support is what was selected in at least ``cutoff`` of the halves. The estimates
    are those of all the rows, at a penalty that matches the halves'.

    Attributes
    ----------
    expected_false : float
        Meinshausen and Buehlmann's bound on the mean count of false selections.
    cutoff : float
    """

    def __init__(
        self,
        model: _Model,
        estimate: Estimate,
        method: str,
        tuning: Tuning,
        stability: Stability,
    ) -> None:
        super().__init__(model, estimate, method, tuning)
        self._stability = stability
        self.expected_false, self.cutoff = stability.expected_false, stability.cutoff

    @cached_property
    def frequencies(self) -> "pd.Series[float]":
        """The share of the halves that selected each parameter."""
        return self._series(self._stability.frequencies, "frequency")

    @cached_property
    def _selected(self) -> Indices:
        return np.flatnonzero(self._stability.frequencies >= self.cutoff)

    def _strongest_first(self, places: Indices) -> Indices:
        places = super()._strongest_first(places)
        return places[np.argsort(-self._stability.frequencies[places], kind="stable")]

    def _statistics(self, places: Indices | slice) -> dict[str, Array]:
        return {"frequency": self._stability.frequencies[places]}


class InferenceResults(Results):
    """Debiased estimates with tests, from `fit`. See `Results`.

    Attributes
    ----------
    fdr : float
        The false discovery rate at which `support` is held.
    n_permutations : int
    """

    _inference: Inference

    def __init__(self, model: _Model, inference: Inference, fdr: float) -> None:
        super().__init__(model, inference.estimate, inference.method)
        self._inference, self._calibration = inference, inference.calibration
        self.fdr, self.n_permutations = fdr, inference.calibration.n_permutations

    @cached_property
    def bse(self) -> "pd.Series[float]":
        """Standard errors."""
        return self._series(self._inference.bse, "std_err")

    @cached_property
    def tvalues(self) -> "pd.Series[float]":
        """The estimates over their standard errors."""
        return self._series(self._estimate.params / self._inference.bse, "statistic")

    @cached_property
    def pvalues(self) -> "pd.Series[float]":
        """Two-sided p-values, calibrated by permutation."""
        return self._series(self._calibration.pvalues, "pvalue")

    @cached_property
    def qvalues(self) -> "pd.Series[float]":
        """The least false discovery rate at which each is in the support."""
        return self._series(self._calibration.qvalues, "qvalue")

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Intervals that leave out zero exactly when ``pvalues <= alpha``.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.

        Returns
        -------
        pandas.DataFrame
            Lower and upper limits, in columns 0 and 1. They are infinite if there were
            too few permutations for so small an ``alpha``.
        """
        if not 0 < alpha < 1:
            raise ValueError(f"alpha must be between 0 and 1, not {alpha!r}")
        return pd.DataFrame(
            np.column_stack(self._inference.interval(alpha)), self._layout.index
        )

    def global_test(self) -> TestResult:
        """Is there any difference at all, whether a few large ones or many small?

        Returns
        -------
        TestResult
            Its ``statistic`` says how far the most unusual of three summaries of the
            scores lies above its permutation median, in standard deviations.
        """
        return self._calibration.overall

    def strength_test(self) -> TestResult:
        """For networks: does the sum of absolute partial correlations differ?

        Returns
        -------
        TestResult
            Its ``statistic`` is the difference of the two graphical lassos' sums.
        """
        if self._calibration.strength is None:
            raise ValueError("only a network has an overall strength")
        return self._calibration.strength

    def node_test(self) -> pd.DataFrame:
        """For networks: which variables are rewired?

        Returns
        -------
        pandas.DataFrame
            By variable: the 4-norm of its pairs' scores (``statistic``), ``pvalue``,
            ``adjusted_pvalue`` (family-wise, from the largest statistic of each
            permutation) and its count of pairs in the support (``changed_edges``).
        """
        layout, nodes = self._layout, self._calibration.nodes
        if nodes is None:
            raise ValueError("only a network has nodes to test")
        table = pd.DataFrame(
            nodes.T,
            layout.columns.rename("variable"),
            ["statistic", "pvalue", "adjusted_pvalue"],
        )
        ends = np.concatenate(pair_of(self._selected, len(table)))
        return table.assign(changed_edges=np.bincount(ends, minlength=len(table)))

    @cached_property
    def _selected(self) -> Indices:
        return np.flatnonzero(self._calibration.qvalues <= self.fdr)

    def _strongest_first(self, places: Indices) -> Indices:
        size = np.abs(self._estimate.params[places] / self._inference.bse[places])
        return places[np.lexsort((-size, self._calibration.pvalues[places]))]

    def _statistics(self, places: Indices | slice) -> dict[str, Array]:
        bse = self._inference.bse[places]
        lower, upper = self._inference.interval(0.05, places)
        return {
            "std_err": bse,
            "ci_lower": lower,
            "ci_upper": upper,
            "statistic": self._estimate.params[places] / bse,
            "pvalue": self._calibration.pvalues[places],
            "qvalue": self._calibration.qvalues[places],
        }
