# A Cholesky factorisation built a panel at a time, to answer Ctrl-C in between.

from cython cimport floating
from libc.math cimport NAN, log
from scipy.linalg.cython_blas cimport dgemm, dtrsm, sgemm, strsm
from scipy.linalg.cython_lapack cimport dpotrf, spotrf

from interrupt cimport spend


cdef inline double factorise(floating* matrix, int m, int n) except? -1 nogil:
    """Overwrite m rows, n apart, and return their logdet: NaN unless definite."""
    cdef int info = 0, first = 0, width, below, rest
    cdef Py_ssize_t j
    cdef floating one = 1, minus = -1
    cdef floating* left
    cdef floating* corner
    cdef double total = 0, work = 0
    while first < m and info == 0:
        width = min(32 if m < 300 else 64 if m < 1500 else 192, m - first)
        rest, below = m - first, m - first - width
        left = matrix + first
        corner = left + <Py_ssize_t>first * n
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
    if info:
        return NAN
    for j in range(m):
        total += 2 * log(matrix[j * n + j])
    return total
