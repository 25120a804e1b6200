"""Save results in one versioned file, and load them without running any of it."""

from diffstat.storage.archive import load, save

__all__ = ["load", "save"]
