"""A term of f that is costly but slow, worked out once a step and extrapolated in between.

A step takes it from the polynomial through its last few values. At the step's end that is checked
against the true value, and the step is redone in full if they differ too much.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sgdatlas.numerics.dense import add_scaled
from sgdatlas.numerics.jit import Array, helper
from sgdatlas.numerics.lanes import any_lane, in_groups, larger, largest, padded_zeros, repeat
from sgdatlas.numerics.references import by_reference

MOST_POINTS = 5  # the order of the steps
ALWAYS = 1e3  # a `shortening` for a term so rough that a step which follows it in full would fail
MEAN_MISS = 1 / 3  # over a step, against the miss at its end: the Adams–Bashforth constant
_AIM = 0.5  # of the tolerance
_SHRINK = 0.9  # from one length that is tried to the next
# `points` is how many values the polynomial of the step in hand goes through, or 0 for none.
_COUNTS = np.dtype([(name, np.int64) for name in ("known", "steps", "points")])


@by_reference
class SlowTerm(NamedTuple):
    values: Array  # the caller reads them for FAST_TERMS, and writes them otherwise
    sensitivity: Array  # how far a unit of each moves f. The caller writes it before `accepts`
    misses: Array
    differences: Array  # [order, value]: Newton's. Order k is what k points miss
    ages: Array  # of the known values, newest first
    counts: Array  # one record
    most_points: int  # 0 turns extrapolation off
    patience: int = 0  # full steps before the first that is extrapolated
    shortening: float = 1.0  # how many times shorter a step may be made, so that it can extrapolate
    overrun: float = 1.0  # of the tolerance, before a step is redone
    loosening: float = 1.0  # of its slack in a long solve. Above 1, its jumps are then no error


def new_slow_term(values: Array, most_points: int, *options: Any) -> SlowTerm:
    """The `options` are the last fields of `SlowTerm`."""
    rows, ages = padded_zeros(3 + MOST_POINTS, values.size), np.zeros(MOST_POINTS + 1)
    counts = np.zeros(1, _COUNTS)
    return SlowTerm(values, rows[0], rows[1], rows[2:], ages, counts, most_points, *options)


@helper
def extrapolate(slow: SlowTerm, ahead: float, out: Array) -> None:
    """Write the polynomial at `ahead` of the newest value. Through one point, it holds that."""
    differences, points = in_groups(slow.differences), slow.counts[0].points
    for g in range(differences.shape[1]):
        value = differences[points - 1, g]
        for order in range(points - 2, -1, -1):
            value = value * (ahead + slow.ages[order]) + differences[order, g]
        in_groups(out)[g] = value


@helper
def record(slow: SlowTerm, h: float) -> None:
    """Add the values at the end of a step, and drop the oldest. A step of 0 starts afresh."""
    counts, differences, ages = slow.counts[0], in_groups(slow.differences), slow.ages
    counts.known, counts.steps, counts.points = counts.known + 1 if h else 1, counts.steps + 1, 0
    for order in range(MOST_POINTS, 0, -1):
        ages[order] = ages[order - 1] + (h if h else 1.0)
    for g in range(differences.shape[1] if slow.most_points else 0):
        fresh = in_groups(slow.values)[g]
        for order in range(MOST_POINTS):
            stale, differences[order, g] = differences[order, g], fresh
            fresh = (fresh - stale) * (1.0 / ages[order + 1])
        differences[MOST_POINTS, g] = fresh


@helper
def _mean_in_slope(misses: Array, sensitivity: Array) -> float:
    worst = repeat(0.0)
    for g in range(in_groups(misses).size):
        miss = abs(in_groups(misses)[g])
        if any_lane(~(miss < math.inf)):
            return math.inf
        worst = larger(worst, miss * in_groups(sensitivity)[g])
    return MEAN_MISS * largest(worst)


@helper
def mean_miss(slow: SlowTerm, h: float) -> float:
    """Return the mean error in f over the step that ends on the values."""
    extrapolate(slow, h, slow.misses)
    add_scaled(-1.0, slow.values, slow.misses)
    return _mean_in_slope(slow.misses, slow.sensitivity)


@helper
def plan(slow: SlowTerm, tolerance: float, slack: float, wanted: float) -> float:
    """Choose the points of the next step, and return its length, which is at most `wanted`.

    It may miss by `tolerance` in y, or by `slack` in f. A high order rings near a fixed point,
    and magnifies jumps. A lower one then misses by less.
    """
    counts, longest, least = slow.counts[0], wanted / slow.shortening, math.inf
    if counts.steps <= slow.patience:
        return wanted
    for points in range(1, min(counts.known, slow.most_points + 1)):
        miss = _mean_in_slope(slow.differences[points], slow.sensitivity)
        h = wanted
        while h >= longest:
            ratio = miss / max(tolerance / h, slack)
            for age in slow.ages[:points]:
                ratio *= h + age
            if ratio <= _AIM:
                if h > longest or ratio < least:
                    counts.points, longest, least = points, h, ratio
                break
            h *= _SHRINK
    return longest if counts.points else wanted
