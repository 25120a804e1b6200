# Loops that run without the GIL report their work here, and so answer Ctrl-C.

cdef inline int spend(double* work, double operations) except -1 nogil:
    work[0] += operations
    if work[0] > 5e7:
        work[0] = 0
        with gil:
            from diffstat._interrupt import checkpoint
            checkpoint()
    return 0
