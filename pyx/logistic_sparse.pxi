# A sparse design matrix.

from vector cimport total


cdef inline double gathered_dot(
    Py_ssize_t count, const double* values, const int* rows, const double* v
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double a = 0, b = 0, c = 0, d = 0
    for i in range(0, count - 3, 4):
        a += values[i] * v[rows[i]]
        b += values[i + 1] * v[rows[i + 1]]
        c += values[i + 2] * v[rows[i + 2]]
        d += values[i + 3] * v[rows[i + 3]]
    for i in range(count & -4, count):
        a += values[i] * v[rows[i]]
    return (a + b) + (c + d)


cdef class SparseColumns(Columns):
    """Columns in compressed form. Zeros stay zeros, and slots are not copied."""

    cdef const Py_ssize_t[::1] starts
    cdef const int[::1] rows
    cdef const double[::1] values
    cdef double[::1] offset  # by column
    cdef double[::1] vector

    def __init__(self, X):
        super().__init__(*X.shape)
        counts = np.diff(X.indptr)
        owner = np.repeat(np.arange(self.p), counts)
        # Only a column without zeros can be far from zero beside its spread.
        offset, full = np.zeros(self.p), np.flatnonzero(counts == self.n)
        places = X.indptr[full, None] + np.arange(self.n)
        offset[full] = np.median(X.data[places], axis=1)
        values = X.data - offset[owner]
        self.scale = np.sqrt(np.bincount(owner, values**2, self.p) / self.n)
        self.offset = offset
        self.starts = X.indptr.astype(np.intp)
        # One spare entry lets an empty last column have an address.
        self.rows = np.pad(X.indices, (0, 1)).astype(np.intc)
        self.values = np.append(values / np.where(self.scale, self.scale, 1)[owner], 0)
        self.vector = np.zeros(self.n)
        self.scan_error = 2e-7

    cdef int append(self, int j) except -1 nogil:
        self.centre[self.size] = self.offset[j]
        return Columns.append(self, j)

    cdef double entries(self) noexcept nogil:
        cdef Py_ssize_t slot, total = self.n
        for slot in range(1, self.size):
            total += self.starts[self.column[slot] + 1] - self.starts[self.column[slot]]
        return total

    cdef inline double times(
        self, int j, const double* values, const double* v
    ) noexcept nogil:
        cdef Py_ssize_t start = self.starts[j]
        return gathered_dot(
            self.starts[j + 1] - start, values + start, &self.rows[start], v
        ) / self.n

    cdef inline void add(
        self, int j, double a, const double* values, double* out
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef const int* rows = &self.rows[0]
        for i in range(self.starts[j], self.starts[j + 1]):
            out[rows[i]] += a * values[i]

    cdef int add_times(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t i
        cdef double intercept = x[0]
        for i in range(self.n):
            out[i] += intercept
        for i in range(1, self.size):
            if x[i] != 0:
                self.add(self.column[i], x[i], &self.values[0], out)
        return spend(&self.work, 4 * self.entries())

    cdef int correlate(self, const double* v, double* out) except -1 nogil:
        cdef Py_ssize_t slot
        out[0] = total(self.n, v) / self.n
        for slot in range(1, self.size):
            out[slot] = self.times(self.column[slot], &self.values[0], v)
        return spend(&self.work, 4 * self.entries())

    cdef int gram(
        self, const double* weights, int first, double* H, int stride
    ) except -1 nogil:
        cdef Py_ssize_t i, slot, j
        cdef double* v = &self.vector[0]
        cdef double* row
        H[0] = total(self.n, weights) / self.n
        memset(v, 0, self.n * sizeof(double))
        for slot in range(max(first, 1), self.size):
            j, row = self.column[slot], H + slot * stride
            for i in range(self.starts[j], self.starts[j + 1]):
                v[self.rows[i]] = weights[self.rows[i]] * self.values[i]
            row[0] = self.times(<int>j, &self.values[0], weights)
            for i in range(1, slot + 1):
                row[i] = self.times(self.column[i], &self.values[0], v)
            for i in range(self.starts[j], self.starts[j + 1]):
                v[self.rows[i]] = 0
            spend(&self.work, 2 * self.entries())
        return 0

    cdef int scan(
        self, const double* v, int count, const int* columns, float* out
    ) except -1 nogil:
        cdef int k
        for k in range(count):
            out[k] = <float>self.times(columns[k] if columns else k, &self.values[0], v)
        return spend(&self.work, 4.0 * self.values.shape[0] * count / self.p)
