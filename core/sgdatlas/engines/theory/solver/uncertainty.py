"""The error of an ODE result whose averages are estimated, from coarser independent solves."""

import numpy as np

from sgdatlas.engines.theory.averages.base import ROUGH, Resolution
from sgdatlas.model.parts import parts_of
from sgdatlas.model.settings import Switch
from sgdatlas.model.setup import Setup
from sgdatlas.numerics.jit import Array

WITH_ERROR = Switch("with_error", "State the error", "Estimate the error of an inexact theory.")

# A quarter of the points and of the series, so each is at least twice as far off as the result.
REPLICAS = tuple(ROUGH._replace(scramble=scramble) for scramble in (1, 2, 3, 4))
_LOOSEST_RTOL = 0.03  # beyond it, a replica would state its solver's error, and not its points'


def replicas_for(setup: Setup, with_error: bool) -> tuple[Resolution, ...]:
    return REPLICAS if with_error and not parts_of(setup).has_closed_form else ()


def replica_rtol(rtol: float) -> float:
    """A replica's sampling error is far above its solver's, so it can be solved more loosely."""
    return min(300 * rtol, _LOOSEST_RTOL)


def stated_error(result: Array, replicas: Array, rtol: float) -> Array:
    """Return twice the root mean square gap to the replicas (first axis), plus the solver's share.

    It is 0 where all agree on inf, and inf where only some do.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = np.where(replicas == result, 0.0, replicas - result)
        return 2 * np.sqrt((gaps**2).mean(axis=0)) + rtol * np.where(np.isinf(result), 0.0, result)
