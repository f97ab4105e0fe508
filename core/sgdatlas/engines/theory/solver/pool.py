"""Equations that are kept between solves, since setting them up costs as much as a small one."""

import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from sgdatlas.engines.network import is_exact
from sgdatlas.engines.theory.equations.rates import Equations, Resolution
from sgdatlas.engines.theory.equations.scales import null_risk
from sgdatlas.engines.theory.solver.costs import forecast_saving, nanoseconds
from sgdatlas.engines.theory.solver.forecast import ForecastRoom
from sgdatlas.model.network.overlaps import GivenStart
from sgdatlas.model.network.state import state_size
from sgdatlas.model.parts import parts_of
from sgdatlas.model.setup import Setup, beyond_plain, student_of, teacher_is_rough
from sgdatlas.numerics.lanes import padded_zeros
from sgdatlas.numerics.tableaux import SLOPES

_WIDEST_KEPT = 16


class CostedEquations(Equations):
    """With the facts and the room that the solver needs for a network, whatever its γ and noise."""

    def __init__(self, setup: Setup, resolution: Resolution, step: float) -> None:
        super().__init__(setup, resolution, step)
        self.is_exact = is_exact(setup)
        self.savings = {is_rough: forecast_saving(setup, is_rough) for is_rough in (False, True)}
        self._nanoseconds = [nanoseconds(setup, with_noise) for with_noise in (False, True)]
        self.forecast_room = ForecastRoom(self.work.shape.size)
        self.null_risk = null_risk(setup) if teacher_is_rough(setup) else 0.0
        self.slope_power = student_of(setup).slope_power
        size = self.whole_state(np.zeros(state_size(setup.p, setup.r))).size
        self.rows = padded_zeros(4 + SLOPES, size)

    @property
    def nanoseconds(self) -> float:
        return self._nanoseconds[self.parts.optimizer.gamma > 0]


@contextmanager
def borrowed_equations(
    setup: Setup, resolution: Resolution, step: float
) -> Iterator[CostedEquations]:
    # Of all that goes beyond plain SGD, only a spectrum's arrays do not depend on γ or the noise.
    if step or len(beyond_plain(setup)) > (setup.inputs is not None):
        yield CostedEquations(setup, resolution, step)
        return
    given = setup.start if isinstance(setup.start, GivenStart) else None
    teacher: Any = setup.teacher, setup.teacher_weights, setup.teacher_gram, given
    blocks = setup.inputs and (setup.inputs, setup.d)
    idle = _idle_equations(setup.p, setup.r, setup.student, teacher, blocks, resolution)
    try:
        equations = idle.pop()
    except IndexError:
        equations = CostedEquations(setup, resolution, step)
    equations.setup, equations.parts, work = setup, parts_of(setup), equations.work
    for array in (work.noise, work.shape, work.precision, equations.rows):
        array.fill(0)
    yield equations
    if setup.p <= _WIDEST_KEPT and math.isfinite(work.fields.table.sum()):
        idle.append(equations)


@lru_cache(maxsize=24)
def _idle_equations(*key: Hashable) -> list[CostedEquations]:
    return []
