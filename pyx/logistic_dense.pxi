# A dense design matrix. Scans read a standardised copy of it.

from scipy.linalg.cython_blas cimport sgemv

from vector cimport dot, total


cdef class DenseColumns(CopiedColumns):
    cdef const double[:, :] X
    cdef float[:, ::1] rough
    cdef float[::1] rough_vector

    def __init__(self, const double[:, :] X):
        super().__init__(X.shape[0], X.shape[1])
        self.X = X
        self.rough = np.empty((self.p, self.n), np.float32)
        self.rough_vector = np.empty(self.n, np.float32)
        self.standardise()

    cdef int standardise(self) except -1:
        cdef Py_ssize_t i, j, k, width, n = self.n
        cdef bint by_rows = abs(self.X.strides[0]) > abs(self.X.strides[1])
        cdef double[:, ::1] buffer = np.empty((8 if by_rows else 1, n))
        cdef const double* source
        cdef double* centred
        cdef float* target
        cdef double first, mean, factor
        with nogil:
            for j in range(self.p):
                centred = &buffer[j % buffer.shape[0], 0]
                source = centred
                if self.X.strides[0] == sizeof(double):
                    source = &self.X[0, j]
                elif j % buffer.shape[0] == 0:
                    width = min(buffer.shape[0], self.p - j)
                    for i in range(n):
                        for k in range(width):
                            buffer[k, i] = self.X[i, j + k]
                # Taking off one value first makes a constant column exactly zero.
                first = source[0]
                for i in range(n):
                    centred[i] = source[i] - first
                mean = total(n, centred) / n
                for i in range(n):
                    centred[i] -= mean
                self.spread[j] = sqrt(dot(n, centred, centred) / n)
                factor = 1 / self.spread[j] if self.spread[j] > 0 else 0
                target = &self.rough[j, 0]
                for i in range(n):
                    target[i] = <float>(centred[i] * factor)
                spend(&self.work, 10.0 * n)
        return 0

    cdef void read(self, int j, double* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n):
            out[i] = self.X[i, j]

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
            sgemv("T", &self.n, &count, &one, &self.rough[0, 0], &self.n, rough, &step,
                  &zero, out, &step)
        else:
            for i in range(count):
                out[i] = dot(n, &self.rough[columns[i], 0], rough)
        return spend(&self.work, <double>n * count)
