"""Block coordinate ascent on the dual of the fused graphical lasso.

A pair (t0, t1) of entries is a sum of three atoms: t0 = x + z and t1 = y + z, with z
the part that they share. Its penalty is then a lasso's, own (|x| + |y|) + shared |z|.
So the dual maximises sum(share logdet W), where Z = share (W - S) has a zero diagonal,
|Z0| <= own, |Z1| <= own and |Z0 + Z1| <= shared.

Given the rest of W, row j of the two precision matrices minimises the penalty plus

    sum(share (s't + s_jj d - log(d) / 2)),  where s_jj d^2 - d = t'Wt,

and row j of W becomes -Wt / d. Its Schur complement is 1 / d, so W stays positive
definite however roughly t is found.
"""

import numpy as np

from libc.math cimport INFINITY, fabs, log, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from active_set cimport ActiveSet, solve_lasso
from interrupt cimport spend
from small_lasso cimport multiply, solve_quickly
from vector cimport add_rows, axpy, dot, flagged, padded

cdef enum:
    SHARED = 2  # atoms of kinds 0 and 1 belong to that group alone
    VECTORS = 14


cdef inline double shared_part(double t0, double t1) noexcept nogil:
    return max(min(t0, t1), 0.0) + min(max(t0, t1), 0.0)


cdef inline double pair_penalty(
    double t0, double t1, double own, double shared
) noexcept nogil:
    cdef double z = shared_part(t0, t1)
    return own * (fabs(t0 - z) + fabs(t1 - z)) + shared * fabs(z)


cdef inline double pivot(double variance, double q) noexcept nogil:
    """The diagonal entry d that goes with a row whose t'Wt is q."""
    return (1 + sqrt(1 + 4 * variance * max(q, 0.0))) / (2 * variance)


cdef inline double clip(double value, double low, double high) noexcept nogil:
    return min(max(value, low), high)


cdef inline double violation(double atom, double pull, double bound) noexcept nogil:
    """How far an atom is from optimal; negative for a zero with room to spare."""
    cdef double off = fabs(pull - (bound if atom > 0 else -bound))
    return off if atom != 0 else fabs(pull) - bound


cdef class Ascent:
    """Updates W and the rows of T, both of shape (2, p, p), in place."""

    cdef const double[:, :, ::1] S
    cdef const double[:, ::1] own, shared
    cdef double[:, :, ::1] W, T
    cdef double[2] share
    cdef Py_ssize_t p
    cdef double work
    # One row's state, by group: t'Wt, d, Wt, the Newton point and W times the step.
    cdef double[2] q, d
    cdef double[:, ::1] image, proposal, step_image
    # By kind and variable, flattened.
    cdef double[::1] atoms, pulls, excess
    cdef unsigned char[::1] flags
    cdef int[::1] members, places
    cdef double[::1] memory

    def __init__(self, S, share, own, shared, W, T):
        self.S, self.share, self.own, self.shared = S, share, own, shared
        self.W, self.T, self.p = W, T, len(own)
        self.image, self.proposal, self.step_image = np.zeros((3, 2, self.p))
        self.atoms, self.pulls, self.excess = np.zeros((3, 3 * self.p))
        self.flags = np.zeros(padded(3 * self.p), np.uint8)
        self.members, self.places = np.zeros((2, 3 * self.p + 8), np.intc)
        self.memory = np.empty(0)

    def sweep(self, double accuracy, double relaxation):
        """Update every row once, leaving W within ``accuracy`` of its bounds.

        Returns the mean square change of W, plain and weighted by the squared diagonal
        of T. Both are infinite if W has strayed so far that some row has no optimum.
        """
        cdef Py_ssize_t g, j
        cdef double change, plain = 0, weighted = 0
        with nogil:
            for j in range(self.p):
                if not self.solve_row(j, accuracy):
                    plain = weighted = INFINITY
                    break
                for g in range(2):
                    change = self.share[g] * self.write_row(g, j, relaxation)
                    plain += change
                    weighted += change * self.d[g] * self.d[g]
        return plain / (self.p * self.p), weighted / (self.p * self.p)

    cdef int solve_row(self, Py_ssize_t j, double accuracy) except -1 nogil:
        """Take proximal Newton steps on a working set; say whether d stayed finite."""
        cdef Py_ssize_t g, size, steps
        cdef double slack, worst
        for g in range(2):
            self.T[g, j, j] = 0
            self.apply(g, &self.T[g, j, 0], &self.image[g, 0])
        for steps in range(50):
            for g in range(2):
                self.q[g] = dot(self.p, &self.T[g, j, 0], &self.image[g, 0])
                self.d[g] = pivot(self.S[g, j, j], self.q[g])
                if not self.d[g] * self.S[g, j, j] < 1e13:
                    return False
            # A nearly singular W has no room for an error as large as its pivot.
            slack = min(accuracy, 0.1 / max(self.d[0], self.d[1]))
            slack *= min(self.share[0], self.share[1])
            worst = self.measure(j)
            if steps == 49 or worst <= (slack if steps else 0):
                break
            size = self.choose(worst, slack / 8)
            self.propose(j, size, max(slack, worst / 20 if steps else 0.0) / 10)
            if not self.search(j):
                break
        return True

    cdef int apply(self, Py_ssize_t g, const double* t, double* out) except -1 nogil:
        """out = W[g] t, for a sparse t."""
        cdef Py_ssize_t i, count, p = self.p
        cdef unsigned char* flags = &self.flags[0]
        cdef int* places = &self.places[0]
        cdef double* values = &self.excess[0]
        for i in range(p):
            flags[i] = t[i] != 0
        memset(flags + p, 0, padded(p) - p)
        count = flagged(p, flags, places)
        for i in range(count):
            values[i] = t[places[i]]
        memset(out, 0, p * sizeof(double))
        add_rows(p, &self.W[g, 0, 0], p, count, places, values, out)
        return spend(&self.work, (20.0 + count) * p)

    cdef double measure(self, Py_ssize_t j) noexcept nogil:
        """Find each atom, its pull (minus the gradient) and excess; return the most."""
        cdef Py_ssize_t g, i, p = self.p
        cdef double* atoms = &self.atoms[0]
        cdef double* pulls = &self.pulls[0]
        cdef double* excess = &self.excess[0]
        cdef const double* t0 = &self.T[0, j, 0]
        cdef const double* t1 = &self.T[1, j, 0]
        cdef const double* source
        cdef const double* image
        cdef double share, inverse, worst
        cdef int64_t bits, most = 0
        for i in range(p):
            atoms[2 * p + i] = shared_part(t0[i], t1[i])
        for g in range(2):
            source, image = &self.S[g, j, 0], &self.image[g, 0]
            share, inverse = self.share[g], 1 / self.d[g]
            for i in range(p):
                pulls[g * p + i] = -share * (image[i] * inverse + source[i])
            source = t1 if g else t0
            for i in range(p):
                atoms[g * p + i] = source[i] - atoms[2 * p + i]
        for i in range(p):
            pulls[2 * p + i] = pulls[i] + pulls[p + i]
        for g in range(3):
            source = &self.shared[j, 0] if g == SHARED else &self.own[j, 0]
            for i in range(p):
                excess[g * p + i] = violation(
                    atoms[g * p + i], pulls[g * p + i], source[i]
                )
            excess[g * p + j] = 0
        # Read as integers, positive floats keep their order, and the loop vectorises.
        for i in range(3 * p):
            memcpy(&bits, excess + i, 8)
            most = max(most, bits)
        memcpy(&worst, &most, 8)
        return worst

    cdef Py_ssize_t choose(self, double worst, double least) noexcept nogil:
        """List the non-zero atoms and the violators; of a crowd, only the worst."""
        cdef Py_ssize_t i, size = 0, nonzeros = 0, n = 3 * self.p
        cdef const double* atoms = &self.atoms[0]
        cdef const double* excess = &self.excess[0]
        cdef unsigned char* flags = &self.flags[0]
        for i in range(n):
            nonzeros += atoms[i] != 0
        memset(flags + n, 0, padded(n) - n)
        for _ in range(8):
            for i in range(n):
                flags[i] = (atoms[i] != 0) | (excess[i] > least)
            size = flagged(n, flags, &self.members[0])
            if size <= 2 * nonzeros + 24:
                break
            least += (worst - least) / 4
        return size

    cdef int propose(self, Py_ssize_t j, Py_ssize_t size, double tol) except -1 nogil:
        """Minimise the penalised quadratic model over the members."""
        cdef Py_ssize_t g, i, k, kind, p = self.p, n = padded(size)
        cdef Py_ssize_t needed = (2 * n + VECTORS) * n + 8
        if needed > self.memory.shape[0]:
            with gil:
                self.memory = np.empty(2 * needed)
        cdef double* H = <double*>((<size_t>&self.memory[0] + 63) & ~(<size_t>63))
        cdef double* x = H + n * n
        cdef double* bounds = x + n
        cdef double* target = x + 2 * n
        cdef double* scale = x + 3 * n
        cdef double* loading = x + 4 * n  # by group, as is the next
        cdef double* bend = x + 6 * n
        cdef double* scratch = x + 8 * n
        cdef int* members = &self.members[0]
        cdef int* places = &self.places[0]
        cdef const double* row
        cdef double[2] root, flattening
        cdef Py_ssize_t[3] starts = [0, 0, 0]
        cdef double curvature, a, b, least = INFINITY
        memset(H, 0, (n + 9) * n * sizeof(double))

        # Each group adds a multiple of W, less a rank-one term for the change in d.
        # The atoms are scaled to give the sum a unit diagonal.
        for g in range(2):
            root[g] = sqrt(self.share[g] / self.d[g])
            flattening[g] = root[g] * sqrt(
                2 / (self.d[g] * (2 * self.S[g, j, j] * self.d[g] - 1))
            )
        for k in range(size):
            kind = (members[k] >= p) + (members[k] >= 2 * p)
            i = members[k] - kind * p
            places[k], curvature = <int>i, 0
            starts[1] += kind < 1
            starts[2] += kind < 2
            for g in range(2):
                if kind != 1 - g:
                    a, b = root[g], flattening[g] * self.image[g, i]
                    loading[g * n + k], bend[g * n + k] = a, b
                    curvature += a * a * self.W[g, i, i] - b * b
            scale[k] = 1 / sqrt(curvature)
            least = min(least, scale[k])
            x[k] = self.atoms[members[k]] / scale[k]
            bounds[k] = self.shared[j, i] if kind == SHARED else self.own[j, i]
            bounds[k] *= scale[k]
            for g in range(2):
                loading[g * n + k] *= scale[k]
                bend[g * n + k] *= scale[k]
        for k in range(size):
            for g in range(2):
                a, b = loading[g * n + k], bend[g * n + k]
                if a:
                    # Members are in order of kind: skip those of the other group.
                    row = &self.W[g, places[k], 0]
                    for i in range(starts[g], starts[g + 1]):
                        scratch[i] = row[places[i]]
                    for i in range(starts[SHARED], size):
                        scratch[i] = row[places[i]]
                    for i in range(n):
                        H[k * n + i] += (
                            a * loading[g * n + i] * scratch[i] - b * bend[g * n + i]
                        )
        multiply(size, H, x, target)
        for k in range(size):
            target[k] += scale[k] * self.pulls[members[k]]
        self.solve_model(size, H, target, bounds, x, tol * least, scratch)

        memset(&self.proposal[0, 0], 0, 2 * p * sizeof(double))
        for k in range(size):
            for g in range(2):
                if loading[g * n + k]:
                    self.proposal[g, places[k]] += x[k] * scale[k]
        return 0

    cdef int solve_model(
        self,
        Py_ssize_t size,
        double* H,
        const double* target,
        const double* bounds,
        double* x,
        double tol,
        double* scratch,
    ) except -1 nogil:
        """Solve the small lasso quickly if possible, and otherwise exactly."""
        cdef Py_ssize_t n = padded(size)
        cdef ActiveSet active
        spend(&self.work, 50.0 * size * size)
        # The quick solver does not poll for Ctrl-C, so it gets no large problem.
        if size < 700 and solve_quickly(size, H, target, bounds, x, tol, scratch):
            return 0
        active = ActiveSet(
            H=H, L=scratch + 6 * n, stride=<int>n, size=<int>size, count=0,
            members=<int*>(scratch + n), sign=scratch + 2 * n,
            residual=scratch + 3 * n, step=scratch + 4 * n, start=scratch + 5 * n,
            work=0,
        )
        memset(active.sign, 0, n * sizeof(double))
        multiply(size, H, x, scratch)
        axpy(size, -1.0, target, scratch)
        solve_lasso(&active, x, scratch, bounds, tol)
        return spend(&self.work, 4.0 * size * size * size)

    cdef int search(self, Py_ssize_t j) except -1 nogil:
        """Move towards the proposal, by halves; say whether the objective fell."""
        cdef Py_ssize_t g, i, k, count, p = self.p
        cdef double* step = &self.pulls[0]
        cdef double* t0 = &self.T[0, j, 0]
        cdef double* t1 = &self.T[1, j, 0]
        cdef double* t
        cdef double* proposal
        cdef unsigned char* flags = &self.flags[0]
        cdef double[2] slope, curvature
        cdef double rise, d, own, shared, length = 1, linear = 0, rounding = 0
        for g in range(2):
            t, proposal = &self.T[g, j, 0], &self.proposal[g, 0]
            for i in range(p):
                step[g * p + i] = proposal[i] - t[i]
            self.apply(g, step + g * p, &self.step_image[g, 0])
            slope[g] = 2 * dot(p, step + g * p, &self.image[g, 0])
            curvature[g] = dot(p, step + g * p, &self.step_image[g, 0])
            linear += self.share[g] * dot(p, step + g * p, &self.S[g, j, 0])
            rounding += 1e-13 * self.S[g, j, j] * self.d[g]
        for i in range(p):
            flags[i] = (step[i] != 0) | (step[p + i] != 0)
        count = flagged(p, flags, &self.places[0])

        for _ in range(30):
            rise = length * linear
            for g in range(2):
                d = self.q[g] + length * (slope[g] + length * curvature[g])
                d = pivot(self.S[g, j, j], d)
                rise += self.share[g] * (
                    self.S[g, j, j] * (d - self.d[g]) - log(d / self.d[g]) / 2
                )
            for k in range(count):
                i = self.places[k]
                own, shared = self.own[j, i], self.shared[j, i]
                rise += pair_penalty(
                    t0[i] + length * step[i], t1[i] + length * step[p + i], own, shared
                ) - pair_penalty(t0[i], t1[i], own, shared)
            if rise <= rounding:
                break
            length /= 2
        else:
            return False
        for g in range(2):
            t, proposal = &self.T[g, j, 0], &self.proposal[g, 0]
            # In this form a full step lands exactly on zeros and fused values.
            for i in range(p):
                t[i] = (1 - length) * t[i] + length * proposal[i]
            axpy(p, length, &self.step_image[g, 0], &self.image[g, 0])
        return count > 0

    cdef double write_row(
        self, Py_ssize_t g, Py_ssize_t j, double relaxation
    ) noexcept nogil:
        """Move a row and column of W; return the squared length of the plain move."""
        cdef Py_ssize_t i, p = self.p
        cdef double* w = &self.W[g, j, 0]
        cdef double* column = &self.W[g, 0, j]
        cdef double* move = &self.image[g, 0]
        cdef double extra = relaxation - 1, factor = -1 / self.d[g]
        for i in range(p):
            move[i] = factor * move[i] - w[i]
        move[j] = 0
        # Overshoot only while that is sure to leave a good part of the pivot.
        if -4 * extra * dot(p, &self.T[g, j, 0], move) > 1 - extra:
            relaxation = 1
        axpy(p, relaxation, move, w)
        for i in range(p):
            column[i * p] = w[i]
        self.T[g, j, j] = self.d[g]
        return dot(p, move, move)

    def penalty(self, const double[:, :, ::1] T):
        """The penalty of two symmetric matrices."""
        cdef Py_ssize_t i, j
        cdef double total = 0
        with nogil:
            for j in range(self.p):
                for i in range(j):
                    total += pair_penalty(
                        T[0, j, i], T[1, j, i], self.own[j, i], self.shared[j, i]
                    )
        return 2 * total

    def dual_point(self, const double[:, :, ::1] T):
        """W within its bounds, and on those that the non-zero atoms of T call for.

        That leaves only terms of second order in the duality gap.
        """
        result = np.array(self.S)
        cdef double[:, :, ::1] out = result
        cdef Py_ssize_t g, i, j
        cdef double[3] low, high
        cdef double[2] Z
        cdef double z, atom, bound
        with nogil:
            for j in range(self.p):
                for i in range(j):
                    z = shared_part(T[0, j, i], T[1, j, i])
                    for g in range(3):
                        atom = z if g == SHARED else T[g, j, i] - z
                        bound = self.shared[j, i] if g == SHARED else self.own[j, i]
                        low[g] = bound if atom > 0 else -bound
                        high[g] = -bound if atom < 0 else bound
                    for g in range(2):
                        Z[g] = self.share[g] * (self.W[g, j, i] - self.S[g, j, i])
                        Z[g] = clip(Z[g], low[g], high[g])
                    Z[0] = clip(Z[0], low[SHARED] - high[1], high[SHARED] - low[1])
                    Z[1] = clip(Z[1], low[SHARED] - Z[0], high[SHARED] - Z[0])
                    for g in range(2):
                        out[g, j, i] += Z[g] / self.share[g]
                        out[g, i, j] = out[g, j, i]
        return result
