"""What a network test does around each solve, with a variable to a row.

Arrays of pairs run along the rows of the upper triangle.
"""

import numpy as np

from cython cimport floating
from libc.math cimport fabs, sqrt, sqrtf
from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport dsyrk, ssyrk

from interrupt cimport spend
from vector cimport LANES, add_rows, arctanh, axpy, dot, padded, transpose_tile

cdef enum:
    CHUNK = 512

include "network_gaps.pxi"
include "network_clusters.pxi"


cdef int cross_products(
    const floating* X, int p, int n, int stride, floating* out, int step
) except -1 nogil:
    """The upper triangle of ``X @ X.T / n``."""
    cdef floating scale = <floating>(1.0 / n), zero = 0
    cdef double work = 0
    if floating is float:
        ssyrk("L", "T", &p, &n, &scale, <float*>X, &stride, &zero, out, &step)
    else:
        dsyrk("L", "T", &p, &n, &scale, <double*>X, &stride, &zero, out, &step)
    return spend(&work, <double>p * p * n / 8)


def standardise(
    const double[:, ::1] values,
    const int[:, ::1] order,
    const unsigned char[::1] member,
    const double[:, ::1] directions,
    floating[:, ::1] X,
    products,
    const unsigned char[:, ::1] present=None,
    const double[::1] steps=None,
):
    """Write the members' unit-variance residuals into X, whose rows may be padded.

    ``values`` has everyone's; or, if there is an ``order`` of everyone, the members'
    sorted scores and one spare. ``products``, if given, is padded both ways, and gets
    the correlations. Returns the standard deviations, which are zero for variables that
    these members leave constant, and the values' mean products with the directions.

    Members keep only the cells that are ``present``, if that is given; the others are
    zero. Ranks count in ``steps`` along each variable's scores, if those are given.
    """
    cdef Py_ssize_t i, j, k, rank, p = values.shape[0], n = directions.shape[1]
    cdef Py_ssize_t everyone = member.shape[0]
    cdef floating[:, ::1] S = products
    cdef double[::1] deviation = np.empty(p)
    cdef double[:, ::1] loadings = np.empty((directions.shape[0], p))
    cdef double[::1] memory = np.empty(n + 1)
    cdef int[::1] places = np.empty(everyone, np.intc)
    cdef double* x = &memory[0]
    cdef const double* source
    cdef const int* sorting
    cdef double variance, scale, along, step, rows = n
    cdef bint ranked = order is not None, correlated = products is not None
    cdef bint gappy = present is not None, stepped = steps is not None
    cdef OwnRows own = OwnRows(directions) if gappy else None
    cdef unsigned char[::1] counted = np.empty(n + 1, np.uint8)
    with nogil:
        counted[:] = 1
        counted[n] = 0
        # Everyone else is written to one spare place, which saves a branch.
        rank = 0
        for i in range(everyone):
            places[i] = <int>(rank if member[i] else n)
            rank += member[i]
        for j in range(p):
            source = &values[j, 0]
            if gappy:
                memcpy(&counted[0], &present[j, 0], n)
            if ranked and stepped:
                sorting, rank, step = &order[j, 0], 0, steps[j]
                for i in range(everyone):
                    k = places[sorting[i]]
                    x[k] = source[<Py_ssize_t>((rank + 0.5 * counted[k]) * step)]
                    rank += counted[k]
            elif ranked:
                sorting, rank = &order[j, 0], 0
                for i in range(everyone):
                    k = places[sorting[i]]
                    x[k] = source[rank]
                    rank += k < n
            else:
                for i in range(everyone):
                    x[places[i]] = source[i]
            if gappy:
                rows = own.take_out(x, &counted[0])
            for k in range(directions.shape[0]):
                along = own.coef[k] if gappy else dot(n, x, &directions[k, 0])
                axpy(0 if gappy else n, -along, &directions[k, 0], x)
                loadings[k, j] = along / sqrt(n)
            variance = dot(n, x, x) / n
            deviation[j] = sqrt(variance * n / rows) if variance >= 1e-20 else 0
            scale = 1 / sqrt(variance) if deviation[j] else 0
            for i in range(n):
                X[j, i] = <floating>(x[i] * scale)
            for i in range(n, X.shape[1]):
                X[j, i] = 0
        if correlated:
            cross_products(
                &X[0, 0], <int>p, <int>n, <int>X.shape[1], &S[0, 0], <int>S.shape[1]
            )
            mirror(&S[0, 0], p, S.shape[1])
            for j in range(p):
                S[j, j] = 1
    return deviation.base, loadings.base


cdef void mirror(floating* C, Py_ssize_t p, Py_ssize_t step) noexcept nogil:
    """Copy the upper triangle to the lower."""
    cdef Py_ssize_t i, j, a, b, down, across
    for down in range(padded(p) // LANES):
        a = down * LANES
        for across in range(down):
            b = across * LANES
            transpose_tile(C + b * step + a, step, C + a * step + b, step)
        for j in range(a, a + LANES):
            for i in range(a, j):
                C[j * step + i] = C[i * step + j]


def multiply(theta, const floating[:, ::1] X, floating[:, ::1] out):
    """Write ``theta @ X``, for a `SparsePrecision`."""
    cdef const double[::1] diagonal = theta.diagonal
    cdef const Py_ssize_t[::1] starts = theta.starts
    cdef const int[::1] columns = theta.columns
    cdef const double[::1] values = theta.values
    cdef Py_ssize_t i, j, k, count, p = X.shape[0], n = X.shape[1]
    cdef double[::1] memory = np.empty(p)
    cdef floating* weights = <floating*>&memory[0]
    cdef floating* target
    cdef const floating* source
    cdef floating own
    cdef double work = 0
    with nogil:
        for j in range(p):
            own, source, target = <floating>diagonal[j], &X[j, 0], &out[j, 0]
            for i in range(n):
                target[i] = own * source[i]
            count = starts[j + 1] - starts[j]
            for k in range(count):
                weights[k] = <floating>values[starts[j] + k]
            if count:
                add_rows(n, &X[0, 0], n, count, &columns[starts[j]], weights, target)
            spend(&work, <double>n * count)


def debias(
    theta,
    floating[:, ::1] U,
    Py_ssize_t n,
    const floating[:, ::1] sandwich,
    const double[::1] deviation,
    double unbiased,
    double freedom,
    floating[:, :, ::1] scratch,
    floating[:, ::1] out,
    const Py_ssize_t[::1] clusters=None,
):
    """Write each pair's entry of ``T = 2 theta - sandwich``, and its variance.

    An entry's error is the mean product of two rows of ``U = theta @ X``, which is
    overwritten; if ``sandwich`` is None, it is their covariance. Entries are precisions
    times ``unbiased``, in the units of ``deviation``; or if that factor is zero,
    Fisher transforms of partial correlations. With the rows' ``clusters``, products are
    added up within each before their variance is taken.

    Returns T's diagonal, and the sums of T's and of theta's absolute partial
    correlations, both over theta's edges.
    """
    cdef const double[::1] own = theta.diagonal
    cdef const Py_ssize_t[::1] starts = theta.starts
    cdef const int[::1] columns = theta.columns
    cdef const double[::1] values = theta.values
    cdef Py_ssize_t i, j, k, p = U.shape[0], step = scratch.shape[2]
    cdef Py_ssize_t first = 0, width = U.shape[1]
    cdef double[::1] diagonal = np.empty(p)
    cdef double[::1] memory = np.empty(4 * p)
    cdef floating* spread = <floating*>&memory[0]
    cdef floating* noise = spread + p
    cdef floating* unit = noise + p
    cdef floating* entries = unit + p
    cdef floating* u = &U[0, 0]
    cdef floating* C = &scratch[0, 0, 0]
    cdef floating* fourth = &scratch[1, 0, 0]
    cdef bint given = sandwich is not None
    cdef double middle, debiased = 0, penalised = 0
    cdef bint clustered = clusters is not None
    with nogil:
        cross_products(u, <int>p, <int>n, <int>width, C, <int>step)
    if clustered:
        cluster_squares(U, clusters, scratch[0], scratch[1])
    with nogil:
        if not clustered:
            for i in range(p * width):
                u[i] *= u[i]
            cross_products(u, <int>p, <int>n, <int>width, fourth, <int>step)
        for j in range(p):
            middle = sandwich[j, j] if given else C[j * step + j]
            diagonal[j] = min(max(2 * own[j] - middle, own[j] / 2), 1.999 * own[j])
            spread[j] = <floating>max(C[j * step + j], 1e-6 * own[j])
            if not deviation[j]:
                diagonal[j], spread[j] = 1, 1
            # The penalty shrinks U's latent spread, 2 theta - T, and the error by less.
            noise[j] = <floating>(spread[j] * sqrt(own[j] / (2 * own[j] - diagonal[j])))
            if unbiased:
                unit[j] = <floating>(sqrt(unbiased) / (deviation[j] or 1))
            else:
                unit[j] = <floating>(1 / sqrt(diagonal[j]))
                noise[j] /= <floating>own[j]
        for j in range(p - 1):
            if given:
                for i in range(j + 1, p):
                    entries[i] = -sandwich[j, i]
            else:
                for i in range(j + 1, p):
                    entries[i] = -C[j * step + i]
            for k in range(starts[j], starts[j + 1]):
                i = columns[k]
                if i > j:
                    entries[i] += <floating>(2 * values[k])
                    debiased += min(
                        fabs(entries[i]) / sqrt(diagonal[i] * diagonal[j]), 1
                    )
                    penalised += fabs(values[k]) / sqrt(own[i] * own[j])
            debias_row(
                p - 1 - j, entries + j + 1, C + j * step + j + 1,
                fourth + j * step + j + 1, spread + j, noise + j, unit + j,
                unbiased != 0, <floating>(1 / freedom), &out[0, first], &out[1, first],
            )
            first += p - 1 - j
    return diagonal.base, (debiased, penalised)


cdef inline void debias_row(
    Py_ssize_t count,
    const floating* entries,
    const floating* C,
    const floating* fourth,
    const floating* spread,
    const floating* noise,
    const floating* unit,
    bint precision,
    floating share,
    floating* tested,
    floating* variance,
) noexcept nogil:
    """The first of each vector by variable is the row's own."""
    cdef Py_ssize_t i
    cdef floating own_spread = spread[0], own_noise = noise[0], own_unit = unit[0]
    cdef floating overlap, value, one = 1, limit = <floating>0.9999
    # Heavy tails widen the Gaussian variance by this factor.
    for i in range(count):
        overlap = C[i] * C[i]
        value = fourth[i] / (own_spread * spread[i + 1] + overlap + overlap)
        variance[i] = max(value, one)
    if precision:
        for i in range(count):
            overlap, value = C[i] * C[i], own_unit * unit[i + 1]
            variance[i] = (value * value * share) * (
                variance[i] * (own_noise * noise[i + 1] + overlap + overlap) - overlap
            )
        for i in range(count):
            tested[i] = entries[i] * own_unit * unit[i + 1]
    else:
        for i in range(count):
            variance[i] *= own_noise * noise[i + 1] * share
        for i in range(count):
            value = -entries[i] * own_unit * unit[i + 1]
            tested[i] = arctanh(min(max(value, -limit), limit))


def compare(
    const floating[:, ::1] first,
    const floating[:, ::1] second,
    const floating[:, ::1] diagonals,
    double weighting,
    bint studentised,
    floating[::1] out,
):
    """Write each pair's standard error, or its difference over that.

    The groups come as `debias` writes them. ``diagonals`` has those of both penalised
    matrices, then the roots of both debiased ones. With few rows, an edge shows in the
    diagonal as well as in the partial correlation, so the group that has the edge is
    weighted by its diagonal. ``weighting`` goes from Fisher's error, at 0, to that one.
    """
    cdef Py_ssize_t i, j, k, count, start = 0, p = diagonals.shape[1]
    cdef const floating* u = &diagonals[0, 0]
    cdef const floating* v = &diagonals[1, 0]
    cdef const floating* root_u = &diagonals[2, 0]
    cdef const floating* root_v = &diagonals[3, 0]
    cdef const floating *a
    cdef const floating *b
    cdef const floating *var_a
    cdef const floating *var_b
    cdef floating[CHUNK] error  # being local, it lets the loops vectorise
    cdef floating share, weighted, zero = 0, one = 1, step = <floating>weighting
    with nogil:
        for j in range(p - 1):
            k = j + 1
            while k < p:
                count = min(p - k, CHUNK)
                a, var_a = &first[0, start], &first[1, start]
                b, var_b = &second[0, start], &second[1, start]
                for i in range(count):
                    error[i] = root(var_a[i] + var_b[i])
                if step:
                    for i in range(count):
                        share = b[i] / (b[i] - a[i] if a[i] != b[i] else one)
                        share = min(max(share, zero), one)
                        weighted = root(
                            u[j] * u[k + i] * var_a[i] + v[j] * v[k + i] * var_b[i]
                        ) / (
                            (one - share) * root_u[j] * root_u[k + i]
                            + share * root_v[j] * root_v[k + i]
                        )
                        error[i] += step * (weighted - error[i])
                if studentised:
                    for i in range(count):
                        error[i] = (b[i] - a[i]) / error[i]
                for i in range(count):
                    out[start + i] = error[i]
                start, k = start + count, k + count


cdef inline floating root(floating x) noexcept nogil:
    return sqrtf(x) if floating is float else sqrt(x)
