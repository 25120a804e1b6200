# The Hessian on the working set. It is kept, with its factor, while the weights drift:
# gradients are exact, so a stale Hessian only slows convergence a little.

from scipy.linalg.cython_lapack cimport dpotrf

from active_set cimport ActiveSet, solve_lasso


cdef class Hessian:
    cdef Columns X
    cdef ActiveSet active  # active.size slots are filled in; none after a reset
    cdef double[:, :, ::1] matrices
    cdef double[:, ::1] vectors
    cdef int[::1] members

    def __init__(self, Columns X):
        self.X = X
        self.vectors = np.zeros((4, X.p + 1))
        self.members = np.empty(X.p + 1, np.intc)
        self.matrices = np.empty((2, 0, 0))
        self.active.members = &self.members[0]
        self.active.sign = &self.vectors[0, 0]
        self.active.residual = &self.vectors[1, 0]
        self.active.step, self.active.start = &self.vectors[2, 0], &self.vectors[3, 0]

    cdef void reset(self) noexcept nogil:
        memset(self.active.sign, 0, self.active.size * sizeof(double))
        self.active.size = self.active.count = 0

    cdef int make_room(self) except -1 with gil:
        size = self.active.size
        # An odd number of cache lines to a row spreads the rows over the cache.
        stride = 8 * (min(3 * self.X.size // 2 + 48, self.X.p + 8) // 8 | 1)
        larger = np.empty((2, stride, stride))
        larger[:, :size, :size] = np.asarray(self.matrices)[:, :size, :size]
        self.matrices, self.active.stride = larger, stride
        self.active.H, self.active.L = &self.matrices[0, 0, 0], &self.matrices[1, 0, 0]
        return 0

    cdef int extend(self, const double* weights, const double* x) except -1 nogil:
        """Take in the slots added since the last call."""
        cdef ActiveSet* s = &self.active
        cdef Py_ssize_t i, j
        cdef int first = s.size
        if first == self.X.size:
            return 0
        if self.X.size > s.stride:
            self.make_room()
        self.X.gram(weights, first, s.H, s.stride)
        s.size = self.X.size
        for j in range(s.size):
            for i in range(max(j + 1, first), s.size):
                s.H[j * s.stride + i] = s.H[i * s.stride + j]
        if first == 0:
            self.factor(x)
        return 0

    cdef void factor(self, const double* x) noexcept nogil:
        """Factor on the non-zeros at once, stopping at any that depends on others."""
        cdef ActiveSet* s = &self.active
        cdef Py_ssize_t i, j
        cdef int info, count = 0
        cdef const double* source
        for j in range(s.size):
            s.members[count] = <int>j
            count += x[j] != 0
        for j in range(count):
            source = s.H + <Py_ssize_t>s.members[j] * s.stride
            for i in range(j, count):
                s.L[j * s.stride + i] = source[s.members[i]]
        dpotrf("L", &count, s.L, &s.stride, &info)
        while not info and s.count < count:
            i, j = s.count, s.members[s.count]
            if not s.L[i * s.stride + i] ** 2 > 1e-12 * s.H[j * s.stride + j]:
                break
            s.sign[j] = 1
            s.count += 1
