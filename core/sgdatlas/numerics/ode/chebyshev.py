"""The Runge–Kutta–Chebyshev method of order 2, for stiff stretches of a system of any size.

With s stages it is stable up to h·λ = 0.58 s² (Sommeijer, Shampine and Verwer 1998). Stage j is at
y + hD_j and has the slope k_j, where D_0 = 0 and

    D_j = μ_j D_(j−1) + ν_j D_(j−2) + μ̃_j k_(j−1) + γ̃_j k_0

Rows 1 and 2 of `slopes` hold the last two D.
"""

import math
from functools import cache

import numpy as np

from sgdatlas.numerics.jit import Array, inline
from sgdatlas.numerics.lanes import in_groups, repeat

MOST_STAGES = 200  # rounding errors grow as their square
_REACH_PER_SQUARE = 0.58  # the paper's 0.65, less what the stronger damping takes
_DAMPING = 1.0  # the paper's 2/13 reaches 12% further, but lets fast modes ring for many steps
REACH = _REACH_PER_SQUARE * (MOST_STAGES**2 - 1)
NODE = 4  # its place in a row of `table`


@cache
def table() -> Array:
    """Return [s, j]: μ, ν, μ̃, γ̃ and the node, which is the stage's time over h."""
    s = np.arange(MOST_STAGES + 2).clip(min=2)
    centre = 1 + _DAMPING / s**2
    T = np.zeros((s.size, 3, s.size))  # [j, derivative, s]: Chebyshev's polynomials at the centre
    T[0, 0], T[1, 0], T[1, 1] = 1, centre, 1
    for j in range(2, s.size):
        T[j] = 2 * centre * T[j - 1] - T[j - 2]
        T[j, 1:] += np.array([[2], [4]]) * T[j - 1, :2]
    scale, b = T[s, 1, s] / T[s, 2, s], T[s, 2] / T[s, 1] ** 2
    found = np.zeros((s.size, 5, s.size))
    found[2:, 0], found[2:, 1] = 2 * centre * b[2:] / b[1:-1], -b[2:] / b[:-2]
    found[1, 2], found[2:, 2] = scale * b[1], 2 * scale * b[2:] / b[1:-1]
    found[2:, 3] = (b[1:-1] * T[1:-1, 0] - 1) * found[2:, 2]
    found[:, NODE] = scale * b * T[:, 1]
    return np.ascontiguousarray(found.transpose(2, 0, 1))


@inline
def stage_count(stiffness: float) -> int:
    """Return the fewest stages that are stable at this h·λ."""
    return 1 + int(math.sqrt(1.0 + min(stiffness, REACH) / _REACH_PER_SQUARE))


@inline
def fill_stage(
    y: Array, slopes: Array, latest: Array, weights: Array, is_first: bool, h: float, out: Array
) -> None:
    """Write y + hD_j, given the `latest` slope and the row of `table` for j."""
    k = in_groups(slopes)
    for g in range(k.shape[1]):
        if is_first:
            k[1, g], k[2, g] = weights[2] * k[0, g], repeat(0.0)
        else:
            kept = weights[0] * k[1, g] + weights[1] * k[2, g] + weights[3] * k[0, g]
            k[1, g], k[2, g] = kept + weights[2] * in_groups(latest)[g], k[1, g]
        in_groups(out)[g] = in_groups(y)[g] + h * k[1, g]


@inline
def fill_error(slopes: Array, last: Array, out: Array) -> None:
    """Write the paper's estimate over h: 4/5 of the gap to the trapezoidal rule."""
    k = in_groups(slopes)
    for g in range(k.shape[1]):
        in_groups(out)[g] = 0.4 * (k[0, g] + in_groups(last)[g]) - 0.8 * k[1, g]
