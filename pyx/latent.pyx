"""Undo the weakening of correlations by ties."""

import numpy as np

from interrupt cimport spend

cdef enum:
    TERMS = 12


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
            for _ in range(7):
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
