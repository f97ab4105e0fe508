"""Fit a power law to escape times, some of which are only known to be past a horizon."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from sgdatlas.numerics.jit import Array


class PowerLaw(NamedTuple):
    """values ≈ prefactor·x^exponent. `error` is the half-width of the exponent's 95% interval."""

    exponent: float
    error: float
    prefactor: float


def fit_power_law(x: Array, values: Array, horizons: Array) -> PowerLaw | None:
    """Fit by censored regression on the logarithms. An inf counts as "more than its horizon".

    The interval is the sandwich estimate, which holds even if the scatter is not log-normal or
    changes with x. Returns None unless runs escaped at two values of x or more.
    """
    from scipy.optimize import approx_fprime, minimize  # slow to import, and rarely needed

    x, values, horizons = (np.ravel(array) for array in np.broadcast_arrays(x, values, horizons))
    known = values > 0
    x, censored = np.log(x[known]), np.isinf(values[known])
    y = np.log(np.where(censored, horizons[known], values[known]))
    if np.unique(x[~censored]).size < 2 or (~censored).sum() < 6:
        return None
    centre = x.mean()

    def terms(parameters: Array) -> tuple[Array, Array]:
        level, slope, log_scatter = parameters
        z = (y - level - slope * (x - centre)) / math.exp(log_scatter)
        log_tail = log_ndtr(-z)
        pull = np.where(censored, np.exp(-z * z / 2 - log_tail) / math.sqrt(2 * math.pi), z)
        shift = pull / math.exp(log_scatter)
        scores = np.array([shift, shift * (x - centre), pull * z - ~censored])
        return np.where(censored, log_tail, -z * z / 2 - log_scatter), scores

    slope, level = np.polyfit(x - centre, y, 1)
    guess = [level, slope, math.log(np.std(y - level - slope * (x - centre)) + 1e-6)]
    best = minimize(lambda p: -terms(p)[0].sum(), guess, jac=lambda p: -terms(p)[1].sum(axis=1)).x
    influence = np.linalg.solve(
        approx_fprime(best, lambda p: terms(p)[1].sum(axis=1)), terms(best)[1]
    )
    error = 1.96 * float(np.linalg.norm(influence[1]))
    return PowerLaw(float(best[1]), error, math.exp(best[0] - best[1] * centre))
