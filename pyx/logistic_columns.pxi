# The design matrix, as the logistic solver sees it.
#
# Every column is scaled to a mean square of one. The solver computes on a working set
# of columns, held in slots; slot 0 is the intercept. The other columns are only
# scanned, to see whether they should join.

from libc.math cimport sqrt
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemm, dgemv, dsyrk

import numpy as np

from interrupt cimport spend


cdef inline double middle_of(Py_ssize_t n, const double* values) noexcept nogil:
    """A median, which unlike the mean stays among the values when one is wild."""
    cdef double a = values[0], b = values[n // 2], c = values[n - 1]
    return max(min(a, b), min(max(a, b), c))


cdef class Columns:
    cdef readonly int n, p
    cdef readonly object scale  # by column; zero if it is constant
    cdef int size  # slots in use
    cdef int[::1] column  # by slot
    cdef double[::1] centre  # by slot: what was subtracted before scaling
    cdef double scan_error  # relative to the root mean square of the scanned vector
    cdef double read_cost  # a full scan is due once p / read_cost columns were read
    cdef int most_joining  # at one time
    cdef double reach  # once any join, so do all within this share of their bounds
    cdef double work

    def __init__(self, n, p):
        self.n, self.p, self.size = n, p, 1
        self.read_cost, self.most_joining, self.reach = 3, p, 1
        self.column = np.zeros(p + 1, np.intc)
        self.centre = np.zeros(p + 1)

    cdef int append(self, int j) except -1 nogil:
        self.column[self.size] = j
        self.size += 1
        return 0

    cdef void remove(self, int slot) noexcept nogil:
        """Drop a column; the last one takes its slot."""
        self.size -= 1
        self.column[slot] = self.column[self.size]
        self.centre[slot] = self.centre[self.size]

    cdef int add_times(self, const double* x, double* out) except -1 nogil:
        """out += X x, over the slots."""

    cdef int correlate(self, const double* v, double* out) except -1 nogil:
        """out = X'v / n, over the slots."""

    cdef int gram(
        self, const double* weights, int first, double* H, int stride
    ) except -1 nogil:
        """Fill H[i, :i + 1] with X' diag(weights) X / n for the slots from first on."""

    cdef int scan(
        self, const double* v, int count, const int* columns, float* out
    ) except -1 nogil:
        """out = X'v / n for the given columns (all if NULL), where v sums to zero."""


cdef class CopiedColumns(Columns):
    """Slots are copied side by side for BLAS; scans are in single precision."""

    cdef double[::1] spread  # the scale, for use without the GIL
    cdef double[:, ::1] slots
    cdef double[::1] weighted

    def __init__(self, n, p):
        super().__init__(n, p)
        self.scale = self.spread = np.empty(p)
        self.slots = np.empty((min(p + 1, max(n + 1, 64)), n))
        self.slots[0, :] = 1
        self.weighted = np.empty(1)
        self.scan_error = 1e-6 + 1e-7 * sqrt(n)

    cdef void read(self, int j, double* out) noexcept nogil:
        """Write column j, unscaled."""

    cdef int append(self, int j) except -1 nogil:
        cdef Py_ssize_t i, n = self.n
        if self.size == self.slots.shape[0]:
            with gil:
                larger = np.empty((min(2 * self.size, self.p + 1), n))
                larger[:self.size] = self.slots
                self.slots = larger
        cdef double* target = &self.slots[self.size, 0]
        self.read(j, target)
        cdef double centre = middle_of(n, target), factor = 1 / self.spread[j]
        for i in range(n):
            target[i] = (target[i] - centre) * factor
        self.centre[self.size] = centre
        spend(&self.work, 10.0 * n)
        return Columns.append(self, j)

    cdef void remove(self, int slot) noexcept nogil:
        Columns.remove(self, slot)
        if slot < self.size:
            memcpy(
                &self.slots[slot, 0], &self.slots[self.size, 0], self.n * sizeof(double)
            )

    cdef int add_times(self, const double* x, double* out) except -1 nogil:
        cdef int step = 1
        cdef double one = 1
        dgemv("N", &self.n, &self.size, &one, &self.slots[0, 0], &self.n, <double*>x,
              &step, &one, out, &step)
        return spend(&self.work, <double>self.n * self.size)

    cdef int correlate(self, const double* v, double* out) except -1 nogil:
        cdef int step = 1
        cdef double share = 1.0 / self.n, zero = 0
        dgemv("T", &self.n, &self.size, &share, &self.slots[0, 0], &self.n, <double*>v,
              &step, &zero, out, &step)
        return spend(&self.work, <double>self.n * self.size)

    cdef int gram(
        self, const double* weights, int first, double* H, int stride
    ) except -1 nogil:
        cdef int rows, done = 0, count = self.size - first
        cdef int most = min(self.n, 1024 if first else 256)
        cdef Py_ssize_t i, k
        cdef double share = 1.0 / self.n, kept
        cdef double[1024] factor
        cdef const double* source
        cdef double* target
        if self.weighted.shape[0] < most * count:
            with gil:
                self.weighted = np.empty(2 * most * count)
        while done < self.n:
            rows, kept = min(most, self.n - done), 1 if done else 0
            for i in range(rows):
                factor[i] = weights[done + i] if first else sqrt(weights[done + i])
            for k in range(count):
                source, target = &self.slots[first + k, done], &self.weighted[k * rows]
                for i in range(rows):
                    target[i] = factor[i] * source[i]
            if first:
                dgemm("T", "N", &self.size, &count, &rows, &share, &self.slots[0, done],
                      &self.n, &self.weighted[0], &rows, &kept,
                      H + <Py_ssize_t>first * stride, &stride)
            else:
                dsyrk("U", "T", &count, &rows, &share, &self.weighted[0], &rows, &kept,
                      H, &stride)
            done += rows
            spend(&self.work, <double>rows * count * self.size)
        return 0
