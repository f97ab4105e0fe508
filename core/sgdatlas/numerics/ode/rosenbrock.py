"""A linearly implicit step, for modes that relax a million times faster than the rest.

It is ROS34PW2 of Rang and Angermann (2005), whose order is 3 even with an inexact Jacobian J:

    (I − hγJ) k_i = h f(t + α_i h, y + Σ_j α_ij k_j) + hJ Σ_(j<i) γ_ij k_j + γ_i h² ∂f/∂t

Blocks feel each other only through their sum. So J is block diagonal but for a part of low rank,
and Woodbury's identity solves with it at a cost linear in the blocks. It runs in NumPy.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.ode.integrator import ERROR, Integrator
from sgdatlas.numerics.ode.output import BEND, TWIST

# f(t, states, sums): states and slopes are [point, block, unknown], and sums [point, unknown].
Slopes: TypeAlias = Callable[[float, Array, Array], Array]

_NUDGE = 1e-7  # about the root of the rounding error
_LEAST_NUDGE = 1e-12  # a smaller one would leave under four digits of the Jacobian
_MOST_WORK = 600**3  # blocks × unknowns³: beyond that, one step would hold up Ctrl-C

_DIAGONAL = 0.435866521508459  # γ, the root of 6γ³ − 18γ² + 9γ − 1 that makes the step L-stable
_ALPHA = np.array(
    [
        [0, 0, 0, 0],
        [0.87173304301691801, 0, 0, 0],
        [0.84457060015369423, -0.11299064236484185, 0, 0],
        [0, 0, 1, 0],
    ]
)
_GAMMA = np.array(
    [
        [_DIAGONAL, 0, 0, 0],
        [-0.87173304301691801, _DIAGONAL, 0, 0],
        [-0.90338057013044082, 0.054180672388095326, _DIAGONAL, 0],
        [0.24212380706095346, -1.2232505839045147, 0.54526025533510214, _DIAGONAL],
    ]
)
_ORDER_2 = np.array([0.37810903145369372, -0.096042292212423178, 0.5, 0.2179332607542295])
_INVERSE = np.linalg.inv(_GAMMA)  # in u = Γk, no product with J is needed


def _weights_at(x: float) -> Array:
    """Return the weights of the k_i that have order 3 at the fraction x of a step."""
    beta, nodes = _ALPHA + _GAMMA, _ALPHA.sum(axis=1)
    conditions = np.array([np.ones(4), beta.sum(axis=1), nodes**2, beta @ beta.sum(axis=1)])
    return np.linalg.solve(conditions, [x, x**2 / 2, x**3 / 3, x**3 / 6])


def _outputs() -> Array:
    """Return the weights of the u_i in the change, its error, the bend and the twist."""
    change = _weights_at(1)
    early, late = ((_weights_at(x) / x - change) / (1 - x) for x in (1 / 3, 2 / 3))
    return np.array([change, change - _ORDER_2, 2 * early - late, 3 * (late - early)]) @ _INVERSE


_OUTPUTS = _outputs()


def can_solve(blocks: int, unknowns: int) -> bool:
    return blocks * unknowns**3 <= _MOST_WORK


def attempt(integrator: Integrator, unknowns: int, f: Slopes, room: float = math.inf) -> None:
    """Leave the planned step for the driver to judge. Each block has that many `unknowns`.

    f is smooth within the distance `room` of the blocks' sum.
    """
    clock = integrator.clock[0]
    t, h = float(clock["t"]), float(clock["length"])

    def in_blocks(rows: Array) -> Array:
        return rows.reshape(*rows.shape[:-1], integrator.blocks, -1)[..., :unknowns]

    def at(time: float, state: Array) -> Array:
        return f(time, state[None], state.sum(axis=0)[None])[0]

    y, slopes = in_blocks(integrator.y), in_blocks(integrator.slopes)
    slope, u = at(t, y), np.zeros((4, *y.shape))
    ageing = (at(t + _NUDGE * h, y) - slope) / _NUDGE
    nudge = min(_NUDGE, max(room, _LEAST_NUDGE))
    with np.errstate(all="ignore"):  # a step that is not finite is rejected
        try:
            solve = _solver(*_jacobian(f, t, y, slope, nudge), h * _DIAGONAL)
        except np.linalg.LinAlgError:
            solve = lambda b: np.nan * b  # noqa: E731
        for i, weights in enumerate(_ALPHA @ _INVERSE):
            moved = at(t + _ALPHA[i].sum() * h, y + u.T.dot(weights).T) if i else slope
            known = h * (moved + _GAMMA[i].sum() * ageing) - u.T.dot(_INVERSE[i]).T
            u[i] = solve(_DIAGONAL * known)
        change, error, slopes[BEND], slopes[TWIST] = np.tensordot(_OUTPUTS, u, 1)
        in_blocks(integrator.point)[:] = y + change
        slopes[ERROR] = solve(error) / h  # so that modes which die within the step do not count
    clock["is_solved"] = True
    clock["evaluations"] += 5 + unknowns * min(integrator.blocks, 2)


def _jacobian(
    f: Slopes, t: float, y: Array, slope: Array, nudge: float
) -> tuple[Array, Array | None]:
    """Return [block, slope, unknown] at a fixed sum, and the same for a change of the sum.

    At a fixed sum the blocks are apart, so one nudge of them all serves each. A single block is
    its own sum.
    """
    sums, each = y.sum(axis=0), np.eye(y.shape[1])
    nudges = nudge * (1e-3 + np.abs(sums))
    if len(y) == 1:
        return (f(t, y + (each * nudges)[:, None], sums + each * nudges) - slope).transpose(
            1, 2, 0
        ) / nudges, None
    own = _NUDGE * np.abs(y).max(axis=1, keepdims=True) + 1e-300
    apart = (f(t, y + each[:, None] * own, sums + 0 * each) - slope) / own
    together = f(t, y + 0 * each[:, None], sums + each * nudges) - slope
    return apart.transpose(1, 2, 0), together.transpose(1, 2, 0) / nudges


def _solver(own: Array, coupling: Array | None, scale: float) -> Callable[[Array], Array]:
    """Return the solver of (I − scale·J) x = b, for b as [block, unknown]."""
    identity = np.eye(own.shape[1])
    inverses = np.linalg.inv(identity - scale * own)

    def apart(b: Array) -> Array:
        return (inverses @ b[..., None])[..., 0]

    if coupling is None:
        return apart
    spread = inverses @ (scale * coupling)
    spread = spread @ np.linalg.inv(identity - spread.sum(axis=0))
    return lambda b: (x := apart(b)) + spread @ x.sum(axis=0)
