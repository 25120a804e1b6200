"""Save a `Fit` in one versioned file, and read it back without running any of it."""
