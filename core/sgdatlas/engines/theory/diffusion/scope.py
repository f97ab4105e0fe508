"""When the diffusion can be trusted."""

import math
from typing import NamedTuple

from sgdatlas.engines.theory.single_index.diffusion import TRUSTED_BELOW
from sgdatlas.model.setup import Setup


class Tails(NamedTuple):
    """Moments of the change that one step of SGD makes to a cosine, summed over a run's steps."""

    second: float
    fourth: float


def is_trusted(setup: Setup, runs: list[Tails]) -> bool:
    """Whether single steps are small beside the scale on which the chance of escape changes.

    That scale is 1/√d, divided by the height of any barrier. The height is the logarithm of how
    many times over a run waits for its noise to reach 1/√d (Kramers's law).
    """
    second, fourth = sum(run.second for run in runs), sum(run.fourth for run in runs)
    if not second:
        return True
    barrier = max(1.0, math.log(second / len(runs) * setup.d))
    return fourth / second * setup.d * barrier**2 / 12 < TRUSTED_BELOW
