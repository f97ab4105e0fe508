"""The coefficients of the Runge–Kutta methods, indexed by method.

Dormand–Prince 5(4) is for ordinary stretches, and is stable up to h·λ ≈ 3.3.

The stabilised method is for mildly stiff ones. It has eight stages and order 4(3), and damps every
mode up to h·λ = 15. Its weights were fitted by least squares under those conditions, for a small
error of order 5, and for a small lag of the fast modes (Prothero and Robinson 1974).

The Runge–Kutta–Chebyshev method of Sommeijer, Shampine and Verwer has order 2, and s stages are
stable up to h·λ = 0.65 s². It is a recurrence, so only its error estimate is here.

Each ends on the slope at its result, which is the first slope of the next step.
"""

from typing import cast

import numpy as np

from sgdatlas.numerics.jit import Array

# NumPy scalars, because numba compiles a callee again for each Python literal that it is given.
DORMAND_PRINCE, STABILISED, CHEBYSHEV = (cast(int, method) for method in np.arange(3))
SLOPES = 9  # rows that any method needs. The slope at the end of a step is always in the last.

_DORMAND_PRINCE = [
    [1 / 5],
    [3 / 40, 9 / 40],
    [44 / 45, -56 / 15, 32 / 9],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
]
_DORMAND_PRINCE_ERROR = [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40]
# fmt: off
_STABILISED = [
    [0.0291088567485005],
    [-0.1304830421042893, 0.2642822381060729],
    [-0.1261561944904763, 0.1595630462443028, 0.2418924577584591],
    [0.1263394752580884, -0.1691251831476947, 0.2530998840358057, 0.203073293948686],
    [0.5530808630712106, -0.2914269256498513, -0.4051591807226052, 0.3796954828136846,
     0.4136205337952449],
    [0.3483225549233925, 0.1757446416987689, -0.7030376058048564, 0.2736913561496576,
     0.521682580640559, 0.1829060829348307],
    [-0.1622819084145077, 0.7686397998025812, -0.5136797449078584, 0.0017330420700411,
     0.3497235589140901, 0.3048507779763895, 0.2510144745592642],
    [0.477211801837594, -0.476599355990895, 0.0873440988045385, 0.258714085487284,
     0.2258173917308383, 0.1570184315963079, 0.1739645444418561, 0.0965290020924761],
]
_STABILISED_ERROR = [
    -2.7684502947621965, 2.5027152764513008, 1.5785051257048373, -1.0308055894767982,
    -0.8739715755418271, 0.3957077366467335, 0.460507367482902, -0.104385479922031,
    -0.1598225665829208,
]
# fmt: on
# A Chebyshev step leaves its mean slope in row 1, and compares it with the trapezoidal rule.
_CHEBYSHEV_ERROR = [0.4, -0.8, 0.4]


def _rows(rows: list[list[float]], count: int) -> Array:
    table = np.zeros((count, SLOPES))
    for target, row in zip(table, rows, strict=False):
        target[: len(row)] = row
    return table


STAGES = np.array([len(_DORMAND_PRINCE), len(_STABILISED), 2])  # slopes before the last
WEIGHTS = np.array([_rows([[], *rows], SLOPES) for rows in (_DORMAND_PRINCE, _STABILISED)])
NODES = WEIGHTS.sum(axis=-1).round(15)
ERRORS = _rows([_DORMAND_PRINCE_ERROR, _STABILISED_ERROR, _CHEBYSHEV_ERROR], 3)
NOISE_GAINS = np.maximum(1.0, np.abs(ERRORS).sum(axis=1))  # of noisy slopes, in an estimate
ERROR_ORDERS = np.array([5.0, 4.0, 3.0])
MOST_CHEBYSHEV_STAGES = 200
# The longest h·λ to use. Staying inside the stable range lets fast modes die out, not ring.
REACH = np.array([2.9, 14.5, 0.65 * MOST_CHEBYSHEV_STAGES**2])
# Dormand–Prince's quartic term between the ends of a step. The others interpolate by a cubic.
DENSE = np.array(
    [
        -12715105075 / 11282082432,
        0,
        87487479700 / 32700410799,
        -10690763975 / 1880347072,
        701980252875 / 199316789632,
        -1453857185 / 822651844,
        69997945 / 29380423,
    ]
)
