"""Kernels of the D-trace solver.

A symmetric D is a list of entries: x[e] is added at (rows[e], columns[e]) and at its
mirror image, so twice on the diagonal. Then one formula serves every entry: half the
loss has the gradient (S0 D S1 + S1 D S0) / 2 - (S0 - S1) there.
"""

import numpy as np

from libc.math cimport fabs
from libc.string cimport memset
from scipy.linalg.cython_blas cimport dgemm
from scipy.linalg.cython_lapack cimport dpotrf

from active_set cimport ActiveSet, solve_lasso
from interrupt cimport spend
from vector cimport axpy, dot, soft_threshold

cdef enum:
    PANEL = 64
    TILE = 8


cdef inline double miss(double x, double gradient, double penalty) noexcept nogil:
    """By how much an entry misses its optimality condition, if positive."""
    cdef double pull = penalty if x > 0 else -penalty
    return fabs(gradient + pull) if x != 0 else fabs(gradient) - penalty


def screen(
    const double[:, ::1] left,
    const double[:, ::1] right,
    const double[:, ::1] difference,
    const double[:, ::1] weights,
    double alpha,
):
    """Find where ``|sym(left.T @ right) - difference| > alpha * weights``.

    Returns flat places in the upper triangle, in order, and the excess at each.
    """
    cdef int p = difference.shape[0], k = left.shape[0], height, width
    cdef Py_ssize_t top = 0, i, j, count = 0, pairs = p * (<Py_ssize_t>p + 1) // 2
    cdef double half = 0.5, zero = 0, one = 1, work = 0, over
    cdef double[:, ::1] block = np.zeros((PANEL, p))
    cdef double* a
    cdef double* b
    found, excesses = np.empty(pairs, np.intp), np.empty(pairs)
    cdef Py_ssize_t[::1] places = found
    cdef double[::1] excess = excesses
    with nogil:
        while top < p:
            height, width = min(PANEL, p - top), p - top
            if k:
                a, b = <double*>&left[0, top], <double*>&right[0, top]
                dgemm("N", "T", &width, &height, &k, &half, a, &p, b, &p,
                      &zero, &block[0, top], &p)
                dgemm("N", "T", &width, &height, &k, &half, b, &p, a, &p,
                      &one, &block[0, top], &p)
            for i in range(top, top + height):
                for j in range(i, p):
                    # Zero times infinity is NaN, which rightly fails the comparison.
                    over = fabs(block[i - top, j] - difference[i, j])
                    over -= alpha * weights[i, j]
                    if over > 0:
                        places[count], excess[count] = i * p + j, over
                        count += 1
            spend(&work, (k + 4.0) * height * width)
            top += PANEL
    return found[:count], excesses[:count]


cdef class Hessian:
    """The loss's second derivative on a list of entries, never formed to multiply.

    ``first`` and ``second`` are S0 and S1, or if ``factored``, F with S = F F'.
    """

    cdef const int[::1] rows, columns
    cdef const double[:, ::1] first, second
    cdef double[:, ::1] inner, core, outer
    cdef bint factored
    cdef double work

    def __init__(self, rows, columns, first, second, factored):
        self.rows, self.columns, self.factored = rows, columns, factored
        self.first, self.second = first, second
        self.inner, self.outer = np.empty((2, *second.shape))
        if factored:
            self.core = np.empty((first.shape[1], second.shape[1]))

    cdef int apply(self, const double* x, double* out) except -1 nogil:
        cdef int q = self.second.shape[0], k = self.second.shape[1]
        cdef int n = self.first.shape[1]
        cdef Py_ssize_t e, i, j, tile, m = self.rows.shape[0]
        cdef double zero = 0, one = 1
        cdef double* inner = &self.inner[0, 0]
        cdef double* outer = &self.outer[0, 0]
        cdef double* first = <double*>&self.first[0, 0]
        cdef const double* second = &self.second[0, 0]
        cdef const double* source = second if self.factored else first
        memset(inner, 0, sizeof(double) * q * k)
        for e in range(m):
            if x[e] != 0:
                i, j = self.rows[e], self.columns[e]
                axpy(k, x[e], source + j * k, inner + i * k)
                axpy(k, x[e], source + i * k, inner + j * k)
                spend(&self.work, 4 * k)
        # Either way, outer @ second.T becomes S0 D S1.
        if self.factored:
            dgemm("N", "T", &k, &n, &q, &one, inner, &k, first, &n,
                  &zero, &self.core[0, 0], &k)
            dgemm("N", "N", &k, &q, &n, &one, &self.core[0, 0], &k, first, &n,
                  &zero, outer, &k)
        else:
            for tile in range((q + TILE - 1) // TILE):
                for j in range(q):
                    for i in range(tile * TILE, min(q, (tile + 1) * TILE)):
                        outer[j * q + i] = inner[i * q + j]
        spend(&self.work, <double>q * k * (n if self.factored else 4))
        for e in range(m):
            i, j = self.rows[e], self.columns[e]
            out[e] = 0.5 * (
                dot(k, outer + i * k, second + j * k)
                + dot(k, outer + j * k, second + i * k)
            )
            spend(&self.work, 4 * k)
        return 0

    def multiply(self, const double[::1] x):
        cdef double[::1] out = np.empty(x.shape[0])
        with nogil:
            self.apply(&x[0], &out[0])
        return np.asarray(out)

    def descend(
        self,
        double[::1] x,
        double[::1] velocity,
        double[::1] gradient,
        const double[::1] penalty,
        const double[::1] metric,
        double[::1] pace,
        double tol,
        int budget,
    ):
        """Take accelerated proximal steps in place, and return their number.

        ``pace`` carries the momentum's age and the curvature from call to call.
        """
        cdef Py_ssize_t e, m = x.shape[0]
        cdef double[::1] turn = self.multiply(velocity)
        cdef double[::1] trial = np.empty(m), step = np.empty(m), image = np.empty(m)
        cdef double[::1] scaled = np.empty(m)
        cdef double age = pace[0], curvature = pace[1]
        cdef double memory, ahead, length, norm, bend
        cdef int steps = 0, misses = 1
        with nogil:
            while misses and steps < budget:
                steps += 1
                memory = age / (age + 3)
                for e in range(m):
                    ahead = x[e] + memory * velocity[e]
                    length = 1 / (curvature * metric[e])
                    trial[e] = soft_threshold(
                        ahead - length * (gradient[e] + memory * turn[e]),
                        length * penalty[e],
                    )
                    step[e] = trial[e] - ahead
                    scaled[e] = metric[e] * step[e]
                self.apply(&step[0], &image[0])
                norm, bend = dot(m, &step[0], &scaled[0]), dot(m, &step[0], &image[0])
                if bend > curvature * norm > 0:
                    curvature = max(1.3 * curvature, bend / norm)
                    continue
                # Sparse steps meet far less curvature than the worst, so keep probing.
                curvature = max(0.97 * curvature, 0.5)
                misses = 0
                for e in range(m):
                    velocity[e] = trial[e] - x[e]
                    x[e] = trial[e]
                for e in range(m):
                    turn[e] = memory * turn[e] + image[e]
                    gradient[e] += turn[e]
                    misses += miss(x[e], gradient[e], penalty[e]) > tol
                age = age + 1 if dot(m, &scaled[0], &velocity[0]) > 0 else 0
        pace[0], pace[1] = age, curvature
        return steps


def solve_exactly(
    const double[:, ::1] S0,
    const double[:, ::1] S1,
    const int[::1] rows,
    const int[::1] columns,
    double[::1] x,
    double[::1] gradient,
    const double[::1] penalty,
    const double[::1] ridge,
    double tol,
):
    """Move x to the minimum on these entries, with ``ridge`` penalising the move."""
    cdef int m = x.shape[0], info = 0
    cdef Py_ssize_t e, f, i, j, k, n
    cdef double[:, ::1] H = np.empty((m, m)), L = np.empty((m, m))
    cdef double[:, ::1] scratch = np.zeros((4, m))
    cdef int[::1] members = np.empty(m, np.intc)
    cdef ActiveSet s = ActiveSet(
        &H[0, 0], &L[0, 0], m, m, 0, &members[0],
        &scratch[0, 0], &scratch[1, 0], &scratch[2, 0], &scratch[3, 0], 0,
    )
    with nogil:
        for e in range(m):
            i, j = rows[e], columns[e]
            for f in range(m):
                k, n = rows[f], columns[f]
                H[e, f] = 0.5 * (
                    (S0[i, k] * S1[j, n] + S0[j, n] * S1[i, k])
                    + (S0[i, n] * S1[j, k] + S0[j, k] * S1[i, n])
                )
            H[e, e] += ridge[e]
            if x[e] != 0:
                members[s.count], s.sign[e] = e, 1
                s.count += 1
            spend(&s.work, 16 * m)
        # One blocked factorisation is much quicker than entering one at a time.
        for e in range(s.count):
            for f in range(e, s.count):
                L[e, f] = H[members[e], members[f]]
        dpotrf("L", &s.count, s.L, &m, &info)
        if info:
            s.count = 0
            scratch[0, :] = 0
        solve_lasso(&s, &x[0], &gradient[0], &penalty[0], tol)
