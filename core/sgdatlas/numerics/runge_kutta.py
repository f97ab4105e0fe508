"""The parts of a Runge–Kutta step that do not depend on the equation.

A cached kernel cannot take the right-hand side as an argument, so the caller owns the loop.
`tableaux` describes the methods. States are padded to whole vectors.
"""

import math

from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.lanes import any_lane, in_groups, larger, largest, repeat, total
from sgdatlas.numerics.tableaux import DENSE, DORMAND_PRINCE, ERROR_ORDERS, ERRORS, STAGES, WEIGHTS


@helper
def stage_state(
    state: Array, slopes: Array, method: int, stage: int, step: float, out: Array
) -> None:
    """Write the state at which `stage` is evaluated. The last one is the step's result."""
    y, k, result = in_groups(state), in_groups(slopes), in_groups(out)
    for g in range(y.size):
        slope = repeat(0.0)
        for earlier in range(stage):
            slope += WEIGHTS[method, stage, earlier] * k[earlier, g]
        result[g] = y[g] + step * slope


@helper
def local_error(state: Array, slopes: Array, step: float, method: int) -> float:
    """Return the largest error estimate of a step, relative to 1 + |state|; inf if not finite."""
    y, k, worst = in_groups(state), in_groups(slopes), repeat(0.0)
    for g in range(y.size):
        error = ERRORS[method, STAGES[method]] * k[-1, g]
        for stage in range(STAGES[method]):
            error += ERRORS[method, stage] * k[stage, g]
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
def step_factor(error_ratio: float, method: int) -> float:
    """Return what to multiply the step by, given its error as a fraction of the tolerance."""
    return max(0.2, min(5.0, 0.9 * max(error_ratio, 1e-10) ** (-1 / ERROR_ORDERS[method])))


@helper
def stiffness(slopes: Array, method: int) -> float:
    """Return h·λ of the fastest active mode, from the last two stages, which share a time."""
    k, slope_gap, state_gap = in_groups(slopes), repeat(0.0), repeat(1e-300)
    last, weights = STAGES[method], WEIGHTS[method]
    for g in range(k.shape[1]):
        gap = repeat(0.0)
        for stage in range(last):
            gap += (weights[last, stage] - weights[last - 1, stage]) * k[stage, g]
        state_gap += gap * gap
        slope_gap += (k[-1, g] - k[last - 1, g]) * (k[-1, g] - k[last - 1, g])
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
    method: int,
    out: Array,
) -> None:
    """Write the state at `fraction` of the way through an accepted step."""
    before, after, k = in_groups(ends[0]), in_groups(ends[1]), in_groups(slopes)
    rest = 1.0 - fraction
    for g in range(before.size):
        change = after[g] - before[g]
        bend = step * k[0, g] - change
        twist = change - step * k[-1, g] - bend
        quartic = repeat(0.0)
        if method == DORMAND_PRINCE:
            quartic = DENSE[-1] * k[-1, g]
            for stage in range(DENSE.size - 1):
                quartic += DENSE[stage] * k[stage, g]
        shape = bend + fraction * (twist + rest * step * quartic)
        in_groups(out)[g] = before[g] + fraction * (change + rest * shape)
