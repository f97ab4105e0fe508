"""What happens within an accepted step: its events, a divergence, and the states to record."""

from sgdatlas.numerics.jit import helper
from sgdatlas.numerics.lanes import in_groups, repeat
from sgdatlas.numerics.ode import dormand_prince
from sgdatlas.numerics.ode.integrator import (
    CHEBYSHEV,
    CHORD,
    DIVERGED,
    DORMAND_PRINCE,
    EULER,
    LAST,
    ROSENBROCK,
    STOPPED,
    Integrator,
)

BEND, TWIST = 1, 2  # the rows of the slopes in which a Rosenbrock step leaves those terms


@helper
def _interpolate(integrator: Integrator, x: float) -> None:
    """Put the point at the fraction x of the step (Hairer, Nørsett and Wanner 1993, II.6):

        y + x (change + (1 − x)(bend + x (twist + (1 − x) quartic)))

    Dormand–Prince takes the bend and the twist from the slopes at both ends. Chebyshev's step
    outlasts its fast modes, whose slopes would carry the point far off. So its curve is the
    parabola through the last three states.
    """
    clock, k, rest = integrator.clock[0], in_groups(integrator.slopes), 1.0 - x
    y, end, h = in_groups(integrator.y), in_groups(integrator.end), clock.length
    for g in range(y.size):
        change, quartic = end[g] - y[g], repeat(0.0)
        bend = h * k[0, g] - change
        twist = change - h * k[LAST, g] - bend
        if clock.taken_by == ROSENBROCK:
            bend, twist = k[BEND, g], k[TWIST, g]
        elif clock.taken_by == CHEBYSHEV and h:
            bend, twist = (h * k[CHORD, g] - change) * (h / (h + clock.last_length)), repeat(0.0)
        elif clock.taken_by == DORMAND_PRINCE:
            quartic = h * dormand_prince.quartic(integrator.slopes, g)
        curved = rest * (bend + x * (twist + rest * quartic))
        in_groups(integrator.point)[g] = y[g] + x * (change + curved) if rest else end[g]


@helper
def next_probe(integrator: Integrator, size: float, holding: int) -> bool:
    """Find the first moment of each event that has come to hold in the step, by bisection.

    The caller gives the point's `size`, and a bit for each of its events that is `holding` there.
    The first call is about the end of the step. Divergence is event 0, and ends the solve.
    """
    clock, control, h = integrator.clock[0], integrator.control, integrator.clock[0].length
    new = (2 * holding + (not size <= clock.ceiling)) & ~clock.happened
    if not clock.probes:
        clock.pending, clock.found, clock.before, clock.after = new, new, 0.0, 1.0
        clock.size, clock.least_size = size, min(clock.least_size, size)
    elif new & clock.pending:
        clock.found, clock.after = new & clock.pending, 0.5 * (clock.before + clock.after)
    else:
        clock.before = 0.5 * (clock.before + clock.after)

    bisections = control.bisections if h and clock.taken_by != EULER else 0
    while clock.pending and clock.probes >= bisections:
        moment = clock.t + clock.after * h if bisections else clock.end
        for event in range(integrator.moments.size):
            if clock.found >> event & 1:
                integrator.moments[event] = moment
        clock.happened |= clock.found
        clock.pending &= ~clock.found
        if clock.found & (2 * control.stopping + 1):
            clock.status = DIVERGED if clock.found & 1 else STOPPED
            clock.end, clock.pending = moment, 0
        clock.found, clock.after, clock.probes = clock.pending, 1.0, 0
    clock.probes = clock.probes + 1 if clock.pending else 0
    if clock.pending:
        _interpolate(integrator, 0.5 * (clock.before + clock.after))
    return clock.pending != 0


@helper
def next_record(integrator: Integrator) -> bool:
    """Put the point at the next of the times that the step has passed: number `recorded` − 1."""
    clock, times = integrator.clock[0], integrator.times
    if clock.recorded == times.size or times[clock.recorded] > clock.end:
        return False
    if clock.status == DIVERGED and times[clock.recorded] == clock.end:
        return False
    elapsed = times[clock.recorded] - clock.t
    _interpolate(integrator, elapsed / clock.length if 0.0 <= elapsed < clock.length else 1.0)
    clock.recorded += 1
    return True
