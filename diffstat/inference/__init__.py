"""Debiased estimates and permutation-calibrated tests, on arrays."""
