"""The work on one diagram: its coarse cells first, then its borders, and what is known so far."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from sgdatlas.analyses.phases.axes import AXES, halved, is_logarithmic
from sgdatlas.analyses.phases.borders import Lattice, Point
from sgdatlas.analyses.phases.cells import Cell, Order, steps_of
from sgdatlas.analyses.phases.chance import Chances
from sgdatlas.analyses.phases.diagnosis import HAS_DIVERGED, NO_MEANING, PHASES
from sgdatlas.analyses.phases.orders import fulfil, weight
from sgdatlas.analyses.phases.plane import Plane, Problem
from sgdatlas.engines import choose, sgd
from sgdatlas.engines.results import THEORIES
from sgdatlas.engines.theory.solver import ode
from sgdatlas.engines.theory.solver.uncertainty import REPLICAS
from sgdatlas.model.parts import parts_of
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.slices import Task, scaled

_COARSEST_STRIDE = 8  # cells apart in the first, rough picture
_WIDE = 32  # rows of more units are filled in last
_SHARE_OF_BORDERS = 0.3  # of the time, for each axis that is refined


class Side(NamedTuple):
    """One axis. `fine` is sorted, and holds `values[n]` at `places[n]`."""

    name: str
    values: Sequence[float]
    is_log: bool
    fine: list[float]
    places: list[int]
    stride: int

    @classmethod
    def of(cls, name: str, values: Sequence[float], halvings: int) -> "Side":
        fine, is_log = sorted(set(values)), is_logarithmic(name, values)
        halvings = 0 if AXES[name].whole or len(fine) == 1 else halvings
        places = (np.searchsorted(fine, values) << halvings).tolist()
        for _ in range(halvings):
            fine = halved(fine, is_log)
        return cls(name, values, is_log, fine, places, 2**halvings)

    def coarseness(self, place: int) -> int:
        """Rank cells as every eighth, then every fourth, and so on. Whole rows differ more from
        their neighbours, so every third comes first, and the rest next.
        """
        if len(self.values) <= _COARSEST_STRIDE // 2:
            return _COARSEST_STRIDE
        if AXES[self.name].whole:
            return _COARSEST_STRIDE - (place % 3 != 1)
        return math.gcd(place // self.stride - _COARSEST_STRIDE // 2, _COARSEST_STRIDE)


class Survey:
    """Arrays are over (y, x). Raises ValueError if no cell has a meaning."""

    def __init__(
        self,
        plane: Plane,
        sides: tuple[Side, Side],
        like: Order,
        starts: int,
        with_error: bool,
    ) -> None:
        self.plane, self.sides, self.like = plane, sides, like
        self.starts = starts
        counts = [len(set(side.places)) for side in sides]
        self.lattice = Lattice(counts, [side.stride for side in sides])
        self.faults: dict[Point, str] = {}
        self.is_done = False
        self._found: dict[Order, Cell] = {}
        self._chances = Chances(starts, self._found)
        self._points: dict[Order, list[Point]] = defaultdict(list)
        self._grid = list(product(sides[0].places, sides[1].places))
        self._orders: dict[Point, Order] = {}
        if not any(self._orders_at([point]) for point in self._grid):
            self._problem_at(self._grid[0])
        # An axis such as the clip can make the averages sampled, in all cells or only beyond a 0.
        rows, columns = ((min(side.places), max(side.places)) for side in sides)
        self._orders_at(list(product(rows, columns)))
        parts = [parts_of(order.problem.setup) for order in self._points]
        self.is_exact = all(each.has_closed_form for each in parts)
        self.has_kinks = any(each.has_kinks for each in parts)
        self.replicas = REPLICAS if with_error and not self.is_exact else ()

    def run(self, client: Any = None) -> Task:
        y, x = self.sides
        levels = {at: min(y.coarseness(at[0]), x.coarseness(at[1])) for at in self._grid}

        def turn(at: Point) -> tuple[int, float]:
            """Cheap cells give the first picture sooner. Later, dear ones first keep cores busy."""
            cost = weight(self._orders[at])
            return -levels[at], cost if levels[at] > _COARSEST_STRIDE / 2 else -cost

        orders = [self._orders[at] for at in sorted(self._orders_at(self._grid), key=turn)]
        yield (done := 0.0)
        stages = [[o for o in orders if (o.problem.setup.p > _WIDE) == last] for last in (0, 1)]
        total = sum(map(weight, orders))
        for stage in filter(None, stages):
            share = sum(map(weight, stage)) / total
            yield from (done + share * fraction for fraction in self._stage(stage, client))
            done += share
        self.is_done = True

    def _stage(self, orders: list[Order], client: Any) -> Task:
        borders = _SHARE_OF_BORDERS * sum(side.stride > 1 for side in self.sides) ** 3
        costs = np.array([1, borders, self.starts - 1, len(self.replicas) / 8])
        cells, borders, starts, errors = costs / costs.sum()
        yield from scaled(fulfil(orders, self._take, client), 0, cells)
        rounds, expected = 0, max(side.stride for side in self.sides).bit_length() - 1
        while points := self.lattice.next_points():
            for fraction in fulfil(list(self._orders_at(points).values()), self._take, client):
                yield cells + borders * min((rounds + fraction) / expected, 0.99)
            rounds += 1
        if self.starts > 1:
            yield from scaled(self._chances.run(orders, client), cells + borders, starts)
        coarser = [again for order in orders for again in self._coarser(order)]
        yield from scaled(fulfil(coarser, self._take, client), 1 - errors, errors)

    def _problem_at(self, point: Point) -> Problem:
        y, x = (side.fine[place] for side, place in zip(self.sides, point, strict=True))
        problem = self.plane.at(x, y)
        choose.ODE.require(problem.setup, "the diagnosis of a phase")
        ode.check_width(problem.setup.p)
        if self.like.method == "sgd":
            sgd.check_limits(problem.setup), steps_of(problem)
        return problem

    def _orders_at(self, points: Sequence[Point]) -> dict[Point, Order]:
        for point in (at for at in points if at not in self._orders):
            try:
                self._orders[point] = order = self.like._replace(problem=self._problem_at(point))
            except ValueError as error:
                self.faults[point], self.lattice.codes[point] = str(error), PHASES.index(NO_MEANING)
            else:
                self._points[order].append(point)
        return {at: self._orders[at] for at in points if at in self._orders}

    def _coarser(self, order: Order) -> list[Order]:
        """Return the runs that state the error of a cell's theory, once that cell is known."""
        if order not in self._found or (engine := self._found[order].engine) not in THEORIES:
            return []
        like = order._replace(method=engine, diagnosed=False)
        return [like._replace(resolution=each) for each in self.replicas]

    def _take(self, order: Order, cell: Cell) -> None:
        self._found[order] = cell
        is_random = cell.engine == "sgd" != order.method and cell.phase != HAS_DIVERGED
        for point in self._points.get(order, ()):
            self.lattice.codes[point] = PHASES.index(cell.phase)
            self.lattice.is_random[point] = is_random

    def _over_grid(self, values: list[Any]) -> Array:
        array = np.array(values)
        return array.reshape(*(len(side.values) for side in self.sides), *array.shape[1:])

    def _cell_at(self, point: Point) -> Cell:
        found = self._found.get(self._orders[point]) if point in self._orders else None
        return found or Cell(NO_MEANING * (point in self.faults), reason=self.faults.get(point, ""))

    def cells(self) -> dict[str, Array]:
        """Return each field of `Cell`. One that is not known yet has the phase ""."""
        cells = [self._cell_at(point) for point in self._grid]
        columns = zip(Cell._fields, zip(*cells, strict=True), strict=True)
        return {name: self._over_grid(list(column)) for name, column in columns}

    def learned_shares(self) -> Array:
        orders = (self._orders.get(point) for point in self._grid)
        return self._over_grid([self._chances.share(o) if o else math.nan for o in orders])

    def replica_risks(self) -> Array:
        """Return the final risks by each coarser resolution, along the first axis."""

        def risks(order: Order | None) -> list[float]:
            orders: Sequence[Any] = (order and self._coarser(order)) or [None] * len(self.replicas)
            return [self._found[o].excess_risk if o in self._found else math.nan for o in orders]

        return np.moveaxis(
            self._over_grid([risks(self._orders.get(at)) for at in self._grid]), 2, 0
        )
