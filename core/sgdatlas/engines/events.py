"""What a run watches for, and how it can end. The ODE and SGD share these."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from sgdatlas.model.network.layers import Network
from sgdatlas.model.network.state import row_of
from sgdatlas.model.setup import Setup, classifies, loss_of
from sgdatlas.numerics.jit import Array, helper, inline, kernel

NO_EVENT, OVERLAP, SPAN, RISK, BLOW_UP = range(5)
RUNNING, COMPLETED, ESCAPED, DIVERGED = range(4)
_FAR_ABOVE = 1e3  # times the first risk or the null risk: well clear of a passing overshoot
_NO_DIRECTIONS = np.empty((0, 0))


class Event(NamedTuple):
    """One of four kinds:

    OVERLAP  every teacher has a student at |cosine| ≥ `cosine`
    SPAN     the students' cosines with `directions` have no singular value below `cosine`,
             or else RISK holds
    RISK     the excess risk is at most `risk`
    BLOW_UP  the excess risk is above `risk`, or not a number
    """

    kind: int = NO_EVENT
    cosine: float = math.nan
    risk: float = math.nan
    stops: bool = False
    directions: Array = _NO_DIRECTIONS  # rows that mix the teachers into orthonormal vectors


NOTHING = Event()


@register_jitable
def divergence_level(first_risk: float, null_risk: float, noise: float) -> float:
    """Return the excess risk that is far above both the start's and ½E[y²].

    Large weights prove nothing: a large teacher needs them, and erf's risk is bounded anyway.
    """
    return _FAR_ABOVE * max(first_risk, null_risk + noise / 2)


def has_blown_up(setup: Setup, risk: float, first_risk: float, labels: Array) -> bool:
    """Judge a training risk. Under a loss for classes, it rightly grows as the student improves."""
    if classifies(setup) and loss_of(setup).feedback is None:
        return not math.isfinite(risk)
    return not risk <= divergence_level(first_risk, float(np.mean(labels**2)) / 2, 0.0)


class Outcome:
    """What one run has recorded so far. NaN is not yet known; inf is never, or diverged."""

    def __init__(self, risks: Array, states: Array | None = None) -> None:
        self.risks = risks
        self.states = np.empty((0, 0)) if states is None else states
        self.status = RUNNING
        self.event_time = math.nan
        self.end_time = math.nan
        self.target_time = self.least_risk = math.nan
        self.evaluations = self.noise_terms = 0


@inline
def aligned(overlap: Any, teacher_norm: float, student_norm: Any, level: float) -> Any:
    """Whether the |cosine| reaches `level`, for numbers or for lanes."""
    return (overlap * overlap >= level * level * teacher_norm * student_norm) & (student_norm > 0.0)


@helper
def holds(network: Network, state: Array, risk: float, event: Event, scratch: Array) -> bool:
    if event.kind == OVERLAP:
        return _every_teacher_found(network, state, event.cosine)
    if event.kind == BLOW_UP:
        return not risk <= event.risk
    return risk <= event.risk or (event.kind == SPAN and _spans(network, state, event, scratch))


@inline
def _every_teacher_found(network: Network, state: Array, cosine: float) -> bool:
    for k in range(network.r):
        found = False
        for i in range(network.p):
            row = row_of(network, state, i)
            found |= aligned(row[k], network.P[k, k], row[network.r + i], cosine)
        if not found:
            return False
    return True


@inline
def _spans(network: Network, state: Array, event: Event, scratch: Array) -> bool:
    """With C the cosines, test that CCᵀ − cosine²·I is positive definite, by elimination."""
    count = len(event.directions)
    cosines, gram = scratch[:count], scratch[count:]
    for i in range(network.p):
        row = row_of(network, state, i)
        for k in range(count):
            overlap = 0.0
            for m in range(network.r):
                overlap += event.directions[k, m] * row[m]
            cosines[k, i] = overlap / math.sqrt(max(row[network.r + i], 1e-300))
    for k in range(count):
        for m in range(k + 1):
            entry = -event.cosine * event.cosine if m == k else 0.0
            for i in range(network.p):
                entry += cosines[k, i] * cosines[m, i]
            for n in range(m):
                entry -= gram[k, n] * gram[m, n] / gram[n, n]
            gram[k, m] = entry
        if not gram[k, k] > 0.0:
            return False
    return True


def new_scratch(network: Network, event: Event) -> Array:
    """Return the room that `holds` needs."""
    return np.empty((2 * len(event.directions), max(network.p, network.r)))


@kernel
def first_holding(
    network: Network, states: Array, risks: Array, event: Event, scratch: Array
) -> int:
    """Return the number of the first of `states` at which `event` holds, or −1."""
    for n in range(len(states)):
        if holds(network, states[n], risks[n], event, scratch):
            return n
    return -1
