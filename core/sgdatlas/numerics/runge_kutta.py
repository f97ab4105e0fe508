"""The parts of two Runge–Kutta methods that do not depend on the equation.

A cached kernel cannot take the right-hand side as an argument, so the caller owns the loop.
Dormand–Prince 5(4) is for ordinary stretches. The second-order Runge–Kutta–Chebyshev method of
Sommeijer, Shampine and Verwer is for stiff ones: s stages are stable up to h·λ = 0.65 s², and it
needs no Jacobian. States are padded to whole vectors.
"""

import math

import numpy as np

from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.lanes import any_lane, in_groups, larger, largest, repeat, total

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
# A Chebyshev step leaves its mean slope in row 1, and compares it with the trapezoidal rule.
_CHEBYSHEV_ERROR = np.array([0.4, -0.8, 0, 0, 0, 0, 0.4])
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
DAMPED_STEP = 2.9
MOST_CHEBYSHEV_STAGES = 200


@helper
def stage_state(state: Array, slopes: Array, stage: int, step: float, out: Array) -> None:
    """Write the state at which `stage` is evaluated. The last one is the step's result."""
    y, k, result = in_groups(state), in_groups(slopes), in_groups(out)
    for g in range(y.size):
        slope = repeat(0.0)
        for earlier in range(stage):
            slope += _WEIGHTS[stage, earlier] * k[earlier, g]
        result[g] = y[g] + step * slope


@helper
def local_error(state: Array, slopes: Array, step: float, chebyshev: bool) -> float:
    """Return the largest error estimate of a step, relative to 1 + |state|; inf if not finite."""
    y, k, worst = in_groups(state), in_groups(slopes), repeat(0.0)
    for g in range(y.size):
        error = repeat(0.0)
        for stage in range(STAGES):
            error += (_CHEBYSHEV_ERROR[stage] if chebyshev else _ERROR[stage]) * k[stage, g]
        if any_lane(~(abs(error) < math.inf)):
            return math.inf
        worst = larger(worst, abs(error) / (1.0 + abs(y[g])))
    return step * largest(worst)


@helper
def largest_size(values: Array) -> float:
    size = repeat(0.0)
    for group in in_groups(values):
        size = larger(size, abs(group))
    return largest(size)


@inline
def step_factor(error_ratio: float, chebyshev: bool) -> float:
    """Return what to multiply the step by, given its error as a fraction of the tolerance."""
    return max(0.2, min(5.0, 0.9 * max(error_ratio, 1e-10) ** (-1 / 3 if chebyshev else -1 / 5)))


@helper
def stiffness(slopes: Array) -> float:
    """Return h·λ of the fastest active mode, from the last two stages, which share a time."""
    k, slope_gap, state_gap = in_groups(slopes), repeat(0.0), repeat(1e-300)
    for g in range(k.shape[1]):
        gap = repeat(0.0)
        for stage in range(STAGES - 1):
            gap += (_WEIGHTS[6, stage] - _WEIGHTS[5, stage]) * k[stage, g]
        state_gap += gap * gap
        slope_gap += (k[6, g] - k[5, g]) * (k[6, g] - k[5, g])
    return math.sqrt(total(slope_gap) / total(state_gap))


@inline
def chebyshev_stages(stiffness: float) -> int:
    return 1 + int(math.sqrt(1.0 + 1.54 * stiffness))


@helper
def chebyshev_weights(stages: int, stage: int) -> tuple[float, float, float, float]:
    """Return the weights of stage `stage` ≥ 1: of the last two increments, of the last slope
    times h, and of the first slope times h.
    """
    centre = 1.0 + 2.0 / (13.0 * stages * stages)
    _, slope, bend = _chebyshev(stages, centre)
    reach = slope / bend
    if stage == 1:
        return 0.0, 0.0, reach * _damping(1, centre), 0.0
    last, before = _damping(stage - 1, centre), _damping(stage - 2, centre)
    own = _damping(stage, centre)
    push = 2.0 * own * reach / last
    drag = 1.0 - last * _chebyshev(stage - 1, centre)[0]
    return 2.0 * own * centre / last, -own / before, push, -drag * push


@helper
def _chebyshev(degree: int, x: float) -> tuple[float, float, float]:
    """Return T, T' and T'' at x > 1."""
    angle, excess = math.acosh(x), (x - 1.0) * (x + 1.0)
    value, slope = math.cosh(degree * angle), degree * math.sinh(degree * angle) / math.sqrt(excess)
    return value, slope, (degree * degree * value - x * slope) / excess


@helper
def _damping(stage: int, centre: float) -> float:
    _, slope, bend = _chebyshev(max(stage, 2), centre)
    return bend / (slope * slope)


@helper
def interpolate(
    ends: tuple[Array, Array],
    slopes: Array,
    step: float,
    fraction: float,
    chebyshev: bool,
    out: Array,
) -> None:
    """Write the state at `fraction` of the way through an accepted step."""
    before, after, k = in_groups(ends[0]), in_groups(ends[1]), in_groups(slopes)
    rest = 1.0 - fraction
    for g in range(before.size):
        change = after[g] - before[g]
        bend = step * k[0, g] - change
        twist = change - step * k[6, g] - bend
        quartic = repeat(0.0)
        for stage in range(0 if chebyshev else STAGES):
            quartic += _DENSE[stage] * k[stage, g]
        shape = bend + fraction * (twist + rest * step * quartic)
        in_groups(out)[g] = before[g] + fraction * (change + rest * shape)
