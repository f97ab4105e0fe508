"""First passage of the overlap's diffusion, at any d.

The diffusion is replaced by a birth-and-death chain on a grid even in asinh(m√d), with
exponentially fitted rates. Its mean exit time is a sum of positive terms, taken in logarithms,
so that no barrier is too high for it.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded

from sgdatlas.engines.theory.single_index.drift import coefficients
from sgdatlas.model.setup import Setup
from sgdatlas.numerics.jit import Array

POINTS = 16_001  # of the grid. It is odd, so that one lies on the equator
# The diffusion keeps two moments of a step. It is trusted while the fourth adds less than this.
TRUSTED_BELOW = 0.05
_TIME_STEPS = 400  # up to a horizon. They are implicit, so the grid does not limit their length


class _Chain(NamedTuple):
    m: Array  # the interior nodes; the chain ends one node beyond each side
    log_up: Array
    log_down: Array
    slope: Array  # drift over diffusivity


def _chain(setup: Setup, a: float, threshold: float, points: int) -> _Chain:
    root, moments = math.sqrt(setup.d), coefficients(setup, a)
    nodes = np.sinh(np.linspace(-1, 1, points) * math.asinh(threshold * root)) / root
    m, gaps = nodes[1:-1], np.diff(nodes)
    diffusivity = np.maximum(setup.gamma * moments.spread(m) / (2 * setup.d), 1e-200)
    slope = moments.drift(m, setup.gamma) / diffusivity
    log_scale = np.log(2 * diffusivity / (gaps[1:] + gaps[:-1]))
    log_up = log_scale - np.log(gaps[1:]) + _log_bernoulli(-slope * gaps[1:])
    return _Chain(
        m, log_up, log_scale - np.log(gaps[:-1]) + _log_bernoulli(slope * gaps[:-1]), slope
    )


def _log_bernoulli(x: Array) -> Array:
    """Return log(x/(eˣ − 1))."""
    size = np.maximum(np.abs(x), 1e-300)
    return np.log(size / -np.expm1(-size)) - np.maximum(x, 0)


def mean_time(
    setup: Setup, m0: float, a: float, threshold: float, points: int = POINTS
) -> tuple[float, float]:
    """Return the mean time for |m| to reach `threshold`, and the share of the fourth moment."""
    if abs(m0) >= threshold:
        return 0.0, 0.0
    m, log_up, log_down, slope = _chain(setup, a, threshold, points)
    # Resistances of the links, from the left end's on, and the stationary weight of each node.
    links = np.concatenate([[0], np.cumsum(log_down - log_up)])
    links -= links[links.size // 2]
    weights = -links[1:] - log_up
    left = np.logaddexp.accumulate(links)[:-1]
    right = np.logaddexp.accumulate(links[::-1])[::-1][1:]
    below = np.logaddexp.accumulate(left + weights)
    above = np.append(np.logaddexp.accumulate((right + weights)[::-1])[::-1][1:], -np.inf)
    log_times = np.logaddexp(right + below, left + above) - np.logaddexp(left, right)
    ends = np.concatenate([[-threshold], m, [threshold]])
    time = np.interp(m0, ends, np.pad(np.exp(np.minimum(log_times, 700)), 1))

    # A step has to be small beside the scale on which the chance of escape changes.
    moments, uphill = coefficients(setup, a), np.maximum(-np.sign(m) * slope, 0)
    barrier = float(np.minimum(uphill[m > 0].max(), uphill[m < 0].max()))
    size = (setup.gamma / setup.d) ** 2 * moments.fourth(0) / max(moments.spread(0), 1e-300)
    return float(time), float(size * max(barrier**2, setup.d) / 12)


def survival(
    setup: Setup, m0: float, a: float, threshold: float, horizon: float
) -> tuple[Array, Array]:
    """Return times up to `horizon`, and the chance of not having escaped by each."""
    m, log_up, log_down, _ = _chain(setup, a, threshold, POINTS // 8 | 1)
    up, down, step = np.exp(log_up), np.exp(log_down), horizon / _TIME_STEPS
    generator = np.array([np.roll(up, 1), -up - down, np.roll(down, -1)])
    identity = np.array([[0], [1], [0]])
    history = [np.ones(m.size)]
    history.append(solve_banded((1, 1), identity - step * generator, history[0]))
    for _ in range(_TIME_STEPS - 1):  # second-order backward differences
        known = (4 * history[-1] - history[-2]) / 3
        history.append(solve_banded((1, 1), identity - 2 * step / 3 * generator, known))
    chances = np.array([np.interp(m0, m, alive) for alive in history])
    return step * np.arange(_TIME_STEPS + 1), chances.clip(0, 1)
