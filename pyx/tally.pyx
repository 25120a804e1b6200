"""Boil rows of scores down to what calibration keeps of them."""

import numpy as np

from libc.math cimport fabs, isfinite, sqrt

from vector cimport LANES, total

cdef enum:
    CHUNK = 512


def add_powers(const float[:, ::1] z, double[:, ::1] out):
    """Add each column's scores, squares and fourth powers to ``out``, and return it."""
    cdef Py_ssize_t i, k, n, row, first = 0, m = z.shape[1]
    cdef double[3][CHUNK] sums  # being local, it lets the loops vectorise
    cdef const float* scores
    cdef double x
    with nogil:
        while first < m:
            n = min(CHUNK, m - first)
            for i in range(n):
                sums[0][i] = sums[1][i] = sums[2][i] = 0
            for row in range(z.shape[0]):
                scores = &z[row, first]
                for i in range(n):
                    x = scores[i]
                    sums[0][i] += x
                    sums[1][i] += x * x
                    sums[2][i] += (x * x) * (x * x)
            for k in range(3):
                for i in range(n):
                    out[k, first + i] += sums[k][i]
            first += n
    return out.base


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
    const float[:, ::1] z,
    const float[:, ::1] evidence,
    const double[::1] centre,
    double precision,
    const double[::1] width,
    double own_share,
    int n_bins,
    double knee,
    Py_ssize_t nodes,
    Py_ssize_t[::1] bins,
):
    """Count the standardised scores ``x`` in bins ``n_bins * x / (x + knee)``.

    With ``d = |z - centre| * precision``, ``x`` is d over the fourth root of
    ``width - own_share * d**4``, where that is above one.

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
    cdef const float* scores
    cdef double* norms
    cdef double x, place
    cdef bint replaced = evidence is not None, listed = bins is not None
    cdef bint widened = width is not None
    with nogil:
        for row in range(rows):
            first, node, other = 0, 0, 1
            while first < m:
                n = min(CHUNK, nodes - other if nodes else m - first)
                scores = &z[row, first]
                for i in range(n):
                    squares[i] = fabs(scores[i] - centre[first + i]) * precision
                for i in range(n if widened else 0):
                    if width[first + i] > 1:  # which is rare
                        x = squares[i] * squares[i]
                        x = max(width[first + i] - own_share * x * x, 1)
                        squares[i] /= sqrt(sqrt(x))
                for i in range(n):
                    x = squares[i]
                    place, squares[i] = n_bins * x / (x + knee), x * x
                    places[i] = <int>(place if place < n_bins - 1 else n_bins - 1)
                for i in range(n):
                    counts[places[i]] += 1
                if listed:
                    for i in range(n):
                        bins[first + i] = places[i]
                if replaced:
                    for i in range(n):
                        x = evidence[row, first + i]
                        squares[i] = x * x + 0 * squares[i]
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
