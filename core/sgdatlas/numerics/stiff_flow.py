"""A gradient flow too large for a Jacobian, followed to long times.

Near a minimum, the fastest mode holds the steps of an ordinary method to a fixed size. From then
on the steps are Runge–Kutta–Chebyshev ones, whose reach grows as the square of their cost
(Sommeijer, Shampine and Verwer 1998).
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sgdatlas.numerics import runge_kutta as rk
from sgdatlas.numerics.jit import Array, kernel
from sgdatlas.numerics.tableaux import CHEBYSHEV, REACH

_PLAIN_STEPS = 150
_POWER_ITERATIONS, _STEPS_PER_RADIUS, _RADIUS_MARGIN = 12, 25, 1.3
_NUDGE = 1e-7


@kernel
def _weights(stages: int, stage: int) -> tuple[float, float, float, float]:
    return rk.chebyshev_weights(stages, stage)


class StiffFlow:
    """The solution of dy/dt = rates(y) from `first`, up to the time `end`."""

    def __init__(
        self, rates: Callable[[Array], Array], first: Array, end: float, rtol: float, atol: float
    ) -> None:
        from scipy.integrate import RK45  # slow to import, and only needed here

        self._rates, self._rtol, self._atol = rates, rtol, atol
        self._plain: Any = RK45(lambda _, y: rates(y), 0, first, end, rtol=rtol, atol=atol)
        self.t, self._y, self._slope = 0.0, first, self._plain.f
        self._steps, self._size, self._radius = 0, 0.0, 0.0
        self._fastest = np.random.default_rng(0).normal(size=first.size)
        self.has_failed = False

    def advance(self, goal: float) -> Iterator[bool]:
        """Work up to `goal`. Yields often, and whether `rates` was last asked at a step's end."""
        while self.t < goal and not self.has_failed:
            if self._steps < _PLAIN_STEPS:
                self._plain.step()
                self.t, self._y, self._slope = self._plain.t, self._plain.y, self._plain.f
                self._size, self.has_failed = self._plain.step_size, self._plain.status == "failed"
            else:
                yield from self._chebyshev_step(goal)
            self._steps += 1
            yield True

    def at(self, goal: float) -> Array:
        """Return the solution at the goal of the last advance."""
        return self._y if goal == self.t else self._plain.dense_output()(goal)

    def _measure_radius(self) -> Iterator[bool]:
        nudge = _NUDGE * max(float(np.linalg.norm(self._y)), 1.0)
        for _ in range(_POWER_ITERATIONS):
            moved = self._y + nudge * self._fastest / np.linalg.norm(self._fastest)
            response = (self._rates(moved) - self._slope) / nudge
            self._fastest = response if response.any() else self._fastest
            self._radius = _RADIUS_MARGIN * max(float(np.linalg.norm(response)), 1e-300)
            yield False

    def _chebyshev_step(self, goal: float) -> Iterator[bool]:
        is_due = self._steps % _STEPS_PER_RADIUS == 0 or not self._radius
        while not self.has_failed:
            if is_due:
                yield from self._measure_radius()
            reach = REACH[CHEBYSHEV] / self._radius
            step = min(self._size, goal - self.t, reach)
            stages = 1 + int(math.sqrt(1 + 1.54 * step * self._radius))
            slope, last, before = self._slope, 0 * self._y, 0 * self._y
            for stage in range(1, stages + 1):
                a, b, c, d = _weights(stages, stage)
                last, before = a * last + b * before + c * slope + d * self._slope, last
                slope = self._rates(trial := self._y + step * last)
                yield False
            error = step * (0.4 * (self._slope + slope) - 0.8 * last)
            ratio = math.sqrt(np.mean((error / (self._atol + self._rtol * np.abs(trial))) ** 2))
            growth = min(5.0, max(0.1, 0.8 / max(ratio, 1e-9) ** (1 / 3))) if ratio >= 0 else 0.1
            if ratio <= 1:
                self._size = max(step * growth, self._size * (step < self._size))
                self.t = goal if step == goal - self.t else self.t + step
                self._y, self._slope = trial, slope
                return
            self._size, is_due = step * growth, True
            self.has_failed = self._size <= 1e-14 * self.t
