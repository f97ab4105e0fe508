"""How γ changes over a run. Ages are in samples per dimension, n/d.

Each kind of schedule gives its `multiple` of γ, the integral of that, and its `corners`: the ages
at which it jumps or bends, where a solver has to stop.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sgdatlas.formulas.corners import corners_of
from sgdatlas.formulas.instructions import Program
from sgdatlas.formulas.program import compile_tree, evaluate
from sgdatlas.formulas.syntax import FormulaError, Node, parse
from sgdatlas.model.arrays import finite_array, numbers_in, refuse_decimal_commas
from sgdatlas.model.refusals import refuse
from sgdatlas.model.settings import GAMMA, ChoiceOrFormula
from sgdatlas.numerics.jit import Array, inline

MOST_CORNERS = 20_000  # that a formula's `corners` lists
_VARIABLES = ("n", "d")
_AGES = np.append(0, np.geomspace(1e-3, 1e9, 200))
_ROUNDING = 1e-12  # relative, in an age or in a multiple of γ
_TABLE = re.compile(r"\s*[\[({]+\s*[-+.\deE]+\s*[,:][-+.\deE,:;\s()\[\]{}]*")


class Schedule(NamedTuple):
    """The multiple of γ: 1 until `onset` and then `factor`, times (1 + age/onset)^−exponent."""

    onset: float = math.inf
    factor: float = 1.0
    exponent: float = 0.0

    def multiple(self, age: float | Array) -> Array:
        drop = np.where(age >= self.onset, self.factor, 1.0)
        return drop * (1 + age / self.onset) ** -self.exponent

    def elapsed(self, age: float) -> float:
        """Return the integral of the multiple: the age that a constant rate would need."""
        if not self.exponent:
            return age + (self.factor - 1) * max(0.0, age - self.onset)
        growth, power = math.log1p(age / self.onset), 1 - self.exponent
        return self.onset * (math.expm1(power * growth) / power if power else growth)

    def corners(self, age: float) -> Array:
        """Return the ages at which it jumps or bends, at least up to `age`."""
        return np.array([] if self.factor == 1 else [self.onset])

    def check(self, age: float) -> None:
        """Raise ValueError unless it is finite up to `age`."""


class TypedSchedule(NamedTuple):
    """The multiple of γ as a formula in n and d. Where that is negative, the multiple is 0."""

    program: Program
    d: int

    def multiple(self, age: float | Array) -> Array:
        return np.maximum(evaluate(self.program, (age * self.d, self.d)), 0.0) + 0 * age

    def elapsed(self, age: float) -> float:
        return _integral(self, age)

    def corners(self, age: float) -> Array:
        return _corners(self, 2.0 ** math.frexp(age)[1])  # which similar runs share

    def check(self, age: float) -> None:
        ages = _grid(age * (1 - _ROUNDING))  # no step is taken at the very end
        if not (is_finite := np.isfinite(self.multiple(ages))).all():
            raise ValueError(
                f"schedule is not finite at n/d = {ages[is_finite.argmin()]:.3g}, and this run "
                f"goes on to {age:.3g}: end it earlier, or bound the formula with min or max"
            )


class TableSchedule(NamedTuple):
    """Straight lines between points, and level beyond them. At a jump, the later point counts."""

    points: Array  # [age or multiple, point]

    def multiple(self, age: float | Array) -> Array:
        return np.interp(age, self.points[0], self.points[1])

    def elapsed(self, age: float) -> float:
        return _integral(self, age)

    def corners(self, age: float) -> Array:
        return self.points[0]

    def check(self, age: float) -> None:
        pass


def _grid(age: float) -> Array:
    return age * np.union1d(np.linspace(0, 1, 2001), np.geomspace(1e-12, 1, 1000))


@lru_cache(maxsize=64)
def _corners(schedule: TypedSchedule, age: float) -> Array:
    samples = _grid(age) * schedule.d
    return corners_of(schedule.program, samples, schedule.d, MOST_CORNERS) / schedule.d


def _integral(schedule: TypedSchedule | TableSchedule, age: float) -> float:
    """The midpoint rule, which does not look at either side's value at a jump."""
    edges = np.union1d(age * np.linspace(0, 1, 4001) ** 2, schedule.corners(age).clip(max=age))
    return float(np.diff(edges) @ schedule.multiple((edges[1:] + edges[:-1]) / 2))


def schedule_from(text: str, d: int) -> TypedSchedule | TableSchedule:
    """`text` has passed `ScheduleSetting`."""
    return _table(text) if _TABLE.fullmatch(text) else TypedSchedule(schedule_program(text), d)


@lru_cache(maxsize=64)
def _table(text: str) -> TableSchedule:
    return TableSchedule(np.array(numbers_in("schedule", text)).T.copy())


@lru_cache(maxsize=64)
def schedule_program(text: str) -> Program:
    """Whether it stays finite depends on how long a run is, so each run checks that."""
    program = compile_tree(_ending_at_zero(parse(text, _VARIABLES)), text, _VARIABLES)
    multiples = TypedSchedule(program, 1000).multiple(_AGES)
    if not np.isfinite(multiples[0]):
        raise FormulaError("the formula is not finite at n/d = 0")
    if not (multiples > 0).any() and not _is_ever_positive(TypedSchedule(program, 1000)):
        raise FormulaError("the formula is never above 0, so SGD would not move")
    return program


def _is_ever_positive(schedule: TypedSchedule) -> bool:
    return bool((schedule.multiple(schedule.corners(_AGES[-1])) > 0).any())


def _ending_at_zero(node: Node) -> Node:
    """A root of what has turned negative is 0, so that (1 − n/d/30)^0.9 stays 0 after 30."""
    parts = tuple(map(_ending_at_zero, node.arguments))
    is_root = node.kind == "sqrt" or (node.kind in ("^", "pow", "power") and _is_fraction(parts[1]))
    if is_root:
        zero = Node("number", node.position, text="0")
        parts = Node("max", node.position, (parts[0], zero)), *parts[1:]
    return node._replace(arguments=parts)


def _is_fraction(exponent: Node) -> bool:
    value = evaluate(compile_tree(exponent, "", _VARIABLES), (math.nan, math.nan))
    return bool(value % 1 > 0)


@dataclass(frozen=True)
class ScheduleSetting(ChoiceOrFormula):
    """A table of points is held as its text, as a formula is."""

    @property
    def allowed(self) -> str:
        return f"{super().allowed}, or points such as [(0, 0), (5, 1), (50, 0)]"

    def check(self, value: Any) -> str:
        if isinstance(value, str) and _TABLE.fullmatch(value) and value.count(",") > 0:
            refuse_decimal_commas(self.name, re.sub(r"([\])]),\s+", r"\1,", value))
            pairs = re.sub(r"[)}]", "]", value.replace(",", "],") if ":" in value else value)
            value = numbers_in(self.name, pairs.replace(":", ","))
        if isinstance(value, Mapping | zip):
            value = list(value.items() if isinstance(value, Mapping) else value)
        if isinstance(value, str) or not hasattr(value, "__len__"):
            return super().check(value)
        rows = (", ".join(map(GAMMA.text, point)) for point in self._points(value).tolist())
        return f"[[{'], ['.join(rows)}]]"

    def _points(self, value: Any) -> Array:
        points = finite_array(self.name, value, 2)
        if points.shape[1] != 2 or np.ndim(value) != 2 or len(points) >= MOST_CORNERS:
            allowed = f"under {MOST_CORNERS:,} pairs (n/d, multiple of γ): zip the two lists"
            raise refuse(self.name, value, allowed)
        ages, multiples = (finite_array(self.name, column, 1) for column in np.asarray(value).T)
        if ages[0] < 0 or (np.diff(ages) < 0).any():
            raise refuse(self.name, value, "points whose n/d are in increasing order, from 0 on")
        if multiples.max() <= 0 or multiples.min() < -_ROUNDING * multiples.max():
            raise refuse(self.name, value, "points whose multiples of γ are 0 or above, not all 0")
        return np.column_stack([ages, multiples.clip(min=0)])


@inline
def multiple_at(schedule: Schedule, age: float, past_onset: bool) -> float:
    """The caller says which side of the drop it is on, so that rounding cannot."""
    if schedule.exponent:
        return (1.0 + age / schedule.onset) ** -schedule.exponent
    return schedule.factor if past_onset else 1.0


@inline
def interpolated(points: Array, age: float) -> float:
    """Join the points [age or multiple, point] by lines. At a jump, the later point counts."""
    after, last = 0, points.shape[1]
    while after < last:
        middle = (after + last) // 2
        if points[0, middle] <= age:
            after = middle + 1
        else:
            last = middle
    if after == 0 or after == points.shape[1]:
        return points[1, max(after - 1, 0)]
    share = (age - points[0, after - 1]) / (points[0, after] - points[0, after - 1])
    return points[1, after - 1] + share * (points[1, after] - points[1, after - 1])
