"""Turn the state of the ascent into a precision matrix and its certificate."""

import numpy as np

from cython cimport floating
from libc.math cimport NAN, fabs, log
from scipy.linalg.cython_blas cimport dgemm, dtrsm, sgemm, strsm
from scipy.linalg.cython_lapack cimport dpotrf, spotrf

from interrupt cimport spend
from vector cimport flagged, padded

cdef enum:
    PANEL = 32


cdef class SparsePrecision:
    """The symmetric precision matrix of a block, on the correlation scale, by rows."""

    cdef Py_ssize_t size
    cdef Py_ssize_t[::1] starts
    cdef int[::1] columns
    cdef double[::1] values
    cdef double[::1] diagonal

    def scatter(
        self, const int[::1] index, const double[::1] scale, floating[:, ::1] out
    ):
        """Write the non-zeros, scaled, into ``out[index][:, index]``."""
        cdef Py_ssize_t i, j, k
        with nogil:
            for j in range(self.size):
                out[index[j], index[j]] = <floating>(self.diagonal[j] * scale[j] ** 2)
                for k in range(self.starts[j], self.starts[j + 1]):
                    i = self.columns[k]
                    out[index[j], index[i]] = <floating>(
                        self.values[k] * (scale[j] * scale[i])
                    )

    def is_dominant(self):
        """Prove definiteness by finding a scaling that makes the diagonal dominant."""
        cdef double[::1] x = np.ones(self.size)
        cdef Py_ssize_t j, failures = 1
        cdef double total, limit
        with nogil:
            for _ in range(12):
                for j in range(self.size):
                    x[j] = 1 + self.off_diagonal_sum(j, &x[0]) / self.diagonal[j]
                failures, total = 0, 0
                for j in range(self.size):
                    total += x[j]
                    limit = 0.9999 * self.diagonal[j] * x[j]
                    failures += not self.off_diagonal_sum(j, &x[0]) < limit
                if failures == 0 or total > 30.0 * self.size:
                    break
        return failures == 0

    cdef double off_diagonal_sum(self, Py_ssize_t j, const double* x) noexcept nogil:
        cdef Py_ssize_t k
        cdef double total = 0
        for k in range(self.starts[j], self.starts[j + 1]):
            total += fabs(self.values[k]) * x[self.columns[k]]
        return total

    def residual(
        self,
        const double[:, ::1] covariance,
        const int[::1] index,
        const double[::1] scale,
    ):
        """Sum of squares of ``precision @ covariance - I`` on the correlation scale."""
        cdef Py_ssize_t i, j, k, lane, first = 0, width = 0, m = self.size
        cdef double[::1] memory = np.zeros(m * PANEL + 8)
        cdef double* panel = <double*>((<size_t>&memory[0] + 63) & ~(<size_t>63))
        cdef double[PANEL] product
        cdef double[PANEL] squares
        cdef const double* row
        cdef const int* columns = &self.columns[0]
        cdef const double* values = &self.values[0]
        cdef double value, total = 0, work = 0
        with nogil:
            # A panel of columns stays in cache while every sparse row multiplies it.
            while first + width < m:
                first += width
                width = min(PANEL, m - first)
                for i in range(m):
                    row, value = &covariance[index[i], 0], scale[i]
                    for lane in range(width):
                        panel[i * PANEL + lane] = (
                            row[index[first + lane]] * scale[first + lane] * value
                        )
                for lane in range(PANEL):
                    squares[lane] = 0
                for j in range(m):
                    for lane in range(PANEL):
                        product[lane] = self.diagonal[j] * panel[j * PANEL + lane] - (
                            1.0 if lane == j - first else 0.0
                        )
                    for k in range(self.starts[j], self.starts[j + 1]):
                        row, value = panel + columns[k] * PANEL, values[k]
                        for lane in range(PANEL):
                            product[lane] += value * row[lane]
                    for lane in range(PANEL):
                        squares[lane] += product[lane] * product[lane]
                for lane in range(width):
                    total += squares[lane]
                spend(&work, <double>PANEL * (m + self.starts[m]))
        return total


def assemble(const floating[:, ::1] B, double[::1] diagonal, Py_ssize_t nonzeros):
    """Average each pair of coefficients; a pair that disagrees on its sign is zero."""
    cdef Py_ssize_t i, j, k, low, high, first, count = 0, m = B.shape[0]
    cdef SparsePrecision out = SparsePrecision()
    cdef unsigned char[::1] flags_view = np.zeros(padded(m), np.uint8)
    cdef unsigned char* flags = &flags_view[0]
    cdef const floating* row
    out.size, out.diagonal = m, diagonal
    out.starts = np.zeros(m + 1, np.intp)
    out.columns = np.empty(nonzeros + 8, np.intc)
    out.values = np.empty(nonzeros + 8)
    with nogil:
        for j in range(m):
            row, first = &B[j, 0], count
            for i in range(m):
                flags[i] = row[i] != 0
            for k in range(flagged(m, flags, &out.columns[first])):
                i = out.columns[first + k]
                out.columns[count] = <int>i
                # One order of operations for both triangles keeps them equal.
                low, high = min(i, j), max(i, j)
                out.values[count] = -0.5 * (
                    B[low, high] * diagonal[low] + B[high, low] * diagonal[high]
                )
                count += <double>row[i] * B[i, j] > 0
            out.starts[j + 1] = count
    return out


def write_dual_point(
    const double[:, ::1] S,
    double alpha,
    const double[:, ::1] weights,
    const int[::1] index,
    const double[::1] deviation,
    const floating[:, ::1] W,
    SparsePrecision precision,
    double[:, ::1] out,
):
    """Write W into ``out``, clipped to its bounds and on them where precision is not 0.

    That point is feasible, and has the inner product with the precision matrix that
    the primal's linear terms have, so only the determinants are left in the gap.
    """
    cdef Py_ssize_t i, j, k, m = index.shape[0]
    cdef const double* s
    cdef const double* weight = NULL
    cdef const double* spread = &deviation[0]
    cdef const floating* w
    cdef double* target
    cdef double bound, own
    cdef bint weighted = weights is not None
    with nogil:
        for j in range(m):
            s, w, target, own = &S[index[j], 0], &W[j, 0], &out[index[j], 0], spread[j]
            if weighted:
                weight = &weights[index[j], 0]
            if m == S.shape[0] and not weighted:
                for i in range(m):
                    target[i] = clip(w[i] * (own * spread[i]), s[i], alpha)
            else:
                for k in range(m):
                    i = index[k]
                    bound = alpha * weight[i] if weighted else alpha
                    target[i] = clip(w[k] * (own * spread[k]), s[i], bound)
            target[index[j]] = s[index[j]]
            for k in range(precision.starts[j], precision.starts[j + 1]):
                i = index[precision.columns[k]]
                bound = alpha * weight[i] if weighted else alpha
                target[i] = s[i] + (bound if precision.values[k] > 0 else -bound)


cdef inline double clip(double value, double centre, double bound) noexcept nogil:
    return min(max(value, centre - bound), centre + bound)


def log_determinant(floating[:, ::1] matrix):
    """Overwrite a symmetric matrix and return its logdet: NaN unless it is definite.

    The Cholesky factor is built a panel at a time, to answer Ctrl-C in between.
    """
    cdef int j, info = 0, first = 0, width, below, rest
    cdef int m = <int>matrix.shape[0], n = <int>matrix.shape[1]
    cdef floating one = 1, minus = -1
    cdef floating* left
    cdef floating* corner
    cdef double total = 0, work = 0
    with nogil:
        while first < m and info == 0:
            width = min(64 if m < 1500 else 192, m - first)
            rest, below = m - first, m - first - width
            left, corner = &matrix[0, first], &matrix[first, first]
            if floating is float:
                sgemm("N", "T", &rest, &width, &first, &minus, left, &n, left, &n,
                      &one, corner, &n)
                spotrf("L", &width, corner, &n, &info)
                strsm("R", "L", "T", "N", &below, &width, &one, corner, &n,
                      corner + width, &n)
            else:
                dgemm("N", "T", &rest, &width, &first, &minus, left, &n, left, &n,
                      &one, corner, &n)
                dpotrf("L", &width, corner, &n, &info)
                dtrsm("R", "L", "T", "N", &below, &width, &one, corner, &n,
                      corner + width, &n)
            first += width
            spend(&work, <double>rest * width * first)
        for j in range(m):
            total += 2 * log(matrix[j, j])
    return NAN if info else total
