"""The state of one solve."""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.lanes import padded_zeros
from sgdatlas.numerics.ode import chebyshev
from sgdatlas.numerics.ode.extrapolation import SlowTerm, new_slow_term
from sgdatlas.numerics.references import by_reference

# NumPy scalars, because numba compiles a callee again for each Python literal that it is given.
EULER, DORMAND_PRINCE, CHEBYSHEV, ROSENBROCK = (cast(int, method) for method in np.arange(4))
# What a stage asks for. SLOW_TERM follows FAST_TERMS at the same point, and completes its slope.
FAST_TERMS, SLOW_TERM, ALL_TERMS = (cast(int, terms) for terms in np.arange(3))
RUNNING, COMPLETED, STOPPED, DIVERGED = range(4)
# Rows of the slopes. Row 0 is at the start of a step, and a method may use those before LAST.
# CHORD is the mean slope of the step before.
LAST, COMPLETE, CHORD, ERROR = 6, 7, 8, 9

_REALS = (
    *("t", "length", "end"),  # of the step in hand. A length of 0 only evaluates the state
    "last_length",  # of the step before
    "step",  # the length that the error asks for
    "time",  # of the point
    "speed",  # the size of the slope at the end of the step
    "radius",  # λ of the fastest mode
    *("size", "least_size", "ceiling"),  # a run has diverged once its size is above the ceiling
    *("before", "after"),  # the fractions of the step between which an event lies
    "jump",  # of the slope, when the last step's slow term was put right, if that is no error
    "rounding",  # the error that the next step can bear in the slow term
)
_WHOLES = (
    *("method", "taken_by"),  # of the next attempt, and of the last
    *("status", "stage", "stages", "terms", "row", "map_steps"),
    "piece",  # the step in hand lies between this breakpoint and the one before
    *("held_back", "rejections", "patience", "unmeasured", "chatter"),  # see `_choose_method`
    *("probes", "happened", "pending", "found"),  # the last three have a bit for each event
    *("recorded", "evaluations", "slow_terms", "pause"),
)
_FLAGS = ("at_rest", "is_solved")
_CLOCK = np.dtype(
    [(name, float) for name in _REALS]
    + [(name, np.int64) for name in _WHOLES]
    + [(name, bool) for name in _FLAGS],
    align=True,
)


class Control(NamedTuple):
    rate: float  # of a typical relaxation
    # The rates of the slowest and the fastest block, over that.
    slowest: float = 1.0
    fastest: float = 1.0
    floor: float = 1.0  # errors are relative to floor·unit + |y|
    first_step: float = 1e-3  # in relaxation times
    longest_step: float = math.inf  # if it is finite, f may change with t and is never at rest
    bisections: int = 45  # of the step in which an event lies
    stopping: int = 0  # a bit for each of the caller's events that ends the solve
    low_order_share: float = 0.2  # of the tolerance, for Chebyshev's errors, which add up
    largest_jump: float = 1.0  # of f, over the usual one, that a crawl may allow for
    stiffest: int = CHEBYSHEV  # the last method allowed. ROSENBROCK needs `rosenbrock.attempt`
    # With h above 0, follow the map y ← y + h·f for this many steps, and only then the flow.
    map_step: float = 0.0
    map_steps: int = 0


@by_reference
class Integrator(NamedTuple):
    """A state is `blocks` rows, each padded to whole vectors. Their errors are summed."""

    clock: Array  # one record
    control: Control
    blocks: int
    times: Array  # to record at. The last is the horizon, and the steps ignore the others
    breakpoints: Array  # −inf, the times at which f jumps or bends, and inf
    moments: Array  # the first time of divergence, and then of each of the caller's events
    y: Array  # at the start of the step
    end: Array
    point: Array
    units: Array  # of a block's unknowns: the change in each that counts as 1
    slopes: Array
    chebyshev_table: Array
    slow: SlowTerm


def new_integrator(
    first: Array,
    since: float,
    times: Array,
    control: Control,
    events: int = 0,
    slow: SlowTerm | None = None,
    units: Array | None = None,
    breakpoints: Sequence[float] | Array = (),
) -> Integrator:
    """Start from the state `first`, which is [block, unknown], at the time `since`."""
    rows, clock = padded_zeros(5 + ERROR, *first.shape), np.zeros(1, _CLOCK)
    rows[0, :, : first.shape[1]], rows[3] = first, 1.0
    if units is not None:
        rows[3, 0, : units.size] = units
    rows, now = rows.reshape(len(rows), -1), clock[0]
    now["t"] = now["end"] = since
    now["step"] = now["least_size"] = math.inf
    now["method"], now["stages"] = EULER if control.map_step else DORMAND_PRINCE, 1
    breaks = np.array(sorted({-math.inf, *breakpoints, math.inf}))
    now["piece"] = breaks.searchsorted(since, "right")
    moments, table = np.array([math.inf] * (1 + events)), chebyshev.table()
    slow = slow or new_slow_term(padded_zeros(1), most_points=0)
    y, end, point, each = rows[:4]
    arrays = times, breaks, moments, y, end, point, each, rows[4:], table
    return Integrator(clock, control, len(first), *arrays, slow)
