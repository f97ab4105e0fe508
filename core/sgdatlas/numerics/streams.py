"""Independent random streams, each fixed by the seed, its purpose and a run number."""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    """Renumbering these would change what every published seed means."""

    START_DIRECTIONS = 0
    START_NORMS = 1
    DATA = 2


def stream(seed: int, purpose: Purpose, run: int = 0) -> np.random.Generator:
    sequence = np.random.SeedSequence(seed, spawn_key=(int(purpose), run))
    return np.random.Generator(np.random.SFC64(sequence))
