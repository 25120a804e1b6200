"""Read the files that users have into one row per sample."""

from .layouts import read_table

__all__ = ["read_table"]
