"""Why a run has not learned. Each phase is a remedy that has been tried, in this order:

    diverged          the risk is far above both its start and ½E[y²]
    learned           the final excess risk is at the target
    needs more data   this same run gets there later
    noise-limited     it gets there with Δ = 0
    step-limited      not even then, but gradient flow gets there
    out of reach      gradient flow does not get there

A run "gets there" if its risk reaches the target by the long horizon, or by its own if that is
later. Every test after the first two solves the ODEs, unless its outcome is already plain.
"""

import math
import threading
from collections.abc import Generator, Hashable
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from cachetools import LRUCache, cached

from sgdatlas.analyses.escape_events import overlap_event
from sgdatlas.analyses.stability import critical_gamma_or_nan
from sgdatlas.engines.events import DIVERGED, RISK, Event, Outcome
from sgdatlas.engines.theory.equations.layout import first_state
from sgdatlas.engines.theory.equations.scales import long_horizon, target_risk
from sgdatlas.engines.theory.solver import ode
from sgdatlas.engines.theory.solver.accuracy import PROBE_RTOL
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.parts import parts_of
from sgdatlas.model.settings import GAMMA
from sgdatlas.model.setup import Setup, samples_per_time, schedule_of, time_of_budget
from sgdatlas.numerics.jit import Array

PHASES = (
    *("learned", "needs more data", "noise-limited", "step-limited", "out of reach", "diverged"),
    "no meaning",
)
LEARNED, NEEDS_MORE_DATA, NOISE_LIMITED, STEP_LIMITED, OUT_OF_REACH, HAS_DIVERGED, NO_MEANING = (
    PHASES
)
_FLOW_RTOL = 0.01
_EXACT_COPY = 1e-3  # of the target
# Label noise under this share of the least squared error is not what holds a run back.
_NEGLIGIBLE_NOISE = 5e-3
_PATIENCE = 4  # times the flow's time: by then a run has left the plateaus that the flow leaves

Timing: TypeAlias = Generator[float, None, float]


class Diagnosis(NamedTuple):
    phase: str
    needed: float = math.inf  # the n/d at which the ODEs reach the target


def _probe(
    setup: Setup,
    state: Array,
    target: float,
    until: float,
    method: str,
    since: float = 0.0,
    give_up_after: float = math.inf,
) -> Generator[float, None, Outcome]:
    outcome, at_target = Outcome(np.empty(1)), Event(RISK, risk=target, stops=True)
    outcome.event_time = outcome.least_risk = math.inf
    if since < until:
        times, theory = np.array([until]), "auto" if method == "sgd" else method
        options: Any = {"since": since, "method": theory, "give_up_after": give_up_after}
        # One flow decides a whole row, and a loose one may end in another minimum.
        rtol = (
            _FLOW_RTOL
            if setup.gamma == GAMMA.low and parts_of(setup).splits_into_pairs
            else PROBE_RTOL
        )
        yield from ode.solve(setup, state, times, outcome, at_target, rtol=rtol, **options)
    return outcome


def arrival(setup: Setup, state: Array, target: float, until: float, method: str = "ode") -> Timing:
    """Return the time at which the ODEs from `state` reach the target, or inf."""
    return (yield from _probe(setup, state, target, until, method)).event_time


def as_gradient_flow(setup: Setup) -> Setup:
    return setup.replace(gamma=GAMMA.low, schedule="constant")


class Landscape:
    """What the problems that differ only in γ, Δ, the schedule and the budget have in common."""

    def __init__(self, flow: Setup, target: float) -> None:
        self._flow, self._target, self.start = flow, target, draw_start(flow)
        self.first, self.target_risk = first_state(flow, self.start), target_risk(flow, target)
        self.escape = overlap_event(flow, target=target)
        self.long_horizon = long_horizon(flow)
        self._flow_time, self._searched = math.inf, 0.0

    @cached_property
    def critical_gamma(self) -> float:
        return critical_gamma_or_nan(self._flow)

    def flow_time(self, until: float) -> Timing:
        """Return when gradient flow reaches the target, or inf if that is after `until`."""
        end = self.long_horizon  # in fixed stages, so that the order of the cells is nothing to it
        while self._flow_time == math.inf and self._searched < until:
            if end > self._searched:
                time = yield from arrival(self._flow, self.first, self.target_risk, end)
                self._flow_time, self._searched = min(self._flow_time, time), end
            end *= 30
        return self._flow_time if self._flow_time <= until else math.inf


def _in_common(setup: Setup, target: float) -> Hashable:
    own = ("gamma", "noise", "schedule")
    return target, *(value for name, value in vars(setup).items() if not name.startswith(own))


@cached(LRUCache(512), key=_in_common, lock=threading.Lock())
def landscape_of(setup: Setup, target: float) -> Landscape:
    return Landscape(as_gradient_flow(setup).replace(noise=0.0), target)


def diagnose(
    setup: Setup,
    budget: float,
    landscape: Landscape,
    run: Outcome,
    method: str,
) -> Generator[float, None, Diagnosis]:
    """Try the remedies on a finished `run` of `budget` samples n/d."""
    target, first = landscape.target_risk, landscape.first
    horizon, ages_per_time = time_of_budget(setup, budget), samples_per_time(setup) / setup.d
    until = max(landscape.long_horizon, horizon)
    if run.status == DIVERGED:
        return Diagnosis(HAS_DIVERGED)
    if run.risks[-1] <= target:
        time = run.target_time
        if not time < math.inf:  # SGD does not note it
            time = yield from arrival(setup, first, target, until, method)
        return Diagnosis(LEARNED, time * ages_per_time)

    flow_time = yield from landscape.flow_time(until)
    give_up_after = _PATIENCE * flow_time if setup.schedule == "constant" else math.inf
    probe = partial(_probe, target=target, until=until, method=method, give_up_after=give_up_after)

    def quiet() -> Timing:
        return (yield from probe(setup.replace(noise=0.0), first)).event_time

    # Past the flow's time, a run that fails without label noise fails with it too.
    is_quiet_first = _noise_matters(setup, run.least_risk) and horizon >= flow_time
    if not is_quiet_first or (yield from quiet()) < math.inf:
        later = yield from probe(setup, run.states[-1], since=horizon)
        if later.event_time < math.inf:
            return Diagnosis(NEEDS_MORE_DATA, later.event_time * ages_per_time)
        matters = _noise_matters(setup, np.fmin(later.least_risk, run.least_risk))
        if is_quiet_first or (matters and (yield from quiet()) < math.inf):
            return Diagnosis(NOISE_LIMITED)
    # One flow serves every γ, and a schedule only slows it.
    is_in_time = flow_time * ages_per_time <= schedule_of(setup).elapsed(until * ages_per_time)
    return Diagnosis(STEP_LIMITED if is_in_time else OUT_OF_REACH)


def _noise_matters(setup: Setup, least_risk: float) -> bool:
    return setup.noise > 0 and not setup.noise <= _NEGLIGIBLE_NOISE * 2 * least_risk < math.inf


def step_limit_cause(
    setup: Setup, target: float, critical_gamma: float, has_escaped: bool
) -> Generator[float, None, str]:
    """Say why the noise of the steps holds a run back, with no noise on the labels.

    It is "unstable" above γ_c, and "equator" if the term −(γ/2)mN keeps it from the teacher. A
    "misfit" acts as noise when the student cannot copy the teacher. Anything else is "held back".
    """
    if setup.gamma > critical_gamma:
        return "unstable"
    if setup.spherical and setup.r == 1 and not has_escaped:
        return "equator"
    if not math.isnan(critical_gamma):
        return "held back"
    flow, first = as_gradient_flow(setup), first_state(setup, draw_start(setup))
    copied_at = yield from arrival(flow, first, _EXACT_COPY * target, long_horizon(setup))
    return "held back" if copied_at < math.inf else "misfit"
