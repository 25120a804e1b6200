"""From labelled data to a checked sample, and the layout that describes it."""

import dataclasses
import sys
from collections.abc import Hashable, Iterator, Mapping
from itertools import chain, compress
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from diffstat._arrays import basis
from diffstat._typing import Array, Mask
from diffstat._words import counted, listing, suggestion
from diffstat.columns.frames import to_pandas
from diffstat.columns.identifiers import SAVED_ROW_NAMES
from diffstat.inputs import tables
from diffstat.inputs.coder import RowCoder
from diffstat.inputs.tables import Designed
from diffstat.models import _columns, _rows
from diffstat.record.estimand import Estimand
from diffstat.record.layout import Layout
from diffstat.results.base import Named
from diffstat.study import Study


class GroupData(Named):
    """The part of a model that holds its data; `DiffModel` lists the arguments."""

    _least_rows: ClassVar[int] = 2
    _needs_complete_rows: ClassVar[bool] = True
    _estimand: Estimand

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
        designed = exog if isinstance(exog, Designed) else None
        exog = designed.table if designed else exog
        table = tables.as_frame(exog, "exog", "x")
        rows, by_label = table.index, isinstance(exog, pd.DataFrame | pd.Series)
        X = tables.as_numbers(table)

        labels = tables.by_row(endog, rows, by_label, "endog")
        name = "group" if labels.name is None else str(labels.name)
        levels = _rows.two_levels(labels, name, reference)
        group = _rows.group_codes(labels, levels)
        _rows.refuse_matrices(X, group)

        ids = None if pairs is None else tables.by_row(pairs, rows, by_label, "pairs")

        given_names, coded, encoder = [], table.iloc[:, :0], None
        adjusted_for = designed.adjusted_for if designed else []
        if covariates is not None and designed:
            coded = covariates
        elif covariates is not None:
            from diffstat.formula.design import code_columns

            given = tables.as_frame(covariates, "covariates", "z")
            given = tables.aligned(given, covariates, rows, by_label, "covariates")
            if given_names := given.columns.tolist():
                n_units = None if ids is None else ids.nunique()
                coded, adjusted_for, encoder = code_columns(given, n_units)
        Z, coded_names = tables.as_numbers(coded), coded.columns

        needed = [
            (np.where(group < 0, np.nan, 0)[:, None], pd.Index([name])),
            (Z, coded_names),
        ]
        if self._needs_complete_rows or missing == "raise":
            needed.append((X, table.columns))
        keep, gaps = _rows.complete_rows(needed, rows, missing)
        subjects = None
        if ids is not None:
            subjects = _rows.pair_codes(ids, group, levels)
            keep &= np.bincount(subjects, keep)[subjects] == 2
        before, after = (
            np.bincount(group[used], minlength=2) for used in (group >= 0, keep)
        )
        _rows.require_enough(before, after, levels, self._least_rows, X.shape[1], gaps)

        # Results read the rows long after the fit, when the user's may have changed.
        private = designed is not None or tables.is_copy(X, table)
        X = tables.own_part(X, keep, np.ones(X.shape[1], bool), private)
        study = Study(
            X, group[keep], Z[keep], None if subjects is None else subjects[keep]
        )
        if Z.size:
            _columns.refuse_confounded(study, coded_names, name)
            self._require_freedom(study, levels)
        self.set_aside: dict[Hashable, str] = {}
        usable, notes = self._usable_columns(study, table.columns, levels)
        if not self._needs_complete_rows:
            notes += _rows.describe_gaps(study.X, table.columns)
        if (after < before).any():
            lacking = listing([f"{column} ({count})" for column, count in gaps])
            notes.append(f"Rows were dropped for values missing in: {lacking}.")
        if (group < 0).any():
            notes.append(
                f"Dropped for no label: {counted(int((group < 0).sum()), 'row')}."
            )

        X = tables.own_part(X, np.ones(len(X), bool), usable, private=True)
        self.study = dataclasses.replace(study, X=X)
        self.row_labels = rows[keep]
        self.formula = designed.formula if designed else None
        names: list[Hashable] = [*table.columns.tolist()]
        self.coder = RowCoder(
            names,
            np.flatnonzero(usable).tolist(),
            designed.encoder if designed else None,
            given_names,
            encoder,
        )
        self.layout = Layout(
            estimand=self._estimand,
            label_name=name,
            levels=levels,
            sizes=study.sizes,
            dropped=(int(before[0] - after[0]), int(before[1] - after[1])),
            variables=list(compress(names, usable)),
            covariates=adjusted_for,
            paired=pairs is not None,
            notes=[*(designed.notes if designed else tables.notes_of(table)), *notes],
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
            Or a polars or Arrow table.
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
        data = pd.DataFrame(data) if isinstance(data, dict) else to_pandas(data)
        if not isinstance(data, pd.DataFrame):
            raise ValueError(
                f"data must be a data frame, not {type(data).__name__}. The formula "
                "comes first and the data second; diffstat.read_table reads a file."
            )
        if "covariates" in options:
            raise ValueError(
                "in a formula, covariates go after a bar: 'group ~ . | age'"
            )
        drop = [drop_cols] if isinstance(drop_cols, str) else drop_cols
        drop = exclude = [] if drop is None else list(drop)
        if pairs is not None:
            pairs = tables.subject_ids(pairs, data)
            exclude = [*drop, pairs.name]
        if subset is not None:
            subset = subset(data) if callable(subset) else subset
            data = tables.subset_of(data, subset)
            pairs = None if pairs is None else tables.subset_of(pairs, subset)

        n_units = None if pairs is None else pairs.nunique()
        design = build_design(
            formula, data, exclude=exclude, context=context, n_units=n_units
        )
        for name in drop:
            if design.covariates is not None and name in design.covariates.columns:
                raise ValueError(
                    f"{name!r} is both in drop_cols and a covariate of the formula"
                )
            if name not in design.exog.columns and name not in data.columns:
                raise ValueError(
                    f"there is no column {name!r} to drop."
                    + suggestion(name, data.columns)
                )
        exog = design.exog.drop(columns=drop, errors="ignore") if drop else design.exog
        designed = Designed(
            exog, design.adjusted_for, tables.notes_of(data), formula, design.encoder
        )
        return cls(
            design.endog, designed,
            covariates=design.covariates, pairs=pairs, missing=missing, **options,
        )  # fmt: skip

    @property
    def endog(self) -> Array:
        """One for the analysed rows of the non-reference group, zero for the others."""
        return self.study.y.astype(float)

    @property
    def exog(self) -> Array:
        """The analysed rows and variables."""
        return self.study.X

    def _require_freedom(self, study: Study, levels: tuple[Any, Any]) -> None:
        rows = study.exchange.n_units
        if basis(study.Z).shape[1] > rows - 3:
            raise ValueError(
                f"{study.Z.shape[1]} covariate columns are too many for {rows} rows"
            )

    def _usable_columns(
        self, study: Study, names: "pd.Index[Any]", levels: tuple[Any, Any]
    ) -> tuple[Mask, list[str]]:
        """Set aside the variables whose statistic is undefined, and say why."""
        usable, notes = np.ones(len(names), bool), []
        numbering = ("row numbers", names.isin(SAVED_ROW_NAMES))
        for cause, unusable in chain([numbering], self._faults(study, levels)):
            if (unusable := unusable & usable).any():
                aside: list[Hashable] = names[unusable].tolist()
                notes.append(f"Set aside ({cause}): {listing(aside, 20)}.")
                self.set_aside.update(dict.fromkeys(aside, cause))
                usable &= ~unusable
        if usable.sum() < self._estimand.order:
            raise ValueError(
                f"this model needs {counted(self._estimand.order, 'variable')}, but "
                f"has {usable.sum()}. {' '.join(notes)}".strip()
            )
        return usable, notes

    def _faults(
        self, study: Study, levels: tuple[Any, Any]
    ) -> Iterator[tuple[str, Mask]]:
        """Each cause for setting variables aside, with those that it applies to."""
        yield "constant", _columns.is_constant(study.X)
        yield "explained by the covariates", _columns.is_explained(study.X, study.Z)
        if study.exchange.paired and not self._estimand.on_edges:
            yield (
                "unchanged within pairs",
                np.nansum(np.abs(study.exchange.contrasts(study.X)), axis=0) == 0,
            )
