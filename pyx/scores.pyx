"""Normal scores, and the latent correlations behind tied ones."""

import numpy as np

from cython cimport floating

from interrupt cimport spend

cdef enum:
    TERMS = 12
    CHUNK = 64


def score_blocks(
    const double[:, ::1] values,
    const Py_ssize_t[:, ::1] order,
    const double[::1] density,
):
    """Give each row's blocks of equal values the normal's mean over their quantiles.

    ``order`` sorts each row, and ``density[k]`` is the normal's at its quantile k / n.
    """
    cdef Py_ssize_t i, j, k, first, p = values.shape[0], n = values.shape[1]
    cdef double[:, ::1] out = np.empty((p, n))
    cdef double score
    with nogil:
        for j in range(p):
            first = 0
            for i in range(1, n + 1):
                if i == n or values[j, order[j, i]] > values[j, order[j, first]]:
                    score = (density[first] - density[i]) / (i - first)
                    for k in range(first, i):
                        out[j, order[j, k]] = score
                    first = i
    return np.asarray(out)


cdef inline void solve_chunk(
    Py_ssize_t count,
    const double* own,
    const double* others,
    Py_ssize_t stride,
    const floating* observed,
    floating* out,
) noexcept nogil:
    """Newton's method from zero. Local copies let its loop vectorise."""
    cdef floating[TERMS * CHUNK] terms
    cdef floating[CHUNK] target
    cdef floating[CHUNK] rho
    cdef Py_ssize_t j, k
    cdef floating value, slope, most = <floating>0.999
    for j in range(count):
        target[j] = observed[j]
        rho[j] = min(max(observed[j] / <floating>(own[0] * others[j]), -most), most)
    # Without ties in one of the two, the series is linear.
    if own[0] != 1:
        for k in range(TERMS):
            for j in range(count):
                terms[k * CHUNK + j] = <floating>(
                    own[k * stride] * others[k * stride + j]
                )
        for _ in range(6):
            for j in range(count):
                value, slope = 0, 0
                for k in range(TERMS - 1, -1, -1):
                    slope = slope * rho[j] + value
                    value = value * rho[j] + terms[k * CHUNK + j]
                # Where the series is flat the data say little: take small steps.
                slope = max(value + slope * rho[j], terms[j] / 2)
                value = rho[j] - (value * rho[j] - target[j]) / slope
                rho[j] = min(max(value, -most), most)
    for j in range(count):
        out[j] = rho[j]


def invert_series(const floating[:, :] observed, const double[:, ::1] series):
    """Find rho in ``observed[i, j] = sum_k series[k, i] series[k, j] rho**(k+1)``.

    ``observed`` is a symmetric matrix, or its last rows, each contiguous.
    """
    cdef Py_ssize_t i, j, first = 0, p = observed.shape[1], top = p - observed.shape[0]
    dtype = np.float32 if floating is float else np.float64
    cdef floating[:, ::1] out = np.empty((p - top, p), dtype)
    cdef double work = 0
    if series.shape[0] != TERMS or series.shape[1] != p or top < 0:
        raise ValueError("series must have twelve terms for each variable")
    if p > 1 and observed.strides[1] != sizeof(floating):
        raise ValueError("the rows must be contiguous")
    with nogil:
        while first < p:
            for i in range(max(first + 1, top), p):
                solve_chunk(
                    min(CHUNK, i - first), &series[0, i], &series[0, first], p,
                    &observed[i - top, first], &out[i - top, first],
                )
                for j in range(max(first, top), min(first + CHUNK, i)):
                    out[j - top, i] = out[i - top, j]
            spend(&work, 200.0 * CHUNK * (p - max(first, top)))
            first += CHUNK
        for i in range(top, p):
            out[i - top, i] = 1
    return np.asarray(out)
