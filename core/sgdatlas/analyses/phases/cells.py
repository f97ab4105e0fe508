"""The runs behind the cells of a diagram, on this machine or on a cluster."""

import math
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from sgdatlas.analyses.phases.diagnosis import (
    HAS_DIVERGED,
    LEARNED,
    Landscape,
    diagnose,
    landscape_of,
)
from sgdatlas.analyses.phases.plane import Problem
from sgdatlas.engines import sgd
from sgdatlas.engines.curves import readings
from sgdatlas.engines.events import NOTHING, Outcome
from sgdatlas.engines.simulator import Member
from sgdatlas.engines.theory.equations.blocks import whole_size
from sgdatlas.engines.theory.equations.rates import USUAL, Resolution
from sgdatlas.engines.theory.equations.step_size import caveat
from sgdatlas.engines.theory.solver import ode
from sgdatlas.model.network.state import state_size, unpack
from sgdatlas.model.parts import parts_of
from sgdatlas.model.setup import Setup, classifies, loss_of, time_of_budget
from sgdatlas.numerics.remote import map_remotely
from sgdatlas.numerics.slices import Task, sharing_cores, side_by_side

# The solver's bound is cautious: at this one, a final risk is within 1% of its curve's.
CELL_RTOL = 0.1
_SAMPLED_LOSS_RTOL = 0.01  # a kink in the loss hides part of a step's error from its estimate
_CLOSE = 0.01  # to the target. Such a cell is solved again, at last as its curve is.
# Where the risk still falls this fast, a small shift in time is a large error.
_LAST_STRETCH, _STEEP_FALL = np.array([0.95, 1.0]), 0.75
_LEAST_RISK = 1e-9  # of the target, below which rounding sets the error
_SATURATED = 300  # a squared norm
_REMOTE_PARTS = 256


class Order(NamedTuple):
    """One run that a diagram needs. Equal orders give equal cells."""

    problem: Problem
    method: str
    target: float
    diagnosed: bool = True  # otherwise only the final risk is wanted, and whether it has learned
    with_critical: bool = False
    resolution: Resolution = USUAL


class Cell(NamedTuple):
    phase: str
    excess_risk: float = math.nan
    escape_time: float = math.nan
    samples_to_learn: float = math.nan
    horizon: float = math.nan
    target_risk: float = math.nan
    flow_horizon: float = math.nan
    flow_time: float = math.nan
    critical_gamma: float = math.nan
    wrong_signs: float = math.nan
    holds: bool = True


Take = Callable[[Order, Cell], None]
_kept: "LRUCache[Order, Cell] | None" = None
_lock = threading.Lock()


def keep_cells(count: int) -> None:
    """From now on keep the latest cells, so that a zoomed diagram computes only new ones."""
    global _kept
    _kept = _kept or LRUCache(count)


def weight(order: Order) -> float:
    """Return a run's cost, against others of the same diagram."""
    setup = order.problem.setup
    cost = 10.0 + (setup.p + setup.r) ** (1 if order.method == "sgd" else 2)
    return cost * (1 if order.diagnosed else 0.5) * order.resolution.points / USUAL.points


def fulfil(orders: Sequence[Order], take: Take, client: Any = None) -> Task:
    """Run the orders, roughly in turn, and `take` each cell as it is known."""

    def keep(order: Order, cell: Cell) -> None:
        if _kept is not None:
            with _lock:
                _kept[order] = cell
        take(order, cell)

    with _lock:
        known = {} if _kept is None else {order: _kept[order] for order in orders if order in _kept}
    for order, cell in known.items():
        take(order, cell)
    groups = list(_grouped([order for order in dict.fromkeys(orders) if order not in known]))
    if client is None:
        costs = [weight(group[0]) for group in groups]
        yield from side_by_side((_run(group, keep) for group in groups), costs)
        return
    count = min(len(groups), _REMOTE_PARTS)
    parts = [groups[first::count] for first in range(count)]
    yield from map_remotely(client, _on_a_worker, parts, partial(_take_all, keep))


def _take_all(take: Take, cells: dict[Order, Cell]) -> None:
    for order, cell in cells.items():
        take(order, cell)


def _on_a_worker(groups: Sequence[Sequence[Order]]) -> dict[Order, Cell]:
    cells: dict[Order, Cell] = {}
    with sharing_cores(1):
        for group in groups:
            deque(_run(group, cells.__setitem__), maxlen=0)
    return cells


def _grouped(orders: Sequence[Order]) -> Iterator[Sequence[Order]]:
    """The simulator takes eight runs at once, if they differ only in γ and the seed."""
    alike: dict[Problem, list[Order]] = defaultdict(list)
    for order in orders:
        if order.method != "sgd":
            yield [order]
        else:
            setup, budget = order.problem
            alike[Problem(setup.replace(gamma=1.0, seed=0), budget)].append(order)
    turn = {order: n for n, order in enumerate(orders)} if alike else {}
    groups = (group for like, same in alike.items() for group in sgd.in_groups(like.setup, same))
    yield from sorted(groups, key=lambda group: turn[group[0]])


def _run(orders: Sequence[Order], take: Take) -> Task:
    landscapes = [landscape_of(order.problem.setup, order.target) for order in orders]
    setup = orders[0].problem.setup
    size = whole_size(setup, True) if setup.momentum else landscapes[0].first.size
    records = 1 if orders[0].method == "sgd" else _LAST_STRETCH.size
    runs = [Outcome(np.empty(records), np.zeros((records, size))) for _ in orders]
    if orders[0].method != "sgd":
        running = _solve(orders[0], landscapes[0], runs[0])
    else:
        running = _simulate(orders, landscapes, runs)
    yield from (0.8 * fraction for fraction in running)
    for order, landscape, run in zip(orders, landscapes, runs, strict=True):
        yield from (0.9 for _ in _judge(order, landscape, run, take))


def _solve(order: Order, landscape: Landscape, run: Outcome) -> Task:
    setup, target = order.problem.setup, landscape.target_risk
    times = time_of_budget(*order.problem) * _LAST_STRETCH
    event = landscape.escape if order.diagnosed else NOTHING
    options: Any = {"target": target, "resolution": order.resolution, "method": order.method}
    solve = partial(ode.solve, setup, landscape.first, times, run, event, **options)
    rtol = _SAMPLED_LOSS_RTOL if loss_of(setup).feedback is None else CELL_RTOL
    yield from solve(rtol=rtol)
    before, risk = run.risks
    is_steep = _LEAST_RISK * target < risk < _STEEP_FALL * before
    if is_steep or abs(risk / target - 1) < _CLOSE:
        yield from solve(rtol=rtol / 5)
    if abs(run.risks[-1] / target - 1) < _CLOSE / 5 or _is_saturated(setup, run):
        yield from solve()


def _is_saturated(setup: Setup, run: Outcome) -> bool:
    """Few sample points meet the slope of a very long unit, so the rates have narrow spikes."""
    if parts_of(setup).has_closed_form or parts_of(setup).has_kinks or run.risks[-1] == math.inf:
        return False
    Q = unpack(run.states[-1, : state_size(setup.p, setup.r)], setup.p, setup.r)[1]
    return bool(Q.max() > _SATURATED)


def _simulate(
    orders: Sequence[Order], landscapes: Sequence[Landscape], runs: Sequence[Outcome]
) -> Task:
    setups = [order.problem.setup for order in orders]
    members = [
        Member(landscape.start, 0, setup.gamma, run, landscape.escape, seed=setup.seed)
        for setup, landscape, run in zip(setups, landscapes, runs, strict=True)
    ]
    return sgd.run(setups[0], members, steps_of(orders[0].problem))


def steps_of(problem: Problem) -> Any:
    return sgd.steps_at(problem.setup, np.array([time_of_budget(*problem)]), "the horizon")


def _judge(
    order: Order, landscape: Landscape, run: Outcome, take: Take
) -> Generator[float, None, None]:
    risk, target = float(run.risks[-1]), landscape.target_risk
    if not order.diagnosed:
        take(order, Cell(LEARNED if risk <= target else HAS_DIVERGED * (risk == math.inf), risk))
        return
    critical = landscape.critical_gamma if order.with_critical else math.nan
    phase, needed = yield from diagnose(*order.problem, landscape, run, order.method)
    horizon, flow_horizon = time_of_budget(*order.problem), landscape.long_horizon
    flow_time = yield from landscape.flow_time(max(flow_horizon, horizon))
    facts = horizon, target, flow_horizon, flow_time, critical
    setup, cell = order.problem.setup, Cell(phase, risk, run.event_time, needed, *facts)
    if classifies(setup):
        excess_risk = readings(setup, run.risks, run.states)["excess_risk"][-1].item()
        cell = cell._replace(excess_risk=excess_risk, wrong_signs=risk)
    take(order, cell._replace(holds=order.method == "sgd" or not caveat(setup, order.method)))
