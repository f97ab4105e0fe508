"""Steps that work out the noise term once, at their end, and extrapolate it in between.

The drift is cheap and sets the step. The noise term is costly and, per unit of squared residual,
slow. Each forecast is checked against the true value, and a step with a poor one is redone.

A sampled noise term jumps as points cross a kink, and small steps would chatter on the jumps. It
is held fixed over a step instead, for as long as it changes by less than its sampling error.
"""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.network import forecasts_pulls, has_kinked_pulls
from sgdatlas.engines.theory.solver.costs import LOOSEST_FINE_RTOL, PROBE_RTOL
from sgdatlas.model.setup import Setup
from sgdatlas.numerics import trends
from sgdatlas.numerics.dense import add_scaled
from sgdatlas.numerics.jit import Array, helper
from sgdatlas.numerics.lanes import any_lane, in_groups, larger, largest, padded_zeros, repeat
from sgdatlas.numerics.references import by_reference

# `points` is how many values the next step's forecast goes through, or 0 for a plain step.
_STATUS = np.dtype([("jump", float)] + [(n, np.int64) for n in ("recorded", "steps", "points")])
MEAN_MISS = 1 / 3  # over a step, against the miss at its end: the Adams–Bashforth constant
_AIM = 0.5  # of the tolerance
_SHRINK = 0.9
_SLACK, _KINKED_SLACK = 3e-3, 3e-2
_STEPS_OF_A_CRAWL = 500


@by_reference
class Forecast(NamedTuple):
    trend: trends.Trend
    gaps: Array
    status: Array
    most_points: int
    saving: float  # a plain step's cost over a forecast one's; 1 turns forecasts off
    slack: float  # the share by which a held noise term may be off, or 0
    patience: int  # plain steps before the first forecast
    jumps: bool  # whether the jumps of the noise term between steps are within its own error


class ForecastRoom:
    """The arrays of a forecast, which one solve after another can use."""

    def __init__(self, size: int) -> None:
        self.arrays = trends.new_trend(size), padded_zeros(size), np.zeros(1, _STATUS)

    def cleared(self) -> tuple[trends.Trend, Array, Array]:
        trend, _, status = self.arrays
        for array in (*trend, status):
            array.fill(0)
        return self.arrays


def new_forecast(
    room: ForecastRoom, saving: float, setup: Setup, rtol: float, is_exact: bool
) -> Forecast:
    """For a whole curve, plain steps go before a held term: they are more accurate."""
    points, slack, patience = trends.POINTS, _SLACK * (rtol > LOOSEST_FINE_RTOL), 0
    # This much slack would put a final risk off by over 1%, so it is only for trying remedies.
    jumps = not is_exact and rtol >= PROBE_RTOL and has_kinked_pulls(setup)
    if jumps:
        slack = _KINKED_SLACK
    elif not is_exact and forecasts_pulls(setup):
        slack = 0.0  # they are part of the drift
    elif not is_exact and not slack:
        points, slack, patience = 1, _SLACK, _STEPS_OF_A_CRAWL
    return Forecast(*room.cleared(), points, saving, slack, patience, jumps)


@helper
def _sizes(gaps: Array, drive: Array) -> tuple[float, float]:
    """Return the mean of a miss that ends at `gaps`, and what it does to the rates."""
    worst = in_rates = repeat(0.0)
    for g in range(in_groups(gaps).size):
        gap = abs(in_groups(gaps)[g])
        if any_lane(~(gap < math.inf)):
            return math.inf, math.inf
        worst, in_rates = larger(worst, gap), larger(in_rates, gap * in_groups(drive)[g])
    return MEAN_MISS * largest(worst), MEAN_MISS * largest(in_rates)


@helper
def mean_miss(forecast: Forecast, step: float, shape: Array, drive: Array) -> tuple[float, float]:
    """Return the forecast's mean error over a step that ends on `shape`, and that of the rates."""
    trends.extrapolate(forecast.trend, forecast.status[0]["points"], step, forecast.gaps)
    add_scaled(-1.0, shape, forecast.gaps)
    return _sizes(forecast.gaps, drive)


@helper
def record(forecast: Forecast, step: float, shape: Array) -> None:
    """Note the end of an accepted step. One of zero length starts afresh."""
    status = forecast.status[0]
    trends.record(forecast.trend, step if step else 1.0, shape)
    status["recorded"] = status["recorded"] + 1 if step else 1
    status["steps"] += 1
    status["points"] = 0


@helper
def plan(
    forecast: Forecast,
    drive: Array,
    tolerance: float,
    slack: float,
    wanted: float,
) -> float:
    """Choose the order of the next step's forecast, and return the size of that step: `wanted`, or
    a smaller one that is cheaper for being forecast.

    A high order rings near a fixed point, and magnifies jumps. A lower one then misses by less.
    """
    status, trend, longest = forecast.status[0], forecast.trend, wanted / forecast.saving
    if status["steps"] <= forecast.patience or longest >= wanted:
        return wanted
    least = math.inf
    for points in range(1, min(status["recorded"], forecast.most_points + 1)):
        miss, miss_of_rates = _sizes(trend.differences[points], drive)
        size = wanted
        while size >= longest:
            ratio = size * miss_of_rates / tolerance
            if slack:
                ratio = min(ratio, miss / slack)
            ratio *= trends.error_growth(trend, points, size)
            if ratio <= _AIM:
                if size > longest or ratio < least:
                    status["points"], longest, least = points, size, ratio
                break
            size *= _SHRINK
    return longest if status["points"] else wanted
