# Find the columns outside the working set that should be in it, mostly unread.
#
# Residuals change slowly along a path, so a new one is nearly a combination of the
# last few that were scanned in full. Its correlation with every column is then known,
# up to the size of what is left over, and only the columns in doubt are read.

from libc.math cimport INFINITY
from scipy.linalg.cython_lapack cimport dposv

from vector cimport absolute, axpy, dot, flagged, padded

cdef enum:
    KEPT = 4


cdef class Screen:
    cdef Columns X
    cdef double[::1] limit  # by column: its penalty weight; infinite once it has a slot
    cdef int[::1] found
    cdef double[:, ::1] residuals  # the scanned vectors
    cdef float[:, ::1] correlations  # theirs with every column
    cdef double[KEPT * KEPT] overlap  # theirs with each other
    cdef double[::1] rest
    cdef float[::1] scanned
    cdef unsigned char[::1] flags
    cdef Py_ssize_t scans, reads  # full scans so far; single columns since the last

    def __init__(self, Columns X, weights):
        self.X = X
        self.limit = weights.copy()
        self.found = np.empty(X.p + 8, np.intc)
        self.residuals = np.zeros((KEPT, X.n))
        self.correlations = np.zeros((KEPT, X.p), np.float32)
        self.rest, self.scanned = np.empty(X.n), np.empty(X.p, np.float32)
        self.flags = np.zeros(padded(X.p), np.uint8)

    cdef int in_doubt(self, const double* v, double alpha, double error) noexcept nogil:
        """List the columns that the kept scans cannot show to be within bounds."""
        cdef int k, info, one = 1, kept = KEPT
        cdef Py_ssize_t j, n = self.X.n, p = self.X.p
        cdef double[KEPT * KEPT] system = self.overlap
        cdef double[KEPT] share
        cdef double length
        cdef double* rest = &self.rest[0]
        for k in range(KEPT):
            share[k] = dot(n, &self.residuals[k, 0], v)
            system[k * KEPT + k] = system[k * KEPT + k] * (1 + 1e-11) + 1e-300
        dposv("L", &kept, &one, &system[0], &kept, &share[0], &kept, &info)
        memcpy(rest, v, n * sizeof(double))
        for k in range(KEPT):
            share[k] = 0 if info else share[k]
            axpy(n, -share[k], &self.residuals[k, 0], rest)
            length = sqrt(self.overlap[k * KEPT + k] / n)
            error += self.X.scan_error * fabs(share[k]) * length
        cdef float doubt = <float>(error + sqrt(dot(n, rest, rest) / n))
        cdef float a = <float>share[0], b = <float>share[1]
        cdef float c = <float>share[2], d = <float>share[3]
        cdef const float* old = &self.correlations[0, 0]
        cdef const double* limit = &self.limit[0]
        cdef unsigned char* flags = &self.flags[0]
        for j in range(p):
            flags[j] = absolute(
                a * old[j] + b * old[p + j] + c * old[2 * p + j] + d * old[3 * p + j]
            ) + doubt > <float>(alpha * limit[j])
        return <int>flagged(p, flags, &self.found[0])

    cdef int violators(self, const double* v, double alpha) except -1 nogil:
        """List in self.found the columns whose correlation with v may be too large."""
        cdef Py_ssize_t k, n = self.X.n, p = self.X.p, oldest = self.scans % KEPT
        if self.X.size > p:
            return 0
        cdef double error = self.X.scan_error * sqrt(dot(n, v, v) / n)
        cdef int j, kept = 0, count = self.in_doubt(v, alpha, error)
        cdef float size
        cdef bint in_full = self.X.read_cost * (self.reads + count) > p
        if in_full:
            self.X.scan(v, <int>p, NULL, &self.correlations[oldest, 0])
            memcpy(&self.residuals[oldest, 0], v, n * sizeof(double))
            for k in range(KEPT):
                self.overlap[k * KEPT + oldest] = self.overlap[oldest * KEPT + k] = dot(
                    n, &self.residuals[k, 0], v
                )
            self.scans, self.reads = self.scans + 1, 0
        elif count:
            self.X.scan(v, count, &self.found[0], &self.scanned[0])
            self.reads += count
        for k in range(count):
            self.found[kept] = j = self.found[k]
            self.scanned[kept] = size = absolute(
                self.correlations[oldest, j] if in_full else self.scanned[k]
            )
            kept += error + size > alpha * self.limit[j]
        return kept if kept <= self.X.most_joining else self.keep_worst(kept)

    cdef int keep_worst(self, int count) except -1 with gil:
        """Thin out a crowd of violators, whose Hessian might not fit in memory."""
        most, found = self.X.most_joining, np.asarray(self.found[:count])
        excess = self.scanned[:count] / np.asarray(self.limit)[found]
        found[:most] = found[np.argsort(-excess, kind="stable")[:most]]
        return most
