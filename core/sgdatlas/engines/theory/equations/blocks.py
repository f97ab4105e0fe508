"""What the update does with G and V in each block of the inputs, with or without momentum.

Let Ω_b be s_b times the overlaps of teachers, weights W and momenta H in block b, so that the
fields' covariance is the sum of their (teacher, W) parts. With the force F = (s_b G − ω)(W*, W),
one step of length h moves the rows by h·A:

    A_W = βH + (1 − β)F         A_H = κ(F − H)         1 − β = κh
    dΩ_b/dt = AΩ_b + Ω_bAᵀ + h·AΩ_bAᵀ + (γ/(p·batch)) s_b² f_b V ⊗ vvᵀ,      v = (1 − β, κ)

With h = 0 these are the ODEs (Yoshida and Okada 2019; Paquette and Paquette 2021). With the true h
they are the change in one step, over h (Arnaboldi et al. 2024). Without momentum A_W = F.

A *whole state* is a state as `network` lays it out, padded to whole vectors. Then come the rows of
W as [group, student, r + p] and of H as [group, student, r + 2p], with one block in each lane.
"""

import math
from typing import NamedTuple

import numpy as np

from sgdatlas.engines.theory.equations.step_size import is_least_squares, kappa
from sgdatlas.model.network.layers import Network
from sgdatlas.model.network.starts import Start, draw_start
from sgdatlas.model.network.state import momenta_shape, row_of, state_of, state_size
from sgdatlas.model.parts import Parts
from sgdatlas.model.setup import Setup, blocks_of
from sgdatlas.numerics import lanes
from sgdatlas.numerics.dense import padded
from sgdatlas.numerics.jit import Array, helper, inline
from sgdatlas.numerics.lanes import WIDTH, Lanes, as_lanes, groups_of, in_groups, repeat, total
from sgdatlas.numerics.references import by_reference


@by_reference
class Mover(NamedTuple):
    eigenvalues: Array  # [block], padded with zeros, and so are the next two
    inverses: Array
    heats: Array  # s²f
    teachers: Array  # [group, teacher, teacher]: their constant part of Ω
    kappa: float  # 0 where there is no H
    step: float  # h, or 0
    fourth_moment: float  # the share that it adds to h·s²GΩGᵀ, known only for least squares
    whole: Array  # [row, column]: one group's Ω
    moved: Array  # [AΩ or AΩAᵀ, row, column]
    pulled: Array  # [student, column]: GΩ
    per_unit: Array  # [its decay or its growth, student]


def whole_size(setup: Setup, with_momenta: bool) -> int:
    p, r, groups = setup.p, setup.r, groups_of(blocks_of(setup).sizes.size)
    rows = p * (r + p) + with_momenta * p * (r + 2 * p)
    return WIDTH * (groups_of(state_size(p, r)) + groups * rows)


def _by_group(values: Array) -> Array:
    """Put the first axis, the blocks, into groups and lanes."""
    spread = padded(np.moveaxis(values, 0, -1))
    return np.ascontiguousarray(np.moveaxis(spread.reshape(*values.shape[1:], -1, WIDTH), -2, 0))


def _overlaps(setup: Setup, start: Start) -> Array:
    return blocks_of(setup).eigenvalues[:, None, None] * (start.rows @ start.rows.mT)


def joined(state: Array, rows: Array) -> Array:
    """Return a whole state without H, given the rows of W as [block, student, r + p]."""
    return np.append(padded(state), _by_group(rows))


def first_state(setup: Setup, start: Start) -> Array:
    """Return all that the solver needs to know of a start."""
    if start.parts is None and start.momenta is None:
        return state_of(start)
    overlaps, units = _overlaps(setup, start), setup.r + setup.p
    without_momenta = joined(state_of(start), overlaps[:, setup.r : units, :units])
    if start.momenta is None:
        return without_momenta
    return np.append(without_momenta, _by_group(overlaps[:, units:]))


def momenta_of(setup: Setup, states: Array) -> Array:
    """Return the overlaps of H, for isotropic inputs, from whole states along the last axis."""
    rows = states[..., whole_size(setup, False) :: WIDTH]
    rows = np.where(np.isnan(rows) & np.isfinite(states[..., :1]), 0, rows)  # it was left out
    return rows.reshape(*states.shape[:-1], *momenta_shape(setup.p, setup.r))


def new_mover(setup: Setup, network: Network, step: float) -> Mover:
    blocks, p, r = blocks_of(setup), setup.p, setup.r
    size, s = r + p * (2 if setup.momentum else 1), blocks.eigenvalues
    teachers = _overlaps(setup, draw_start(setup))[:, :r, :r] if setup.inputs else network.P[None]
    return Mover(
        padded(s),
        padded(1 / s),
        padded(s * s * blocks.shares),
        _by_group(teachers),
        kappa(setup) if setup.momentum else 0.0,
        step,
        is_least_squares(setup) / setup.batch,
        lanes.zeros(size, size),
        lanes.zeros(2, size, size),
        lanes.zeros(p, size),
        np.zeros((2, p)),
    )


@inline
def _place(network: Network, mover: Mover, group: int, row: int) -> int:
    """Return the first vector, in a whole state, of a moving row of Ω: W's from 0, then H's."""
    p, r = network.p, network.r
    first = (p * (r + p + 1) + WIDTH - 1) // WIDTH
    if row < p:
        return first + (group * p + row) * (r + p)
    return first + len(mover.teachers) * p * (r + p) + (group * p + row - p) * (r + 2 * p)


@inline
def _stored_columns(network: Network, row: int) -> int:
    return network.r + network.p * (1 if row < network.p else 2)


@helper
def fill_block_rates(
    network: Network,
    parts: Parts,
    mover: Mover,
    G: Array,
    V: Array,
    multiple: float,
    state: Array,
    out: Array,
) -> None:
    """Write the rates of all overlaps, at the rate `multiple`·γ. Those of a are left alone."""
    p, r, rates, vectors = network.p, network.r, in_groups(out), in_groups(state)
    decays, groups = mover.per_unit[0], len(mover.teachers)
    for i in range(p):
        decays[i] = parts.optimizer.weight_decay
        if parts.optimizer.spherical:  # the radial pull, over a plain norm of 1
            decays[i], row = 0.0, row_of(network, state, i)
            for u in range(r + p):
                decays[i] += G[i, u] * row[u]
    for group in range(groups):
        _fill_group(network, parts, mover, G, V, multiple, group, vectors, rates)
    if parts.optimizer.spherical:
        _keep_norms(network, mover, vectors, rates)
    for i in range(p):
        for u in range(r + p):
            summed = repeat(0.0)
            for group in range(groups):
                summed += rates[_place(network, mover, group, i) + u]
            row_of(network, out, i)[u] = total(summed)


@inline
def _fill_group(
    network: Network,
    parts: Parts,
    mover: Mover,
    G: Array,
    V: Array,
    multiple: float,
    group: int,
    vectors: Array,
    rates: Array,
) -> None:
    p, r, whole, moved = network.p, network.r, as_lanes(mover.whole), as_lanes(mover.moved)
    moving, s = len(whole) - r, in_groups(mover.eigenvalues)[group]
    for k in range(r):
        for m in range(r):
            whole[k, m] = as_lanes(mover.teachers)[group, k, m]
    for row in range(moving):
        stored = vectors[_place(network, mover, group, row) :]
        for v in range(r + row + 1):
            whole[r + row, v] = whole[v, r + row] = stored[v]
    mix = mover.kappa * mover.step if mover.kappa else 1.0
    for order in range(2 if mover.step else 1):
        if order:
            for u in range(len(whole)):
                for v in range(len(whole)):
                    whole[u, v] = moved[0, v, u]
        _move(network, mover, G, s, multiple, mix, order)

    heat = parts.optimizer.gamma / (p * parts.optimizer.batch) * in_groups(mover.heats)[group]
    gains, extra = (multiple * mix, mover.kappa), mover.step * mover.fourth_moment
    for row in range(moving):
        u, i, own = r + row, row % p, rates[_place(network, mover, group, row) :]
        for v in range(r):
            own[v] = moved[0, u, v]
        for other in range(row + 1):
            v, j = r + other, other % p
            noise = heat * V[i, j]
            for m in range(r + p if extra else 0):
                noise += extra * s * s * as_lanes(mover.pulled)[i, m] * G[j, m]
            own[v] = moved[0, u, v] + moved[0, v, u] + mover.step * moved[1, u, v]
            own[v] += gains[int(row >= p)] * gains[int(other >= p)] * noise
            if u < _stored_columns(network, other):
                rates[_place(network, mover, group, other) + u] = own[v]


@inline
def _move(
    network: Network, mover: Mover, G: Array, s: Lanes, multiple: float, mix: float, order: int
) -> None:
    """Write A times `mover.whole` to `mover.moved[order]`, whose teachers' rows stay zero."""
    p, r, whole, out = network.p, network.r, as_lanes(mover.whole), as_lanes(mover.moved)[order]
    for i in range(p):
        for v in range(len(whole)):
            pulled = repeat(0.0)
            for u in range(r + p):
                pulled += G[i, u] * whole[u, v]
            if not order:
                as_lanes(mover.pulled)[i, v] = pulled
            force = s * pulled - mover.per_unit[0, i] * whole[r + i, v]
            if mover.kappa:
                momentum = whole[r + p + i, v]
                out[r + p + i, v] = mover.kappa * (force - momentum)
                force = momentum + mix * (force - momentum)
            out[r + i, v] = multiple * force


@helper
def _keep_norms(network: Network, mover: Mover, vectors: Array, rates: Array) -> None:
    """After a step, row i of W is multiplied by 1 − h·k_i, which restores its plain norm."""
    p, r, h, shrinks = network.p, network.r, mover.step, mover.per_unit[1]
    groups, inverses = len(mover.teachers), in_groups(mover.inverses)
    for i in range(p):
        norm = growth = repeat(0.0)
        for group in range(groups):
            place = _place(network, mover, group, i) + r + i
            norm, growth = (
                norm + inverses[group] * vectors[place],
                growth + inverses[group] * rates[place],
            )
        rate = total(growth) / total(norm)
        stretch = math.sqrt(1.0 + h * rate)
        shrinks[i] = rate / (stretch * (1.0 + stretch))
    for group in range(groups):
        for row in range(len(mover.whole) - r):
            place, own = _place(network, mover, group, row), shrinks[row] if row < p else 0.0
            for v in range(_stored_columns(network, row)):
                other = shrinks[v - r] if r <= v < r + p else 0.0
                both = own + other - h * own * other
                rates[place + v] = (1.0 - h * both) * rates[place + v] - both * vectors[place + v]
