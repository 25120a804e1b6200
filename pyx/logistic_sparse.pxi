# A sparse design matrix, and the coordinate descent that spares it a dense Hessian.

from libc.math cimport INFINITY, fabs

from vector cimport axpy, soft_threshold


cdef inline double gathered_dot(
    Py_ssize_t count, const double* values, const int* rows, const double* v
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double a = 0, b = 0, c = 0, d = 0
    for i in range(0, count - 3, 4):
        a += values[i] * v[rows[i]]
        b += values[i + 1] * v[rows[i + 1]]
        c += values[i + 2] * v[rows[i + 2]]
        d += values[i + 3] * v[rows[i + 3]]
    for i in range(count & -4, count):
        a += values[i] * v[rows[i]]
    return (a + b) + (c + d)


cdef inline void push(
    Py_ssize_t n, double momentum, double* x, double* last
) noexcept nogil:
    """Move x on by momentum times its last move."""
    cdef Py_ssize_t i
    cdef double value
    for i in range(n):
        value = x[i]
        x[i], last[i] = value + momentum * (value - last[i]), value


cdef struct Coordinate:
    Py_ssize_t slot, start, length
    double total  # of the weighted values
    double reach  # one over the curvature
    double penalty
    double unit  # turns a slope into a share of the penalty


cdef class SparseColumns(Columns):
    """Columns in compressed form. Zeros stay zeros, and slots are not copied."""

    cdef const Py_ssize_t[::1] starts
    cdef const int[::1] rows
    cdef const double[::1] values
    cdef double[::1] weighted  # values times their rows' weights
    cdef unsigned char[::1] coordinates  # room for one Coordinate a slot
    cdef int[::1] by_length, slot_of
    cdef double[::1] offset  # by column
    cdef double[::1] last_x, vector, terms

    def __init__(self, X):
        super().__init__(*X.shape)
        counts = np.diff(X.indptr)
        owner = np.repeat(np.arange(self.p), counts)
        # Only a column without zeros can be far from zero beside its spread.
        offset, full = np.zeros(self.p), np.flatnonzero(counts == self.n)
        places = X.indptr[full, None] + np.arange(self.n)
        offset[full] = np.median(X.data[places], axis=1)
        values = X.data - offset[owner]
        self.scale = np.sqrt(np.bincount(owner, values**2, self.p) / self.n)
        self.offset = offset
        self.starts = X.indptr.astype(np.intp)
        # One spare entry lets an empty last column have an address.
        self.rows = np.append(X.indices, 0).astype(np.intc)
        self.values = np.append(values / np.where(self.scale, self.scale, 1)[owner], 0)
        self.weighted = np.empty(X.nnz + 1)
        self.coordinates = np.empty(self.p * sizeof(Coordinate), np.uint8)
        self.by_length = np.argsort(counts, kind="stable").astype(np.intc)
        self.slot_of, self.last_x = np.zeros(self.p, np.intc), np.zeros(self.p)
        self.vector, self.terms = np.zeros((2, self.n))
        self.scan_error = 2e-7

    cdef int append(self, int j) except -1 nogil:
        self.centre[self.size] = self.offset[j]
        return Columns.append(self, j)

    cdef double entries(self) noexcept nogil:
        cdef Py_ssize_t slot, total = self.n
        for slot in range(1, self.size):
            total += self.starts[self.column[slot] + 1] - self.starts[self.column[slot]]
        return total

    cdef inline double times(
        self, int j, const double* values, const double* v
    ) noexcept nogil:
        cdef Py_ssize_t start = self.starts[j]
        return gathered_dot(
            self.starts[j + 1] - start, values + start, &self.rows[start], v
        ) / self.n

    cdef inline void add(
        self, int j, double a, const double* values, double* out
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef const int* rows = &self.rows[0]
        for i in range(self.starts[j], self.starts[j + 1]):
            out[rows[i]] += a * values[i]

    cdef int add_times(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t i
        cdef double intercept = x[0]
        for i in range(self.n):
            out[i] += intercept
        for i in range(1, self.size):
            if x[i] != 0:
                self.add(self.column[i], x[i], &self.values[0], out)
        return spend(&self.work, 4 * self.entries())

    cdef int correlate(self, const double* v, double* out) except -1 nogil:
        cdef Py_ssize_t slot
        out[0] = total(self.n, v) / self.n
        for slot in range(1, self.size):
            out[slot] = self.times(self.column[slot], &self.values[0], v)
        return spend(&self.work, 4 * self.entries())

    cdef int gram(
        self, const double* weights, int first, double* H, int stride
    ) except -1 nogil:
        cdef Py_ssize_t i, slot, j
        cdef double* v = &self.vector[0]
        cdef double* row
        H[0] = total(self.n, weights) / self.n
        memset(v, 0, self.n * sizeof(double))
        for slot in range(max(first, 1), self.size):
            j, row = self.column[slot], H + slot * stride
            for i in range(self.starts[j], self.starts[j + 1]):
                v[self.rows[i]] = weights[self.rows[i]] * self.values[i]
            row[0] = self.times(<int>j, &self.values[0], weights)
            for i in range(1, slot + 1):
                row[i] = self.times(self.column[i], &self.values[0], v)
            for i in range(self.starts[j], self.starts[j + 1]):
                v[self.rows[i]] = 0
            spend(&self.work, 2 * self.entries())
        return 0

    cdef int scan(
        self, const double* v, int count, const int* columns, float* out
    ) except -1 nogil:
        cdef int k
        for k in range(count):
            out[k] = <float>self.times(columns[k] if columns else k, &self.values[0], v)
        return spend(&self.work, 4.0 * self.values.shape[0] * count / self.p)

    cdef int line_up(
        self, const double* weights, const double* penalty, double mass
    ) except -1 nogil:
        """Describe the slots for descent, shortest first for predictable branches."""
        cdef Py_ssize_t i, j, k, slot, count = 0
        cdef double mean, square
        cdef Coordinate* coordinates = <Coordinate*>&self.coordinates[0]
        for slot in range(1, self.size):
            self.slot_of[self.column[slot]] = <int>slot
        for k in range(self.p):
            j = self.by_length[k]
            slot, mean, square = self.slot_of[j], 0, 0
            if slot == 0:
                continue
            self.slot_of[j] = 0
            for i in range(self.starts[j], self.starts[j + 1]):
                self.weighted[i] = weights[self.rows[i]] * self.values[i]
                mean += self.weighted[i]
                square += self.weighted[i] * self.values[i]
            coordinates[count] = Coordinate(
                slot=slot,
                start=self.starts[j],
                length=self.starts[j + 1] - self.starts[j],
                total=mean,
                reach=1 / ((1 + 1e-12) * square - mean * mean / mass),
                penalty=self.n * penalty[slot],
                unit=1 / (self.n * (penalty[slot] or 1)),
            )
            count += 1
        return 0

    cdef int descend(
        self,
        const double* weights,
        const double* penalty,
        double accuracy,
        double* x,
        double* theta,
    ) except -1 nogil:
        """Solve the weighted lasso by coordinate descent, and count the passes.

        theta holds the residuals and moves with x. The intercept is kept at its best
        value throughout, which centres the columns without filling them in.
        """
        cdef Py_ssize_t i, k, n = self.n
        cdef int passes = 0, run = 0
        cdef double mass = total(n, weights), share = 1 / mass
        cdef double shift = total(n, theta) * share, last_shift = shift
        cdef double slope, move, worst, error, objective, momentum
        cdef double last_worst = 0, last_objective = INFINITY, entries = self.entries()
        cdef const Coordinate* c
        cdef const int* rows
        cdef const double* weighted
        cdef double* terms = &self.terms[0]
        self.line_up(weights, penalty, mass)
        while True:
            worst = objective = 0
            for k in range(self.size - 1):
                c = <Coordinate*>&self.coordinates[0] + k
                rows, weighted = &self.rows[c.start], &self.weighted[c.start]
                slope = gathered_dot(c.length, &self.values[c.start], rows, theta)
                slope -= shift * c.total
                move = soft_threshold(x[c.slot] - c.reach * slope, c.reach * c.penalty)
                objective += c.penalty * fabs(move)
                move, x[c.slot] = move - x[c.slot], move
                for i in range(c.length):
                    theta[rows[i]] += move * weighted[i]
                shift += move * (c.total * share)
                worst = max(worst, fabs(move) * (c.unit / c.reach))
            spend(&self.work, 8 * entries)
            passes += 1
            # The error left is at most about the last pass's, less if they fall fast.
            error = min(worst, 2 * worst * worst / last_worst)
            if not error > accuracy or passes == 500:
                break
            last_worst = worst
            if passes > 4:
                # Slow going: add Nesterov's momentum, afresh whenever it overshoots.
                for i in range(n):
                    terms[i] = (theta[i] - shift * weights[i]) ** 2 / weights[i]
                objective += total(n, terms) / 2
                run = run + 1 if objective < last_objective else 1
                momentum, last_objective = min((run - 1.0) / (run + 2), 0.7), objective
                push(self.size - 1, momentum, x + 1, &self.last_x[0])
                push(n, momentum, theta, &self.vector[0])
                push(1, momentum, &shift, &last_shift)
        axpy(n, -shift, weights, theta)
        x[0] -= shift
        return passes
