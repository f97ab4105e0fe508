"""What a run watches for, and how it can end. The ODE and SGD share these."""

import math
from typing import Any, NamedTuple

import numpy as np

from sgdatlas.model.overlaps import DIVERGED_NORM
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.online.network import Network

NO_EVENT, OVERLAP, RISK, BLOW_UP = 0, 1, 2, 3
RUNNING, COMPLETED, ESCAPED, DIVERGED = 0, 1, 2, 3


class Event(NamedTuple):
    """Every teacher has a student at |cosine| ≥ `level`, or the excess risk is ≤ `level`."""

    kind: int = NO_EVENT
    level: float = math.nan
    stops: bool = False


NOTHING = Event()


def default_overlap_threshold(r: int) -> float:
    """With several teachers a cosine of 0.5 is reached on the plateau; 0.9 marks its end."""
    return 0.5 if r == 1 else 0.9


class Outcome:
    """What one run has recorded so far. NaN is not yet known; inf is never, or diverged."""

    def __init__(self, risks: Array, states: Array | None = None) -> None:
        self.risks = risks
        self.states = np.empty((0, 0)) if states is None else states
        self.status = RUNNING
        self.event_time = math.nan
        self.end_time = math.nan
        self.evaluations = self.noise_terms = 0


@inline
def aligned(overlap: Any, teacher_norm: float, student_norm: Any, level: float) -> Any:
    """Whether the |cosine| reaches `level`, for numbers or for lanes."""
    return (overlap * overlap >= level * level * teacher_norm * student_norm) & (student_norm > 0.0)


@helper
def every_teacher_found(network: Network, state: Array, level: float) -> bool:
    p, r = network.p, network.r
    for k in range(r):
        found = False
        for i in range(p):
            row = i * (r + p + 1)
            found |= aligned(state[row + k], network.P[k, k], state[row + r + i], level)
        if not found:
            return False
    return True


@helper
def has_diverged(network: Network, state: Array) -> bool:
    p, r = network.p, network.r
    for i in range(p):  # noqa: SIM110 (numba has no generator expressions)
        if not state[i * (r + p + 1) + r + i] <= DIVERGED_NORM:
            return True
    return False
