# The variance of a mean product, where rows come in clusters.

cdef enum:
    STRIP = 4  # of variables at a time, whose sums with LANES others stay in registers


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
    cdef Py_ssize_t a, c, i, j, k, strip, tile, row
    cdef Py_ssize_t p = U.shape[0], n = clusters.shape[0], side = padded(p)
    dtype = np.float32 if floating is float else np.float64
    counts = np.bincount(clusters)
    cdef const Py_ssize_t[::1] sizes = counts[counts > 0]
    cdef const Py_ssize_t[::1] order = np.argsort(clusters, kind="stable")
    # LANES variables at a time, row by row.
    cdef floating[:, :, ::1] panels = np.zeros((side // LANES, n, LANES), dtype)
    cdef floating[STRIP][LANES] mean, sums, squares
    cdef floating[LANES] others
    cdef floating size, weight
    cdef const floating* own
    cdef double work = 0
    with nogil:
        for j in range(p):
            for i in range(n):
                panels[j // LANES, i, j % LANES] = U[j, order[i]]
        for strip in range((p + STRIP - 1) // STRIP):
            j = strip * STRIP
            own = &panels[j // LANES, 0, j % LANES]
            for tile in range(j // LANES, side // LANES):
                for a in range(STRIP):
                    for k in range(LANES):
                        i = tile * LANES + k
                        mean[a][k] = C[j + a, i] if j + a <= i < p else 0
                        squares[a][k] = mean[a][k] * mean[a][k]
                row = 0
                for c in range(sizes.shape[0]):
                    size = <floating>sizes[c]
                    weight = <floating>(1.0 / max(n - sizes[c], 1))
                    for a in range(STRIP):
                        for k in range(LANES):
                            sums[a][k] = -size * mean[a][k]
                    for i in range(row, row + sizes[c]):
                        memcpy(others, &panels[tile, i, 0], sizeof(others))
                        for a in range(STRIP):
                            axpy(LANES, own[i * LANES + a], &others[0], &sums[a][0])
                    row += sizes[c]
                    for a in range(STRIP):
                        for k in range(LANES):
                            squares[a][k] += weight * sums[a][k] * sums[a][k]
                for a in range(STRIP):
                    memcpy(&out[j + a, tile * LANES], squares[a], sizeof(others))
            spend(&work, <double>n * (side - j) * STRIP)
