"""One attempted step of the ODEs, and the choice of the next one's size and method."""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.theory.equations.general import typed_multiple
from sgdatlas.engines.theory.equations.rates import fill_any_rates
from sgdatlas.engines.theory.equations.workspace import (
    DRIFT_ONLY,
    EVERYTHING,
    NOISE_ONLY,
    Estimator,
    General,
    Workspace,
)
from sgdatlas.engines.theory.solver.forecast import MEAN_MISS, Forecast, mean_miss, plan, record
from sgdatlas.engines.theory.solver.switching import CHOICE, choose_step_and_method
from sgdatlas.engines.theory.trail import Trail
from sgdatlas.model.network.layers import Network
from sgdatlas.model.optimizers.schedule import multiple_at
from sgdatlas.model.parts import Parts
from sgdatlas.numerics import runge_kutta as rk
from sgdatlas.numerics import trends
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.lanes import in_groups, repeat
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.tableaux import CHEBYSHEV, NODES, NOISE_GAINS, STAGES

ROUNDING = 1e-15
_LEAST_PRECISION = 1e-3
_SLOW_PASSAGE = 3.0

CLOCK = np.dtype(
    [(name, float) for name in ("t", "risk", "speed", "event_time", "ceiling")]
    + [(name, float) for name in ("target_time", "least_risk", "null_risk", "next_look")]
    + [(name, np.int64) for name in ("recorded", "status", "evaluations", "noise_terms")]
    + CHOICE
    + [("at_rest", bool)],
    align=True,
)


class Care(NamedTuple):
    """A whole curve needs more care than its end and the times of its events."""

    first_step: float  # in relaxation times
    lateness: float  # how the shift allowed in a slow passage grows with the time
    bisections: int
    # Of the tolerance, by method. Second-order errors add up along a curve. At its end they count
    # for less, since most of what the stiff methods estimate is a lag of fast modes.
    shares: tuple[float, float, float]
    overrun: float  # of the tolerance by a forecast, before its step is redone


FINE = Care(1e-3, 0.0, 45, (1.0, 1.0, 0.2), 1.0)
ROUGH = Care(0.3, 0.3, 10, (1.0, 2.0, 0.6), 2.0)
PROBING = ROUGH._replace(shares=(1.0, 2.0, 3.0))


@by_reference
class Solver(NamedTuple):
    clock: Array
    state: Array
    trial: Array
    between: Array
    slopes: Array
    true_slope: Array  # at the end of a forecast step
    event_scratch: Array
    forecast: Forecast
    trail: Trail
    step_tolerance: float
    rate_scale: float  # how fast things move, and how much risk a unit of overlap is worth
    care: Care
    target: float  # the time at which the risk first reaches this is noted
    onset: float  # the schedule's, in time
    longest_step: float  # so that no feature of a typed schedule is stepped over


@inline
def multiple_of(parts: Parts, estimator: Estimator | None, solver: Solver, t: float) -> float:
    if estimator is not None:
        typed = _typed_multiple(estimator.general, t)
        if not typed < 0.0:
            return typed
    past_onset = solver.clock[0]["t"] >= solver.onset
    return multiple_at(
        parts.optimizer.schedule, t / solver.onset * parts.optimizer.schedule.onset, past_onset
    )


@inline
def _typed_multiple(general: General | None, t: float) -> float:
    if general is None:
        return -1.0
    return typed_multiple(general, t) if general.schedule_code.size else -1.0


@inline
def attempt(
    network: Network,
    parts: Parts,
    work: Workspace,
    estimator: Estimator | None,
    solver: Solver,
    step: float,
    method: int,
) -> float:
    """Leave the end of the step in `trial` and its slope in the last row. Returns its risk.

    A step of zero length only evaluates the current state.
    """
    clock, state, trial, slopes = solver.clock[0], solver.state, solver.trial, solver.slopes
    stages = rk.chebyshev_stages(step * clock["radius"]) if method == CHEBYSHEV else STAGES[method]
    risk = reached = before = 0.0
    points = solver.forecast.status[0]["points"] if step else 0
    forecasting = points > 0
    # One call of the rates serves every stage, since each further one adds seconds of compiling.
    for stage in range(1 if step else stages, stages + 1 + forecasting):
        part = NOISE_ONLY if stage > stages else DRIFT_ONLY if forecasting else EVERYTHING
        if stage > stages:
            # Kept apart, since the estimates of error and stiffness need slopes of one equation.
            out = solver.true_slope
        elif method == CHEBYSHEV:
            weights = rk.chebyshev_weights(stages, stage)
            _chebyshev_stage(solver, stage, weights, step)
            later = weights[0] * reached + weights[1] * before + weights[2] + weights[3]
            reached, before, out = later, reached, slopes[-1]
        else:
            rk.stage_state(state, slopes, method, stage if step else 0, step, trial)
            reached, out = NODES[method, stage], slopes[stage if stage < stages else -1]
        multiple = multiple_of(parts, estimator, solver, clock["t"] + reached * step)
        if part == DRIFT_ONLY:
            trends.extrapolate(solver.forecast.trend, points, reached * step, work.shape)
        risk = fill_any_rates(network, parts, work, estimator, trial, multiple, part, out)
        clock["evaluations"] += 1
        clock["noise_terms"] += part != DRIFT_ONLY
    return risk


@helper
def _chebyshev_stage(
    solver: Solver, stage: int, weights: tuple[float, float, float, float], step: float
) -> None:
    """Rows 1 and 2 of the slopes hold the last two increments, over h."""
    k, y, trial = in_groups(solver.slopes), in_groups(solver.state), in_groups(solver.trial)
    for g in range(y.size):
        if stage == 1:
            k[1, g] = k[2, g] = repeat(0.0)
            k[-1, g] = k[0, g]
        increment = weights[0] * k[1, g] + weights[1] * k[2, g]
        k[1, g], k[2, g] = increment + weights[2] * k[-1, g] + weights[3] * k[0, g], k[1, g]
        trial[g] = y[g] + step * k[1, g]


@helper
def judge(
    solver: Solver, work: Workspace, step: float, risk: float, roughness: float, noise: float
) -> bool:
    """Return whether to accept the step just attempted, and plan the next one.

    `roughness` is the size of the jumps in the rates as sample points cross a kink. Small
    steps cannot resolve those, and would chatter on them for ever. `noise` is the part of the
    squared error that the labels add.
    """
    clock, forecast, care = solver.clock[0], solver.forecast, solver.care
    method, status = clock["method"], forecast.status[0]
    clock["speed"] = rk.largest_size(solver.slopes[-1])
    if not step:
        clock["step"] = care.first_step / max(clock["speed"], solver.rate_scale)
        record(forecast, step, work.shape)
        return True

    was_forecast, least_risk = status["points"] > 0, min(risk, clock["risk"])
    relaxation = 1.0 / max(solver.rate_scale, clock["speed"])
    # A held noise term jumps only between steps.
    jumps = roughness * (relaxation if was_forecast else max(step, relaxation))
    tolerance = max(_tolerance(solver, step, least_risk), jumps)
    # The estimates of the stiff methods take the last jump for an error that lasts the whole step.
    allowed = max(tolerance, step * status["jump"] if method and was_forecast else 0.0)
    error_ratio = rk.local_error(solver.state, solver.slopes, step, method) / allowed
    if not error_ratio < math.inf:
        error_ratio = math.inf
    choose_step_and_method(clock, solver.slopes, step, error_ratio)

    # The slack is a share of the whole noise term, and the labels' part of that is exact.
    slack = forecast.slack * rk.largest_size(work.shape) * (1 + noise / max(2 * least_risk, 1e-300))
    miss = miss_of_rates = 0.0
    if was_forecast:
        miss, miss_of_rates = mean_miss(forecast, step, work.shape, work.drive)
    if not (step * miss_of_rates <= care.overrun * tolerance or miss <= care.overrun * slack):
        # Forecasts can ring near γ_c, and a plain step damps that.
        clock["step"], status["points"] = min(clock["step"], step), 0
        return False
    if error_ratio > 1.0:
        return False
    for m in range(solver.true_slope.size if was_forecast else 0):
        solver.slopes[-1, m] = solver.true_slope[m]
    status["jump"] = miss_of_rates / MEAN_MISS if forecast.jumps else 0.0
    record(forecast, step, work.shape)
    clock["step"] = plan(forecast, work.drive, tolerance, slack, clock["step"])
    # The estimate of a plain step's error magnifies rounding in the noise term.
    gain = 1.0 if status["points"] else NOISE_GAINS[clock["method"]]
    work.precision[0] = min(_LEAST_PRECISION, tolerance / (gain * clock["step"] * work.drive[0]))
    return True


@inline
def _tolerance(solver: Solver, step: float, risk: float) -> float:
    """A small risk needs small absolute errors, since it is linear in the overlaps.

    So does a slow passage, where an error shifts the time of all that follows.
    """
    clock, care = solver.clock[0], solver.care
    passage = max(_SLOW_PASSAGE, care.lateness * clock["t"] * solver.rate_scale)
    size = min(risk, passage * clock["speed"]) / solver.rate_scale
    tolerance = solver.step_tolerance * min(size, 1.0) * care.shares[clock["method"]]
    return max(ROUNDING * max(1.0, step * solver.rate_scale), tolerance)
