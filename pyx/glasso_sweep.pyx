"""One sweep of block coordinate ascent on the dual of the graphical lasso.

The dual maximises logdet(W) subject to |W - S| <= penalty, on the correlation scale.
Row j of the best W given the other rows is B[j] @ W, where B[j] solves a lasso.
"""

from cython cimport floating
from libc.math cimport INFINITY
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from active_set cimport ActiveSet, solve_lasso
from interrupt cimport spend
from small_lasso cimport solve_quickly
from vector cimport absolute, add_rows, axpy, dot, flagged, padded

cdef enum:
    PANEL = 16  # rows whose mirror images are written together
    VECTORS = 9


cdef struct Workspace:
    void* vectors  # VECTORS of the padded length
    int* members  # the working set
    int* found
    unsigned char* flags
    void* block  # W on the working set
    size_t block_bytes
    Py_ssize_t nonzeros  # of B, in the rows updated so far
    double work


cdef inline void* aligned(void* memory) noexcept nogil:
    return <void*>((<size_t>memory + 63) & ~(<size_t>63))


cdef void* allocate(size_t size) except NULL nogil:
    cdef void* memory = malloc(size + 64)
    if memory == NULL:
        with gil:
            raise MemoryError
    return memory


cdef int solve_exactly(
    Py_ssize_t size,
    const floating* G,
    const floating* s,
    const floating* penalty,
    floating* x,
    double tol,
) except -1 nogil:
    """The same lasso as solve_quickly, for when that is too badly conditioned."""
    cdef Py_ssize_t i, k, n = padded(size)
    cdef double* memory = <double*>allocate((2 * size + 8) * size * sizeof(double))
    cdef double* vectors = memory + 2 * size * size
    cdef double* gradient = vectors + 5 * size
    cdef double* bounds = vectors + 6 * size
    cdef double* solution = vectors + 7 * size
    cdef ActiveSet active = ActiveSet(
        H=memory, L=memory + size * size, stride=<int>size, size=<int>size, count=0,
        members=<int*>vectors, sign=vectors + size, residual=vectors + 2 * size,
        step=vectors + 3 * size, start=vectors + 4 * size, work=0,
    )
    for k in range(size):
        solution[k], bounds[k], active.sign[k] = x[k], penalty[k], 0
        for i in range(size):
            active.H[k * size + i] = G[k * n + i]
    for k in range(size):
        gradient[k] = dot(size, active.H + k * size, solution) - s[k]
    try:
        solve_lasso(&active, solution, gradient, bounds, tol)
        for k in range(size):
            x[k] = <floating>solution[k]
    finally:
        free(memory)
    return 0


cdef inline void catch_up(
    floating* W, Py_ssize_t stride, Py_ssize_t row, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    """Mirror the rows from first to last into one row."""
    cdef Py_ssize_t j
    for j in range(first, last):
        W[row * stride + j] = W[j * stride + row]


cdef Py_ssize_t solve_row(
    Workspace* space,
    Py_ssize_t size,
    const floating* W,
    Py_ssize_t n,
    const floating* s,
    const floating* penalty,
    floating* b,
    floating tol,
    floating* fitted,
) except -1 nogil:
    """Solve for b on the working set, shrink that to b's non-zeros, set fitted = bW."""
    cdef Py_ssize_t i, k, kept = 0, width = padded(size), height = (size + 3) & -4
    cdef const floating* row
    cdef int* members = space.members
    cdef size_t needed = height * width * sizeof(floating)
    if needed > space.block_bytes:
        free(space.block)
        space.block = NULL
        space.block, space.block_bytes = allocate(2 * needed), 2 * needed
    cdef floating* G = <floating*>aligned(space.block)
    cdef floating* x = fitted + n
    cdef floating* target = x + width
    cdef floating* bounds = target + width

    memset(G, 0, needed)
    memset(x, 0, 3 * width * sizeof(floating))
    for k in range(size):
        row = W + members[k] * n
        for i in range(size):
            G[k * width + i] = row[members[i]]
        x[k], target[k], bounds[k] = b[members[k]], s[members[k]], penalty[members[k]]
    if not solve_quickly(size, G, target, bounds, x, tol, bounds + width):
        solve_exactly(size, G, target, bounds, x, tol)
        spend(&space.work, 4.0 * size * size * size)
    for k in range(size):
        b[members[k]] = x[k]
        members[kept], x[kept] = members[k], x[k]
        kept += x[kept] != 0
    memset(fitted, 0, n * sizeof(floating))
    add_rows(n, W, n, kept, members, x, fitted)
    spend(&space.work, (4.0 + size) * (n + 20 * size))
    return kept


cdef Py_ssize_t find_violators(
    Workspace* space,
    Py_ssize_t n,
    Py_ssize_t j,
    const floating* s,
    const floating* penalty,
    const floating* b,
    const floating* fitted,
    floating slack,
    Py_ssize_t most,
) noexcept nogil:
    """List in space.found the zeros of b that leave their bounds; the worst if many."""
    cdef Py_ssize_t i, k, kept, count
    cdef unsigned char* flags = space.flags
    cdef int* found = space.found
    cdef floating* excess = <floating*>aligned(space.vectors) + n
    cdef floating worst = 0
    for i in range(n):
        flags[i] = (absolute(fitted[i] - s[i]) > penalty[i] + slack) & (b[i] == 0)
    flags[j] = 0
    count = flagged(n, flags, found)
    if count > most:
        for k in range(count):
            i = found[k]
            excess[k] = absolute(fitted[i] - s[i]) - penalty[i]
            worst = max(worst, excess[k])
        for _ in range(8):
            if count <= most:
                break
            slack += (worst - slack) / 4
            kept = 0
            for k in range(count):
                found[kept], excess[kept] = found[k], excess[k]
                kept += excess[kept] >= slack
            count = kept
    return min(count, 2 * most)


cdef double update_row(
    Workspace* space,
    floating* W,
    Py_ssize_t n,
    Py_ssize_t j,
    const floating* s,
    const floating* penalty,
    floating* b,
    floating tol,
    floating slack,
    floating relaxation,
    double* change,
) except? -1 nogil:
    """Update row j of W and return its Schur complement: positive, if W stays so."""
    cdef Py_ssize_t i, k, size, count, fresh = 0, first = j - j % PANEL
    cdef floating* w = W + j * n
    cdef floating* fitted = <floating*>aligned(space.vectors)
    cdef unsigned char* flags = space.flags
    cdef int* members = space.members
    cdef floating near = slack / 2
    cdef double schur, pull, extra = relaxation - 1

    # Entries that other rows have pushed to their bounds are likely non-zeros.
    catch_up(W, n, j, first, j)
    for i in range(n):
        flags[i] = (b[i] != 0) | (
            absolute(w[i] - s[i]) > max(penalty[i] - near, <floating>0.97 * penalty[i])
        )
    flags[j] = 0
    size = flagged(n, flags, members)

    for _ in range(200):
        for k in range(fresh, size):
            if not first <= members[k] < j:
                catch_up(W, n, members[k], first, j)
        size = fresh = solve_row(space, size, W, n, s, penalty, b, tol, fitted)
        schur = 1
        for k in range(size):
            schur -= <double>b[members[k]] * fitted[members[k]]
        # A nearly singular W has no room for an error that is large beside its pivot.
        if schur > 0 and slack > schur / 2:
            tol, slack = <floating>(tol * schur / (4 * slack)), <floating>(schur / 4)
        count = find_violators(space, n, j, s, penalty, b, fitted, slack, 12 + size)
        if count == 0 or not schur > 0:
            break
        for k in range(count):
            members[size + k] = space.found[k]
        size += count
    if not schur > 0:
        return 0

    space.nonzeros += size
    fitted[j] = 1
    for i in range(n):
        fitted[i] -= w[i]
    change[0] = dot(n, fitted, fitted)
    # Since the old W was positive definite, the over-relaxed row's Schur complement
    # exceeds (1 + extra) ((1 - extra) schur - 2 extra pull).
    pull = 0
    for k in range(size):
        pull += <double>b[members[k]] * fitted[members[k]]
    if 4 * extra * pull > (1 - extra) * schur:
        relaxation = 1
    axpy(n, relaxation, fitted, w)
    for i in range(first, j):
        W[i * n + j] = w[i]
    return schur


def sweep(
    const floating[:, ::1] S,
    const floating[:, ::1] penalty,
    floating[:, ::1] W,
    floating[:, ::1] B,
    double[::1] diagonal,
    double tol,
    double slack,
    double relaxation,
):
    """Update every row of W, of B and of the precision matrix's diagonal once.

    Rows are zero-padded, and a penalty of one row serves every row. Each lasso is
    solved to ``tol``, and may leave entries ``slack`` outside their bounds.

    Returns the mean square change of W, plain and weighted by the squared diagonal
    (infinite if W is no longer positive definite), and the count of non-zeros in B.
    """
    cdef Py_ssize_t i, j, first, p = S.shape[0], n = S.shape[1]
    cdef Py_ssize_t each = penalty.shape[0] > 1
    cdef double schur, change = 0, plain = 0, weighted = 0
    cdef Workspace space
    memset(&space, 0, sizeof(space))
    try:
        space.vectors = allocate(VECTORS * n * sizeof(floating))
        space.members = <int*>allocate(2 * n * sizeof(int))
        space.found = <int*>allocate(n * sizeof(int))
        space.flags = <unsigned char*>allocate(n)
        with nogil:
            for j in range(p):
                schur = update_row(
                    &space, &W[0, 0], n, j, &S[j, 0], &penalty[j * each, 0], &B[j, 0],
                    <floating>tol, <floating>slack, <floating>relaxation, &change,
                )
                if schur == 0:
                    plain = weighted = INFINITY
                    break
                diagonal[j] = 1 / schur
                plain += change
                weighted += change / (schur * schur)
                first = j - j % PANEL
                if j - first == PANEL - 1 or j == p - 1:
                    for i in range(p):
                        catch_up(&W[0, 0], n, i, first, j + 1)
    finally:
        free(space.vectors)
        free(space.members)
        free(space.found)
        free(space.flags)
        free(space.block)
    return plain / (p * p), weighted / (p * p), space.nonzeros
