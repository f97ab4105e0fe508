"""Runs of the diffusion up to an event, in resumable slices. `reference` is the plain twin.

Steps of the ODEs alternate with kicks. Each kick carries the noise from the middle of the step
before it to the middle of the step after it, which keeps the splitting of second order.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.events import ESCAPED, Event, Outcome
from sgdatlas.engines.theory.diffusion import kicks
from sgdatlas.engines.theory.diffusion.scope import Tails
from sgdatlas.engines.theory.equations.layout import fill_state, unknowns_of
from sgdatlas.engines.theory.equations.rates import Equations, equations_of
from sgdatlas.engines.theory.equations.scales import null_risk
from sgdatlas.engines.theory.solver import steps
from sgdatlas.model.network.starts import Start, history_of
from sgdatlas.model.network.state import state_of
from sgdatlas.model.parts import Parts
from sgdatlas.model.setup import Setup, student_of, teacher_weights_of
from sgdatlas.numerics.jit import Array, compact_kernel, helper
from sgdatlas.numerics.lanes import WIDTH
from sgdatlas.numerics.ode import dormand_prince
from sgdatlas.numerics.ode.extrapolation import new_slow_term
from sgdatlas.numerics.ode.integrator import (
    DORMAND_PRINCE,
    RUNNING,
    Control,
    Integrator,
    new_integrator,
)
from sgdatlas.numerics.ode.stepping import accepts, is_running, move_on, restart
from sgdatlas.numerics.references import by_reference
from sgdatlas.numerics.slices import KERNEL_NANOSECONDS, Task
from sgdatlas.numerics.streams import Purpose, stream

LONGEST_STEP = 0.25  # in relaxation times of one unit
# A run can cross the threshold and come back between two kicks, so each must be small beside it.
_KICK_SHARE = 0.02
# The error allowed in a step of the ODEs, as shares of its own size and of a kick's.
_OF_THE_STEP, _OF_THE_KICK = 1e-4, 0.02
_BISECTIONS = 16  # far finer than the spread of the runs
_EVALUATIONS = dormand_prince.STAGES + 1  # of a step, since a kick leaves no slope to reuse

_KICKED = np.dtype(
    [(name, float) for name in ("until", "variance_rate", *Tails._fields)] + [("times", np.int64)]
)


class Run(NamedTuple):
    start: Start
    number: int  # of its random stream
    event: Event
    outcome: Outcome


@by_reference
class _Path(NamedTuple):
    watch: steps.Watch
    kicker: kicks.Kicker
    kicked: Array  # one record
    gamma: float  # that of the equations is (1 − N/d) times this
    largest_kick: float  # to a cosine


def nanoseconds(setup: Setup, rates: float) -> float:
    """Guess the cost of one step, given that of the ODEs' right-hand side."""
    size = setup.r + setup.p
    return _EVALUATIONS * rates + kicks.VECTORS * size * (30 + 2 * size)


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
    equations, null, times = equations_of(setup), null_risk(setup), np.array([horizon])
    kicker = kicks.new_kicker(equations.parts)
    parts = equations.parts.with_optimizer(gamma=setup.gamma * (1 - (setup.r + setup.p) / setup.d))
    equations, slow = equations._replace(parts=parts), new_slow_term(equations.averages.slow, 0)
    budget = _EVALUATIONS * math.ceil(KERNEL_NANOSECONDS / step_cost)
    breaks = steps.breakpoints(setup, horizon)
    for done, (start, number, event, outcome) in enumerate(runs):
        words = stream(setup.seed, Purpose.ALGORITHM, number, history_of(setup)).bit_generator
        kicker.streams[:] = words.random_raw((4, WIDTH))
        control = Control(
            rate=student_of(setup).slope_power,
            first_step=math.inf,
            longest_step=longest_step(setup, start.a),
            bisections=_BISECTIONS,
            stopping=1,
            stiffest=DORMAND_PRINCE,
        )
        first = unknowns_of(equations.work.layout, 1, state_of(start))
        integrator = new_integrator(first, 0.0, times, control, 2, slow, breakpoints=breaks)
        watch = steps.new_watch(setup, parts, event, -math.inf, null)
        path = _Path(watch, kicker, np.zeros(1, _KICKED), setup.gamma, _KICK_SHARE * reach)
        clock = integrator.clock[0]
        while clock["status"] == RUNNING:
            clock["pause"] = clock["evaluations"] + budget
            _advance(equations, integrator, path)
            yield (done + float(clock["t"]) / horizon) / len(runs)
        tails[number] = Tails(*(float(path.kicked[0][name]) for name in Tails._fields))
        outcome.end_time, outcome.status = float(clock["t"]), steps.STATUSES[clock["status"]]
        outcome.event_time = outcome.end_time if outcome.status == ESCAPED else math.inf
    yield 1.0


@compact_kernel
def _advance(equations: Equations, integrator: Integrator, path: _Path) -> None:
    """Take steps and kicks by turns, until the run ends or the driver pauses."""
    clock, kicked, work = integrator.clock[0], path.kicked[0], equations.work
    while is_running(integrator):
        _, roughness = steps.attempt(equations, path.watch, integrator)
        h = clock.length
        tolerance = _OF_THE_STEP * h * clock.speed + _OF_THE_KICK * math.sqrt(
            h * kicked.variance_rate
        )
        if not accepts(integrator, tolerance, roughness, 0.0):
            continue
        steps.find_events(equations, path.watch, integrator)
        move_on(integrator)
        if clock.status == RUNNING and (h or not kicked.times):
            fill_state(work.layout, integrator.y, work.state)
            _kick(equations.parts, integrator, path, work.state)
            for n in range(work.layout.unknowns):
                integrator.y[n] = work.state[work.layout.in_state[n]]
            restart(integrator)


@helper
def _kick(parts: Parts, integrator: Integrator, path: _Path, state: Array) -> None:
    """Shorten the next step until a kick is small, and add the noise up to its middle."""
    clock, kicked, network, batch = (
        integrator.clock[0],
        path.kicked[0],
        parts.network,
        parts.optimizer.batch,
    )
    multiple = steps.multiple_at(parts, path.watch, integrator, clock.t)
    sgd_step = path.gamma / (network.p * parts.data.d)
    kicks.sample(network, parts, path.kicker, state, kicked.times)
    largest, second, fourth = kicks.moments(network, path.kicker, state)
    rate = multiple**2 * sgd_step / batch  # of variance, for a pull of size 1
    kicked.variance_rate, kicked.times = rate * largest, kicked.times + 1
    small = max(sgd_step, path.largest_kick**2 / kicked.variance_rate)
    clock.step = min(clock.step, integrator.control.longest_step, small)
    if not clock.t:
        clock.step /= 2
        return
    duration = max(0.0, clock.t + clock.step / 2 - kicked.until)
    kicked.until += duration
    kicked.second += duration * rate * second
    kicked.fourth += duration * rate * (multiple * sgd_step / batch) ** 2 * fourth
    outside = multiple * parts.optimizer.gamma / (network.p * batch)
    kicks.kick(network, parts, path.kicker, state, math.sqrt(duration * rate), outside)
