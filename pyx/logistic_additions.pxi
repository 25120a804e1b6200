# What a logit's score tests need of every variable, in one pass over the data.

from vector cimport LANES, add_rows, lane_sum, padded

cdef enum:
    STREAMS = 8  # memory delivers several distant runs faster than one


cdef lined_up(Py_ssize_t rows, Py_ssize_t n):
    """Zeros in rows of whole cache lines, which vector instructions read fastest."""
    room = np.zeros(rows * n + 8)
    start = (64 - room.ctypes.data % 64) // 8
    return room[start:start + rows * n].reshape(rows, n)


cdef inline void four_sums(
    Py_ssize_t n, const double* x, const double* v, bint square, double* out
) noexcept nogil:
    """The products of x with four rows of v; with the first, perhaps of its square."""
    cdef Py_ssize_t i, k, lane
    cdef double[LANES] a, b, c, d
    for lane in range(LANES):
        a[lane] = b[lane] = c[lane] = d[lane] = 0
    for k in range(n // LANES):
        for lane in range(LANES):
            i = k * LANES + lane
            a[lane] += (x[i] * x[i] if square else x[i]) * v[i]
            b[lane] += x[i] * v[n + i]
            c[lane] += x[i] * v[2 * n + i]
            d[lane] += x[i] * v[3 * n + i]
    out[0], out[1] = lane_sum(&a[0]), lane_sum(&b[0])
    out[2], out[3] = lane_sum(&c[0]), lane_sum(&d[0])


cdef inline void read_together(
    Py_ssize_t n, Py_ssize_t count, const double** sources, double* out
) noexcept nogil:
    """Copy columns to padded rows, a little of each in turn."""
    cdef Py_ssize_t i, k, turn, whole = n & -LANES, length = padded(n)
    for turn in range(n // LANES):
        i = turn * LANES
        for k in range(count):
            memcpy(out + k * length + i, sources[k] + i, LANES * sizeof(double))
    for k in range(count):
        for i in range(whole, n):
            out[k * length + i] = sources[k][i]


cdef inline void sum_runs(
    Py_ssize_t length, const double* columns, const double* v, Py_ssize_t runs,
    const Py_ssize_t* starts, Py_ssize_t count, double* out, Py_ssize_t stride,
) noexcept nogil:
    """Each column's product with v over each run; together, as runs may be short."""
    cdef Py_ssize_t i, k, s
    cdef double[STREAMS] sums
    for k in range(runs):
        for s in range(STREAMS):
            sums[s] = 0
        for i in range(starts[k], starts[k + 1]):
            for s in range(STREAMS):
                sums[s] += columns[s * length + i] * v[i]
        for s in range(count):
            out[s * stride + k] = sums[s]


def addition_sums(
    const double[::1, :] X,
    const double[::1] origin,
    directions,
    const double[:, ::1] loadings,
    const double[::1] factor,
    vectors,
    weights,
    const Py_ssize_t[::1] starts=None,
    double[:, ::1] totals=None,
):
    """``weights @ A**2``, then the rows of ``vectors @ A``, without storing A.

    A is ``(X - origin - directions @ loadings) * factor``. For each variable,
    ``totals`` gets the first vector's product over each run of rows between ``starts``,
    before the ``factor``.
    """
    cdef Py_ssize_t n = X.shape[0], p = X.shape[1], length = padded(n)
    cdef Py_ssize_t i, j, k, s, first, streams, apart = (p + STREAMS - 1) // STREAMS
    cdef Py_ssize_t used = loadings.shape[0], count = len(vectors) + 1
    cdef Py_ssize_t runs = 0 if starts is None else starts.shape[0] - 1
    # The directions, and then what each column meets, filled up to fours.
    room = lined_up(used + (count + 3 & -4), length)
    room[:used, :n] = directions.T
    room[used, :n], room[used + 1:used + count, :n] = weights, vectors
    cdef double[:, ::1] rows = room, columns = lined_up(STREAMS, length)
    cdef double[:, ::1] sums = np.empty((count, p))
    cdef double[::1] shares = np.empty(used + 1), found = np.empty(count + 3)
    cdef int[::1] order = np.arange(used + 1, dtype=np.intc)
    cdef const double* sources[STREAMS]
    cdef double* column
    cdef double level, work = 0
    with nogil:
        for first in range(apart):
            streams = (p - first + apart - 1) // apart
            for s in range(streams):
                sources[s] = &X[0, first + s * apart]
            read_together(n, streams, &sources[0], &columns[0, 0])
            for s in range(streams):
                j, column = first + s * apart, &columns[s, 0]
                level = origin[j]
                for i in range(n):
                    column[i] -= level
                for k in range(used):
                    shares[k] = -loadings[k, j]
                add_rows(n, &rows[0, 0], length, used, &order[0], &shares[0], column)
                four_sums(length, column, &rows[used, 0], True, &found[0])
                for k in range(4, count, 4):
                    four_sums(length, column, &rows[used + k, 0], False, &found[k])
                found[0] *= factor[j]
                for k in range(count):
                    sums[k, j] = factor[j] * found[k]
            if runs:
                sum_runs(
                    length, &columns[0, 0], &rows[used + 1, 0], runs, &starts[0],
                    streams, &totals[first, 0], apart * runs,
                )
            spend(&work, n * streams * (count + 4.0))
    return np.asarray(sums)
