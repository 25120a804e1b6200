"""What the three models share: from a sample to results."""

import copy
import numbers
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from diffstat._checks import as_penalties, check_stopping
from diffstat._footprint import table_jobs
from diffstat._typing import Array, Indices
from diffstat._words import listing
from diffstat.diagnostics.power import Plan
from diffstat.estimators.base import Estimate, Estimator
from diffstat.inference.calibration import Calibration
from diffstat.inference.draws import Draws, Sampler
from diffstat.inference.record import Inference, Tests
from diffstat.inference.sets import calibrate_sets
from diffstat.inference.stages import after_screen
from diffstat.models._rows import PICK_TWO
from diffstat.models._weights import term_weights
from diffstat.models.data import GroupData
from diffstat.record.fit import Fit, Rows
from diffstat.record.layout import Clusters
from diffstat.resampling import Seed, as_entropy, one_blas_thread
from diffstat.results.results import (
    InferenceResults,
    RegularizedResults,
    StabilityResults,
)
from diffstat.solvers.registry import Method, get_solver
from diffstat.tuning.rules import Tuning, choose_penalty, solve_at
from diffstat.tuning.stability import select_stably

Build = Callable[..., Estimator]  # from a study, a method and the weights
Options = dict[str, Any]


class DiffModel(GroupData):
    """The base of `DiffMeans`, `DiffLogit` and `DiffNetwork`.

    Parameters
    ----------
    endog : array_like of shape (n,)
        Any two labels; or up to 20, for `fit` of `DiffMeans` and `DiffNetwork`.
    exog : array_like or pandas.DataFrame of shape (n, p)
        The variables. Constant ones are set aside, and named in the summary.
    covariates : array_like or pandas.DataFrame, optional
        Numeric or categorical columns to adjust for. They are never penalised.
    pairs : array_like of shape (n,), optional
        Subject IDs, if each subject has one row in every group. Those who lack one are
        left out, and counted.
    clusters : array_like of shape (n,), optional
        IDs of the independent units, such as schools, donors or people, if each has
        several rows. The group may be constant in a cluster, or vary within it.
    reference : label, optional
        The group that is subtracted; by default the first in sorted or categorical
        order.
    missing : {"raise", "available", "drop"}
        Whether to refuse missing values, to use every cell that is present, or to drop
        and count the incomplete rows. Cells are assumed to be missing for reasons that
        are unrelated to their values, though perhaps related to the group.
    normalize : {"counts", "clr", "log", "none"}, optional
        For sequencing counts, microbiome data and intensities: put them on a log2
        scale, the first two at a common depth and without their low counts. By default
        counts are recognised, and other values are left alone.

    Attributes
    ----------
    set_aside : dict
        The variables that are not analysed, each with the cause.
    """

    # Each model supplies these.
    _default_method: ClassVar[str]
    _kinds: ClassVar[tuple[str, ...]]  # of solver
    _estimator: Build
    _infer: Callable[..., Tests]  # from a study and a sampler
    _draw: Callable[..., Draws] | None = None  # likewise, if it can test sets
    _plan: Callable[..., Plan]  # from a study, its estimate, any inference and the fdr
    _copies: Callable[
        ..., float
    ]  # of the table: the peak of a test, or of a sparse fit
    _ranking_settings: ClassVar[Options] = {}  # of the estimator, to select stably

    def fit(
        self,
        *,
        fdr: float = 0.05,
        n_permutations: int | None = None,
        rng: Seed = 0,
        n_jobs: int | None = None,
    ) -> InferenceResults:
        """Estimate and test every difference. Nothing needs tuning.

        With three or more groups it tests for any difference between them, and
        `InferenceResults.contrast` then compares two.

        Parameters
        ----------
        fdr : float
            The false discovery rate at which ``support`` is held.
        n_permutations : int, optional
            Shuffles of the labels; by default 199 to 9,999, by the problem's size.
        rng : int or numpy.random.Generator
            Seeds the shuffles. The result does not depend on ``n_jobs``.
        n_jobs : int, optional
            Threads; by default the cores at hand.

        Returns
        -------
        InferenceResults
        """
        n_jobs = self.jobs_for("fit", None, n_jobs)
        sampler = Sampler(fdr, n_permutations, as_entropy(rng), n_jobs)
        with one_blas_thread():
            tests = self._infer(self.study, sampler)
        later = self._later(sampler, tests)
        if isinstance(tests, Inference):
            tests = replace(tests, limit=self._estimand.limit)
        else:
            # A generator may have moved on by the time that a contrast is wanted.
            seed = rng if isinstance(rng, numbers.Integral) else sampler.entropy
            later["contrast"] = partial(
                self._contrast, sampler, seed, tests.calibration
            )
        fit = self._record(
            tests.method, tests.estimate, rng, {}, None, tests, fdr, later
        )
        return InferenceResults(self, fit)

    def _later(self, sampler: Sampler, tests: Tests) -> Options:
        """What the results can ask of the rows; see `Rows`."""
        return {"sets": self._draw and partial(self._test_sets, sampler)}

    def _test_sets(
        self, sampler: Sampler, sets: Sequence[Indices]
    ) -> tuple[Array, Array]:
        assert self._draw is not None
        with one_blas_thread():
            draws = self._draw(self.study, sampler)
            return calibrate_sets(draws, sampler, sets, self.layout.count)

    def _contrast(
        self, sampler: Sampler, seed: Seed, screen: Calibration, first: int, second: int
    ) -> Fit:
        """A fit to two of the groups, with q-values that count the other tests too."""
        part, groups = copy.copy(self), len(self.layout.levels)
        part.study = self.study.between(first, second)
        rows = np.isin(self.study.group, (first, second))
        part.row_labels = self.row_labels[rows]
        part.depths = None if self.depths is None else self.depths[rows]
        part.layout = self.layout.between(first, second, Clusters.of(part.study))
        fit = part.fit(
            fdr=sampler.fdr,
            n_permutations=sampler.asked,
            rng=seed,
            n_jobs=sampler.n_jobs,
        ).record
        assert fit.inference is not None
        null = after_screen(fit.inference.calibration, screen, groups, sampler.fdr)
        return replace(fit, inference=replace(fit.inference, calibration=null))

    def _require_two_groups(self, what: str) -> None:
        if len(levels := self.layout.levels) > 2:
            raise ValueError(
                f"{what} needs two groups, but {self.layout.label_name!r} has "
                f"{len(levels)}: {listing([repr(k) for k in levels])}. {PICK_TWO}"
            )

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
        threshold: float | None = None,
        network_alpha: float | None = None,
    ) -> RegularizedResults:
        """Fit the sparse estimator. Its support is its non-zeros; it has no p-values.

        Parameters
        ----------
        alpha : float, array_like or {"theory", "cv", "ebic"}, optional
            The penalty on the mean loss of standardised variables: one number, one for
            each parameter, or a rule. The default, ``"theory"``, is the level at which
            pure noise selects anything about once in twenty. A network also takes a
            symmetric p x p table. To predict, use ``"cv"``.
        method : str, optional
            The name of a solver. `DiffNetwork` describes those for networks.
        maxiter, tol : optional
            The solver's limits; by default its own.
        n_jobs, rng, n_folds, one_se
            Threads; and for ``alpha="cv"``, the seed of the folds, their number, and
            whether to take the largest penalty within one standard error of the best.
        threshold : float, optional
            For a method that subtracts two networks: differences up to this, on the
            scale of partial correlations, are set to zero. The default is their noise
            level, since the raw difference is as large on shuffled labels as on real
            ones; zero gives it raw.
        network_alpha : float, optional
            For ``"fused"``, the penalty on each network; by default about
            ``sqrt(log p / n) / 2``.

        Returns
        -------
        RegularizedResults
        """
        self._require_two_groups("a sparse estimate")
        settings = _given(threshold=threshold, network_alpha=network_alpha)
        for key, value in settings.items():
            if not self._estimand.on_edges:
                raise ValueError(f"only a network takes {key}")
            if not (isinstance(value, numbers.Real) and float(value) >= 0):
                raise ValueError(f"{key} must be a number of at least zero: {value!r}")
        check_stopping(1 if tol is None else tol, 1 if maxiter is None else maxiter)
        options = _given(maxiter=maxiter, tol=tol)
        solver = self._method(method, options)
        rule = alpha if isinstance(alpha, str) and alpha in ("cv", "ebic") else "sparse"
        weights, weighted = None, isinstance(alpha, dict) or np.ndim(alpha)
        n_jobs = self.jobs_for("weighted" if weighted else rule, method, n_jobs)
        if weighted:
            weights, alpha = term_weights(alpha, self.layout, self.coder), 1.0
        build = partial(self._estimator, weights=weights, **settings)
        prepare = partial(build, method=solver)
        with one_blas_thread():
            estimator = prepare(self.study)
            if alpha is None or isinstance(alpha, str):
                tuning = choose_penalty(
                    "theory" if alpha is None else alpha, estimator, prepare,
                    n_folds=n_folds, one_se=one_se,
                    entropy=as_entropy(rng), n_jobs=n_jobs,
                )  # fmt: skip
            else:
                rule = "given" if weights is None else "weights"
                tuning = Tuning(rule, as_penalties(alpha)[0])
            with estimator.helped(n_jobs):
                solution, tuning = solve_at(estimator, tuning)
            estimate = estimator.estimate(solution, tuning.alpha)
        folds = {"n_folds": n_folds, "one_se": one_se} if tuning.rule == "cv" else {}
        rebuild = partial(self._again, build, method, options)
        fit = self._record(
            solver.solver.name, estimate, rng, options | folds | settings, rebuild,
            tuning=tuning, subtracted=solver.solver.kind == "precision",
        )  # fmt: skip
        return RegularizedResults(self, fit)

    def _method(self, name: str | None, options: Options) -> Method:
        return Method(get_solver(name or self._default_method, self._kinds), options)

    def _again(self, build: Build, name: str | None, options: Options) -> Estimator:
        """A fit's estimator anew, as results need not hold its matrices or solver."""
        return build(self.study, method=self._method(name, options))

    def stability_selection(
        self,
        *,
        method: str | None = None,
        expected_false: float = 1.0,
        cutoff: float = 0.75,
        n_subsamples: int = 100,
        rng: Seed = 0,
        n_jobs: int | None = None,
    ) -> StabilityResults:
        """Keep what the sparse estimator selects again and again on half of the rows.

        Parameters
        ----------
        method : str, optional
            The name of a solver.
        expected_false : float
            The most false selections to expect. It sets how many each half selects, so
            there is no penalty to choose.
        cutoff : float
            The share of the halves in which a parameter must be selected.
        n_subsamples, rng, n_jobs
            The number of halves, their seed, and threads.

        Returns
        -------
        StabilityResults
        """
        self._require_two_groups("stability selection")
        solver = self._method(method, {})
        n_jobs = self.jobs_for("stability", method, n_jobs)
        build = partial(self._estimator, weights=None, **self._ranking_settings)
        prepare = partial(build, method=solver)
        with one_blas_thread():
            estimator = prepare(self.study)
            stability = select_stably(
                estimator, prepare, expected_false=expected_false, cutoff=cutoff,
                n_subsamples=n_subsamples, entropy=as_entropy(rng), n_jobs=n_jobs,
            )  # fmt: skip
            # All the rows need a smaller penalty than half of them.
            alpha = stability.alpha / 2**0.5 or estimator.theory_alpha()
            solution, tuning = solve_at(estimator, Tuning("stability", alpha))
            estimate = estimator.estimate(solution, tuning.alpha)
        name = solver.solver.name
        rebuild = partial(self._again, build, name, {})
        fit = self._record(
            name, estimate, rng, {"expected_false": expected_false}, rebuild,
            tuning=tuning, stability=stability,
        )  # fmt: skip
        return StabilityResults(self, fit)

    def _record(
        self,
        method: str,
        estimate: Estimate,
        rng: Seed,
        settings: Options,
        rebuild: Callable[[], Estimator] | None = None,
        inference: Tests | None = None,
        fdr: float = 0.05,
        later: Options | None = None,
        **found: Any,
    ) -> Fit:
        plan = partial(self._plan, self.study, estimate, inference, fdr)
        rows = Rows(
            self.study, self.row_labels, plan, rebuild, self.depths, **later or {}
        )
        return Fit(
            layout=self.layout, formula=self.formula, set_aside=self.set_aside,
            coder=self.coder, rows=rows,
            seed=int(rng) if isinstance(rng, numbers.Integral) else None,
            settings=_given(**settings),
            method=method, estimate=estimate, inference=inference, fdr=fdr, **found,
        )  # fmt: skip

    def jobs_for(
        self, request: str, method: str | None, n_jobs: int | None
    ) -> int | None:
        """The jobs that fit in memory. The request is refused if not even one does.

        Parameters
        ----------
        request : str
            The kind of work, such as ``"fit"`` or ``"compare"``.
        method, n_jobs
            As for `fit_regularized`.
        """
        copies, shape = self._copies(request == "fit"), self.study.X.shape
        if request in ("cv", "stability", "compare"):  # each job fits its own rows
            return table_jobs(shape, 0, copies, n_jobs)
        table_jobs(shape, copies)
        return n_jobs


def _given(**options: Any) -> Options:
    return {name: value for name, value in options.items() if value is not None}
