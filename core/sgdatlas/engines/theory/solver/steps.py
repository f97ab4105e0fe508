"""The equations' answers to the driver, within one step. The ODEs and the diffusion share them."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from sgdatlas.engines.events import (
    COMPLETED,
    DIVERGED,
    ESCAPED,
    RUNNING,
    Event,
    divergence_level,
    holds,
    new_scratch,
)
from sgdatlas.engines.theory.averages.base import fill_sensitivity, roughness
from sgdatlas.engines.theory.equations.layout import fill_state, fill_sums
from sgdatlas.engines.theory.equations.rates import Equations, factors_on_averages, fill_rates
from sgdatlas.model.optimizers.base import multiple
from sgdatlas.model.optimizers.schedule import MOST_CORNERS
from sgdatlas.model.parts import Parts, new_registers
from sgdatlas.model.setup import Setup, samples_per_time, schedule_of, time_of_budget
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.ode.integrator import Integrator
from sgdatlas.numerics.ode.output import next_probe
from sgdatlas.numerics.ode.stepping import next_stage, slope_of
from sgdatlas.numerics.references import by_reference

STATUSES = RUNNING, COMPLETED, ESCAPED, DIVERGED  # of a run, by those of the driver
_EVENT = 1  # its place among the driver's moments. The target comes next
_NO_REGISTERS = np.zeros((0, 0, 0, 0))
_MARGIN = 1e-12  # of a breakpoint's time: above its rounding, and below any tolerance
_MOST_ROUNDING = 1e-3  # of the noise term, however little the solver minds


@by_reference
class Watch(NamedTuple):
    """What a run is held against."""

    event: Event
    scratch: Array
    target: float  # a risk
    null_risk: float
    ages_per_time: float  # n/d in one unit of t
    registers: Array  # for a typed schedule


def new_watch(setup: Setup, parts: Parts, event: Event, target: float, null_risk: float) -> Watch:
    scratch, ages_per_time = new_scratch(parts.network, event), samples_per_time(setup) / setup.d
    registers = new_registers(parts, 1) if parts.optimizer.schedule_code.size else _NO_REGISTERS
    return Watch(event, scratch, target, null_risk, ages_per_time, registers)


def breakpoints(setup: Setup, horizon: float, h: float = 0.0) -> Array:
    """Return when the schedule jumps or bends. In a map of steps h, that is at the next step."""
    schedule, age = schedule_of(setup), time_of_budget(setup, 1.0)
    schedule.check(horizon / age)
    times = age * schedule.corners(horizon / age)
    return np.ceil(times / h - 1e-9) * h if h else times


def check_within(breaks: Array, t: float) -> None:
    if breaks.size >= MOST_CORNERS and t > breaks[-1]:
        raise ValueError(
            f"schedule jumps or bends over {MOST_CORNERS:,} times in this run, which is too often "
            "for the theory: ask for a shorter run, or simulate"
        )


@helper
def multiple_at(parts: Parts, watch: Watch, integrator: Integrator, t: float) -> float:
    """Return the multiple of γ at a time within the step in hand."""
    piece, d = integrator.clock[0].piece, parts.data.d
    age = within_piece(integrator.breakpoints, piece, t) * watch.ages_per_time
    return multiple(parts.optimizer, age, piece > 1, d, watch.registers)


@register_jitable(forceinline=True)
def within_piece(breaks: Array, piece: int, t: float) -> float:
    """Keep t off the ends of its piece, where rounding could put it beyond a jump."""
    return min(max(t, breaks[piece - 1] * (1 + _MARGIN)), breaks[piece] * (1 - _MARGIN))


@inline
def attempt(equations: Equations, watch: Watch, integrator: Integrator) -> tuple[float, float]:
    """Evaluate the stages of a step. Return, at its end, the multiple of γ and the rates' jumps."""
    parts, work, clock, now = equations.parts, equations.work, integrator.clock[0], 1.0
    rounding, point = min(_MOST_ROUNDING, clock.rounding), integrator.point
    while next_stage(integrator):
        now = multiple_at(parts, watch, integrator, clock.time)
        fill_sums(point, work.sums)
        fill_rates(equations, now, clock.terms, rounding, work.sums, point, slope_of(integrator))
    temperature = parts.optimizer.gamma / (parts.network.p * parts.optimizer.batch)
    gain, of_drift, of_noise = factors_on_averages(equations, now, clock.speed)
    factors, sensitivity = (of_drift, of_noise, clock.speed), integrator.slow.sensitivity
    fill_sensitivity(equations.averages, parts, work.state, factors, sensitivity)
    return now, gain * roughness(equations.averages, parts.network, work.state, gain * temperature)


@helper
def risk_at_point(equations: Equations, integrator: Integrator) -> float:
    """This leaves the point's state in `equations`."""
    work = equations.work
    fill_sums(integrator.point, work.sums)
    fill_state(work.layout, work.sums, work.state)
    return equations.meter.risk(equations.parts.network, work.state)


@inline
def find_events(equations: Equations, watch: Watch, integrator: Integrator) -> None:
    """Look for the event, the target and a divergence in the step just accepted."""
    parts, clock, risk = equations.parts, integrator.clock[0], equations.averages.errors[0]
    if not clock.ceiling:
        clock.ceiling = divergence_level(risk, watch.null_risk, parts.data.noise)
    while True:
        is_awaited = not clock.happened >> _EVENT & 1
        state = equations.work.state
        has_come = is_awaited and holds(parts.network, state, risk, watch.event, watch.scratch)
        if not next_probe(integrator, risk, has_come + 2 * (risk <= watch.target)):
            return
        risk = risk_at_point(equations, integrator)
