"""The parts of the Dormand–Prince 5(4) pair that do not depend on the equation.

A cached kernel cannot take the right-hand side as an argument, so the caller owns the loop.
Coefficients: Hairer, Nørsett and Wanner, Solving Ordinary Differential Equations I, II.5–6.
"""

import math

import numpy as np

from sgdatlas.numerics.jit import Array, helper

STAGES = 7
NODES = np.array([0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1])
_WEIGHTS = np.array(
    [
        [0, 0, 0, 0, 0, 0],
        [1 / 5, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    ]
)
_ERROR = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])
_DENSE = np.array(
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
# Steps are stable up to h·λ ≈ 3.3. Staying inside that lets fast modes die out, not ring.
_DAMPED_STEP = 2.9


@helper
def stage_state(state: Array, slopes: Array, stage: int, step: float, out: Array) -> None:
    """Write the state at which `stage` is evaluated. The last one is the step's result."""
    for n in range(state.size):
        out[n] = 0.0
    for earlier in range(stage):
        weight = step * _WEIGHTS[stage, earlier]
        for n in range(state.size):
            out[n] += weight * slopes[earlier, n]
    for n in range(state.size):
        out[n] += state[n]


@helper
def local_error(state: Array, slopes: Array, step: float) -> float:
    """Return the largest error estimate of a step, relative to 1 + |state|; inf if not finite."""
    worst = 0.0
    for n in range(state.size):
        error = 0.0
        for stage in range(STAGES):
            error += _ERROR[stage] * slopes[stage, n]
        if not math.isfinite(error):
            return math.inf
        worst = max(worst, abs(error) / (1.0 + abs(state[n])))
    return step * worst


@helper
def step_factor(slopes: Array, error_ratio: float) -> float:
    """Return what to multiply the step by, given its error as a fraction of the tolerance."""
    if error_ratio > 1.0:
        return max(0.2, 0.9 * error_ratio**-0.2)
    factor = min(5.0, 0.9 * max(error_ratio, 1e-10) ** -0.2)
    # The last two stages share a time, so their difference measures h·λ of the fastest mode.
    slope_gap = state_gap = 0.0
    for n in range(slopes.shape[1]):
        gap = 0.0
        for stage in range(STAGES - 1):
            gap += (_WEIGHTS[6, stage] - _WEIGHTS[5, stage]) * slopes[stage, n]
        state_gap += gap * gap
        slope_gap += (slopes[6, n] - slopes[5, n]) ** 2
    if slope_gap > 0.0:
        factor = min(factor, max(0.8, _DAMPED_STEP * math.sqrt(state_gap / slope_gap)))
    return factor


@helper
def interpolate(
    before: Array, after: Array, slopes: Array, step: float, fraction: float, out: Array
) -> None:
    """Write the state at `fraction` of the way through an accepted step, to fourth order."""
    rest = 1.0 - fraction
    for n in range(before.size):
        change = after[n] - before[n]
        bend = step * slopes[0, n] - change
        twist = change - step * slopes[6, n] - bend
        quartic = 0.0
        for stage in range(STAGES):
            quartic += _DENSE[stage] * slopes[stage, n]
        shape = bend + fraction * (twist + rest * step * quartic)
        out[n] = before[n] + fraction * (change + rest * shape)
