"""Kernels for x86-64 processors with AVX-512."""
