"""Tell when a run need not be followed to its horizon, from snapshots of it at growing ages.

Both tests wait until the run is older than its slowest relaxation, and neither ends a run that
shows a sign of leaving a plateau. The signs come long before the risk falls: the state does not
slow down, or a direction of the teacher that the students barely see is growing in them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sgdatlas.model.network.layers import Network
from sgdatlas.model.network.state import row_of, state_size
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.ode.integrator import COMPLETED, Integrator
from sgdatlas.numerics.references import by_reference

_AGEING = math.sqrt(2)  # from one snapshot to the next, so that three span a doubling
# By then a relaxation has died out. So has the ringing of momentum, in which the risk also rises.
_RELAXATION_TIMES = 10
_BARELY_SEEN = 0.1  # a sum of squared cosines
_LEAST_EVALUATIONS = 600  # in a doubling of the age, so that only a crawl is cut short
_TREMBLE, _RISK_TREMBLE = 2e-3, 1e-2  # relative to the state and to the risk
_SLOWING, _SPEEDING_UP = 0.85, 1.05  # ratios of speeds, on either side of a steady drift
_STEEPENING = 1.1  # a ratio of slopes on log axes: 1 for a power law, and √2 for an exponential
_SAFETY, _MARGIN = 3.0, 0.1  # times the rate of fall, and in the log of the risk

# All but the first four are changes since the snapshot before. `slope` is the risk's, on log axes.
_FIELDS = "due", "t", "risk", "evaluations", "effort", "moved", "speed", "fall", "slope"
_SNAPSHOT = np.dtype([(name, float) for name in _FIELDS])


@by_reference
class Settling(NamedTuple):
    last: Array  # one record, which is NaN until it is known
    state: Array
    seen: Array  # [teacher]
    gram: Array  # [teacher, teacher]
    looseness: float  # how much more than usual a run may tremble, or 0 if it never rests
    jitter: float  # a change in the log of the risk that is no sign of a fall
    give_up_after: float
    target: float


_NOT_DUE = np.full(len(_FIELDS), math.inf).view(_SNAPSHOT)
_NEVER = Settling(_NOT_DUE, np.zeros(0), np.zeros(0), np.eye(0), 0.0, 0.0, 0.0, 0.0)


def new_settling(
    network: Network,
    slowest_rate: float,
    looseness: float,
    jumps: bool,
    give_up_after: float,
    target: float,
) -> Settling:
    """A drift that `jumps` keeps the risk trembling by all that is allowed."""
    if not looseness and give_up_after == math.inf:
        return _NEVER
    p, r, last = network.p, network.r, np.full(len(_FIELDS), math.nan)
    last[0] = max(_RELAXATION_TIMES / slowest_rate, 0.0 if looseness else give_up_after / 2)
    arrays = last.view(_SNAPSHOT), np.zeros(state_size(p, r)), np.zeros(r), np.zeros((r, r))
    return Settling(*arrays, looseness, jumps * looseness * _RISK_TREMBLE, give_up_after, target)


@helper
def look(
    settling: Settling, network: Network, state: Array, risk: float, integrator: Integrator
) -> None:
    """Take a snapshot at the end of a step, and bring the run to rest or end it if it has settled.

    It is at rest if it only trembles. Sampled rates never vanish: they jump as points cross a kink.
    """
    last, clock = settling.last[0], integrator.clock[0]
    t, moved, size = clock.end, 0.0, 0.0
    for n in range(state.size):
        moved, size = max(moved, abs(state[n] - settling.state[n])), max(size, abs(state[n]))
        settling.state[n] = state[n]
    fall, effort = abs(math.log(last.risk / risk)), clock.evaluations - last.evaluations
    speed, slope = moved / (t - last.t), (fall - min(settling.jitter, fall)) / math.log(t / last.t)

    if not _sees_more(settling, network, state):
        clock.at_rest |= (
            speed <= _SLOWING * last.speed
            and effort + last.effort >= _LEAST_EVALUATIONS
            and fall + last.fall < settling.looseness * _RISK_TREMBLE
            and moved + last.moved < settling.looseness * _TREMBLE * size
        )
        is_due = t >= settling.give_up_after and speed <= _SPEEDING_UP * last.speed
        if is_due and _will_miss(last, slope, integrator.times[-1] / t, risk / settling.target):
            clock.status = COMPLETED
    last.due, last.t, last.risk, last.evaluations = _AGEING * t, t, risk, clock.evaluations
    last.effort, last.moved, last.speed, last.fall, last.slope = effort, moved, speed, fall, slope


@inline
def _will_miss(last: Any, slope: float, ageing: float, excess: float) -> bool:
    """Whether the risk would stay `excess` too high even at several times its rate of fall.

    The fall is continued as a power law or, if it is steepening on log axes, as an exponential.
    A rise counts as a fall, since it may turn into one.
    """
    ahead = ageing - 1 if slope > _STEEPENING * last.slope else math.log(ageing)
    return math.log(excess) > _SAFETY * max(last.slope, slope) * ahead + _MARGIN


@inline
def _sees_more(settling: Settling, network: Network, state: Array) -> bool:
    """Whether a barely seen direction has grown in the students since the last snapshot.

    With C the cosines, pivot k of CCᵀ is what they see of teacher k apart from the earlier ones.
    """
    gram, has_grown = settling.gram, False
    for k in range(min(network.r, network.p)):
        for m in range(k + 1):
            entry = 0.0
            for i in range(network.p):
                row = row_of(network, state, i)
                entry += row[k] * row[m] / (abs(row[network.r + i]) + 1e-300)
            for n in range(m):
                entry -= gram[k, n] * gram[m, n] / max(gram[n, n], 1e-300)
            gram[k, m] = entry
        has_grown |= settling.seen[k] < gram[k, k] < _BARELY_SEEN
        settling.seen[k] = gram[k, k]
    return has_grown
