"""What a network test does around each solve, with a variable to a row.

Arrays of pairs run along the rows of the upper triangle.
"""

import numpy as np

from cython cimport floating
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemm, dsyrk, ssyrk

from interrupt cimport spend
from vector cimport (
    LANES,
    add_rows,
    arctanh,
    axpy,
    dot,
    flagged,
    padded,
    transpose_tile,
)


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
    const unsigned char[::1] ranked,
    const double[::1] scores,
    const unsigned char[::1] member,
    const double[:, ::1] directions,
    floating[:, ::1] X,
    floating[:, ::1] scratch,
    double[:, ::1] S,
):
    """Write the members' unit-variance residuals into X, and their correlations into S.

    Variables that are ``ranked`` first get ``scores``, in their ``order``. X has padded
    rows, and ``scratch`` is padded both ways. Returns the standard deviations, which
    are zero for the variables that these members leave constant.
    """
    cdef Py_ssize_t i, j, k, rank, p = values.shape[0], n = directions.shape[1]
    cdef Py_ssize_t step = scratch.shape[1], everyone = values.shape[1]
    cdef double[::1] deviation = np.empty(p)
    cdef double[::1] memory = np.empty(n + 1)
    cdef int[::1] places = np.empty(everyone, np.intc)
    cdef double* x = &memory[0]
    cdef const int* sorting
    cdef double variance, scale
    cdef floating* C = &scratch[0, 0]
    with nogil:
        # Everyone else is written to one spare place, which saves a branch.
        rank = 0
        for i in range(everyone):
            places[i] = <int>(rank if member[i] else n)
            rank += member[i]
        for j in range(p):
            if ranked[j]:
                sorting, rank = &order[j, 0], 0
                for i in range(everyone):
                    k = places[sorting[i]]
                    x[k] = scores[rank]  # scores has one spare entry too
                    rank += k < n
            else:
                for i in range(everyone):
                    x[places[i]] = values[j, i]
            for k in range(directions.shape[0]):
                axpy(n, -dot(n, x, &directions[k, 0]), &directions[k, 0], x)
            variance = dot(n, x, x) / n
            deviation[j] = sqrt(variance) if variance >= 1e-20 else 0
            scale = 1 / deviation[j] if deviation[j] else 0
            for i in range(n):
                X[j, i] = <floating>(x[i] * scale)
            for i in range(n, X.shape[1]):
                X[j, i] = 0
        cross_products(&X[0, 0], <int>p, <int>n, <int>X.shape[1], C, <int>step)
        mirror(C, p, step)
        for j in range(p):
            for i in range(p):
                S[j, i] = C[j * step + i]
            S[j, j] = 1
    return np.asarray(deviation)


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


def multiply(
    const double[:, ::1] theta, const floating[:, ::1] X, floating[:, ::1] out
):
    """Write ``theta @ X`` for a symmetric theta that is often sparse.

    Returns the sum of its absolute partial correlations.
    """
    cdef Py_ssize_t i, j, k, count, p = theta.shape[0], n = X.shape[1], nonzeros = 0
    cdef unsigned char[::1] flags = np.zeros(padded(p), np.uint8)
    cdef int[::1] columns = np.empty(p + 8, np.intc)
    cdef double[::1] scale = np.empty(p)
    cdef double[::1] memory = np.empty(p)
    cdef floating* weights = <floating*>&memory[0]
    cdef unsigned char* flag = &flags[0]
    cdef const double* row
    cdef double strength = 0, own, work = 0, one = 1, zero = 0
    cdef int height = <int>n, width = <int>p
    cdef bint dense = False
    with nogil:
        for j in range(p):
            scale[j] = 1 / sqrt(theta[j, j])
            nonzeros += theta[0, j] != 0
        if floating is double:
            dense = nonzeros == p
            if dense:
                dgemm("N", "N", &height, &width, &width, &one, <double*>&X[0, 0],
                      &height, <double*>&theta[0, 0], &width, &zero, &out[0, 0],
                      &height)
        for j in range(p):
            row, own = &theta[j, 0], 0
            for i in range(p):
                flag[i] = row[i] != 0
            count = flagged(p, flag, &columns[0])
            for k in range(count):
                weights[k] = <floating>row[columns[k]]
                own += fabs(row[columns[k]]) * scale[columns[k]]
            strength += own * scale[j] - 1
            if not dense:
                memset(&out[j, 0], 0, n * sizeof(floating))
                add_rows(n, &X[0, 0], n, count, &columns[0], weights, &out[j, 0])
                spend(&work, <double>n * count)
    return strength / 2


def debias(
    const double[:, ::1] theta,
    floating[:, ::1] U,
    Py_ssize_t n,
    const double[:, ::1] sandwich,
    const double[::1] deviation,
    double unbiased,
    double freedom,
    floating[:, :, ::1] scratch,
    double[:, ::1] out,
):
    """Write each pair's entry of ``T = 2 theta - sandwich``, and its variance.

    An entry's error is the mean product of two rows of ``U = theta @ X``, which is
    overwritten; if ``sandwich`` is None, it is their covariance. Entries are precisions
    times ``unbiased``, in the units of ``deviation``; or if that factor is zero,
    Fisher transforms of partial correlations. Returns T's diagonal.
    """
    cdef Py_ssize_t i, j, count, p = theta.shape[0], step = scratch.shape[2]
    cdef Py_ssize_t first = 0, width = U.shape[1]
    cdef double[:, ::1] by_variable = np.empty((5, p))
    cdef double* diagonal = &by_variable[0, 0]
    cdef double* spread = &by_variable[1, 0]
    cdef double* noise = &by_variable[2, 0]
    cdef double* unit = &by_variable[3, 0]
    cdef double* entries = &by_variable[4, 0]
    cdef floating* u = &U[0, 0]
    cdef floating* C = &scratch[0, 0, 0]
    cdef floating* fourth = &scratch[1, 0, 0]
    cdef bint given = sandwich is not None
    cdef double own, middle
    with nogil:
        cross_products(u, <int>p, <int>n, <int>width, C, <int>step)
        for i in range(p * width):
            u[i] *= u[i]
        cross_products(u, <int>p, <int>n, <int>width, fourth, <int>step)
        for j in range(p):
            own, middle = theta[j, j], sandwich[j, j] if given else C[j * step + j]
            diagonal[j] = min(max(2 * own - middle, own / 2), 1.999 * own)
            spread[j] = max(C[j * step + j], 1e-6 * own)
            if not deviation[j]:
                diagonal[j] = spread[j] = 1
            # The penalty shrinks U's latent spread, 2 theta - T, and the error by less.
            noise[j] = spread[j] * sqrt(own / (2 * own - diagonal[j]))
            if unbiased:
                unit[j] = sqrt(unbiased) / (deviation[j] or 1)
            else:
                unit[j], noise[j] = 1 / sqrt(diagonal[j]), noise[j] / own
        for j in range(p - 1):
            count = p - 1 - j
            if given:
                for i in range(count):
                    entries[i] = 2 * theta[j, j + 1 + i] - sandwich[j, j + 1 + i]
            else:
                for i in range(count):
                    entries[i] = 2 * theta[j, j + 1 + i] - C[j * step + j + 1 + i]
            debias_row(
                count, entries, C + j * step + j + 1, fourth + j * step + j + 1,
                spread + j, noise + j, unit + j, unbiased != 0, 1 / freedom,
                &out[0, first], &out[1, first],
            )
            first += count
    return np.asarray(by_variable)[0]


cdef inline void debias_row(
    Py_ssize_t count,
    const double* entries,
    const floating* C,
    const floating* fourth,
    const double* spread,
    const double* noise,
    const double* unit,
    bint precision,
    double share,
    double* tested,
    double* variance,
) noexcept nogil:
    """The first of each vector by variable is the row's own."""
    cdef Py_ssize_t i
    cdef double own_spread = spread[0], own_noise = noise[0], own_unit = unit[0]
    cdef double overlap, value
    # Heavy tails widen the Gaussian variance by this factor.
    for i in range(count):
        overlap = <double>C[i] * C[i]
        variance[i] = max(fourth[i] / (own_spread * spread[i + 1] + 2 * overlap), 1)
    if precision:
        for i in range(count):
            overlap = <double>C[i] * C[i]
            value = variance[i] * (own_noise * noise[i + 1] + 2 * overlap) - overlap
            variance[i] = value * (own_unit * unit[i + 1]) ** 2 * share
        for i in range(count):
            tested[i] = entries[i] * own_unit * unit[i + 1]
    else:
        for i in range(count):
            variance[i] *= own_noise * noise[i + 1] * share
        for i in range(count):
            value = -entries[i] * own_unit * unit[i + 1]
            tested[i] = arctanh(min(max(value, -0.9999), 0.9999))


def widen_for_ties(
    const double[:, ::1] tied,
    const double[:, ::1] latent,
    const double[::1] reliability,
    double floor,
    double[::1] variance,
):
    """Two mostly tied variables can hardly correlate negatively, so undoing the ties
    magnifies such a correlation and its error beyond their reliability.
    """
    cdef Py_ssize_t i, j, first = 0, p = tied.shape[0]
    cdef double restored, ratio
    with nogil:
        for j in range(p - 1):
            first -= j + 1
            for i in range(j + 1, p):
                restored = fabs(latent[j, i]) * reliability[j] * reliability[i]
                ratio = max((restored + floor) / (fabs(tied[j, i]) + floor), 1)
                variance[first + i] *= ratio * ratio
            first += p


def compare(
    const double[:, ::1] first,
    const double[:, ::1] second,
    const double[:, ::1] diagonals,
    double fade,
    bint studentised,
    double[::1] out,
):
    """Write each pair's standard error, or its difference over that.

    The groups come as `debias` writes them. ``diagonals`` has those of both penalised
    matrices, then both debiased ones. With few rows, an edge shows in the diagonal as
    well as in the partial correlation, so the group that has the edge is weighted by
    its diagonal. ``fade`` is how far to go from Fisher's plain error to that one.
    """
    cdef Py_ssize_t i, j, start = 0, count, p = diagonals.shape[1]
    cdef double[:, ::1] memory = np.empty((3, p))
    cdef double* root_u = &memory[0, 0]
    cdef double* root_v = &memory[1, 0]
    cdef const double* u = &diagonals[0, 0]
    cdef const double* v = &diagonals[1, 0]
    cdef const double *a
    cdef const double *b
    cdef const double *var_a
    cdef const double *var_b
    cdef double[LANES * LANES] error
    cdef Py_ssize_t k
    cdef double share, weighted
    with nogil:
        for j in range(p):
            root_u[j], root_v[j] = sqrt(diagonals[2, j]), sqrt(diagonals[3, j])
        for j in range(p - 1):
            k = j + 1
            while k < p:
                count = min(p - k, LANES * LANES)
                a, var_a = &first[0, start], &first[1, start]
                b, var_b = &second[0, start], &second[1, start]
                for i in range(count):
                    error[i] = sqrt(var_a[i] + var_b[i])
                if fade:
                    for i in range(count):
                        share = b[i] / (b[i] - a[i] if a[i] != b[i] else 1)
                        share = min(max(share, 0), 1)
                        weighted = sqrt(
                            u[j] * u[k + i] * var_a[i] + v[j] * v[k + i] * var_b[i]
                        ) / (
                            (1 - share) * root_u[j] * root_u[k + i]
                            + share * root_v[j] * root_v[k + i]
                        )
                        error[i] += fade * (weighted - error[i])
                if studentised:
                    for i in range(count):
                        error[i] = (b[i] - a[i]) / error[i]
                memcpy(&out[start], &error[0], count * sizeof(double))
                start, k = start + count, k + count
