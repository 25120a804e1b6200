"""Normal scores, and the latent correlations behind tied ones."""

import numpy as np

from interrupt cimport spend

cdef enum:
    TERMS = 12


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


def invert_series(const double[:, ::1] observed, const double[:, ::1] series):
    """Find rho in ``observed[i, j] = sum_k series[k, i] series[k, j] rho**(k+1)``."""
    cdef Py_ssize_t i, j, k, p = observed.shape[0]
    cdef double[:, ::1] out = np.eye(p)
    cdef double[TERMS] own
    cdef double rho, value, slope, lead, work = 0
    cdef double* row
    cdef const double* target
    cdef const double* other = &series[0, 0]
    if series.shape[0] != TERMS or series.shape[1] != p:
        raise ValueError("series must have twelve terms for each variable")
    with nogil:
        for i in range(p):
            row, target = &out[i, 0], &observed[i, 0]
            for k in range(TERMS):
                own[k] = series[k, i]
            # Without ties in one of the two, the series is linear.
            for _ in range(1 if own[0] == 1 else 7):
                for j in range(i):
                    rho, value, slope, lead = row[j], 0, 0, own[0] * other[j]
                    for k in range(TERMS - 1, -1, -1):
                        slope = slope * rho + value
                        value = value * rho + own[k] * other[k * p + j]
                    # Where the series is flat the data say little: take small steps.
                    slope = max(value + slope * rho, lead / 2)
                    rho -= (value * rho - target[j]) / slope
                    row[j] = min(max(rho, -0.999), 0.999)
            for j in range(i):
                out[j, i] = row[j]
            spend(&work, 200.0 * i)
    return np.asarray(out)
