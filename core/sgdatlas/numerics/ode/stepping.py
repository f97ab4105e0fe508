"""One attempted step, and the choice of the next one's length and method.

The methods form a ladder, on which each reaches a larger h·λ and costs more for its accuracy. A
solve climbs while stability holds its steps back, and comes down when accuracy does.
"""

import math

from sgdatlas.numerics.jit import Array, helper, inline, pasted
from sgdatlas.numerics.lanes import WIDTH, any_lane, in_groups, larger, largest, repeat
from sgdatlas.numerics.ode import chebyshev, dormand_prince, extrapolation
from sgdatlas.numerics.ode.integrator import (
    ALL_TERMS,
    CHEBYSHEV,
    CHORD,
    COMPLETE,
    COMPLETED,
    DIVERGED,
    DORMAND_PRINCE,
    ERROR,
    EULER,
    FAST_TERMS,
    LAST,
    ROSENBROCK,
    RUNNING,
    SLOW_TERM,
    Integrator,
)

ROUNDING = 1e-15  # a few last digits of a double
_ROUNDINGS_OF_ROSENBROCK = 100.0  # its four solves, and the large weights of its estimate
_LEFT_AT_REST = 1e-12  # the furthest that the slowest mode may still have to go
_BREAK_EVEN = 2.0  # the h·λ below which it is accuracy that limits Dormand–Prince's steps
_RADIUS_MARGIN = 1.25  # the estimate is of a mixture of modes, so it is low
_REJECTIONS_BORNE = 8  # after these the radius has grown, and is measured again
_STAGES_OF_A_RADIUS = 4000  # after these it may have shrunk
# A Rosenbrock step is several times as long as Chebyshev's, and evaluates f twice for each unknown
# of a block. It is tried once Chebyshev needs that many stages and these, for this many steps.
_STAGES_OF_ROSENBROCK, _STEPS_BEFORE_ROSENBROCK = 30, 8
_CRAWL = 1e-3  # of t. A held slow term can keep Chebyshev's steps shorter, so fewer stages suffice
_STEPS_OF_A_LONG_SOLVE = 60  # most arrive within these, and keep their accuracy
_MOST_PATIENCE = 256  # steps, so that a climb is always tried again


@inline
def is_running(integrator: Integrator) -> bool:
    """Whether to go on. A solve also pauses as its clock says, and for `rosenbrock.attempt`."""
    clock = integrator.clock[0]
    waits = clock.method == ROSENBROCK and clock.length > 0.0 and not clock.is_solved
    is_due = clock.evaluations >= clock.pause
    return clock.status == RUNNING and (clock.is_solved or not (waits or is_due))


@pasted
def slope_of(integrator: Integrator) -> Array:
    return integrator.slopes[integrator.clock[0].row]


@helper
def next_stage(integrator: Integrator) -> bool:
    """Ask for the clock's `terms` of f at its `time`. The last stage is at the end of the step."""
    clock, y, point, k = integrator.clock[0], integrator.y, integrator.point, integrator.slopes
    h, stage, extrapolates = clock.length, clock.stage + 1, integrator.slow.counts[0].points > 0
    if stage > clock.stages + extrapolates:
        clock.stage, clock.speed = 0, _norm(integrator, k[LAST], 0.0, 1.0)
        return False
    clock.stage, clock.row, node = stage, LAST, 1.0
    clock.terms = FAST_TERMS if extrapolates else ALL_TERMS
    if stage > clock.stages:
        # Kept apart, since the estimates of error and stiffness need slopes of one equation.
        clock.terms, clock.row = SLOW_TERM, COMPLETE
    elif not h or clock.method == EULER:
        for g in range(in_groups(y).size):
            in_groups(point)[g] = in_groups(y)[g] + h * in_groups(k)[0, g] if h else in_groups(y)[g]
    elif clock.method == DORMAND_PRINCE:
        dormand_prince.fill_stage(y, k, stage, h, point)
        clock.row, node = stage, dormand_prince.NODES[stage]
    elif clock.method == CHEBYSHEV:
        weights = integrator.chebyshev_table[clock.stages, stage]
        chebyshev.fill_stage(y, k, k[LAST], weights, stage == 1, h, point)
        node = weights[chebyshev.NODE]
    clock.time = clock.t + node * h
    if clock.terms == FAST_TERMS:
        extrapolation.extrapolate(integrator.slow, node * h, integrator.slow.values)
    clock.evaluations += 1
    clock.slow_terms += clock.terms != FAST_TERMS
    return True


@helper
def _norm(integrator: Integrator, values: Array, of_y: float, floor: float) -> float:
    """Return the largest Σ|value| over floor·unit + of_y·Σ|y|, summing over blocks, or inf."""
    x, y, worst = in_groups(values), in_groups(integrator.y), repeat(0.0)
    length = x.size // integrator.blocks
    for g in range(length):
        summed = scale = repeat(0.0)
        for block in range(integrator.blocks):
            summed, scale = summed + abs(x[block * length + g]), scale + abs(y[block * length + g])
        if any_lane(~(summed < math.inf)):
            return math.inf
        worst = larger(worst, summed / (floor * in_groups(integrator.units)[g] + of_y * scale))
    return largest(worst)


@helper
def accepts(integrator: Integrator, tolerance: float, roughness: float, slack: float) -> bool:
    """Judge the step just attempted, whose error in y may be `tolerance`.

    `roughness` is the size of any jumps in f. Short steps cannot resolve those, and would chatter
    on them for ever. An extrapolated slow term may put f off by `slack`.
    """
    clock, control, k = integrator.clock[0], integrator.control, integrator.slopes
    h, last = clock.length, COMPLETE if clock.terms == SLOW_TERM else LAST
    clock.is_solved, clock.taken_by = False, clock.method
    if not h:
        clock.step = min(clock.step, control.first_step / max(clock.speed, control.rate))
        extrapolation.record(integrator.slow, h)
    elif clock.method == EULER:
        clock.step, clock.map_steps = h, clock.map_steps + 1
    elif not _control(integrator, tolerance, roughness, slack):
        if clock.step <= 10 * ROUNDING * clock.t:
            clock.status = DIVERGED  # a blow-up in finite time
        _plan(integrator)
        return False
    for g in range(in_groups(k).shape[1]):
        in_groups(integrator.end)[g] = in_groups(integrator.point)[g]
        in_groups(k)[LAST, g] = in_groups(k)[last, g]
    if clock.at_rest and h and control.longest_step == math.inf:
        clock.end = _limit(integrator)
    return True


@inline
def _control(integrator: Integrator, tolerance: float, roughness: float, slack: float) -> bool:
    clock, control = integrator.clock[0], integrator.control
    k, slow = integrator.slopes, integrator.slow
    h, method, extrapolated = clock.length, clock.method, slow.counts[0].points > 0
    relaxation = 1.0 / max(control.rate, clock.speed / control.fastest)
    jumps = roughness * (relaxation if extrapolated else max(h * control.slowest, relaxation))
    # A fast mode can come to sit on a jump, and cross it at every step. Then the solve crawls.
    magnified = min(max(_CRAWL * clock.t / h, 1.0), control.largest_jump)
    jumps, clock.chatter = magnified * jumps, clock.chatter + clock.stages * (magnified > 1.0)
    tolerance *= control.low_order_share if method == CHEBYSHEV else 1.0
    tolerance = max(tolerance, jumps, _rounding_of_a_step(integrator))
    if method == DORMAND_PRINCE:
        dormand_prince.fill_error(k, k[ERROR])
    elif method == CHEBYSHEV:
        chebyshev.fill_error(k, k[LAST], k[ERROR])
    # Chebyshev's estimate takes the last jump of the slow term for an error of the whole step.
    allowed = max(tolerance, h * clock.jump * (method == CHEBYSHEV and extrapolated))
    ratio = h * _norm(integrator, k[ERROR], 1.0, control.floor) / allowed
    planned = clock.step
    _choose_method(integrator, ratio if ratio < math.inf else math.inf)

    is_loose = slow.loosening > 1.0 and slow.counts[0].steps > _STEPS_OF_A_LONG_SOLVE
    loosening = slow.loosening if is_loose else 1.0
    if slow.shortening == extrapolation.ALWAYS:
        # No jump, however large, may make it crawl. But a step that outlasts the fast modes is held
        # back by the term's own stiffness, and more slack would only let it swing further.
        usual = min(clock.t / _STEPS_OF_A_LONG_SOLVE, loosening**2 / max(clock.radius, 1e-300))
        loosening = max(loosening, math.sqrt(usual / h))
    slack *= loosening
    miss = extrapolation.mean_miss(slow, h) if extrapolated else 0.0
    if not miss <= slow.overrun * max(tolerance / h, slack):
        if slow.shortening == extrapolation.ALWAYS:
            clock.step = min(clock.step, 0.5 * h)
        else:  # an extrapolated term can ring near a loss of stability, and a full step damps that
            clock.step, slow.counts[0].points = min(clock.step, h), 0
        return False
    if not ratio <= 1.0:
        return False
    # A plateau whose slope is at rounding level lets the step grow, and is not yet a steady state.
    is_growing = method == DORMAND_PRINCE and clock.step >= 2 * h
    is_still = clock.speed <= control.rate * min(4 * ROUNDING, _LEFT_AT_REST * control.slowest)
    clock.at_rest |= is_still and not is_growing
    if clock.end == integrator.breakpoints[clock.piece]:
        clock.step = planned  # this one was cut short
    extrapolation.record(slow, h)
    clock.jump = is_loose * miss / extrapolation.MEAN_MISS
    clock.rounding = 0.0  # a Jacobian magnifies rounding
    if clock.method != ROSENBROCK:
        clock.step = extrapolation.plan(slow, tolerance, slack, clock.step)
        clock.rounding = tolerance / (clock.step * max(slow.sensitivity[0], slow.sensitivity[-1]))
    return True


@inline
def _rounding_of_a_step(integrator: Integrator) -> float:
    """Return the error that rounding alone puts into the estimate. No step is held to less.

    Chebyshev's is made of slopes, in which the fastest mode magnifies the rounding of y.
    """
    clock, control = integrator.clock[0], integrator.control
    rate = max(control.rate * control.slowest, clock.radius * (clock.method == CHEBYSHEV))
    least = _ROUNDINGS_OF_ROSENBROCK if clock.method == ROSENBROCK else 1.0
    return ROUNDING * max(least, clock.length * rate)


@inline
def _choose_method(integrator: Integrator, ratio: float) -> None:
    """Set the next step and method, given the last error over the tolerance.

    `held_back` counts the steps that stability has limited. `patience` is how many more of them a
    climb waits for, and doubles whenever one has not paid. Jumps in f can hold steps back as well,
    and `chatter` counts the stages of those steps.
    """
    clock, stiffest = integrator.clock[0], integrator.control.stiffest
    h, method, is_accepted = clock.length, clock.method, ratio <= 1.0
    order = 5.0 if method == DORMAND_PRINCE else 3.0  # of the estimated error
    clock.step = h * max(0.2, min(5.0, 0.9 * max(ratio, 1e-10) ** (-1 / order)))
    unknowns = WIDTH * (in_groups(integrator.y).size // integrator.blocks)
    many_stages = min(_STAGES_OF_ROSENBROCK + 2 * unknowns, chebyshev.MOST_STAGES)

    if method == DORMAND_PRINCE:
        reach = dormand_prince.REACH
        if ratio < 1e6:  # beyond that, the stages are too far off to measure anything
            clock.radius = min(dormand_prince.stiffness(integrator.slopes), 2 * reach) / h
            clock.held_back += is_accepted and h * clock.radius > _BREAK_EVEN
        clock.step = min(clock.step, max(0.8 * h, reach / max(clock.radius, 1e-300)))
        if clock.held_back > clock.patience and stiffest > method:
            clock.method, clock.radius = CHEBYSHEV, _RADIUS_MARGIN * clock.radius
    elif method == CHEBYSHEV:
        clock.step = min(clock.step, chebyshev.REACH / clock.radius)
        clock.rejections += not is_accepted
        clock.unmeasured += clock.stages
        crawls = h < _CRAWL * clock.t and clock.stages >= many_stages / 4
        clock.held_back += is_accepted and (clock.stages >= many_stages or crawls)
        if clock.step * clock.radius < _BREAK_EVEN:
            clock.method, clock.patience = DORMAND_PRINCE, 2 * clock.patience + 2
        elif clock.held_back > _STEPS_BEFORE_ROSENBROCK + clock.patience and stiffest > method:
            clock.method = ROSENBROCK
        elif clock.rejections > _REJECTIONS_BORNE or clock.unmeasured > _STAGES_OF_A_RADIUS:
            clock.method, clock.patience = DORMAND_PRINCE, 0
            clock.step = min(clock.step, dormand_prince.REACH / clock.radius)
    elif clock.step < 2 * h and chebyshev.stage_count(clock.step * clock.radius) < many_stages / 2:
        clock.method, clock.patience = CHEBYSHEV, 2 * clock.patience + 2
    if clock.chatter > _STEPS_OF_A_LONG_SOLVE * many_stages and stiffest == ROSENBROCK:
        clock.method, clock.chatter = ROSENBROCK, 0
    if clock.method != method:
        clock.held_back = clock.rejections = clock.unmeasured = 0
        clock.patience = min(clock.patience, _MOST_PATIENCE)


@inline
def _limit(integrator: Integrator) -> float:
    return min(integrator.times[-1], integrator.breakpoints[integrator.clock[0].piece])


@helper
def _plan(integrator: Integrator) -> None:
    """Set the length, the end and the stages of the next attempt."""
    clock, control, limit = integrator.clock[0], integrator.control, _limit(integrator)
    if not clock.step > ROUNDING**2 * clock.t and clock.status == RUNNING:
        clock.status = DIVERGED  # a blow-up, in which even accepted steps no longer move t
    if clock.method == EULER and clock.map_steps >= control.map_steps:
        clock.method = DORMAND_PRINCE
    clock.length, clock.stages = min(clock.step, control.longest_step, limit - clock.t), 1
    clock.end = limit if clock.length == limit - clock.t else clock.t + clock.length
    if clock.method == EULER:  # its times are whole multiples, so that they compare exactly
        clock.length = control.map_step
        clock.end = min(limit, (math.floor(clock.t / clock.length + 0.5) + 1.0) * clock.length)
    elif clock.method == DORMAND_PRINCE:
        clock.stages = dormand_prince.STAGES
    elif clock.method == CHEBYSHEV:
        clock.stages = chebyshev.stage_count(clock.length * clock.radius)


@helper
def move_on(integrator: Integrator) -> None:
    """Make the end of an accepted step the start of the next."""
    clock, k = integrator.clock[0], in_groups(integrator.slopes)
    y, end, h = in_groups(integrator.y), in_groups(integrator.end), clock.length
    for g in range(k.shape[1]):
        k[CHORD, g] = (end[g] - y[g]) * (1.0 / h) if h else k[LAST, g]
        y[g], k[0, g] = end[g], k[LAST, g]
    clock.last_length = h
    clock.t, has_crossed = clock.end, clock.end >= integrator.breakpoints[clock.piece]
    clock.piece += has_crossed
    if clock.status == RUNNING and clock.t >= integrator.times[-1]:
        clock.status = COMPLETED
    _plan(integrator)
    if has_crossed:
        restart(integrator)


@inline
def restart(integrator: Integrator) -> None:
    """Have f evaluated afresh at y, after either has jumped."""
    clock = integrator.clock[0]
    clock.length, clock.end, clock.stages, clock.at_rest = 0.0, clock.t, 1, False
    integrator.slow.counts[0].points = 0
