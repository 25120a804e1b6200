# Loops that run without the GIL report their work here, and so answer Ctrl-C.

# This stands apart, since Cython takes the GIL on every call of a function that holds
# a Python variable.
cdef inline int poll() except -1 with gil:
    from diffstat._interrupt import checkpoint
    checkpoint()
    return 0


cdef inline int spend(double* work, double operations) except -1 nogil:
    work[0] += operations
    if work[0] > 5e7:
        work[0] = 0
        poll()
    return 0
