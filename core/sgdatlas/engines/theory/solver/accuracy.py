"""What a relative error in the risk asks of the driver."""

import math
from typing import NamedTuple

from sgdatlas.engines.theory.averages.base import Averages
from sgdatlas.model.network.state import pair_count
from sgdatlas.model.parts import Parts
from sgdatlas.numerics.jit import inline
from sgdatlas.numerics.lanes import WIDTH
from sgdatlas.numerics.ode.extrapolation import ALWAYS, MOST_POINTS, SlowTerm, new_slow_term

DEFAULT_RTOL = 1e-4  # far below what a plot shows, or what SGD scatters by
LOOSEST_FINE_RTOL = 1e-2  # beyond this only the end of the curve is wanted, and the times of events
PROBE_RTOL = 0.3  # for a run of which only the time to the target is wanted

_STEP_SHARE = 3e-2  # the error of one step, as a share of the error allowed in the whole curve
_SLOW_PASSAGE = 3.0  # relaxation times, over which a step's error may shift all that follows
# Of a slack, in a long solve with a kink. One of 1% misjudges only a γ within 1% of the critical.
_LOOSENING = 3.0
# Of the largest sampling error among the averages. With more, a held drift swings about its rest.
_SLACK_OF_JUMPS = 0.2
_STEPS_OF_A_CRAWL = 300  # a solve with a kink that needs more is taken to chatter on its jumps


class Accuracy(NamedTuple):
    """A whole curve needs more than its end and the times of its events do."""

    first_step: float  # in relaxation times
    lateness: float  # how the shift allowed in a slow passage grows with the time
    bisections: int
    # Second-order errors add up along a curve. At its end they count for less, since most of what
    # Chebyshev's method estimates is a lag of the fast modes.
    low_order_share: float
    shortening: float  # of a step, to do without five of its six noise terms
    overrun: float  # of the tolerance by an extrapolation, before its step is redone
    map_steps: int  # after so many, what still moves is slow beside a step, and is solved as a flow
    looseness: float  # how much more a run may tremble, and be at rest
    longest_lag: float  # in relaxation times, of a state of the optimizer that is left out


_CURVE = Accuracy(1e-3, 0.0, 45, 0.2, 2.5, 1.0, 20_000, 1.0, 5e-4)
_END = Accuracy(0.3, 0.3, 10, 1.2, 5.0, 2.0, 2000, 5.0, 5e-3)
_PROBE = _END._replace(low_order_share=5.0, longest_lag=0.05)


def accuracy_for(rtol: float) -> Accuracy:
    return _CURVE if rtol <= LOOSEST_FINE_RTOL else _END if rtol < PROBE_RTOL else _PROBE


def slow_term_for(parts: Parts, averages: Averages, rtol: float) -> tuple[SlowTerm, float]:
    """Return how to extrapolate the costly averages, and their slack in `sampling_error`."""
    accuracy, points, patience, loosening = accuracy_for(rtol), MOST_POINTS, 0, 1.0
    slack, shortening = float(rtol > LOOSEST_FINE_RTOL), accuracy.shortening
    if averages.is_drift_sampled:
        # Only pulls that jump get a slack: following their scatter would take endless steps.
        points, shortening = points * (not parts.network.teacher.is_rough), _END.shortening
        slack = 0.0
        if parts.has_kinks:
            largest = math.sqrt(2 * math.log(averages.slow.size))  # of so many standard normals
            slack, shortening, loosening = _SLACK_OF_JUMPS * largest, ALWAYS, _LOOSENING
            patience = _STEPS_OF_A_CRAWL * (rtol <= LOOSEST_FINE_RTOL)
    elif not parts.optimizer.gamma:  # there is no noise term
        points = 0
    elif parts.has_closed_form and pair_count(parts.network.p) <= max(WIDTH, parts.data.sizes.size):
        # Its pairs of units fill one vector, or are fewer than the blocks, so it is not costly.
        points = 0
    elif parts.has_kinks and rtol >= PROBE_RTOL:
        loosening = _LOOSENING
    elif parts.has_kinks and rtol <= LOOSEST_FINE_RTOL:
        # Short steps chatter on its jumps. So in a crawl it is held fixed over a step, for as long
        # as it changes by less than its sampling error.
        points, patience, slack = 1, _STEPS_OF_A_CRAWL, 1.0
    options = patience, shortening, accuracy.overrun, loosening
    return new_slow_term(averages.slow, points, *options), slack


@inline
def tolerance(rtol: float, lateness: float, age: float, risk: float, speed: float) -> float:
    """Return the error that one step may make. The last three are in units of a relaxation.

    A small risk needs small errors, since it is linear in the overlaps. So does a slow passage,
    where an error shifts the time of all that follows.
    """
    return _STEP_SHARE * rtol * min(risk, max(_SLOW_PASSAGE, lateness * age) * speed, 1.0)
