# The products of all pairs of variables as a design matrix, which is never stored.
#
# Their correlations with v are the triangle of X' diag(v) X, so a full scan is a
# symmetric rank update that runs from the cache. Only the slots are multiplied out.

from libc.math cimport fabs
from scipy.linalg.cython_blas cimport ssyrk

from vector cimport dot, total

cdef enum:
    BATCH = 256  # rows to a rank update


cdef class ProductColumns(CopiedColumns):
    """Column j is X[:, first[j]] * X[:, second[j]], in the order of triu_indices."""

    cdef const Py_ssize_t[::1] first, second
    cdef const double[:, ::1] variables
    cdef float[:, ::1] rough_rows, rough_variables  # at most one in size
    cdef float[::1] unit  # by column: brings a rough product to a mean square of one
    cdef float[:, ::1] batch, moments
    cdef float[::1] centred, partial

    def __init__(self, X, first, second):
        super().__init__(len(X), len(first))
        self.first, self.second = first, second
        self.variables = np.ascontiguousarray(X.T)
        peak = np.abs(X).max(axis=0)
        X = X / np.where(peak, peak, 1)
        self.rough_rows = X.astype(np.float32, order="C")
        self.rough_variables = X.T.astype(np.float32, order="C")
        X *= X
        # The floor keeps what underflows in single precision below scan_error.
        spread = np.maximum(np.sqrt((X.T @ X)[first, second] / self.n), 1e-20)
        self.scale[:] = spread * peak[first] * peak[second]
        self.unit = (1 / spread).astype(np.float32)
        self.batch = np.empty((BATCH, len(peak)), np.float32)
        self.moments = np.empty((len(peak), len(peak)), np.float32)
        self.centred, self.partial = np.empty((2, self.n), np.float32)
        self.read_cost, self.most_joining = 12, max(64, self.n // 4)

    cdef void read(self, int j, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef const double* a = &self.variables[self.first[j], 0]
        cdef const double* b = &self.variables[self.second[j], 0]
        for i in range(self.n):
            out[i] = a[i] * b[i]

    cdef int scan(
        self, const double* v, int count, const int* columns, float* out
    ) except -1 nogil:
        cdef Py_ssize_t i, n = self.n
        cdef double value, share = 1.0 / n, mean = total(n, v) / n
        cdef float* centred = &self.centred[0]
        # Centring v stands in for centring the products.
        for i in range(n):
            value = v[i] - mean
            centred[i] = <float>(value * share if fabs(value) > 1e-22 else 0)
        return self.scan_some(count, columns, out) if columns else self.scan_all(out)

    cdef int scan_some(self, int count, const int* columns, float* out) except -1 nogil:
        cdef Py_ssize_t i, j, k, last = -1, n = self.n
        cdef const float* centred = &self.centred[0]
        cdef const float* variable
        cdef float* partial = &self.partial[0]
        for k in range(count):
            j = columns[k]
            if self.first[j] != last:
                last = self.first[j]
                variable = &self.rough_variables[last, 0]
                for i in range(n):
                    partial[i] = centred[i] * variable[i]
            variable = &self.rough_variables[self.second[j], 0]
            out[k] = self.unit[j] * dot(n, partial, variable)
            spend(&self.work, n)
        return 0

    cdef int scan_all(self, float* out) except -1 nogil:
        cdef Py_ssize_t i, k, width = self.moments.shape[0]
        cdef const float* unit = &self.unit[0]
        cdef const float* row
        for i in range(width):
            memset(&self.moments[i, i], 0, (width - i) * sizeof(float))
        self.add_moments(1)
        self.add_moments(-1)
        for i in range(width):
            row = &self.moments[i, i]
            for k in range(width - i):
                out[k] = unit[k] * row[k]
            out, unit = out + width - i, unit + width - i
        return 0

    cdef int add_moments(self, float sign) except -1 nogil:
        """Add the rows whose weights have this sign: syrk needs their square roots."""
        cdef Py_ssize_t i, k
        cdef int count = 0, width = <int>self.moments.shape[0]
        cdef float root, one = 1
        cdef const float* row
        cdef float* target
        for i in range(self.n):
            if sign * self.centred[i] > 0:
                root = <float>sqrt(sign * self.centred[i])
                row, target = &self.rough_rows[i, 0], &self.batch[count, 0]
                for k in range(width):
                    target[k] = root * row[k]
                count += 1
            if count == BATCH or i == self.n - 1:
                ssyrk("L", "N", &width, &count, &sign, &self.batch[0, 0], &width, &one,
                      &self.moments[0, 0], &width)
                spend(&self.work, <double>count * self.p)
                count = 0
        return 0
