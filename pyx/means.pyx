"""Robust least squares of every variable on the group, for many sets of labels at once.

Variables are read a tile at a time, and never stored with the covariates taken out. A
missing value's row is zero in every vector, so each variable uses the rows that it has.
"""

from libc.math cimport sqrt
from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport dgemm

import numpy as np

from interrupt cimport spend
from vector cimport axpy, dot, total

cdef enum:
    TILE = 32


cdef struct Group:
    # Sums over a group's rows, of the HC2 weight times products of the variable and
    # the label, both with the covariates taken out.
    double value_squared, crossed, label_squared
    double count


cdef inline double hc2_weight(double label, double reach, double room) noexcept nogil:
    """``reach`` is one over the labels' sum of squares; ``room`` one less the leverage
    of the covariates."""
    cdef double pull = label * reach
    room -= label * pull
    return (pull * pull if room > 1e-9 else 0.0) / max(room, 1e-9)


cdef inline void multiply(
    int n, int count, double* left, int width, double* right, double* out
) noexcept nogil:
    """out[k, j] = left[k] @ right[j], where out has rows of length TILE."""
    cdef int k, stride = TILE
    cdef double one = 1, zero = 0
    if width > 1:
        dgemm("T", "N", &width, &count, &n, &one, right, &n, left, &n, &zero, out,
              &stride)
    else:
        for k in range(count):
            out[k * TILE] = dot(n, left + <Py_ssize_t>k * n, right)


cdef class Regressor:
    """Fills ``out`` with estimates, errors and degrees of freedom, by set of labels.

    ``shift`` times ``observed`` is first taken off each variable. ``directions`` has
    orthonormal rows that span the covariates and, unless paired, the intercept.
    """

    cdef const double[::1, :] X
    cdef const double[::1] shift, observed
    cdef const double[:, ::1] directions
    cdef double[:, ::1] labels  # ones and zeros; for pairs, ones and minus ones
    cdef double[:, :, ::1] out
    cdef int n, sets, groups
    cdef bint paired
    cdef double[:, ::1] values, squared  # a tile
    cdef double[:, ::1] linear, quadratic  # what multiplies them, by set of labels
    cdef double[:, ::1] linear_sums, quadratic_sums
    cdef double[:, :, ::1] label_sums  # by set and group: label_squared and count
    # For the rows that a set of variables has.
    cdef double[:, ::1] basis
    cdef double[::1] present, room, label
    cdef int used
    cdef double rows, work

    def __init__(self, X, shift, observed, directions, labels, paired, out):
        self.X, self.shift, self.observed = X, shift, observed
        self.directions, self.labels, self.out = directions, labels, out
        self.sets, self.n = labels.shape
        self.paired, self.groups = paired, 1 if paired else 2
        self.values, self.squared = np.empty((2, TILE, self.n))
        self.linear_sums, self.quadratic_sums = np.empty((2, 3 * self.sets, TILE))
        self.present, self.room, self.label = np.empty((3, self.n))

    cdef void read(self, Py_ssize_t j, Py_ssize_t place) noexcept nogil:
        """Put a variable in the tile, less its first value unless it is of pairs."""
        cdef Py_ssize_t i
        cdef const double* source = &self.X[0, j]
        cdef const double* observed = &self.observed[0]
        cdef double* values = &self.values[place, 0]
        cdef double value, first = 0, shift = self.shift[j]
        for i in range(0 if self.paired else self.n):
            if source[i] == source[i]:
                first = source[i] - shift * observed[i]
                break
        for i in range(self.n):
            value = source[i] - shift * observed[i] - first
            values[i] = value if value == value else 0

    cdef void square(self, Py_ssize_t place) noexcept nogil:
        cdef Py_ssize_t i
        cdef const double* values = &self.values[place, 0]
        cdef double* squared = &self.squared[place, 0]
        for i in range(self.n):
            squared[i] = values[i] * values[i]

    cdef double mark_present(self, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t i
        cdef const double* source = &self.X[0, j]
        cdef double* present = &self.present[0]
        for i in range(self.n):
            present[i] = 1.0 if source[i] == source[i] else 0.0
        return total(self.n, present)

    cdef inline void record(
        self, Py_ssize_t b, Py_ssize_t j, double estimate, const Group* groups,
        double lost,
    ) noexcept nogil:
        """``lost`` is the degrees of freedom that the covariates cost each row."""
        cdef double share, variance = 0, inverse_freedom = 0
        cdef Group g
        for k in range(self.groups):
            g = groups[k]
            share = estimate * (estimate * g.label_squared - 2 * g.crossed)
            share = max(g.value_squared + share, 1e-14 * g.value_squared + 1e-150)
            variance += share
            inverse_freedom += share * share / max(g.count - 1 - lost * g.count, 1.0)
            # A shuffle can leave a variable too few values in a group: no evidence.
            estimate = estimate if g.count > 1 else 0
        self.out[0, b, j], self.out[1, b, j] = estimate, sqrt(variance)
        self.out[2, b, j] = variance * variance / inverse_freedom

    def without_covariates(self):
        """For unpaired rows, whose weights are then the same throughout a group."""
        cdef Py_ssize_t b, i, k, tile, start, width, p = self.X.shape[1]
        cdef double[:, ::1] ones = np.empty((TILE, self.sets))
        cdef const double[:, ::1] by_row = np.ascontiguousarray(self.labels.T)
        cdef const double[::1] all_ones = np.sum(self.labels, axis=1)
        cdef double[TILE] rows, whole
        with nogil:
            for tile in range((p + TILE - 1) // TILE):
                start = tile * TILE
                width = min(TILE, p - start)
                for k in range(width):
                    self.read(start + k, k)
                    rows[k] = self.mark_present(start + k)
                    axpy(self.n, -total(self.n, &self.values[k, 0]) / rows[k],
                         &self.present[0], &self.values[k, 0])
                    self.square(k)
                    whole[k] = total(self.n, &self.squared[k, 0])
                    memcpy(&ones[k, 0], &all_ones[0], self.sets * sizeof(double))
                    for i in range(self.n if rows[k] < self.n else 0):
                        if not self.present[i]:
                            axpy(self.sets, -1.0, &by_row[i, 0], &ones[k, 0])
                multiply(self.n, self.sets, &self.labels[0, 0], <int>width,
                         &self.values[0, 0], &self.linear_sums[0, 0])
                multiply(self.n, self.sets, &self.labels[0, 0], <int>width,
                         &self.squared[0, 0], &self.quadratic_sums[0, 0])
                for b in range(self.sets):
                    for k in range(width):
                        self.record_welch(
                            b, start + k, k, rows[k], ones[k, b], whole[k]
                        )
                spend(&self.work, 2.0 * self.n * width * self.sets)

    cdef inline void record_welch(
        self, Py_ssize_t b, Py_ssize_t j, Py_ssize_t place, double rows, double ones,
        double whole,
    ) noexcept nogil:
        cdef Group[2] groups
        cdef double each = 1 / rows, share = ones * each
        cdef double reach = 1 / max(share * (rows - ones), 1e-6)
        cdef double second = self.linear_sums[b, place]  # the first's is its negative
        cdef double square = self.quadratic_sums[b, place]
        cdef double label, weight, count
        cdef int k
        for k in range(2):
            label, count = k - share, ones if k else rows - ones
            weight = hc2_weight(label, reach, 1 - each) if count else 0
            groups[k] = Group(
                value_squared=weight * (square if k else max(whole - square, 0.0)),
                crossed=weight * label * (second if k else -second),
                label_squared=weight * label * label * count,
                count=count,
            )
        self.record(b, j, second * reach, &groups[0], 0)

    def with_covariates(
        self, const Py_ssize_t[::1] order, const Py_ssize_t[::1] starts
    ):
        """``order[starts[k]:starts[k + 1]]`` are variables that have the same rows."""
        cdef Py_ssize_t b, k, start
        self.basis = np.empty_like(self.directions)
        self.linear = np.empty(((1 + self.groups) * self.sets, self.n))
        self.quadratic = np.empty((self.groups * self.sets, self.n))
        self.label_sums = np.empty((self.sets, self.groups, 2))
        with nogil:
            for k in range(starts.shape[0] - 1):
                self.find_basis(order[starts[k]])
                for b in range(self.sets):
                    self.weigh(b)
                start = starts[k]
                while start < starts[k + 1]:
                    self.fit_tile(&order[start], min(TILE, starts[k + 1] - start))
                    start += TILE

    cdef void take_out(self, double* vector) noexcept nogil:
        """Leave what the basis does not span."""
        cdef Py_ssize_t k
        cdef const double* direction
        for k in range(self.used):
            direction = &self.basis[k, 0]
            axpy(self.n, -dot(self.n, direction, vector), direction, vector)

    cdef void find_basis(self, Py_ssize_t j) noexcept nogil:
        """Make the directions orthonormal again, on the rows that this variable has."""
        cdef Py_ssize_t i, k, n = self.n
        cdef double length
        cdef const double* present = &self.present[0]
        cdef const double* source
        cdef double* room = &self.room[0]
        cdef double* direction
        self.rows, self.used = self.mark_present(j), 0
        memcpy(room, present, n * sizeof(double))
        for k in range(self.directions.shape[0]):
            source, direction = &self.directions[k, 0], &self.basis[self.used, 0]
            for i in range(n):
                direction[i] = source[i] * present[i]
            self.take_out(direction)
            self.take_out(direction)  # twice is enough, to rounding
            length = sqrt(dot(n, direction, direction))
            if length > 1e-8:
                for i in range(n):
                    direction[i] *= 1 / length
                    room[i] -= direction[i] * direction[i]
                self.used += 1

    cdef void weigh(self, Py_ssize_t b) noexcept nogil:
        """Write the vectors whose products with a variable make up its `Group` sums."""
        cdef Py_ssize_t i, k, n = self.n
        cdef const double* given = &self.labels[b, 0]
        cdef const double* present = &self.present[0]
        cdef const double* room = &self.room[0]
        cdef double* label = &self.label[0]
        cdef double* pull = &self.linear[(1 + self.groups) * b, 0]
        cdef double* weight = &self.quadratic[self.groups * b, 0]
        cdef double* crossed = pull + n
        for i in range(n):
            label[i] = given[i] * present[i]
        self.label_sums[b, 0, 1] = self.rows
        if not self.paired:
            self.label_sums[b, 1, 1] = total(n, label)
            self.label_sums[b, 0, 1] -= self.label_sums[b, 1, 1]
        self.take_out(label)
        cdef double reach = 1 / max(dot(n, label, label), 1e-6)
        for i in range(n):
            pull[i], weight[i] = label[i] * reach, hc2_weight(label[i], reach, room[i])
        for i in range(0 if self.paired else n):
            weight[n + i] = weight[i] * given[i]
            weight[i] -= weight[n + i]
        for k in range(self.groups):
            for i in range(n):
                crossed[k * n + i] = weight[k * n + i] * label[i]
            self.label_sums[b, k, 0] = dot(n, crossed + k * n, label)

    cdef int fit_tile(
        self, const Py_ssize_t* columns, Py_ssize_t width
    ) except -1 nogil:
        cdef Py_ssize_t b, g, k, first
        cdef double whole, lost = (self.used - self.groups + 1) / self.rows
        cdef double* values
        cdef Group[2] groups
        for k in range(width):
            values = &self.values[k, 0]
            self.read(columns[k], k)
            whole = dot(self.n, values, values)
            self.take_out(values)
            if dot(self.n, values, values) <= 1e-24 * whole:  # only rounding is left
                self.values[k, :] = 0
            self.square(k)
        multiply(self.n, <int>self.linear.shape[0], &self.linear[0, 0], <int>width,
                 &self.values[0, 0], &self.linear_sums[0, 0])
        multiply(self.n, <int>self.quadratic.shape[0], &self.quadratic[0, 0],
                 <int>width, &self.squared[0, 0], &self.quadratic_sums[0, 0])
        for b in range(self.sets):
            first = (1 + self.groups) * b
            for k in range(width):
                for g in range(self.groups):
                    groups[g] = Group(
                        value_squared=self.quadratic_sums[self.groups * b + g, k],
                        crossed=self.linear_sums[first + 1 + g, k],
                        label_squared=self.label_sums[b, g, 0],
                        count=self.label_sums[b, g, 1],
                    )
                self.record(b, columns[k], self.linear_sums[first, k], &groups[0], lost)
        return spend(&self.work, 5.0 * self.n * (width + 4) * self.sets)
