"""Equations that are kept between solves, since setting them up costs as much as a small one."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np

from sgdatlas.model.overlaps import Overlaps
from sgdatlas.model.setup import Setup, beyond_plain
from sgdatlas.online.equations.rates import Equations, Resolution
from sgdatlas.online.network import is_exact, rule_of
from sgdatlas.online.solver.costs import forecast_saving, nanoseconds

_WIDEST_KEPT = 16


class CostedEquations(Equations):
    """With what the solver asks of a network, whatever its γ and noise."""

    def __init__(self, setup: Setup, resolution: Resolution, step: float) -> None:
        super().__init__(setup, resolution, step)
        self.is_exact = is_exact(setup)
        self.savings = {is_rough: forecast_saving(setup, is_rough) for is_rough in (False, True)}
        self._nanoseconds = [nanoseconds(setup, with_noise) for with_noise in (False, True)]

    @property
    def nanoseconds(self) -> float:
        return self._nanoseconds[self.rule.update.gamma > 0]


@contextmanager
def borrowed_equations(
    setup: Setup, resolution: Resolution, step: float
) -> Iterator[CostedEquations]:
    if step or beyond_plain(setup):
        yield CostedEquations(setup, resolution, step)
        return
    given = setup.start if isinstance(setup.start, Overlaps) else None
    teacher = setup.teacher, setup.teacher_weights, setup.teacher_gram, given
    idle = _idle_equations(setup.p, setup.r, setup.student, teacher, resolution)
    try:
        equations = idle.pop()
    except IndexError:
        equations = CostedEquations(setup, resolution, step)
    equations.setup, equations.rule, work = setup, rule_of(setup), equations.work
    work.noise[:] = work.shape[:] = work.precision[:] = 0
    yield equations
    if setup.p <= _WIDEST_KEPT and np.isfinite(work.fields.table).all():
        idle.append(equations)


@lru_cache(maxsize=24)
def _idle_equations(*key: Hashable) -> list[CostedEquations]:
    return []
