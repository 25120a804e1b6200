# The iterates for one connected block, on the correlation scale, and how they start.
#
# Dense rows are `stride` apart and zero past `size`. They are float or double alike,
# so functions take W to tell which.

cdef enum:
    VECTORS = 9
    SLACK = 32  # entries that a scan may read past the end of a row
    IN_PLACE = 64  # up to this size, a row is written straight into its column


cdef struct Stream:  # a run of rows, with all that a thread needs to work on them
    Py_ssize_t first, last
    Py_ssize_t tile, next  # in a sweep: the first rows of its tiles, or -1 if it rests
    SparseRows out  # what a pass makes of those rows; `join` gathers them
    double total, weighted  # what a pass sums over them
    Py_ssize_t grown
    bint left_cone
    # Scratch.
    void* vectors  # VECTORS rows
    int* members
    int* found
    unsigned char* flags
    void* spare
    size_t spare_bytes
    double work
    char[64] apart  # from the next stream's line of cache


cdef struct Settings:  # of a sweep
    double tol  # for each lasso
    double slack  # how far outside its bounds an entry may be left
    double relaxation
    bint eager  # whether working sets are likely to grow


cdef struct State:
    Py_ssize_t size, stride
    bint single
    const int* index  # of the block's variables in the whole problem
    double* scale  # one over their standard deviations
    void* W  # the dual point, with padded(size) rows, then LANES for each stream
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
    SparseRows B, mirror
    double* diagonal  # of the precision matrix
    SparseRows precision  # off its diagonal
    SparseRows pins  # exact entries that replace W's in the certified dual point
    Py_ssize_t sweeps
    Py_ssize_t grown  # rows of B that gained entries in the last sweep
    double gap, relaxation
    Stream* streams
    Py_ssize_t count  # of streams, which the size alone decides
    Board* crew
    # What the pass under way needs.
    Settings settings
    double factor
    const State* part
    double* norms


ctypedef int (*SinglePass)(State*, Stream*, float*) except -1 nogil
ctypedef int (*DoublePass)(State*, Stream*, double*) except -1 nogil


cdef struct Pass:
    State* state
    SinglePass in_single
    DoublePass in_double


cdef int run_stream(void* job, Py_ssize_t k) except -1 nogil:
    cdef Pass* work = <Pass*>job
    cdef State* state = work.state
    if state.single:
        return work.in_single(state, state.streams + k, <float*>state.W)
    return work.in_double(state, state.streams + k, <double*>state.W)


cdef int in_streams(State* state, SinglePass rough, DoublePass fine) except -1 nogil:
    """Run a pass, given in both precisions, on each stream."""
    cdef Pass work = Pass(state, rough, fine)
    return share(state.crew, run_stream, &work, state.count)


cdef double summed(const State* state) noexcept nogil:
    """The streams' totals, always in one order."""
    cdef Py_ssize_t k
    cdef double total = 0
    for k in range(state.count):
        total += state.streams[k].total
    return total


cdef int join(State* state, SparseRows* whole) except -1 nogil:
    """Put the streams' sparse rows end to end."""
    cdef Py_ssize_t j, k, count, place = 0
    cdef Stream* stream
    make_empty(whole, state.size)
    for k in range(state.count):
        stream = state.streams + k
        count = stream.out.starts[stream.last]
        reserve(whole, place + count)
        memcpy(whole.columns + place, stream.out.columns, count * sizeof(int))
        memcpy(whole.values + place, stream.out.values, count * sizeof(double))
        for j in range(stream.first, stream.last):
            whole.starts[j + 1] = place + stream.out.starts[j + 1]
        place += count
    return 0


cdef inline char* aligned(void* memory) noexcept nogil:
    return <char*>((<size_t>memory + 63) & ~(<size_t>63))


cdef inline void* spare_memory(Stream* stream, size_t size) except NULL nogil:
    if size > stream.spare_bytes:
        stream.spare = resized(stream.spare, size + size // 2 + 64)
        stream.spare_bytes = size + size // 2
    return aligned(stream.spare)


cdef void gather(
    State* state,
    Stream* stream,
    const other* matrix,
    Py_ssize_t step,
    double factor,
    floating* out,
) noexcept nogil:
    """Write the block of a matrix (of ones, if NULL), scaled, with a zero diagonal."""
    cdef Py_ssize_t i, j, m = state.size, n = state.stride
    cdef const other* source
    cdef const double* scale = state.scale
    cdef const int* index = state.index
    cdef floating* target
    cdef double own
    for j in range(stream.first, stream.last):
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


cdef int load_rows(State* state, Stream* stream, floating* W) except -1 nogil:
    """Copy S and the penalties. The total is that of the penalties, up to one each."""
    cdef Py_ssize_t i, j, m = state.size, n = state.stride
    cdef floating* penalty = <floating*>state.penalty
    cdef floating* sums = <floating*>stream.vectors  # still zero
    cdef floating* S = <floating*>state.S
    if state.whole_single:
        gather(state, stream, <float*>state.whole, state.whole_stride, 1, S)
    else:
        gather(state, stream, <double*>state.whole, state.whole_stride, 1, S)
    if state.penalty_stride:
        gather(state, stream, state.weights, state.p, state.alpha, penalty)
        for j in range(stream.first, stream.last):
            for i in range(n):
                sums[i] += min(penalty[j * n + i], 1)
        for i in range(n):
            stream.total += sums[i]
    elif stream == state.streams:
        for i in range(n):
            penalty[i] = <floating>(state.typical_penalty if i < m else 0)
    if stream == state.streams:
        memset(W + m * n, 0, (padded(m) - m) * n * sizeof(floating))
    return 0


cdef int least_kept(State* state, Stream* stream, floating* W) except -1 nogil:
    """The total is the least share of S that is within the penalties of it."""
    cdef Py_ssize_t i, j, m = state.size, n = state.stride
    cdef const floating* s
    cdef const floating* penalty
    cdef floating* most = <floating*>stream.vectors + n
    cdef floating kept = 0
    memset(most, 0, n * sizeof(floating))
    for j in range(stream.first, stream.last):
        s, penalty = row_of(state.S, W, j * n), penalty_row(state, W, j)
        for i in range(n):
            most[i] = max(
                most[i], 1 - penalty[i] / absolute(s[i]) if s[i] != 0 else 0
            )
    for i in range(m):
        kept = max(kept, most[i])
    stream.total = kept
    return 0


cdef int shrink(State* state, Stream* stream, floating* W) except -1 nogil:
    """Set W to the ``factor`` times S, off the diagonal."""
    cdef Py_ssize_t i, n = state.stride
    cdef const floating* S = <floating*>state.S
    cdef floating kept = <floating>state.factor
    for i in range(stream.first * n, stream.last * n):
        W[i] = kept * S[i]
    for i in range(stream.first, stream.last):
        W[i * n + i] = 1
    return 0


cdef int threshold(State* state, Stream* stream, floating* W) except -1 nogil:
    """See `Block.start_near`."""
    cdef Py_ssize_t i, j, n = state.stride
    cdef const floating* s
    cdef const floating* penalty
    cdef floating* w
    stream.total = 0
    for j in range(stream.first, stream.last):
        s, penalty = row_of(state.S, W, j * n), penalty_row(state, W, j)
        w = W + j * n
        for i in range(n):
            w[i] = soft_threshold(s[i], penalty[i])
        stream.total += dot(n, w, w) ** 2
        w[j] = 1
    return 0


cdef int clip(State* state, Stream* stream, floating* W) except -1 nogil:
    """Move W within the penalties of S."""
    cdef Py_ssize_t i, j, n = state.stride
    cdef const floating* s
    cdef const floating* penalty
    cdef floating* w
    for j in range(stream.first, stream.last):
        s, penalty = row_of(state.S, W, j * n), penalty_row(state, W, j)
        w = W + j * n
        for i in range(n):
            w[i] = min(max(w[i], s[i] - penalty[i]), s[i] + penalty[i])
        w[j] = 1
    return 0


cdef const int* places_of(State* state, const State* part) noexcept nogil:
    """Where the variables of a block within this one are."""
    cdef Py_ssize_t i, k = 0
    cdef int* places = state.streams.found
    for i in range(part.size):
        while state.index[k] < part.index[i]:
            k += 1
        places[i] = <int>k
    return places


cdef inline void add_dual_point(
    State* state, Stream* stream, floating* W, const other* V
) noexcept nogil:
    cdef Py_ssize_t i, j, m = state.part.size
    cdef const int* places = state.streams.found
    cdef const other* source
    cdef floating* target
    cdef floating weight = <floating>state.factor
    for j in range(m):
        if not stream.first <= places[j] < stream.last:
            continue
        source, target = V + j * state.part.stride, W + places[j] * state.stride
        if m == state.size:
            for i in range(m):
                target[i] += weight * <floating>source[i]
        else:
            for i in range(m):
                target[places[i]] += weight * <floating>source[i]


cdef int add_part(State* state, Stream* stream, floating* W) except -1 nogil:
    """Add the ``factor`` times the dual point of the ``part``, after `places_of` it."""
    if state.part.single:
        add_dual_point(state, stream, W, <float*>state.part.W)
    else:
        add_dual_point(state, stream, W, <double*>state.part.W)
    return 0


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
