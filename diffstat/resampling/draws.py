"""Seeds."""

import numpy as np

from diffstat._checks import as_generator

Seed = int | np.random.Generator | np.random.SeedSequence | None


def as_entropy(rng: Seed) -> int:
    """One number from which every task's own generator is derived."""
    return int(as_generator(rng).integers(2**63))
