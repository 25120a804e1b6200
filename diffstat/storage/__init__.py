"""Save a `Fit` in one versioned file, and read it back without running any of it."""

from diffstat.storage.archive import read, write

__all__ = ["read", "write"]
