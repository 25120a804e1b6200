"""The l1-penalised logistic path, by proximal Newton steps on a working set.

A Newton step u from residuals r solves a lasso whose own optimality conditions say
that theta = r + weights * u is dual feasible. So each step comes with its duality gap,
which is of second order in the error, whichever weights the Hessian was built from.
"""

from libc.math cimport log

from vector cimport axpy, dot, exp_negative, total

include "logistic_columns.pxi"
include "logistic_dense.pxi"
include "logistic_tall.pxi"
include "logistic_products.pxi"
include "logistic_sparse.pxi"
include "logistic_descent.pxi"
include "logistic_screen.pxi"
include "logistic_hessian.pxi"
include "logistic_additions.pxi"


cdef inline void push(
    Py_ssize_t n, double momentum, double* x, double* last
) noexcept nogil:
    """Move x on by momentum times its last move."""
    cdef Py_ssize_t i
    cdef double value
    for i in range(n):
        value = x[i]
        x[i], last[i] = value + momentum * (value - last[i]), value


cdef class Solver:
    """Follows the path from the intercept-only fit, one penalty per call to solve.

    Dense columns may have rows whose label is one half. These are held out: they add
    nothing to the loss, though they count in its divisor, and are still predicted.
    """

    cdef Columns X
    cdef Screen screen
    cdef Hessian hessian
    cdef const double[::1] weight  # by column, on the unit scale
    cdef const double[::1] scale
    cdef object memory
    # By row. sign is -1 for ones and +1 for zeros, so residual = sign * P(wrong).
    cdef double *sign
    cdef double *predictor
    cdef double *old_predictor
    cdef double *residual
    cdef double *weights
    cdef double *move
    cdef double *theta
    cdef double *scratch
    # By slot.
    cdef double *beta
    cdef double *old_beta
    cdef double *target
    cdef double *step
    cdef double *gradient
    cdef double *penalty
    cdef double mass  # of self.weights
    cdef double wasted  # extra steps since the Hessian was built
    cdef int passes  # that coordinate descent last needed
    cdef Descent descent  # None for dense columns

    def __init__(self, Columns X, y, weight):
        cdef double[:, ::1] by_row = np.zeros((8, X.n))
        cdef double[:, ::1] by_slot = np.zeros((6, X.p + 1))
        self.X, self.weight, self.scale = X, weight, X.scale
        self.screen, self.hessian = Screen(X, weight), Hessian(X)
        self.descent = Descent(X) if isinstance(X, SparseColumns) else None
        self.memory = by_row, by_slot
        self.sign, self.residual = &by_row[0, 0], &by_row[1, 0]
        self.predictor, self.old_predictor = &by_row[2, 0], &by_row[3, 0]
        self.weights, self.move = &by_row[4, 0], &by_row[5, 0]
        self.theta, self.scratch = &by_row[6, 0], &by_row[7, 0]
        self.beta, self.old_beta = &by_slot[0, 0], &by_slot[1, 0]
        self.target, self.step = &by_slot[2, 0], &by_slot[3, 0]
        self.gradient, self.penalty = &by_slot[4, 0], &by_slot[5, 0]

        self.beta[0] = log(<double>np.count_nonzero(y == 1) / np.count_nonzero(y == 0))
        rows = np.asarray(by_row)
        rows[0], rows[2] = 1 - 2 * y, self.beta[0]
        for j in np.flatnonzero(weight == 0):
            self.admit(j)

    @property
    def linear_predictor(self):
        """A view, which the next call to solve overwrites."""
        return np.asarray(self.memory[0][2])

    def largest_penalty(self):
        """The least alpha at which no column outside the working set would join."""
        cdef float[::1] correlations = np.empty(self.X.p, np.float32)
        with nogil:
            self.evaluate(0)
            self.X.scan(self.residual, self.X.p, NULL, &correlations[0])
        return float((np.abs(correlations) / self.screen.limit).max())

    cdef int admit(self, int j) except -1 nogil:
        self.beta[self.X.size] = self.old_beta[self.X.size] = 0
        self.screen.limit[j] = INFINITY
        return self.X.append(j)

    cdef int admit_violators(self, const double* v, double alpha) except -1 nogil:
        cdef int k, count = self.screen.violators(v, alpha)
        for k in range(count):
            self.admit(self.screen.found[k])
        return count

    cdef void dismiss_idle(self, double alpha) noexcept nogil:
        """Drop the slots at zero that are clear of their bounds."""
        cdef int slot, j
        cdef double clear = 0.95 * self.X.reach * alpha
        for slot in range(self.X.size - 1, 0, -1):
            j = self.X.column[slot]
            if (
                self.beta[slot] == 0
                and self.old_beta[slot] == 0
                and fabs(self.gradient[slot]) < clear * self.weight[j]
            ):
                self.screen.limit[j] = self.weight[j]
                self.X.remove(slot)
                self.beta[slot] = self.beta[self.X.size]
                self.old_beta[slot] = self.old_beta[self.X.size]
                self.gradient[slot] = self.gradient[self.X.size]

    cdef void evaluate(self, double length) noexcept nogil:
        """Set the residuals at predictor + length * move."""
        cdef Py_ssize_t i
        cdef double margin, small
        cdef const double* sign = self.sign
        cdef const double* predictor = self.predictor
        cdef const double* move = self.move
        cdef double* residual = self.residual
        for i in range(self.X.n):
            margin = sign[i] * (predictor[i] + length * move[i])
            small = exp_negative(fabs(margin))
            residual[i] = sign[i] * (1.0 if margin > 0 else small) / (1 + small)

    cdef double curvature(self, double* out) noexcept nogil:
        """Write the Hessian's weights at the residuals, and return their sum."""
        cdef Py_ssize_t i
        cdef double wrong
        cdef const double* sign = self.sign
        cdef const double* residual = self.residual
        for i in range(self.X.n):
            wrong = fabs(residual[i])
            out[i] = max(wrong * (1 - wrong), 1e-18 * fabs(sign[i]))
        return total(self.X.n, out)

    cdef int extrapolate(self, double momentum) except -1 nogil:
        """Carry on along the last move of the path, stopping each slope at zero."""
        cdef Py_ssize_t i, crossed = 0
        push(self.X.n, momentum, self.predictor, self.old_predictor)
        push(self.X.size, momentum, self.beta, self.old_beta)
        for i in range(self.X.size):
            self.step[i] = 0
            if i and self.beta[i] != 0 and self.beta[i] * self.old_beta[i] <= 0:
                self.step[i], self.beta[i], crossed = -self.beta[i], 0, 1
        if crossed:
            self.X.add_times(self.step, self.predictor)
        return 0

    cdef void set_penalty(self, double alpha) noexcept nogil:
        cdef Py_ssize_t slot
        for slot in range(1, self.X.size):
            self.penalty[slot] = alpha * self.weight[self.X.column[slot]]

    cdef int set_step(self, double growth) except -1 nogil:
        """Set step, move and theta from target, for weights that have grown so much."""
        cdef Py_ssize_t i, slot, n = self.X.n
        for slot in range(self.X.size):
            self.step[slot] = self.target[slot] - self.beta[slot]
        memset(self.move, 0, n * sizeof(double))
        self.X.add_times(self.step, self.move)
        cdef double* theta = self.theta
        cdef const double* residual = self.residual
        cdef const double* weights = self.weights
        cdef const double* move = self.move
        for i in range(n):
            theta[i] = residual[i] + growth * weights[i] * move[i]
        return 0

    cdef int step_by_factor(self, double alpha, double tol, bint fresh) except -1 nogil:
        """Set target, move, theta and gradient = X'theta / n, using the Hessian."""
        cdef Py_ssize_t i
        cdef double size = self.X.size, growth = 1, least = 1
        self.X.correlate(self.residual, self.gradient)
        # Rebuild once stale weights have cost about as much as rebuilding would.
        if fresh or self.hessian.active.size == 0 or self.wasted > size / 24:
            self.dismiss_idle(alpha)
            self.hessian.reset()
            self.mass, self.wasted = self.curvature(self.weights), 0
        else:
            growth = self.curvature(self.scratch) / self.mass
        self.hessian.extend(self.weights, self.beta)

        self.set_penalty(alpha / growth)
        for i in range(self.X.size):
            self.target[i] = self.beta[i]
            self.gradient[i] /= growth
            least = min(least, self.penalty[i] if self.penalty[i] else 1)
        solve_lasso(
            &self.hessian.active, self.target, self.gradient, self.penalty,
            min(1e-13, 0.1 * tol * least),
        )
        for i in range(self.X.size):
            self.gradient[i] *= growth
        self.set_penalty(alpha)
        return self.set_step(growth)

    cdef int step_by_descent(self, double alpha, double tol) except -1 nogil:
        """The same as step_by_factor, without a Hessian."""
        cdef Py_ssize_t slot
        cdef double paid = 0
        self.hessian.reset()
        self.curvature(self.weights)
        self.set_penalty(alpha)
        for slot in range(self.X.size):
            self.target[slot] = self.beta[slot]
            paid += self.penalty[slot] * fabs(self.beta[slot])
        self.passes = self.descent.solve(
            self.residual, self.weights, self.penalty, 0.5 * tol / max(paid, 1e-3),
            self.target,
        )
        self.set_step(1)
        return self.X.correlate(self.theta, self.gradient)

    cdef bint descent_is_cheaper(self) noexcept nogil:
        cdef double size = self.X.size
        if self.descent is None:
            return False
        cdef double entries = (<SparseColumns>self.X).entries()
        return (self.passes + 2) * entries < size * (entries / 8 + size * size / 100)

    cdef double gap(self) noexcept nogil:
        """The duality gap between target and theta, shrunk to be feasible.

        It is the divergence of theta from target's residuals, bounded here without
        logarithms, plus the slack in the penalties.
        """
        cdef Py_ssize_t i, n = self.X.n
        cdef double shrink = 1, slack = 0, dual, primal, variance, own
        for i in range(self.X.size):
            if self.penalty[i] and fabs(self.gradient[i]) * shrink > self.penalty[i]:
                shrink = self.penalty[i] / fabs(self.gradient[i])
        for i in range(self.X.size):
            if self.penalty[i]:
                slack += self.penalty[i] * fabs(self.target[i])
                slack += shrink * self.gradient[i] * self.target[i]
            else:
                slack += fabs(self.gradient[i]) * (1 + fabs(self.target[i]))
        cdef const double* sign = self.sign
        cdef const double* theta = self.theta
        cdef const double* residual = self.residual
        cdef double* terms = self.scratch
        for i in range(n):
            dual, primal = shrink * sign[i] * theta[i], fabs(residual[i])
            variance, own = primal * (1 - primal), dual * (1 - dual)
            variance = max(variance, 2 * min(variance, own)) + 1e-18
            terms[i] = INFINITY if own < -1e-16 else (dual - primal) ** 2 / variance
        return max(slack, 0.0) + total(n, terms) / n

    cdef bint support_in_doubt(self, double tol) noexcept nogil:
        """Whether the error left could tip a zero slope over its bound, by enough to
        spoil a certificate that is built from the coefficients alone."""
        cdef Py_ssize_t i, n = self.X.n
        cdef double share, paid = 0, excess = 0
        memcpy(self.scratch, self.theta, n * sizeof(double))
        axpy(n, -1.0, self.residual, self.scratch)
        cdef double error = 3 * sqrt(dot(n, self.scratch, self.scratch)) / n
        for i in range(1, self.X.size):
            paid += self.penalty[i] * fabs(self.target[i])
            if self.target[i] == 0 and self.penalty[i]:
                share = (fabs(self.gradient[i]) + error) / self.penalty[i]
                excess = max(excess, share - 1)
        return excess * paid > tol

    cdef double search_line(self, double initial_slope) noexcept nogil:
        """A step length that lowers the objective, with the residuals left there."""
        cdef Py_ssize_t i, n = self.X.n
        cdef double slope, length = 1, longest = 0, paid = 0
        for i in range(self.X.size):
            paid += self.penalty[i] * (fabs(self.target[i]) - fabs(self.beta[i]))
        initial_slope += paid
        for _ in range(60):
            slope = dot(n, self.residual, self.move) / n + paid
            if slope <= 0 or initial_slope >= 0:
                break
            if longest == 0:
                for i in range(n):
                    longest = max(longest, fabs(self.move[i]))
            # Over a short move the curvature hardly changes, so some overshoot is safe.
            if length * longest < 0.5 and slope < -0.5 * initial_slope:
                break
            length *= min(max(initial_slope / (initial_slope - slope), 0.1), 0.95)
            self.evaluate(length)
        return length

    cdef int advance(self, double length) except -1 nogil:
        """Take the step, keeping the predictor equal to X beta, as the gap assumes."""
        cdef Py_ssize_t slot
        cdef double travelled = 0
        for slot in range(self.X.size):
            travelled += length * fabs(self.step[slot])
            self.beta[slot] += length * self.step[slot]
        if travelled < 1e3:
            axpy(self.X.n, length, self.move, self.predictor)
            return 0
        # The rounding error of so long a step would outlast it.
        memset(self.predictor, 0, self.X.n * sizeof(double))
        return self.X.add_times(self.beta, self.predictor)

    cdef int minimise(
        self, double alpha, double tol, int maxiter, double* gap
    ) except -1 nogil:
        cdef Py_ssize_t n = self.X.n
        cdef int steps = 0, polished = 0
        cdef double slope, length, last = INFINITY
        cdef bint fresh = False
        self.evaluate(0)
        if self.admit_violators(self.residual, 0.995 * alpha) and self.X.reach < 1:
            self.admit_violators(self.residual, self.X.reach * alpha)
        for steps in range(1, maxiter + 1):
            if self.descent_is_cheaper():
                self.step_by_descent(alpha, tol)
            else:
                self.step_by_factor(alpha, tol, fresh)
            slope = dot(n, self.residual, self.move) / n
            if not fabs(slope) < INFINITY:
                # A Hessian that is singular to rounding gave no step: stay put.
                memset(self.move, 0, n * sizeof(double))
                self.hessian.reset()
                break
            self.evaluate(1)
            gap[0] = self.gap()
            length = 1 if gap[0] <= tol else self.search_line(slope)
            self.advance(length)
            if gap[0] <= tol:
                fresh, last = False, INFINITY
                if self.admit_violators(self.theta, alpha):
                    continue
                if polished < 4 and steps < maxiter and self.support_in_doubt(tol):
                    self.wasted, polished = self.wasted + 1, polished + 1
                    continue
                if self.hessian.active.size == 0:
                    self.dismiss_idle(alpha)
                return steps
            else:
                fresh = length < 0.8 or not gap[0] < last / 4
                self.wasted, last = self.wasted + 1, gap[0]
                if steps == maxiter and length == 1:
                    if not self.admit_violators(self.theta, alpha):
                        return steps
        gap[0] = INFINITY
        return steps

    def solve(
        self, double alpha, double momentum, double tol, int maxiter, double[::1] coef
    ):
        """Write the slopes into ``coef``; return the intercept, the gap and the steps.

        The gap is infinite if ``maxiter`` steps ended without a dual point.
        """
        cdef double gap = 0, intercept
        cdef int slot, j, steps
        with nogil:
            self.extrapolate(momentum)
            steps = self.minimise(alpha, tol, maxiter, &gap)
            intercept = self.beta[0]
            for slot in range(1, self.X.size):
                j = self.X.column[slot]
                coef[j] = self.beta[slot] / self.scale[j]
                intercept -= coef[j] * self.X.centre[slot]
        return intercept, gap, steps
