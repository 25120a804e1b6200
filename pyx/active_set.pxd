# The exact solver for a small lasso, min x'Hx/2 + c'x + sum(penalty |x|).
#
# It keeps the Cholesky factor of H on the non-zero variables up to date as they come
# and go, so its cost does not depend on conditioning, and a factor can be kept for
# the next problem with the same H.

from libc.math cimport fabs, sqrt
from libc.string cimport memmove
from scipy.linalg.cython_blas cimport dtrsv

from interrupt cimport spend
from vector cimport add_rows, dot


cdef struct ActiveSet:
    double* H  # symmetric, both triangles
    double* L  # column-major lower factor of H on the members
    int stride  # of H and L, and the length of each vector below
    int size  # variables in the problem
    int count  # members
    int* members
    double* sign  # by variable: zero outside the set
    double* residual  # scratch
    double* step  # scratch
    double* start  # scratch
    double work


cdef inline void substitute(ActiveSet* s, char* transpose, double* x) noexcept nogil:
    cdef int one = 1
    if s.count:
        dtrsv("L", transpose, "N", &s.count, s.L, &s.stride, x, &one)


cdef inline bint enter(ActiveSet* s, int j, double sign, bint force) noexcept nogil:
    """Make j a member, unless it depends on the members and force is off."""
    cdef Py_ssize_t i, k = s.count, stride = s.stride
    cdef const double* column = s.H + j * stride
    for i in range(k):
        s.step[i] = column[s.members[i]]
    substitute(s, "N", s.step)
    cdef double pivot = column[j] - dot(k, s.step, s.step)
    if not pivot > 1e-12 * column[j]:
        if not force:
            return False
        # The next step then runs along the dependence until some member leaves.
        # A negative pivot measures the rounding error, which a smaller would magnify.
        pivot = max(1e-12 * column[j], -pivot)
    for i in range(k):
        s.L[i * stride + k] = s.step[i]
    s.L[k * stride + k] = sqrt(pivot)
    s.members[k] = j
    s.sign[j] = sign
    s.count += 1
    return True


cdef inline void leave(ActiveSet* s, Py_ssize_t place) noexcept nogil:
    """Remove a member: a rank-one update of the factor's trailing block."""
    cdef Py_ssize_t i, j, k = s.count - 1, stride = s.stride
    cdef double cosine, sine, radius, below
    cdef double* column
    cdef double* carried = s.L + place * stride
    cdef double* spare = s.L + k * stride  # above the diagonal, so free
    s.sign[s.members[place]] = 0
    for i in range(place, k):
        s.members[i] = s.members[i + 1]
        s.residual[i] = s.residual[i + 1]
        s.step[i] = s.step[i + 1]
        spare[i] = carried[i + 1]
    for j in range(place):
        column = s.L + j * stride + place
        memmove(column, column + 1, (k - place) * sizeof(double))
    for j in range(place, k):
        column = s.L + j * stride
        below = column[stride + j + 1]
        radius = sqrt(below * below + spare[j] * spare[j])
        cosine, sine = below / radius, spare[j] / radius
        column[j] = radius
        for i in range(j + 1, k):
            below = column[stride + i + 1]
            column[i] = cosine * below + sine * spare[i]
            spare[i] = cosine * spare[i] - sine * below
    s.count = <int>k


cdef inline int enter_violators(
    ActiveSet* s, const double* gradient, const double* penalty, double tol
) except -1 nogil:
    """Add the variables that should not be zero; of a crowd, only the worst."""
    cdef int j, worst = -1, crowd = 0
    cdef double excess, most = tol
    for j in range(s.size):
        excess = fabs(gradient[j]) - penalty[j]
        if s.sign[j] == 0 and excess > tol:
            crowd += 1
            if excess > most:
                most, worst = excess, j
    if worst < 0:
        return 0
    enter(s, worst, 1 if gradient[worst] < 0 else -1, True)
    if crowd > 8 + s.count // 4:
        tol = max(tol, most / 2)
    for j in range(s.size):
        if s.sign[j] == 0 and fabs(gradient[j]) - penalty[j] > tol:
            enter(s, j, 1 if gradient[j] < 0 else -1, False)
            spend(&s.work, <double>s.count * s.count)
    return 1


cdef inline int minimise_on_members(
    ActiveSet* s, double* x, const double* penalty
) except -1 nogil:
    """Take Newton steps from s.residual, dropping each member that reaches zero."""
    cdef Py_ssize_t i, j
    cdef double length
    while s.count:
        spend(&s.work, 4.0 * s.count * s.count)
        for i in range(s.count):
            s.step[i] = s.residual[i]
        substitute(s, "N", s.step)
        substitute(s, "T", s.step)
        length = 1
        for i in range(s.count):
            j = s.members[i]
            if penalty[j] > 0 and s.sign[j] * s.step[i] < 0:
                length = min(length, fabs(x[j] / s.step[i]))
        for i in range(s.count - 1, -1, -1):
            j = s.members[i]
            s.residual[i] *= 1 - length
            if (
                penalty[j] > 0
                and s.sign[j] * s.step[i] < 0
                and fabs(x[j] / s.step[i]) <= length
            ):
                x[j] = 0
                leave(s, i)
            else:
                x[j] += length * s.step[i]
        if length == 1:
            break
    return 0


cdef inline int solve_lasso(
    ActiveSet* s, double* x, double* gradient, const double* penalty, double tol
) except -1 nogil:
    """Move x, and with it gradient = Hx + c, until no condition is off by tol."""
    cdef int i, j, moved, refinements = 0
    cdef double worst
    cdef int* rows = <int*>s.residual
    for i in range(s.count - 1, -1, -1):
        if x[s.members[i]] == 0:
            leave(s, i)
    for j in range(s.size):
        if x[j] != 0:
            if s.sign[j] == 0:
                enter(s, j, 1, True)
                spend(&s.work, <double>s.count * s.count)
            s.sign[j] = 1 if x[j] > 0 else -1

    for _ in range(50 + s.size):
        # Rounding sets a floor that more refinement of one support cannot lower.
        refinements += 1
        if enter_violators(s, gradient, penalty, tol):
            refinements = 0
        worst = 0
        for i in range(s.count):
            j = s.members[i]
            s.residual[i] = -gradient[j] - s.sign[j] * penalty[j]
            worst = max(worst, fabs(s.residual[i]))
        if worst <= tol or refinements > 3:
            break
        for j in range(s.size):
            s.start[j] = x[j]
        minimise_on_members(s, x, penalty)
        moved = 0
        for j in range(s.size):
            rows[moved], s.step[moved] = j, x[j] - s.start[j]
            moved += x[j] != s.start[j]
        add_rows(s.size, s.H, s.stride, moved, rows, s.step, gradient)
    return 0
