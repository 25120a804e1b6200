# One sweep of block coordinate ascent on the dual of the graphical lasso, which
# maximises logdet(W) subject to |W - S| <= penalty.

cdef struct Change:
    double plain  # the mean square change of W
    double weighted  # by the squared diagonal: a rough guess at the gap per variable


cdef struct Settings:
    double tol  # for each lasso
    double slack  # how far outside its bounds an entry may be left
    double relaxation
    bint eager  # whether working sets are likely to grow
    bint deferred  # whether rows are mirrored into columns LANES at a time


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
    cdef double* memory = <double*>resized(NULL, (2 * size + 8) * size * sizeof(double))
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


cdef inline void gather_members(
    const floating* W, Py_ssize_t n, Py_ssize_t size, const int* members, floating* G
) noexcept nogil:
    """G = W[members][:, members], in the shape that solve_quickly takes."""
    cdef Py_ssize_t i, k, lane, column, width = padded(size)
    cdef const floating *r0
    cdef const floating *r1
    cdef const floating *r2
    cdef const floating *r3
    cdef floating* g
    for k in range(0, size, 4):
        r0, r1 = W + members[k] * n, W + members[k + 1] * n
        r2, r3 = W + members[k + 2] * n, W + members[k + 3] * n
        g = G + k * width
        for i in range(1, 5):
            for lane in range(LANES):
                g[i * width - LANES + lane] = 0
        for i in range(size):
            column = members[i]
            g[i], g[width + i] = r0[column], r1[column]
            g[2 * width + i], g[3 * width + i] = r2[column], r3[column]


cdef inline Py_ssize_t solve_row(
    State* state,
    const floating* W,
    Py_ssize_t size,
    const floating* s,
    const floating* penalty,
    floating tol,
) except -1 nogil:
    """Solve for x on the working set, shrink both to x's non-zeros, set fitted = xW."""
    cdef Py_ssize_t i, k, kept = size, n = state.stride, width = padded(size)
    cdef int* members = state.members
    cdef floating* fitted = <floating*>state.vectors
    cdef floating* x = fitted + n
    cdef floating* target = x + 2 * n
    cdef floating* bounds = target + n
    cdef floating* G
    cdef int zeros = 0
    memset(fitted, 0, n * sizeof(floating))
    if not size:
        return 0
    G = <floating*>spare_memory(state, (size + 4) * width * sizeof(floating))
    # Rows go four at a time, so spare ones repeat the first, with no weight.
    for k in range(LANES):
        x[size + k] = target[width - LANES + k] = bounds[width - LANES + k] = 0
    members[size] = members[size + 1] = members[size + 2] = members[0]
    for k in range(size):
        i = members[k]
        target[k], bounds[k] = s[i], penalty[i]
    gather_members(W, n, size, members, G)
    if not solve_quickly(size, G, target, bounds, x, tol, bounds + n):
        solve_exactly(size, G, target, bounds, x, tol)
        spend(&state.work, 4.0 * size * size * size)
    for k in range(width):
        zeros += x[k] == 0
    if zeros > width - size:
        kept = 0
        for k in range(size):
            members[kept], x[kept] = members[k], x[k]
            kept += x[kept] != 0
        x[kept] = x[kept + 1] = x[kept + 2] = 0
    add_rows(n, W, n, (kept + 3) & -4, members, x, fitted)
    spend(&state.work, (4.0 + size) * (n + 20 * size))
    return kept


cdef inline Py_ssize_t scanned(Py_ssize_t n) noexcept nogil:
    """Loops that write bytes vectorise in longer steps, so they overrun the row."""
    return (n + SLACK - 1) & -SLACK


cdef inline Py_ssize_t admit(
    State* state,
    Py_ssize_t j,
    Py_ssize_t size,
    const floating* row,
    const floating* s,
    const floating* penalty,
    floating share,
    floating slack,
    Py_ssize_t most,
) noexcept nogil:
    """Add to the working set the entries of a row that are past the larger of
    ``share * penalty`` and ``penalty + slack`` from s; the worst, if many are.
    """
    cdef Py_ssize_t i, k, kept, count, n = state.stride
    cdef unsigned char* flags = state.flags
    cdef int* found = state.members + size
    cdef floating* excess = <floating*>state.vectors + n + size  # in x's new places
    cdef floating worst = 0
    for i in range(scanned(n)):
        flags[i] = absolute(row[i] - s[i]) > max(penalty[i] + slack, share * penalty[i])
    for k in range(size):
        flags[state.members[k]] = 0
    flags[j] = 0
    count = flagged(n, flags, found)
    if count > most:
        for k in range(count):
            i = found[k]
            excess[k] = absolute(row[i] - s[i]) - penalty[i]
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
    count = min(count, 2 * most)
    memset(excess, 0, count * sizeof(floating))
    return size + count


cdef inline double update_row(
    State* state, floating* W, Py_ssize_t j, const Settings* settings, double* change
) except? -1 nogil:
    """Update row j of W and return its Schur complement: positive, if W stays so."""
    cdef Py_ssize_t i, k, fresh = 0, m = state.size, n = state.stride
    cdef Py_ssize_t first = j - j % LANES if settings.deferred else j
    cdef Py_ssize_t start = state.B.starts[j], size = state.B.starts[j + 1] - start
    cdef Py_ssize_t before = size
    cdef floating* w = W + j * n
    cdef const floating* s = row_of(state.S, W, j * n)
    cdef const floating* penalty = penalty_row(state, W, j)
    cdef floating* fitted = <floating*>state.vectors
    cdef floating* x = fitted + n
    cdef int* members = state.members
    cdef int* columns = state.B.columns + start
    cdef double* values = state.B.values + start
    cdef floating tol = <floating>settings.tol, slack = <floating>settings.slack
    cdef double schur, pull, extra = settings.relaxation - 1
    cdef int beyond

    for k in range(size):
        members[k], x[k] = columns[k], <floating>values[k]
    catch_up(W, n, j, first, j)
    if settings.eager:
        # Entries that other rows have pushed to their bounds are likely non-zeros.
        size = admit(state, j, size, w, s, penalty, 0.98, -slack / 2, n)
    start = state.next_B.starts[j]
    for _ in range(200):
        if first < j:
            for k in range(fresh, size):
                if not first <= members[k] < j:
                    catch_up(W, n, members[k], first, j)
        size = fresh = solve_row(state, W, size, s, penalty, tol)
        reserve(&state.next_B, start + size)
        columns, values = state.next_B.columns + start, state.next_B.values + start
        schur, pull = 0, 0
        for k in range(size):
            i = members[k]
            columns[k], values[k] = <int>i, x[k]
            schur += values[k] * fitted[i]
            pull += values[k] * w[i]
        schur, pull = 1 - schur, schur - pull
        if not schur > 0:
            return 0
        # A nearly singular W has no room for an error that is large beside its pivot.
        if slack > schur / 2:
            tol, slack = <floating>(tol * schur / (4 * slack)), <floating>(schur / 4)
        fitted[j], beyond = 0, 0
        for i in range(n):
            beyond += absolute(fitted[i] - s[i]) > penalty[i] + slack
        if beyond:
            size = admit(state, j, size, fitted, s, penalty, 0, slack, 20 + size)
        if size == fresh:
            break
    state.next_B.starts[j + 1] = start + fresh
    state.grown += fresh > before

    fitted[j] = 1
    for i in range(n):
        fitted[i] -= w[i]
    change[0] = dot(n, fitted, fitted)
    # Since the old W was positive definite, the over-relaxed row's Schur complement
    # exceeds (1 + extra) ((1 - extra) schur - 2 extra pull).
    if 4 * extra * pull > (1 - extra) * schur:
        extra = 0
    axpy(n, <floating>(1 + extra), fitted, w)
    for i in range(first if settings.deferred else 0, j if settings.deferred else m):
        W[i * n + j] = w[i]
    return schur


cdef bint sweep(
    State* state, floating* W, double accuracy, double relaxation, Change* out
) except -1 nogil:
    """Update every row of W, B and the diagonal; return whether W stays definite."""
    cdef Py_ssize_t i, j, first, tile, m = state.size, n = state.stride
    cdef double schur, change = 0, plain = 0, weighted = 0
    # Deferred columns must be caught up in each row of each working set.
    cdef bint deferred = m > 64 and m * m > 8 * state.B.starts[m]
    cdef Settings settings = Settings(
        accuracy / 15, accuracy, relaxation, state.grown > m / 8, deferred
    )
    state.grown = 0
    for j in range(m):
        schur = update_row(state, W, j, &settings, &change)
        if schur == 0:
            return False
        state.diagonal[j] = 1 / schur
        plain += change
        weighted += change / (schur * schur)
        if deferred and (j % LANES == LANES - 1 or j == m - 1):
            first = j - j % LANES
            for tile in range(padded(m) // LANES):
                i = tile * LANES
                if i != first:
                    transpose_tile(W + first * n + i, n, W + i * n + first, n)
    state.B, state.next_B = state.next_B, state.B
    out[0] = Change(plain / (<double>m * m), weighted / m)
    return True
