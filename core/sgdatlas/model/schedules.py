"""The learning rate over a run, as a multiple of γ. Ages are in samples per dimension, n/d."""

import math
from typing import NamedTuple

from sgdatlas.model.setup import Setup
from sgdatlas.numerics.jit import inline


class Schedule(NamedTuple):
    """1 until `onset` and then `factor`, times (1 + age/onset)^−exponent."""

    onset: float = math.inf
    factor: float = 1.0
    exponent: float = 0.0

    def elapsed(self, age: float) -> float:
        """Return the integral of the multiple: the age that a constant rate would need."""
        if not self.exponent:
            return age + (self.factor - 1) * max(0.0, age - self.onset)
        growth, power = math.log1p(age / self.onset), 1 - self.exponent
        return self.onset * (math.expm1(power * growth) / power if power else growth)


def schedule_of(setup: Setup) -> Schedule:
    if setup.schedule == "step":
        return Schedule(setup.schedule_onset, factor=setup.schedule_factor)
    if setup.schedule == "power":
        return Schedule(setup.schedule_onset, exponent=setup.schedule_exponent)
    return Schedule()


@inline
def multiple_at(schedule: Schedule, age: float, past_onset: bool) -> float:
    """The caller says which side of the drop it is on, so that rounding cannot."""
    if schedule.exponent:
        return (1.0 + age / schedule.onset) ** -schedule.exponent
    return schedule.factor if past_onset else 1.0
