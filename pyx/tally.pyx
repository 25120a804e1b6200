"""Boil rows of scores down to what calibration keeps of them."""

import numpy as np

from libc.math cimport fabs, isfinite, sqrt

from vector cimport LANES, total

cdef enum:
    CHUNK = 512


def sum_powers(const double[:, ::1] z):
    """Sum each column's scores, squares, fourth powers and squares capped at 2.25."""
    cdef Py_ssize_t i, row, m = z.shape[1]
    cdef double[:, ::1] out = np.zeros((4, m))
    cdef double* sums = &out[0, 0]
    cdef const double* scores
    with nogil:
        for row in range(z.shape[0]):
            scores = &z[row, 0]
            for i in range(m):
                sums[i] += scores[i]
                sums[m + i] += scores[i] * scores[i]
            for i in range(m):
                sums[2 * m + i] += (scores[i] * scores[i]) ** 2
                sums[3 * m + i] += min(scores[i] * scores[i], 2.25)
    return np.asarray(out)


cdef inline void summarise(Py_ssize_t n, double* squares, double* out) noexcept nogil:
    """Add to the largest, the excess over four and the sum; square the squares."""
    cdef double[CHUNK] excess
    cdef double[LANES] most
    cdef Py_ssize_t i, lane
    for i in range(n):
        excess[i] = max(squares[i] - 4, 0)
    for lane in range(LANES):
        most[lane] = 0
    for i in range(n // LANES):
        for lane in range(LANES):
            most[lane] = max(most[lane], squares[i * LANES + lane])
    for i in range(n & -LANES, n):
        out[0] = max(out[0], squares[i])
    for lane in range(LANES):
        out[0] = max(out[0], most[lane])
    out[1] += total(n, excess)
    out[2] += total(n, squares)
    for i in range(n):
        squares[i] *= squares[i]


def tally(
    const double[:, ::1] z,
    const double[:, ::1] evidence,
    const double[::1] centre,
    const double[::1] precision,
    int n_bins,
    double knee,
    Py_ssize_t nodes,
    Py_ssize_t[::1] bins,
):
    """Count ``x = |z - centre| * precision`` in bins ``n_bins * x / (x + knee)``.

    Returns the counts, three summaries of each row and, if the columns are the pairs
    of ``nodes`` variables, the 4-norm of each variable's scores: that lies between
    their largest and their sum of squares. Summaries and norms are of ``evidence``, if
    given. ``bins``, if given, gets the last row's bins.
    """
    cdef Py_ssize_t i, row, n, first, node, other, rows = z.shape[0], m = z.shape[1]
    cdef Py_ssize_t[::1] counts = np.zeros(n_bins, np.intp)
    cdef double[:, ::1] overall = np.zeros((rows, 3))
    cdef double[:, ::1] by_node = np.zeros((rows, nodes))
    cdef double[CHUNK] squares
    cdef int[CHUNK] places
    cdef const double* scores
    cdef const double* mean
    cdef const double* factor
    cdef double* norms
    cdef double x, place
    cdef bint replaced = evidence is not None, listed = bins is not None
    with nogil:
        for row in range(rows):
            first, node, other = 0, 0, 1
            while first < m:
                n = min(CHUNK, nodes - other if nodes else m - first)
                scores, mean, factor = &z[row, first], &centre[first], &precision[first]
                for i in range(n):
                    x = fabs(scores[i] - mean[i]) * factor[i]
                    place, squares[i] = n_bins * x / (x + knee), x * x
                    places[i] = <int>(place if place < n_bins - 1 else n_bins - 1)
                for i in range(n):
                    counts[places[i]] += 1
                if listed:
                    for i in range(n):
                        bins[first + i] = places[i]
                if replaced:
                    for i in range(n):
                        squares[i] = evidence[row, first + i] ** 2 + 0 * squares[i]
                summarise(n, squares, &overall[row, 0])
                first += n
                if nodes:
                    norms = &by_node[row, 0]
                    norms[node] += total(n, squares)
                    for i in range(n):
                        norms[other + i] += squares[i]
                    other += n
                    if other == nodes:
                        node, other = node + 1, node + 2
            for i in range(3):
                overall[row, i] = sqrt(overall[row, i])
            for i in range(nodes):
                by_node[row, i] = sqrt(sqrt(by_node[row, i]))
    for row in range(rows):
        if not isfinite(overall[row, 2]):
            raise FloatingPointError("a test statistic is not finite")
    return np.asarray(counts), np.asarray(overall), np.asarray(by_node)
