"""The Runge–Kutta pair of order 5(4) of Dormand and Prince (1980), for ordinary stretches.

`slopes` is [stage, unknown]. The last stage is at the step's result, and starts the next step.
"""

import math

import numpy as np

from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.lanes import Lanes, in_groups, repeat, total

STAGES = 6  # new ones in a step: the first is the last of the step before
REACH = 2.9  # the longest h·λ to use. It is stable to 3.3, but there fast modes ring on
_ROWS: list[list[float]] = [
    [],
    [1 / 5],
    [3 / 40, 9 / 40],
    [44 / 45, -56 / 15, 32 / 9],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
]
WEIGHTS = np.array([row + [0] * (STAGES + 1 - len(row)) for row in _ROWS])
NODES = WEIGHTS.sum(axis=1).round(15)
ERRORS = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])
_QUARTIC = np.array(
    [
        -12715105075 / 11282082432,
        0,
        87487479700 / 32700410799,
        -10690763975 / 1880347072,
        701980252875 / 199316789632,
        -1453857185 / 822651844,
        69997945 / 29380423,
    ]
)
_LAST_GAP = WEIGHTS[-1] - WEIGHTS[-2]


@inline
def _mixed(weights: Array, count: int, k: Array, g: int) -> Lanes:
    slope = repeat(0.0)
    for stage in range(count):
        slope += weights[stage] * k[stage, g]
    return slope


@inline
def fill_stage(y: Array, slopes: Array, stage: int, h: float, out: Array) -> None:
    """Write y + h Σ_j a_ij k_j for the stage i."""
    k, weights = in_groups(slopes), WEIGHTS[stage]
    for g in range(k.shape[1]):
        in_groups(out)[g] = in_groups(y)[g] + h * _mixed(weights, stage, k, g)


@inline
def fill_error(slopes: Array, out: Array) -> None:
    """Write the gap between the two orders, over h."""
    for g in range(in_groups(out).size):
        in_groups(out)[g] = _mixed(ERRORS, ERRORS.size, in_groups(slopes), g)


@inline
def quartic(slopes: Array, g: int) -> Lanes:
    """Return the quartic term of the dense output over h, for vector g of the unknowns."""
    return _mixed(_QUARTIC, _QUARTIC.size, in_groups(slopes), g)


@helper
def stiffness(slopes: Array) -> float:
    """Return h·λ of the fastest active mode, from the last two stages, which share a time."""
    k, slope_gap, state_gap = in_groups(slopes), repeat(0.0), repeat(1e-300)
    for g in range(k.shape[1]):
        gap, change = _mixed(_LAST_GAP, _LAST_GAP.size, k, g), k[STAGES, g] - k[STAGES - 1, g]
        state_gap, slope_gap = state_gap + gap * gap, slope_gap + change * change
    return math.sqrt(total(slope_gap) / total(state_gap))
