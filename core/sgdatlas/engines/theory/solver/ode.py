"""One solve of the ODEs, or of the map of finite steps, in resumable slices."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sgdatlas.engines.events import DIVERGED, NOTHING, Event, Outcome
from sgdatlas.engines.theory.averages.base import USUAL, Resolution, sampling_error
from sgdatlas.engines.theory.averages.samples import LEAST_RISK
from sgdatlas.engines.theory.equations.layout import Layout, fill_whole_state, unknowns_of
from sgdatlas.engines.theory.equations.rates import Equations, as_map, terms_of
from sgdatlas.engines.theory.equations.step_size import fastest_rate, step_time, theory_for
from sgdatlas.engines.theory.solver import pool, settling, steps
from sgdatlas.engines.theory.solver.accuracy import (
    DEFAULT_RTOL,
    accuracy_for,
    slow_term_for,
    tolerance,
)
from sgdatlas.engines.theory.solver.costs import risk_seconds
from sgdatlas.engines.theory.trail import Trail, longest_norm, new_trail, note, unit_rate
from sgdatlas.model.optimizers.base import Terms
from sgdatlas.model.parts import clusters_of, parts_of
from sgdatlas.model.refusals import refuse
from sgdatlas.model.setup import Setup, blocks_of, classifies, schedule_of, student_of
from sgdatlas.numerics.jit import Array, compact_kernel, helper, inline
from sgdatlas.numerics.ode import rosenbrock
from sgdatlas.numerics.ode.integrator import (
    CHEBYSHEV,
    ROSENBROCK,
    RUNNING,
    Control,
    Integrator,
    new_integrator,
)
from sgdatlas.numerics.ode.output import next_record
from sgdatlas.numerics.ode.stepping import accepts, is_running, move_on
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.slices import KERNEL_NANOSECONDS, Task

MAX_WIDTH = 256  # the noise term costs p⁴

_NEGLIGIBLE_GAMMA = 1e-29  # the lowest allowed γ means gradient flow, which is far cheaper
_STEPS_OF_A_TYPED_SCHEDULE = 100  # at least, so that none of its features is stepped over
_EVALUATIONS_OF_A_LONG_SOLVE = 1000  # most end sooner, and never have to ask `is_in_vain`
_LOST_SPEED = 1e-7  # the root of a rounding error, which is what the rates feel at a kink
_RAREST_JUMP = 200.0  # over a usual one: that of a sample point far out in the tails
_ONE_POINT = 1 / USUAL.points  # the least share of wrong signs that the points resolve
_NO_TRAIL = new_trail(0, 0, wanted=False)


def check_width(p: int) -> None:
    if p > MAX_WIDTH:
        raise refuse("p", p, f"at most {MAX_WIDTH} for the ODEs, whose cost grows as p⁴")


@by_reference
class _Run(NamedTuple):
    watch: steps.Watch
    settling: settling.Settling
    rtol: float
    lateness: float
    slack: float
    is_angle: bool  # the risk is a teacher's wrong signs, θ/π for the angle θ to it
    risks: Array  # [time]
    states: Array  # [time, entry of a whole state], or empty
    trail: Trail
    recording: Array  # [the records that this slice may still take, 1 if it ended among a step's]


def solve(
    setup: Setup,
    first: Array,
    times: Array,
    outcome: Outcome,
    event: Event = NOTHING,
    *,
    since: float = 0.0,
    rtol: float = DEFAULT_RTOL,
    target: float = -math.inf,
    resolution: Resolution = USUAL,
    method: str = "ode",
    give_up_after: float = math.inf,
    trail: Trail = _NO_TRAIL,
    forgets: bool = False,
    is_in_vain: Callable[[], bool] = lambda: False,
) -> Task:
    """Integrate from the whole state `first` at the time `since`, and record at each of `times`.

    The steps ignore all but the last of them. The time at which the risk reaches `target` is
    noted. `method` is "ode", "steps" or "auto". From `give_up_after` on, a run may be ended once
    its risk is too far from that of `event` to get there. Every accepted step is noted in `trail`.
    A long solve asks now and then whether it `is_in_vain`, and if so is left running.
    If it `forgets`, the optimizer's state follows the weights at once.
    """
    h = step_time(setup) * (theory_for(setup, method) == "steps")
    # A state of the optimizer that relaxes at the rate κ makes the weights lag by 1/κ.
    rate, accuracy = fastest_rate(setup), accuracy_for(rtol)
    if parts_of(setup).optimizer.is_normalised:  # its speed ignores the size of σ′
        rate = max(rate, math.sqrt(setup.batch * blocks_of(setup).largest))
    terms = terms_of(setup, h, 0.0 if forgets else 2 * rate / min(rtol, accuracy.longest_lag))
    with pool.borrowed(setup, resolution, terms) as (equations, null_risk, nanoseconds):
        if h:
            equations, since, times = as_map(equations, setup), _whole(since, h), _whole(times, h)
        if setup.gamma < _NEGLIGIBLE_GAMMA and not equations.parts.drift_needs_noise:
            equations = equations._replace(parts=equations.parts.with_optimizer(gamma=0.0))
        work = equations.work
        slow, slack = slow_term_for(equations.parts, equations.averages, rtol)
        y = unknowns_of(work.layout, work.eigenvalues.size, first)
        control = _control(setup, equations, event, rtol, times[-1])
        units = _units(work.layout, terms.rate / rate) if terms.kept_rows else None
        breaks = steps.breakpoints(setup, times[-1], h)
        integrator = new_integrator(y, since, times, control, 2, slow, units, breaks)
        watch = steps.new_watch(setup, equations.parts, event, target, null_risk)
        settled = _settling(equations, terms, control, rtol, give_up_after, event)
        records = outcome.risks, outcome.states, trail, np.zeros(2, np.int64)
        is_angle = classifies(setup) and not clusters_of(setup)
        run = _Run(watch, settled, rtol, accuracy.lateness, slack, is_angle, *records)
        clock, slopes = integrator.clock[0], partial(_slopes, setup, equations, integrator, watch)
        budget = math.ceil(
            KERNEL_NANOSECONDS / nanoseconds * (slow.shortening if slow.most_points else 1)
        )
        most_records = math.ceil(1e-9 * KERNEL_NANOSECONDS / risk_seconds(setup))
        asked_at = _EVALUATIONS_OF_A_LONG_SOLVE
        while True:
            run.recording[0] = most_records
            clock["pause"] = min(clock["evaluations"] + budget, asked_at)
            _advance(equations, integrator, run)
            steps.check_within(breaks, clock["t"])
            if run.recording[1]:
                yield float(clock["t"] / times[-1])
                continue
            if clock["status"] != RUNNING:
                break
            if clock["evaluations"] >= asked_at:  # by the count, so that slices change nothing
                if is_in_vain():
                    break
                asked_at = 2 * clock["evaluations"]
            yield float(clock["t"] / times[-1])
            if clock["method"] == ROSENBROCK and clock["length"]:
                # Sampled averages bend where the overlaps cease to be possible, about a risk away.
                room = math.inf if equations.parts.has_closed_form else clock["size"] / 10
                rosenbrock.attempt(integrator, work.layout.unknowns, slopes, room)
    outcome.status, outcome.end_time = steps.STATUSES[clock["status"]], float(clock["t"])
    if outcome.status == DIVERGED:
        outcome.risks[clock["recorded"] :] = math.inf
    _, outcome.event_time, outcome.target_time = integrator.moments.tolist()
    outcome.least_risk = float(clock["least_size"])
    outcome.evaluations, outcome.noise_terms = int(clock["evaluations"]), int(clock["slow_terms"])


def _whole(times: Any, h: float) -> Any:
    """Round to whole steps, as SGD does."""
    return np.floor(times / h + 0.500001) * h


def _units(layout: Layout, haste: float) -> Array:
    """An optimizer's row that relaxes `haste` times faster moves the weights that much less."""
    kept = (layout.rows >= layout.r + layout.p) * 1.0 + (layout.columns >= layout.r + layout.p)
    return np.append(np.ones(layout.scalars), max(haste, 1.0) ** kept)


def _control(
    setup: Setup, equations: Equations, event: Event, rtol: float, horizon: float
) -> Control:
    optimizer, averages, h = equations.parts.optimizer, equations.averages, equations.step
    accuracy, blocks = accuracy_for(rtol), blocks_of(setup)
    # A drift that jumps has no Jacobian.
    is_smooth, unknowns = not averages.drift_jump, equations.work.layout.unknowns
    can_be_implicit = is_smooth and rosenbrock.can_solve(blocks.sizes.size, unknowns)
    # Errors as large as the rarest jumps of a drift would part like units, and end a plateau.
    largest_jump = min(blocks.largest, _RAREST_JUMP) if is_smooth and averages.noise_jump else 1.0
    # A table needs no more stops than its corners, but a finite step says that γ may yet change.
    longest_step = horizon if optimizer.schedule_points.size else math.inf
    if optimizer.schedule_code.size:
        longest_step = horizon / _STEPS_OF_A_TYPED_SCHEDULE
    return Control(
        rate=student_of(setup).slope_power,
        slowest=blocks.smallest,
        fastest=blocks.largest,
        first_step=accuracy.first_step,
        longest_step=longest_step,
        bisections=accuracy.bisections,
        stopping=int(event.stops),
        low_order_share=accuracy.low_order_share,
        largest_jump=largest_jump,
        stiffest=ROSENBROCK if can_be_implicit else CHEBYSHEV,
        map_step=h,
        map_steps=accuracy.map_steps,
    )


def _settling(
    equations: Equations,
    terms: Terms,
    control: Control,
    rtol: float,
    give_up_after: float,
    event: Event,
) -> settling.Settling:
    """Only sampled rates need to be brought to rest, and only while γ stays as it is."""
    parts, slowest = equations.parts, control.slowest * control.rate
    may_rest = not (parts.has_closed_form or parts.optimizer.schedule.exponent)
    looseness, slowest = may_rest * accuracy_for(rtol).looseness, min(slowest, terms.rate)
    jumps = equations.averages.drift_jump > 0
    return settling.new_settling(
        parts.network, slowest, looseness, jumps, give_up_after, event.risk
    )


def _slopes(
    setup: Setup,
    equations: Equations,
    integrator: Integrator,
    watch: steps.Watch,
    t: float,
    states: Array,
    sums: Array,
) -> Array:
    age = steps.within_piece(integrator.breakpoints, integrator.clock[0]["piece"], t)
    multiple = schedule_of(setup).multiple(age * watch.ages_per_time)
    return equations.slopes(float(multiple), states, sums)[1]


@compact_kernel
def _advance(equations: Equations, integrator: Integrator, run: _Run) -> None:
    """Take steps until the run ends or the driver pauses."""
    parts, work, averages = equations.parts, equations.work, equations.averages
    clock, rate, noise = integrator.clock[0], integrator.control.rate, parts.data.noise
    if run.recording[1] and not _finish_step(equations, integrator, run):
        return
    while is_running(integrator):
        multiple, roughness = steps.attempt(equations, run.watch, integrator)
        risk = averages.errors[0]
        least, most = min(risk, clock.size), max(risk, clock.size)
        if run.is_angle:  # what is linear in the overlaps is 1 − cos θ
            least = (math.pi * max(least, _ONE_POINT)) ** 2 / 2
        # In an implicit step the quick modes have relaxed, and the rest move on the scale of t.
        lateness = 1.0 if clock.method == ROSENBROCK else run.lateness
        allowed = tolerance(run.rtol, lateness, clock.t * rate, least / rate, clock.speed / rate)
        slack = run.slack * sampling_error(averages, parts, integrator.slow.sensitivity)
        is_lost = not noise and most < averages.least_risk * run.watch.null_risk
        clock.at_rest |= is_lost and clock.speed <= _LOST_SPEED * rate and clock.length > 0.0
        # Normalised steps reach zero risk at full speed, and their floor may lie below rounding.
        is_lost = max(most, noise) < LEAST_RISK * run.watch.null_risk and clock.length > 0.0
        clock.at_rest |= is_lost and parts.optimizer.is_normalised
        if not accepts(integrator, allowed, roughness, slack):
            continue
        if run.is_angle and roughness and clock.length > 0.0:
            # Jumps hide a step's error from its estimate. It is about (h/t)², and must not swamp θ.
            clock.step = min(clock.step, (clock.end + 1.0 / rate) * math.sqrt(least))
        if run.trail.t.size:
            note(run.trail, parts.network, clock.end, work.state, _gauges(equations, multiple))
        if clock.end >= run.settling.last[0].due and clock.length > 0.0:
            settling.look(run.settling, parts.network, work.state, risk, integrator)
        steps.find_events(equations, run.watch, integrator)
        if not _finish_step(equations, integrator, run):
            return


@helper
def _finish_step(equations: Equations, integrator: Integrator, run: _Run) -> bool:
    """Record at the times that the step has passed, and move on, unless the slice ends first."""
    work = equations.work
    while run.recording[0] and next_record(integrator):
        n = integrator.clock[0].recorded - 1
        run.risks[n] = steps.risk_at_point(equations, integrator)
        if run.states.size:
            point, blocks = integrator.point, integrator.blocks
            fill_whole_state(work.layout, work.state, point, blocks, run.states[n])
        run.recording[0] -= 1
    run.recording[1] = run.recording[0] == 0
    if not run.recording[1]:
        move_on(integrator)
    return not run.recording[1]


@inline
def _gauges(equations: Equations, multiple: float) -> tuple[float, float]:
    """Return the rate and the variance of `Trail`, at the state that was last evaluated."""
    network, optimizer, work = equations.parts.network, equations.parts.optimizer, equations.work
    longest, steepest, quickest, noisiest = longest_norm(network, work.state), 0.0, 0.0, 0.0
    for b in range(work.eigenvalues.size):
        steepest = max(steepest, work.drift_weights[b * work.layout.size])
    for i in range(network.p):
        own = unit_rate(network, work.state, longest, i, equations.averages.G[i, network.r :])
        gain = work.response.gains[i]
        quickest = max(quickest, steepest * gain * own + abs(work.decays[i]))
        noisiest = max(noisiest, gain * gain * equations.averages.V[i, i])
    temperature = multiple * optimizer.gamma / (network.p * optimizer.batch)
    return multiple * quickest, multiple * temperature * noisiest
