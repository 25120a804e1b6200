"""Check a covariance matrix, split it into independent blocks and copy one out."""

import numpy as np

from cython cimport floating
from libc.math cimport fabs
from libc.stdlib cimport calloc, free

from vector cimport absolute, flagged, padded

cdef enum:
    TILE = 32


def count_asymmetric(const double[:, ::1] S, const double[::1] scale, double tol):
    """Count pairs that are not finite, or differ by over ``tol`` once scaled."""
    cdef Py_ssize_t i, j, first, last = 0, p = S.shape[0], count = 0
    with nogil:
        while last < p:
            first, last = last, min(last + TILE, p)
            for i in range(last):
                for j in range(first, last):
                    count += not fabs(S[i, j] - S[j, i]) * scale[i] * scale[j] <= tol
    return count


def find_blocks(const double[:, ::1] S, double alpha, const double[:, ::1] weights):
    """List the connected components of ``|S| > alpha * weights``, bar single nodes."""
    cdef Py_ssize_t i, j, start, p = S.shape[0], done = 0, queued = 0, root = 0
    cdef unsigned char[::1] unseen_view = np.ones(p, np.uint8)
    cdef unsigned char[::1] flags_view = np.zeros(padded(p), np.uint8)
    cdef unsigned char* unseen = &unseen_view[0]
    cdef unsigned char* flags = &flags_view[0]
    cdef const double* row
    cdef const double* weight
    order = np.empty(p + 8, np.intc)
    cdef int[::1] queue = order
    cdef bint weighted = weights is not None
    blocks = []
    while queued < p:
        with nogil:
            while not unseen[root]:
                root += 1
            start, queue[queued], unseen[root] = queued, <int>root, 0
            queued += 1
            while done < queued < p:
                j = queue[done]
                row = &S[j, 0]
                if weighted:
                    weight = &weights[j, 0]
                    for i in range(p):
                        flags[i] = unseen[i] & (fabs(row[i]) > alpha * weight[i])
                else:
                    for i in range(p):
                        flags[i] = unseen[i] & (fabs(row[i]) > alpha)
                for _ in range(flagged(p, flags, &queue[queued])):
                    unseen[queue[queued]] = 0
                    queued += 1
                done += 1
        if queued - start > 1:
            block = order[start:queued]
            block.sort()
            blocks.append(block)
    return blocks


def gather(
    const double[:, ::1] matrix,
    const int[::1] index,
    const double[::1] row_scale,
    const double[::1] column_scale,
    floating[:, ::1] out,
):
    """Write the scaled block ``matrix[index][:, index]``, with a zero diagonal.

    Returns its largest absolute entry.
    """
    cdef Py_ssize_t i, j, m = index.shape[0]
    cdef const double* source
    cdef const double* scale = &column_scale[0]
    cdef floating* target
    cdef double factor, most = 0
    cdef floating* largest = <floating*>calloc(m, sizeof(floating))
    if largest == NULL:
        raise MemoryError
    with nogil:
        for j in range(m):
            source, target, factor = &matrix[index[j], 0], &out[j, 0], row_scale[j]
            if m == matrix.shape[0]:
                for i in range(m):
                    target[i] = <floating>(source[i] * (factor * scale[i]))
            else:
                for i in range(m):
                    target[i] = <floating>(source[index[i]] * (factor * scale[i]))
            target[j] = 0
            for i in range(m):
                largest[i] = max(largest[i], absolute(target[i]))
        for i in range(m):
            most = max(most, largest[i])
    free(largest)
    return most
