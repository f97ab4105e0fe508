"""The mean of SGD step by step, for steps that are too large for a flow.

    Σ ← (I + hG) Σ (I + hG)ᵀ + h² (d/batch) V,        h = γ/(pd)

(Arnaboldi, Dandi, Krzakala, Loureiro, Pesce and Stephan 2024). The equations' rates are this
change over h, so one step is an Euler step of them.
"""

import math

import numpy as np

from sgdatlas.engines.events import (
    COMPLETED,
    DIVERGED,
    ESCAPED,
    RUNNING,
    Event,
    Outcome,
    divergence_level,
    first_holding,
)
from sgdatlas.engines.theory.equations.rates import Equations, fill_any_rates
from sgdatlas.engines.theory.equations.scales import null_risk
from sgdatlas.engines.theory.equations.step_size import step_time
from sgdatlas.engines.theory.equations.workspace import EVERYTHING, Estimator, Workspace
from sgdatlas.engines.theory.solver.stepping import Solver, multiple_of
from sgdatlas.engines.theory.trail import note
from sgdatlas.model.network.layers import Network
from sgdatlas.model.parts import Parts
from sgdatlas.numerics.jit import Array, compact_kernel
from sgdatlas.numerics.slices import Task

_BUFFERED_NUMBERS = 200_000


def take(
    equations: Equations,
    solver: Solver,
    event: Event,
    times: Array,
    outcome: Outcome,
    most: int,
    per_slice: int,
) -> Task:
    """Take up to `most` steps, and leave the solver's clock as its kernel would."""
    clock, h, setup = solver.clock[0], step_time(equations.setup), equations.setup
    marks, step = np.floor(times / h + 0.500001), round(clock["t"] / h)  # as SGD rounds
    last, null = min(marks[-1], step + most), null_risk(setup)
    problem = equations.network, equations.parts, equations.work, equations.estimator
    while clock["status"] == RUNNING and step <= last:
        count = int(
            min(last + 1 - step, per_slice, math.ceil(_BUFFERED_NUMBERS / solver.state.size))
        )
        risks, states = np.empty(count), np.empty((count, solver.state.size))
        _take_steps(*problem, solver, step, h, risks, states)
        clock["evaluations"] += count
        clock["ceiling"] = clock["ceiling"] or divergence_level(risks[0], null, setup.noise)
        if (blown := ~(risks <= clock["ceiling"])).any():
            clock["status"], count = DIVERGED, int(blown.argmax())
        if clock["event_time"] == math.inf:
            n = first_holding(equations.network, states[:count], risks, event, solver.event_scratch)
            clock["event_time"] = (step + n) * h if n >= 0 else math.inf
            if n >= 0 and event.stops:
                clock["status"], count = ESCAPED, n + 1
        if (reached := risks[:count] <= solver.target).any():
            clock["target_time"] = min(clock["target_time"], (step + reached.argmax()) * h)
        clock["least_risk"] = risks[:count].min(initial=clock["least_risk"])
        due = slice(clock["recorded"], np.searchsorted(marks, step + count))
        chosen, size = (
            (marks[due] - step).astype(int),
            min(outcome.states.shape[1], states.shape[1]),
        )
        outcome.risks[due], clock["recorded"] = risks[chosen], due.stop
        if size:
            outcome.states[due, :size] = states[chosen, :size]
        step += count
        clock["t"] = (step - (clock["status"] == ESCAPED)) * h
        yield min(clock["t"] / times[-1], 0.999) if times[-1] else 0.0
    if clock["status"] == RUNNING and step > marks[-1]:
        clock["status"], clock["t"] = COMPLETED, marks[-1] * h


@compact_kernel
def _take_steps(
    network: Network,
    parts: Parts,
    work: Workspace,
    estimator: Estimator | None,
    solver: Solver,
    first: int,
    h: float,
    risks: Array,
    states: Array,
) -> None:
    """Record the state before each step."""
    state, rates = solver.state, solver.between
    for n in range(risks.size):
        t = solver.clock[0]["t"] = (first + n) * h
        multiple = multiple_of(parts, estimator, solver, t)
        risks[n] = fill_any_rates(
            network, parts, work, estimator, state, multiple, EVERYTHING, rates
        )
        note(solver.trail, network, t, state, work.gauges)
        for m in range(state.size):
            states[n, m] = state[m]
            state[m] += h * rates[m]
