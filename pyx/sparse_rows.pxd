# A sparse matrix that is written row after row, and grows as it must.

from libc.stdlib cimport free, realloc


cdef struct SparseRows:
    Py_ssize_t* starts  # one more than the rows
    int* columns
    double* values
    Py_ssize_t capacity


cdef inline void* resized(void* memory, size_t size) except NULL nogil:
    cdef void* moved = realloc(memory, size)
    if moved == NULL:
        with gil:
            raise MemoryError
    return moved


cdef inline int make_empty(SparseRows* rows, Py_ssize_t count) except -1 nogil:
    cdef Py_ssize_t j
    rows.starts = <Py_ssize_t*>resized(rows.starts, (count + 1) * sizeof(Py_ssize_t))
    for j in range(count + 1):
        rows.starts[j] = 0
    return reserve(rows, 4 * count)


cdef inline int reserve(SparseRows* rows, Py_ssize_t entries) except -1 nogil:
    if entries > rows.capacity:
        entries += entries // 2
        rows.columns = <int*>resized(rows.columns, entries * sizeof(int))
        rows.values = <double*>resized(rows.values, entries * sizeof(double))
        rows.capacity = entries
    return 0


cdef inline void release(SparseRows* rows) noexcept nogil:
    free(rows.starts)
    free(rows.columns)
    free(rows.values)
    rows[0] = SparseRows(NULL, NULL, NULL, 0)
