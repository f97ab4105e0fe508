"""Paths of the overlap's diffusion, dm = b dt + √(γD/d) dB, by Heun's method."""

import math

import numpy as np

from sgdatlas.engines.theory.single_index.drift import coefficients
from sgdatlas.model.setup import Setup
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.streams import Purpose, stream

_TABLE = np.sinh(np.linspace(-12, 12, 4001)) / math.sinh(12)  # fine near 0, for a large d
_MOVE = 0.1  # in one step, as a share of the overlap


def steps_to(setup: Setup, horizon: float) -> float:
    """Return how many steps resolve the drift where paths wait, near m = ±1/√d."""
    start = np.array([-1, 1]) * setup.d**-0.5
    rate = np.abs(coefficients(setup).drift(start, setup.gamma) / start).max()
    return horizon * max(float(rate), 1e-300) / _MOVE


def overlaps(setup: Setup, times: Array, count: int, threshold: float) -> Array:
    """Return m over (path, time), from 1/√d until |m| reaches `threshold`, and NaN afterwards.

    Each path takes the steps that its own speed needs.
    """
    moments, random, start = coefficients(setup), stream(setup.seed, Purpose.DATA), setup.d**-0.5
    drifts = moments.drift(_TABLE, setup.gamma)
    variances = np.maximum(setup.gamma * moments.spread(_TABLE) / setup.d, 0)
    m, found = np.full(count, start), np.full((count, times.size), start)
    for n, gap in enumerate(np.diff(times), 1):
        is_under_way = np.abs(m) < threshold
        left = gap * is_under_way
        while left.any():
            drift, variance = (np.interp(m, _TABLE, table) for table in (drifts, variances))
            size = np.maximum(np.abs(m), start)
            step = left / np.maximum(1, left * np.abs(drift) / (_MOVE * size))
            kick = np.sqrt(variance * step) * random.standard_normal(count)
            m = m + step * (drift + np.interp(m + step * drift + kick, _TABLE, drifts)) / 2 + kick
            left = (left - step) * (np.abs(m) < threshold)
        found[:, n] = np.where(is_under_way, m.clip(-threshold, threshold), np.nan)
    return found
