# A dense design matrix with so many rows that it is read where it lies, with no copy.
#
# Columns are centred and scaled as they are read, four at a time and a stretch of rows
# at a time, so that the vector that they meet stays in the cache.

from vector cimport LANES, lane_sum

cdef enum:
    STRETCH = 8192
    GRAM_ROWS = 512


cdef struct Column:
    const double* values
    double centre
    double factor  # one over the spread


cdef inline void add_four(
    Py_ssize_t start, Py_ssize_t stop, const Column* c, const double* x, double* out
) noexcept nogil:
    """out += X x, for four columns and these rows."""
    cdef Py_ssize_t i
    cdef Column c0 = c[0], c1 = c[1], c2 = c[2], c3 = c[3]
    cdef double x0 = x[0] * c0.factor, x1 = x[1] * c1.factor
    cdef double x2 = x[2] * c2.factor, x3 = x[3] * c3.factor
    for i in range(start, stop):
        out[i] += (
            x0 * (c0.values[i] - c0.centre) + x1 * (c1.values[i] - c1.centre)
            + x2 * (c2.values[i] - c2.centre) + x3 * (c3.values[i] - c3.centre)
        )


cdef inline void correlate_four(
    Py_ssize_t start, Py_ssize_t stop, const Column* c, const double* v, double* out
) noexcept nogil:
    """out += X'v, for four columns and these rows."""
    cdef Py_ssize_t i, k, lane, rounds = (stop - start) // LANES
    cdef Column c0 = c[0], c1 = c[1], c2 = c[2], c3 = c[3]
    cdef double[4][LANES] sums
    memset(sums, 0, sizeof(sums))
    for k in range(rounds):
        for lane in range(LANES):
            i = start + k * LANES + lane
            sums[0][lane] += v[i] * (c0.values[i] - c0.centre)
            sums[1][lane] += v[i] * (c1.values[i] - c1.centre)
            sums[2][lane] += v[i] * (c2.values[i] - c2.centre)
            sums[3][lane] += v[i] * (c3.values[i] - c3.centre)
    for k in range(4):
        out[k] += c[k].factor * lane_sum(&sums[k][0])
        for i in range(start + rounds * LANES, stop):
            out[k] += c[k].factor * v[i] * (c[k].values[i] - c[k].centre)


cdef class TallColumns(Columns):
    cdef const double[::1, :] X, Z
    cdef const double[::1] means, spread
    cdef unsigned char[:, ::1] memory
    cdef Column* slots
    cdef Column* listed
    cdef double[::1] padded_vector, weighted

    def __init__(self, X, Z, means, scale):
        super().__init__(len(X), len(scale))
        self.X, self.Z, self.means = X, Z, means
        self.scale = self.spread = scale
        self.memory = np.empty((2, (self.p + 5) * sizeof(Column)), np.uint8)
        self.slots = <Column*>&self.memory[0, 0]
        self.listed = <Column*>&self.memory[1, 0]
        self.padded_vector = np.zeros(self.p + 5)
        self.weighted = np.empty((self.p + 1) * GRAM_ROWS)
        self.scan_error, self.read_cost = 2e-7, 1.5
        # Any joining costs a pass over all the slots, but many slots a large Hessian.
        self.reach = 0.7 if self.p <= 200 else 0.9

    cdef Column describe(self, int j) noexcept nogil:
        cdef Py_ssize_t p = self.X.shape[1]
        cdef Column c
        if j < p:
            c.values = &self.X[0, j]
        else:
            c.values = &self.Z[0, j - p]
        c.centre = self.means[j]
        c.factor = 1 / self.spread[j] if self.spread[j] > 0 else 0
        return c

    cdef int append(self, int j) except -1 nogil:
        cdef Column c = self.describe(j)
        self.centre[self.size] = c.centre = middle_of(self.n, c.values)
        self.slots[self.size] = c
        return Columns.append(self, j)

    cdef void remove(self, int slot) noexcept nogil:
        Columns.remove(self, slot)
        self.slots[slot] = self.slots[self.size]

    cdef double* pad(self, int count) noexcept nogil:
        """Round the listed columns up to fours, with repeats that count for nothing."""
        cdef int k
        for k in range(count, (count + 3) & -4):
            self.listed[k], self.padded_vector[k] = self.listed[k - 1], 0
        return &self.padded_vector[0]

    cdef int add_times(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t i, k, stop, start = 0
        cdef int count = 0
        cdef double intercept = x[0]
        for k in range(1, self.size):
            self.listed[count], self.padded_vector[count] = self.slots[k], x[k]
            count += x[k] != 0
        x = self.pad(count)
        while start < self.n:
            stop = min(start + STRETCH, self.n)
            for i in range(start, stop):
                out[i] += intercept
            for k in range(0, count, 4):
                add_four(start, stop, self.listed + k, x + k, out)
            start = stop
        return spend(&self.work, <double>self.n * count)

    cdef int correlate_listed(self, const double* v, int count) except -1 nogil:
        """padded_vector = X'v, over the listed columns."""
        cdef Py_ssize_t k, stop, start = 0
        cdef double* out = self.pad(count)
        memset(out, 0, count * sizeof(double))
        while start < self.n:
            stop = min(start + STRETCH, self.n)
            for k in range(0, count, 4):
                correlate_four(start, stop, self.listed + k, v, out + k)
            start = stop
        return spend(&self.work, <double>self.n * count)

    cdef int correlate(self, const double* v, double* out) except -1 nogil:
        cdef Py_ssize_t k
        memcpy(self.listed, self.slots + 1, (self.size - 1) * sizeof(Column))
        self.correlate_listed(v, self.size - 1)
        out[0] = total(self.n, v) / self.n
        for k in range(1, self.size):
            out[k] = self.padded_vector[k - 1] / self.n
        return 0

    cdef int scan(
        self, const double* v, int count, const int* columns, float* out
    ) except -1 nogil:
        cdef int k
        for k in range(count):
            self.listed[k] = self.describe(columns[k] if columns else k)
        self.correlate_listed(v, count)
        for k in range(count):
            out[k] = <float>(self.padded_vector[k] / self.n)
        return 0

    cdef int gram(
        self, const double* weights, int first, double* H, int stride
    ) except -1 nogil:
        cdef int rows, done = 0, count = self.size - first
        cdef Py_ssize_t i, k
        cdef double share = 1.0 / self.n, kept
        cdef double* root = &self.weighted[0]  # the intercept's column
        cdef double* target
        cdef Column c
        while done < self.n:
            rows, kept = min(GRAM_ROWS, self.n - done), 1 if done else 0
            for i in range(rows):
                root[i] = sqrt(weights[done + i])
            for k in range(1, self.size):
                c, target = self.slots[k], root + k * rows
                for i in range(rows):
                    target[i] = root[i] * c.factor * (c.values[done + i] - c.centre)
            if first:
                dgemm("T", "N", &self.size, &count, &rows, &share, root, &rows,
                      root + first * rows, &rows, &kept,
                      H + <Py_ssize_t>first * stride, &stride)
            else:
                dsyrk("U", "T", &count, &rows, &share, root, &rows, &kept, H, &stride)
            done += rows
            spend(&self.work, <double>rows * count * self.size)
        return 0
