# A dense design matrix: variables X, then covariates Z. Scans read a standardised copy.

from scipy.linalg.cython_blas cimport sgemv

from vector cimport dot, total


def standardise(
    const double[:, :] X, double[::1] means, double[::1] spread, float[:, ::1] rough
):
    """Write each column's mean, its spread and, unless None, its rough copy."""
    cdef Py_ssize_t i, j, k, width, n = X.shape[0], p = X.shape[1]
    cdef bint by_rows = abs(X.strides[0]) > abs(X.strides[1])
    cdef bint copied = rough is not None
    cdef double[:, ::1] buffer = np.empty((min(16, p) if by_rows else 1, n + 8))
    cdef const double* source
    cdef double* centred
    cdef float* target
    cdef double first, mean, factor, work = 0
    with nogil:
        for j in range(p):
            centred = &buffer[j % buffer.shape[0], 0]
            source = centred
            if X.strides[0] == sizeof(double):
                source = &X[0, j]
            elif j % buffer.shape[0] == 0:
                width = min(buffer.shape[0], p - j)
                for i in range(n):
                    for k in range(width):
                        buffer[k, i] = X[i, j + k]
            # Taking off one value first makes a constant column exactly zero.
            first = source[0]
            for i in range(n):
                centred[i] = source[i] - first
            mean = total(n, centred) / n
            for i in range(n):
                centred[i] -= mean
            means[j], spread[j] = first + mean, sqrt(dot(n, centred, centred) / n)
            if copied:
                factor, target = 1 / spread[j] if spread[j] > 0 else 0, &rough[j, 0]
                for i in range(n):
                    target[i] = <float>(centred[i] * factor)
            spend(&work, 10.0 * n)


def sums_by_fold(
    const double[:, :] X, const double[::1] centre, const Py_ssize_t[::1] fold,
    int count,
):
    """Sums of the centred values and of their squares: columns by folds by two."""
    cdef double[:, :, ::1] sums = np.zeros((X.shape[1], count, 2))
    cdef Py_ssize_t i, j
    cdef double value, middle, work = 0
    cdef double* own
    with nogil:
        for j in range(X.shape[1]):
            own, middle = &sums[j, 0, 0], centre[j]
            for i in range(X.shape[0]):
                value = X[i, j] - middle
                own[2 * fold[i]] += value
                own[2 * fold[i] + 1] += value * value
            spend(&work, 10.0 * X.shape[0])
    return np.asarray(sums)


cdef class DenseColumns(CopiedColumns):
    cdef const double[:, :] X, Z
    cdef const float[:, ::1] rough
    cdef float[::1] rough_vector

    def __init__(self, X, Z, scale, rough):
        super().__init__(len(X), len(scale))
        self.X, self.Z, self.rough = X, Z, rough
        self.scale[:] = scale
        self.most_joining = max(24, self.n // 8)
        self.rough_vector = np.empty(self.n, np.float32)

    cdef void read(self, int j, double* out) noexcept nogil:
        cdef Py_ssize_t i
        if j < self.X.shape[1]:
            for i in range(self.n):
                out[i] = self.X[i, j]
        else:
            for i in range(self.n):
                out[i] = self.Z[i, j - self.X.shape[1]]

    cdef int scan(
        self, const double* v, int count, const int* columns, float* out
    ) except -1 nogil:
        cdef Py_ssize_t i, n = self.n
        cdef int step = 1
        cdef float one = 1, zero = 0
        cdef double share = 1.0 / n
        cdef float* rough = &self.rough_vector[0]
        for i in range(n):
            # Subnormal numbers would slow every product down.
            rough[i] = <float>(v[i] * share if v[i] * v[i] > 1e-44 else 0)
        if columns == NULL:
            sgemv("T", &self.n, &count, &one, <float*>&self.rough[0, 0], &self.n, rough,
                  &step, &zero, out, &step)
        else:
            for i in range(count):
                out[i] = dot(n, &self.rough[columns[i], 0], rough)
        return spend(&self.work, <double>n * count)
