"""Tell when a run will not reach a risk by its horizon, without following it there.

The run is looked at each time that its age has grown by half. It is given up if its risk would
miss even at several times the present rate of fall, on log axes, and if it shows no sign of
leaving a plateau. The signs come long before the risk falls: the state speeds up, or a direction
of the teacher that the students barely see is growing in them.
"""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.theory.solver.stepping import Solver
from sgdatlas.model.network.layers import Network
from sgdatlas.model.network.state import state_size, unpack
from sgdatlas.numerics.jit import Array

_AGEING = 1.5
_SAFETY, _MARGIN = 3.0, 0.1  # times the rate of fall, and in the log of the risk
_SPEEDING_UP = 1.05
_BARELY_SEEN = 0.3  # a singular value of the cosines between students and teachers


class _Look(NamedTuple):
    t: float
    risk: float
    state: Array

    def speed_since(self, before: "_Look") -> float:
        return float(np.abs(self.state - before.state).max()) / (self.t - before.t)

    def fall_since(self, before: "_Look") -> float:
        return math.log(before.risk / self.risk) / math.log(self.t / before.t)


class Outlook:
    """Has the solver's kernel pause for each look, from the time `first_look` on."""

    def __init__(
        self, solver: Solver, network: Network, target: float, horizon: float, first_look: float
    ) -> None:
        self._sizes = network.p, network.r
        self._solver, self._target, self._horizon = solver, target, horizon
        self._looks: list[_Look] = []
        clock = solver.clock[0]
        clock["next_look"] = max(first_look, math.nextafter(clock["t"], math.inf))

    def is_hopeless(self) -> bool:
        clock = self._solver.clock[0]
        if clock["t"] < clock["next_look"]:
            return False
        clock["next_look"] = _AGEING * clock["t"]
        self._looks.append(
            _Look(float(clock["t"]), float(clock["risk"]), self._solver.state.copy())
        )
        if len(self._looks) < 3:
            return False
        first, second, last = self._looks[-3:]
        fall = max(second.fall_since(first), last.fall_since(second), 0.0)
        reach = _SAFETY * fall * math.log(self._horizon / last.t) + _MARGIN
        is_too_far = math.log(last.risk / self._target) > reach
        if not is_too_far or last.speed_since(second) > _SPEEDING_UP * second.speed_since(first):
            return False
        before, now = self._seen(second), self._seen(last)
        return not ((before < now) & (now < _BARELY_SEEN)).any()

    def _seen(self, look: _Look) -> Array:
        M, Q, _ = unpack(look.state[: state_size(*self._sizes)], *self._sizes)
        return np.linalg.svd(M / np.sqrt(np.abs(Q.diagonal()) + 1e-300), compute_uv=False)
