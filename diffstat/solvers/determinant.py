"""The log-determinant, which is also the test of positive definiteness."""

from diffstat._ext import symmetric
from diffstat._typing import Array


def log_determinant(matrix: Array) -> float:
    """Of a symmetric matrix, by Cholesky; NaN unless it is positive definite."""
    return symmetric.log_determinant(matrix.copy())  # the kernel overwrites it
