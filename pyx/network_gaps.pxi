# Residuals and correlations of variables that lack some of their values.

cdef class OwnRows:
    """Regresses a variable on orthonormal directions, without the rows that it lacks.

    With E those rows of the directions, it solves ``(I - E'E) coef = directions @ x``
    by conjugate gradients, which read only E and take few steps if E is short.
    """

    cdef const double[:, ::1] directions
    cdef double[:, ::1] lacking, vectors
    cdef double[::1] coef, along
    cdef Py_ssize_t[::1] gaps

    def __init__(self, directions):
        q, n = directions.shape[0], directions.shape[1]
        self.directions, self.lacking = directions, np.empty((q, n))
        self.vectors, self.coef = np.empty((3, q)), np.empty(q)
        self.along, self.gaps = np.empty(n), np.empty(n + 1, np.intp)

    cdef double take_out(self, double* x, const unsigned char* present) noexcept nogil:
        """Leave the residuals in x, with zeros in its gaps; return its rows."""
        cdef Py_ssize_t i, k, m = 0
        cdef Py_ssize_t q = self.directions.shape[0], n = self.directions.shape[1]
        for i in range(n):
            self.gaps[m] = i
            m += not present[i]
        for i in range(m):
            x[self.gaps[i]] = 0
        for k in range(q):
            self.vectors[0, k] = dot(n, x, &self.directions[k, 0])
            for i in range(m):
                self.lacking[k, i] = self.directions[k, self.gaps[i]]
        self.solve(m)
        for k in range(q):
            axpy(n, -self.coef[k], &self.directions[k, 0], x)
        for i in range(m):
            x[self.gaps[i]] = 0
        return max(n - m, 1)

    cdef void solve(self, Py_ssize_t m) noexcept nogil:
        cdef Py_ssize_t i, k, q = self.directions.shape[0]
        cdef double* left = &self.vectors[0, 0]
        cdef double* way = &self.vectors[1, 0]
        cdef double* image = &self.vectors[2, 0]
        cdef double size = dot(q, left, left), enough = 1e-26 * size, curvature, last
        for k in range(q):
            self.coef[k], way[k] = 0, left[k]
        for _ in range(2 * q):
            for i in range(m):
                self.along[i] = 0
            for k in range(q):
                axpy(m, way[k], &self.lacking[k, 0], &self.along[0])
            for k in range(q):
                image[k] = way[k] - dot(m, &self.lacking[k, 0], &self.along[0])
            curvature = dot(q, way, image)
            # A direction may lie wholly in the gaps, and then has nothing to fit.
            if size <= enough or curvature <= 1e-10 * dot(q, way, way):
                return
            axpy(q, size / curvature, way, &self.coef[0])
            axpy(q, -size / curvature, image, left)
            last, size = size, dot(q, left, left)
            for k in range(q):
                way[k] = left[k] + size / last * way[k]


def pairwise(
    const floating[:, ::1] X,
    const unsigned char[:, ::1] present,
    const floating[:, ::1] overlap,
    floating[:, ::1] S,
):
    """Turn S into each pair's correlation on the ``overlap`` rows that both have.

    X and S come as `standardise` writes them: each row of X sums to zero, and has a
    mean square of one. So the sums over the shared rows follow from those in the gaps.
    """
    cdef Py_ssize_t i, j, m, p = present.shape[0], n = present.shape[1]
    dtype = np.float32 if floating is float else np.float64
    cdef floating[:, ::1] powers = np.empty((n, 2 * p), dtype)
    # [j, i] and [j, p + i] are variable i's sum and sum of squares in j's gaps.
    cdef floating[:, ::1] lost = np.zeros((p, 2 * p), dtype)
    cdef floating[::1] ones = np.ones(n, dtype)
    cdef floating[:, ::1] column = np.empty((2, p), dtype)
    cdef int[::1] gaps = np.empty(n + 1, np.intc)
    cdef floating each, own, other, value, one = 1, rows = <floating>n
    cdef floating least = <floating>(1e-5 * n)
    cdef double work = 0
    with nogil:
        for j in range(p):
            for i in range(n):
                powers[i, j], powers[i, p + j] = X[j, i], X[j, i] * X[j, i]
        for j in range(p):
            m = 0
            for i in range(n):
                gaps[m] = <int>i
                m += not present[j, i]
            add_rows(2 * p, &powers[0, 0], 2 * p, m, &gaps[0], &ones[0], &lost[j, 0])
            spend(&work, 2.0 * p * m)
        for j in range(p):
            for i in range(j + 1, p):
                column[0, i], column[1, i] = lost[i, j], lost[i, p + j]
            for i in range(j + 1, p):
                each = one / max(overlap[j, i], one)
                own = rows - column[1, i] - column[0, i] * column[0, i] * each
                other = rows - lost[j, p + i] - lost[j, i] * lost[j, i] * each
                value = rows * S[j, i] - column[0, i] * lost[j, i] * each
                value /= root(max(own, least) * max(other, least))
                # A variable that is constant on the shared rows is uncorrelated.
                S[j, i] = min(max(value, -one), one) if min(own, other) > least else 0
        mirror(&S[0, 0], p, S.shape[1])
