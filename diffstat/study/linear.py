"""A study as a linear model: rows of about equal variance, in independent units."""

import copy
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from diffstat._arrays import basis, is_rounding, nonzero, pieces, squares
from diffstat._typing import Array, Labels, Mask
from diffstat.study.clusters import Clustered, summing
from diffstat.study.least_squares import LeastSquares
from diffstat.study.study import Study

_FEWEST_SHUFFLES = 200  # the least number of draws, with draw zero


class LinearModel:
    """Of independent rows, or of the differences within pairs.

    Attributes
    ----------
    X, directions : ndarray
        The variables, and orthonormal columns that span all but the groups.
    closes : ndarray
        One in each unit's last row.
    small : bool
        Whether the units are too few for shuffles, or for robust errors.
    """

    small = False

    def __init__(self, study: Study) -> None:
        X, Z = study.contrasts()
        self.exchange, self.intercept = study.exchange, study.exchange.intercept
        self.X, self.directions = np.asfortranarray(X), basis(Z, self.intercept)
        self.closes = np.ones(len(X), np.uint8)

    def indicators(self, labels: Labels) -> Array:
        """For each set of labels, the column of each group but the first, as a row."""
        ones = self._ones(labels[:, self.exchange.rows])
        return 2 * ones - 1 if self.exchange.paired else ones

    def _ones(self, labels: Labels) -> Array:
        others = np.arange(1, self.exchange.n_groups, dtype=np.int8)
        return (labels[:, None] == others[:, None]).astype(float, order="C")

    def samples(self, labels: Labels) -> Labels:
        """For each set of labels, a code that rows share if their variances should."""
        return labels[:, self.exchange.rows] * np.int8(not self.exchange.paired)

    @cached_property
    def fit(self) -> LeastSquares:
        """To the observed labels."""
        indicators = self.indicators(self.exchange.group[None])[0].T
        return LeastSquares(self.X, self.directions, indicators, self.intercept)

    def weighted(self, spreads: Array) -> Self:
        """The model whose rows are divided by their ``spreads``, for `fit` alone."""
        model, fit, spreads = copy.copy(self), self.fit, spreads[:, None]
        model.X = np.asfortranarray((self.X - fit.origin) / spreads)
        model.directions = basis(self.directions / spreads, intercept=False)
        model.fit = LeastSquares(
            model.X, model.directions, fit.indicators / spreads, intercept=False
        )
        return model


class BlockModel(LinearModel):
    """Generalised least squares for clusters, which needs only their blocks' means.

    A block's mean has the variance ``cluster + block + row / size``, and two blocks of
    a cluster have the covariance ``cluster``. These shares come from all the variables,
    without the labels (Smyth, Michaud and Scott 2005). They only weight the blocks:
    robust errors do not rest on them (Liang and Zeger 1986).

    Each cluster gives a row for its mean, and one for each contrast between its blocks.
    A covariate that varies within blocks gives one more row, which holds all that the
    blocks' insides say of its slope.

    Attributes
    ----------
    means, weights : ndarray
        Each block's mean of each variable, and the inverse of its variance.
    """

    exchange: Clustered

    def __init__(self, study: Study) -> None:
        assert isinstance(study.exchange, Clustered)
        self.exchange = exchange = study.exchange
        self.intercept, self.small = False, _is_small(study)
        self.sizes = np.bincount(exchange.blocks)
        # Centred, so that large offsets cost no digits in the sums below.
        Z = study.Z - study.Z[:1]
        design = summing(exchange.blocks) @ Z / self.sizes[:, None]
        inside = Z - design[exchange.blocks]
        inside[:, is_rounding(squares(inside), squares(Z))] = 0
        within = basis(inside, intercept=False)
        design = np.column_stack([np.ones(len(design)), design])
        slopes = np.column_stack([np.zeros(within.shape[1]), within.T @ inside])
        self.means, along, noise = _summarise(study.X, exchange, within)
        centred = self.means - np.nan_to_num(np.fmax.reduce(self.means, axis=0))

        cluster, block, row = self._shares(centred, along, noise, design, slopes)
        self.weights = 1 / (cluster + block + row / self.sizes)
        whitening, is_mean = _whitening(exchange, cluster, block + row / self.sizes)
        # Where clusters hold every group, their means say nothing of the difference.
        crossed = np.mean(exchange.breadth == exchange.n_groups)
        used = ~(is_mean & (crossed == 1 or (self.small and crossed > 0.5)))
        self.whitening, self.owners = whitening[used], exchange.block_units[used]
        unit = 1 / np.sqrt(row or 1)
        self.X = np.asfortranarray(np.vstack([self.whitening @ centred, unit * along]))
        whole = self.weights @ (np.nan_to_num(centred) ** 2 + noise)
        self.X[:, is_rounding(squares(np.nan_to_num(self.X)), whole)] *= 0
        whitened = self.whitening @ design
        whitened[:, is_rounding(squares(whitened), self.weights @ design**2)] = 0
        self.directions = basis(np.vstack([whitened, unit * slopes]), intercept=False)
        self.closes = np.ones(len(self.X), np.uint8)
        self.closes[: len(self.owners) - 1] = np.diff(self.owners) > 0

    def _shares(
        self, means: Array, along: Array, noise: Array, design: Array, slopes: Array
    ) -> tuple[float, float, float]:
        """The median variable's moment estimates, as shares of a block's variance."""
        directions = basis(np.vstack([design, slopes]), intercept=False)
        known = ~np.isnan(means)
        middle = np.nansum(means, axis=0) / nonzero(known.sum(axis=0))
        left = np.vstack([np.where(known, means - middle, 0), along])
        left = (left - directions @ (directions.T @ left))[: len(means)] * known
        freedom = len(means) - (directions[: len(means)] ** 2).sum()
        total = squares(left) / max(freedom, 1) / nonzero(known.mean(axis=0))
        if not (varies := total > 0).any():
            return 0.0, 1.0, 0.0
        breadth = self.exchange.breadth
        crossed = squares(summing(self.exchange.block_units) @ left) - squares(left)
        crossed /= max(int(breadth @ (breadth - 1)), 1)
        cluster = float(np.clip(np.median(crossed[varies] / total[varies]), 0, 0.99))
        row = float(np.median(noise[varies] / total[varies]))
        return cluster, max(1 - cluster - row * np.mean(1 / self.sizes), 0), row

    def indicators(self, labels: Labels) -> Array:
        ones = self._ones(labels[:, self.exchange.block_rows])
        columns = np.zeros((*ones.shape[:2], len(self.X)))
        flat = self.whitening @ ones.reshape(-1, ones.shape[2]).T
        columns[..., : len(flat)] = flat.T.reshape(*ones.shape[:2], -1)
        return columns

    def samples(self, labels: Labels) -> Labels:
        """A cluster's group; one code for those in several, and one for the slopes."""
        exchange, count = self.exchange, self.exchange.n_groups
        own = labels[:, exchange.block_rows[exchange.first_blocks[self.owners]]]
        codes = np.full((len(labels), len(self.X)), count + 1, np.int8)
        codes[:, : own.shape[1]] = np.where(
            exchange.breadth[self.owners] > 1, count, own
        )
        return codes

    def group_means(self) -> Array:
        """Each group's weighted mean, at the average of the covariates."""
        effects = np.vstack([np.zeros(self.X.shape[1]), self.fit.effects.T])
        base = self.means - effects[self.exchange.group[self.exchange.block_rows]]
        known = ~np.isnan(base)
        level = self.weights @ np.where(known, base, 0) / nonzero(self.weights @ known)
        values: Array = effects + level
        values[is_rounding(values**2, squares(effects))] = 0
        return values


def linear_model(study: Study, by_row: LeastSquares) -> LinearModel:
    """``by_row`` is the fit that takes the rows to be independent, as they may be."""
    model = (BlockModel if study.exchange.clustered else LinearModel)(study)
    if study.units is None:
        model.fit = by_row
    return model


def _is_small(study: Study) -> bool:
    """Judged by the two smallest groups, so that the contrasts agree with the whole."""
    sizes = study.exchange.sizes
    first, second = np.argsort(sizes, kind="stable")[:2].tolist()
    pair = study.without_variables().between(first, second).exchange
    few = study.exchange.n_units <= 2 * len(sizes)
    return few or pair.least_pvalue() > 1 / _FEWEST_SHUFFLES


def _summarise(
    X: Array, exchange: Clustered, within: Array
) -> tuple[Array, Array, Array]:
    """The blocks' means, and inside them, the slopes on ``within`` and the variance.

    A mean is that of all the block's rows, with fitted values in the gaps. A cluster
    counts for a variable only if each of its blocks has a value.
    """
    (n, p), blocks, add = X.shape, exchange.blocks, summing(exchange.blocks)
    means, along = np.empty((add.shape[0], p)), np.zeros((within.shape[1], p))
    noise = np.empty(p)
    for part in pieces(p, n, least=8):
        present = np.ascontiguousarray(~np.isnan(X[:, part]))
        highest = np.fmax.reduce(X[:, part], axis=0)
        origin = np.nan_to_num(highest)
        values = np.ascontiguousarray(np.where(present, X[:, part] - origin, 0))
        counts, level = add @ present, np.zeros(means[:, part].shape)
        # Fit the means and the slopes in turn. Without gaps they are orthogonal.
        for _ in range(100):
            step = add @ values / nonzero(counts)
            level += step
            values -= step[blocks] * present
            slopes = within.T @ values
            along[:, part] += slopes
            values -= within @ slopes * present
            if present.all() or (squares(slopes) * n <= 1e-4 * squares(values)).all():
                break
        freedom = (counts - 1).clip(0).sum(axis=0) - within.shape[1]
        noise[part] = squares(values) / np.maximum(freedom, 1) * (freedom > 0)
        lacking = summing(exchange.block_units) @ (counts == 0) > 0
        means[:, part] = np.where(lacking[exchange.block_units], np.nan, level + origin)
    return means, along, noise


def _whitening(
    exchange: Clustered, shared: float, own: Array
) -> tuple[sparse.csr_array, Mask]:
    """What turns blocks into uncorrelated rows of variance one; and which are means.

    A cluster's first row is the weighted mean of its blocks. Each other is a block less
    the weighted mean of those before it (Helmert's contrasts).
    """
    owners, weights = exchange.block_units, 1 / own
    first = exchange.first_blocks[owners]
    is_mean, before = first == np.arange(len(own)), np.cumsum(weights) - weights
    before = np.where(is_mean, 1, before - before[first])
    whole = np.bincount(owners, weights)[owners]
    i, j = (summing(owners).T @ summing(owners)).nonzero()
    entries = np.where(
        is_mean[i],
        weights[j] / (whole * np.sqrt(shared + 1 / whole))[i],
        ((i == j) - (j < i) * weights[j] / before[i]) / np.sqrt(own + 1 / before)[i],
    )
    return sparse.csr_array((entries, (i, j))), is_mean
