"""One solve of the ODEs: adaptive steps, dense output and events, in resumable slices."""

import math

import numpy as np

from sgdatlas.engines.events import (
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
    divergence_level,
    holds,
    new_scratch,
)
from sgdatlas.engines.theory.equations.rates import USUAL, Resolution
from sgdatlas.engines.theory.equations.step_size import fastest_rate, kappa, step_time, theory_for
from sgdatlas.engines.theory.equations.workspace import (
    RISK_ORDER,
    Estimator,
    General,
    Workspace,
    risk_of,
    teacher_risk,
)
from sgdatlas.engines.theory.solver import finite_steps, implicit, settling
from sgdatlas.engines.theory.solver.costs import (
    DEFAULT_RTOL,
    LOOSEST_FINE_RTOL,
    PROBE_RTOL,
)
from sgdatlas.engines.theory.solver.forecast import new_forecast
from sgdatlas.engines.theory.solver.pool import CostedEquations, borrowed_equations
from sgdatlas.engines.theory.solver.stepping import (
    CLOCK,
    FINE,
    PROBING,
    ROUGH,
    ROUNDING,
    Solver,
    attempt,
    judge,
)
from sgdatlas.engines.theory.trail import Trail, new_trail, note
from sgdatlas.model.network.layers import Network
from sgdatlas.model.network.state import row_of, state_size
from sgdatlas.model.parts import Parts
from sgdatlas.model.refusals import refuse
from sgdatlas.model.setup import Setup, blocks_of, time_of_budget
from sgdatlas.numerics import runge_kutta as rk
from sgdatlas.numerics.jit import Array, compact_kernel, helper
from sgdatlas.numerics.slices import Task
from sgdatlas.numerics.tableaux import DORMAND_PRINCE

MAX_WIDTH = 256

# The error of one step, as a share of the error allowed in the whole curve.
_STEP_SHARE = 3e-2
_ROUGH_POINTS = 0.2  # what the error estimate sees of one sample point's weight
_NEGLIGIBLE_GAMMA = 1e-29  # the lowest allowed γ means gradient flow, which is far cheaper
_REVIEW_EVERY = 3000  # evaluations, after which the implicit method is considered
# At a kink, rates feel the root of a rounding error. Below this share of ½E[f*²] they are noise.
_LEAST_SAMPLED_RISK = 1e-12
_NANOSECONDS_PER_SLICE = 5e6
_STEPS_OF_A_TYPED_SCHEDULE = 100
# After so many, what still moves is slow beside a step, and the map is solved as a flow.
_SINGLE_STEPS, _ROUGH_SINGLE_STEPS = 20_000, 2000
_ROUGH_LAG = 5e-4


def check_width(p: int) -> None:
    if p > MAX_WIDTH:
        raise refuse("p", p, f"at most {MAX_WIDTH} for the ODEs, whose cost grows as p⁴")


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
    hope_until: float = math.inf,
    trail: Trail | None = None,
) -> Task:
    """Integrate from the state `first` at the time `since` to the last of `times`, and record at
    each. The steps ignore the others. The time at which the risk reaches `target` is noted.

    `method` is "ode", "steps" or "auto". After `hope_until`, a run may be ended once the risk is
    too far from that of `event` to get there. Every accepted step is noted in `trail`.
    """
    step = step_time(setup) * (theory_for(setup, method) == "steps")
    # Momentum makes the weights lag by 1/κ. Where that is within the tolerance, it is left out.
    if setup.momentum and fastest_rate(setup) < min(rtol, _ROUGH_LAG) * kappa(setup) / 2:
        setup = setup.replace(momentum=0.0)
    with borrowed_equations(setup, resolution, step) as equations:
        if setup.gamma < _NEGLIGIBLE_GAMMA:
            equations.parts = equations.parts.with_optimizer(gamma=0.0)
        trail = trail or new_trail(setup.p, setup.r, wanted=False)
        solver = _new_solver(equations, first, event, rtol, target, times[-1], trail)
        clock, horizon = solver.clock[0], times[-1]
        clock["t"] = since
        problem = equations.network, equations.parts, equations.work, equations.estimator
        cost = equations.nanoseconds
        budget = math.ceil(_NANOSECONDS_PER_SLICE / cost * (1 if step else solver.forecast.saving))
        if step:
            count = _SINGLE_STEPS if solver.care == FINE else _ROUGH_SINGLE_STEPS
            yield from finite_steps.take(equations, solver, event, times, outcome, count, budget)
        review, reviewed_at = int(clock["evaluations"]) + _REVIEW_EVERY, float(clock["t"])
        is_steady = (
            solver.longest_step == math.inf and not equations.parts.optimizer.schedule.exponent
        )
        may_rest, snapshots = is_steady and not equations.is_exact, []
        slowest = blocks_of(setup).eigenvalues.min() * equations.slope_power
        settled = settling.RELAXATION_TIMES / min(slowest, kappa(setup))
        first_look = settled if may_rest else max(settled, hope_until)
        clock["next_look"] = max(first_look, math.nextafter(clock["t"], math.inf))
        while clock["status"] == RUNNING:
            pause = min(int(clock["evaluations"]) + budget, review)
            _advance(*problem, solver, event, times, outcome.risks, outcome.states, pause)
            if clock["status"] != RUNNING:
                break
            yield float(clock["t"] / horizon)
            if (t := float(clock["t"])) >= clock["next_look"]:
                p, r, clock["next_look"] = setup.p, setup.r, settling.AGEING * t
                state, count = solver.state[: state_size(p, r)].copy(), int(clock["evaluations"])
                snapshots.append(settling.Snapshot(t, float(clock["risk"]), state, count))
                if t >= 2 * hope_until and settling.will_miss(snapshots, p, r, event.risk, horizon):
                    clock["status"] = COMPLETED
                elif may_rest:
                    looseness = 1 if solver.care == FINE else 5
                    clock["at_rest"] = settling.is_at_rest(snapshots, p, r, looseness)
            elif clock["evaluations"] >= review:
                pace = max(clock["t"] - reviewed_at, 1e-300) / _REVIEW_EVERY
                if implicit.is_worthwhile(equations, solver, (horizon - clock["t"]) / pace, cost):
                    yield from implicit.take_over(equations, solver, event, times, outcome)
                    break
                review, reviewed_at = review + _REVIEW_EVERY, float(clock["t"])
    if clock["status"] == DIVERGED:
        outcome.risks[clock["recorded"] :] = math.inf
    outcome.event_time, outcome.end_time = float(clock["event_time"]), float(clock["t"])
    outcome.target_time, outcome.least_risk = (
        float(clock["target_time"]),
        float(clock["least_risk"]),
    )
    outcome.evaluations, outcome.noise_terms = int(clock["evaluations"]), int(clock["noise_terms"])
    outcome.status = int(clock["status"])


def _new_solver(
    equations: CostedEquations,
    first: Array,
    event: Event,
    rtol: float,
    target: float,
    horizon: float,
    trail: Trail,
) -> Solver:
    setup, general, first = equations.setup, equations.general, equations.whole_state(first)
    clock, rows = np.zeros(1, CLOCK), equations.rows
    clock["event_time"] = clock["target_time"] = clock["least_risk"] = math.inf
    rows[0, : first.size] = first
    saving = equations.savings[rtol > LOOSEST_FINE_RTOL] if equations.parts.optimizer.gamma else 1.0
    clock["null_risk"] = equations.null_risk
    is_typed = general is not None and general.schedule_code.size
    return Solver(
        clock,
        state=rows[0],
        trial=rows[1],
        between=rows[2],
        slopes=rows[3:-1],
        true_slope=rows[-1],
        event_scratch=new_scratch(equations.network, event),
        forecast=new_forecast(equations.forecast_room, saving, setup, rtol, equations.is_exact),
        trail=trail,
        step_tolerance=_STEP_SHARE * rtol,
        rate_scale=equations.slope_power,
        care=FINE if rtol <= LOOSEST_FINE_RTOL else ROUGH if rtol < PROBE_RTOL else PROBING,
        target=target,
        onset=time_of_budget(setup, equations.parts.optimizer.schedule.onset),
        longest_step=horizon / _STEPS_OF_A_TYPED_SCHEDULE if is_typed else math.inf,
    )


@compact_kernel
def _advance(
    network: Network,
    parts: Parts,
    work: Workspace,
    estimator: Estimator | None,
    solver: Solver,
    event: Event,
    times: Array,
    risks: Array,
    states: Array,
    pause: int,
) -> None:
    """Step up to evaluation number `pause`. `risks[n]` and `states[n]` are at `times[n]`."""
    clock, state, trial, slopes = solver.clock[0], solver.state, solver.trial, solver.slopes
    horizon = times[-1]
    while clock["status"] == RUNNING and clock["evaluations"] < pause:
        if clock["t"] >= clock["next_look"]:
            return
        t, method = clock["t"], clock["method"]
        drop_ahead = parts.optimizer.schedule.factor != 1.0 and t < solver.onset < horizon
        limit = solver.onset if drop_ahead else horizon
        step = min(clock["step"], limit - t, solver.longest_step)
        risk = attempt(network, parts, work, estimator, solver, step, method)
        roughness = 0.0
        if estimator is not None:
            roughness = _roughness(network, parts, work, estimator, estimator.general, state)
        if not judge(
            solver, work, step, risk, roughness, parts.data.noise * (parts.loss.feedback == 1.0)
        ):
            if clock["step"] <= max(1e-14 * t, 1e-300):
                clock["status"] = DIVERGED  # a blow-up in finite time
            continue

        end = limit if step == limit - t else t + step
        note(solver.trail, network, end, trial, work.gauges)
        if not clock["ceiling"]:
            clock["null_risk"] += teacher_risk(network, work.fields)
            clock["ceiling"] = divergence_level(risk, clock["null_risk"], parts.data.noise)
        if risk <= solver.target < clock["least_risk"]:
            reached = Event(RISK, 0.0, solver.target, False, event.directions)
            fraction = _first_moment(network, work, estimator, solver, step, method, reached)
            clock["target_time"] = t + step * fraction
        clock["least_risk"] = min(clock["least_risk"], risk)
        blown = not risk <= clock["ceiling"]
        watched = Event(BLOW_UP, 0.0, clock["ceiling"], True, event.directions) if blown else event
        is_awaited = blown or clock["event_time"] == math.inf
        if is_awaited and holds(network, trial, risk, watched, solver.event_scratch):
            moment = t + step * _first_moment(
                network, work, estimator, solver, step, method, watched
            )
            if not blown:
                clock["event_time"] = moment
            if watched.stops:
                clock["status"], end = DIVERGED if blown else ESCAPED, moment
        # Steady means rates at rounding level. A plateau that flat lets the step grow instead.
        resting = clock["speed"] <= 4 * ROUNDING * solver.rate_scale
        resting = clock["at_rest"] or (
            resting and (method != DORMAND_PRINCE or clock["step"] < 2 * step)
        )
        if estimator is not None:
            is_lost = max(risk, clock["risk"]) <= _LEAST_SAMPLED_RISK * clock["null_risk"]
            is_lost &= estimator.spectra.series.size > 0 or roughness > 0.0
            resting |= (
                is_lost and not parts.data.noise and clock["speed"] <= 1e-7 * solver.rate_scale
            )
        if clock["status"] == RUNNING:
            if resting and step and solver.longest_step == math.inf:
                end = limit
            if end == horizon:
                clock["status"] = COMPLETED
            elif end == limit:  # start afresh at the new rate
                clock["step"], clock["method"], clock["at_rest"] = 0.0, DORMAND_PRINCE, False

        while clock["recorded"] < times.size and times[clock["recorded"]] <= end:
            n = clock["recorded"]
            fraction = min(1.0, (times[n] - t) / step) if step else 0.0
            rk.interpolate((state, trial), slopes, step, fraction, method, solver.between)
            risks[n] = risk_of(network, work.fields, estimator, solver.between, RISK_ORDER)
            for m in range(min(states.shape[1], state.size)):
                states[n, m] = solver.between[m]
            clock["recorded"] += 1
        for m in range(state.size):
            state[m], slopes[0, m] = trial[m], slopes[-1, m]
        clock["t"], clock["risk"] = end, risk


@helper
def _roughness(
    network: Network,
    parts: Parts,
    work: Workspace,
    estimator: Estimator,
    general: General | None,
    state: Array,
) -> float:
    """Return the size of the jump in the rates when a sample point crosses a kink."""
    roughness, points = 0.0, estimator.samples.doubles.labels.size
    heat = parts.optimizer.gamma / (network.p * parts.optimizer.batch)
    for i in range(network.p):
        norm = max(1.0, row_of(network, state, i)[network.r + i])  # errors are relative to it
        if points:
            roughness = max(roughness, _ROUGH_POINTS / points * heat * work.noise[i, i] / norm)
        if general is not None:
            square = general.V[i, i] / norm
            roughness = max(
                roughness, general.pulls.jump * (math.sqrt(abs(square)) + heat * square)
            )
    return roughness


@helper
def _first_moment(
    network: Network,
    work: Workspace,
    estimator: Estimator | None,
    solver: Solver,
    step: float,
    method: int,
    event: Event,
) -> float:
    """Return the fraction of the last step at which `event` came to hold."""
    before, after, between = 0.0, 1.0, solver.between
    for _ in range(solver.care.bisections):
        middle = 0.5 * (before + after)
        rk.interpolate((solver.state, solver.trial), solver.slopes, step, middle, method, between)
        risk = (
            risk_of(network, work.fields, estimator, between, RISK_ORDER)
            if event.kind != OVERLAP
            else 0.0
        )
        if holds(network, between, risk, event, solver.event_scratch):
            after = middle
        else:
            before = middle
    return after
