"""One solve of the ODEs: adaptive steps, dense output and events, in resumable slices."""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.model.settings import refuse
from sgdatlas.model.setup import Setup, student_of
from sgdatlas.model.starts import Start
from sgdatlas.numerics import dormand_prince as stepper
from sgdatlas.numerics.jit import Array, helper, kernel
from sgdatlas.numerics.slices import Task
from sgdatlas.online.equations import Workspace, fill_rates, new_workspace
from sgdatlas.online.events import (
    BLOW_UP,
    COMPLETED,
    DIVERGED,
    ESCAPED,
    NOTHING,
    OVERLAP,
    RISK,
    RUNNING,
    Event,
    Outcome,
    every_teacher_found,
    has_diverged,
)
from sgdatlas.online.moments import Fields, risk_of
from sgdatlas.online.network import POLYNOMIAL, Network, Rule, network_of, rule_of, state_of

MAX_WIDTH = 256
DEFAULT_RTOL = 1e-4

# The error of one step, as a share of the error allowed in the whole curve.
_STEP_SHARE = 3e-2
_SLOW_PASSAGE = 3.0
_ROUNDING = 1e-15
_BISECTIONS = 45
_TERMS_PER_SLICE = 3e6
_DIVERGENCE = Event(BLOW_UP)

_CLOCK = np.dtype(
    [
        ("t", float),
        ("step", float),
        ("risk", float),
        ("event_time", float),
        ("recorded", np.int64),
        ("status", np.int64),
    ]
)


class _Solver(NamedTuple):
    clock: Array
    state: Array
    trial: Array
    between: Array
    slopes: Array
    step_tolerance: float
    rate_scale: float  # how fast things move, and how much risk a unit of overlap is worth


def check_width(p: int) -> None:
    if p > MAX_WIDTH:
        raise refuse("p", p, f"at most {MAX_WIDTH} for the ODEs, whose cost grows as p⁴")


def solve(
    setup: Setup,
    start: Start,
    times: Array,
    outcome: Outcome,
    event: Event = NOTHING,
    *,
    rtol: float = DEFAULT_RTOL,
    gradient_flow: bool = False,
) -> Task:
    """Integrate to the last of `times`, recording at each. The steps ignore the others."""
    network, rule = network_of(setup), rule_of(setup)
    if gradient_flow:
        rule = rule._replace(gamma=0.0)
    work, state = new_workspace(network), state_of(start)
    clock = np.zeros(1, _CLOCK)
    clock["event_time"] = math.inf
    slopes, rate_scale = np.zeros((stepper.STAGES, state.size)), student_of(setup).slope_power
    solver = _Solver(
        clock, state, state.copy(), state.copy(), slopes, _STEP_SHARE * rtol, rate_scale
    )
    steps = math.ceil(_TERMS_PER_SLICE / (stepper.STAGES * _terms(network, rule)))
    while True:
        _advance(network, rule, work, solver, event, times, outcome.risks, outcome.states, steps)
        t, _, _, event_time, recorded, status = clock[0].item()
        if status != RUNNING:
            break
        yield t / times[-1]
    if status == DIVERGED:
        outcome.risks[recorded:] = math.inf
    outcome.event_time, outcome.end_time, outcome.status = event_time, t, status


def _terms(network: Network, rule: Rule) -> float:
    """Estimate the cost of one right-hand side, in about a nanosecond each."""
    units = len(network.kinds)
    polynomial = network.kinds[-1] == POLYNOMIAL
    per_pair = max(1.0, network.degrees[-1] ** 3 / 12) if polynomial else 1.0
    return 200 + units**2 * (20 + (per_pair * network.p**2 / 4 if rule.gamma else network.p / 4))


@kernel
def _advance(
    network: Network,
    rule: Rule,
    work: Workspace,
    solver: _Solver,
    event: Event,
    times: Array,
    risks: Array,
    states: Array,
    steps: int,
) -> None:
    clock, state, trial, slopes = solver.clock[0], solver.state, solver.trial, solver.slopes
    horizon = times[-1]
    for _ in range(steps):
        t = clock["t"]
        starting = clock["step"] == 0.0
        step = min(clock["step"], horizon - t)
        # The first pass is a step of zero length, which only evaluates the start.
        risk = 0.0
        for stage in range(stepper.STAGES - 1 if starting else 1, stepper.STAGES):
            stepper.stage_state(state, slopes, stage, step, trial)
            risk = fill_rates(network, rule, trial, work, slopes[stage])
        speed = _largest(slopes[-1])

        if starting:
            clock["step"] = 1e-3 / max(speed, solver.rate_scale)
        else:
            # A small risk needs small absolute errors, since it is linear in the overlaps.
            # So does a slow passage, where an error shifts the time of all that follows.
            size = min(risk, clock["risk"], _SLOW_PASSAGE * speed) / solver.rate_scale
            tolerance = max(_ROUNDING, solver.step_tolerance * min(size, 1.0))
            error_ratio = stepper.local_error(state, slopes, step) / tolerance
            if not error_ratio < math.inf:
                error_ratio = math.inf
            clock["step"] = step * stepper.step_factor(slopes, error_ratio)
            if error_ratio > 1.0:
                if clock["step"] <= max(1e-14 * t, 1e-300):
                    clock["status"] = DIVERGED  # a blow-up in finite time
                    return
                continue

        end = horizon if step == horizon - t else t + step
        if has_diverged(network, trial) or not math.isfinite(risk):
            clock["status"] = DIVERGED
            end = t + step * _first_moment(network, work.fields, solver, step, _DIVERGENCE)
        elif clock["event_time"] == math.inf and _holds(network, work.fields, trial, event):
            clock["event_time"] = t + step * _first_moment(
                network, work.fields, solver, step, event
            )
            if event.stops:
                clock["status"], end = ESCAPED, clock["event_time"]
        # Steady means rates at rounding level. A plateau that flat lets the step grow instead.
        steady = speed <= 4 * _ROUNDING * solver.rate_scale and clock["step"] < 2 * step
        if clock["status"] == RUNNING and (steady or end == horizon):
            clock["status"], end = COMPLETED, horizon

        while clock["recorded"] < times.size and times[clock["recorded"]] <= end:
            n = clock["recorded"]
            fraction = min(1.0, (times[n] - t) / step) if step else 0.0
            stepper.interpolate(state, trial, slopes, step, fraction, solver.between)
            risks[n] = risk_of(network, solver.between, work.fields)
            for m in range(states.shape[1]):
                states[n, m] = solver.between[m]
            clock["recorded"] += 1
        for m in range(state.size):
            state[m], slopes[0, m] = trial[m], slopes[-1, m]
        clock["t"], clock["risk"] = end, risk
        if clock["status"] != RUNNING:
            return


@helper
def _largest(values: Array) -> float:
    largest = 0.0
    for value in values:
        largest = max(largest, abs(value))
    return largest


@helper
def _holds(network: Network, fields: Fields, state: Array, event: Event) -> bool:
    if event.kind == OVERLAP:
        return every_teacher_found(network, state, event.level)
    if event.kind == RISK:
        return risk_of(network, state, fields) <= event.level
    return event.kind == BLOW_UP and has_diverged(network, state)


@helper
def _first_moment(
    network: Network, fields: Fields, solver: _Solver, step: float, event: Event
) -> float:
    """Return the fraction of the last step at which `event` came to hold."""
    before, after = 0.0, 1.0
    for _ in range(_BISECTIONS):
        middle = 0.5 * (before + after)
        stepper.interpolate(solver.state, solver.trial, solver.slopes, step, middle, solver.between)
        if _holds(network, fields, solver.between, event):
            after = middle
        else:
            before = middle
    return after
