# What a logit's score tests need of every variable, in one pass over the data.

from vector cimport axpy, dot


def addition_sums(
    const double[::1, :] X,
    const double[::1] origin,
    const double[:, ::1] directions,
    const double[:, ::1] loadings,
    const double[::1] factor,
    const double[:, ::1] vectors,
    const double[::1] weights,
):
    """Rows of ``vectors @ A``, then ``weights @ A**2``, without storing

    ``A = (X - origin - directions.T @ loadings) * factor``.
    """
    cdef Py_ssize_t i, j, k, n = X.shape[0], count = vectors.shape[0]
    cdef double[:, ::1] sums = np.empty((count + 1, X.shape[1]))
    cdef double[::1] buffer = np.empty(n)
    cdef double* column = &buffer[0]
    cdef const double* source
    cdef double first, work = 0
    with nogil:
        for j in range(X.shape[1]):
            source, first = &X[0, j], origin[j]
            for i in range(n):
                column[i] = source[i] - first
            for k in range(directions.shape[0]):
                axpy(n, -loadings[k, j], &directions[k, 0], column)
            for k in range(count):
                sums[k, j] = factor[j] * dot(n, column, &vectors[k, 0])
            for i in range(n):
                column[i] *= column[i]
            sums[count, j] = factor[j] * factor[j] * dot(n, column, &weights[0])
            spend(&work, n * (count + 4.0))
    return np.asarray(sums)
