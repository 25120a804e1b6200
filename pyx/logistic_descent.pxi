# Coordinate descent, which spares sparse columns a dense Hessian.
#
# The slopes at the start are exact, and only their change is followed in single
# precision. The columns are weighted and packed in the order of their visits, so a pass
# reads memory straight through.

from cython cimport floating
from libc.math cimport INFINITY, fabs
from scipy.linalg.cython_lapack cimport dposv

from vector cimport add_rows, dot, soft_threshold, total

cdef enum:
    MEMORY = 5  # passes that an extrapolation combines


cdef struct Entry:
    int row
    float value  # times the root of the row's weight


cdef struct Coordinate:
    int slot
    int fours  # its entries come in fours, filled up with zeros
    double x, slope  # at the start
    double total  # of the weighted values
    double reach  # one over the curvature
    double penalty
    double unit  # turns a move into a share of the penalty


cdef inline float gather(
    int fours, const Entry* e, const float* v, Py_ssize_t n
) noexcept nogil:
    cdef float a = 0, b = 0, c = 0, d = 0
    for _ in range(fours):
        a += e[0].value * v[e[0].row]
        b += e[1].value * v[e[1].row]
        c += e[2].value * v[e[2].row]
        # Leaving at a filler also stops compilers from vectorising, which is slower.
        if e[3].row >= n:
            break
        d += e[3].value * v[e[3].row]
        e += 4
    return (a + b) + (c + d)


cdef inline void scatter(int fours, const Entry* e, float x, float* v) noexcept nogil:
    """A column's rows differ, so four can be read before any is written."""
    cdef Py_ssize_t i, j, k, m
    cdef float a, b, c, d
    for _ in range(fours):
        i, j, k, m = e[0].row, e[1].row, e[2].row, e[3].row
        a, b = v[i] + x * e[0].value, v[j] + x * e[1].value
        c, d = v[k] + x * e[2].value, v[m] + x * e[3].value
        v[i], v[j], v[k], v[m] = a, b, c, d
        e += 4


cdef inline void combine(
    Py_ssize_t n, int count, const double* shares, const floating* past,
    Py_ssize_t stride, floating* out,
) noexcept nogil:
    cdef int[MEMORY] rows
    cdef floating[MEMORY] weights
    cdef int k
    for k in range(count):
        rows[k], weights[k] = k, <floating>shares[k]
    memset(out, 0, n * sizeof(floating))
    add_rows(n, past, stride, count, &rows[0], &weights[0], out)


cdef class Descent:
    cdef SparseColumns X
    cdef object memory
    cdef Entry* entries
    cdef Coordinate* coordinates
    cdef int[::1] by_length, slot_of
    cdef double[::1] roots  # of the weights
    # The state: the change in each slope and then the intercept's shift, and the change
    # in the weighted predictor.
    cdef double[::1] changes
    cdef float[::1] moved
    # The states that the last passes ended in, and the moves that they made.
    cdef double[:, ::1] past_changes, past_moves
    cdef float[:, ::1] past_moved
    cdef double[MEMORY * MEMORY] overlap  # of those moves

    def __init__(self, SparseColumns X):
        cdef unsigned char[::1] entries = np.empty(
            (X.values.shape[0] + 3 * <Py_ssize_t>X.p) * sizeof(Entry), np.uint8
        )
        cdef unsigned char[::1] coordinates = np.empty(
            X.p * sizeof(Coordinate), np.uint8
        )
        self.X, self.memory = X, (entries, coordinates)
        self.entries = <Entry*>&entries[0]
        self.coordinates = <Coordinate*>&coordinates[0]
        self.by_length = np.argsort(np.diff(X.starts), kind="stable").astype(np.intc)
        self.slot_of, self.roots = np.zeros(X.p, np.intc), np.empty(X.n)
        self.changes, self.moved = np.empty(X.p + 1), np.empty(X.n + 256, np.float32)
        self.past_changes, self.past_moves = np.empty((2, MEMORY, X.p + 1))
        self.past_moved = np.empty((MEMORY, X.n), np.float32)

    cdef Py_ssize_t pack(
        self,
        const double* residual,
        const double* weights,
        const double* penalty,
        const double* x,
        double mass,
    ) noexcept nogil:
        """Line the slots up, shortest first for predictable branches; count entries."""
        cdef Py_ssize_t i, j, k, start, length, n = self.X.n
        cdef int slot, row, spare = 0
        cdef double value, mean, square, slope
        cdef const int* rows = &self.X.rows[0]
        cdef const double* values = &self.X.values[0]
        cdef double* roots = &self.roots[0]
        cdef Coordinate* c = self.coordinates
        cdef Entry* e = self.entries
        for i in range(n):
            roots[i] = sqrt(weights[i])
        for slot in range(1, self.X.size):
            self.slot_of[self.X.column[slot]] = slot
        for k in range(self.X.p):
            j = self.by_length[k]
            slot = self.slot_of[j]
            if slot == 0:
                continue
            self.slot_of[j], start, mean, square, slope = 0, self.X.starts[j], 0, 0, 0
            length = self.X.starts[j + 1] - start
            for i in range(length):
                row = rows[start + i]
                value = roots[row] * values[start + i]
                e[i] = Entry(row, <float>value)
                mean += value * roots[row]
                square += value * value
                slope += values[start + i] * residual[row]
            c.slot, c.fours = slot, <int>((length + 3) // 4)
            # Fillers take turns among spare rows, so that none waits for another.
            for i in range(length, 4 * c.fours):
                e[i], spare = Entry(<int>n + spare, 0), (spare + 1) & 255
            c.x = x[slot]
            c.slope, c.total, c.penalty = slope, mean, n * penalty[slot]
            c.reach = 1 / ((1 + 1e-6) * square - mean * mean / mass)
            c.unit = 1 / (c.reach * n * (penalty[slot] or 1))
            e, c = e + 4 * c.fours, c + 1
        return e - self.entries

    cdef void extrapolate(self, int newest, int count) noexcept nogil:
        """Anderson's method: go to the blend of past states whose moves cancel best."""
        cdef Py_ssize_t n = self.X.n, size = self.X.size
        cdef int k, info, one = 1, stride = MEMORY
        cdef double[MEMORY] shares
        cdef double[MEMORY * MEMORY] system
        cdef double whole = 0
        memcpy(&self.past_changes[newest, 0], &self.changes[0], size * sizeof(double))
        memcpy(&self.past_moved[newest, 0], &self.moved[0], n * sizeof(float))
        for k in range(count):
            self.overlap[k * MEMORY + newest] = self.overlap[newest * MEMORY + k] = dot(
                size - 1, &self.past_moves[k, 0], &self.past_moves[newest, 0]
            )
        memcpy(system, self.overlap, sizeof(system))
        for k in range(count):
            shares[k] = 1
            system[k * MEMORY + k] *= 1 + 1e-4  # keeps the shares moderate
        dposv("L", &count, &one, &system[0], &stride, &shares[0], &stride, &info)
        for k in range(count):
            whole += shares[k]
        if count == 1 or info or not 0 < whole < INFINITY:
            return
        for k in range(count):
            shares[k] /= whole
        combine(size, count, &shares[0], &self.past_changes[0, 0], self.X.p + 1,
                &self.changes[0])
        combine(n, count, &shares[0], &self.past_moved[0, 0], n, &self.moved[0])

    cdef int solve(
        self,
        const double* residual,
        const double* weights,
        const double* penalty,
        double accuracy,
        double* x,
    ) except -1 nogil:
        """Move x to the weighted lasso's solution, and count the passes.

        The intercept is kept at its best value throughout, which centres the columns
        without filling them in.
        """
        cdef Py_ssize_t k, n = self.X.n, count = self.X.size - 1
        cdef int passes = 0, run = 0
        cdef double mass = total(n, weights), share = 1 / mass
        cdef double old, new, slope, move, shift, worst, error, last_worst = 0
        cdef double length, last_length = INFINITY
        cdef Py_ssize_t entries = self.pack(residual, weights, penalty, x, mass)
        cdef const Coordinate* c
        cdef const Entry* e
        cdef double* changes = &self.changes[0]
        cdef double* moves
        cdef float* moved = &self.moved[0]
        self.moved[:] = 0
        self.changes[:count] = 0
        changes[count] = total(n, residual) * share
        while True:
            worst, shift, e = 0, changes[count], self.entries
            moves = &self.past_moves[run % MEMORY, 0]
            for k in range(count):
                c = self.coordinates + k
                old = c.x + changes[k]
                slope = c.slope - shift * c.total + gather(c.fours, e, moved, n)
                new = soft_threshold(old - c.reach * slope, c.reach * c.penalty)
                move, changes[k] = new - old, new - c.x
                if move:
                    scatter(c.fours, e, <float>move, moved)
                shift += move * (c.total * share)
                moves[k] = move * c.unit
                worst = max(worst, fabs(moves[k]))
                e += 4 * c.fours
            changes[count] = shift
            spend(&self.X.work, 8.0 * (entries + n))
            passes += 1
            if passes == 1:  # single precision sets a floor; another step goes below it
                accuracy = max(accuracy, 2e-6 * worst)
            # The error left is at most about the last pass's, less if they fall fast.
            error = min(worst, 2 * worst * worst / last_worst)
            if not error > accuracy or passes == 500:
                break
            length = dot(count, moves, moves)
            if length > last_length:  # misled by a change of support: start afresh
                run = 0
            else:
                self.extrapolate(run % MEMORY, min(run + 1, MEMORY))
                run += 1
            last_worst, last_length = worst, length
        for k in range(count):
            x[self.coordinates[k].slot] += changes[k]
        x[0] -= changes[count]
        return passes
