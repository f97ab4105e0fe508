"""The rest of a solve by an implicit method, once the explicit methods crawl.

Large weights beside small ones, or a large label noise on the sphere, can give modes that relax
a million times faster than the risk moves. An implicit method steps over them, at the price of a
Jacobian and of running outside the kernels.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sgdatlas.engines.events import (
    BLOW_UP,
    COMPLETED,
    DIVERGED,
    ESCAPED,
    RISK,
    Event,
    Outcome,
    first_holding,
)
from sgdatlas.engines.network import is_exact
from sgdatlas.engines.theory.equations.rates import Equations
from sgdatlas.engines.theory.solver.rosenbrock import Layout, Rosenbrock
from sgdatlas.engines.theory.solver.stepping import Solver
from sgdatlas.model.network.state import row_length, unpack
from sgdatlas.model.setup import samples_per_time, schedule_of
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Task

_MOST_UNKNOWNS = 600
# What a typical solve takes, and the nanoseconds that Python adds to each evaluation.
_EVALUATIONS, _JACOBIANS, _OVERHEAD = 400, 25, 40e3
_STEPS, _MOST_PER_BLOCK = 400, 250  # the same for `Rosenbrock`
_SAMPLED_ERROR = 1e-3  # of the risk, below which a step would chase sampling noise
_NUDGE = 1e-7
_BISECTIONS = 30


def _unknowns(equations: Equations) -> tuple[Array, Array]:
    """Q is symmetric. Return the places of a state's distinct entries, and of each entry's twin."""
    p, r = equations.network.p, equations.network.r
    places = np.arange(p * row_length(p, r))
    Q = unpack(places, p, r)[1]
    Q[...] = np.minimum(Q, Q.T)
    return np.unique(places, return_inverse=True)


def is_worthwhile(equations: Equations, solver: Solver, left: float, nanoseconds: float) -> bool:
    """Compare with the evaluations `left` at the present pace. A sampled term has no Jacobian."""
    if left * nanoseconds / 5 < _EVALUATIONS * _OVERHEAD:  # less than any implicit solve
        return False
    schedule, size = equations.parts.optimizer.schedule, _unknowns(equations)[0].size
    drop_ahead = schedule.factor != 1 and solver.clock[0]["t"] < solver.onset
    if equations.general and equations.general.pulls.jump:
        return False
    if equations.general and not drop_ahead and solver.longest_step == math.inf:
        count, own = Layout(equations).own.shape
        step = (2 * own + 5) * nanoseconds + count * own**3 + 15 * _OVERHEAD
        return own <= _MOST_PER_BLOCK and left * nanoseconds / 5 > _STEPS * step
    if equations.general or not is_exact(equations.setup) or size > _MOST_UNKNOWNS or drop_ahead:
        return False
    jacobian = size * nanoseconds + size**3 / 2
    # Explicit steps lengthen as a run settles, so the present pace overstates what is left.
    return left * nanoseconds / 5 > _EVALUATIONS * (nanoseconds + _OVERHEAD) + _JACOBIANS * jacobian


def _lsoda(
    evaluate: Callable[[float, Array], tuple[Array, Array]],
    tolerance: float,
    span: tuple[float, Array, float],
) -> Any:
    from scipy.integrate import LSODA  # slow to import, and rarely needed

    def jacobian(t: float, y: Array) -> Array:
        nudges = _NUDGE * (1e-3 + np.abs(y))
        rates = evaluate(t, np.vstack([y, y + np.diag(nudges)]))[1]
        return (rates[1:] - rates[0]).T / nudges

    options = {"rtol": tolerance, "atol": tolerance, "jac": jacobian}
    return LSODA(lambda t, y: evaluate(t, y[None])[1][0], *span, **options)


def take_over(
    equations: Equations, solver: Solver, event: Event, times: Array, outcome: Outcome
) -> Task:
    """Go on from the solver's state, and leave its clock as the kernel would."""
    clock, setup = solver.clock[0], equations.setup
    schedule, ages_per_time = schedule_of(setup), samples_per_time(setup) / setup.d
    if equations.general:
        layout = Layout(equations)
        distinct, whole = layout.distinct, layout.whole
    else:
        distinct, spread = _unknowns(equations)
        whole = lambda rows: np.ascontiguousarray(rows[:, spread])  # type: ignore[assignment, misc]  # noqa: E731

    def rates(t: float, states: Array) -> tuple[Array, Array]:
        clock["evaluations"] += len(states)
        multiple = float(schedule.multiple(max(t, clock["t"]) * ages_per_time * (1 + 1e-15)))
        risks, found = equations.rates_of_many(states, multiple=multiple)
        return risks, found[:, distinct]

    def evaluate(t: float, rows: Array) -> tuple[Array, Array]:
        return rates(t, whole(rows))

    def allowed(risk: float) -> float:
        """The risk is linear in the overlaps, so a small one needs small errors in them."""
        share = max(solver.step_tolerance, _SAMPLED_ERROR / 10 * (not is_exact(setup)))
        return max(share * min(risk / solver.rate_scale, 1), 1e-12)

    def holds(watched: Event, y: Array, risk: Array) -> bool:
        states = whole(y[None])
        return first_holding(equations.network, states, risk, watched, solver.event_scratch) == 0

    def first_moment(
        watched: Event, path: Callable[[float], Array], low: float, high: float
    ) -> float:
        for _ in range(_BISECTIONS):
            y = path(middle := (low + high) / 2)
            is_past = holds(watched, y, evaluate(middle, y[None])[0])
            low, high = (low, middle) if is_past else (middle, high)
        return high

    span = float(clock["t"]), solver.state[distinct], float(times[-1])
    if equations.general:
        method: Any = Rosenbrock(layout, rates, allowed, *span, float(clock["step"]))
    else:
        method = _lsoda(evaluate, allowed(clock["risk"]) / 10, span)
    blow_up, reached = (
        Event(BLOW_UP, risk=clock["ceiling"], stops=True),
        Event(RISK, risk=solver.target),
    )
    status = None
    while status is None:
        method.step()
        if method.status == "failed":
            clock["status"] = DIVERGED  # a blow-up in finite time
            return
        path, end, risk = method.dense_output(), method.t, evaluate(method.t, method.y[None])[0]
        status = COMPLETED if method.status == "finished" else None
        if risk[0] <= solver.target < clock["least_risk"]:
            clock["target_time"] = first_moment(reached, path, clock["t"], end)
        if holds(blow_up, method.y, risk):
            status, end = DIVERGED, first_moment(blow_up, path, clock["t"], end)
        elif clock["event_time"] == math.inf and holds(event, method.y, risk):
            clock["event_time"] = first_moment(event, path, clock["t"], end)
            if event.stops:
                status, end = ESCAPED, clock["event_time"]
        due = slice(clock["recorded"], np.searchsorted(times, end, side="right"))
        if due.stop > due.start:
            rows = path(times[due]).T
            outcome.risks[due], clock["recorded"] = evaluate(end, rows)[0], due.stop
            if outcome.states.size:
                states = whole(rows)[:, : outcome.states.shape[1]]
                outcome.states[due, : states.shape[1]] = states
        clock["t"], clock["least_risk"] = end, min(clock["least_risk"], risk[0])
        yield float(end / times[-1])
    clock["status"] = status
