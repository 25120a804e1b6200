# The iterates for one connected block, on the correlation scale, and how they start.
#
# Dense rows are `stride` apart and zero past `size`. They are float or double alike,
# so functions take W to tell which.

cdef enum:
    VECTORS = 9
    SLACK = 32  # entries that a scan may read past the end of a row


cdef struct State:
    Py_ssize_t size, stride
    bint single
    const int* index  # of the block's variables in the whole problem
    double* scale  # one over their standard deviations
    void* W  # the dual point, with padded(size) rows
    void* S
    void* penalty
    Py_ssize_t penalty_stride  # zero when one row serves all
    double typical_penalty
    # The whole problem, in the caller's units.
    const void* whole
    Py_ssize_t whole_stride
    bint whole_single
    const double* weights  # or NULL
    Py_ssize_t p
    double alpha
    # Row j of the best W given the other rows is B[j] @ W, and B[j] solves a lasso.
    SparseRows B, next_B
    double* diagonal  # of the precision matrix
    SparseRows precision  # off its diagonal
    SparseRows pins  # exact entries that replace W's in the certified dual point
    Py_ssize_t sweeps
    Py_ssize_t grown  # rows of B that gained entries in the last sweep
    double gap, relaxation
    # Scratch.
    void* vectors  # VECTORS rows
    int* members
    int* found
    unsigned char* flags
    void* spare
    size_t spare_bytes
    double work


cdef inline char* aligned(void* memory) noexcept nogil:
    return <char*>((<size_t>memory + 63) & ~(<size_t>63))


cdef inline void* spare_memory(State* state, size_t size) except NULL nogil:
    if size > state.spare_bytes:
        state.spare = resized(state.spare, size + size // 2 + 64)
        state.spare_bytes = size + size // 2
    return aligned(state.spare)


cdef void gather(
    State* state, const other* matrix, Py_ssize_t step, double factor, floating* out
) noexcept nogil:
    """Write the block of a matrix (of ones, if NULL), scaled, with a zero diagonal."""
    cdef Py_ssize_t i, j, m = state.size, n = state.stride
    cdef const other* source
    cdef const double* scale = state.scale
    cdef const int* index = state.index
    cdef floating* target
    cdef double own
    for j in range(m):
        target, own = out + j * n, factor * scale[j]
        if matrix == NULL:
            for i in range(m):
                target[i] = <floating>(own * scale[i])
        elif m == state.p:
            source = matrix + j * step
            for i in range(m):
                target[i] = <floating>(source[i] * (own * scale[i]))
        else:
            source = matrix + index[j] * step
            for i in range(m):
                target[i] = <floating>(source[index[i]] * (own * scale[i]))
        target[j] = 0
        for i in range(m, n):
            target[i] = 0


cdef void load_problem(State* state, floating* W) noexcept nogil:
    cdef Py_ssize_t i, j, m = state.size, n = state.stride
    cdef floating* penalty = <floating*>state.penalty
    cdef floating* sums = <floating*>state.vectors  # still zero
    cdef floating* S = <floating*>state.S
    if state.whole_single:
        gather(state, <float*>state.whole, state.whole_stride, 1, S)
    else:
        gather(state, <double*>state.whole, state.whole_stride, 1, S)
    memset(W + m * n, 0, (padded(m) - m) * n * sizeof(floating))
    if not state.penalty_stride:
        state.typical_penalty = state.alpha * state.scale[0] * state.scale[0]
        for i in range(n):
            penalty[i] = <floating>(state.typical_penalty if i < m else 0)
        return
    gather(state, state.weights, state.p, state.alpha, penalty)
    for j in range(m):
        for i in range(n):
            sums[i] += min(penalty[j * n + i], 1)
    for i in range(n):
        state.typical_penalty += sums[i] / (<double>m * m)


cdef void start_safely(State* state, floating* W) noexcept nogil:
    """Shrink S towards its diagonal as far as the penalties allow: W stays definite."""
    cdef Py_ssize_t i, j, m = state.size, n = state.stride
    cdef const floating* s
    cdef const floating* penalty
    cdef floating* most = <floating*>state.vectors + n
    cdef floating kept = 0
    memset(most, 0, n * sizeof(floating))
    for j in range(m):
        s, penalty = row_of(state.S, W, j * n), penalty_row(state, W, j)
        for i in range(n):
            most[i] = max(
                most[i], 1 - penalty[i] / absolute(s[i]) if s[i] != 0 else 0
            )
    for i in range(m):
        kept = max(kept, most[i])
    shrink(state, W, kept)


cdef void shrink(State* state, floating* W, floating kept) noexcept nogil:
    cdef Py_ssize_t i, m = state.size, n = state.stride
    cdef const floating* S = <floating*>state.S
    for i in range(m * n):
        W[i] = kept * S[i]
    for i in range(m):
        W[i * n + i] = 1


cdef double clip_to_bounds(State* state, floating* W, bint zeros) noexcept nogil:
    """Move W, or zeros, within the penalties of S. See `Block.start_near`."""
    cdef Py_ssize_t i, j, m = state.size, n = state.stride
    cdef const floating* s
    cdef const floating* penalty
    cdef floating* w
    cdef double squares = 0
    for j in range(m):
        s, penalty = row_of(state.S, W, j * n), penalty_row(state, W, j)
        w = W + j * n
        if zeros:
            for i in range(n):
                w[i] = soft_threshold(s[i], penalty[i])
            squares += dot(n, w, w) ** 2
        else:
            for i in range(n):
                w[i] = min(max(w[i], s[i] - penalty[i]), s[i] + penalty[i])
        w[j] = 1
    return sqrt(squares / m)


cdef const int* places_of(State* state, const State* part) noexcept nogil:
    """Where the variables of a block within this one are."""
    cdef Py_ssize_t i, k = 0
    for i in range(part.size):
        while state.index[k] < part.index[i]:
            k += 1
        state.found[i] = <int>k
    return state.found


cdef void add_part(
    State* state, floating* W, const State* part, const other* V, floating weight
) noexcept nogil:
    """Add a multiple of the dual point V of a block within this one."""
    cdef Py_ssize_t i, j, m = part.size
    cdef const int* places = places_of(state, part)
    cdef const other* source
    cdef floating* target
    for j in range(m):
        source, target = V + j * part.stride, W + places[j] * state.stride
        if m == state.size:
            for i in range(m):
                target[i] += weight * <floating>source[i]
        else:
            for i in range(m):
                target[places[i]] += weight * <floating>source[i]


cdef int copy_coefficients(State* state, list parts) except -1:
    """Start B from the precision matrices of solved blocks within this one."""
    cdef Py_ssize_t j, k, place, m = state.size
    cdef const int* places
    cdef const State* part
    cdef SparseRows* B = &state.B
    cdef Block block
    make_empty(B, m)
    for block in parts:
        part = &block.state
        places = places_of(state, part)
        for j in range(part.size):
            B.starts[places[j] + 1] = (
                part.precision.starts[j + 1] - part.precision.starts[j]
            )
    for j in range(m):
        B.starts[j + 1] += B.starts[j]
    reserve(B, B.starts[m])
    for block in parts:
        part = &block.state
        places = places_of(state, part)
        for j in range(part.size):
            place = B.starts[places[j]]
            for k in range(part.precision.starts[j], part.precision.starts[j + 1]):
                B.columns[place] = places[part.precision.columns[k]]
                B.values[place] = -part.precision.values[k] / part.diagonal[j]
                place += 1
            state.diagonal[places[j]] = part.diagonal[j]
    return 0


cdef inline floating* row_of(
    void* matrix, floating* _like, Py_ssize_t offset
) noexcept nogil:
    return <floating*>matrix + offset


cdef inline floating* penalty_row(
    State* state, floating* W, Py_ssize_t j
) noexcept nogil:
    return row_of(state.penalty, W, j * state.penalty_stride)
