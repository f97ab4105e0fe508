"""The polynomial through the last few values of a vector, to carry it a short way ahead."""

from typing import NamedTuple

import numpy as np

from sgdatlas.numerics.jit import Array, helper
from sgdatlas.numerics.lanes import in_groups, padded_zeros
from sgdatlas.numerics.references import by_reference

POINTS = 5


@by_reference
class Trend(NamedTuple):
    """Newton's form. The difference of order k is what the polynomial through k values misses."""

    differences: Array  # [order, entry], padded to whole vectors
    ages: Array  # of the values, newest first


def new_trend(size: int) -> Trend:
    return Trend(padded_zeros(POINTS + 1, size), np.zeros(POINTS + 1))


@helper
def extrapolate(trend: Trend, points: int, ahead: float, out: Array) -> None:
    """Go through the last `points` values. With 1, that holds the last value."""
    differences, result = in_groups(trend.differences), in_groups(out)
    for g in range(result.size):
        value = differences[points - 1, g]
        for order in range(points - 2, -1, -1):
            value = value * (ahead + trend.ages[order]) + differences[order, g]
        result[g] = value


@helper
def record(trend: Trend, later: float, values: Array) -> None:
    """Add the values of a moment that is `later` than the newest, and drop the oldest."""
    differences, ages, newest = in_groups(trend.differences), trend.ages, in_groups(values)
    for order in range(POINTS, 0, -1):
        ages[order] = ages[order - 1] + later
    for g in range(newest.size):
        fresh = newest[g]
        for order in range(POINTS):
            stale, differences[order, g] = differences[order, g], fresh
            fresh = (fresh - stale) * (1.0 / ages[order + 1])
        differences[POINTS, g] = fresh


@helper
def error_growth(trend: Trend, points: int, ahead: float) -> float:
    """Return the factor by which the error of extrapolation depends on the times."""
    growth = 1.0
    for age in trend.ages[:points]:
        growth *= ahead + age
    return growth
