"""The size and the method of the next step.

The methods of `tableaux` form a ladder, on which each reaches further and is less accurate. A run
climbs while stability holds its steps back, and comes down when the accuracy does.
"""

from typing import Any

import numpy as np

from sgdatlas.numerics import runge_kutta as rk
from sgdatlas.numerics.jit import Array, helper
from sgdatlas.numerics.tableaux import CHEBYSHEV, REACH

# The fields of the solver's clock that this needs. The radius is λ of the fastest mode.
CHOICE = [("step", float), ("radius", float)] + [
    (name, np.int64) for name in ("method", "held_back", "patience", "stages_unmeasured")
]

_HELD_BACK = 0.7  # of a method's reach
_LEAST_PATIENCE = np.array([1, 8])  # steps held back, before the next method is tried
_MOST_PATIENCE = 256
_BREAK_EVEN = np.array([0.0, 3.0, 10.0])  # the h·λ below which the method before costs less
_REJECTIONS_BORNE = 4
_STAGES_OF_A_RADIUS = 4000
_RADIUS_MARGIN = 1.25
_FORGETTING = 0.95  # of the radius in a step, since a mode that has died out cannot be measured


@helper
def choose_step_and_method(clock: Any, slopes: Array, step: float, error_ratio: float) -> None:
    method, is_accepted = clock["method"], error_ratio <= 1.0
    wanted = step * rk.step_factor(error_ratio, method)
    if method == CHEBYSHEV:
        # Rejections suggest that the radius has grown. The method before measures it again.
        clock["held_back"] += not is_accepted
        clock["stages_unmeasured"] += rk.chebyshev_stages(step * clock["radius"])
    elif error_ratio < 1e6:
        stiffness = min(rk.stiffness(slopes, method), 2 * REACH[method])
        clock["radius"] = max(stiffness / step, _FORGETTING * clock["radius"] if method else 0.0)
        clock["held_back"] += is_accepted and step * clock["radius"] > _HELD_BACK * REACH[method]
    clock["step"] = min(wanted, max(0.8 * step, REACH[method] / max(clock["radius"], 1e-300)))

    if clock["step"] * clock["radius"] < _BREAK_EVEN[method]:
        clock["method"], clock["held_back"] = method - 1, 0
        clock["patience"] = min(2 * clock["patience"] + 2, _MOST_PATIENCE)
    elif method == CHEBYSHEV:
        is_stale = clock["stages_unmeasured"] > _STAGES_OF_A_RADIUS  # it may have shrunk
        if is_stale or clock["held_back"] > _REJECTIONS_BORNE:
            clock["method"], clock["held_back"], clock["patience"] = method - 1, 0, 0
            clock["step"] = min(clock["step"], REACH[method - 1] / clock["radius"])
            clock["radius"], clock["stages_unmeasured"] = 0.0 if is_stale else clock["radius"], 0
    elif clock["held_back"] > _LEAST_PATIENCE[method] + clock["patience"]:
        clock["method"], clock["held_back"] = method + 1, 0
        clock["radius"] *= _RADIUS_MARGIN if method + 1 == CHEBYSHEV else 1.0
        clock["step"] = max(clock["step"], 1.3 * _BREAK_EVEN[method + 1] / clock["radius"])
