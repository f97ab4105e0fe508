"""An implicit method for many blocks, whose eigenvalues may span twelve decades.

Blocks feel each other only through the sums of their overlaps, so the Jacobian is block diagonal
but for a part of low rank, and Woodbury's identity solves with it at a cost linear in the blocks.
The method is Shampine and Reichelt's (1997) of order 2, which tolerates an inexact Jacobian.
"""

import math
from collections.abc import Callable

import numpy as np

from sgdatlas.engines.theory.equations.blocks import whole_size
from sgdatlas.engines.theory.equations.rates import Equations
from sgdatlas.model.network.state import row_length, state_size
from sgdatlas.numerics.jit import Array
from sgdatlas.numerics.lanes import WIDTH, groups_of

_DAMPING = 1 / (2 + math.sqrt(2))
_NUDGE = 1e-7


class Layout:
    """The distinct unknowns of a whole state: each block's own, and then the second layer."""

    def __init__(self, equations: Equations) -> None:
        assert equations.general
        setup, p, r = equations.setup, equations.setup.p, equations.setup.r
        self.count = int(np.count_nonzero(equations.general.mover.eigenvalues))
        groups, first = groups_of(self.count), WIDTH * groups_of(state_size(p, r))
        self.size, self._r = whole_size(setup, bool(setup.momentum)), r
        own, twins = [], []
        for columns in [r + p, r + 2 * p][: 1 + bool(setup.momentum)]:
            shape = groups, p, columns, WIDTH
            stored = first + np.arange(math.prod(shape)).reshape(shape)
            first, places = first + stored.size, np.moveaxis(stored, -1, 1).reshape(-1, p, columns)
            mirrored = places.copy()
            mirrored[..., -p:] = places[..., -p:].mT
            kept = np.tri(p, columns, columns - p, bool)
            own.append(places[: self.count, kept])
            twins.append(mirrored[: self.count, kept])
        self.own, self._twins = np.hstack(own), np.hstack(twins)
        rows = np.arange(state_size(p, r)).reshape(p, row_length(p, r))
        mirrored, kept = np.hstack([rows[:, :r], rows[:, r:-1].T]), np.tri(p, r + p, r, bool)
        self._sums, self._mirrored_sums, self.a = rows[:, :-1][kept], mirrored[kept], rows[:, -1]
        self.summed = self._sums.size  # of each block's unknowns, the first ones
        self.distinct = np.append(self.own, self.a)

    def shared(self, y: Array) -> Array:
        """Return what all blocks feel: the sums of their overlaps, and the second layer."""
        own = y[..., : self.own.size].reshape(*y.shape[:-1], *self.own.shape)
        return np.concatenate([own[..., : self.summed].sum(axis=-2), y[..., self.own.size :]], -1)

    def whole(self, y: Array, shared: Array | None = None) -> Array:
        """Return whole states, given rows of unknowns."""
        shared, states = self.shared(y) if shared is None else shared, np.zeros((len(y), self.size))
        states[:, self._twins.ravel()] = states[:, self.own.ravel()] = y[:, : self.own.size]
        states[:, self._mirrored_sums] = states[:, self._sums] = shared[:, : self.summed]
        states[:, self.a] = shared[:, self.summed :]
        return states


class Rosenbrock:
    """It has the attributes and methods of SciPy's solvers that `implicit` uses.

    `rates(t, states)` returns the risks and the rates of the unknowns. `allowed(risk)` is the
    error that one step may make in the overlaps.
    """

    def __init__(
        self,
        layout: Layout,
        rates: Callable[[float, Array], tuple[Array, Array]],
        allowed: Callable[[float], float],
        t: float,
        y: Array,
        end: float,
        step: float,
    ) -> None:
        self._layout, self._rates, self._allowed, self._end = layout, rates, allowed, end
        self.t, self.y, self.status, self._step = t, y, "running", step
        self._risk, self._slope = self._at(t, y)

    def _at(self, t: float, y: Array) -> tuple[float, Array]:
        risks, slopes = self._rates(t, self._layout.whole(y[None]))
        return float(risks[0]), slopes[0]

    def _jacobian(self) -> tuple[Array, Array]:
        """Return [block, rate, unknown] at fixed sums, and [any rate, shared unknown].

        At fixed sums the blocks are apart, so one nudge of them all serves each.
        """
        layout, y = self._layout, self.y
        (count, size), shared = layout.own.shape, layout.shared(y)
        own_nudges = _NUDGE * np.abs(y[: count * size]).reshape(count, size).max(axis=1) + 1e-300
        nudged = np.tile(y, (size + shared.size, 1))
        nudged[:size, : count * size] += np.kron(own_nudges, np.eye(size))
        nudges = _NUDGE * (1e-3 + np.abs(shared))
        sums = shared + np.vstack([np.zeros((size, shared.size)), np.diag(nudges)])
        changes = self._rates(self.t, layout.whole(nudged, sums))[1] - self._slope
        own = changes[:size, : count * size].reshape(size, count, size).transpose(1, 2, 0)
        return own / own_nudges[:, None, None], changes[size:].T / nudges

    def _inverse(self, own: Array, coupling: Array, scale: float) -> Callable[[Array], Array]:
        """Return the solver of (I − scale·Jacobian) x = b."""
        layout, inverses = self._layout, np.linalg.inv(np.eye(own.shape[1]) - scale * own)

        def apart(columns: Array) -> Array:
            blocks = inverses @ columns[: layout.own.size].reshape(*layout.own.shape, -1)
            return np.vstack([blocks.reshape(layout.own.size, -1), columns[layout.own.size :]])

        spread = apart(scale * coupling)
        spread = spread @ np.linalg.inv(np.eye(spread.shape[1]) - layout.shared(spread.T).T)
        return lambda b: (x := apart(b[:, None])[:, 0]) + spread @ layout.shared(x)

    def step(self) -> None:
        t, y, slope, jacobian = self.t, self.y, self._slope, self._jacobian()
        ageing = (self._at(t * (1 + _NUDGE), y)[1] - slope) / (t * _NUDGE)
        while True:
            h = min(self._step, self._end - t)
            solve, aged = self._inverse(*jacobian, h * _DAMPING), h * _DAMPING * ageing
            first = solve(slope + aged)
            middle = self._at(t + h / 2, y + h / 2 * first)[1]
            second = solve(middle - first) + first
            risk, last = self._at(t + h, y + h * second)
            third = solve(
                last - (6 + math.sqrt(2)) * (second - middle) - 2 * (first - slope) + aged
            )
            # Solved once more, so that modes which die within the step do not count.
            errors = self._layout.shared(np.abs(solve(h / 6 * (first - 2 * second + third))))
            errors /= 1 + np.abs(self._layout.shared(y))
            ratio = np.nan_to_num(errors.max() / self._allowed(min(risk, self._risk)), nan=1e9)
            self._step = h * np.clip(0.85 * max(ratio, 1e-9) ** (-1 / 3), 0.2, 4)
            if ratio <= 1:
                break
            if self._step < 1e-14 * t:
                self.status = "failed"
                return
        self._last = t, h, y, first, second
        self.t, self.y, self._risk, self._slope = t + h, y + h * second, risk, last
        if h == self._end - t:
            self.t, self.status = self._end, "finished"

    def dense_output(self) -> Callable[[Array], Array]:
        t, h, y, first, second = self._last

        def path(times: Array) -> Array:
            s = (np.asarray(times)[..., None] - t) / h
            return (
                y + h * s * ((1 - s) * first + (s - 2 * _DAMPING) * second) / (1 - 2 * _DAMPING)
            ).T

        return path
