"""Hand out the runs that a diagram needs, on this machine or on a cluster."""

import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from cachetools import LRUCache

from sgdatlas.analyses.phases.cells import LEFT_TO_SGD, Cell, Order, Take, run_cells
from sgdatlas.analyses.phases.plane import Problem
from sgdatlas.engines import sgd
from sgdatlas.engines.theory.averages.base import USUAL
from sgdatlas.engines.theory.solver.costs import table_bytes
from sgdatlas.numerics.remote import map_remotely
from sgdatlas.numerics.slices import Task, scaled, sharing_cores, side_by_side

_REMOTE_PARTS = 256  # enough to keep a cluster busy, without a message for each cell
_SHARE_OF_THEORY = 0.7  # of the reported progress. Nobody knows yet how many cells will need SGD.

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
    """Run the orders, roughly in turn, and `take` each cell as it is known.

    Those that are left to SGD come last, so that they can share its lanes. Those of like γ
    share them, since a group ends early only if all its runs diverge.
    """
    left: dict[Order, Order] = {}

    def sort(order: Order, cell: Cell) -> None:
        if cell.phase == LEFT_TO_SGD:
            left[order._replace(method="sgd")] = order
        else:
            take(order, cell)

    share = _SHARE_OF_THEORY if any(order.method == "auto" for order in orders) else 1.0
    yield from scaled(_hand_out(orders, sort, client), 0, share)
    in_turn = [again for o in orders if left and (again := o._replace(method="sgd")) in left]
    in_turn.sort(key=lambda order: order.problem.setup.gamma)
    simulating = _hand_out(in_turn, lambda order, cell: take(left[order], cell), client)
    yield from scaled(simulating, share, 1 - share)


def _hand_out(orders: Sequence[Order], take: Take, client: Any) -> Task:
    def keep(order: Order, cell: Cell) -> None:
        if _kept is not None:
            with _lock:
                _kept[order] = cell
        take(order, cell)

    with _lock:
        known = {} if _kept is None else {order: _kept[order] for order in orders if order in _kept}
    _take_all(take, known)
    groups = list(_grouped([order for order in dict.fromkeys(orders) if order not in known]))
    if client is None:
        costs = [weight(group[0]) for group in groups]
        tasks, held = (run_cells(group, keep) for group in groups), _most_bytes(groups)
        yield from side_by_side(tasks, costs, bytes_each=held)
    elif count := min(len(groups), _REMOTE_PARTS):
        parts = [groups[first::count] for first in range(count)]
        yield from map_remotely(client, _on_a_worker, parts, partial(_take_all, keep))


def _most_bytes(groups: Sequence[Sequence[Order]]) -> float:
    setups = [group[0].problem.setup for group in groups if group[0].method == "sgd"]
    widest = max((group[0].problem.setup for group in groups), key=lambda s: s.p, default=None)
    return max([table_bytes(widest) if widest else 1.0, *map(sgd.group_bytes, setups)])


def _take_all(take: Take, cells: dict[Order, Cell]) -> None:
    for order, cell in cells.items():
        take(order, cell)


def _on_a_worker(groups: Sequence[Sequence[Order]]) -> dict[Order, Cell]:
    cells: dict[Order, Cell] = {}
    with sharing_cores(1):
        for group in groups:
            deque(run_cells(group, cells.__setitem__), maxlen=0)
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
