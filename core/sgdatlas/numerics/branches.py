"""Thresholds from a curve of fixed points, where iterating would slow to a halt."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from sgdatlas.numerics.jit import Array

_FLAT = 1e-12  # relative changes below this are rounding


class Branches:
    """The fixed point x exists at the signal strength `signal(x)`, and x grows with the overlap.

    Where the curve is S-shaped, an uninformed start stays on the low branch up to its `top`,
    while the high branch exists from the `dip`. The larger `free_entropy(x, signal)` dominates.
    The first point of `grid` stands for no overlap, and the last for perfect recovery.
    """

    def __init__(
        self,
        signal: Callable[[Any], Any],
        free_entropy: Callable[[float, float], Any],
        grid: Array,
    ) -> None:
        self._signal, self._free_entropy, self._grid = signal, free_entropy, grid
        self._signals = signal(grid)
        falling = np.flatnonzero(np.diff(np.log(self._signals)) < -_FLAT)
        self.has_jump = bool(falling.size)
        self._top = self._dip = grid[-1]
        if self.has_jump:
            self._top, self._dip = self._turn(falling[0], -1), self._turn(falling[-1] + 1, 1)
        self.onset = float(self._signals[0])
        self.top, self.dip = (
            float(signal(x)) if self.has_jump else math.nan for x in (self._top, self._dip)
        )

    def uninformed(self, signal: float) -> float:
        if self.has_jump and signal > self.top:
            return self._solve(signal, self._dip, self._grid[-1])
        return self._solve(signal, self._grid[0], self._top)

    def informed(self, signal: float) -> float:
        if self.has_jump and signal >= self.dip:
            return self._solve(signal, self._dip, self._grid[-1])
        return self._solve(signal, self._grid[0], self._top)

    def optimal(self, signal: float) -> float:
        return self.informed(signal) if signal >= self.crossing else self.uninformed(signal)

    @cached_property
    def crossing(self) -> float:
        """The signal from which the high branch dominates."""

        def lead(signal: float) -> float:
            high, low = self.informed(signal), self.uninformed(signal)
            return float(self._free_entropy(high, signal) - self._free_entropy(low, signal))

        if not self.has_jump or self._dip == self._grid[-1] or lead(self.dip) >= 0:
            return self.dip
        return self.top if lead(self.top) <= 0 else brentq(lead, self.dip, self.top, rtol=1e-12)

    def _turn(self, place: int, sign: int) -> float:
        if place == 0 or (
            sign > 0 and self._signals[-1] < self._signals[place] * (1 + 100 * _FLAT)
        ):
            return float(self._grid[0 if place == 0 else -1])
        bounds = self._grid[place - 1], self._grid[place + 1]
        return float(minimize_scalar(lambda x: sign * self._signal(x), bounds=bounds).x)

    def _solve(self, signal: float, low: float, high: float) -> float:
        if signal >= self._signal(high):
            return float(high)
        if signal <= self._signal(low):
            return float(low)
        return float(brentq(lambda x: self._signal(x) - signal, low, high))
