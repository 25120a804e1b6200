"""The ascent on one connected block of a graphical lasso, up to its certificate."""

import numpy as np

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cython cimport floating
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from active_set cimport ActiveSet, solve_lasso
from cholesky cimport factorise
from crew cimport Board, board_of, share
from interrupt cimport spend
from small_lasso cimport solve_quickly
from sparse_rows cimport SparseRows, make_empty, release, reserve, resized
from vector cimport (
    LANES,
    absolute,
    add_rows,
    dot,
    flagged,
    padded,
    soft_threshold,
    transpose_tile,
)

ctypedef fused other:
    float
    double

include "glasso_state.pxi"
include "glasso_sweep.pxi"
include "glasso_gap.pxi"


cpdef enum Status:
    CERTIFIED
    UNFINISHED  # progress stalled, or the sweeps ran out
    LEFT_CONE
    FAILED  # an exception is on its way


cpdef double better_relaxation(double relaxation, double rate) noexcept nogil:
    """Young's best over-relaxation, from the rate of convergence at the present one."""
    if not (relaxation - 1) ** 0.7 < rate < 1:
        return relaxation
    cdef double plain_rate = (rate + relaxation - 1) ** 2 / (rate * relaxation**2)
    return min(2 / (1 + sqrt(max(1 - plain_rate, 0))), relaxation + 0.15, 1.9)


cdef Status ascend(
    State* state,
    floating* W,
    double tol,
    Py_ssize_t maxiter,
    double accuracy,
    double care,
    double relaxation,
) except FAILED nogil:
    cdef bint stalled, single = floating is float
    cdef double floor = 3e-7 if single else 1e-15
    cdef double noise = INFINITY if single else 1e-10
    cdef Py_ssize_t sweeps, best_sweep = 0, patience = 4 if single else 40
    cdef Py_ssize_t m = state.size
    cdef double last = INFINITY, best = INFINITY, optimism = 1, margin = 0
    cdef double inner, guess, rate, expected, norm, gap, rounding = 0
    cdef Change change
    for sweeps in range(1, maxiter + 1):
        inner = max(care * accuracy, floor)
        state.sweeps += 1
        if not sweep(state, inner, relaxation if sweeps > 1 else 1, &change):
            return LEFT_CONE
        accuracy, guess = min(accuracy, sqrt(change.plain)), change.weighted
        rate, last = sqrt(guess / last) if last else 0, guess
        if guess < best:
            best, best_sweep = guess, sweeps
        # Loose inner solves can leave W unmoved, and large moves are no rounding noise.
        stalled = (guess == 0 and inner == floor) or (
            sweeps - best_sweep >= patience and sqrt(change.plain) < noise
        )
        if sweeps - best_sweep == 10:
            relaxation, care = 1, care / 4
        elif sweeps > 2:
            relaxation = better_relaxation(relaxation, rate)

        # The error left is about the next sweep's change.
        expected = optimism * guess * min(max(rate * rate, 0.01), 1)
        if expected <= tol or stalled:
            # Strong common factors magnify an error when the precision matrix is
            # inverted. The margin lets it be certified without our dual point.
            if not margin:
                in_streams(state, square[float], square[double])
                margin = max(3 * summed(state) / m - 3, 1) * (1 + 20.0 / m)
            if expected * margin <= tol or stalled:
                norm = residual_norm(state, tol * m, &rounding)
                gap = gap_within(norm + rounding)
                if gap <= tol * m and (
                    (stalled and not single) or gap_within(norm) * margin <= tol * m
                ):
                    state.gap, state.relaxation = gap, relaxation
                    return CERTIFIED if is_definite(state, W) else LEFT_CONE
                optimism *= min(norm * norm / (2 * m), 1) / (expected or 1)
        # Single precision has nothing more to give once W moves by its rounding.
        if stalled or (
            single and change.plain < 2 * floor**2 and expected * margin > 4 * tol
        ):
            return UNFINISHED
    return UNFINISHED


cdef char* address(array) except NULL:
    """Quicker than a memory view, which small blocks would notice."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    PyBuffer_Release(&view)
    return <char*>view.buf


cdef inline Py_ssize_t lines(Py_ssize_t size) noexcept:
    return (size + 63) & -64


cdef allocate(Py_ssize_t size, void** start):
    """NumPy owns the memory, as it asks for huge pages."""
    owner = np.empty(size + 64, np.uint8)
    start[0] = aligned(address(owner))
    return owner


cdef class Block:
    """The iterates for the variables ``index`` of a problem, in one precision.

    The problem's ``deviation`` and ``weights`` are C-ordered doubles. Its ``S`` has
    contiguous rows, in either precision. Its ``crew``, a `symmetric.Crew` or None,
    shares the block's ``streams`` among threads.
    """

    cdef State state
    cdef readonly object index
    cdef readonly Status status
    cdef object problem, deviation, kept, scratch

    def __cinit__(self, problem, double alpha, index, bint single, int streams=1):
        cdef State* state = &self.state
        cdef Py_ssize_t j, m = len(index), n = padded(m), item = 4 if single else 8
        cdef const double* deviation = <double*>address(problem.deviation)
        cdef bint uniform = problem.weights is None
        # Rows must not all fall on the same cache set.
        n += LANES * (n % 256 == 0)
        self.problem, self.deviation, self.index = problem, problem.deviation, index
        state.size, state.stride, state.single, state.alpha = m, n, single, alpha
        state.index, state.p = <int*>address(index), len(problem.S)
        state.whole, state.whole_single = address(problem.S), problem.S.itemsize == 4
        state.whole_stride = problem.S.strides[0] // problem.S.itemsize
        if not uniform:
            state.weights = <double*>address(problem.weights)

        cdef Py_ssize_t copies = streams * LANES * (m > IN_PLACE)
        cdef Py_ssize_t dual = ((padded(m) + copies) * n + SLACK) * item
        self.kept = allocate(dual + 16 * m, &state.W)
        memset(<char*>state.W + dual - SLACK * item, 0, SLACK * item)
        state.scale = <double*>(<char*>state.W + dual)
        state.diagonal = state.scale + m
        for j in range(m):
            state.scale[j], state.diagonal[j] = 1 / deviation[state.index[j]], 1
            uniform &= fabs(state.scale[j] - state.scale[0]) <= 1e-12 * state.scale[0]
        state.penalty_stride = 0 if uniform else n

        cdef Py_ssize_t matrices = (m + (1 if uniform else m)) * n * item
        cdef Py_ssize_t vectors = VECTORS * n * item, own = lines(vectors + 17 * n + 64)
        self.scratch = allocate(matrices + 8 * n + streams * own, &state.S)
        state.penalty = <char*>state.S + m * n * item
        state.norms = <double*>(<char*>state.S + matrices)
        state.streams = <Stream*>calloc(streams, sizeof(Stream))
        if state.streams == NULL:
            raise MemoryError
        state.count, state.crew, state.grown = streams, board_of(problem.crew), m
        cdef Stream* stream
        cdef Py_ssize_t span = padded((m - 1) // streams + 1)
        for j in range(streams):
            stream = state.streams + j
            stream.first, stream.last = min(j * span, m), min((j + 1) * span, m)
            stream.vectors = <char*>(state.norms + n) + j * own
            stream.members = <int*>(<char*>stream.vectors + vectors)
            stream.found = stream.members + 2 * n
            stream.flags = <unsigned char*>(stream.found + 2 * n)
            memset(stream.vectors, 0, vectors)
            make_empty(&stream.out, m)
        make_empty(&state.B, m)
        state.typical_penalty = alpha * state.scale[0] * state.scale[0]
        with nogil:
            in_streams(state, load_rows[float], load_rows[double])
        if not uniform:
            state.typical_penalty = summed(state) / (<double>m * m)

    def __dealloc__(self):
        release(&self.state.precision)
        release(&self.state.pins)
        self.free_scratch()

    cdef void free_scratch(self) noexcept:
        cdef Py_ssize_t k
        release(&self.state.B)
        release(&self.state.mirror)
        for k in range(self.state.count):
            release(&self.state.streams[k].out)
            free(self.state.streams[k].spare)
        free(self.state.streams)
        self.state.streams, self.state.count = NULL, 0

    def close(self):
        """Keep only what the answer needs."""
        self.free_scratch()
        self.problem = self.scratch = None

    cdef view(self, owner, void* start, Py_ssize_t rows):
        dtype = np.dtype(np.float32 if self.state.single else np.float64)
        shape, offset = (rows, self.state.stride), <char*>start - address(owner)
        return np.ndarray(shape, dtype, owner, offset)[:, :self.state.size]

    @property
    def W(self):
        return self.view(self.kept, self.state.W, self.state.size)

    @property
    def S(self):
        """With a zero diagonal."""
        return self.view(self.scratch, self.state.S, self.state.size)

    @property
    def penalty(self):
        """One row, if it serves all."""
        rows = self.state.size if self.state.penalty_stride else 1
        return self.view(self.scratch, self.state.penalty, rows)

    @property
    def typical_penalty(self):
        return self.state.typical_penalty

    @property
    def sweeps(self):
        return self.state.sweeps

    @property
    def gap(self):
        return self.state.gap

    @property
    def relaxation(self):
        """As it had adapted by the end."""
        return self.state.relaxation

    def start_safely(self):
        """Shrink S as far as the penalties allow: W is definite if S is."""
        cdef State* state = &self.state
        cdef Py_ssize_t k
        with nogil:
            in_streams(state, least_kept[float], least_kept[double])
            state.factor = 0
            for k in range(state.count):
                state.factor = max(state.factor, state.streams[k].total)
            in_streams(state, shrink[float], shrink[double])

    def start_near(self):
        """Start from the feasible point nearest the identity.

        Returns the root mean square of its rows' sums of squares, off the diagonal.
        """
        with nogil:
            in_streams(&self.state, threshold[float], threshold[double])
        return sqrt(summed(&self.state) / self.state.size)

    def start_from(self, double kept, list terms):
        """Start from ``kept * S`` plus weighted dual points, clipped to the bounds.

        Each term is a weight and a list of blocks within this one; the first gives B.
        """
        cdef State* state = &self.state
        cdef Block block
        copy_coefficients(state, terms[0][1])
        state.factor = kept
        with nogil:
            in_streams(state, shrink[float], shrink[double])
        for weight, blocks in terms:
            for block in blocks:
                state.factor, state.part = weight, &block.state
                with nogil:
                    places_of(state, state.part)
                    in_streams(state, add_part[float], add_part[double])
        with nogil:
            in_streams(state, clip[float], clip[double])

    def resume(self, Block unfinished):
        """Go on from another block's state, which may be in the other precision."""
        self.start_from(0, [(1, [unfinished])])
        self.state.sweeps = unfinished.state.sweeps

    def ascend(
        self,
        double tol,
        Py_ssize_t maxiter,
        double accuracy,
        double care,
        double relaxation,
    ):
        """Sweep until the gap is certified, progress stalls or W leaves the cone.

        Each lasso is solved to ``care`` times the last change, or times ``accuracy``.
        """
        cdef State* state = &self.state
        with nogil:
            if state.single:
                self.status = ascend(
                    state, <float*>state.W, tol, maxiter, accuracy, care, relaxation
                )
            else:
                self.status = ascend(
                    state, <double*>state.W, tol, maxiter, accuracy, care, relaxation
                )
            if self.status == UNFINISHED:
                assemble(state)

    def sweep(self, double accuracy):
        """Take one plain sweep in double precision; return whether W stays definite."""
        cdef Change change
        cdef bint definite
        with nogil:
            definite = sweep(&self.state, accuracy, 1, &change)
        return definite

    def dense_precision(self):
        """The present estimate, on the correlation scale, definite or not."""
        cdef double[:, ::1] out = np.zeros((self.state.size, self.state.size))
        assemble(&self.state)
        write_precision(&self.state, False, &out[0, 0], self.state.size)
        return np.asarray(out)

    def write_precision(self, out):
        """Write a certified block's non-zeros into the whole precision matrix."""
        write_precision(&self.state, True, <double*>address(out), self.state.p)

    def write_covariance(self, out):
        """Write its dual point into the whole covariance matrix."""
        cdef State* state = &self.state
        cdef const double* deviation = <double*>address(self.deviation)
        if state.single:
            write_dual_point(state, <float*>state.W, deviation, <double*>address(out))
        else:
            write_dual_point(state, <double*>state.W, deviation, <double*>address(out))


def sparse_precision(list blocks, const double[::1] variance):
    """The whole precision matrix's diagonal, and the rest as compressed rows."""
    cdef Py_ssize_t j, k, place, p = variance.shape[0]
    cdef Block block
    cdef State* part
    cdef SparseRows* edges
    cdef Py_ssize_t[::1] starts = np.zeros(p + 1, np.intp)
    cdef double[::1] diagonal = np.reciprocal(variance)
    for block in blocks:
        part, edges = &block.state, &block.state.precision
        for j in range(part.size):
            starts[part.index[j] + 1] = edges.starts[j + 1] - edges.starts[j]
            diagonal[part.index[j]] = part.diagonal[j] * part.scale[j] ** 2
    for j in range(p):
        starts[j + 1] += starts[j]
    cdef int[::1] columns = np.empty(starts[p], np.intc)
    cdef double[::1] values = np.empty(starts[p])
    for block in blocks:
        part, edges = &block.state, &block.state.precision
        for j in range(part.size):
            place = starts[part.index[j]] - edges.starts[j]
            for k in range(edges.starts[j], edges.starts[j + 1]):
                columns[place + k] = part.index[edges.columns[k]]
                values[place + k] = edges.values[k] * (
                    part.scale[j] * part.scale[edges.columns[k]]
                )
    return diagonal.base, starts.base, columns.base, values.base
