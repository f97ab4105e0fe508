"""The driver's loop, for an f in Python that is too large for a Jacobian."""

import math
from collections.abc import Callable
from typing import cast

import numpy as np

from sgdatlas.numerics.jit import Array, kernel
from sgdatlas.numerics.ode.integrator import DIVERGED, RUNNING, Control, Integrator, new_integrator
from sgdatlas.numerics.ode.output import next_probe, next_record
from sgdatlas.numerics.ode.stepping import accepts, move_on, next_stage
from sgdatlas.numerics.slices import Task

_STAGE, _PROBE, _RECORD, _OVER = range(4)
_NO_EVENTS = cast(int, np.int64(0))  # a literal would compile its callee again


def solve(
    f: Callable[[Array], tuple[float, Array]],
    first: Array,
    times: Array,
    control: Control,
    tolerance: float,
    ceiling: float,
    sizes: Array,
    states: Array,
) -> Task:
    """Follow dy/dt from `first`, and fill `sizes` and `states` at each of `times`.

    f(y) returns the size of y and its slope. From the moment at which the size passes `ceiling`,
    the sizes are inf.
    """
    integrator = new_integrator(first.reshape(1, -1), 0.0, times, control)
    clock, point = integrator.clock[0], integrator.point[: first.size].reshape(first.shape)
    clock["ceiling"], size, phase = ceiling, math.nan, _STAGE
    while (phase := _next_point(integrator, phase, size, tolerance)) != _OVER:
        size, slope = f(point)
        if phase == _STAGE:
            integrator.slopes[clock["row"], : first.size] = slope.ravel()
        elif phase == _RECORD:
            sizes[clock["recorded"] - 1], states[clock["recorded"] - 1] = size, point
        yield 0.999 * float(clock["t"] / max(times[-1], 1e-300))
    if clock["status"] == DIVERGED:
        sizes[clock["recorded"] :] = math.inf


@kernel
def _next_point(integrator: Integrator, phase: int, size: float, tolerance: float) -> int:
    """Go on from `phase` until f is needed, and return what for."""
    clock = integrator.clock[0]
    while True:
        if phase == _STAGE:
            if clock.status != RUNNING:
                return _OVER
            if next_stage(integrator):
                return _STAGE
            phase = _PROBE if accepts(integrator, tolerance, 0.0, 0.0) else _STAGE
        elif phase == _PROBE:
            if next_probe(integrator, size, _NO_EVENTS):
                return _PROBE
            phase = _RECORD
        elif next_record(integrator):
            return _RECORD
        else:
            move_on(integrator)
            phase = _STAGE
