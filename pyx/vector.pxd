# Short and fused vector loops, where a BLAS call would cost more than the work.
#
# Sums keep LANES partial results, so that the compiler can vectorise them without
# leave to reorder arithmetic.

from cython cimport floating
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    LANES = 16


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + LANES - 1) & -LANES


cdef inline floating absolute(floating x) noexcept nogil:
    return -x if x < 0 else x


cdef inline floating soft_threshold(floating x, floating threshold) noexcept nogil:
    return x - min(max(x, -threshold), threshold)


cdef inline floating lane_sum(floating* lanes) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(8):
        lanes[i] += lanes[i + 8]
    for i in range(4):
        lanes[i] += lanes[i + 4]
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


cdef inline floating dot(
    Py_ssize_t n, const floating* x, const floating* y
) noexcept nogil:
    cdef floating[LANES] lanes
    cdef floating rest = 0
    cdef Py_ssize_t i, lane, whole = n & -LANES
    for lane in range(LANES):
        lanes[lane] = 0
    for i in range(n // LANES):
        for lane in range(LANES):
            lanes[lane] += x[i * LANES + lane] * y[i * LANES + lane]
    for i in range(whole, n):
        rest += x[i] * y[i]
    return lane_sum(&lanes[0]) + rest


cdef inline double total(Py_ssize_t n, const double* x) noexcept nogil:
    cdef double[LANES] lanes
    cdef Py_ssize_t i, lane
    cdef double rest = 0
    for lane in range(LANES):
        lanes[lane] = 0
    for i in range(n // LANES):
        for lane in range(LANES):
            lanes[lane] += x[i * LANES + lane]
    for i in range(n & -LANES, n):
        rest += x[i]
    return lane_sum(&lanes[0]) + rest


cdef inline void axpy(
    Py_ssize_t n, floating a, const floating* x, floating* y
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        y[i] += a * x[i]


cdef inline void add_rows(
    Py_ssize_t n,
    const floating* matrix,
    Py_ssize_t stride,
    Py_ssize_t count,
    const int* rows,
    const floating* weights,
    floating* out,
) noexcept nogil:
    """out += weights @ matrix[rows, :n], four rows to a pass."""
    cdef Py_ssize_t i, k, whole = count & -4
    cdef const floating *r0
    cdef const floating *r1
    cdef const floating *r2
    cdef const floating *r3
    cdef floating w0, w1, w2, w3
    for k in range(0, whole, 4):
        r0, w0 = matrix + rows[k] * stride, weights[k]
        r1, w1 = matrix + rows[k + 1] * stride, weights[k + 1]
        r2, w2 = matrix + rows[k + 2] * stride, weights[k + 2]
        r3, w3 = matrix + rows[k + 3] * stride, weights[k + 3]
        for i in range(n):
            out[i] += (w0 * r0[i] + w1 * r1[i]) + (w2 * r2[i] + w3 * r3[i])
    for k in range(whole, count):
        axpy(n, weights[k], matrix + rows[k] * stride, out)


cdef inline Py_ssize_t flagged(
    Py_ssize_t n, const unsigned char* flags, int* out
) noexcept nogil:
    """List the places of the ones in flags, which is zero from n to padded(n).

    To avoid a branch it may write one entry past those listed: out needs the room.
    """
    cdef Py_ssize_t i, k, lane, first, words, count = 0
    cdef uint64_t word
    cdef int[128] places
    for first in range(0, n, 1024):
        words = 0
        for i in range(first, min(first + 1024, n), 8):
            memcpy(&word, flags + i, 8)
            places[words] = <int>i
            words += word != 0
        for k in range(words):
            for lane in range(8):
                out[count] = <int>(places[k] + lane)
                count += flags[places[k] + lane]
    return count


cdef inline double exp_negative(double x) noexcept nogil:
    """exp(-x) for x >= 0, to rounding; unlike libm's, loops over it vectorise."""
    cdef double shifter = 6755399441055744.0  # 1.5 * 2**52: adding it rounds
    cdef double t = -min(x, 300.0)
    cdef double rounded = t * 1.4426950408889634 + shifter
    cdef double k = rounded - shifter, power, series
    cdef uint64_t bits
    memcpy(&bits, &rounded, 8)
    bits = (bits + 1023) << 52
    memcpy(&power, &bits, 8)
    t = (t - k * 0.6931471803691238) - k * 1.9082149292705877e-10
    series = 1.0 / 3628800 + t * (1.0 / 39916800 + t * (1.0 / 479001600))
    series = 1.0 / 5040 + t * (1.0 / 40320 + t * (1.0 / 362880 + t * series))
    series = 1.0 / 24 + t * (1.0 / 120 + t * (1.0 / 720 + t * series))
    return power * (1 + t * (1 + t * (1.0 / 2 + t * (1.0 / 6 + t * series))))


cdef inline void transpose_tile(
    const floating* source, Py_ssize_t stride, floating* target, Py_ssize_t step
) noexcept nogil:
    """Transpose LANES by LANES entries, by twice interleaving their four quarters.

    Compilers do that with shuffles, but a plain transpose entry by entry.
    """
    cdef floating[LANES * LANES] once, twice
    cdef Py_ssize_t i, k, quarter
    for i in range(4):
        for k in range(LANES):
            for quarter in range(4):
                once[64 * i + 4 * k + quarter] = source[(i + 4 * quarter) * stride + k]
    for i in range(64):
        for quarter in range(4):
            twice[4 * i + quarter] = once[i + 64 * quarter]
    for i in range(LANES):
        for k in range(LANES):
            target[i * step + k] = twice[i * LANES + k] + 0  # a memcpy would be slower


cdef inline floating arctanh(floating x) noexcept nogil:
    """For |x| < 1, to rounding; unlike libm's, loops over it vectorise."""
    cdef floating above = 1 + x, below = 1 - x, one = 1, s, t, series
    cdef float divisor, power
    cdef int32_t high, low, exponent
    # Take out the power of two that is nearest above / below.
    power, divisor = <float>above, <float>below
    memcpy(&high, &power, 4)
    memcpy(&low, &divisor, 4)
    high = (high - low + (255 << 22)) >> 23
    exponent, high = high - 127, high << 23
    memcpy(&power, &high, 4)
    s = (above - power * below) / (above + power * below)
    t, series = s * s, one / 9
    if floating is double:
        series = one / 15 + t * (one / 17 + t * (one / 19 + t * (one / 21)))
        series = one / 9 + t * (one / 11 + t * (one / 13 + t * series))
    series = one + t * (one / 3 + t * (one / 5 + t * (one / 7 + t * series)))
    return <floating>exponent * <floating>0.34657359027997264 + s * series
