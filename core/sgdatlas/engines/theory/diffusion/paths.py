"""Runs of the diffusion up to an event, in resumable slices. `reference` is the plain twin.

Steps of the ODEs alternate with kicks. Each kick carries the noise from the middle of the step
before it to the middle of the step after it, which keeps the splitting of second order.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.events import (
    COMPLETED,
    DIVERGED,
    ESCAPED,
    OVERLAP,
    RUNNING,
    Event,
    Outcome,
    divergence_level,
    holds,
    new_scratch,
)
from sgdatlas.engines.theory.diffusion import kicks
from sgdatlas.engines.theory.diffusion.scope import Tails
from sgdatlas.engines.theory.equations.isotropic import fill_rates
from sgdatlas.engines.theory.equations.rates import Equations
from sgdatlas.engines.theory.equations.workspace import (
    EVERYTHING,
    RISK_ORDER,
    Estimator,
    Workspace,
    risk_of,
    teacher_risk,
)
from sgdatlas.model.network.layers import Network
from sgdatlas.model.network.starts import Start, history_of
from sgdatlas.model.network.state import state_of, state_size
from sgdatlas.model.optimizers.schedule import multiple_at
from sgdatlas.model.parts import Parts
from sgdatlas.model.setup import Setup, student_of, teacher_weights_of, time_of_budget
from sgdatlas.numerics import runge_kutta as rk
from sgdatlas.numerics.jit import Array, compact_kernel, helper, inline
from sgdatlas.numerics.lanes import WIDTH, padded_zeros
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.slices import Task
from sgdatlas.numerics.streams import Purpose, stream
from sgdatlas.numerics.tableaux import DORMAND_PRINCE, NODES, STAGES

LONGEST_STEP = 0.25  # in relaxation times of one unit
# A run can cross the threshold and come back between two kicks, so each must be small beside it.
_KICK_SHARE = 0.02
# The error allowed in a step of the ODEs, as shares of its own size and of a kick's.
_OF_THE_STEP, _OF_THE_KICK = 1e-4, 0.02
_ROUGH_POINTS = 0.2  # what the error estimate sees of one sample point's weight
_BISECTIONS = 16
_SLOPES = int(STAGES[DORMAND_PRINCE]) + 1
_NANOSECONDS_PER_SLICE = 5e6

_CLOCK = np.dtype(
    [(name, float) for name in ("t", "step", "kicked_until", "ceiling", "variance_rate")]
    + [(name, float) for name in Tails._fields]
    + [(name, np.int64) for name in ("status", "kicks")],
    align=True,
)


class Run(NamedTuple):
    start: Start
    number: int  # of its random stream
    event: Event
    outcome: Outcome


@by_reference
class _Path(NamedTuple):
    clock: Array
    state: Array
    trial: Array
    between: Array
    slopes: Array
    event_scratch: Array
    longest_step: float
    largest_kick: float  # to a cosine
    onset: float  # the schedule's, in time
    horizon: float


def nanoseconds(setup: Setup, rates: float) -> float:
    """Guess the cost of one step, given that of the ODEs' right-hand side."""
    size = setup.r + setup.p
    return _SLOPES * rates + kicks.VECTORS * size * (30 + 2 * size)


def longest_step(setup: Setup, a: Array) -> float:
    """Rates grow with the output weights of both layers."""
    own, teachers = float(np.abs(a).max()), float(np.abs(teacher_weights_of(setup)).max())
    return LONGEST_STEP / (student_of(setup).slope_power * max(1.0, own * max(own, teachers)))


def run(
    setup: Setup,
    runs: Sequence[Run],
    horizon: float,
    reach: float,
    step_cost: float,
    tails: dict[int, Tails],
) -> Task:
    """Take `runs` to their events one after another, and note each one's `tails` by its number.

    `reach` is about how far a cosine has to move for the event. `step_cost` is in nanoseconds.
    """
    equations = Equations(setup)
    network, kicker = equations.network, kicks.new_kicker(equations.parts)
    cooler = equations.parts.with_optimizer(gamma=setup.gamma * (1 - (setup.r + setup.p) / setup.d))
    problem = network, cooler, equations.work, equations.estimator, kicker, setup.gamma
    rows = padded_zeros(3 + _SLOPES, state_size(setup.p, setup.r))
    onset = time_of_budget(setup, cooler.optimizer.schedule.onset)
    budget = math.ceil(_NANOSECONDS_PER_SLICE / step_cost)
    for done, (start, number, event, outcome) in enumerate(runs):
        words = stream(setup.seed, Purpose.ALGORITHM, number, history_of(setup)).bit_generator
        kicker.streams[:] = words.random_raw((4, WIDTH))
        clock, rows[:] = np.zeros(1, _CLOCK), 0
        rows[0, : state_size(setup.p, setup.r)] = state_of(start)
        limits = longest_step(setup, start.a), _KICK_SHARE * reach, onset, horizon
        state, trial, between = rows[:3]
        path = _Path(clock, state, trial, between, rows[3:], new_scratch(network, event), *limits)
        while _advance(*problem, path, event, budget) == RUNNING:
            yield (done + float(clock["t"][0]) / horizon) / len(runs)
        end = clock[0]
        tails[number] = Tails(float(end["second"]), float(end["fourth"]))
        outcome.end_time, outcome.status = float(end["t"]), int(end["status"])
        outcome.event_time = outcome.end_time if outcome.status == ESCAPED else math.inf
        yield (done + 1) / len(runs)


@compact_kernel
def _advance(
    network: Network,
    parts: Parts,
    work: Workspace,
    estimator: Estimator | None,
    kicker: kicks.Kicker,
    gamma: float,
    path: _Path,
    event: Event,
    budget: int,
) -> int:
    """Try up to `budget` steps, and return the status. The γ of `parts` is (1 − N/d)·`gamma`."""
    clock, state, trial, slopes = path.clock[0], path.state, path.trial, path.slopes
    for _ in range(budget):
        t = clock["t"]
        drop_ahead = parts.optimizer.schedule.factor != 1.0 and t < path.onset < path.horizon
        limit = path.onset if drop_ahead else path.horizon
        step = min(clock["step"], limit - t)
        risk = 0.0
        for stage in range(_SLOPES if step else 1):
            rk.stage_state(state, slopes, DORMAND_PRINCE, stage, step, trial)
            multiple = _multiple(parts, path, t + NODES[DORMAND_PRINCE, stage] * step)
            risk = fill_rates(
                network, parts, work, estimator, trial, multiple, EVERYTHING, slopes[stage]
            )
            if not clock["ceiling"]:
                null_risk = teacher_risk(network, work.fields)
                clock["ceiling"] = divergence_level(risk, null_risk, parts.data.noise)
            if stage == 0 and not risk <= clock["ceiling"]:
                clock["status"] = DIVERGED
            elif stage == 0 and holds(network, state, risk, event, path.event_scratch):
                clock["status"] = ESCAPED
            if clock["status"] != RUNNING:
                return clock["status"]

        proposed = path.longest_step
        if step:
            tolerance = 1e-14 + _OF_THE_STEP * step * rk.largest_size(slopes[0])
            tolerance += _OF_THE_KICK * math.sqrt(step * clock["variance_rate"])
            if estimator is not None:  # the rates jump as sample points cross a kink
                jump = _ROUGH_POINTS / estimator.samples.doubles.labels.size * work.drive[0]
                tolerance += jump * path.longest_step
            error_ratio = rk.local_error(state, slopes, step, DORMAND_PRINCE) / tolerance
            proposed = min(proposed, step * rk.step_factor(error_ratio, DORMAND_PRINCE))
            if not error_ratio <= 1.0:
                clock["step"] = min(proposed, 0.9 * step)
                if clock["step"] <= max(1e-14 * t, 1e-300):
                    clock["status"] = DIVERGED  # a blow-up in finite time
                    break
                continue
            if holds(network, trial, risk, event, path.event_scratch):
                clock["t"] += step * _first_moment(network, work, estimator, path, step, event)
                clock["status"] = ESCAPED
                break
            for m in range(state.size):
                state[m] = trial[m]
            if step == limit - t:
                clock["t"], proposed = limit, clock["step"]
            else:
                clock["t"] += step
            if clock["t"] == path.horizon:
                clock["status"] = COMPLETED
                break
        _kick(network, parts, kicker, gamma, path, proposed)
    return clock["status"]


@inline
def _multiple(parts: Parts, path: _Path, t: float) -> float:
    schedule = parts.optimizer.schedule
    return multiple_at(schedule, t / path.onset * schedule.onset, path.clock[0]["t"] >= path.onset)


@helper
def _kick(
    network: Network, parts: Parts, kicker: kicks.Kicker, gamma: float, path: _Path, proposed: float
) -> None:
    """Choose the next step, at most `proposed`, and add the noise up to its middle."""
    clock, batch = path.clock[0], parts.optimizer.batch
    multiple, sgd_step = _multiple(parts, path, clock["t"]), gamma / (network.p * parts.data.d)
    kicks.sample(network, parts, kicker, path.state, clock["kicks"])
    largest, second, fourth = kicks.moments(network, kicker, path.state)
    rate = multiple**2 * sgd_step / batch  # of variance, for a pull of size 1
    clock["variance_rate"], clock["kicks"] = rate * largest, clock["kicks"] + 1
    step = min(proposed, max(sgd_step, path.largest_kick**2 / clock["variance_rate"]))
    if not clock["t"]:
        clock["step"] = step / 2
        return
    duration = max(0.0, clock["t"] + step / 2 - clock["kicked_until"])
    clock["step"], clock["kicked_until"] = step, clock["kicked_until"] + duration
    clock["second"] += duration * rate * second
    clock["fourth"] += duration * rate * (multiple * sgd_step / batch) ** 2 * fourth
    outside = multiple * parts.optimizer.gamma / (network.p * batch)
    kicks.kick(network, parts, kicker, path.state, math.sqrt(duration * rate), outside)


@helper
def _first_moment(
    network: Network,
    work: Workspace,
    estimator: Estimator | None,
    path: _Path,
    step: float,
    event: Event,
) -> float:
    """Return the fraction of the last step at which `event` came to hold."""
    before, after, between, risk = 0.0, 1.0, path.between, 0.0
    for _ in range(_BISECTIONS):
        middle = 0.5 * (before + after)
        rk.interpolate((path.state, path.trial), path.slopes, step, middle, DORMAND_PRINCE, between)
        if event.kind != OVERLAP:
            risk = risk_of(network, work.fields, estimator, between, RISK_ORDER)
        if holds(network, between, risk, event, path.event_scratch):
            after = middle
        else:
            before = middle
    return after
