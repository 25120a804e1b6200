"""What the three models share: from labelled data to a sample, and on to results."""

import dataclasses
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from diffstat._typing import Array, Mask
from diffstat._words import counted, listing, suggestion
from diffstat.estimators.base import Estimator
from diffstat.inference.calibration import Shuffles
from diffstat.inference.record import Inference
from diffstat.models import _columns, _inputs, _rows
from diffstat.resampling import Seed, as_entropy, one_blas_thread
from diffstat.results.layout import Layout
from diffstat.results.results import InferenceResults, RegularizedResults
from diffstat.sample import Sample, basis
from diffstat.solvers._checks import as_floats, as_penalties, as_weights, check_stopping
from diffstat.solvers.registry import Method, get_solver
from diffstat.tuning.rules import Tuning, choose_penalty


class DiffModel(ABC):
    """The base of `DiffMeans`, `DiffLogit` and `DiffNetwork`.

    Parameters
    ----------
    endog : array_like of shape (n,)
        Any two labels.
    exog : array_like or pandas.DataFrame of shape (n, p)
        The variables. Constant ones are set aside, and named in the summary.
    covariates : array_like or pandas.DataFrame, optional
        Numeric or categorical columns to adjust for. They are never penalised.
    pairs : array_like of shape (n,), optional
        Subject IDs, if each subject is in both groups.
    reference : label, optional
        The group that is subtracted; by default the first in sorted or categorical
        order.
    missing : {"raise", "drop"}
        Whether to refuse missing values, or to drop and count their rows.

    Attributes
    ----------
    set_aside : dict
        The variables that are not analysed, each with the cause.
    """

    _title: ClassVar[str]
    _default_method: ClassVar[str]
    _kinds: ClassVar[tuple[str, ...]]
    _least_rows: ClassVar[int] = 2
    _needs_complete_rows: ClassVar[bool] = True
    _pairwise: ClassVar[bool] = False
    _estimand: str
    _value_name: str = "mean"

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        covariates: Any = None,
        pairs: Any = None,
        reference: Any = None,
        missing: str = "raise",
    ) -> None:
        if missing not in ("raise", "drop"):
            raise ValueError(f"missing must be 'raise' or 'drop', not {missing!r}")
        table = _inputs.as_frame(exog, "exog", "x")
        rows, by_label = table.index, isinstance(exog, pd.DataFrame | pd.Series)
        X = _inputs.as_numbers(table)
        _columns.refuse_matrix(X)

        labels = _inputs.aligned(
            _inputs.as_series(endog, "endog"), endog, rows, by_label, "endog"
        )
        name = "group" if labels.name is None else str(labels.name)
        levels = _rows.two_levels(labels, name, reference)
        group = pd.Index(levels, dtype=object).get_indexer(labels.astype(object))

        given = coded = pd.DataFrame(index=rows)
        encoder = None
        if covariates is not None:
            given = _inputs.as_frame(covariates, "covariates", "z")
            given = _inputs.aligned(given, covariates, rows, by_label, "covariates")
            coded, encoder = _inputs.code_covariates(given)
        Z = _inputs.as_numbers(coded)

        needed = [
            (np.where(group < 0, np.nan, 0)[:, None], pd.Index([name])),
            (Z, coded.columns),
        ]
        if self._needs_complete_rows or missing == "raise":
            needed.append((X, table.columns))
        keep, gaps = _rows.complete_rows(needed, rows, missing)
        subjects = None
        if pairs is not None:
            ids = _inputs.aligned(
                _inputs.as_series(pairs, "pairs"), pairs, rows, by_label, "pairs"
            )
            subjects = _rows.pair_codes(ids, group, levels)
            keep &= np.bincount(subjects, keep)[subjects] == 2
        before, after = (
            np.bincount(group[used], minlength=2) for used in (group >= 0, keep)
        )
        _rows.require_enough(before, after, levels, self._least_rows, X.shape[1], gaps)

        sample = Sample(X, group == 1, Z, subjects)
        sample = sample if keep.all() else sample.take(keep)
        if Z.size:
            _columns.refuse_confounded(sample, coded.columns, name)
            self._require_freedom(sample, levels)
        self.set_aside: dict[Hashable, str] = {}
        usable, notes = self._usable_columns(sample, table.columns, levels)
        if (group < 0).any():
            notes.append(
                f"Dropped for lack of a label: {counted(int((group < 0).sum()), 'row')}."
            )

        self.sample = (
            sample
            if usable.all()
            else dataclasses.replace(sample, X=sample.X[:, usable])
        )
        self.row_labels = rows[keep]
        self.formula: str | None = None
        self.coder = _inputs.RowCoder(
            table.columns.tolist(),
            np.flatnonzero(usable).tolist(),
            None,
            given.columns.tolist(),
            encoder,
        )
        self.layout = Layout(
            title=self._title,
            estimand=self._estimand,
            value_name=self._value_name,
            pairwise=self._pairwise,
            label_name=name,
            levels=levels,
            sizes=sample.sizes,
            dropped=(int(before[0] - after[0]), int(before[1] - after[1])),
            variables=table.columns[usable].tolist(),
            covariates=list(map(str, coded.columns)),
            paired=pairs is not None,
            notes=notes,
        )

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: pd.DataFrame,
        subset: Any = None,
        drop_cols: Any = None,
        *,
        missing: str = "drop",
        pairs: Any = None,
        context: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Self:
        """Build the model from ``"label ~ variables | covariates"``.

        Parameters
        ----------
        formula : str
            ``.`` is every column with no other role. Formulas run as Python code, so
            use only those that you trust.
        data : pandas.DataFrame
        subset : array_like, optional
            The rows to use: a mask, or labels of the index.
        drop_cols : list of str, optional
            Columns of the data, or of the design, to leave out.
        missing : {"drop", "raise"}
        pairs : str or array_like, optional
            The column of subject IDs, or the IDs themselves.
        context : mapping, optional
            Functions and values that the formula may use; by default the caller's.
        **options
            The model's other keywords, such as ``reference``.
        """
        from diffstat.formula.design import build_design

        if context is None:
            caller = sys._getframe(1)
            context = {**caller.f_globals, **caller.f_locals}
        data = _inputs.as_frame(data, "data", "x") if isinstance(data, dict) else data
        if not isinstance(data, pd.DataFrame):
            raise ValueError(f"data must be a data frame, not {type(data).__name__}")
        if "covariates" in options:
            raise ValueError(
                "in a formula, covariates go after a bar: 'group ~ . | age'"
            )
        drop = (
            [drop_cols]
            if isinstance(drop_cols, str)
            else list(() if drop_cols is None else drop_cols)
        )
        exclude = list(drop)
        if pairs is not None and np.ndim(pairs) == 0:
            if pairs not in data.columns and pairs not in data.index.names:
                raise ValueError(
                    f"pairs: there is no column {pairs!r}.{suggestion(pairs, data.columns)}"
                )
            pairs = (
                data[pairs]
                if pairs in data.columns
                else data.index.get_level_values(pairs)
            )
        if pairs is not None:
            exclude.append(getattr(pairs, "name", None))
            pairs = _inputs.aligned(
                _inputs.as_series(pairs, "pairs"), pairs, data.index, True, "pairs"
            )
        if subset is not None:
            try:
                data, pairs = (
                    data.loc[subset],
                    None if pairs is None else pairs.loc[subset],
                )
            except (KeyError, IndexError, pd.errors.IndexingError) as error:
                raise ValueError(
                    f"subset does not match the rows of data: {error}"
                ) from error

        design = build_design(formula, data, exclude=exclude, context=context)
        for name in drop:
            if name not in design.exog.columns and name not in data.columns:
                raise ValueError(
                    f"there is no column {name!r} to drop.{suggestion(name, data.columns)}"
                )
        model = cls(
            design.endog, design.exog.drop(columns=drop, errors="ignore") if drop else design.exog,
            covariates=design.covariates, pairs=pairs, missing=missing, **options,
        )  # fmt: skip
        model.formula = formula
        model.coder = dataclasses.replace(
            model.coder, formula=design.encoder, covariate_columns=[], covariates=None
        )
        return model

    @property
    def endog_names(self) -> str:
        """The name of the label column."""
        return self.layout.label_name

    @property
    def exog_names(self) -> list[str]:
        """One name for each parameter."""
        return self.layout.names(np.arange(self.layout.count))

    @property
    def endog(self) -> Array:
        """One for the analysed rows of the non-reference group, zero for the others."""
        return self.sample.y.astype(float)

    @property
    def exog(self) -> Array:
        """The analysed rows and variables."""
        return self.sample.X

    def fit(
        self,
        *,
        fdr: float = 0.05,
        n_permutations: int | None = None,
        rng: Seed = 0,
        n_jobs: int | None = None,
    ) -> InferenceResults:
        """Estimate and test every difference. Nothing needs tuning.

        Parameters
        ----------
        fdr : float
            The false discovery rate at which ``support`` is held.
        n_permutations : int, optional
            Shuffles of the labels; by default enough for ``fdr``.
        rng : int or numpy.random.Generator
            Seeds the shuffles. The result does not depend on ``n_jobs``.
        n_jobs : int, optional
            Threads; by default the cores at hand.

        Returns
        -------
        InferenceResults
        """
        shuffles = Shuffles(self.sample, fdr, n_permutations, as_entropy(rng), n_jobs)
        with one_blas_thread():
            return InferenceResults(self, self._infer(shuffles), fdr)

    def fit_regularized(
        self,
        *,
        alpha: Any = None,
        method: str | None = None,
        maxiter: int | None = None,
        tol: float | None = None,
        n_jobs: int | None = None,
        rng: Seed = 0,
        n_folds: int = 10,
        one_se: bool = False,
    ) -> RegularizedResults:
        """Fit the sparse estimator. Its support is its non-zeros; it has no p-values.

        Parameters
        ----------
        alpha : float, array_like or {"theory", "cv", "ebic"}, optional
            The penalty on the mean loss of standardised variables: one number, one for
            each parameter, or a rule. The default, ``"theory"``, is the level at which
            pure noise selects anything about once in twenty.
        method : str, optional
            The name of a solver.
        maxiter, tol : optional
            The solver's limits; by default its own.
        n_jobs, rng, n_folds, one_se
            For ``alpha="cv"``: threads, the seed of the folds, their number, and whether
            to take the largest penalty within one standard error of the best.

        Returns
        -------
        RegularizedResults
        """
        return self._fit_regularized(
            self._estimator, alpha, method, maxiter, tol, n_jobs, rng, n_folds, one_se
        )

    def _fit_regularized(
        self,
        build: Callable[[Sample, Method, Array | None], Estimator],
        alpha: Any,
        name: str | None,
        maxiter: int | None,
        tol: float | None,
        n_jobs: int | None,
        rng: Seed,
        n_folds: int,
        one_se: bool,
    ) -> RegularizedResults:
        check_stopping(1 if tol is None else tol, 1 if maxiter is None else maxiter)
        limits = {"maxiter": maxiter, "tol": tol}
        method = Method(
            get_solver(name or self._default_method, self._kinds),
            {key: value for key, value in limits.items() if value is not None},
        )
        weights = None
        if isinstance(alpha, dict) or np.ndim(alpha):
            weights, alpha = self._weights(alpha), 1.0
        with one_blas_thread():
            estimator = build(self.sample, method, weights)
            if alpha is None or isinstance(alpha, str):
                tuning = choose_penalty(
                    "theory" if alpha is None else alpha, estimator,
                    lambda rows: build(rows, method, weights),
                    n_folds=n_folds, one_se=one_se, entropy=as_entropy(rng), n_jobs=n_jobs,
                )  # fmt: skip
            else:
                tuning = Tuning(
                    "given" if weights is None else "weights", as_penalties(alpha)[0]
                )
            solution = next(estimator.path([tuning.alpha]))
            estimate = estimator.estimate(solution, tuning.alpha)
            return RegularizedResults(self, estimate, method.solver.name, tuning)

    def _weights(self, alpha: Any) -> Array:
        """Per-term penalties for the analysed variables, by name or by position."""
        coder, variables = self.coder, self.layout.columns
        if isinstance(alpha, dict | pd.Series):
            named = pd.Series(alpha)
            if len(absent := variables.difference(named.index, sort=False)):
                raise ValueError(f"alpha has no penalty for {listing(absent)}")
            alpha = named[variables]
        elif len(alpha) == len(coder.columns):
            alpha = as_floats(alpha, "alpha")[coder.analysed]
        return as_weights(alpha, (len(variables),), "alpha")

    def _require_freedom(self, sample: Sample, levels: tuple[Any, Any]) -> None:
        rows = len(sample.y) // (1 if sample.pairs is None else 2)
        if basis(sample.Z).shape[1] > rows - 3:
            raise ValueError(
                f"{sample.Z.shape[1]} covariate columns are too many for {rows} rows"
            )

    def _usable_columns(
        self, sample: Sample, names: "pd.Index[Any]", levels: tuple[Any, Any]
    ) -> tuple[Mask, list[str]]:
        """Set aside the variables whose statistic is undefined, with a note per cause."""
        usable, notes = np.ones(len(names), bool), []
        for cause, unusable in self._faults(sample, levels):
            if (unusable := unusable & usable).any():
                aside: list[Hashable] = names[unusable].tolist()
                notes.append(f"Set aside ({cause}): {listing(aside, 20)}.")
                self.set_aside.update(dict.fromkeys(aside, cause))
                usable &= ~unusable
        if usable.sum() < 1 + self._pairwise:
            raise ValueError(
                f"this model needs {counted(1 + self._pairwise, 'variable')}, but has "
                f"{usable.sum()}. {' '.join(notes)}".strip()
            )
        return usable, notes

    def _faults(
        self, sample: Sample, levels: tuple[Any, Any]
    ) -> Iterator[tuple[str, Mask]]:
        """Each cause for setting variables aside, with those that it applies to."""
        yield "constant", _columns.is_constant(sample.X)
        yield "explained by the covariates", _columns.is_explained(sample.X, sample.Z)
        if sample.pairs is not None and not self._pairwise:
            yield (
                "unchanged within pairs",
                ~(np.abs(sample.unrelated_rows()[0]) > 0).any(axis=0),
            )

    @abstractmethod
    def _estimator(
        self, sample: Sample, method: Method, weights: Array | None
    ) -> Estimator: ...

    @abstractmethod
    def _infer(self, shuffles: Shuffles) -> Inference: ...
