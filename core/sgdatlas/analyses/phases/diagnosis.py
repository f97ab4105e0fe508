"""Why a run has not learned. Each phase is a remedy that has been tried, in this order:

    diverged          the risk is far above both its start and ½E[y²]
    learned           the final excess risk is at the target
    needs more data   this same run gets there later
    noise-limited     it gets there with Δ = 0
    step-limited      not even then, but gradient flow gets there
    out of reach      gradient flow does not get there

A run "gets there" if its risk reaches the target by the long horizon, or by its own if that is
later. Every test after the first two solves the ODEs, unless its outcome is already plain.
With Adam, sign SGD or clipping, "gradient flow" is that optimizer's own limit γ → 0.
"""

import math
import threading
from collections.abc import Generator, Hashable
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from cachetools import LRUCache, cached

from sgdatlas.analyses.escape_events import overlap_event
from sgdatlas.analyses.stability import critical_gamma_or_nan
from sgdatlas.engines.events import COMPLETED, DIVERGED, RISK, Event, Outcome
from sgdatlas.engines.theory.averages.base import ROUGH, USUAL, Resolution
from sgdatlas.engines.theory.equations.layout import first_state
from sgdatlas.engines.theory.equations.rates import terms_of, whole_size
from sgdatlas.engines.theory.equations.scales import long_horizon, target_risk
from sgdatlas.engines.theory.equations.step_size import fastest_rate, theory_for
from sgdatlas.engines.theory.solver import ode
from sgdatlas.engines.theory.solver.accuracy import PROBE_RTOL
from sgdatlas.model.network.starts import draw_start
from sgdatlas.model.parts import clusters_of, parts_of
from sgdatlas.model.settings import GAMMA
from sgdatlas.model.setup import SETTINGS, Setup, samples_per_time, schedule_of, time_of_budget
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Task

PHASES = (
    *("learned", "needs more data", "noise-limited", "step-limited", "out of reach", "diverged"),
    "no meaning",
)
LEARNED, NEEDS_MORE_DATA, NOISE_LIMITED, STEP_LIMITED, OUT_OF_REACH, HAS_DIVERGED, NO_MEANING = (
    PHASES
)
_FLOW_RTOL = 0.01  # one flow decides a whole row, and a loose one may end in another minimum
_EXACT_COPY = 1e-3  # of the target
# Label noise under this share of the least squared error is not what holds a run back.
_NEGLIGIBLE_NOISE = 5e-3
_MEMORIES = 500  # a run so many times older than the optimizer's memory lags by under 2% for it
_FAR_OFF = 1.5  # times the target: rough averages do not err by that much
_PATIENCE = 4  # times the flow's time: by then a run has left the plateaus that the flow leaves
_EARLY = 1 / 50  # of the long horizon: the usual patience, for where the flow never gets there

_OF_A_LANDSCAPE = attrgetter(
    *(each.name for each in SETTINGS if not each.name.startswith(("gamma", "noise", "schedule")))
)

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
    resolution: Resolution = USUAL,
) -> Generator[float, None, Outcome]:
    outcome, at_target = Outcome(np.empty(1)), Event(RISK, risk=target, stops=True)
    outcome.event_time = outcome.least_risk = math.inf
    if since >= until:
        return outcome
    theory = theory_for(setup, "auto" if method == "sgd" else method)
    is_flow = setup.gamma == GAMMA.low and parts_of(setup).splits_into_pairs
    rtol = _FLOW_RTOL if is_flow else PROBE_RTOL
    solve = partial(ode.solve, event=at_target, rtol=rtol, method=theory, resolution=resolution)

    # An optimizer's memory makes the equations ring. Late in a run it only adds a slight delay.
    old = _MEMORIES / terms_of(setup).rate
    forgets = theory == "ode" and 1 / fastest_rate(setup) < old < _EARLY * until
    early = Outcome(np.empty(1), np.empty((1, whole_size(setup) if forgets else 0)))
    if forgets and since < old:
        yield from solve(setup, state, np.array([old]), early, since=since)
        if early.status != COMPLETED:
            return early
        since, state = old, early.states[0]
    options: Any = {"since": since, "give_up_after": give_up_after, "forgets": forgets}
    yield from solve(setup, state, np.array([until]), outcome, **options)
    outcome.least_risk = min(outcome.least_risk, early.least_risk)  # NaN counts as no less
    return outcome


def _try_remedy(
    setup: Setup, state: Array, target: float, **options: Any
) -> Generator[float, None, Outcome]:
    """Most remedies fail by far, which rough averages show at a quarter of the cost."""
    if not parts_of(setup).has_closed_form:
        rough = yield from _probe(setup, state, target, resolution=ROUGH, **options)
        if rough.least_risk > _FAR_OFF * target:
            return rough
    return (yield from _probe(setup, state, target, **options))


def arrival(setup: Setup, state: Array, target: float, until: float, method: str = "ode") -> Timing:
    """Return the time at which the ODEs from `state` reach the target, or inf."""
    return (yield from _probe(setup, state, target, until, method)).event_time


def flow_arrives(setup: Setup, share: float) -> Generator[float, None, bool]:
    """Whether gradient flow gets there, for a caller that tries many networks."""
    flow, until = as_gradient_flow(setup).replace(noise=0.0), long_horizon(setup)
    first, target = first_state(flow, draw_start(flow)), target_risk(flow, share)
    options: Any = {"until": until, "method": "ode", "give_up_after": _EARLY * until}
    return (yield from _try_remedy(flow, first, target, **options)).event_time < math.inf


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
        self._lock = threading.Lock()
        self._stage: Task | None = None

    @cached_property
    def critical_gamma(self) -> float:
        return critical_gamma_or_nan(self._flow)

    def flow_time(self, until: float) -> Timing:
        """Return when gradient flow reaches the target, or inf if that is after `until`."""
        while True:
            with self._lock:  # the cells that wait for it take turns at one solve
                if self._flow_time < math.inf or self._searched >= until:
                    return self._flow_time if self._flow_time <= until else math.inf
                stage, self._stage = self._stage or self._search_further(), None
                fraction = next(stage, None)
                self._stage = None if fraction is None else stage
            if fraction is not None:
                yield fraction

    def _search_further(self) -> Task:
        """The stages are fixed, so that the order of the cells is nothing to the result."""
        end = 30 * self._searched or self.long_horizon
        self._flow_time = yield from arrival(self._flow, self.first, self.target_risk, end)
        self._searched = end


def _in_common(setup: Setup, target: float) -> Hashable:
    return target, _OF_A_LANDSCAPE(setup)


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
    patience = _PATIENCE * flow_time if flow_time < math.inf else _EARLY * until
    give_up_after = patience if setup.schedule == "constant" else math.inf
    probe = partial(
        _try_remedy, target=target, until=until, method=method, give_up_after=give_up_after
    )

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
    "misfit" acts as noise when the student cannot copy the teacher. Steps that do not shrink with
    the gradient leave a "floor". Anything else is "held back".
    """
    if setup.gamma > critical_gamma:
        return "unstable"
    if setup.spherical and setup.r == 1 and not has_escaped:
        return "equator"
    if parts_of(setup).optimizer.is_normalised:
        return "floor"
    if not math.isnan(critical_gamma) or clusters_of(setup):
        return "held back"
    flow, first = as_gradient_flow(setup), first_state(setup, draw_start(setup))
    copied_at = yield from arrival(flow, first, _EXACT_COPY * target, long_horizon(setup))
    return "held back" if copied_at < math.inf else "misfit"
