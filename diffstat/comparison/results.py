"""What `compare` returns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from diffstat.comparison.tables import RouteTables

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from statsmodels.iolib.summary import Summary


class Comparison(RouteTables):
    """Routes to a difference, scored on rows that they did not see.

    Attributes
    ----------
    scores : pandas.DataFrame
        By ``measure`` (``"error"`` or ``"log_loss"``) and ``route`` or baseline:
        ``estimate``, ``std_err``, ``ci_lower`` and ``ci_upper`` (95%).
    differences : pandas.DataFrame
        The same for one ``route`` ``minus`` another, paired row by row.
    learning_curve : pandas.DataFrame
        The same as `scores`, for each mean number of training rows, ``nobs``.
    supports : pandas.DataFrame
        A row for each ``term`` that a ``route`` selects on all the data, with its
        ``estimand`` and ``estimate``. Different estimands cannot be compared.
    overlap : pandas.DataFrame
        For each ``route`` and ``other``: counts of the terms in ``both`` supports, in
        ``route_only`` and in ``other_only``, and of ``opposite_signs``.
    rates : pandas.DataFrame
        By ``route``: the ``ratio`` of ``n`` to the paper's ``formula`` for the samples
        needed, at the ``sparsity`` of the route's own fit.
    regime : str or None
        For a generative and a direct route to networks: which the sparsities favour.
    recommendation : str or None
        A route's name; None if the data single out none.
    reason : str
    baseline : str
        What a route must beat: the majority class, or the covariates alone.
    fits : dict of RegularizedResults
        Each route's fit to all the rows.
    log_odds : pandas.DataFrame
        Each row's held-out log-odds of the non-reference group, by route.
    folds : pandas.Series
        Each row's outer fold.
    """

    def __repr__(self) -> str:
        choice = self.recommendation or "none"
        return f"<Comparison of routes: {choice} recommended; see summary()>"

    def summary(self) -> Summary:
        """The comparison on one page.

        Returns
        -------
        statsmodels.iolib.summary.Summary
            Print it, or call ``as_html``, ``as_latex`` or ``as_csv``.
        """
        from diffstat.comparison.summary import summarise

        return summarise(self)

    def plot_learning_curves(
        self, ax: Axes | None = None, *, measure: str = "error"
    ) -> Axes:
        """Each route's held-out loss against its training rows.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        measure : {"error", "log_loss"}

        Returns
        -------
        matplotlib.axes.Axes
        """
        from diffstat.report.curves import learning_curves

        return learning_curves(self.learning_curve, self.fits, ax, measure)
