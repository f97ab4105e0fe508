"""Tell when a run need not be followed to its horizon, from snapshots of it at growing ages.

Both tests wait until the run is older than its slowest relaxation, and neither ends a run that
shows a sign of leaving a plateau. The signs come long before the risk falls: the state does not
slow down, or a direction of the teacher that the students barely see is growing in them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sgdatlas.model.network.state import unpack
from sgdatlas.numerics.jit import Array

AGEING = math.sqrt(2)  # from one snapshot to the next
# By then a relaxation has died out. So has the ringing of momentum, in which the risk also rises.
RELAXATION_TIMES = 10

_BARELY_SEEN = 0.3  # a singular value of the cosines between students and teachers
_LEAST_EVALUATIONS = 600  # in a doubling of the age, so that only a crawl is cut short
_TREMBLE, _RISK_TREMBLE = 2e-3, 1e-2  # relative to the state and to the risk
_SLOWING, _SPEEDING_UP = 0.85, 1.05  # ratios of speeds, on either side of a steady drift
_STEEPENING = 1.1  # a ratio of slopes on log axes: 1 for a power law, and √2 for an exponential
_SAFETY, _MARGIN = 3.0, 0.1  # times the rate of fall, and in the log of the risk


class Snapshot(NamedTuple):
    t: float
    risk: float
    state: Array
    evaluations: int


def is_at_rest(snapshots: Sequence[Snapshot], p: int, r: int, looseness: float) -> bool:
    """Whether a run only trembles. Sampled rates never vanish: they jump as points cross a kink."""
    if len(snapshots) < 3:
        return False
    first, last = snapshots[-3], snapshots[-1]
    moved = np.abs(last.state - first.state).max() / np.abs(last.state).max()
    return bool(
        last.evaluations >= first.evaluations + _LEAST_EVALUATIONS
        and abs(last.risk - first.risk) <= looseness * _RISK_TREMBLE * last.risk
        and moved <= looseness * _TREMBLE
        and not _may_leave_a_plateau(snapshots, p, r, _SLOWING)
    )


def will_miss(snapshots: Sequence[Snapshot], p: int, r: int, target: float, horizon: float) -> bool:
    """Whether the risk would miss `target` even if it fell at several times its present rate.

    The fall is continued as a power law or, if it is steepening on log axes, as an exponential.
    A rise counts as a fall, since it may turn into one.
    """
    if len(snapshots) < 3:
        return False
    first, second, last = snapshots[-3:]
    before, now = _slope(first, second), _slope(second, last)
    ahead = horizon / last.t - 1 if now > _STEEPENING * before else math.log(horizon / last.t)
    is_too_far = math.log(last.risk / target) > _SAFETY * max(before, now) * ahead + _MARGIN
    return is_too_far and not _may_leave_a_plateau(snapshots, p, r, _SPEEDING_UP)


def _slope(earlier: Snapshot, later: Snapshot) -> float:
    return abs(math.log(earlier.risk / later.risk)) / math.log(later.t / earlier.t)


def _may_leave_a_plateau(snapshots: Sequence[Snapshot], p: int, r: int, speed_ratio: float) -> bool:
    first, second, last = snapshots[-3:]
    if _speed(second, last) > speed_ratio * _speed(first, second):
        return True
    before, now = _seen(second, p, r), _seen(last, p, r)
    return bool(((before < now) & (now < _BARELY_SEEN)).any())


def _speed(earlier: Snapshot, later: Snapshot) -> float:
    return float(np.abs(later.state - earlier.state).max()) / (later.t - earlier.t)


def _seen(snapshot: Snapshot, p: int, r: int) -> Array:
    M, Q, _ = unpack(snapshot.state, p, r)
    return np.linalg.svd(M / np.sqrt(np.abs(Q.diagonal()) + 1e-300), compute_uv=False)
