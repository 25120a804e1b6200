# The variance of a mean product, where rows come in clusters.

cdef enum:
    PANEL = 64  # of variables at a time, whose rows then stay in the cache


cdef cluster_squares(
    const floating[:, ::1] U,
    const Py_ssize_t[::1] clusters,
    const floating[:, ::1] C,
    floating[:, ::1] out,
):
    """Write the upper triangle of what stands in for the products' mean square.

    That is ``C**2``, with C their mean, plus the sum over the clusters of
    ``(their sum less its mean)**2 / (n - size)``. Single rows give the mean square.
    """
    cdef Py_ssize_t c, i, j, k, panel, first, last, row, count
    cdef Py_ssize_t p = U.shape[0], n = clusters.shape[0]
    dtype = np.float32 if floating is float else np.float64
    counts = np.bincount(clusters)
    counts = counts[counts > 0]
    cdef const Py_ssize_t[::1] sizes = counts
    cdef const floating[::1] weights = (1 / np.maximum(n - counts, 1)).astype(dtype)
    order = np.argsort(clusters, kind="stable")
    cdef const floating[:, ::1] ordered = np.asarray(U).take(order, axis=1)
    cdef floating[:, ::1] rows = np.zeros((n, PANEL), dtype)
    cdef floating[PANEL] mean, sums, squares
    cdef floating own, size, weight
    cdef const floating* others
    cdef double work = 0
    with nogil:
        for panel in range((p + PANEL - 1) // PANEL):
            first = panel * PANEL
            last = min(first + PANEL, p)
            count = padded(last - first)
            for j in range(first, last):
                for i in range(n):
                    rows[i, j - first] = ordered[j, i]
            for j in range(last):
                for k in range(count):
                    mean[k] = C[j, first + k] if j <= first + k < p else 0
                    squares[k] = mean[k] * mean[k]
                row = 0
                for c in range(sizes.shape[0]):
                    size, weight = <floating>sizes[c], weights[c]
                    own, others = ordered[j, row], &rows[row, 0]
                    for k in range(count):
                        sums[k] = own * others[k] - size * mean[k]
                    for i in range(row + 1, row + sizes[c]):
                        axpy(count, ordered[j, i], &rows[i, 0], &sums[0])
                    for k in range(count):
                        squares[k] += weight * sums[k] * sums[k]
                    row += sizes[c]
                memcpy(&out[j, first], squares, count * sizeof(floating))
                spend(&work, <double>n * count)
