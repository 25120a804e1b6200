# Turn the state of the ascent into a precision matrix and its certificate.

cdef enum:
    STRIP_BYTES = 256
    STRIP_FLOATS = 64


cdef int assemble(State* state) except -1 nogil:
    """Average each pair of coefficients; a pair that disagrees on its sign is zero."""
    cdef Py_ssize_t i, j, k, place, count = 0, m = state.size
    cdef const SparseRows* B = &state.B
    cdef SparseRows* mirror = &state.mirror
    cdef SparseRows* out = &state.precision
    cdef double* row = <double*>spare_memory(state.streams, m * sizeof(double))
    cdef double own
    make_empty(out, m)
    reserve(out, B.starts[m] + 1)
    make_empty(mirror, m + 1)
    reserve(mirror, B.starts[m])
    for k in range(B.starts[m]):
        mirror.starts[B.columns[k] + 2] += 1
    for j in range(m):
        mirror.starts[j + 2] += mirror.starts[j + 1]
        row[j] = 0
    for j in range(m):
        for k in range(B.starts[j], B.starts[j + 1]):
            place = mirror.starts[B.columns[k] + 1]
            mirror.starts[B.columns[k] + 1] += 1
            mirror.columns[place] = <int>j
            mirror.values[place] = B.values[k] * state.diagonal[j]
    for j in range(m):
        for k in range(B.starts[j], B.starts[j + 1]):
            row[B.columns[k]] = B.values[k] * state.diagonal[j]
        for k in range(mirror.starts[j], mirror.starts[j + 1]):
            i = mirror.columns[k]
            own = row[i]
            out.columns[count] = <int>i
            out.values[count] = -0.5 * (own + mirror.values[k])
            count += own * mirror.values[k] > 0
        for k in range(B.starts[j], B.starts[j + 1]):
            row[B.columns[k]] = 0
        out.starts[j + 1] = count
    return 0


cdef int pin(State* state, Stream* stream, floating* W) except -1 nogil:
    """List the entries that make W a feasible point, on its bounds at every edge.

    Its inner product with the precision matrix then equals the primal's linear terms,
    so only the determinants are left in the gap. An entry that rounding might have put
    outside its bounds is clipped to those of the caller's own matrices.

    ``norms`` gets a bound on the norm of each row, once it is pinned.
    """
    cdef Py_ssize_t i, j, k, place, first, count, m = state.size, n = state.stride
    cdef const floating* s
    cdef const floating* w
    cdef const floating* penalty
    cdef floating* sign = <floating*>stream.vectors
    cdef unsigned char* flags = stream.flags
    cdef const SparseRows* edges = &state.precision
    cdef SparseRows* pins = &stream.out
    cdef floating rounding = <floating>(4 * epsilon(W))
    cdef double scale, centre, bound, moved
    memset(sign, 0, n * sizeof(floating))
    for j in range(stream.first, stream.last):
        s, penalty = row_of(state.S, W, j * n), penalty_row(state, W, j)
        w = W + j * n
        for i in range(scanned(n)):
            flags[i] = (
                absolute(w[i] - s[i]) + rounding * (absolute(w[i]) + absolute(s[i]))
                >= (1 - rounding) * penalty[i]
            )
        memset(flags + m, 0, n - m)
        for k in range(edges.starts[j], edges.starts[j + 1]):
            i = edges.columns[k]
            flags[i], sign[i] = 1, 1 if edges.values[k] > 0 else -1
        flags[j] = 0
        first, count = pins.starts[j], flagged(n, flags, stream.found)
        pins.starts[j + 1] = first + count
        reserve(pins, first + count)
        moved = 0
        for k in range(count):
            i = stream.found[k]
            place = state.index[j] * state.whole_stride + state.index[i]
            scale = state.scale[j] * state.scale[i]
            if state.whole_single:
                centre = (<const float*>state.whole)[place] * scale
            else:
                centre = (<const double*>state.whole)[place] * scale
            bound = state.alpha * scale
            if state.weights:
                bound *= state.weights[state.index[j] * state.p + state.index[i]]
            pins.columns[first + k] = <int>i
            pins.values[first + k] = (
                centre + sign[i] * bound
                if sign[i] != 0
                else min(max(w[i], centre - bound), centre + bound)
            )
            sign[i] = 0
            moved += (pins.values[first + k] - w[i]) ** 2
        state.norms[j] = 1.01 * (sqrt(dot(n, w, w)) + sqrt(moved))
    return 0


cdef inline double epsilon(const floating* _like) noexcept nogil:
    return FLT_EPSILON if floating is float else DBL_EPSILON


cdef double residual(
    State* state, Stream* stream, const floating* W, const other* values
) except -1 nogil:
    """Sum of squares of a share of the columns of ``precision @ pinned W - I``.

    It is worked out in the precision of ``values``, which are the precision matrix's.
    """
    cdef Py_ssize_t i, j, k, lane, last, width, m = state.size
    cdef Py_ssize_t lanes = STRIP_BYTES // sizeof(other)
    cdef Py_ssize_t first = (stream - state.streams) * lanes
    cdef other* strip = <other*>spare_memory(stream, m * STRIP_BYTES)
    cdef other[STRIP_FLOATS] product
    cdef other[STRIP_FLOATS] squares
    cdef const other* row
    cdef const other* partner
    cdef const SparseRows* pins = &state.pins
    cdef const Py_ssize_t* starts = state.precision.starts
    cdef const int* columns = state.precision.columns
    cdef other value, weight
    cdef double total = 0
    # A strip of columns stays in cache while every sparse row multiplies it.
    while first < m:
        width = min(lanes, m - first)
        for i in range(m):
            if width == lanes:
                for lane in range(lanes):
                    strip[i * lanes + lane] = <other>W[i * state.stride + first + lane]
            else:
                memset(strip + i * lanes, 0, STRIP_BYTES)
                for lane in range(padded(width)):
                    strip[i * lanes + lane] = <other>W[i * state.stride + first + lane]
        for lane in range(width):
            for k in range(pins.starts[first + lane], pins.starts[first + lane + 1]):
                strip[pins.columns[k] * lanes + lane] = <other>pins.values[k]
        for lane in range(lanes):
            squares[lane] = 0
        for j in range(m):
            row, value = strip + j * lanes, <other>state.diagonal[j]
            for lane in range(lanes):
                product[lane] = value * row[lane] - (<int>lane == <int>(j - first))
            last = starts[j + 1] - 1
            for k in range(starts[j], last + 1, 2):
                row, value = strip + columns[k] * lanes, values[k]
                partner = strip + columns[min(k + 1, last)] * lanes
                weight = values[k + 1] if k < last else 0
                for lane in range(lanes):
                    product[lane] += value * row[lane] + weight * partner[lane]
            for lane in range(lanes):
                squares[lane] += product[lane] * product[lane]
        for lane in range(width):
            total += squares[lane]
        spend(&stream.work, <double>lanes * (m + starts[m]))
        first += state.count * lanes
    return total * (1 + (m + 2) * epsilon(strip))


cdef int rough_residual(State* state, Stream* stream, floating* W) except -1 nogil:
    stream.total = residual(state, stream, W, <const float*>state.mirror.values)
    return 0


cdef int fine_residual(State* state, Stream* stream, floating* W) except -1 nogil:
    stream.total = residual(state, stream, W, <const double*>state.precision.values)
    return 0


cdef int square(State* state, Stream* stream, floating* W) except -1 nogil:
    cdef Py_ssize_t j, n = state.stride
    stream.total = 0
    for j in range(stream.first, stream.last):
        stream.total += dot(n, W + j * n, W + j * n)
    return 0


cdef double single_rounding(State* state, const double* norms) noexcept nogil:
    """A bound on the norm of `residual`'s errors in single precision.

    A sum of d rounded products is off by at most (d + 3) half-units of their absolute
    sum. Whole units allow for the pins, which the norms of W's rows leave out.
    """
    cdef Py_ssize_t j, k
    cdef const SparseRows* edges = &state.precision
    cdef double size, total = 0
    for j in range(state.size):
        size = 1 + state.diagonal[j] * norms[j]
        for k in range(edges.starts[j], edges.starts[j + 1]):
            size += fabs(edges.values[k]) * norms[edges.columns[k]]
        size *= edges.starts[j + 1] - edges.starts[j] + 5
        total += size * size
    return FLT_EPSILON / 2 * sqrt(total)


cdef inline double off_diagonal_sum(
    const SparseRows* edges, Py_ssize_t j, const double* x
) noexcept nogil:
    cdef Py_ssize_t k
    cdef double total = 0
    for k in range(edges.starts[j], edges.starts[j + 1]):
        total += fabs(edges.values[k]) * x[edges.columns[k]]
    return total


cdef bint is_dominant(State* state, double* x) noexcept nogil:
    """Prove definiteness by finding a scaling that makes the diagonal dominant."""
    cdef Py_ssize_t j, m = state.size
    cdef const SparseRows* edges = &state.precision
    cdef double total
    for j in range(m):
        x[j] = 1
    for _ in range(12):
        total = 0
        for j in range(m):
            x[j] = 1 + off_diagonal_sum(edges, j, x) / state.diagonal[j]
            total += x[j]
        for j in range(m - 1, -1, -1):
            if not off_diagonal_sum(edges, j, x) < 0.9999 * state.diagonal[j] * x[j]:
                break
        else:
            return True
        if total > 30.0 * m:
            break
    return False


cdef void write_precision(
    const State* state, bint whole, floating* out, Py_ssize_t stride
) noexcept nogil:
    """Write the non-zeros: in the whole problem's places and units, or the block's."""
    cdef Py_ssize_t i, j, k
    cdef const SparseRows* edges = &state.precision
    cdef const int* index = state.index
    cdef const double* scale = state.scale
    for j in range(state.size):
        if whole:
            out[index[j] * (stride + 1)] = <floating>(state.diagonal[j] * scale[j] ** 2)
        else:
            out[j * (stride + 1)] = <floating>state.diagonal[j]
        for k in range(edges.starts[j], edges.starts[j + 1]):
            i = edges.columns[k]
            if whole:
                out[index[j] * stride + index[i]] = <floating>(
                    edges.values[k] * (scale[j] * scale[i])
                )
            else:
                out[j * stride + i] = <floating>edges.values[k]


cdef void write_dual_point(
    const State* state, const floating* W, const double* deviation, double* out
) noexcept nogil:
    """Write the pinned W in the whole problem's places and units."""
    cdef Py_ssize_t i, j, k, m = state.size
    cdef const int* index = state.index
    cdef double* target
    cdef double own
    for j in range(m):
        target, own = out + index[j] * state.p, deviation[index[j]]
        if m == state.p:
            for i in range(m):
                target[i] = W[j * state.stride + i] * (own * deviation[i])
        else:
            for i in range(m):
                target[index[i]] = W[j * state.stride + i] * (own * deviation[index[i]])
        for k in range(state.pins.starts[j], state.pins.starts[j + 1]):
            i = index[state.pins.columns[k]]
            target[i] = state.pins.values[k] * (own * deviation[i])


cdef bint is_definite(State* state, floating* W) except -1 nogil:
    """Whether the precision matrix is positive definite. This may overwrite S."""
    cdef Py_ssize_t m = state.size, n = state.stride
    cdef floating* dense = row_of(state.S, W, 0)
    if is_dominant(state, <double*>spare_memory(state.streams, m * sizeof(double))):
        return True
    memset(dense, 0, m * n * sizeof(floating))
    write_precision(state, False, dense, n)
    return isfinite(factorise(dense, <int>m, <int>n))


cdef double residual_norm(
    State* state, double target, double* rounding
) except -1 nogil:
    """The norm of ``precision @ pinned W - I``, with a bound on its own error.

    Single precision serves if that bound is well within the target for the gap.
    """
    cdef Py_ssize_t k
    assemble(state)
    in_streams(state, pin[float], pin[double])
    join(state, &state.pins)
    rounding[0] = single_rounding(state, state.norms) if state.single else INFINITY
    if rounding[0] < sqrt(target) / 3:
        for k in range(state.precision.starts[state.size]):
            (<float*>state.mirror.values)[k] = <float>state.precision.values[k]
        in_streams(state, rough_residual[float], NULL)
    else:
        rounding[0] = 0
        in_streams(state, fine_residual[float], fine_residual[double])
    return sqrt(summed(state))


cdef inline double gap_within(double norm) noexcept nogil:
    """The most that the gap can be, given the norm of the residual."""
    return norm * norm / (2 * (1 - norm)) if norm < 1 else INFINITY
