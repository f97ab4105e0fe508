"""Tell when a run whose averages are sampled has stopped moving.

Its rates never vanish: they jump as sample points cross a kink, and the state trembles around
the fixed point. So the state is compared each time that the age of the run has doubled.
"""

import math

import numpy as np

from sgdatlas.engines.theory.solver.stepping import FINE, Solver
from sgdatlas.numerics.jit import Array

_LEAST_EVALUATIONS = 600  # between two looks, so that only a crawl is cut short
_TREMBLE, _RISK_TREMBLE = 2e-3, 1e-2  # relative to the state and to the risk
_WHEN_ROUGH = 5  # looser steps tremble more
_GROWTH = 2  # a run that leaves a plateau moves far more in each doubling than in the last


class Watch:
    def __init__(self, solver: Solver) -> None:
        self._solver, self._moved = solver, math.nan
        self._slack = 1 if solver.care == FINE else _WHEN_ROUGH
        self._mark()

    def _mark(self) -> None:
        self._then: Array = self._solver.clock.copy()
        self._state = self._solver.state.copy()

    def sees_rest(self) -> bool:
        now, then, state = self._solver.clock[0], self._then[0], self._solver.state
        if (
            now["t"] < 2 * then["t"]
            or now["evaluations"] < then["evaluations"] + _LEAST_EVALUATIONS
        ):
            return False
        moved = np.abs(state - self._state).max() / np.abs(state).max()
        is_level = abs(now["risk"] - then["risk"]) <= self._slack * _RISK_TREMBLE * now["risk"]
        rests = is_level and moved <= self._slack * _TREMBLE and moved <= _GROWTH * self._moved
        self._moved = moved
        self._mark()
        return bool(rests)
