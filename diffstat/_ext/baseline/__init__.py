"""Kernels for any processor."""
