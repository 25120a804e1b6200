# The quick solver for a small lasso whose matrix G has a unit diagonal and is used
# once: min x'Gx/2 - s'x + sum(penalty |x|).
#
# Coordinate descent picks the signs. Conjugate gradients then do the rest, as they
# vectorise well and shrug off a few strong common factors. Vectors and the rows of G
# are zero from size to padded(size).

from cython cimport floating

from vector cimport LANES, absolute, axpy, dot, padded, soft_threshold


cdef inline floating four_rows(
    const floating* G, Py_ssize_t n, const floating* x
) noexcept nogil:
    return (x[0] * G[0] + x[1] * G[n]) + (x[2] * G[2 * n] + x[3] * G[3 * n])


cdef inline void multiply_strip(
    Py_ssize_t size,
    Py_ssize_t n,
    Py_ssize_t width,
    const floating* G,
    const floating* x,
    floating* out,
) noexcept nogil:
    """With a constant width, the sums stay in registers."""
    cdef Py_ssize_t k, lane
    cdef floating[2 * LANES] total
    # GCC would turn plain loops that zero or copy them into slow string instructions.
    for lane in range(width):
        total[lane] = four_rows(G + lane, n, x)
    for k in range(4, size, 4):
        for lane in range(width):
            total[lane] += four_rows(G + k * n + lane, n, x + k)
    for lane in range(width):
        out[lane] = total[lane] + 0


cdef inline void multiply(
    Py_ssize_t size, const floating* G, const floating* x, floating* out
) noexcept nogil:
    """out = Gx. G has padded(size) columns, and rows up to a multiple of four."""
    cdef Py_ssize_t first = 0, n = padded(size)
    while first + 2 * LANES <= n:
        multiply_strip(size, n, 2 * LANES, G + first, x, out + first)
        first += 2 * LANES
    if first < n:
        multiply_strip(size, n, LANES, G + first, x, out + first)


cdef inline void descend(
    Py_ssize_t size,
    const floating* G,
    const floating* penalty,
    floating* x,
    floating* r,
) noexcept nogil:
    cdef Py_ssize_t k, n = padded(size)
    cdef floating value
    for k in range(size):
        value = soft_threshold(x[k] + r[k], penalty[k])
        if value != x[k]:
            axpy(n, x[k] - value, G + k * n, r)
            x[k] = value


cdef inline floating support_residual(
    Py_ssize_t n,
    const floating* penalty,
    const floating* x,
    const floating* r,
    floating* out,
) noexcept nogil:
    """Minus the gradient on the non-zeros; returns its sum of squares."""
    cdef Py_ssize_t k
    cdef floating value
    for k in range(n):
        value = r[k] - (penalty[k] if x[k] > 0 else -penalty[k])
        out[k] = value if x[k] != 0 else 0
    return dot(n, out, out)


cdef inline int conjugate_gradients(
    Py_ssize_t size,
    const floating* G,
    const floating* penalty,
    floating* x,
    floating* r,
    floating target,
    int budget,
    floating* scratch,
) noexcept nogil:
    """Minimise over the non-zeros, dropping any that hit zero; return budget left."""
    cdef Py_ssize_t k, first, n = padded(size)
    cdef floating* residual = scratch
    cdef floating* direction = scratch + n
    cdef floating* image = scratch + 2 * n
    cdef floating length, before, curvature
    cdef floating norm = support_residual(n, penalty, x, r, residual), memory = 0
    cdef int crossings
    for k in range(n):
        direction[k] = 0
    while norm > target and budget > 0:
        budget -= 1
        for k in range(n):
            direction[k] = residual[k] + memory * direction[k]
        multiply(size, G, direction, image)
        curvature = dot(n, direction, image)
        if not curvature > 0:
            return 0
        length = norm / curvature
        crossings, first = 0, -1
        for k in range(n):
            crossings += x[k] * (x[k] + length * direction[k]) < 0
        if crossings:
            for k in range(size):
                if x[k] * (x[k] + length * direction[k]) < 0:
                    length, first = -x[k] / direction[k], k
        for k in range(n):
            x[k] += length * direction[k]
            r[k] -= length * image[k]
        if first >= 0:
            x[first] = 0
        before, norm = norm, support_residual(n, penalty, x, r, residual)
        memory = 0 if crossings else norm / before
    return budget


cdef inline bint solve_quickly(
    Py_ssize_t size,
    const floating* G,
    const floating* s,
    const floating* penalty,
    floating* x,
    floating tol,
    floating* scratch,
) noexcept nogil:
    """Try to bring the root mean square error of the conditions below tol."""
    cdef Py_ssize_t k, n = padded(size)
    cdef floating* r = scratch
    cdef int violators, budget = 40 + <int>size
    cdef bint polished = False
    multiply(size, G, x, r)
    for k in range(n):
        r[k] = s[k] - r[k]
    while budget > 0:
        violators = 0
        for k in range(n):
            violators += (x[k] == 0) & (absolute(r[k]) > penalty[k] + tol)
        if violators:
            descend(size, G, penalty, x, r)
            budget -= 2
        elif polished:
            return True
        budget = conjugate_gradients(
            size, G, penalty, x, r, size * tol * tol, budget, scratch + n
        )
        polished = True
    return False
