"""How far a measured share can be from the true one."""

import numpy as np
from numpy.typing import ArrayLike

_Z = 1.959964  # 95% of a standard normal lies within it


def binomial_interval(successes: ArrayLike, trials: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return Wilson's 95% interval, which stays honest at 0 and 1. It is NaN without trials."""
    k, n = np.asarray(successes, float), np.where(np.asarray(trials) > 0, trials, np.nan)
    centre, half = k + _Z**2 / 2, _Z * np.sqrt(k * (n - k) / n + _Z**2 / 4)
    return np.maximum(centre - half, 0) / (n + _Z**2), np.minimum((centre + half) / (n + _Z**2), 1)
